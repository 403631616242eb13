"""What can happen to a step, and the state that follows from it.

Events are only ever added, by any number of machines, and they arrive in any order. So a step's
state does not depend on their order or on anyone's clock: the strongest event decides.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

# AWS tells the time to the second, so two machines can disagree on it by this much.
CLOCK_DOUBT_SECONDS = 2.0


class Kind(StrEnum):
    """Stored: never rename a value."""

    PLANNED = "planned"
    """It was recorded, and its write was about to go out."""
    ABANDONED = "abandoned"
    """Someone else found no sign of its write, and took its run for dead."""
    APPLIED = "applied"
    REPLACED = "replaced"
    """Someone saw another value in its place. That closes nothing: the read may have been stale,
    and the step may be the only note of the original value."""
    VANISHED = "vanished"
    """Its shared record is gone, and nothing says who closed it."""
    DISMISSED = "dismissed"
    """It was replaced, and someone accepted that or made a change that took over from it."""
    KEPT = "kept"
    EXPIRED = "expired"
    GONE = "gone"
    """Its resource was deleted."""
    FAILED = "failed"
    """Its own run knows that the write did not land, or put it back at once."""
    UNDONE = "undone"
    REOPENED = "reopened"
    """It sets no state, but cancels the DISMISSED or UNDONE that has the same time. Whoever closed
    the step could not see a teammate's step on top of it."""


class State(StrEnum):
    """Shown in JSON: never rename a value."""

    PENDING = "pending"
    """Recorded before its write, and not yet known to have landed."""
    OPEN = "open"
    KEPT = "kept"
    DONE = "done"
    """Applied, with nothing to put back: an undo's own step, or one that cannot be reversed."""
    NOT_APPLIED = "not-applied"
    UNDONE = "undone"
    OVERTAKEN = "overtaken"
    OVERRIDDEN = "overridden"
    """A kill's stop that was overtaken, and that nobody has dealt with yet."""
    CLOSED_ELSEWHERE = "closed-elsewhere"
    EXPIRED = "expired"
    GONE = "gone"


# The transitions, weakest first. An event sets the state unless one below it has happened.
STATE_AFTER = {
    Kind.PLANNED: State.PENDING,
    Kind.ABANDONED: State.NOT_APPLIED,
    Kind.APPLIED: State.OPEN,
    Kind.REPLACED: State.OVERTAKEN,
    Kind.VANISHED: State.CLOSED_ELSEWHERE,
    Kind.DISMISSED: State.OVERTAKEN,
    Kind.KEPT: State.KEPT,
    Kind.EXPIRED: State.EXPIRED,
    Kind.GONE: State.GONE,
    Kind.FAILED: State.NOT_APPLIED,
    Kind.UNDONE: State.UNDONE,
}
# While one of these is its strongest event, a step may still be in force.
UNFINISHED = (Kind.PLANNED, Kind.APPLIED, Kind.REPLACED)

_STRENGTH = {kind: strength for strength, kind in enumerate(STATE_AFTER)}


@dataclass(frozen=True)
class Event:
    kind: Kind
    at: float | None
    """By AWS's clock. None if it comes from a format that did not keep the time."""
    who: str | None
    """An AWS identity if it is known, or else user@machine. None if nobody caused the event."""
    seen: str | None = None
    """For REPLACED, the value that was found, as JSON."""


def standing(events: frozenset[Event]) -> list[Event]:
    """Those that bear on the state: all but the closings that were cancelled, and what did that."""
    reopened = {event.at for event in events if event.kind is Kind.REOPENED}
    return [
        event
        for event in events
        if event.kind is not Kind.REOPENED
        and not (event.kind in (Kind.DISMISSED, Kind.UNDONE) and event.at in reopened)
    ]


def strongest(events: Iterable[Event]) -> Event:
    """Of several of one kind, the first to happen."""
    return max(events, key=lambda event: (_STRENGTH[event.kind], -(event.at or float("inf"))))
