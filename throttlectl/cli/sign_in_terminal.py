"""Asking for an MFA code, which any thread may need to do while progress is on the screen."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from throttlectl.common.text import printable
from throttlectl.output.console import Console
from throttlectl.output.progress import Activity


class SignInTerminal(Activity):
    """The console's progress display, which steps aside while the user signs in."""

    def __init__(self, console: Console) -> None:
        super().__init__(console.tell)
        self._console = console
        self._screen = threading.RLock()

    @contextmanager
    def reserved(self) -> Iterator[None]:
        with self._screen:
            self.clear()
            yield
        if self._tasks and sys.stderr.isatty():
            self._start()

    def _start(self) -> None:
        with self._screen:
            super()._start()

    def ask(self, question: str) -> str | None:
        if self._console.can_ask:
            return _ask(question, sys.stdin, sys.stderr)
        try:
            # The streams of a script may be redirected, with a person still at its terminal.
            with open("/dev/tty") as keyboard, open("/dev/tty", "w") as screen:
                return _ask(question, keyboard, screen)
        except OSError:
            return None


def _ask(question: str, keyboard: TextIO, screen: TextIO) -> str | None:
    if keyboard.isatty() and not _is_free(keyboard):
        return None
    print("\n".join(map(printable, question.split("\n"))), end="", file=screen, flush=True)
    answer = ""
    try:
        answer = keyboard.readline()
    finally:
        if not answer.endswith("\n"):
            print(file=screen)
    return answer or None


def _is_free(keyboard: TextIO) -> bool:
    """A background job that reads is stopped, and a full-screen view takes the keys for itself."""
    if sys.platform == "win32":
        return True
    import termios

    local_modes = termios.tcgetattr(keyboard)[3]
    try:
        is_in_front = os.tcgetpgrp(keyboard.fileno()) == os.getpgrp()
    except OSError:
        is_in_front = True  # It is not our controlling terminal, so no job control applies.
    return is_in_front and bool(local_modes & termios.ICANON)
