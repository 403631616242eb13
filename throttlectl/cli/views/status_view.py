"""`status`, on one screen."""

import math
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from throttlectl.account.readings import DROPPED, THROTTLES
from throttlectl.account.series import NOW_MINUTES, last_happened
from throttlectl.aws.alarms import Alarm
from throttlectl.cli.run import Run
from throttlectl.cli.views import frame_words
from throttlectl.cli.views.remedy_words import remedy_note
from throttlectl.cli.views.shed_report import shedding_document
from throttlectl.common.errors import Failure, Note, Tone
from throttlectl.common.text import count, iso, listing, span
from throttlectl.findings.advice import advise
from throttlectl.findings.document import finding_json
from throttlectl.findings.finding import Finding
from throttlectl.findings.present import Present
from throttlectl.findings.shedders import Shedders
from throttlectl.output.blocks import Block, Format, Table
from throttlectl.watch.frame import Frame

_SIZES = ((5, 3), (4, 3), (3, 3), (3, 2), (3, 1), (2, 1), (1, 1))
"""Rows and open changes to show: the first that fits the screen."""
_SHOWN_BELOW = {
    "alarm-firing",
    "events-dropped",
    "function-at-cap",
    "function-stopped",
    "function-surging",
    "function-throttled",
    "pool-claimed",
    "recursive-loop",
    "shedder-overridden",
    "shedding-now",
    "trigger-behind",
}
"""The rules whose subjects have a line of their own on the screen."""
_BESIDE_THE_NAME = 46  # a row's other columns
_REASON_CHARACTERS = 100
_COLUMNS = 6  # of the frame's table: errors and drops are left to `tail`


def show_status(run: Run, present: Present, findings: Sequence[Finding]) -> None:
    """`findings` are worst first."""
    frame = Frame.of(present.overview, present.changes, present.change_problems, present.backlogs)
    shedders, problems = present.shedders, list(frame.problems)
    firing = None
    if isinstance(present.alarms, Failure):
        problems.append(present.alarms)
    else:
        firing = present.alarms
    problems += [*shedders.problems, *present.unread]
    problems = list({str(problem): problem for problem in problems}.values())
    advice = advise(present, findings)
    document = frame_words.frame_document(frame) | {
        "alarms": None if firing is None else [_alarm_document(alarm) for alarm in firing],
        "shedding": _shedding_document(shedders),
        "findings": [finding_json(finding, run.aws.region) for finding in findings],
        "next": {"reason": advice.purpose.removesuffix("."), "command": str(advice)},
        "errors": [str(problem) for problem in problems],
    }

    # The headline has told the evidence already.
    is_told = bool(findings) and _is_headline(findings[0]) and advice in findings[0].remedies
    next_step = findings[0].remedies[0] if is_told else advice

    def blocks(rows: int, changes: int) -> list[Block]:
        return [
            *_headline(findings),
            *_throttling(frame, rows),
            *_unthrottled(frame),
            "",
            *_pool(frame),
            *_shedding(shedders),
            _alarms(firing, frame.window.now),
            *_changes(frame, changes),
            "",
            remedy_note(next_step, "Next: "),
        ]

    if run.console.format is not Format.TABLE:
        size = len(frame.rows), len(frame.changes or ())
    elif not sys.stdout.isatty():
        size = _SIZES[0]
    else:
        around = [run.aws.describe(), *(f"Incomplete: {problem}" for problem in problems)]
        size = next((each for each in _SIZES if _fits([*around, *blocks(*each)])), _SIZES[-1])
    run.show(document, *blocks(*size))
    run.could_not_read(*problems)


def _fits(blocks: Sequence[Block]) -> bool:
    """Whether the blocks fit the terminal, with a line to spare for the prompt."""
    columns, lines = shutil.get_terminal_size()

    def height(block: Block) -> int:
        if isinstance(block, Table):
            room = max(1, columns - _BESIDE_THE_NAME)
            return 1 + sum(math.ceil(len(str(row[0])) / room) for row in block.rows)
        note = block if isinstance(block, Note) else Note(str(block))
        prose = textwrap.wrap(note.text, min(columns, 100), break_on_hyphens=False)
        return max(1, len(prose)) + sum(math.ceil((len(c) + 2) / columns) for c in note.commands)

    return sum(map(height, blocks)) < lines


def _is_headline(finding: Finding) -> bool:
    return finding.severity != "info"


def _headline(findings: Sequence[Finding]) -> list[Block]:
    """The worst finding of any kind, and which others there are."""
    serious = [finding for finding in findings if _is_headline(finding)]
    if not serious:
        return []
    worst, *others = serious
    tone: Tone = "bad" if worst.severity == "critical" else "warning"
    blocks: list[Block] = [Note(f"{worst.severity.upper()}: {worst.evidence}", tone=tone)]
    if unshown := [each for each in others if each.rule not in _SHOWN_BELOW]:
        blocks.append(f"Also: {listing((f'{each.rule} ({each.subject})' for each in unshown), 2)}.")
    return [*blocks, ""]


def _unthrottled(frame: Frame) -> list[Block]:
    """The trouble that throttles nobody."""
    troubles = frame_words.runaway_words(frame) + frame_words.backlog_words(frame)
    return [
        *(Note(text, tone="bad") for text in troubles),
        *(Note(text, tone="warning") for text in frame_words.unchecked_backlogs(frame)),
    ]


def _throttling(frame: Frame, most: int) -> list[Block]:
    if frame.metrics_error:
        return [Note("Lambda throttling: unknown.", tone="warning")]
    rows = [row for row in frame.rows if row.throttling]
    notes: list[Block] = [
        Note(text, tone="warning") for text in frame_words.unaccounted_words(frame)
    ]
    notes += _dropped(frame)
    window = f"the last {NOW_MINUTES} minutes"
    if not rows and not frame.totals.has(THROTTLES):
        if frame.totals.level(THROTTLES) is None:
            return [Note(f"Lambda throttling: no data in {window}.", tone="warning"), *notes]
        last = last_happened(frame.totals[THROTTLES])
        earlier = f" The last was {span(frame.window.now // 60 * 60 - last)} ago." if last else ""
        return [Note(f"Lambda throttling: none in {window}.{earlier}", tone="good"), *notes]
    in_rows = sum(row.readings.total(THROTTLES) or 0 for row in rows)
    total = max(frame.totals.total(THROTTLES) or 0, in_rows)
    # The culprit is shown however few throttles it has.
    shown = sorted(rows, key=lambda row: row is not frame.culprit)[:most]
    title = f"Lambda throttling: {count(round(total), 'call')} in {window}"
    if functions := len(rows) + frame.beyond(THROTTLES).functions:
        title += f", in {count(functions, 'function')}"
    if functions > len(shown):
        title += f" ({len(shown)} shown)"
    blocks: list[Block] = [Note(f"{title}.", tone="bad")]
    if rows:
        table = frame_words.frame_table(frame, [row for row in rows if row in shown])
        blocks.append(Table(table.columns[:_COLUMNS], [row[:_COLUMNS] for row in table.rows]))
    return blocks + notes


def _dropped(frame: Frame) -> list[Block]:
    lost = {row.name: amount for row in frame.rows if (amount := row.readings.total(DROPPED))}
    total = max(sum(lost.values()), frame.totals.total(DROPPED) or 0)
    if not total:
        return []
    places = sorted(lost, key=lambda name: -lost[name])[:2]
    if others := len(lost) - len(places) + frame.beyond(DROPPED).functions:
        places.append(count(others, "other function"))
    where = f", in {listing(places)}" if places else ""
    return [Note(f"Dropped asynchronous events: {total:,.0f}{where}.", tone="bad")]


def _pool(frame: Frame) -> list[Block]:
    words, tone = frame_words.pool_words(frame)
    reserved = f"; reservations hold {frame.pool.reserved:,}" if frame.pool else ""
    blocks: list[Block] = [Note(f"Pool claimed: {words}{reserved}.", tone=tone)]
    if frame.top_users:
        blocks.append(f"Top users: {frame_words.top_user_words(frame)}.")
    if frame.stopped:
        blocks.append(Note(f"Stopped: {listing(frame.stopped, 3)}.", tone="bad"))
    return blocks


def _shedding(shedders: Shedders) -> list[Block]:
    if not shedders.found and shedders.problems:
        return [Note("Load shedder: unknown.", tone="warning")]
    if not shedders.found and shedders.tables:
        return [f"Load shedder: none uses {listing(shedders.tables, 3)}."]
    blocks: list[Block] = []
    for each in shedders.found:
        which = f" {each.name} in {each.table}" if len(shedders.found) > 1 else ""
        tone: Tone = "bad" if each.is_shedding else "plain"
        blocks.append(Note(f"Load shedder{which}: {each.summary}", tone=tone))
    return blocks


def _shedding_document(shedders: Shedders) -> list[dict[str, Any]] | None:
    """An empty list says that there is no shedder, which only a table read whole can show."""
    if shedders.found or (shedders.tables and not shedders.problems):
        return [shedding_document(shedding) for shedding in shedders.found]
    return None


def _alarms(firing: Sequence[Alarm] | None, now: float) -> Note:
    if firing is None:
        return Note("Alarms firing: unknown.", tone="warning")
    names = [
        alarm.name + (f" (for {span(now - alarm.state_since)})" if alarm.state_since else "")
        for alarm in firing
    ]
    return Note(f"Alarms firing: {listing(names, 3) or 'none'}.", tone="bad" if names else "plain")


def _alarm_document(alarm: Alarm) -> dict[str, Any]:
    since = alarm.state_since and iso(alarm.state_since)
    return {"name": alarm.name, "since": since, "reason": alarm.state_reason}


def _changes(frame: Frame, most: int) -> list[Block]:
    if frame.changes is None:
        return [Note("Open changes: unknown.", tone="warning")]
    changes = list(reversed(frame.changes))
    if not changes:
        return ["Open changes: none."]
    rest = f"; `throttlectl history --open` lists all {len(changes)}" if changes[most:] else ""
    blocks: list[Block] = [Note(f"Open changes, newest first{rest}:", tone="warning")]
    for change in changes[:most]:
        reason = textwrap.shorten(change.reason or "no reason given", _REASON_CHARACTERS)
        age = span(frame.window.now - change.at)
        blocks.append(f"  {change.id}  {change.title}, {age} ago by {change.person}: {reason}")
    return blocks
