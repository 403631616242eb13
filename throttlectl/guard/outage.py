"""When to stop waiting for a table that keeps failing, and when to try it again."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .rows import RowError
from .table import TableError

FAILURES_IN_A_ROW = 3
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 10.0

# These can be about one row, and one tenant's row must not turn off the limits of the others.
_ROW_FAULTS = {"ValidationException", "AccessDeniedException", "TransactionConflictException"}
# A table that throttles says so at once and takes the other writes, which a pause would not count.
_THROTTLES = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
}


class Breaker:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures = 0
        self._cause = ""
        self._paused_at = 0.0
        self._pause = FIRST_PAUSE_SECONDS

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Run the block's calls to the table or, during a pause, raise the last failure at once."""
        self._raise_if_paused()
        try:
            yield
        except RowError:
            self._answered()
            raise
        except TableError as error:
            if error.hot_row or error.cause in _ROW_FAULTS | _THROTTLES:
                self._answered()
            else:
                self._failed(error.cause)
            raise
        self._answered()

    def _raise_if_paused(self) -> None:
        with self._lock:
            if self._failures < FAILURES_IN_A_ROW:
                return
            now = self._clock()
            if 0 <= now - self._paused_at < self._pause:
                raise TableError(self._cause)
            # This caller is the probe. The next pause starts now, so that it is the only one.
            self._paused_at = now
            self._pause = min(LONGEST_PAUSE_SECONDS, 2 * self._pause)

    def _failed(self, cause: str) -> None:
        with self._lock:
            self._failures += 1
            self._cause = cause
            self._paused_at = self._clock()

    def _answered(self) -> None:
        with self._lock:
            self._failures = 0
            self._pause = FIRST_PAUSE_SECONDS
