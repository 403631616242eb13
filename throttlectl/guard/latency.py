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


def window_latency_ms(remembered: Sequence[Call], in_window: int) -> float | None:
    """The median of the last `in_window` calls, quick ones aside. None if they are too few."""
    if len(remembered) < _FEWEST_SLOW_CALLS:
        return None
    quick_ms = _slow_ms(remembered) / _QUICKER
    window = [call.ms for call in remembered[-in_window:]]
    telling = [ms for ms in window if ms >= quick_ms]
    if len(telling) >= _FEWEST_TELLING_CALLS:
        return sorted(telling)[(len(telling) - 1) // 2]
    if len(window) >= _QUICK_RUN and max(window[-_QUICK_RUN:]) < quick_ms:
        # So many quick calls in a row mean that the queue has gone.
        return window_latency_ms(remembered[-_QUICK_RUN:], _QUICK_RUN)
    return None


def _slow_ms(calls: Sequence[Call]) -> int:
    """A latency that too many calls reach for it to be chance."""
    timeouts = [call.ms for call in calls if call.timed_out]
    if len(timeouts) >= _FEWEST_TIMEOUTS:
        return min(timeouts)
    enough = max(_FEWEST_SLOW_CALLS, math.ceil(len(calls) * _SLOW_SHARE))
    return sorted(call.ms for call in calls)[-enough]
