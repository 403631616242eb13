"""Compare recorded steps with AWS, to learn which are still open."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from throttlectl.aws.session import Aws
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.records import Change, Entry, State
from throttlectl.changes.setting import Adjustment, Setting, read_all
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt

# The longest that a run may plausibly take between recording a step and writing it.
_IN_FLIGHT_SECONDS = 15 * 60


def open_changes(aws: Aws) -> tuple[list[Change], list[Failure]]:
    """The team's open changes, oldest first, and why some might be missing or stale.

    Writes nothing, here or in AWS. Each change's `open_entries` are the steps still in force.
    """
    change_log = ChangeLog(aws)
    if isinstance(failure := attempt(change_log.load), Failure):
        return [], [failure]
    reconcile(change_log)
    return [change for change in change_log.changes if change.open_entries], problems_of(change_log)


def problems_of(change_log: ChangeLog) -> list[Failure]:
    unread = {e.step.setting: e.error for e in change_log.entries if e.error and e.is_unsettled}
    return change_log.problems + [Failure(f"{s} could not be read. {e}") for s, e in unread.items()]


def reconcile(change_log: ChangeLog, focus: Iterable[Entry] | None = None) -> None:
    """Update every unsettled entry in memory, or only `focus` and those on the same settings."""
    chosen = None if focus is None else set(focus)
    settings = None if chosen is None else {entry.step.setting for entry in chosen}
    by_setting: dict[Setting[Any], list[Entry]] = defaultdict(list)
    for entry in reversed(change_log.entries):
        step = entry.step
        if settings is not None and step.setting not in settings:
            continue
        if not (entry.is_unsettled or entry in (chosen or ())):
            continue
        if step.expires_at is not None and step.expires_at <= time.time():
            _close(entry, State.EXPIRED)
        else:
            by_setting[step.setting].append(entry)
    values = read_all(change_log.aws, by_setting)
    surprising = any(_is_unexplained(by_setting[s][0], live) for s, live in values.items())
    if surprising and _has_news(change_log):
        reconcile(change_log, chosen)
        return
    for setting, live in values.items():
        entries = by_setting[setting]
        for entry in entries:
            if isinstance(live, NotFound):
                _close(entry, State.GONE)
            elif isinstance(live, Failure):
                entry.error = live
            else:
                entry.live = live
        if isinstance(live, Failure):
            continue
        for entry in entries:
            if entry.state is State.PENDING and (entry.step.is_relative or entry.change.undoes):
                _resolve_pending(change_log, entry)
        if not isinstance(setting, Adjustment):
            stack = [e for e in entries if _can_be_in_force(e) and not e.change.undoes]
            _follow_stack(change_log, stack, live)


def _is_unexplained(newest: Entry, live: Any) -> bool:
    step = newest.step
    if isinstance(live, Failure) or step.is_relative or not (newest.shared and newest.is_open):
        return False
    return not step.setting.same(live, step.after)


def _has_news(change_log: ChangeLog) -> bool:
    """A change made since the records were listed must not pass for a deploy."""
    known = len(change_log.entries)
    return not change_log.reading_problem and len(change_log.load().entries) > known


def _can_be_in_force(entry: Entry) -> bool:
    return entry.is_unsettled or entry.state is State.KEPT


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
        entry.state = entry.state_once_applied
        change_log.close(step.undoes)
    elif landed is False:
        _never_landed(entry)


def _follow_stack(change_log: ChangeLog, entries: list[Entry], live: Any) -> None:
    """Walk from the live value down through the steps that explain it, newest first."""
    value, above = live, None
    for entry in entries:
        setting, entry.covered_by = entry.step.setting, above
        is_back = setting.same(entry.step.before, value)
        entry.is_explained = setting.same(entry.step.after, value)
        if entry.is_explained:
            if entry.state is State.PENDING:
                entry.state = entry.state_once_applied
            value, above = entry.step.before, entry
        elif entry.state is State.PENDING and is_back:
            _never_landed(entry)
        elif entry.shared and change_log.may_miss_changes:
            entry.in_doubt = True
        elif entry.state is not State.KEPT:
            # With a step above, two runs started from the same value and the other one won.
            _close(entry, State.UNDONE if is_back and not above else State.OVERTAKEN)


def _never_landed(entry: Entry) -> None:
    if time.time() - entry.change.at < _IN_FLIGHT_SECONDS:
        entry.in_flight = True
    else:
        _close(entry, State.NOT_APPLIED)


def _close(entry: Entry, state: State) -> None:
    if entry.is_unsettled or entry.state is State.KEPT:
        entry.state = state
