"""What `tail` and `status` both say about a frame, in words and in JSON."""

from typing import Any

from throttlectl.account import series
from throttlectl.account.activity import FunctionActivity
from throttlectl.account.lag import FunctionLag
from throttlectl.account.overview import BUSY_SHARE, Remainder
from throttlectl.account.readings import (
    CLAIMED,
    CONCURRENCY,
    DROPPED,
    ERRORS,
    INVOCATIONS,
    THROTTLES,
)
from throttlectl.account.surges import Surge
from throttlectl.account.unread import not_allowed_words, unread_json
from throttlectl.cli.views.history_report import change_document
from throttlectl.common.errors import Tone
from throttlectl.common.text import count, iso, listing, percent, span
from throttlectl.output.blocks import UNKNOWN, Cell, Table, Value
from throttlectl.output.live_parts import Span
from throttlectl.watch.frame import Frame

_NOUNS = {THROTTLES: "throttle", DROPPED: "dropped event", CONCURRENCY: "running execution"}


def state(frame: Frame, row: FunctionActivity) -> Span:
    """One word, so that nothing rests on colour."""
    readings, culprit = row.readings, frame.culprit
    throttled = series.last_happened(readings[THROTTLES])
    lag = frame.lag_of(row.name)
    cases: list[tuple[object, str, Tone]] = [
        (row.stopped, "STOPPED", "bad"),
        (frame.metrics_error, "unknown", "warning"),
        (culprit and culprit.name == row.name, "TOP USER", "bad"),
        (row.throttling and row.at_cap, "AT CAP", "bad"),
        (row.throttling, "THROTTLED", "bad"),
        (row.name in frame.runaways.loops, "LOOP", "bad"),
        (row.dropping, "DROPPING", "bad"),
        (frame.runaways.surge_of(row.name), "SURGE", "bad"),
        (lag and lag.is_behind, "BEHIND", "bad"),
        (row.gone, "deleted", "quiet"),
        (row.recovered, "recovered", "good"),
        (throttled, "earlier", "warning"),
        (all(readings.level(metric) is None for metric in readings.by_metric), "no data", "quiet"),
    ]
    return next(((word, tone) for applies, word, tone in cases if applies), ("ok", "good"))


def pool_words(frame: Frame) -> Span:
    claimed, share = frame.totals.level(CLAIMED), frame.claimed_share
    limit = f"{frame.pool.limit:,}" if frame.pool else "an unknown limit"
    if frame.metrics_error:
        return f"unknown, of {limit}", "warning"
    if claimed is None:
        return f"no data, of {limit}", "warning"
    text = f"{claimed:,.0f} of {limit}"
    if share is None:
        return text, "warning"
    text += f" ({percent(share)})"
    if share >= 1:
        return f"{text} FULL", "bad"
    if frame.pool_is_full:
        return f"{text} NEARLY FULL", "bad"
    if share >= BUSY_SHARE:
        return f"{text} HIGH", "warning"
    return text, "good"


def top_user_words(frame: Frame, most: int = 3) -> str:
    def describe(user: FunctionActivity) -> str:
        text = f"{user.name} {user.running:,.0f}"
        if user.stopped:
            return f"{text} (now stopped)"
        if user is frame.culprit:
            return f"{text} (no cap)"
        return text

    return ", ".join(map(describe, frame.top_users[:most]))


def runaway_words(frame: Frame) -> list[str]:
    """A line for loops and one for surges, if there are any."""

    def describe(surge: Surge) -> str:
        size = f"{surge.times_usual:,.0f}x its usual" if surge.times_usual else "new"
        return f"{surge.name} ({size}, about ${surge.dollars_an_hour:,.2f} an hour)"

    loops = [
        f"{name or 'a function not yet listed'} ({count(round(drops), 'call')} dropped)"
        for name, drops in frame.runaways.loops.items()
    ]
    surges = [describe(surge) for surge in frame.runaways.surges]
    lines = (("Looping", loops), ("Surging", surges))
    return [f"{title}: {listing(items, 2)}." for title, items in lines if items]


def backlog_words(frame: Frame) -> list[str]:
    """A line for the functions that are behind, if any is."""

    def describe(name: str) -> str:
        lag = frame.lag_of(name) or FunctionLag(())
        parts = [f"{lag.waiting:,} waiting"] if lag.waiting else []
        parts.append(f"oldest {span(lag.oldest_seconds or 0)}")
        if lag.loses_data_at is not None:
            left = lag.loses_data_at - frame.window.now
            parts.append(f"can expire in {span(left)}" if left > 0 else "expiring now")
        return f"{name} ({', '.join(parts)})"

    behind = frame.backlogs.behind if frame.backlogs else []
    shown = [describe(name) for name in behind if name in frame.named or not frame.named]
    return [f"Behind: {listing(shown, 2)}."] if shown else []


def unchecked_backlogs(frame: Frame) -> list[str]:
    """What the role may not read. That is told, and changes no exit code."""
    if frame.backlogs is None or frame.metrics_error:
        return []
    return not_allowed_words(frame.backlogs.refused)


def remainder_words(frame: Frame) -> list[str]:
    def where(beyond: Remainder) -> str:
        if beyond.scan_age < 60 * series.NOW_MINUTES:
            return f"in {count(beyond.functions, 'other function')}"
        return f"in other functions, last searched {span(beyond.scan_age // 60 * 60)} ago"

    traced = [
        f"{count(round(beyond.amount - beyond.unaccounted), f'more {_NOUNS[metric]}')} "
        f"{where(beyond)}."
        for metric, beyond in frame.remainders.items()
        if beyond.functions and metric != CONCURRENCY
    ]
    return traced + unaccounted_words(frame)


def unaccounted_words(frame: Frame) -> list[str]:
    def outlook(beyond: Remainder) -> str:
        if not beyond.scan_age or beyond.next_scan_in < 60:
            return "not yet traced to a function"
        return f"next search in {span(beyond.next_scan_in // 60 * 60)}, or run `status` now"

    return [
        f"{count(round(beyond.unaccounted), _NOUNS[metric])} unaccounted for: {outlook(beyond)}."
        for metric, beyond in frame.remainders.items()
        if beyond.unaccounted and (metric != CONCURRENCY or frame.under_pressure)
    ]


def frame_document(frame: Frame) -> dict[str, Any]:
    account, culprit = frame.totals, frame.culprit
    # With named functions nobody searches for the others, so what lies beyond is not known.
    beyond = None if frame.metrics_error or frame.named else frame.beyond(THROTTLES)
    error = {"error": str(frame.metrics_error)} if frame.metrics_error else {}
    return {
        "at": iso(frame.window.now),
        "since": iso(frame.window.start),
        "account": {
            "limit": frame.pool and frame.pool.limit,
            "unreserved": frame.pool and frame.pool.unreserved,
            "claimed": whole(account.level(CLAIMED)),
            "concurrent": whole(account.peak(CONCURRENCY)),
            "throttles": whole(account.total(THROTTLES)),
            "throttling": None if error else account.has(THROTTLES),
            "dropped": whole(account.total(DROPPED)),
            "unaccounted_throttles": beyond and round(beyond.unaccounted),
            "other_throttling_functions": beyond and beyond.functions,
        }
        | error,
        "functions": [_row_document(frame, row) for row in frame.rows],
        "top_consumers": [
            {"name": each.name, "concurrent": whole(each.running), "reserved": each.reserved}
            | ({"error": str(each.error)} if each.error else {})
            for each in frame.top_users[:5]
        ],
        "culprit": culprit and culprit.name,
        "stopped": list(frame.stopped),
        "stages": [
            {"name": name}
            | {key: whole(readings.total(key)) for key in ("requests", "4xx", "5xx")}
            | error
            for name, readings in frame.stages.items()
        ],
        "open_changes": None
        if frame.changes is None
        else [change_document(change) for change in reversed(frame.changes)],
        "not_allowed": frame.backlogs and unread_json(frame.backlogs.refused),
        "data_age_seconds": whole(frame.data_age),
        "errors": [str(problem) for problem in frame.problems],
    }


def frame_table(frame: Frame, rows: list[FunctionActivity]) -> Table:
    """Without sparklines, for Markdown, TSV and `status`."""

    def cells(row: FunctionActivity) -> list[Value]:
        word, tone = state(frame, row)
        total, share = row.readings.total, row.throttled_share
        figures: list[Value] = [
            whole(total(THROTTLES)),
            None if share is None else Cell(round(share, 4), percent(share)),
            whole(row.readings.peak(CONCURRENCY)),
            whole(total(ERRORS)),
            whole(total(DROPPED)),
        ]
        figures = [UNKNOWN] * len(figures) if frame.metrics_error else figures
        cap = Cell(None, "none", "quiet") if row.reserved is None else row.reserved
        figures.insert(3, UNKNOWN if row.error else cap)
        return [row.name, Cell(word.lower(), word, tone), *figures]

    columns = ("Function", "State", "Throttles", "Share", "Running", "Cap", "Errors", "Dropped")
    return Table(columns, [cells(row) for row in rows], "No function has metrics.")


def whole(value: float | None) -> int | None:
    return None if value is None else round(value)


def _row_document(frame: Frame, row: FunctionActivity) -> dict[str, Any]:
    total, last = row.readings.total, series.last_happened(row.readings[THROTTLES])
    error = frame.metrics_error or row.error
    lag = frame.lag_of(row.name) or FunctionLag(())
    return {
        "name": row.name,
        "state": state(frame, row)[0].lower(),
        "reserved": row.reserved,
        "concurrent": whole(row.readings.peak(CONCURRENCY)),
        "throttles": whole(total(THROTTLES)),
        "throttling": None if frame.metrics_error else row.throttling,
        "last_throttled_at": None if last is None else iso(last),
        "throttled_share": None if row.throttled_share is None else round(row.throttled_share, 4),
        "invocations": whole(total(INVOCATIONS)),
        "errors": whole(total(ERRORS)),
        "dropped": whole(total(DROPPED)),
        "waiting": lag.waiting,
        "oldest_seconds": lag.oldest_seconds,
        "loses_data_at": lag.loses_data_at and iso(lag.loses_data_at),
        "open_change": None if frame.changes is None else row.name in frame.changed,
    } | ({"error": str(error)} if error else {})
