"""What is known about one limit on a request's path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from throttlectl.account.series import NOW_MINUTES
from throttlectl.common.errors import Failure
from throttlectl.findings.finding import Remedy

Name = Literal[
    "waf",
    "authorizer",
    "errors",
    "key",
    "quota",
    "plan",
    "method",
    "stage",
    "account",
    "function",
    "pool",
    "shedder",
    "tenant",
    "trigger",
]

LATELY = f"in the last {NOW_MINUTES} minutes"


@dataclass(frozen=True)
class Hint:
    """A next step that is no command, such as waiting, or adding a field to a log."""

    purpose: str


NextStep = Remedy | Hint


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
    """Of the requests that reach this limit, roughly the share turned away. Causes rank by it."""
    evidence: Sequence[str] = ()
    remedies: Sequence[NextStep] = ()
    """What would relieve the limit, best first. If its state is unknown, what would settle that."""
    doubt: NextStep | None = None
    """Why "ok" is probable rather than certain, and what would make sure."""
    error: Failure | None = None
    settings: Sequence[Mapping[str, str]] = ()
    """Attributes of the settings behind the limit, by which to find an open change."""
    is_shut: bool = False
    """Somebody set the limit to admit nothing."""
    is_idle: bool = False
    """The state is unknown only because no request was seen to reach the limit."""
    is_unasked: bool = False
    """The limit was skipped because its option, such as --key, was not given."""
    is_below_limit: bool = False
    """Requests were refused although the load fits. A limit that was just raised looks so."""
    details: Mapping[str, object] = field(default_factory=dict)
    """More for JSON."""

    @property
    def is_cause(self) -> bool:
        return self.state in (State.REFUSING, State.LIKELY)


def unreadable(name: Name, what: str, error: Failure, subject: str | None = None) -> Layer:
    message = f"{what} could not be read."
    return Layer(name, State.UNKNOWN, message, subject, error=Failure(f"{message} {error}"))


def per_second(rate: float) -> str:
    if rate >= 10:
        return f"{rate:,.0f}/s"
    # A trickle keeps its first figure, since 0/s would mean no traffic.
    rounded = round(rate, 1) or float(f"{rate:.1g}")
    return f"{rounded:g}/s"
