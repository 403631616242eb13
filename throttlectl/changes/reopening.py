"""Reopen steps that teammates closed because they could not see one of this machine's.

A step reaches the team late if its run died, or could not share it. Until then it looks like a
deploy, so the step under it is taken for replaced, and may be closed. Undoing the late step would
then end at that step's value, with nothing open that leads back to the original.
"""

from collections.abc import Sequence

from throttlectl.changes.events import CLOCK_DOUBT_SECONDS, Event, Kind
from throttlectl.changes.records import Entry


def never_shared(entries: Sequence[Entry]) -> list[Entry]:
    """The steps in play that earlier runs on this machine have not got to the team."""
    own = [entry for entry in entries if entry.change.mine and not entry.change.is_new]
    return [entry for entry in own if entry.is_in_play and not entry.shared]


def reopenings(entry: Entry, late: Sequence[Entry], known_here: frozenset[Event]) -> set[Event]:
    """The events that cancel each closing of `entry` that one of the `late` steps may have caused.

    `known_here` are its events in this machine's journal, which were judged with those in view.
    """
    replaced = entry.event(Kind.REPLACED)
    late_times = [other.at for other in late if other.step.setting == entry.step.setting]
    if replaced is None or not late_times:
        return set()
    since = min(late_times) - CLOCK_DOUBT_SECONDS
    return {
        Event(Kind.REOPENED, event.at, None)
        for event in entry.events - known_here
        if event.kind in (Kind.DISMISSED, Kind.UNDONE) and event.at and event.at >= since
    }
