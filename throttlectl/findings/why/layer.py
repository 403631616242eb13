"""What is known about one limit on a request's path."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from throttlectl.account.series import NOW_MINUTES
from throttlectl.common.errors import Failure, Note

Name = Literal[
    "key", "quota", "plan", "method", "stage", "account", "function", "pool", "shedder", "tenant"
]

LATELY = f"in the last {NOW_MINUTES} minutes"
MARGIN = 1.3
"""A suggested limit is this many times the load."""


class State(StrEnum):
    REFUSING = "refusing"
    """Measured, or certain from the setting alone."""
    LIKELY = "likely"
    UNKNOWN = "unknown"
    OK = "ok"
    SKIPPED = "skipped"
    """Not on this request's path, or not asked about."""


@dataclass(frozen=True)
class Figures:
    limit_text: str | None = None
    limit: float | None = None
    load: float | None = None
    unit: Literal["requests/s", "requests", "executions"] = "requests/s"
    load_is_at_most: bool = False
    """The load includes other methods' or other keys' requests."""

    @property
    def headroom(self) -> float | None:
        """The share of the limit that is left."""
        if self.limit == 0:
            return 0.0
        if self.limit is None or self.load is None:
            return None
        left = max(0.0, 1 - self.load / self.limit)
        return None if self.load_is_at_most and not left else left


@dataclass(frozen=True)
class Layer:
    name: Name
    state: State
    message: str
    """One sentence, which may become the verdict."""
    subject: str | None = None
    figures: Figures = Figures()
    share: float = 0
    """Roughly how much of what reaches it is turned away, 0 to 1. It ranks causes."""
    evidence: Sequence[str] = ()
    relief: Sequence[Note] = ()
    """What would relieve it or, if its state is unknown, settle it."""
    doubt: Note | None = None
    """Why "ok" is probable rather than certain."""
    error: Failure | None = None
    settings: Sequence[Mapping[str, str]] = ()
    """Attributes of the settings behind it, by which to find an open change."""
    is_shut: bool = False
    """It admits nothing, by somebody's choice."""
    is_idle: bool = False
    """It is unknown only because nothing was seen to reach it."""
    is_unasked: bool = False
    """It was skipped for want of an option."""
    is_below_limit: bool = False
    """It refused requests though the load fits, as it would seem to if just raised."""
    details: Mapping[str, object] = field(default_factory=dict)
    """More for JSON."""

    @property
    def is_cause(self) -> bool:
        return self.state in (State.REFUSING, State.LIKELY)


def unreadable(name: Name, what: str, error: Failure, subject: str | None = None) -> Layer:
    message = f"{what} could not be read."
    return Layer(name, State.UNKNOWN, message, subject, error=Failure(f"{message} {error}"))


def per_second(rate: float) -> str:
    return f"{rate:,.0f}/s" if rate >= 10 else f"{round(rate, 1) or float(f'{rate:.1g}'):g}/s"


def round_up(number: float) -> int:
    """To two figures, since it is an estimate."""
    whole = max(1, math.ceil(round(number, 6)))
    step: int = 10 ** max(0, len(str(whole)) - 2)
    return math.ceil(whole / step) * step
