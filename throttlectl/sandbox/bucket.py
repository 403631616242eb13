"""AWS's token bucket, as the sandbox works it out.

The product has a model of its own. The two share no code, so a mistake in one shows as a
disagreement with the other.
"""

import math

# Ten refills of 0.1 add up to just under 1 in floating point, and must still make a token.
_ROUNDING_ERROR = 1e-6


class SimulatedBucket:
    """Starts with `burst` tokens, and gains `rate` a second until it holds `burst` again."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate = rate
        self._burst = burst
        self._tokens = burst
        self._last_request_at: float | None = None

    def take(self, at: float) -> bool:
        """Whether a request at time `at` gets a token. Requests must come in order of time."""
        if self._last_request_at is not None:
            earned = (at - self._last_request_at) * self._rate
            self._tokens = min(self._burst, self._tokens + earned)
        self._last_request_at = at
        if self._tokens + _ROUNDING_ERROR < 1:
            return False
        self._tokens -= 1
        return True


def count_admitted(requests: int, seconds: float, rate: float, burst: float) -> int:
    """How many of `requests`, spread evenly over `seconds`, get past a bucket that starts full."""
    if requests <= 0 or burst < 1:
        return 0
    gap = seconds / requests
    if burst < 2:
        # So small a bucket can overflow between two requests, so each request has to be played.
        bucket = SimulatedBucket(rate, burst)
        return sum(bucket.take(index * gap) for index in range(requests))
    # A larger bucket wastes no token while it is refusing requests.
    earned_by_last_request = rate * gap * (requests - 1)
    return min(requests, math.floor(burst + earned_by_last_request + _ROUNDING_ERROR))
