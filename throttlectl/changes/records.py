"""What is remembered about a change: who made it, its steps, and what happened to each."""

import re
from dataclasses import dataclass, field
from typing import Any

from throttlectl.changes.change_set import Step
from throttlectl.changes.events import (
    STATE_AFTER,
    UNFINISHED,
    Event,
    Kind,
    State,
    standing,
    strongest,
)
from throttlectl.common.errors import Failure

# For a change's state, the first of these that any of its steps has.
_MOST_TELLING_FIRST = (
    State.OVERRIDDEN,
    State.KEPT,
    State.UNDONE,
    State.CLOSED_ELSEWHERE,
    State.OVERTAKEN,
    State.EXPIRED,
    State.GONE,
    State.DONE,
)
_HEADER = (
    "id",
    "action",
    "subject",
    "at",
    "who",
    "identity",
    "reason",
    "account",
    "region",
    "stop",
    "keep",
    "undoes",
)


@dataclass(eq=False)
class Entry:
    """A step, and what became of it."""

    change: "Change" = field(repr=False)
    step: Step
    events: frozenset[Event]
    record: str | None = None
    """The name of an open shared record in which it was last seen."""
    published: frozenset[Event] = frozenset()
    """The events that teammates can see among the open records. Not stored."""

    # The rest is found by comparing with AWS, and is not stored.
    live: Any = None
    error: Failure | None = None
    covered_by: "Entry | None" = field(default=None, repr=False)
    """The later step on the same setting."""
    is_explained: bool = False
    """Its value is the live one, or the one that `covered_by` started from."""
    is_back: bool = False
    """The setting has the value that it had before this step."""
    was_interrupted: bool = False
    """Its value is in force, but was replaced for a while by something other than a known step."""
    in_doubt: bool = False
    """Its value is gone, but a teammate's change that could not be read may lie on top."""
    in_flight: bool = False
    """Not applied yet, but so new that its run may still be going."""

    @property
    def shared(self) -> bool:
        return self.record is not None

    @property
    def deciding_event(self) -> Event:
        events = standing(self.events)
        if self.shared:
            # A record that is there again had not vanished: a read of it was stale.
            events = [event for event in events if event.kind is not Kind.VANISHED]
        return strongest(events)

    def event(self, kind: Kind) -> Event | None:
        found = [event for event in standing(self.events) if event.kind is kind]
        return strongest(found) if found else None

    @property
    def at(self) -> float:
        """When its own write went out, by AWS's clock."""
        event = self.event(Kind.APPLIED) or self.event(Kind.PLANNED)
        return event.at if event and event.at else self.change.at

    @property
    def is_stop(self) -> bool:
        return self.change.stop and self.step.setting.stops(self.step.after)

    @property
    def state_once_applied(self) -> State:
        if self.change.undoes or not self.step.reversible:
            return State.DONE
        return State.KEPT if self.change.keep else State.OPEN

    @property
    def state(self) -> State:
        """What its events say, and what the live value adds to that while it is unfinished."""
        kind = self.deciding_event.kind
        if kind is Kind.APPLIED or (kind in UNFINISHED and self.is_explained):
            return self.state_once_applied
        if kind is Kind.REPLACED and self.is_stop:
            return State.OVERRIDDEN
        if kind is Kind.REPLACED and self.is_back:
            return State.UNDONE
        return STATE_AFTER[kind]

    @property
    def is_in_play(self) -> bool:
        """Somebody may yet want to undo it, so the team's open records must hold it."""
        return self.state_once_applied is State.OPEN and self.deciding_event.kind in UNFINISHED

    @property
    def is_unsettled(self) -> bool:
        """Its state can still change by comparing with AWS."""
        return self.is_in_play or self.deciding_event.kind is Kind.PLANNED

    @property
    def is_open(self) -> bool:
        """Open, or it may be: what is unknown counts."""
        return self.is_in_play and self.state in (State.PENDING, State.OPEN)

    @property
    def is_in_force(self) -> bool:
        return self.is_open and not (self.in_flight or self.in_doubt)

    @property
    def shown_state(self) -> str:
        if self.in_flight and self.state is State.PENDING:
            return State.NOT_APPLIED
        return "unknown" if self.in_doubt or self.state is State.PENDING else self.state


@dataclass(eq=False)
class Change:
    id: str
    action: str
    subject: str
    at: float
    who: str
    """user@machine."""
    identity: str | None
    """The AWS identity, as its own run reported it."""
    reason: str | None
    account: str | None
    """None if STS was down and nothing else told."""
    region: str
    stop: bool = False
    keep: bool = False
    undoes: list[str] = field(default_factory=list)

    # The rest is not shared.
    mine: bool = False
    """This machine made it."""
    is_new: bool = False
    """This very run made it."""
    entries: list[Entry] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.action} {self.subject}".strip()

    @property
    def person(self) -> str:
        return person_of(self.identity or self.who)

    @property
    def open_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_in_force]

    @property
    def replaced_entries(self) -> list[Entry]:
        """Steps whose value something else has replaced, and that nobody has dealt with yet."""
        return [e for e in self.entries if e.is_in_play and not e.is_open and not e.error]

    @property
    def needs_attention(self) -> bool:
        """It is open, or it is a kill that no longer holds."""
        return any(e.is_in_force or e.state is State.OVERRIDDEN for e in self.entries)

    @property
    def closing_event(self) -> Event | None:
        """The last of the events that closed its steps. None while any step is unsettled."""
        if any(entry.is_unsettled for entry in self.entries):
            return None
        events = [entry.deciding_event for entry in self.entries]
        return max(events, key=lambda event: event.at or 0, default=None)

    @property
    def state(self) -> str:
        """One word for the whole change."""
        if self.open_entries:
            return State.OPEN
        if any(entry.shown_state == "unknown" for entry in self.entries):
            return "unknown"
        states = {entry.state for entry in self.entries}
        return next((state for state in _MOST_TELLING_FIRST if state in states), State.NOT_APPLIED)

    def header(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _HEADER}


def person_of(who: str) -> str:
    """A short name for an AWS identity, or for user@machine."""
    if not who.startswith("arn:"):
        return who.partition("@")[0]
    *path, name = who.split(":", 5)[-1].split("/")
    # Single sign-on names a role's session after the person. The SDKs make up a name instead.
    if path[:1] == ["assumed-role"] and re.fullmatch(r"botocore-session-\d+|\d+", name):
        return path[-1]
    return name
