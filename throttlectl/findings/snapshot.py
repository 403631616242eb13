"""All that the rules know of one account and region."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from throttlectl.aws.alarms import Alarm
from throttlectl.aws.functions import Pool
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import Counts, UsagePlan
from throttlectl.changes.events import State
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.setting import Setting
from throttlectl.common.errors import Failure
from throttlectl.limits.alarms.tables import TableUse
from throttlectl.limits.functions.inventory import Reserved
from throttlectl.limits.inventory import Inventory, known
from throttlectl.limits.plans.usage import KeyUsage


@dataclass(frozen=True)
class Load:
    """A capped function over the look-back. None is no data."""

    peak: float | None
    throttles: float | None
    since: float
    """Later than the look-back's start if its cap is known to have changed since."""


@dataclass(frozen=True)
class KeyAtRisk:
    plan: UsagePlan
    usage: KeyUsage
    counts: Counts


@dataclass(frozen=True)
class Snapshot:
    """What could not be read is absent, and named in `unread`: rules say nothing about it."""

    aws: Aws
    """Only to word commands with."""
    now: float
    inventory: Inventory
    changes: Sequence[Change]
    """The team's open ones and this machine's latest, oldest first."""
    has_every_change: bool
    alarms: Sequence[Alarm] | None
    tables: Sequence[TableUse]
    claimed: float | None
    """The account's peak over the look-back."""
    loads: Mapping[str, Load]
    long_peaks: Mapping[str, float | None]
    """Over two weeks, for functions with a large reservation, or in a VPC with none."""
    provisioned: Mapping[str, int]
    """For the reservations that look idle."""
    dropped: Mapping[str | None, float]
    """Asynchronous events by function. None holds those traced to no function."""
    record_lifetimes: Mapping[str, int]
    """Seconds, by the id of a paused stream trigger."""
    keys_at_risk: Sequence[KeyAtRisk]
    unread: Sequence[tuple[str, Failure]]
    absent_tables: Mapping[str, Failure]
    """No problem if another region of the audit has them."""

    @property
    def pool(self) -> Pool | None:
        return self.inventory.pool if isinstance(self.inventory.pool, Pool) else None

    @property
    def knows_triggers(self) -> bool:
        return not isinstance(self.inventory.triggers, Failure)

    @cached_property
    def functions(self) -> dict[str, Reserved]:
        return {row.function.name: row for row in known(self.inventory.functions)}

    @cached_property
    def triggers(self) -> list[Trigger]:
        """Without those that have outlived their function."""
        is_unknown = isinstance(self.inventory.functions, Failure)
        listed = known(self.inventory.triggers)
        return [trigger for trigger in listed if is_unknown or trigger.function in self.functions]

    def polled_queues(self, function: str) -> list[Trigger]:
        """Its enabled SQS triggers that can have a maximum concurrency."""
        return self._polled_queues.get(function, [])

    def cause_of(self, setting: Setting[Any]) -> Entry | None:
        """The latest step on the setting, if that is open or kept."""
        entry = self.latest_entries.get(setting)
        return entry if entry and (entry.is_in_force or entry.state is State.KEPT) else None

    @cached_property
    def _polled_queues(self) -> dict[str, list[Trigger]]:
        by_function = defaultdict(list)
        for trigger in self.triggers:
            if trigger.service == "sqs" and trigger.enabled and not trigger.provisioned_pollers:
                by_function[trigger.function].append(trigger)
        return by_function

    @cached_property
    def latest_entries(self) -> dict[Setting[Any], Entry]:
        return {
            entry.step.setting: entry
            for change in self.changes
            for entry in change.entries
            if not change.undoes and entry.state not in (State.NOT_APPLIED, State.UNDONE)
        }
