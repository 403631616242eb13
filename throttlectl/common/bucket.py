"""The token bucket behind API Gateway's throttles, as a pure model: callers supply the time."""

import math
from dataclasses import dataclass, field

# Ten refills of 0.1 add up to just under 1; that must still count as a whole token.
_TOLERANCE = 1e-6


def default_burst(rate: float) -> int:
    """The burst to use when the user gives only a rate."""
    return math.ceil(2 * rate)


@dataclass
class TokenBucket:
    """Holds up to `burst` tokens, gains `rate` a second, and starts full.

    Times are seconds from any small origin, such as the start of a simulation. Time that runs
    backwards refills nothing.
    """

    rate: float
    burst: float
    _tokens: float = field(init=False)
    _updated: float | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if not (0 <= self.rate < math.inf and 0 <= self.burst < math.inf):
            raise ValueError("rate and burst must be finite and not negative")
        self._tokens = self.burst

    def available(self, at: float) -> int:
        """How many simultaneous requests would pass at time `at`."""
        return _whole(self._level(at))

    def take(self, at: float) -> bool:
        """Offer one request at time `at`, and say whether it passes."""
        return self.admit(1, at) == 1

    def admit(self, requests: int, at: float, over: float = 0.0) -> int:
        """How many of `requests` pass, spread evenly over `over` seconds from `at`.

        The answer is that of offering them one by one, in constant time (in time proportional
        to `requests` only for a burst under 2).
        """
        if requests <= 0:
            return 0
        gap = over / requests
        refill = self.rate * gap
        if gap and requests > 1 and 1 <= self.burst < 1 + refill < 2:
            # So small a bucket overflows between requests even while it refuses some.
            return sum(self.take(at + index * gap) for index in range(requests))
        tokens = self._level(at)
        later = requests - 1
        if self.burst < 1:
            passed = 0
        elif refill >= 1:
            # Only the first request can find the bucket empty.
            first = min(1, _whole(tokens))
            passed = first + later
            tokens = min(self.burst - min(1, later), tokens - first + later * (refill - 1))
        else:
            tokens += later * refill
            passed = min(requests, _whole(tokens))
            tokens -= passed
        self._tokens = tokens
        self._updated = max(at + later * gap, at if self._updated is None else self._updated)
        return passed

    def _level(self, at: float) -> float:
        elapsed = 0.0 if self._updated is None else max(0.0, at - self._updated)
        return min(self.burst, self._tokens + elapsed * self.rate)


def _whole(tokens: float) -> int:
    return max(0, math.floor(tokens + _TOLERANCE))
