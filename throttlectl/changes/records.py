"""What is remembered about a change, and its stored form. The journal and shared records use it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from throttlectl.changes.change_set import Step
from throttlectl.changes.setting import Mode, Setting, setting_class
from throttlectl.common.errors import Failure


class State(StrEnum):
    """Stored: never rename a value."""

    PENDING = "pending"
    """Recorded before its write, and not yet known to have landed."""
    OPEN = "open"
    KEPT = "kept"
    DONE = "done"
    """Applied, with nothing to put back: an undo's own step, or one that cannot be reversed."""
    NOT_APPLIED = "not-applied"
    UNDONE = "undone"
    OVERTAKEN = "overtaken"
    CLOSED_ELSEWHERE = "closed-elsewhere"
    EXPIRED = "expired"
    GONE = "gone"


@dataclass(eq=False)
class Entry:
    """A step, and what became of it."""

    change: "Change" = field(repr=False)
    step: Step
    state: State = State.PENDING
    part: int = 0
    """Which of the change's shared records holds it."""
    shared: bool = False
    """It was last seen in Parameter Store."""

    # The rest is found by comparing with AWS, and is not stored.
    live: Any = None
    error: Failure | None = None
    covered_by: "Entry | None" = field(default=None, repr=False)
    """The later open step on the same setting."""
    is_explained: bool = False
    """Its value is the live one, or the one that `covered_by` started from."""
    in_doubt: bool = False
    """Its value is gone, but a teammate's change that could not be read may lie on top."""
    in_flight: bool = False
    """Not applied yet, but so new that its run may still be going."""

    @property
    def state_once_applied(self) -> State:
        if self.change.undoes or not self.step.reversible:
            return State.DONE
        return State.KEPT if self.change.keep else State.OPEN

    @property
    def is_unsettled(self) -> bool:
        return self.state in (State.PENDING, State.OPEN)

    @property
    def is_open(self) -> bool:
        """Open, or it may be: what is unknown counts."""
        return self.is_unsettled and self.state_once_applied is State.OPEN

    @property
    def is_in_force(self) -> bool:
        return self.is_open and not (self.in_flight or self.in_doubt)

    @property
    def shown_state(self) -> str:
        if self.state is not State.PENDING and not self.in_doubt:
            return self.state
        return State.NOT_APPLIED if self.in_flight else "unknown"


@dataclass(eq=False)
class Change:
    id: str
    action: str
    subject: str
    at: float
    who: str
    identity: str | None
    reason: str | None
    account: str | None
    """None if STS was down and nothing else told."""
    region: str
    stop: bool = False
    keep: bool = False
    undoes: list[str] = field(default_factory=list)
    mine: bool = field(default=False, metadata={"local": True})
    is_new: bool = field(default=False, metadata={"local": True})
    """Made by this very run."""
    entries: list[Entry] = field(default_factory=list, metadata={"local": True})

    @property
    def title(self) -> str:
        return f"{self.action} {self.subject}".strip()

    @property
    def open_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_in_force]

    @property
    def state(self) -> str:
        """One word for the whole change."""
        if self.open_entries:
            return "open"
        states = {entry.state for entry in self.entries if not entry.in_flight}
        if State.PENDING in states or any(entry.in_doubt for entry in self.entries):
            return "unknown"
        return next((state for state in _TELLING_FIRST if state in states), State.NOT_APPLIED)

    def header(self) -> dict[str, Any]:
        fields = self.__dataclass_fields__.values()
        return {f.name: getattr(self, f.name) for f in fields if not f.metadata.get("local")}


_TELLING_FIRST = (
    State.KEPT,
    State.UNDONE,
    State.CLOSED_ELSEWHERE,
    State.OVERTAKEN,
    State.EXPIRED,
    State.GONE,
    State.DONE,
)


def store_step(step: Step) -> dict[str, Any]:
    return {
        "id": step.id,
        "kind": step.setting.kind,
        "address": asdict(step.setting),
        "before": step.before,
        "after": step.after,
        "mode": step.mode,
        "expires_at": step.expires_at,
        "reversible": step.reversible,
        "undoes": list(step.undoes),
    }


def load_step(
    stored: Mapping[str, Any],
    build: Callable[[type[Setting[Any]], Any], Setting[Any]] = lambda cls, address: cls(**address),
) -> Step:
    return Step(
        setting=build(setting_class(stored["kind"]), stored["address"]),
        before=stored["before"],
        after=stored["after"],
        mode=Mode(stored["mode"]),
        expires_at=stored["expires_at"],
        reversible=stored["reversible"],
        undoes=tuple(stored["undoes"]),
        id=stored["id"],
    )
