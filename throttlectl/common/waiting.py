"""What the command is waiting for right now, so that progress can say why it is slow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_waits: dict[object, tuple[str, float]] = {}


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    """`what` completes the sentence "Waiting for ...". Any thread may use this."""
    token = object()
    _waits[token] = (what, time.monotonic())
    try:
        yield
    finally:
        del _waits[token]


def current_waits(longer_than: float) -> list[str]:
    """The waits that have lasted more than this many seconds, longest first."""
    started_by = time.monotonic() - longer_than
    waits = _waits.copy().values()
    return list(dict.fromkeys(what for what, started in waits if started <= started_by))
