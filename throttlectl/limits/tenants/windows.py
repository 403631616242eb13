"""How long a fixed window is, when its row holds only a start and an expiry.

The time between those two is the window plus a grace, and each handler picks its own grace. So the
length comes from what the user gave and from where the table's windows start, or stays unknown.
"""

import math
from dataclasses import dataclass

from throttlectl.guard.rows import TTL_GRACE_SECONDS
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.description import CounterTable

_HOUR, _DAY = 3600, 86_400
_ROUND_WINDOWS = {n * unit for n in (1, 2, 5, 10, 15, 20, 30) for unit in (1, 60)}
_USUAL_GRACES = (0, 120, 300, 600, 900, 1800, _HOUR, 2 * _HOUR, _DAY, 2 * _DAY, 7 * _DAY)
_MOST_KINDS = 10_000


@dataclass(slots=True)
class _Starts:
    """Where the windows of one kind of row were seen to start."""

    first: int
    step: int = 0
    """Every gap between two starts is a multiple of this. It is 0 until two have been seen."""
    verdict: tuple[int | None, bool] | None = None
    """The window's length and whether it is assumed, kept because a scan asks for every row."""

    def are_multiples_of(self, length: int) -> bool:
        return self.first % length == 0 and self.step % length == 0


class WindowJudge:
    def __init__(self, table: CounterTable, now: float) -> None:
        self._table, self._now = table, now
        self._starts: dict[tuple[str, int], _Starts] = {}

    def observe(self, counter: Counter) -> None:
        if counter.kept_seconds is None or counter.starts_at is None:
            return
        kind = counter.operation, counter.kept_seconds
        if starts := self._starts.get(kind):
            step = math.gcd(starts.step, counter.starts_at - starts.first)
            if step != starts.step:
                starts.step, starts.verdict = step, None
        elif len(self._starts) < _MOST_KINDS:
            self._starts[kind] = _Starts(counter.starts_at)

    def place(self, counter: Counter) -> None:
        """Give the counter the window that the rows seen so far support, or none."""
        start, kept = counter.starts_at, counter.kept_seconds
        if kept is None or start is None:
            return
        starts = self._starts.get((counter.operation, kept)) or _Starts(start)
        starts.verdict = starts.verdict or self._judge(counter.operation, starts, kept)
        length, counter.window_is_assumed = starts.verdict
        counter.window_seconds = length
        counter.resets_at = start + length if length else None
        # A window of unknown length is surely over once its row expires or a later one starts.
        counter.lapses_at = start + (length or min(kept, starts.step or kept))

    def _judge(self, operation: str, starts: _Starts, kept: int) -> tuple[int | None, bool]:
        given = self._table.operation(operation).window_seconds
        length = self._length(starts, kept, given)
        if length is None or starts.step or self._table.stated_grace is not None:
            return length, False
        return length, _is_ambiguous(starts.first, kept, length, given)

    def _length(self, starts: _Starts, kept: int, given: int | None) -> int | None:
        grace = self._table.stated_grace
        if grace is not None:
            return _stated_length(starts, kept - grace, given)
        common = _common_length(starts, kept)
        if given == kept - TTL_GRACE_SECONDS and given and starts.step % given == 0:
            return given
        if not given or given > kept or not starts.are_multiples_of(given):
            return common
        if common is None or common < given:
            return given
        # The rows fit both the given window and a longer one with the common grace.
        if starts.step or kept - given not in _USUAL_GRACES:
            return common
        # One start cannot settle it. That matters while only the longer window would be running.
        return None if starts.first + given <= self._now < starts.first + common else given


def _stated_length(starts: _Starts, length: int, given: int | None) -> int | None:
    """The window, where the file's grace makes it `length`."""
    if length <= 0:
        return given
    is_aligned = starts.are_multiples_of(length)
    if not given:
        is_plausible = is_aligned or (_is_round(length) and starts.step % length == 0)
        return length if is_plausible else None
    # A layout may leave out its grace, so a usual difference does not contradict the given window.
    is_grace = length - given in (TTL_GRACE_SECONDS, *_USUAL_GRACES)
    return length if is_aligned and _is_round(length) and not is_grace else given


def _common_length(starts: _Starts, kept: int) -> int | None:
    """The window if the grace is the common one, and the rows bear that out."""
    length = kept - TTL_GRACE_SECONDS
    if length <= 0:
        return None
    if starts.step == length or (_is_round(length) and starts.are_multiples_of(length)):
        return length
    return None


def _is_ambiguous(start: int, kept: int, length: int, given: int | None) -> bool:
    """Whether another usual window and grace would make the same row."""
    if given == length:
        common = _common_length(_Starts(start), kept)
        return common is not None and common > length
    others = (kept - grace for grace in _USUAL_GRACES)
    return any(n > 0 and _is_round(n) and start % n == 0 for n in others)


def _is_round(length: int) -> bool:
    return length in _ROUND_WINDOWS or length % _HOUR == 0
