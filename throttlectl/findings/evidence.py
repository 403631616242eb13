"""The account model as a rule sees it.

A rule takes each fact through `known`, or through a property here that calls it. Whatever could
not be read is then noted in `unread`, which makes the report incomplete: a rule that finds nothing
because it saw nothing cannot make the account look healthy.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from throttlectl.account.fact import Fact
from throttlectl.account.fleet import Reserved, fleet
from throttlectl.account.model import Account
from throttlectl.account.unread import Unread
from throttlectl.aws.functions import Pool
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import UsagePlan
from throttlectl.changes.events import State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import problems_of, reconcile
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.setting import Setting
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each
from throttlectl.findings.section import AuditSection
from throttlectl.limits.alarms.tables import TableUse, table_uses
from throttlectl.limits.stages.loading import all_stages
from throttlectl.limits.stages.view import StageView
from throttlectl.limits.tenants.tables import CounterTable

T = TypeVar("T")
R = TypeVar("R")

_RECENT_CHANGES = 200
_WORKERS = 8


class Evidence:
    """Rules run side by side and share one of these, so reading a property may wait for AWS."""

    def __init__(
        self, account: Account, settings: AuditSection, tables: Sequence[CounterTable] = ()
    ) -> None:
        self.account = account
        self.aws = account.aws
        self.now = account.now
        self.settings = settings
        self.thresholds = settings.thresholds
        self.since = self.now - self.thresholds.look_back
        """The start of the look-back."""
        self.not_allowed: dict[str, Failure] = {}
        """What another account hides. The report names it, and is complete without it."""
        self._tables = tuple(tables)
        self._unread: dict[tuple[str, str], Failure] = {}

    @property
    def unread(self) -> list[Unread]:
        return [(what, self._unread[what, why]) for what, why in sorted(self._unread)]

    def note_unread(self, what: str, why: Failure) -> None:
        self._unread[what, why.message] = why

    def known(self, what: str, fact: Fact[T]) -> T | None:
        """The answer or, with `what` noted as unread, None."""
        answer = fact.outcome()
        if isinstance(answer, Failure):
            self.note_unread(what, answer)
            return None
        return answer

    def sweep(
        self, items: Iterable[T], read: Callable[[T], R], what: Callable[[T], str]
    ) -> list[tuple[T, R]]:
        """Each item that could be read, with its answer, at a pace that leaves room for a kill."""
        items = list(items)
        with sweeping():
            answers = each(read, items, _WORKERS)
        found = []
        for item, answer in zip(items, answers, strict=True):
            if not isinstance(answer, Failure):
                found.append((item, answer))
            elif not isinstance(answer, NotFound):  # What was deleted meanwhile is not unknown.
                self.note_unread(what(item), answer)
        return found

    @property
    def pool(self) -> Pool | None:
        return self.known("the account's pool", self.account.pool())

    @property
    def functions(self) -> Mapping[str, Reserved]:
        return self.known("the functions", fleet(self.account)) or {}

    @property
    def knows_functions(self) -> bool:
        return self.known("the functions", fleet(self.account)) is not None

    @property
    def triggers(self) -> list[Trigger]:
        """Without those that have outlived their function."""
        listed = self.known("the triggers", self.account.triggers()) or []
        if not self.knows_functions:
            return listed
        functions = self.functions
        return [trigger for trigger in listed if trigger.function in functions]

    @property
    def knows_triggers(self) -> bool:
        return self.known("the triggers", self.account.triggers()) is not None

    def polled_queues(self, function: str) -> list[Trigger]:
        """The function's enabled SQS triggers that can have a maximum concurrency."""
        by_function = self.known("the triggers", self.account.derive("triggers", _polled_queues))
        return (by_function or {}).get(function, [])

    @property
    def stages(self) -> list[StageView]:
        rows = self.known("the APIs", all_stages(self.account)) or []
        return [view for row in rows for view in row.stages]

    @property
    def plans(self) -> list[UsagePlan]:
        return self.known("the usage plans", self.account.gateway.plans()) or []

    @property
    def tables(self) -> list[TableUse]:
        uses = []
        for name, use in table_uses(self.account, self._tables).items():
            if isinstance(use, TableUse):
                uses.append(use)
            elif not isinstance(use, NotFound):
                self.note_unread(f"table {name}", use)
        return uses

    @property
    def absent_tables(self) -> dict[str, Failure]:
        """These are not noted as unread, since another region of the audit may have them."""
        uses = table_uses(self.account, self._tables)
        return {name: use for name, use in uses.items() if isinstance(use, NotFound)}

    @property
    def changes(self) -> Sequence[Change]:
        """The team's open changes and this machine's latest, oldest first."""
        changes, doubts = _change_log(self.account).get()
        for doubt in doubts:
            self.note_unread("changes on record", doubt)
        return changes

    @property
    def has_every_change(self) -> bool:
        _, doubts = _change_log(self.account).get()
        return not doubts

    @property
    def latest_entries(self) -> Mapping[Setting[Any], Entry]:
        """For each setting, the latest step that was applied and has not been undone."""
        return self.account.derive("changes on record", _latest_entries).get()

    def cause_of(self, setting: Setting[Any]) -> Entry | None:
        """The latest step on the setting, if that is open or kept."""
        entry = self.latest_entries.get(setting)
        if entry and (entry.is_in_force or entry.state is State.KEPT):
            return entry
        return None


def _polled_queues(account: Account) -> dict[str, list[Trigger]]:
    by_function = defaultdict(list)
    for trigger in account.triggers().get():
        if trigger.service == "sqs" and trigger.enabled and not trigger.provisioned_pollers:
            by_function[trigger.function].append(trigger)
    return by_function


def _change_log(account: Account) -> Fact[tuple[list[Change], list[Failure]]]:
    return account.derive("changes on record", _read_change_log)


def _read_change_log(account: Account) -> tuple[list[Change], list[Failure]]:
    change_log = ChangeLog(account.aws)
    loaded = attempt(change_log.load, _RECENT_CHANGES)
    if isinstance(loaded, Failure):
        return [], [loaded]
    with sweeping():
        reconcile(change_log)
    return change_log.changes, problems_of(change_log)


def _latest_entries(account: Account) -> dict[Setting[Any], Entry]:
    changes, _ = _change_log(account).get()
    latest = {}
    for change in changes:
        for entry in change.entries:
            if not change.undoes and entry.state not in (State.NOT_APPLIED, State.UNDONE):
                latest[entry.step.setting] = entry
    return latest
