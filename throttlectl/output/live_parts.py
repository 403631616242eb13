"""The pieces of a live frame: lines of toned text, sparklines, gauges and aligned columns."""

import math
from collections.abc import Sequence

from throttlectl.common.errors import Tone
from throttlectl.common.text import printable

Span = tuple[str, Tone]
Line = list[Span]

FILLING_IN = "░▓"
"""A period that is still being counted: with nothing so far, and with something."""
_BARS = "▂▃▄▅▆▇█"
_ZERO, _NO_DATA = "▁", "·"
ASCII = str.maketrans("▁▂▃▄▅▆▇█░▓·┊…", "_.:-=+*#?!.|~")


def plain(line: Line) -> str:
    return "".join(text for text, _ in line).rstrip()


def sparkline(trend: Sequence[tuple[float | None, bool]], width: int) -> Line:
    """From (value, is partial) pairs.

    A partial period gets no height: it would look like a fall.
    """
    highest = max((value or 0 for value, _ in trend), default=0)
    line: Line = []
    for at in range(width):
        first = at * len(trend) // width
        cell = trend[first : max(first + 1, (at + 1) * len(trend) // width)]
        value = max((value for value, _ in cell if value is not None), default=None)
        if any(partial for _, partial in cell):
            mark = FILLING_IN[bool(value)]
        elif value:
            mark = _BARS[math.ceil(value / highest * len(_BARS)) - 1]
        else:
            mark = _NO_DATA if value is None else _ZERO
        tone: Tone = "warning" if value else "quiet"
        if line and line[-1][1] == tone:
            mark = line.pop()[0] + mark
        line.append((mark, tone))
    return line


def gauge(share: float, threshold: float, width: int, tone: Tone) -> Line:
    filled, mark = min(width, math.ceil(share * width - 1e-9)), round(threshold * width)
    below, above = min(filled, mark), max(0, filled - mark)
    return [
        ("█" * below, tone),
        ("·" * (mark - below) + "┊", "quiet"),
        ("█" * above, tone),
        ("·" * (width - mark - above), "quiet"),
    ]


def compact(value: float | None) -> str:
    """In six characters at most."""
    if value is None:
        return "-"
    if value < 99_999.5:
        return f"{value:,.0f}"
    if value < 999_500:
        return f"{value / 1e3:.0f}k"
    return f"{value / 1e6:.3g}M"


def shorten(text: str, width: int) -> str:
    """Cut in the middle: deployed names begin alike, and differ at the end."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[len(text) - (width - 1 - head) :]}"


def length(line: Line) -> int:
    return sum(len(text) for text, _ in line)


def clip(line: Line, width: int) -> Line:
    """Cut between words: part of a figure would read as a smaller one."""
    text = plain(line)
    left = width if len(text) <= width else max(0, text.rfind(" ", 0, width))
    clipped: Line = []
    for part, tone in line:
        clipped.append((part[:left], tone))
        left = max(0, left - len(part))
    return clipped if len(text) <= width else [*clipped, ("…", "quiet")]


def align(rows: Sequence[Sequence[Line]], first_right: int, gap: int) -> list[Line]:
    """Columns from `first_right` on are aligned right."""
    widths = [max(map(length, column)) for column in zip(*rows, strict=True)]
    lines: list[Line] = []
    for row in rows:
        lines.append([])
        for at, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding: Span = (" " * (width - length(cell)), "plain")
            lines[-1] += [(" " * gap, "plain")] if at else []
            lines[-1] += [padding, *cell] if at >= first_right else [*cell, padding]
    return lines
