"""How latency moves the shed level. Pure: state and a report in, state out.

A queue's delay grows at (admitted / capacity - 1) seconds a second, whatever the overload. So the
controller works on the admitted share of all traffic, in logarithms, and one set of gains serves
every load. Environments act on a new level only when their cache expires, so it steers from a
lagged copy of its own output; otherwise it would keep correcting what it has already corrected.
"""

import math
from dataclasses import dataclass, replace

from .rows.shed import SHEDDABLE, ShedState, Tiers

WINDOW_SECONDS = 1.0
WINDOW_SAMPLES = 5
WINDOW_EXPIRES_SECONDS = 60.0

# These were tuned on the overload simulation; run it after changing any of them.
LAG_SECONDS = 2.7  # A new level takes this long to show in the latency.
LEARN_SECONDS = 2.8  # The estimate of capacity follows a change within about this time.
DRAIN_SECONDS = 6.0  # The queue is given this long to come back to the aim.
MAX_STEP_SECONDS = 3.0
MAX_CUT, MAX_RISE = 0.65, 0.5

# A queue counts as full above this multiple of the tier, and as empty below this one of the aim.
FULL, EMPTY = 1.2, 0.55
# A queue counts as moving when it gains or loses this many seconds of delay each second.
MOVING = 0.04
CUT_PUSH, RISE_PUSH, RISE_AFTER_SECONDS = 0.012, 0.03, 4.5

# Once latency has reached a tier, the aim drops well below the tier, so that noise does not carry
# latency far past it. The aim then drifts back up, so shedding lasts only while the dependency
# keeps showing the need. The drift is quick if shedding is not what decides the latency.
AIM_FROM = 0.55
SLOW_DRIFT_SECONDS = 240.0
QUICK_DRIFT_SECONDS, QUICK_DRIFT_AFTER_SECONDS = 20.0, 20.0

MIX_MEMORY = 0.98
MIX_FLOOR = 0.01


@dataclass(frozen=True)
class LatencyReport:
    """What one environment has seen since it last reported."""

    min_latency_ms: float
    samples: int
    requests: tuple[int, ...]
    """Requests of each priority, admitted or not."""


def advance(state: ShedState, report: LatencyReport, tiers_ms: Tiers, now: float) -> ShedState:
    """Add a report to the open window and, if that completes the window, move the level."""
    if not state.window_samples or abs(now - state.window_opened_at) > WINDOW_EXPIRES_SECONDS:
        state = replace(state, window_opened_at=now, window_min_ms=math.inf, window_samples=0)
    state = replace(
        state,
        revision=state.revision + 1,
        sampled_at=now,
        tiers_ms=tiers_ms,
        window_min_ms=min(state.window_min_ms, report.min_latency_ms),
        window_samples=state.window_samples + report.samples,
        mix=tuple(
            round(old * MIX_MEMORY + new, 3)
            for old, new in zip(state.mix, report.requests, strict=True)
        ),
    )
    if state.window_samples < WINDOW_SAMPLES or abs(now - state.updated_at) < WINDOW_SECONDS:
        return state
    return _close_window(state, tiers_ms, now)


def _close_window(state: ShedState, tiers_ms: Tiers, now: float) -> ShedState:
    """Move the level, from the least latency of the window that has just been completed."""
    latency, level = state.window_min_ms, state.level_at(now)
    elapsed = abs(now - state.updated_at)
    step = min(elapsed, MAX_STEP_SECONDS)
    # Growth is the seconds of delay that the queue gains each second.
    growth = 0.0
    if state.is_fresh(now) and state.latency_ms is not None:
        growth = (latency - state.latency_ms) / 1000 / elapsed
    elif level < state.level:
        # The level fell during a silence, so the controller starts again from there.
        state = replace(state, lagged_level=level, base_level=level, stuck_seconds=0.0)

    # Steer by the tier of the highest priority being shed, or by the lowest tier if none is.
    highest_shed = max(0, math.ceil(level) - 1)
    tier_ms = tiers_ms[min(highest_shed, len(tiers_ms) - 1)]
    state, aim = _choose_aim(state, latency, tier_ms, now)
    state, push = _extra_push(state, latency / tier_ms, latency / aim, growth, step)
    correction = min(MAX_RISE, max(-MAX_CUT, (aim - latency) / 1000 / DRAIN_SECONDS + push))

    scale = _LevelScale(state.mix)
    lagged = _approach(
        scale.log_admitted(state.lagged_level), scale.log_admitted(level), elapsed / LAG_SECONDS
    )
    # The base is the share that would hold the queue where it is.
    base = _approach(scale.log_admitted(state.base_level), lagged - growth, step / LEARN_SECONDS)
    # Shedding spreads to a priority only when latency is at its tier.
    ceiling = max(sum(latency >= threshold for threshold in tiers_ms), math.ceil(level))
    return replace(
        state,
        level=round(min(scale.level(base + correction), ceiling), 6),
        base_level=round(min(scale.level(base), ceiling), 6),
        lagged_level=round(scale.level(lagged), 6),
        latency_ms=round(latency, 1),
        updated_at=now,
        window_samples=0,
    )


def _choose_aim(
    state: ShedState, latency: float, tier_ms: int, now: float
) -> tuple[ShedState, float]:
    """The latency to steer towards, in milliseconds."""

    def drifted(drift: float) -> float:
        return tier_ms * (AIM_FROM + (1 - AIM_FROM) * drift)

    if latency >= tier_ms:
        state = replace(state, tier_reached_at=now, aim_met_at=now)
    slow = abs(now - state.tier_reached_at) / SLOW_DRIFT_SECONDS
    if latency <= drifted(slow):
        state = replace(state, aim_met_at=now)
    quick = (now - state.aim_met_at - QUICK_DRIFT_AFTER_SECONDS) / QUICK_DRIFT_SECONDS
    return state, drifted(max(slow, quick))


def _extra_push(
    state: ShedState, latency_over_tier: float, latency_over_aim: float, growth: float, step: float
) -> tuple[ShedState, float]:
    """A full or an empty queue hides how wrong the share is, so push harder the longer it lasts."""
    stuck = push = 0.0
    if latency_over_tier >= FULL and growth > -MOVING:
        stuck = min(state.stuck_seconds, 0) - step
        push = stuck * CUT_PUSH
    elif latency_over_aim < 1 and growth < MOVING:
        # Just under the aim, the queue may be empty too: some dependencies are never faster.
        stuck = max(state.stuck_seconds, 0) + (step if latency_over_aim <= EMPTY else step / 3)
        push = max(0, stuck - RISE_AFTER_SECONDS) * RISE_PUSH
    return replace(state, stuck_seconds=round(stuck, 3)), push


def _approach(value: float, target: float, time_constants: float) -> float:
    """Move `value` towards `target`, as an exponential decay over so many time constants."""
    return target + (value - target) * math.exp(-time_constants)


class _LevelScale:
    """Converts between a level and the logarithm of the share of all traffic that it admits."""

    def __init__(self, mix: tuple[float, ...]) -> None:
        total = sum(mix) or 1.0
        weights = [max(count / total, MIX_FLOOR) for count in mix]
        self._shares = [weight / sum(weights) for weight in weights[: len(SHEDDABLE)]]

    def log_admitted(self, level: float) -> float:
        shed = sum(
            share * min(1.0, max(0.0, level - rank)) for rank, share in enumerate(self._shares)
        )
        return math.log(1 - shed)

    def level(self, log_admitted: float) -> float:
        shed, level = 1 - math.exp(min(0.0, log_admitted)), 0.0
        for share in self._shares:
            level += min(1.0, max(0.0, shed / share))
            shed -= share
        return level
