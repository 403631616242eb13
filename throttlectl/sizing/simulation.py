"""What a rate, a burst and a quota would do to some traffic. The work grows with the number of
rows and spikes, not of requests."""

import math
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from throttlectl.common.bucket import TokenBucket
from throttlectl.common.errors import UsageError

PERIOD_SECONDS = {"day": 86_400, "week": 7 * 86_400, "month": 30 * 86_400}
MOST_ROWS = 1000
_MOST_OFFERED_ONE_BY_ONE = 200_000
_USUAL_ROWS = 15
_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800)


@dataclass(frozen=True)
class Allowance:
    rate: Fraction
    burst: int
    quota: int | None
    period: str


@dataclass(frozen=True)
class Spike:
    requests: int
    at: Fraction
    over: Fraction
    """0 if they all come at once."""


@dataclass(frozen=True)
class OfferedTraffic:
    steady: Fraction
    spikes: tuple[Spike, ...]
    seconds: Fraction


@dataclass
class Interval:
    start: Fraction
    offered: int = 0
    passed: int = 0
    throttled: int = 0
    over_quota: int = 0
    tokens: int = 0
    """In the bucket at the row's end."""


@dataclass(frozen=True)
class _Arrivals:
    """Requests `gap` seconds apart."""

    count: int
    first: Fraction
    gap: Fraction

    def between(self, start: Fraction, end: Fraction) -> "_Arrivals":
        low, high = (
            min(self.count, max(0, math.ceil((moment - self.first) / self.gap)))
            for moment in (start, end)
        )
        return self.part(low, high)

    def part(self, low: int, high: int) -> "_Arrivals":
        return _Arrivals(high - low, self.first + low * self.gap, self.gap)

    def offer(self, bucket: TokenBucket) -> int:
        return bucket.admit(self.count, float(self.first), float(self.count * self.gap))


def usual_step(seconds: Fraction) -> Fraction:
    return Fraction(next(step for step in _STEPS if seconds / step <= _USUAL_ROWS))


class Simulation:
    def __init__(self, limit: Allowance, traffic: OfferedTraffic, step: Fraction) -> None:
        self._limit = limit
        self._bucket = TokenBucket(float(limit.rate), limit.burst)
        self._quota_left = limit.quota
        self.quota_ran_out_at: Fraction | None = None
        self._streams = [
            _Arrivals(spike.requests, spike.at, spike.over / spike.requests)
            for spike in traffic.spikes
            if spike.over
        ]
        if traffic.steady:
            requests = math.ceil(traffic.steady * traffic.seconds)
            self._streams.append(_Arrivals(requests, Fraction(0), 1 / traffic.steady))
        self._check_work(traffic, step)
        self.rows = [Interval(step * index) for index in range(math.ceil(traffic.seconds / step))]
        self._run(traffic, step)

    def _check_work(self, traffic: OfferedTraffic, step: Fraction) -> None:
        if traffic.seconds / step > MOST_ROWS:
            raise UsageError(f"That makes over {MOST_ROWS:,} rows. Give a longer --step.")
        spread = sum(stream.count for stream in self._streams)
        if self._limit.burst == 1 and spread > _MOST_OFFERED_ONE_BY_ONE:
            raise UsageError(
                "At a burst of 1 each request is modelled in turn, up to "
                f"{_MOST_OFFERED_ONE_BY_ONE:,} of them, and this has {spread:,}. Shorten --for."
            )

    def _run(self, traffic: OfferedTraffic, step: Fraction) -> None:
        period = PERIOD_SECONDS[self._limit.period]
        # Between two neighbouring moments, the traffic is even.
        moments = {traffic.seconds, *(row.start for row in self.rows)}
        moments |= {spike.at + offset for spike in traffic.spikes for offset in (0, spike.over)}
        moments |= set(map(Fraction, range(0, math.ceil(traffic.seconds), period)))
        for start, end in pairwise(sorted(at for at in moments if at <= traffic.seconds)):
            row = self.rows[start // step]
            if start % period == 0:
                self._quota_left = self._limit.quota
            at_once = sum(s.requests for s in traffic.spikes if s.at == start and not s.over)
            self._serve(_Arrivals(at_once, start, Fraction(0)), row)
            self._serve(self._spread(start, end), row)
            row.tokens = self._bucket.available(float(end))

    def _spread(self, start: Fraction, end: Fraction) -> _Arrivals:
        parts = [part for stream in self._streams if (part := stream.between(start, end)).count]
        if len(parts) == 1:
            return parts[0]
        total = sum(part.count for part in parts)
        return _Arrivals(total, start, (end - start) / max(1, total))

    def _serve(self, arrivals: _Arrivals, row: Interval) -> None:
        if self._quota_left == 0 or not arrivals.count:
            row.offered += arrivals.count
            row.over_quota += arrivals.count
            return
        trial = copy(self._bucket)
        passed = arrivals.offer(trial)
        if self._quota_left is not None:
            if passed >= self._quota_left and arrivals.count > 1:
                # Halve until the request that takes the last of the quota stands alone.
                half = arrivals.count // 2
                self._serve(arrivals.part(0, half), row)
                self._serve(arrivals.part(half, arrivals.count), row)
                return
            self._quota_left -= passed
            if self._quota_left == 0 and self.quota_ran_out_at is None:
                self.quota_ran_out_at = arrivals.first
        self._bucket = trial
        row.offered += arrivals.count
        row.passed += passed
        row.throttled += arrivals.count - passed
