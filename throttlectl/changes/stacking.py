"""Which recorded steps explain a setting's live value. Pure: nothing here calls AWS.

Changes to one setting stack. The top step wrote the live value, the one under it wrote the value
that the top one found, and so on. So the order comes from what each step found, and the clock
only chooses between steps that would fit equally well.
"""

from collections.abc import Sequence
from typing import Any

from throttlectl.changes.events import CLOCK_DOUBT_SECONDS, Kind
from throttlectl.changes.records import Change, Entry

_SPARE_TRIES = 200


def stack_under(live: Any, entries: Sequence[Entry]) -> list[Entry]:
    """Of one setting's entries, those that lead to `live`, top first.

    It takes the newest step that fits, each time. Where the clocks are too close to call, it also
    tries the other order, and prefers that if it explains the same steps and more.
    """
    likeliest_first = sorted(entries, key=lambda entry: entry.at, reverse=True)
    best: list[Entry] = []
    # A depth-first search. Each path is a stack so far, and the likeliest is the last in the list.
    paths: list[list[Entry]] = [[]]
    for _ in range(len(entries) + _SPARE_TRIES):
        if not paths or len(best) == len(entries):
            break
        path = paths.pop()
        used = set(path)
        if used > set(best):  # It has every step of the best so far, and more.
            best = path
        fitting = [e for e in likeliest_first if e not in used and _fits_under(path, e, live)]
        close = [entry for entry in fitting if fitting[0].at - entry.at <= CLOCK_DOUBT_SECONDS]
        paths += [[*path, entry] for entry in reversed(_likely_newest_first(close))]
    return best


def _likely_newest_first(close: list[Entry]) -> list[Entry]:
    """Order steps that are too close for the clock by whatever else is known.

    One is the older if its change lies under the other's on another setting, or else if it was
    seen replaced.
    """
    changes = {entry.change for entry in close}

    def signs_of_age(entry: Entry) -> tuple[int, bool]:
        return len(changes & _changes_on_top(entry)), entry.event(Kind.REPLACED) is not None

    return sorted(close, key=signs_of_age) if len(close) > 1 else close


def _changes_on_top(entry: Entry) -> set[Change]:
    """Those that cover the entry's change on its other settings, as far as they are judged."""
    on_top: set[Entry] = set()
    for sibling in entry.change.entries:
        if sibling.is_explained and sibling.step.setting != entry.step.setting:
            above = sibling.covered_by
            while above and above not in on_top:
                on_top.add(above)
                above = above.covered_by
    return {above.change for above in on_top}


def _fits_under(path: Sequence[Entry], entry: Entry, live: Any) -> bool:
    value = path[-1].step.before if path else live
    if not entry.step.setting.same(entry.step.after, value):
        return False
    # A step that may never have landed says nothing about what an earlier step found.
    return bool(entry.event(Kind.APPLIED)) or all(entry.at <= above.at for above in path)


def took_over(entry: Entry, others: Sequence[Entry]) -> Entry | None:
    """For an entry outside the stack, the step that has made it redundant, if there is one.

    That is a step that started from the same value, and so keeps that value on record. A kill's
    stop gives way only to another stop, and then to any that came later.
    """
    setting = entry.step.setting
    for other in others:
        if other is entry or not other.event(Kind.APPLIED):
            continue
        is_rival = other.is_explained and setting.same(other.step.before, entry.step.before)
        if not entry.is_stop:
            if is_rival:
                return other
        elif other.is_stop and (other.is_explained or other.at > entry.at):
            return other
    return None
