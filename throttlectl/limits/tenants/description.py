"""What is known about a counter table before it is read: its layout, operations and tiers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from throttlectl.guard.rows import DEFAULT_SHEDDER

Style = Literal["fixed-window", "first-use", "token-bucket"]

ALGORITHMS: dict[str, Style] = {
    "fixed_window": "fixed-window",
    "token_bucket": "token-bucket",
    "first_use": "first-use",
}
"""The values of `algorithm` and --algorithm."""


@dataclass(frozen=True)
class OperationLimit:
    window_seconds: int | None = None
    limit: int | None = None
    style: Style | None = None
    """Which style counts this operation. Only the guard's table holds more than one."""


@dataclass(frozen=True)
class Tier:
    name: str
    limit: int | None = None
    window_seconds: int | None = None
    operations: Mapping[str, int] = field(default_factory=dict)

    def general_limit(self, window_seconds: int | None) -> int | None:
        """The tier's limit, unless it is for another length of window.

        A limit of 60 an hour says nothing about a counter that resets every minute.
        """
        differs = self.window_seconds and window_seconds and self.window_seconds != window_seconds
        return None if differs else self.limit


@dataclass(frozen=True)
class Columns:
    """Which attribute of a row holds what, and in which unit."""

    style: Style
    key: Mapping[str, str]
    """A template for each key attribute."""
    count: str
    expires: str | None = None
    grace_seconds: int = 0
    last_refill: str | None = None
    limit: str | None = None
    ticks_a_second: int = 1
    """The unit of {start} and of `last_refill`: 1 for seconds, 1000 for milliseconds."""
    expires_ticks_a_second: int = 1
    scale: int = 1
    limit_scale: int | None = None
    """Stored units in one token of `limit`. None leaves that to be told from the row."""
    counts_refusals: bool = False


@dataclass(frozen=True)
class CounterTable:
    name: str
    columns: Columns | None = None
    """None if the layout is to be recognised by the table's key."""
    operations: Mapping[str, OperationLimit] = field(default_factory=dict)
    defaults: OperationLimit = OperationLimit()
    """These fill in whatever an operation leaves out."""
    shedders: tuple[str, ...] = (DEFAULT_SHEDDER,)
    tiers: Mapping[str, Tier] = field(default_factory=dict)
    """Each tenant's tier, by tenant."""
    default_tier: Tier | None = None
    given_limit: int | None = None
    """The value of --limit, if it was given."""
    grace_seconds: int | None = None
    """How long the common fixed window's rows outlast their window, if the file says."""

    @property
    def stated_grace(self) -> int | None:
        return self.columns.grace_seconds if self.columns else self.grace_seconds

    def operation(self, name: str) -> OperationLimit:
        own, defaults = self.operations.get(name), self.defaults
        if own is None:
            return defaults
        return OperationLimit(
            own.window_seconds or defaults.window_seconds,
            defaults.limit if own.limit is None else own.limit,
            own.style or defaults.style,
        )

    def limit_for(
        self, tenant: str, operation: str, window_seconds: int | None
    ) -> tuple[int | None, str | None]:
        """The limit of a row that stores none, and where it comes from."""
        own, default = self.tiers.get(tenant), self.default_tier
        general = self.operation(operation).limit
        if self.given_limit is not None:
            return self.given_limit, "--limit"
        if tier := own or default:
            limit = tier.operations.get(operation)
            # A tenant's own tier outranks the operation's limit, but the default tier does not.
            if limit is None and (own or general is None):
                limit = tier.general_limit(window_seconds)
            if limit is not None:
                return limit, f"tier {tier.name}"
        return general, None if general is None else "operation"

    def with_options(self, window_seconds: int | None, limit: int | None) -> "CounterTable":
        """With --window and --limit, which come before the file."""
        table = replace(self, given_limit=limit)
        if window_seconds is None:
            return table
        return replace(
            table,
            defaults=replace(self.defaults, window_seconds=window_seconds),
            operations={n: replace(o, window_seconds=None) for n, o in self.operations.items()},
        )

    def with_style(self, style: Style) -> "CounterTable":
        """With --algorithm, which comes before the file."""
        return replace(
            self,
            defaults=replace(self.defaults, style=style),
            operations={n: replace(o, style=None) for n, o in self.operations.items()},
        )


def check_table_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{3,255}", name):
        raise ValueError(f"{name!r} is no table's name: 3 to 255 letters, digits, '_', '-' or '.'")
    return name
