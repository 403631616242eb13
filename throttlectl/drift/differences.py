"""What a comparison finds."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any


class Unknown(StrEnum):
    """A value that could not be read or resolved, as opposed to one that is not set."""

    UNKNOWN = "unknown"


UNKNOWN = Unknown.UNKNOWN


class MendingOrder(IntEnum):
    """Mending goes in this order, so that each command leaves room for the next."""

    LESS_PROVISIONED = 1
    LESS_RESERVED = 2
    MORE_RESERVED = 3
    USUAL = 4
    LAST = 5


@dataclass(frozen=True)
class Side:
    value: Any
    """For JSON."""
    text: str


@dataclass
class Difference:
    resource: str
    setting: str
    expected: Side
    actual: Side
    commands: list[str] = field(default_factory=list)
    """Empty if only a deploy, or a new export, can mend it."""
    order: MendingOrder = MendingOrder.USUAL


@dataclass(frozen=True, order=True)
class Remark:
    """About one key of the file."""

    line: int
    key: str
    message: str


@dataclass
class Remarks:
    unresolved: set[Remark] = field(default_factory=set)
    idle: set[Remark] = field(default_factory=set)
    """Keys that look like limits and do nothing."""
    has_variables: bool = False
    """Some of what is unresolved is the framework's to resolve."""
