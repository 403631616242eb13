"""Which latency describes the dependency, given the fleet's latest calls.

Quick calls, such as cache hits, never meet the dependency's queue, so they must not hide it. A few
slow calls happen on any day, so they must not pass for a queue.
"""

import math
from collections.abc import Sequence

from .rows.shed import Call

REMEMBERED_CALLS = 40

# Slow calls are believed once they are a third of those remembered, and timeouts sooner.
_SLOW_SHARE = 1 / 3
_FEWEST_SLOW_CALLS = 5
_FEWEST_TIMEOUTS = 6
# A call that is this many times quicker than the slow ones did not wait in their queue.
_QUICKER = 3
_FEWEST_TELLING_CALLS = 3
_QUICK_RUN = 10


def window_latency_ms(
    remembered: Sequence[Call], in_window: int, hit_ms: float = 0
) -> float | None:
    """The median of the last `in_window` calls, quick ones aside. None if they are too few.

    Calls under `hit_ms` are left out however many they are, unless there is no other.
    """
    if len(remembered) < _FEWEST_SLOW_CALLS:
        return None
    misses = [call for call in remembered if call.ms >= hit_ms]
    if 0 < len(misses) < len(remembered):
        misses_in_window = sum(call.ms >= hit_ms for call in remembered[-in_window:])
        if misses_in_window < _FEWEST_TELLING_CALLS:
            return None
        if len(misses) < _FEWEST_SLOW_CALLS:
            return _median([call.ms for call in misses[-misses_in_window:]])
        return window_latency_ms(misses, misses_in_window)
    quick_ms = _slow_ms(remembered) / _QUICKER
    window = [call.ms for call in remembered[-in_window:]]
    telling = [ms for ms in window if ms >= quick_ms]
    if len(telling) >= _FEWEST_TELLING_CALLS:
        return _median(telling)
    if len(window) >= _QUICK_RUN and max(window[-_QUICK_RUN:]) < quick_ms:
        # So many quick calls in a row mean that the queue has gone.
        return window_latency_ms(remembered[-_QUICK_RUN:], _QUICK_RUN)
    return None


def _median(latencies: list[int]) -> int:
    return sorted(latencies)[(len(latencies) - 1) // 2]


def _slow_ms(calls: Sequence[Call]) -> int:
    """A latency that too many calls reach for it to be chance."""
    timeouts = [call.ms for call in calls if call.timed_out]
    if len(timeouts) >= _FEWEST_TIMEOUTS:
        return min(timeouts)
    enough = max(_FEWEST_SLOW_CALLS, math.ceil(len(calls) * _SLOW_SHARE))
    return sorted(call.ms for call in calls)[-enough]
