"""What a per-minute CloudWatch series says about now. Pure; no data is None, never 0.

Metrics arrive 1 to 3 minutes late, and Lambda reports an invocation only when it ends. So the
newest minutes are lower bounds: they can show that something has begun, never that it has ended.
"Now" therefore spans them and two settled minutes more.
"""

from collections.abc import Iterable, Mapping

NOW_MINUTES = 5
PARTIAL_MINUTES = 3

Points = Mapping[int, float]
"""Values by the epoch second at which their period starts."""


def minutes_back(now: float, minutes: int) -> int:
    """Where the newest `minutes` minutes begin, the one under way included."""
    return int(now // 60 - minutes + 1) * 60


def now_start(now: float) -> int:
    return minutes_back(now, NOW_MINUTES)


def partial_start(now: float) -> int:
    return minutes_back(now, PARTIAL_MINUTES)


def query_end(now: float) -> float:
    """Past the present, since CloudWatch's end is exclusive and our clock may be slow."""
    return now + 60 * NOW_MINUTES


def total(points: Points, since: float = 0) -> float | None:
    values = _since(points, since)
    return sum(values) if values else None


def peak(points: Points, since: float = 0) -> float | None:
    return max(_since(points, since), default=None)


def recent_total(points: Points, now: float) -> float | None:
    return total(points, now_start(now))


def recent_peak(points: Points, now: float) -> float | None:
    """The level of a gauge such as concurrency, which a half-reported minute cannot pull down."""
    return peak(points, now_start(now))


def recent_rate(points: Points, now: float) -> float | None:
    """A count per second, in the busiest recent minute: a mean would take in the partial ones."""
    busiest = recent_peak(points, now)
    return None if busiest is None else busiest / 60


def is_happening(points: Points, now: float) -> bool:
    return bool(recent_peak(points, now))


def last_happened(points: Points) -> int | None:
    return max((at for at, value in points.items() if value), default=None)


def data_age(all_points: Iterable[Points], now: float) -> float | None:
    """Seconds since the newest minute with any data began."""
    newest = max((at for points in all_points for at in points), default=None)
    return None if newest is None else max(0.0, now - newest)


def throttled_share(throttles: float | None, invocations: float | None) -> float | None:
    """0 to 1. Lambda counts a throttled call as no invocation, and may then report none."""
    if throttles is None or not (asked := throttles + (invocations or 0)):
        return None
    return throttles / asked


def summed(all_points: Iterable[Points]) -> dict[int, float]:
    """For each period, the total over all the series."""
    totals: dict[int, float] = {}
    for points in all_points:
        for at, value in points.items():
            totals[at] = totals.get(at, 0) + value
    return totals


def remainder(whole: Points, parts: Iterable[Points]) -> dict[int, float]:
    """For each period, how much of `whole` is in none of `parts`."""
    left = dict(whole)
    for part in parts:
        for at in part.keys() & left.keys():
            left[at] -= part[at]
    return {at: max(0.0, value) for at, value in left.items()}


def _since(points: Points, since: float) -> list[float]:
    return [value for at, value in points.items() if at >= since]
