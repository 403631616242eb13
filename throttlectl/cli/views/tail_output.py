"""Where `tail`'s frames go: once, down a pipe, or to the full screen."""

import json
import os
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from throttlectl.cli.run import Run
from throttlectl.cli.views import frame_words
from throttlectl.cli.views.history_report import change_table
from throttlectl.cli.views.tail_view import lay_out
from throttlectl.common.errors import Note
from throttlectl.common.parallel import spawn
from throttlectl.common.text import iso, moment
from throttlectl.output import live, tables
from throttlectl.output.blocks import Block, Format, Table
from throttlectl.watch.feed import Feed, Update
from throttlectl.watch.frame import Frame

_TICK_SECONDS = 0.2


def print_once(run: Run, feed: Feed) -> None:
    update = feed.latest
    if run.console.format is Format.TABLE:
        _print_frame(run, feed, None)
    else:
        run.show(_document(update), *_blocks(update.frame))
    run.could_not_read(*update.frame.problems)


def follow(run: Run, feed: Feed, interval: int) -> None:
    """Ctrl-C is the ordinary way out, so it is no error."""
    with suppress(KeyboardInterrupt):
        if run.console.format is Format.TABLE and live.can_draw():
            _draw(feed, interval)
        else:
            _stream(run, feed, interval)


def _draw(feed: Feed, interval: int) -> None:
    refreshing: Future[Update] | None = None
    due = time.monotonic() + interval
    with live.full_screen() as screen:
        while True:
            screen.draw(partial(lay_out, feed.latest, feed.clock(), interval=interval))
            if screen.wants_to_quit(_TICK_SECONDS):
                return
            if refreshing and refreshing.done():
                refreshing.result()
                refreshing = None
            if refreshing is None and time.monotonic() >= due:
                refreshing, due = spawn(feed.advance), time.monotonic() + interval


def _stream(run: Run, feed: Feed, interval: int) -> None:
    console, update = run.console, feed.latest
    if console.format is not Format.TABLE:
        console.tell(Note(update.scope, tone="quiet"))
    # When the reader leaves, the console swaps standard output for the null device. Comparing with
    # this copy shows when that has happened, so that frames nobody reads are not billed.
    reader = os.dup(sys.stdout.fileno())
    told: list[str] = []
    header_lines = 0
    due = time.monotonic()
    while True:
        frame = update.frame
        if console.format is Format.JSON:
            console.write(json.dumps(_document(update), allow_nan=False))
        elif console.format is Format.TABLE:
            _print_frame(run, feed, interval)
            console.write("")
        elif console.format is Format.MARKDOWN and not update.failure:
            console.result(None, update.scope, *_blocks(frame))
        elif not update.failure:
            if lines := tables.tsv(_timed_table(frame)).splitlines()[header_lines:]:
                console.write("\n".join(lines))
            header_lines = 1
        news = [f"Incomplete: {problem}" for problem in frame.problems]
        news += [f"Stale, retrying: {update.failure}"] if update.failure else []
        console.tell(*(Note(text, tone="warning") for text in news if text not in told))
        told = news
        if not os.path.sameopenfile(reader, sys.stdout.fileno()):
            return
        time.sleep(max(0.0, due + interval - time.monotonic()))
        due = time.monotonic()
        update = feed.advance()


def _print_frame(run: Run, feed: Feed, interval: int | None) -> None:
    width = live.terminal_size()[0] if sys.stdout.isatty() else None
    live.print_lines(
        lay_out(feed.latest, feed.clock(), width, interval=interval), run.console.write
    )


def _document(update: Update) -> dict[str, Any]:
    document = frame_words.frame_document(update.frame)
    document["errors"] += [str(update.failure)] if update.failure else []
    cost = round(update.frame.dollars_per_hour, 3)
    return document | {"stale": update.failure is not None, "dollars_per_hour": cost}


def _blocks(frame: Frame) -> list[Block]:
    window = frame.window
    blocks: list[Block] = [
        f"From {moment(window.start)} to {moment(window.now)}. The newest minutes are partial.",
        f"Claimed concurrency: {frame_words.pool_words(frame)[0]}.",
        *([f"Top users: {frame_words.top_user_words(frame)}."] if frame.top_users else []),
        frame_words.frame_table(frame, frame.rows),
        *frame_words.runaway_words(frame),
        *frame_words.backlog_words(frame),
        *frame_words.remainder_words(frame),
        *frame_words.unchecked_backlogs(frame),
    ]
    if stages := frame_words.frame_document(frame)["stages"]:
        columns = ("name", "requests", "4xx", "5xx")
        rows = [[stage[column] for column in columns] for stage in stages]
        blocks.append(Table(("Stage", "Requests", "4XX", "5XX"), rows))
    if frame.changes:
        blocks.append(change_table(list(reversed(frame.changes)), ""))
    return blocks


def _timed_table(frame: Frame) -> Table:
    table = frame_words.frame_table(frame, frame.rows)
    return Table(("At", *table.columns), [(iso(frame.window.now), *row) for row in table.rows])
