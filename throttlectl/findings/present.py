"""What the rules about now are given: the last five minutes, at a cost fit for any fleet."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from throttlectl.account.backlogs import Backlogs, account_backlogs
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview, aws_clock
from throttlectl.account.pool_users import explain_pool
from throttlectl.account.readings import Window
from throttlectl.account.search import FunctionSearch, Marks
from throttlectl.account.stage_traffic import stage_loads
from throttlectl.aws.alarms import Alarm
from throttlectl.aws.session import Aws
from throttlectl.changes.records import Change, Entry
from throttlectl.common.errors import Failure
from throttlectl.findings.marks import changes_in_force, marks_of, reservations_set, team_changes
from throttlectl.findings.shedders import Shedders, shedders_of


@dataclass(frozen=True)
class Present:
    account: Account
    """For a rule that needs a fact of its own."""
    overview: Overview
    changes: Sequence[Change]
    """The team's open ones, oldest first."""
    overridden: Sequence[Change]
    """Those with a step that something else, such as a deploy, has lately replaced."""
    change_problems: Sequence[Failure]
    alarms: Sequence[Alarm] | Failure
    """Those that are firing, newest first: one that has fired for months is not the incident."""
    shedders: Shedders
    unread: list[Failure] = field(default_factory=list)
    """A rule adds here what it could not read, or raises it. Either makes `status` exit 5."""

    @property
    def aws(self) -> Aws:
        return self.account.aws

    @property
    def backlogs(self) -> Backlogs:
        return account_backlogs(self.account, self.overview.stopped).get()

    @cached_property
    def reservations_set(self) -> dict[str, Entry]:
        """By function, the open step that set the reservation which it has now."""
        return reservations_set(self.changes)


def read_present(account: Account, table: str | None = None, config: Path | None = None) -> Present:
    """Whatever can be read. Raises only if neither CloudWatch nor Lambda answers."""
    reading_backlogs = account_backlogs(account)
    reading_alarms = account.alarms(firing=True)
    reading_shedders = shedders_of(account, table, config)
    window = Window(aws_clock(account.aws)())
    stage_loads(account, window.now)  # Begun now, so that its rule finds it read.
    reading_changes = team_changes(account)

    def read_marks() -> Marks:
        marks = marks_of(changes_in_force(account))
        return replace(marks, behind=reading_backlogs.get().behind)

    overview = FunctionSearch(account).look(window, read_marks)
    if overview.under_pressure:
        overview = explain_pool(account, overview, overview.starved, hurry=True)
    in_play, change_problems = reading_changes.get()
    alarms = reading_alarms.outcome()
    if not isinstance(alarms, Failure):
        # Auto Scaling's own alarms fire as part of its ordinary work.
        alarms = [alarm for alarm in alarms if not alarm.drives_scaling]
        alarms.sort(key=lambda alarm: -(alarm.state_since or 0))
    return Present(
        account=account,
        overview=overview,
        changes=changes_in_force(account),
        overridden=[change for change in in_play if change.replaced_entries],
        change_problems=change_problems,
        alarms=alarms,
        shedders=reading_shedders.get(),
    )
