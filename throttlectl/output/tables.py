"""Tables for a terminal (rich), a pipe or Markdown (tabulate), and TSV."""

import re
from typing import TYPE_CHECKING

from throttlectl.common.errors import Tone
from throttlectl.common.text import printable
from throttlectl.output.blocks import Table, Value, as_cell

if TYPE_CHECKING:
    import rich.table

RICH_STYLES: dict[Tone, str] = {
    "plain": "",
    "good": "green",
    "warning": "yellow",
    "bad": "bold red",
    "quiet": "dim",
    "strong": "bold",
}


def rich_table(table: Table) -> "rich.table.Table":
    import rich.table
    from rich.text import Text

    drawn = rich.table.Table(box=None, pad_edge=False, header_style="bold")
    for position, column in enumerate(table.columns):
        numeric = table.is_numeric(position)
        drawn.add_column(
            Text(column.upper()), justify="right" if numeric else "left", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(Text(cell.text, RICH_STYLES[cell.tone]) for cell in map(as_cell, row)))
    return drawn


def plain_table(table: Table, markdown: bool = False) -> str:
    from tabulate import tabulate

    escape = markdown_text if markdown else str
    alignment = ["right" if table.is_numeric(at) else "left" for at in range(len(table.columns))]
    rows = []
    for row in table.rows:
        rows.append([escape(as_cell(value).text) for value in row])
    return tabulate(
        rows,
        [escape(column if markdown else column.upper()) for column in table.columns],
        tablefmt="pipe" if markdown else "plain",
        disable_numparse=True,
        colalign=alignment if table.rows else None,
    )


def tsv(table: Table) -> str:
    header = [column.lower().replace(" ", "_") for column in table.columns]
    return "\n".join("\t".join(map(_tsv_field, row)) for row in [header, *table.rows])


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&]|^[#+-](?= ))", r"\\\1", printable(text))


def _tsv_field(field: Value) -> str:
    value = as_cell(field).value
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = printable(value)
    # A spreadsheet would run the first four as formulas, and read on past a leading quote.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", '"')) else text
