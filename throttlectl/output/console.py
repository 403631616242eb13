"""The one owner of stdout and stderr: results go to the first, all else to the second."""

import json
import os
import shutil
import sys
import textwrap
from typing import TextIO

from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import printable
from throttlectl.output import tables
from throttlectl.output.blocks import Block, Format, Lines, Table
from throttlectl.output.progress import Activity

_ANSI: dict[Tone, str] = {"good": "32", "warning": "33", "bad": "31", "quiet": "2", "strong": "1"}
_WIDEST_PROSE = 100


class Console:
    def __init__(self, format_: Format = Format.TABLE) -> None:
        self.format = format_
        self.activity = Activity(self.tell)

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()

    @property
    def is_one_screen(self) -> bool:
        """Whoever reads stdout also sees stderr."""
        return sys.stdout.isatty() and sys.stderr.isatty()

    def result(self, document: object, *blocks: Block) -> None:
        """JSON gets `document`. TSV gets the first table, and sends prose to stderr."""
        if self.format is Format.JSON:
            self.write(json.dumps(document, indent=2, allow_nan=False))
        elif self.format is Format.TSV:
            self.tell(*(block for block in blocks if not isinstance(block, Table)))
            first_table = next((block for block in blocks if isinstance(block, Table)), None)
            if first_table is not None:
                self.write(tables.tsv(first_table))
        elif self.format is Format.MARKDOWN:
            self.write("\n\n".join(filter(None, map(_markdown, blocks))) + "\n")
        else:
            self._print(sys.stdout, blocks)

    def write(self, text: str) -> None:
        """Print to stdout unchanged. The caller must have made any outside text harmless."""
        _emit(sys.stdout, text)

    def tell(self, *blocks: Block) -> None:
        self._print(sys.stderr, blocks)

    def ask(self, question: str) -> bool:
        _emit(sys.stderr, _paint(sys.stderr, f"{printable(question)} [y/N] ", "strong"), end="")
        answer = ""
        try:
            answer = sys.stdin.readline()
        finally:
            # After Ctrl-C or Ctrl-D, the cursor is still on the question's line.
            if not answer.endswith("\n"):
                _emit(sys.stderr, "")
        return answer.strip().lower() in ("y", "yes")

    def _print(self, stream: TextIO, blocks: tuple[Block, ...]) -> None:
        for block in blocks:
            if isinstance(block, Lines):
                for text, tone in block.lines:
                    _emit(stream, _paint(stream, printable(text), tone))
            elif not isinstance(block, Table):
                _print_note(stream, Note(block) if isinstance(block, str) else block)
            elif not block.rows:
                _print_note(stream, Note(block.empty or "None."))
            elif stream.isatty():
                import rich.console

                rich.console.Console(file=stream, highlight=False).print(tables.rich_table(block))
            else:
                _emit(stream, tables.plain_table(block))


def wrapped(prose: str, columns: int) -> str:
    width = min(_WIDEST_PROSE, columns)
    return textwrap.fill(prose, width, break_long_words=False, break_on_hyphens=False)


def _print_note(stream: TextIO, note: Note) -> None:
    text = printable(note.text)
    if stream.isatty():
        text = wrapped(text, shutil.get_terminal_size().columns)
    _emit(stream, _paint(stream, text, note.tone))
    for command in note.commands:
        # A command is never wrapped, so that it can be copied whole.
        _emit(stream, "  " + _paint(stream, printable(command), "strong"))


def _markdown(block: Block) -> str:
    if isinstance(block, Table):
        return tables.plain_table(block, markdown=True) if block.rows else _markdown(block.empty)
    if isinstance(block, Lines):
        return _code([text for text, _ in block.lines])
    note = Note(block) if isinstance(block, str) else block
    return "\n\n".join(filter(None, [tables.markdown_text(note.text), _code(list(note.commands))]))


def _code(lines: list[str]) -> str:
    """Indented rather than fenced, so that no text can close the block."""
    return "\n".join(f"    {printable(line)}" for line in lines)


def _paint(stream: TextIO, text: str, tone: Tone) -> str:
    in_colour = (
        stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    return f"\x1b[{_ANSI[tone]}m{text}\x1b[0m" if in_colour and tone in _ANSI else text


def _emit(stream: TextIO, text: str, end: str = "\n") -> None:
    try:
        print(text, end=end, file=stream, flush=True)
    except BrokenPipeError:
        # A reader that has left, such as `head`, must not stop a change halfway.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
