"""What a shedder has been told, what its fleet has measured, and whether it is shedding now."""

import time
from dataclasses import dataclass
from typing import Literal

from throttlectl.aws import counters
from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.text import listing, span
from throttlectl.guard import rows
from throttlectl.guard.rows import Item, Priority, ShedPolicy, ShedState

Status = Literal["shedding", "observing", "healthy", "stale", "overridden", "off"]


@dataclass(frozen=True)
class Shedding:
    table: str
    name: str
    policy: ShedPolicy
    state: ShedState | None
    """None if no handler has reported."""
    now: float

    @property
    def is_fresh(self) -> bool:
        """Whether the latency is recent enough to describe the present."""
        return self.state is not None and self.state.is_fresh(self.now)

    @property
    def age(self) -> float | None:
        """Seconds since the latency was measured."""
        measured_at = self.state and self.state.updated_at
        return max(0.0, self.now - measured_at) if measured_at else None

    @property
    def tiers_ms(self) -> rows.Tiers | None:
        """The tiers in force. None if they are the handler's own, and no handler has reported."""
        return self.policy.tiers_ms or (self.state.tiers_ms if self.state else None)

    @property
    def shares(self) -> dict[Priority, float]:
        """The share of each priority's callers that is refused; when observing, that would be."""
        state = self.state or ShedState()
        return {p: rows.shed_share(self.policy, state, p, self.now) for p in rows.PRIORITIES}

    @property
    def is_shedding(self) -> bool:
        """Whether callers are getting 503s."""
        return self.policy.mode == "enforce" and any(self.shares.values())

    @property
    def status(self) -> Status:
        if self.policy.mode == "off":
            return "off"
        if self.policy.mode == "observe":
            return "observing"
        if self.is_shedding:
            return "shedding"
        if self.policy.forced_share is not None:
            # Nothing is shed because 0% was forced, which says nothing about health.
            return "overridden"
        return "healthy" if self.is_fresh else "stale"

    @property
    def summary(self) -> str:
        """What the shedder is doing and why, in a sentence or two."""
        if self.status == "off":
            return "Shedding is off: nothing is refused or measured."
        shed = listing(
            f"{exact_percent(share)} of {p}" for p, share in self.shares.items() if share
        )
        forced = " (a forced share)" if self.policy.forced_share is not None else ""
        what = f"{shed} priority" if shed else "nothing"
        if self.status == "observing":
            return f"Observing only: it would be shedding {what}{forced}. {self._evidence}"
        return f"Shedding {what}{forced}. {self._evidence}"

    @property
    def _evidence(self) -> str:
        if self.state is None or self.state.latency_ms is None or self.age is None:
            return "No handler has reported a latency, so the dependency's health is unknown."
        latency = f"{self.state.latency_ms:,.0f} ms"
        if self.is_fresh:
            return f"The dependency's latency is {latency}."
        return f"The dependency's latency is unknown: the last, {latency}, is {span(self.age)} old."


def exact_percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def read_shedding(aws: Aws, table: str, name: str = rows.DEFAULT_SHEDDER) -> Shedding | None:
    """None if no shedder of that name uses the table. It makes one call."""
    try:
        policy, state = read_items(aws, table, name)
    except CannotHoldAShedder:
        return None
    return None if policy is None and state is None else shedding_of(table, name, policy, state)


def shedding_of(table: str, name: str, policy: Item | None, state: Item | None) -> Shedding:
    try:
        parsed = None if state is None else rows.parse_state(state)
    except rows.RowError as error:
        raise Failure(f"The shedder's state cannot be read: {error}. Delete that item.") from None
    return Shedding(table, name, parse_policy(policy) or ShedPolicy(), parsed, time.time())


class CannotHoldAShedder(Failure):
    """The table's key is not the one that a shedder uses."""


def read_items(aws: Aws, table: str, name: str) -> list[Item | None]:
    """The policy and the state, as stored."""
    try:
        keys = [rows.policy_key(name), rows.state_key(name)]
    except ValueError as error:
        raise UsageError(f"Check --name: {error}.") from None
    try:
        return counters.get_items(aws, table, [rows.to_wire({rows.KEY: key}) for key in keys])
    except AwsError as error:
        if error.code != "ValidationException":
            raise
        raise CannotHoldAShedder(
            f"No shedder can use {table}: its only key would have to be the string {rows.KEY}. "
            "Name the handler's table with --table."
        ) from None


def parse_policy(item: Item | None) -> ShedPolicy | None:
    try:
        return None if item is None else rows.parse_policy(item)
    except rows.RowError as error:
        raise Failure(f"{error}. Meanwhile, handlers that cannot read it refuse nobody.") from None
