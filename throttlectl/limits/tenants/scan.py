"""A parallel scan that keeps to a read budget, so that it cannot starve the handlers."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from throttlectl.aws import counters
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each
from throttlectl.guard.rows import Item

_ON_DEMAND_UNITS_A_SECOND = 500
_SHARE_OF_CAPACITY = 0.25
_MOST_SEGMENTS = 8
_UNITS_A_SECOND_FOR_A_SEGMENT = 50
_PAGE_SECONDS = 0.5
_MOST_ROWS_A_PAGE = 5000
_FIRST_GUESS_ROWS_A_UNIT = 16  # This takes a row to be 512 bytes.


@dataclass(frozen=True)
class Budget:
    units_a_second: float | None = None
    """None follows the table's capacity."""
    seconds: float = 30

    def rate(self, capacity: int | None) -> float:
        share = capacity * _SHARE_OF_CAPACITY if capacity else _ON_DEMAND_UNITS_A_SECOND
        return self.units_a_second or min(share, _ON_DEMAND_UNITS_A_SECOND)


class BudgetedScan:
    """Hands each page to `take`, one at a time, and keeps none."""

    def __init__(
        self,
        aws: Aws,
        table: str,
        rate: float,
        seconds: float,
        take: Callable[[Sequence[Item]], None],
        is_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        self.failure: Failure | None = None
        """The error that stopped a segment, once the scan has run."""
        self._is_enough = is_enough
        self._aws, self._table, self._take = aws, table, take
        self._rate, self._seconds = rate, seconds
        self._segments = max(1, min(_MOST_SEGMENTS, int(rate // _UNITS_A_SECOND_FOR_A_SEGMENT)))
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._started = time.monotonic()
        self._units = 0.0
        self._rows = 0

    def run(self) -> Failure | None:
        """Why the scan is partial, if it is. Raises if nothing at all could be read."""
        try:
            results = each(self._read_segment, range(self._segments))
        finally:
            self._stop.set()
        failure = next((result for result in results if isinstance(result, Failure)), None)
        self.failure = failure
        if failure and not self._rows:
            raise failure
        if failure:
            return Failure(f"The scan of {self._table} is partial. {failure}", *failure.commands)
        if all(results):
            return None
        return Failure(
            f"The scan of {self._table} is partial: it stopped after {self._rows:,} rows, to keep "
            f"within {self._rate:g} read units a second for {self._seconds:g} s. Raise "
            "--scan-seconds or --read-rate. For one tenant, --operation with --window needs no "
            "scan, nor do operations listed in throttlectl.yaml."
        )

    def _read_segment(self, segment: int) -> bool:
        """Read one segment, and return whether its end was reached within the budget."""
        page_units = self._rate * _PAGE_SECONDS / self._segments
        rows_a_unit: float = _FIRST_GUESS_ROWS_A_UNIT
        after = None
        while True:
            rows = max(1, min(_MOST_ROWS_A_PAGE, round(page_units * rows_a_unit)))
            reserved = rows / rows_a_unit
            if not self._wait_for(reserved):
                return False
            page = counters.scan_page(self._aws, self._table, segment, self._segments, rows, after)
            with self._lock:
                self._units += page.read_units - reserved
                self._rows += len(page.items)
                self._take(page.items)
                if self._is_enough():
                    self._stop.set()
            if not (after := page.next_key):
                return True
            if page.items and page.read_units:
                rows_a_unit = len(page.items) / page.read_units

    def _wait_for(self, units: float) -> bool:
        """Reserve units and wait until they are due. False if that would be too late."""
        with self._lock:
            elapsed = time.monotonic() - self._started
            # The first pages go at once. Time lost to a slow reply is not made up in a burst.
            self._units = max(self._units, elapsed * self._rate)
            due = max(elapsed, self._units / self._rate - _PAGE_SECONDS)
            if due > self._seconds:
                return False
            self._units += units
        return not self._stop.wait(due - elapsed)
