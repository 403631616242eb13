"""Asking for an MFA code, which any thread may need to do while progress is on the screen."""

import os
import sys
from typing import TextIO

from throttlectl.common.text import printable
from throttlectl.output.console import Console
from throttlectl.output.progress import Activity


class SignInTerminal(Activity):
    """The console's progress display, with a way to ask a question while it is `reserved`."""

    def __init__(self, console: Console) -> None:
        super().__init__(console.tell)
        self._console = console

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
    if keyboard.isatty() and not _can_read_a_line(keyboard):
        return None
    print("\n".join(map(printable, question.split("\n"))), end="", file=screen, flush=True)
    answer = ""
    try:
        answer = keyboard.readline()
    finally:
        if not answer.endswith("\n"):
            print(file=screen)
    return answer or None


def _can_read_a_line(keyboard: TextIO) -> bool:
    """False in a background job, which reading would stop, and under a full-screen view."""
    if sys.platform == "win32":
        return True
    import termios

    local_modes = termios.tcgetattr(keyboard)[3]
    try:
        is_in_front = os.tcgetpgrp(keyboard.fileno()) == os.getpgrp()
    except OSError:
        is_in_front = True  # This is not our controlling terminal, so no job control applies.
    return is_in_front and bool(local_modes & termios.ICANON)
