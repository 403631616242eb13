"""Lays a frame out as lines of a given width and height."""

import textwrap
from collections.abc import Sequence
from datetime import UTC, datetime

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.overview import BUSY_SHARE
from throttlectl.account.readings import (
    CONCURRENCY,
    DROPPED,
    ERRORS,
    THROTTLES,
    Readings,
)
from throttlectl.account.series import NOW_MINUTES
from throttlectl.cli.views.frame_words import (
    backlog_words,
    pool_words,
    remainder_words,
    runaway_words,
    state,
    top_user_words,
    unchecked_backlogs,
)
from throttlectl.common.errors import Tone
from throttlectl.common.text import count, listing, percent, printable, span
from throttlectl.output.live_parts import (
    FILLING_IN,
    Line,
    align,
    clip,
    compact,
    gauge,
    length,
    shorten,
    sparkline,
)
from throttlectl.watch.feed import Update
from throttlectl.watch.frame import Frame

_GAUGE = 20
_WIDEST_TREND, _USUAL_TREND, _NARROWEST_TREND = 30, 15, 8
_NARROWEST_NAME = 12
_FEWEST_ROWS = 5
_OVERDUE_SECONDS = 20
_BLANK: Line = []


def lay_out(
    update: Update,
    now: float,
    width: int | None = None,
    height: int | None = None,
    interval: float | None = None,
) -> list[Line]:
    """With no `width`, nothing is cut. `height` is for the live screen, `interval` for any feed."""
    frame, live = update.frame, height is not None
    head = [*_header(update, now, width, interval), []]
    parts = _warnings(frame, width, live), _stages(frame, width), _changes(frame, width, live)
    foot = [line for part in parts if part for line in (_BLANK, *part)]
    if height is None:
        body = [*_functions(frame, frame.rows, width), *foot, []]
    else:
        body = _fit(frame, foot, width, height - len(head) - 1)
    lines = [*head, *body, _legend(frame, live)][:height]
    return [clip(line, width) for line in lines] if width else lines


def _fit(frame: Frame, foot: list[Line], width: int | None, height: int) -> list[Line]:
    """The rows and what follows them, in `height` lines. Whatever is left out is said to be."""
    most = max(0, height - 1 - min(_FEWEST_ROWS, max(1, len(frame.rows))))
    if len(foot) > most:
        foot = [line for line in foot if line]
    if len(foot) > most:
        more: Line = [("More below: enlarge the window.", "quiet")]
        foot = [*foot[: most - 1], more][:most]
    room = max(1, height - len(foot) - 1)
    rows = frame.rows
    if len(rows) > room:
        rows = _most_telling(frame, max(1, room - 1))
        hidden = [row for row in frame.rows if row not in rows]
        throttling = sum(row.throttling for row in hidden)
        text = f"{count(len(hidden), 'more row')} ({throttling} throttling): enlarge the window."
        foot = [[(text, "quiet")], *foot]
    lines = [*_functions(frame, rows, width), *foot]
    return lines + [_BLANK] * (height - len(lines))


def _header(update: Update, now: float, width: int | None, interval: float | None) -> list[Line]:
    frame, waited = update.frame, now - update.frame.window.now
    account, window = frame.totals, frame.window
    clock = datetime.fromtimestamp(window.now, UTC).strftime("%H:%M:%S UTC")
    lines = _wrap(f"{clock}  {update.scope}", "strong", width)
    if update.failure or (interval and waited > interval + _OVERDUE_SECONDS):
        cause = update.failure or "AWS is slow to answer."
        text = f"STALE: these figures are from {span(waited)} ago. Retrying. {cause}"
        lines += _wrap(text, "bad", width)[:3]
    words = pool_words(frame)
    bar = gauge(frame.claimed_share or 0, BUSY_SHARE, _GAUGE, words[1])
    bar = [] if frame.claimed_share is None else [*bar, (" ", "plain")]
    lines.append([("Claimed    ", "strong"), *bar, words])

    throttles = account.total(THROTTLES)
    amount = "no data" if throttles is None else f"{throttles:,.0f} in {_minutes(window.minutes)}"
    lines.append(
        [
            ("Throttles  ", "strong"),
            *sparkline(window.trend(account[THROTTLES]), _GAUGE + 1),
            (" unknown" if frame.metrics_error else f" {amount}", _tone(account, THROTTLES)),
        ]
    )
    if frame.under_pressure and frame.top_users:
        lines.append(_top_users(frame, width))
    return [*lines, _data_line(frame, waited, is_repeating=bool(interval))]


def _top_users(frame: Frame, width: int | None) -> Line:
    """As many of the first three as fit."""
    title = "Top users  "
    for most in (3, 2, 1):
        text = top_user_words(frame, most)
        if not width or len(title + text) <= width:
            break
    return [(title, "strong"), (printable(text), "plain")]


def _data_line(frame: Frame, waited: float, is_repeating: bool) -> Line:
    """`waited` is how many seconds ago the frame was read."""
    age = "unknown" if frame.metrics_error else "none"
    tone: Tone = "quiet"
    if frame.data_age is not None and not frame.metrics_error:
        seconds = frame.data_age + waited
        age = f"{span(seconds)} old"
        if seconds >= 60 * NOW_MINUTES:
            age, tone = f"{age}, NOT CURRENT", "warning"
    cost = f"${frame.dollars_per_hour:.2f} an hour"
    if not is_repeating:
        cost += " if left running"
    return [("Data       ", "strong"), (f"{age}; CloudWatch costs about {cost}", tone)]


def _functions(frame: Frame, rows: Sequence[FunctionActivity], width: int | None) -> list[Line]:
    if not rows:
        unknown = frame.metrics_error or frame.problems or frame.totals.has(THROTTLES)
        text = "No function could be read." if unknown else "No function has recent metrics."
        return [[(text, "warning" if unknown else "quiet")]]
    titles = ("STATE", "THROTTLES", "SHARE", "RUN/CAP", "ERRORS", "DROPS")
    cells = [_titles(*titles), *(_figures(frame, row) for row in rows)]
    fixed = sum(max(map(length, column)) for column in zip(*cells, strict=True))
    names = [len(printable(row.name)) + (row.name in frame.changed) for row in rows]
    name_width, trend, gap = _share_width(width, fixed, max(len("FUNCTION"), *names), len(titles))

    title = f"LAST {_minutes(frame.window.trend_minutes).upper()}"
    table = [_titles("FUNCTION", titles[0], title[-trend:], *titles[1:])]
    for row, (word, *figures) in zip(rows, cells[1:], strict=True):
        name: Line = [(shorten(row.name, name_width), "plain")]
        if row.name in frame.changed:
            name = [(shorten(row.name, name_width - 1), "plain"), ("*", "warning")]
        line = sparkline(frame.window.trend(row.readings[THROTTLES]), trend)
        table.append([name, word, line, *figures])
    return align(table, first_right=3, gap=gap)


def _share_width(width: int | None, fixed: int, longest: int, columns: int) -> tuple[int, int, int]:
    """The widths of the name, the trend and each gap, beside `columns` that take `fixed` in all.

    As the window narrows, the gaps shrink first, then the trend, and the names last.
    """
    gaps = columns + 1
    spare = width - fixed - gaps - longest if width else _USUAL_TREND + gaps
    gap = 2 if spare >= _USUAL_TREND + gaps else 1
    spare -= gaps * (gap - 1)
    trend = _WIDEST_TREND if spare >= _WIDEST_TREND else min(_USUAL_TREND, spare)
    shortfall = max(0, _NARROWEST_TREND - trend)
    return max(_NARROWEST_NAME, longest - shortfall), trend + shortfall, gap


def _titles(*titles: str) -> list[Line]:
    return [[(title, "strong")] for title in titles]


def _figures(frame: Frame, row: FunctionActivity) -> list[Line]:
    readings = row.readings
    running = "?" if frame.metrics_error else compact(readings.peak(CONCURRENCY))
    is_busy = row.at_cap or (frame.culprit and frame.culprit.name == row.name)
    return [
        [state(frame, row)],
        _total(frame, readings, THROTTLES),
        [("?" if frame.metrics_error else percent(row.throttled_share), "plain")],
        [(f"{running}/{_cap(row)}", "bad" if is_busy else "plain")],
        _total(frame, readings, ERRORS, "warning"),
        _total(frame, readings, DROPPED),
    ]


def _cap(row: FunctionActivity) -> str:
    if row.error or row.gone:
        return "?"
    return "none" if row.reserved is None else str(row.reserved)


def _total(frame: Frame, readings: Readings, metric: str, tone: Tone = "bad") -> Line:
    text = "?" if frame.metrics_error else compact(readings.total(metric))
    return [(text, _tone(readings, metric, tone))]


def _tone(readings: Readings, metric: str, happening: Tone = "bad") -> Tone:
    return happening if readings.has(metric) else "plain"


def _most_telling(frame: Frame, room: int) -> list[FunctionActivity]:
    """The worst rows, but never at the expense of the culprit or of a few stopped functions."""
    culprit = frame.culprit and frame.culprit.name
    sure = [row.name for row in frame.rows if row.name == culprit]
    sure += [row.name for row in frame.rows if row.stopped][: room // 4]
    names = list(dict.fromkeys([*sure, *(row.name for row in frame.rows)]))[:room]
    return [row for row in frame.rows if row.name in names]


def _stages(frame: Frame, width: int | None) -> list[Line]:
    if not frame.stages:
        return []
    table = [_titles("STAGE", "REQUESTS", "4XX", "", "5XX", "")]
    for name, readings in frame.stages.items():
        cells: list[Line] = [
            [(shorten(name, max(_NARROWEST_NAME, (width or 1000) - 56)), "plain")],
            _total(frame, readings, "requests", "plain"),
        ]
        for kind in ("4xx", "5xx"):
            trend = sparkline(frame.window.trend(readings[kind]), _USUAL_TREND)
            cells += [_total(frame, readings, kind, "warning"), trend]
        table.append(cells)
    return align(table, first_right=1, gap=1)


def _warnings(frame: Frame, width: int | None, live: bool) -> list[Line]:
    troubles = runaway_words(frame) + backlog_words(frame)
    notes: list[tuple[str, Tone]] = [(text, "bad") for text in troubles]
    notes += [(text, "warning") for text in remainder_words(frame) + unchecked_backlogs(frame)]
    if frame.backlogs is None:
        notes.append(("Backlogs are still being read.", "quiet"))
    # A calm table must not pass for a calm account while an API is refusing requests.
    if not (troubles or frame.totals.has(THROTTLES) or frame.stages or frame.named):
        notes.append(
            ("APIs are not watched here: `status` checks them, and --api adds one.", "quiet")
        )
    shown = {row.name for row in frame.rows}
    if unseen := [name for name in frame.stopped if name not in shown]:
        notes.append((f"Also stopped: {listing(unseen, 3)}.", "bad"))
    lines = [line for text, tone in notes for line in _wrap(text, tone, width)]
    if live and frame.problems:
        more = f" ({len(frame.problems) - 1} more)" if frame.problems[1:] else ""
        lines += _wrap(f"Incomplete{more}: {frame.problems[0]}", "warning", width)[:2]
    elif frame.changes is None and not frame.problems:
        lines.append([("Open changes are still being read.", "quiet")])
    return lines


def _changes(frame: Frame, width: int | None, live: bool) -> list[Line]:
    lines: list[Line] = []
    changes = list(reversed(frame.changes or []))
    for change in changes[:2] if live else changes:
        age = span(max(0, frame.window.now - change.at))
        text = f"* {change.title}, {age} ago by {change.person} ({change.id})"
        text = printable(text + (f": {change.reason}" if change.reason else ""))
        lines.append(
            [(text if not width or len(text) <= width else text[: width - 1] + "…", "warning")]
        )
    if live and changes[2:]:
        lines.append([(f"* and {len(changes) - 2} more: `throttlectl history --open`", "warning")])
    return lines


def _legend(frame: Frame, live: bool) -> Line:
    parts = [f"Figures: last {_minutes(frame.window.minutes)}", f"{FILLING_IN} still being counted"]
    parts += ["? unknown" if frame.metrics_error else "- no data", "* open change"]
    return [("  ".join(parts + (["q quit"] if live else [])), "quiet")]


def _minutes(minutes: int) -> str:
    return span(60 * minutes)


def _wrap(text: str, tone: Tone, width: int | None) -> list[Line]:
    text = printable(text)
    parts = textwrap.wrap(text, width, break_on_hyphens=False) if width else [text]
    return [[(part, tone)] for part in parts]
