"""Compare the change log with AWS, to learn which steps are still in force.

What this finds is added to the log in memory. Only a command that may write goes on to store it.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.changes import live as live_values
from throttlectl.changes.events import Event, Kind, State
from throttlectl.changes.live import FEW_SECOND_LOOKS, Values, read_all
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.setting import Adjustment, Setting
from throttlectl.changes.stacking import stack_under, took_over
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt

# The longest that a run may plausibly take between recording a step and writing it.
_IN_FLIGHT_SECONDS = 30 * 60
# For this long after a write, a read that still shows the old value is given time to catch up.
_READS_LAG_SECONDS = 120
# A replaced step stays among the open records for this long. A kill's stop stays until dealt with.
_REPLACED_STAYS_SECONDS = 24 * 3600
# Reading more settings than this is a sweep, which must leave room for somebody's kill.
_SWEEP_SETTINGS = 10

Stacks = dict[Setting[Any], list[Entry]]


def changes_in_play(aws: Aws) -> tuple[list[Change], list[Failure]]:
    """The team's changes that are open or were lately overridden, oldest first, and why some
    might be missing or stale. It writes nothing, here or in AWS."""
    change_log = ChangeLog(aws)
    if isinstance(failure := attempt(change_log.load), Failure):
        return [], [failure]
    reconcile(change_log, patient=False)
    changes = [c for c in change_log.changes if c.open_entries or c.replaced_entries]
    return changes, problems_of(change_log)


def open_changes(aws: Aws) -> tuple[list[Change], list[Failure]]:
    """Those of `changes_in_play` that have a step in force: their `open_entries`."""
    changes, problems = changes_in_play(aws)
    return [change for change in changes if change.open_entries], problems


def problems_of(change_log: ChangeLog) -> list[Failure]:
    unread = {e.step.setting: e.error for e in change_log.entries if e.error and e.is_unsettled}
    return change_log.problems + [
        Failure(f"{setting} could not be read. {error}") for setting, error in unread.items()
    ]


def reconcile(
    change_log: ChangeLog, focus: Iterable[Entry] | None = None, patient: bool = True
) -> None:
    """Judge every unsettled entry, or only `focus` and the others on the same settings.

    A value that the log does not explain is always read twice. If `patient`, it is read for as
    long as a lagging read could last, because something may be closed on the strength of it.
    """
    chosen = None if focus is None else set(focus)
    stacks = _by_setting(change_log, chosen)
    is_sweep = focus is None and len(stacks) > _SWEEP_SETTINGS
    with sweeping() if is_sweep else nullcontext():
        values = read_all(change_log.aws, stacks)
        if surprises := _surprises(stacks, values):
            # A teammate's change, or their undo, must not pass for a deploy.
            if not change_log.reading_problem:
                attempt(change_log.load)
            surprised = [entry for setting in surprises for entry in stacks[setting]]
            change_log.load_closed(entry.change.id for entry in surprised)
            stacks = _by_setting(change_log, chosen)
            values |= read_all(change_log.aws, stacks.keys() - values.keys())
            _look_again(change_log.aws, stacks, values, patient)
        # A switch's two values say little about order, so it borrows the order of the numbers.
        for setting in sorted(stacks, key=lambda setting: setting.value_type is bool):
            _judge(change_log, stacks[setting], values[setting])


def _by_setting(change_log: ChangeLog, chosen: set[Entry] | None) -> Stacks:
    settings = None if chosen is None else {entry.step.setting for entry in chosen}
    stacks: Stacks = defaultdict(list)
    for entry in change_log.entries:
        step = entry.step
        if settings is not None and step.setting not in settings:
            continue
        if not (entry.is_unsettled or entry in (chosen or ())):
            continue
        if step.expires_at is None or step.expires_at > time.time():
            stacks[step.setting].append(entry)
        elif _can_be_in_force(entry):
            change_log.note_observed(entry, Kind.EXPIRED, at=step.expires_at)
    return stacks


def _can_be_in_force(entry: Entry) -> bool:
    return entry.is_unsettled or entry.state is State.KEPT


def _surprises(stacks: Stacks, values: Values) -> dict[Setting[Any], Entry]:
    """The settings whose newest step does not explain their value, each with that step."""
    surprises = {}
    for setting, entries in stacks.items():
        live = values[setting]
        candidates = [e for e in entries if _can_be_in_force(e) and not e.change.undoes]
        newest = max(candidates, key=lambda entry: entry.at, default=None)
        if newest is None:
            continue
        if isinstance(live, Failure) or newest.step.is_relative:
            is_surprising = isinstance(live, NotFound)
        else:
            is_surprising = newest not in stack_under(live, candidates)
        if is_surprising:
            surprises[setting] = newest
    return surprises


def _look_again(aws: Aws, stacks: Stacks, values: Values, patient: bool) -> None:
    """Read each surprising value once more, and go on while it looks like a lagging read."""
    for look, pause in enumerate(live_values.LOOK_AGAIN_PAUSES):
        doubtful = []
        for setting, newest in _surprises(stacks, values).items():
            live = values[setting]
            is_old_value = not isinstance(live, Failure) and setting.same(live, newest.step.before)
            may_lag = is_old_value and aws.now() - newest.at < _READS_LAG_SECONDS
            is_news = not newest.event(Kind.REPLACED)
            needs_second_read = look == 0 and (patient or is_news)
            if needs_second_read or (patient and may_lag):
                doubtful.append(setting)
        if not doubtful:
            return
        time.sleep(pause)
        values |= read_all(aws, doubtful, few=FEW_SECOND_LOOKS)


def _judge(change_log: ChangeLog, entries: list[Entry], live: Any) -> None:
    for entry in entries:
        entry.error = None
        if not isinstance(live, Failure):
            entry.live = live
        elif not isinstance(live, NotFound):
            entry.error = live
        elif _can_be_in_force(entry):
            change_log.note_observed(entry, Kind.GONE)
    if isinstance(live, Failure):
        return
    for entry in entries:
        if entry.state is State.PENDING and (entry.step.is_relative or entry.change.undoes):
            _resolve_pending(change_log, entry)
    if not isinstance(entries[0].step.setting, Adjustment):
        stackable = [e for e in entries if _can_be_in_force(e) and not e.change.undoes]
        _judge_stack(change_log, stackable, live)


def _resolve_pending(change_log: ChangeLog, entry: Entry) -> None:
    step, setting = entry.step, entry.step.setting
    landed: bool | Failure | None
    if isinstance(setting, Adjustment):
        landed = attempt(setting.landed, change_log.aws, step, entry.live)
    else:
        landed = setting.same(entry.live, step.after)
    if isinstance(landed, Failure):
        entry.error = landed
    elif landed:
        change_log.note_observed(entry, Kind.APPLIED, at=entry.at)
        undoer = entry.change.identity or entry.change.who
        change_log.note(change_log.entries_of(step.undoes), Event(Kind.UNDONE, entry.at, undoer))
    elif landed is False:
        _never_landed(change_log, entry)


def _judge_stack(change_log: ChangeLog, entries: list[Entry], live: Any) -> None:
    stack = stack_under(live, entries)
    for entry in entries:
        entry.is_explained = entry in stack
        entry.is_back = entry.step.setting.same(entry.step.before, live)
        entry.in_doubt = entry.in_flight = False
    for above, entry in zip([None, *stack], stack, strict=False):
        entry.covered_by = above
        entry.was_interrupted = _was_interrupted(entry, entries)
        if entry.deciding_event.kind is Kind.PLANNED and not _may_be_running(change_log, entry):
            change_log.note_observed(entry, Kind.APPLIED, at=entry.at)
    for entry in entries:
        if not entry.is_explained:
            _judge_unexplained(change_log, entry, entries, stack)


def _was_interrupted(entry: Entry, entries: list[Entry]) -> bool:
    """Whether it was once seen replaced by a value that no recorded step wrote."""
    replaced = entry.event(Kind.REPLACED)
    known_values = {json.dumps(other.step.after, sort_keys=True) for other in entries}
    return replaced is not None and replaced.seen not in known_values


def _judge_unexplained(
    change_log: ChangeLog, entry: Entry, entries: list[Entry], stack: list[Entry]
) -> None:
    """Its value is not in force. It never landed, it lies under an unread step, or was replaced."""
    setting = entry.step.setting
    successor = took_over(entry, entries)
    rivals = [other for other in stack if setting.same(other.step.before, entry.step.before)]
    later = [other for other in reversed(stack) if other.at > entry.at]
    entry.covered_by = successor or next(iter(rivals + later), None)
    values_since = [entry.live, *(other.step.before for other in stack)]
    left_no_trace = any(setting.same(entry.step.before, value) for value in values_since)
    if entry.deciding_event.kind is Kind.PLANNED and left_no_trace:
        _never_landed(change_log, entry)
    elif entry.shared and change_log.may_miss_changes:
        entry.in_doubt = True
    elif entry.state is not State.KEPT:
        change_log.note_observed(entry, Kind.REPLACED)
        if successor or not entry.is_in_play:
            change_log.note_observed(entry, Kind.DISMISSED)
        elif _was_replaced_long_ago(change_log, entry) and not entry.is_stop:
            change_log.note_observed(entry, Kind.UNDONE if entry.is_back else Kind.DISMISSED)


def _was_replaced_long_ago(change_log: ChangeLog, entry: Entry) -> bool:
    replaced = entry.event(Kind.REPLACED)
    if replaced is None:
        return False
    return change_log.aws.now() - (replaced.at or 0) > _REPLACED_STAYS_SECONDS


def _may_be_running(change_log: ChangeLog, entry: Entry) -> bool:
    return change_log.aws.now() - entry.at < _IN_FLIGHT_SECONDS


def _never_landed(change_log: ChangeLog, entry: Entry) -> None:
    if _may_be_running(change_log, entry):
        entry.in_flight = True
    else:
        change_log.note_observed(entry, Kind.ABANDONED)
