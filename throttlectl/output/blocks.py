"""What commands hand to the console. All text is plain: nothing in it is markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import printable


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    TSV = "tsv"
    MARKDOWN = "markdown"


@dataclass(frozen=True)
class Cell:
    """A value that reads better in words or in colour. People see `text`; TSV gets `value`."""

    value: str | float | None
    text: str
    tone: Tone = "plain"


Value = Cell | str | float | None
"""None is "not set" or "no data". A value that could not be read is UNKNOWN."""

UNKNOWN = Cell("unknown", "unknown", "warning")
NOT_SET = Cell(None, "not set", "quiet")


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Value]]
    empty: str = ""
    """What to say in place of a table with no rows."""

    def is_numeric(self, column: int) -> bool:
        cells = (row[column] for row in self.rows)
        return any(isinstance(as_cell(cell).value, int | float) for cell in cells)


@dataclass(frozen=True)
class Lines:
    """Lines that are already laid out, so the console never wraps them."""

    lines: Sequence[tuple[str, Tone]]


Block = Table | Lines | Note | str


def as_cell(value: Value) -> Cell:
    if isinstance(value, Cell):
        return Cell(value.value, printable(value.text), value.tone)
    if value is None:
        return Cell(None, "-", "quiet")
    if isinstance(value, str):
        return Cell(value, printable(value))
    if isinstance(value, bool):
        return Cell(str(value).lower(), "yes" if value else "no")
    return Cell(value, number(value))


def number(value: float) -> str:
    """With thousands marked, and no more decimals than it needs."""
    return f"{value:.3g}" if abs(value) < 1 else f"{value:,.2f}".removesuffix(".00")
