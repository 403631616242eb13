"""Progress bars and countdowns. They appear only once work proves slow.

A terminal gets a live display. A log gets a line now and then on what is being waited for.
"""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from throttlectl.common.text import listing, printable
from throttlectl.common.waiting import current_waits

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_PATIENCE_SECONDS = 0.7
_LOG_AFTER_SECONDS = 1.5
_LOG_EVERY_SECONDS = 15.0


@dataclass(eq=False)
class Task:
    label: str
    total: int | None = None
    done: int = 0
    ends_at: float | None = None

    def advance(self, amount: int = 1) -> None:
        self.done += amount

    @property
    def figure(self) -> str:
        """What stands beside the bar: the time left, or how much is done."""
        if self.ends_at is not None:
            return f"{max(0, math.ceil(self.ends_at - time.monotonic()))} s to go"
        if self.total:
            return f"{self.done:,}/{self.total:,}"
        return str(self.done) if self.done else ""


class Activity:
    """The work in progress, shown on stderr. Any thread may add to it."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._tasks: list[Task] = []
        self._live: Live | None = None
        self._lock = threading.Lock()
        # Whoever holds this has the screen, and the display waits to start.
        self._screen = threading.RLock()

    @contextmanager
    def progress(self, label: str, total: int | None = None) -> Iterator[Task]:
        """The task's `total` may be set later. Print nothing until the block ends."""
        task = Task(label, total)
        timer = threading.Timer(_PATIENCE_SECONDS, self._start_when_screen_is_free)
        timer.daemon = True
        self._tasks.append(task)
        if sys.stderr.isatty():
            timer.start()
        else:
            threading.Thread(target=self._log_waits, args=(timer.finished,), daemon=True).start()
        try:
            yield task
        finally:
            timer.cancel()
            self._tasks.remove(task)
            if not self._tasks:
                self.clear()

    def countdown(self, label: str, seconds: float) -> None:
        if not sys.stderr.isatty():
            self._tell(f"{label}: waiting {math.ceil(seconds)} s.")
        with self.progress(label) as task:
            task.ends_at = time.monotonic() + seconds
            time.sleep(seconds)

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep the display off the screen during the block, so that a question can be asked."""
        with self._screen:
            self.clear()
            yield
        if self._tasks and sys.stderr.isatty():
            self._start_when_screen_is_free()

    def clear(self) -> None:
        with self._lock:
            if self._live:
                self._live.stop()
                self._live = None

    def _log_waits(self, finished: threading.Event) -> None:
        pause = _LOG_AFTER_SECONDS / 3
        while not finished.wait(pause):
            if waits := current_waits(longer_than=_LOG_AFTER_SECONDS):
                with suppress(OSError):
                    self._tell(f"Waiting for {listing(waits, most=2)}.")
                pause = _LOG_EVERY_SECONDS

    def _start_when_screen_is_free(self) -> None:
        with self._screen:
            self._start()

    def _start(self) -> None:
        from rich.console import Console
        from rich.live import Live

        with self._lock:
            if self._tasks and not self._live:
                console = Console(file=sys.stderr)
                self._live = Live(console=console, get_renderable=self._draw, transient=True)
                self._live.start(refresh=True)

    def _draw(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 1))
        for task in list(self._tasks):
            bar = ProgressBar(task.total or None, task.done, width=20)
            grid.add_row(Text(printable(task.label)), bar, Text(task.figure))
        if waits := current_waits(longer_than=_PATIENCE_SECONDS):
            return Group(grid, Text(printable(f"Waiting for {listing(waits, most=2)}.")))
        return grid
