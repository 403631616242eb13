"""Draws docs/tail.svg, the README's picture: `tail` on the sandbox's incident."""

import os
import re
import tempfile
from html import escape
from pathlib import Path

from throttlectl.aws.session import Aws, Target
from throttlectl.cli.views.tail_view import lay_out
from throttlectl.output.live_parts import Line
from throttlectl.sandbox.incident import populate
from throttlectl.sandbox.server import Sandbox
from throttlectl.watch.feed import Update
from throttlectl.watch.watcher import Watch, Watcher

PICTURE = Path(__file__).parent.parent / "docs" / "tail.svg"
COLUMNS, HEIGHT = 88, 17
CELL_WIDTH, CELL_HEIGHT, MARGIN, TITLE_BAR = 9, 20, 18, 34
# The traffic's wobble follows the clock, so a fixed moment gives the same picture each time.
MOMENT = 1_767_237_160  # 03:12:40 UTC
COLOURS = {
    "plain": "#d5dae2",
    "strong": "#ffffff",
    "quiet": "#8b94a3",
    "good": "#6fcf8a",
    "warning": "#f0c05a",
    "bad": "#ff7570",
}
BARS = "▁▂▃▄▅▆▇█"
SHADES = {"░": 0.25, "▓": 0.55}


class StillSandbox(Sandbox):
    def now(self) -> float:
        return MOMENT


def read_lines() -> list[Line]:
    with StillSandbox() as sandbox, tempfile.TemporaryDirectory() as home:
        environment = sandbox.environment(Path(home))
        os.environ.clear()
        os.environ.update(environment)
        populate(sandbox)
        aws = Aws(Target())
        frame = Watcher(aws, Watch(), lambda: MOMENT).refresh()
        scope = f"account {aws.account}, {aws.region}"
    return lay_out(Update(frame, scope), MOMENT, COLUMNS, HEIGHT, interval=10)


def draw(lines: list[Line]) -> str:
    width = COLUMNS * CELL_WIDTH + 2 * MARGIN
    height = TITLE_BAR + len(lines) * CELL_HEIGHT + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'role="img" font-family="ui-monospace, Menlo, Consolas, \'DejaVu Sans Mono\', monospace" '
        'font-size="15">',
        "<title>throttlectl tail: order-worker has taken the pool, and others throttle</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#14181f"/>',
        f'<text x="{width // 2}" y="22" text-anchor="middle" font-size="13" '
        f'fill="{COLOURS["quiet"]}">throttlectl tail (in the sandbox, on simulated traffic)</text>',
    ]
    for row, line in enumerate(lines):
        column = 0
        for text, tone in line:
            for word in re.finditer(f"[{BARS}░▓┊]|[^ {BARS}░▓┊]+", text):
                x, y = MARGIN + (column + word.start()) * CELL_WIDTH, TITLE_BAR + row * CELL_HEIGHT
                parts.append(draw_word(word[0], tone, x, y))
            column += len(text)
    return "\n".join([*parts, "</svg>", ""])


def draw_word(word: str, tone: str, x: int, y: int) -> str:
    """Each word is placed by itself and bars are shapes, so that any font lines up."""
    fill = f'fill="{COLOURS[tone]}"'
    if word == "┊":
        return f'<rect x="{x + 4}" y="{y}" width="1" height="{CELL_HEIGHT}" {fill}/>'
    if word in SHADES or word in BARS:
        tall = 16 if word in SHADES else 2 * (BARS.index(word) + 1)
        fill += f' opacity="{SHADES[word]}"' if word in SHADES else ""
        return (
            f'<rect x="{x}" y="{y + 18 - tall}" width="{CELL_WIDTH - 1}" height="{tall}" {fill}/>'
        )
    weight = ' font-weight="bold"' if tone in ("strong", "bad") else ""
    return f'<text x="{x}" y="{y + 15}" {fill}{weight}>{escape(word)}</text>'


if __name__ == "__main__":
    PICTURE.write_text(draw(read_lines()), encoding="utf-8")
    print(f"Wrote docs/{PICTURE.name}")
