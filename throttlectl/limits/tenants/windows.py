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

    def are_multiples_of(self, length: int) -> bool:
        return self.first % length == 0 and self.step % length == 0


class WindowJudge:
    def __init__(self, table: CounterTable, now: float) -> None:
        self._table, self._now = table, now
        self._starts: dict[tuple[str, int], _Starts] = {}
        # For each time that rows are kept, up to two such rows, and where all of them start.
        self._witnesses: dict[int, set[tuple[str, str, int]]] = {}
        self._all_starts: dict[int, _Starts] = {}
        # A scan asks about every row, so verdicts are kept until a row shows something new.
        self._verdicts: dict[tuple[str, int], tuple[int | None, int | None]] = {}

    def observe(self, counter: Counter) -> None:
        start, kept = counter.starts_at, counter.kept_seconds
        if kept is None or start is None:
            return
        kind = counter.operation, kept
        if kind not in self._starts and len(self._starts) >= _MOST_KINDS:
            return
        own = self._starts.setdefault(kind, _Starts(start))
        for starts in (own, self._all_starts.setdefault(kept, _Starts(start))):
            step = math.gcd(starts.step, start - starts.first)
            if step != starts.step:
                starts.step = step
                self._verdicts.clear()
        witnesses = self._witnesses.setdefault(kept, set())
        if len(witnesses) < 2:
            witnesses.add((counter.tenant, counter.operation, start))
            self._verdicts.clear()

    def place(self, counter: Counter) -> None:
        """Give the counter the window that the rows seen so far support, or none."""
        start, kept = counter.starts_at, counter.kept_seconds
        if kept is None or start is None:
            return
        kind = counter.operation, kept
        starts = self._starts.get(kind) or _Starts(start)
        verdict = self._verdicts.get(kind) or self._judge(counter.operation, starts, kept)
        if kind in self._starts:
            self._verdicts[kind] = verdict
        length, counter.rival_window_seconds = verdict
        counter.window_seconds = length
        counter.resets_at = start + length if length else None
        # A window of unknown length is surely over once its row expires or a later one starts.
        counter.lapses_at = start + (length or min(kept, starts.step or kept))

    def _judge(self, operation: str, starts: _Starts, kept: int) -> tuple[int | None, int | None]:
        """The window's length, and another length that the rows do not rule out."""
        given = self._table.operation(operation).window_seconds
        length = self._length(starts, kept, given)
        if length is None or self._table.stated_grace is not None:
            return length, None
        if length == given:
            common = _common_length(starts, kept)
            return length, common if common and common > length else None
        rival = _rival_length(starts, kept, length)
        if rival is None or starts.step:
            return length, None
        if rival > length:
            # While the shorter window runs, both readings put the count in the same row.
            return length, rival if self._now >= starts.first + length else None
        everywhere = self._all_starts.get(kept, starts)
        if not everywhere.are_multiples_of(length):
            return None, None
        if everywhere.step:
            return length, None
        if self._now < starts.first + rival:
            # Both windows would have begun just now, so the start favours neither.
            return None, None
        # Shorter windows would have left later rows, unless all traffic came in the first of them.
        return length, rival if len(self._witnesses.get(kept, ())) < 2 else None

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


def _rival_length(starts: _Starts, kept: int, length: int) -> int | None:
    """Another usual window that, with a usual grace, would make the same rows."""
    others = (kept - grace for grace in _USUAL_GRACES)
    fitting = (n for n in others if n > 0 and _is_round(n) and starts.are_multiples_of(n))
    return next((n for n in fitting if n != length), None)


def _is_round(length: int) -> bool:
    return length in _ROUND_WINDOWS or length % _HOUR == 0
