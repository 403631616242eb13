"""How many lines a result takes on a terminal."""

import math
from collections.abc import Iterable

from throttlectl.common.errors import Note
from throttlectl.output.blocks import Block, Lines, Table
from throttlectl.output.console import wrapped


def height(blocks: Iterable[Block], columns: int) -> int:
    """Each row of a table is taken to fit on one line."""
    lines = 0
    for block in blocks:
        if isinstance(block, Table):
            lines += 1 + len(block.rows)
        elif isinstance(block, Lines):
            lines += len(block.lines)
        else:
            note = Note(block) if isinstance(block, str) else block
            lines += 1 + wrapped(note.text, columns).count("\n")
            lines += sum(math.ceil(len(f"  {command}") / columns) for command in note.commands)
    return lines
