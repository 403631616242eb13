"""What `tail` and `status` both say about a frame, in words and in JSON."""

from typing import Any

from throttlectl.account import series
from throttlectl.account.readings import CLAIMED, CONCURRENCY, DROPPED, THROTTLES
from throttlectl.cli.views.history_report import change_document
from throttlectl.common.errors import Tone
from throttlectl.common.text import count, iso, percent, span
from throttlectl.findings.consumers import BUSY_SHARE, Consumer
from throttlectl.output.blocks import UNKNOWN, Cell, Table, Value
from throttlectl.output.live_parts import Span
from throttlectl.watch.frame import Elsewhere, Frame, Row

_NOUNS = {THROTTLES: "throttle", DROPPED: "dropped event", CONCURRENCY: "running execution"}


def state(frame: Frame, row: Row) -> Span:
    """One word, so that nothing rests on colour."""
    readings, culprit = row.readings, frame.culprit
    throttled = series.last_happened(readings[THROTTLES])
    cases: list[tuple[object, str, Tone]] = [
        (row.stopped, "STOPPED", "bad"),
        (frame.metrics_error, "unknown", "warning"),
        (culprit and culprit.name == row.name, "TOP USER", "bad"),
        (row.throttling and row.at_cap, "AT CAP", "bad"),
        (row.throttling, "THROTTLED", "bad"),
        (readings.has(DROPPED), "DROPPING", "bad"),
        (row.gone, "deleted", "quiet"),
        (row.recovered, "recovered", "good"),
        (throttled, "earlier", "warning"),
        (all(readings.level(metric) is None for metric in readings.by_metric), "no data", "quiet"),
    ]
    return next(((word, tone) for applies, word, tone in cases if applies), ("ok", "good"))


def pool_words(frame: Frame) -> Span:
    claimed, share = frame.account.level(CLAIMED), frame.claimed_share
    limit = f"{frame.pool.limit:,}" if frame.pool else "an unknown limit"
    if frame.metrics_error or claimed is None:
        return f"{'unknown' if frame.metrics_error else 'no data'}, of {limit}", "warning"
    text = f"{claimed:,.0f} of {limit}"
    if share is None:
        return text, "warning"
    text += f" ({percent(share)})"
    if frame.pool_is_full:
        return f"{text} {'FULL' if share >= 1 else 'NEARLY FULL'}", "bad"
    return (f"{text} HIGH", "warning") if share >= BUSY_SHARE else (text, "good")


def consumer_words(frame: Frame, most: int = 3) -> str:
    def describe(consumer: Consumer) -> str:
        note = " (no cap)" if consumer == frame.culprit else ""
        note = " (now stopped)" if consumer.reserved == 0 else note
        return f"{consumer.name} {consumer.concurrent:,.0f}{note}"

    return ", ".join(map(describe, frame.consumers[:most]))


def elsewhere_words(frame: Frame) -> list[str]:
    def where(beyond: Elsewhere) -> str:
        if beyond.scan_age < 60 * series.NOW_MINUTES:
            return f"in {count(beyond.functions, 'other function')}"
        return f"in other functions, last searched {span(beyond.scan_age // 60 * 60)} ago"

    traced = [
        f"{count(round(beyond.amount - beyond.unaccounted), f'more {_NOUNS[metric]}')} "
        f"{where(beyond)}."
        for metric, beyond in frame.elsewhere.items()
        if beyond.functions and metric != CONCURRENCY
    ]
    return traced + unaccounted_words(frame)


def unaccounted_words(frame: Frame) -> list[str]:
    def outlook(beyond: Elsewhere) -> str:
        if not beyond.scan_age or beyond.next_scan_in < 60:
            return "not yet traced to a function"
        return f"next search in {span(beyond.next_scan_in // 60 * 60)}, or run `status` now"

    return [
        f"{count(round(beyond.unaccounted), _NOUNS[metric])} unaccounted for: {outlook(beyond)}."
        for metric, beyond in frame.elsewhere.items()
        if beyond.unaccounted and (metric != CONCURRENCY or frame.under_pressure)
    ]


def frame_document(frame: Frame) -> dict[str, Any]:
    account, culprit = frame.account, frame.culprit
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
            "unaccounted_throttles": None
            if error or frame.named
            else round(frame.beyond(THROTTLES).unaccounted),
            "other_throttling_functions": None
            if error or frame.named
            else frame.beyond(THROTTLES).functions,
        }
        | error,
        "functions": [_row_document(frame, row) for row in frame.rows],
        "top_consumers": [
            {"name": each.name, "concurrent": whole(each.concurrent), "reserved": each.reserved}
            | ({"error": str(each.error)} if each.error else {})
            for each in frame.consumers[:5]
        ],
        "culprit": culprit and culprit.name,
        "stopped": list(frame.stopped),
        "stages": [
            {"name": stage.name}
            | {key: whole(stage.readings.total(key)) for key in ("requests", "4xx", "5xx")}
            | error
            for stage in frame.stages
        ],
        "open_changes": None
        if frame.changes is None
        else [change_document(change) for change in reversed(frame.changes)],
        "data_age_seconds": whole(frame.data_age),
        "errors": [str(problem) for problem in frame.problems],
    }


def frame_table(frame: Frame, rows: list[Row]) -> Table:
    """Without sparklines, for Markdown, TSV and `status`."""

    def cells(row: Row) -> list[Value]:
        word, tone = state(frame, row)
        total, share = row.readings.total, row.share
        figures: list[Value] = [
            whole(total(THROTTLES)),
            None if share is None else Cell(round(share, 4), percent(share)),
            whole(row.readings.peak(CONCURRENCY)),
            whole(total("Errors")),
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


def _row_document(frame: Frame, row: Row) -> dict[str, Any]:
    total, last = row.readings.total, series.last_happened(row.readings[THROTTLES])
    error = frame.metrics_error or row.error
    return {
        "name": row.name,
        "state": state(frame, row)[0].lower(),
        "reserved": row.reserved,
        "concurrent": whole(row.readings.peak(CONCURRENCY)),
        "throttles": whole(total(THROTTLES)),
        "throttling": None if frame.metrics_error else row.throttling,
        "last_throttled_at": None if last is None else iso(last),
        "throttled_share": None if row.share is None else round(row.share, 4),
        "invocations": whole(total("Invocations")),
        "errors": whole(total("Errors")),
        "dropped": whole(total(DROPPED)),
        "open_change": None if frame.changes is None else row.changed,
    } | ({"error": str(error)} if error else {})
