"""Times and lengths of time, to the second: a window can be shorter than a minute."""

import math
import time
from datetime import UTC, datetime

from throttlectl.common.errors import UsageError
from throttlectl.common.text import parse_span, span

_LONGEST_WINDOW_SECONDS = 10 * 366 * 86_400


def parse_window(text: str) -> int:
    seconds = parse_span(text)
    if not 0 < seconds <= _LONGEST_WINDOW_SECONDS:
        raise UsageError(f"{text!r} is out of range. Give between 1s and ten years.")
    return seconds


def clock(epoch: float) -> str:
    """In UTC, with the date only if it is not today's."""
    then = datetime.fromtimestamp(math.ceil(epoch), UTC)
    day = "" if then.date() == datetime.now(UTC).date() else "%Y-%m-%d "
    seconds = ":%S" if then.second else ""
    return then.strftime(f"{day}%H:%M{seconds}")


def exactly(epoch: float) -> str:
    return f"{clock(epoch)} UTC (in {span(epoch - time.time())})"
