"""How latency moves the shed level. Pure: state and a report in, state out.

The latency of a queue's replies grows by (1 - capacity / admitted) seconds a second. So the
controller works on the admitted share of all traffic, in logarithms, and one set of gains serves
every load. Environments act on a new level only when their cache expires, so it steers from a
lagged copy of its own output; otherwise it would keep correcting what it has already corrected.
"""

import math
from dataclasses import dataclass, replace

from .latency import REMEMBERED_CALLS, window_latency_ms
from .rows.shed import SHEDDABLE, Call, ShedState, Tiers

WINDOW_SECONDS = 1.0
WINDOW_SAMPLES = 5
WINDOW_EXPIRES_SECONDS = 60.0

# These were tuned on the overload simulation; run it after changing any of them.
LAG_SECONDS = 3.5  # A new level takes this long to show in the latency...
LAG_PER_LATENCY = 0.3  # ...and this part of the latency on top, as it must pass through the queue.
LEARN_SECONDS = 0.75  # The estimate of capacity follows a change within about this time.
DRAIN_SECONDS = 10.0  # The queue is given this long to come back to the aim.
MAX_STEP_SECONDS = 3.0
MAX_CUT, MAX_RISE = 1.5, 1.0
# Work on a call that times out is wasted, so a further cut loses nothing until timeouts end.
TIMEOUT_CUT = 0.8

# Growth nears 1 as the overload deepens, where a small error would be a large one in the share.
MAX_GROWTH, MAX_SHRINKING = 0.65, 1.25
# A queue counts as full above this multiple of the tier, and as empty below this one of the aim.
FULL, EMPTY = 1.85, 0.47
# A queue counts as moving when it gains or loses this many seconds of delay each second.
MOVING = 0.04
CUT_PUSH, RISE_PUSH, RISE_AFTER_SECONDS = 0.04, 0.013, 1.5

# Once latency has reached a tier, the aim drops well below the tier, so that noise does not carry
# latency far past it. The aim then drifts back up, so shedding lasts only while the dependency
# keeps showing the need. The drift is quick if shedding is not what decides the latency.
AIM_FROM = 0.5
SLOW_DRIFT_SECONDS = 240.0
QUICK_DRIFT_SECONDS, QUICK_DRIFT_AFTER_SECONDS = 20.0, 20.0

# The lagged level never quite comes down to a whole number, so this much above one is ignored.
LATELY_SHED = 0.02

# A cache hit is this many times quicker than the last latency, and than the first tier.
HIT_UNDER_LATENCY, HIT_UNDER_TIER = 10, 20
# A level has taken full effect once its lagged copy is this near.
LEVEL_REACHED = 0.1
# A queue that empties this soon after latency was at its tier was emptied by the cut.
AFTER_CUT_SECONDS = 10.0

MIX_MEMORY = 0.98
MIX_FLOOR = 0.01


@dataclass(frozen=True)
class LatencyReport:
    """What one environment has seen since it last reported."""

    calls: tuple[Call, ...]
    requests: tuple[int, ...]
    """Requests of each priority, admitted or not."""
    forced_share: float | None = None
    """The share that an operator is having shed, whatever the level."""


def advance(state: ShedState, report: LatencyReport, tiers_ms: Tiers, now: float) -> ShedState:
    """Add a report to the open window and, if that completes the window, move the level."""
    if abs(now - state.window_opened_at) > WINDOW_EXPIRES_SECONDS:
        state = replace(state, calls=())
    if not state.window_samples or abs(now - state.window_opened_at) > WINDOW_EXPIRES_SECONDS:
        state = replace(state, window_opened_at=now, window_min_ms=math.inf, window_samples=0)
    state = replace(
        state,
        revision=state.revision + 1,
        sampled_at=now,
        tiers_ms=tiers_ms,
        window_min_ms=min(state.window_min_ms, *(call.ms for call in report.calls)),
        window_samples=state.window_samples + len(report.calls),
        calls=(state.calls + report.calls)[-REMEMBERED_CALLS:],
        mix=tuple(
            round(old * MIX_MEMORY + new, 3)
            for old, new in zip(state.mix, report.requests, strict=True)
        ),
    )
    if state.window_samples < WINDOW_SAMPLES or abs(now - state.updated_at) < WINDOW_SECONDS:
        return state
    latency = window_latency_ms(state.calls, state.window_samples, _hit_ms(state, tiers_ms, now))
    if latency is None:
        return state
    state = _close_window(state, latency, tiers_ms, now)
    if report.forced_share:
        return _follow_forced_share(state, report.forced_share, now)
    return state


def _hit_ms(state: ShedState, tiers_ms: Tiers, now: float) -> float:
    """The time under which a call is taken for a cache hit; 0 if none is.

    In a surge the hits multiply and the queue's replies cannot, so those look like a slow tail.
    They are known by the latency that the dependency had a moment ago.
    """
    if state.latency_ms is None or not state.is_fresh(now):
        return 0
    at_ceiling = state.level >= 1 and state.level == int(state.level)
    in_effect = state.level - state.lagged_level < LEVEL_REACHED
    if at_ceiling and in_effect and state.latency_ms >= tiers_ms[0]:
        # All that may be shed has been, and it did not help, so this may be a slow tail after all.
        return 0
    return min(state.latency_ms / HIT_UNDER_LATENCY, tiers_ms[0] / HIT_UNDER_TIER)


def _follow_forced_share(state: ShedState, share: float, now: float) -> ShedState:
    """Keep the level where it would shed as much as the forced share does.

    The calm that a forced share brings says nothing of the load behind it. When it is lifted, the
    level takes over from there, and lets traffic back only as latency allows.
    """
    level = round(_LevelScale(state.mix).level_of_even_share(share), 6)
    if state.level > level:
        return state
    return replace(
        state,
        level=level,
        base_level=level,
        lagged_level=level,
        stuck_seconds=0.0,
        tier_reached_at=now,
        aim_met_at=now,
    )


def _close_window(state: ShedState, latency: float, tiers_ms: Tiers, now: float) -> ShedState:
    """Move the level, from the latency of the window that has just been completed."""
    level = state.level_at(now)
    elapsed = abs(now - state.updated_at)
    step = min(elapsed, MAX_STEP_SECONDS)
    # Growth is the seconds of delay that the queue gains each second.
    growth = 0.0
    if state.is_fresh(now) and state.latency_ms is not None:
        growth = (latency - state.latency_ms) / 1000 / elapsed
        growth = min(MAX_GROWTH, max(-MAX_SHRINKING, growth))
    elif level < state.level:
        # The level fell during a silence, so the controller starts again from there.
        state = replace(state, lagged_level=level, base_level=level, stuck_seconds=0.0)

    # Steer by the tier of the highest priority being shed, or by the lowest tier if none is.
    # One that was shed a moment ago still counts, or each dip would wait for its tier again.
    being_shed = math.ceil(max(level, state.lagged_level - LATELY_SHED))
    tier_ms = tiers_ms[min(max(0, being_shed - 1), len(tiers_ms) - 1)]
    state, aim = _choose_aim(state, latency, tier_ms, now)
    state, push = _extra_push(state, latency / tier_ms, latency / aim, growth, step)
    correction = min(MAX_RISE, max(-MAX_CUT, (aim - latency) / 1000 / DRAIN_SECONDS + push))
    if any(call.timed_out and call.ms <= latency for call in state.calls):
        correction -= TIMEOUT_CUT

    scale = _LevelScale(state.mix)
    # While the queue grows, each second of replies answers less than a second of arrivals.
    lags = elapsed * (1 - growth) / (LAG_SECONDS + LAG_PER_LATENCY * latency / 1000)
    lagged = _approach(scale.log_admitted(state.lagged_level), scale.log_admitted(level), lags)
    # The base is the share that would hold the queue where it is.
    holding = lagged + math.log(1 - growth)
    base = scale.log_admitted(state.base_level)
    learnt = _approach(base, holding, step / LEARN_SECONDS)
    if latency >= tiers_ms[-1]:
        # Timeouts cap the latency, so a queue that looks steady may still be far overloaded.
        base = min(base, learnt)
    elif latency <= EMPTY * aim and now - state.tier_reached_at < AFTER_CUT_SECONDS:
        # An empty queue looks steady too, however far below capacity the cut has gone.
        base = max(base, learnt)
    else:
        base = learnt
    # Shedding spreads to a priority only when latency is at its tier.
    ceiling = max(sum(latency >= threshold for threshold in tiers_ms), being_shed)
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

    def level_of_even_share(self, share: float) -> float:
        """The level that sheds as many requests as `share` of each sheddable priority does."""
        return self.level(math.log(1 - share * sum(self._shares)))

    def level(self, log_admitted: float) -> float:
        shed, level = 1 - math.exp(min(0.0, log_admitted)), 0.0
        for share in self._shares:
            level += min(1.0, max(0.0, shed / share))
            shed -= share
        return level
