"""Keep our own calls within AWS's control-plane limits, which the whole account shares."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_sweeping: ContextVar[bool] = ContextVar("sweeping", default=False)


@dataclass(frozen=True)
class Rate:
    """One of AWS's token buckets. A sweep keeps to the smaller `sweep` share of it."""

    name: str
    per_second: float
    burst: int
    sweep: "Rate | None" = None


@contextmanager
def sweeping() -> Iterator[None]:
    """Mark calls as part of a scan, which leaves room for somebody's kill or clamp."""
    token = _sweeping.set(True)
    try:
        yield
    finally:
        _sweeping.reset(token)


class Pacer:
    """Hands out turns in order of asking. `countdown` sits out the waits for slow operations."""

    def __init__(self, countdown: Callable[[str, float], None] | None = None) -> None:
        self._countdown = countdown
        self._refilled_at: dict[Rate, float] = {}
        self._lock = threading.Lock()

    def wait_turn(self, operation: str, rates: tuple[Rate, ...]) -> None:
        for rate in rates:
            if rate.sweep and _sweeping.get():
                self._take(operation, rate.sweep)
            self._take(operation, rate)

    def _take(self, operation: str, rate: Rate) -> None:
        with self._lock:
            now = time.monotonic()
            # The bucket is kept as the time at which it will be full again. Each call pushes that
            # time back by one token's worth, and waits while it is over a burst away.
            refilled_at = max(self._refilled_at.get(rate, now), now) + 1 / rate.per_second
            self._refilled_at[rate] = refilled_at
        seconds = refilled_at - rate.burst / rate.per_second - now
        if seconds > 1 and rate.per_second < 1 and self._countdown:
            self._countdown(f"AWS allows one {operation} every {1 / rate.per_second:g} s", seconds)
        elif seconds > 0:
            time.sleep(seconds)
