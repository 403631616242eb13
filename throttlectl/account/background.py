"""Reads that may outlast a refresh, and so must not hold one up."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from throttlectl.common.parallel import spawn

R = TypeVar("R")

# The rest is this many times as long as the read took, since a kill shares AWS's rate limits.
_REST_FACTOR = 10


class Background(Generic[R]):
    """Runs one read at a time, and hands over its result when asked."""

    def __init__(self) -> None:
        self._running: Future[R] | None = None
        self._seconds = 0.0
        self._started_at: float | None = None

    def start(self, now: float, read: Callable[[], R]) -> bool:
        """Does nothing, and gives False, while the last read is running or resting."""
        resting = self._started_at and now - self._started_at < _REST_FACTOR * self._seconds
        if self._running or resting:
            return False

        def timed() -> R:
            began = time.monotonic()
            try:
                return read()
            finally:
                self._seconds = time.monotonic() - began

        self._started_at, self._running = now, spawn(timed)
        return True

    def forget(self) -> None:
        """Drop a finished read, and end the rest."""
        if self._running is None or self._running.done():
            self._running = self._started_at = None

    def collect(self, patience: float | None) -> R | None:
        """A finished read's result, once. With no `patience` given, waits for it."""
        running = self._running
        if running is None or not wait([running], patience).done:
            return None
        self._running = None
        return running.result()
