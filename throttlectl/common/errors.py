"""Exit codes, and the errors that end a command with one."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

Tone = Literal["plain", "good", "warning", "bad", "quiet", "strong"]


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    FINDINGS = 4
    INCOMPLETE = 5
    INTERRUPTED = 130


@dataclass(frozen=True)
class Note:
    """Something to tell the user, and the commands that act on it."""

    text: str
    commands: Sequence[str] = ()
    tone: Tone = "plain"


class Failure(Exception):
    """An expected error. Its message names the cause and the next step."""

    exit_code = Exit.FAILED

    def __init__(self, message: str, *commands: str) -> None:
        super().__init__(message)
        self.message = message
        self.commands = commands

    @property
    def note(self) -> Note:
        return Note(self.message, self.commands, "bad")


class UsageError(Failure):
    exit_code = Exit.USAGE


class Refused(Failure):
    """A guard said no, or the user did."""

    exit_code = Exit.REFUSED


class Overtaken(Refused):
    """What the preview showed no longer holds."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} after the preview. Run the command again.")


class NotFound(Failure):
    """The resource does not exist, or no longer does."""
