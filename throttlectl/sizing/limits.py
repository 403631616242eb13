"""From what the weakest dependency can take to a rate, a burst and a concurrency."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

from throttlectl.common.errors import UsageError
from throttlectl.sizing.quantities import figure, round_down

_STARTS_A_SECOND = 10
"""Lambda allows this many requests a second for each unit of concurrency."""
_USUAL_ACCOUNT_RATE, _USUAL_ACCOUNT_BURST, _USUAL_RESERVABLE = 10_000, 5_000, 900


@dataclass(frozen=True)
class Dependency:
    """At least one of `capacity` and `connections` is given."""

    capacity: Fraction | None
    """Calls a second."""
    calls_per_request: Fraction
    connections: int | None
    connections_each: int
    """Held by one execution environment."""


@dataclass
class Sizing:
    rate: Fraction | None = None
    burst: int | None = None
    concurrency: int | None = None
    working: dict[str, str] = field(default_factory=dict)
    """The arithmetic behind each limit."""
    notes: list[str] = field(default_factory=list)


def size(dependency: Dependency, headroom: Fraction, duration: Fraction | None) -> Sizing:
    """`headroom` is a percentage, and `duration` is in seconds."""
    usable, less = 1 - headroom / 100, f"less {figure(headroom)}%"
    sizing = Sizing()
    if dependency.capacity is not None:
        exact = dependency.capacity / dependency.calls_per_request * usable
        calls = f"{figure(dependency.capacity)} calls/s / {figure(dependency.calls_per_request)}"
        _set_rate(sizing, exact, f"{calls} a request, {less}")
        if duration:
            _carry_the_rate(sizing, duration)
    if dependency.connections is not None:
        fits = dependency.connections * usable / dependency.connections_each
        working = f"{dependency.connections:,} connections / {dependency.connections_each:,} each"
        _fit_connections(sizing, fits, f"{working}, {less}", duration)
    if sizing.rate is not None:
        # Rounded down like every size, but enough for one request.
        sizing.burst = max(1, math.floor(2 * sizing.rate)) if sizing.rate else 0
        sizing.working["burst"] = _rounded(
            f"2 x {figure(sizing.rate)}", 2 * sizing.rate, sizing.burst
        )
    _add_notes(sizing, dependency, duration)
    return sizing


def _set_rate(sizing: Sizing, exact: Fraction, working: str) -> None:
    sizing.rate = round_down(exact)
    sizing.working["rate"] = _rounded(working, exact, sizing.rate)


def _carry_the_rate(sizing: Sizing, duration: Fraction) -> None:
    """Little's law: what is in flight is the rate times the time that each request takes."""
    assert sizing.rate is not None
    exact = sizing.rate / _rate_per_unit(duration)
    sizing.concurrency = math.ceil(exact)
    working = f"{figure(sizing.rate)}/s x {figure(1 / _rate_per_unit(duration))} s"
    sizing.working["concurrency"] = _rounded(working, exact, sizing.concurrency)


def _fit_connections(
    sizing: Sizing, fits: Fraction, working: str, duration: Fraction | None
) -> None:
    ceiling = math.floor(fits)
    if not ceiling:
        raise UsageError(
            f"{working} leaves room for no invocation, and a cap of 0 is a kill. "
            "Lower --headroom or --connections-each."
        )
    if sizing.concurrency is not None and sizing.concurrency <= ceiling:
        sizing.notes.append(f"Capacity is the tighter: the connections would allow {ceiling:,}.")
        return
    if sizing.concurrency is not None:
        sizing.notes.append(
            f"Connections are the tighter: capacity would allow {sizing.concurrency:,} at a time."
        )
    sizing.concurrency = ceiling
    sizing.working["concurrency"] = _rounded(working, fits, ceiling)
    if duration:
        _set_rate(
            sizing,
            ceiling * _rate_per_unit(duration),
            f"{ceiling:,} at a time / {figure(1 / _rate_per_unit(duration))} s",
        )


def _rate_per_unit(duration: Fraction) -> Fraction:
    """Requests a second that one unit of concurrency can serve."""
    return min(1 / duration, Fraction(_STARTS_A_SECOND))


def _rounded(working: str, exact: Fraction, result: Fraction | int) -> str:
    if exact == result:
        return working
    return f"{working}, rounded {'up' if result > exact else 'down'}"


def _add_notes(sizing: Sizing, dependency: Dependency, duration: Fraction | None) -> None:
    notes, cap = sizing.notes, sizing.concurrency or 0
    if duration and _rate_per_unit(duration) < 1 / duration:
        notes.append(
            f"Lambda allows {_STARTS_A_SECOND} requests a second for each unit of concurrency, "
            f"so {figure(duration)} s counts as 0.1 s."
        )
    if duration and dependency.capacity is not None:
        calls = cap * _rate_per_unit(duration) * dependency.calls_per_request
        if calls > dependency.capacity:
            notes.append(
                f"Concurrency is not a rate: a cap of {cap:,} alone lets "
                f"{figure(round_down(calls))} calls a second through. Limit the rate too."
            )
    if (sizing.rate or 0) > _USUAL_ACCOUNT_RATE or (sizing.burst or 0) > _USUAL_ACCOUNT_BURST:
        notes.append(
            f"A stage cannot exceed its account's limits, by default a rate of "
            f"{_USUAL_ACCOUNT_RATE:,} and a burst of {_USUAL_ACCOUNT_BURST:,}."
        )
    if cap > _USUAL_RESERVABLE:
        notes.append(f"By default an account can reserve {_USUAL_RESERVABLE:,} in all.")
