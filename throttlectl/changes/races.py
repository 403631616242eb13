"""Keeping the record true when two runs overlap. AWS has no lock or revision to lean on.

A step is recorded before it is written, so a restore can see it unwritten and give up on it as a
dead run's. Both sides look again: the restore before it drops the record, the writer after a
slow write.
"""

from collections.abc import Sequence

from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.records import Entry, State
from throttlectl.changes.setting import read_all
from throttlectl.common.errors import Failure


def notice_late_writes(change_log: ChangeLog, change_set: ChangeSet) -> set[str]:
    """Reopen the steps that were given up on and have landed since, and give their lanes."""
    ours = {step.setting for step in change_set.steps}
    given_up = [
        entry
        for entry in change_log.entries
        if entry.in_flight and entry.state is State.NOT_APPLIED and entry.step.setting not in ours
    ]
    landed = _in_force(change_log, given_up)
    for entry in landed:
        entry.state, entry.in_flight = entry.state_once_applied, False
        change_set.problems.append(
            Failure(
                f"{entry.change.who} was still running {entry.change.title}, which has now "
                f"changed {entry.step.setting}. Run this again."
            )
        )
    return {entry.step.lane for entry in landed}


def reclaim(change_log: ChangeLog, entries: Sequence[Entry]) -> None:
    """Reopen this run's steps if someone dropped their record, yet they are in force."""
    change_log.refresh(entries)
    for entry in _in_force(change_log, [e for e in entries if e.state is State.CLOSED_ELSEWHERE]):
        entry.state = State.OPEN


def closed_since(change_log: ChangeLog, steps: Sequence[Step]) -> set[str]:
    """Ids of the steps that these take back, and that someone has closed meanwhile."""
    wanted = {id_ for step in steps for id_ in step.undoes}
    entries = [entry for entry in change_log.entries if entry.step.id in wanted and entry.is_open]
    change_log.refresh(entries)
    return {entry.step.id for entry in entries if not entry.is_open}


def _in_force(change_log: ChangeLog, entries: Sequence[Entry]) -> list[Entry]:
    steps = {entry: entry.step for entry in entries if not entry.step.is_relative}
    live = read_all(change_log.aws, [step.setting for step in steps.values()])
    return [
        entry
        for entry, step in steps.items()
        if not isinstance(live[step.setting], Failure)
        and step.setting.same(live[step.setting], step.after)
    ]
