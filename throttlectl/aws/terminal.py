"""What signing in needs from the user's terminal. The command line provides it."""

from contextlib import AbstractContextManager
from typing import Protocol


class Terminal(Protocol):
    def reserved(self) -> AbstractContextManager[None]:
        """Keep progress displays off the screen meanwhile."""

    def ask(self, question: str) -> str | None:
        """The line that the user typed, or None if nobody can be asked."""
