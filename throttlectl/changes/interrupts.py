"""Signals during a change. Half of a kill, or of a key's move, is worse than either end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def _handling(numbers: tuple[signal.Signals, ...], handler: Any) -> Iterator[None]:
    """A signal that is ignored, as SIGHUP is under nohup, stays ignored."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
        previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    with _handling((signal.SIGINT,), signal.SIG_IGN):
        yield


class Hangups:
    """A closed terminal or a polite `kill` lets the writes finish, and be reported."""

    def __init__(self) -> None:
        self.happened = False
        self._is_asking = False
        self._terminations = 0

    @contextmanager
    def deferred(self) -> Iterator[None]:
        with _handling((signal.SIGHUP, signal.SIGTERM), self._handle):
            yield

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Nobody is left to answer a question after either signal, so they act as Ctrl-C."""
        self._is_asking = True
        try:
            yield
        finally:
            self._is_asking = False

    def _handle(self, number: int, _: object) -> None:
        self.happened = True
        # A closing terminal can send SIGHUP twice. A second SIGTERM is somebody who insists.
        self._terminations += number == signal.SIGTERM
        if self._is_asking or self._terminations > 1:
            raise KeyboardInterrupt
