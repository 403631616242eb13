"""Changes on record, in words and as JSON."""

import time
from typing import Any

from throttlectl.changes.events import Kind, State
from throttlectl.changes.records import Change, person_of
from throttlectl.cli.run import Run
from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import iso, moment, span
from throttlectl.output.blocks import Block, Cell, Table

_CLOSED_BY_SOMEONE = (Kind.UNDONE, Kind.KEPT)


def change_table(changes: list[Change], empty: str, is_for_now: bool = True) -> Table:
    """`is_for_now` is false if it may be read later, when "5m ago" would no longer be true."""
    rows = []
    for change in changes:
        when = f"{span(time.time() - change.at)} ago" if is_for_now else moment(change.at)
        state = change.state
        if state == State.OPEN and any(e.state is State.OVERRIDDEN for e in change.entries):
            state = "open, overridden"
        closing = change.closing_event
        if closing and closing.who and closing.kind in _CLOSED_BY_SOMEONE:
            state += f" by {person_of(closing.who)}"
            state += f", {moment(closing.at)}" if closing.at and not is_for_now else ""
        rows.append(
            (
                change.id,
                Cell(iso(change.at), when),
                Cell(change.who, change.person),
                change.title,
                Cell(change.state, state, _tone(state)),
                change.reason,
            )
        )
    return Table(("Id", "When", "Who", "Change", "State", "Reason"), rows, empty)


def change_document(change: Change) -> dict[str, Any]:
    from throttlectl.cli.views.change_report import step_document

    steps = [
        step_document(entry.step)
        | {
            "state": entry.shown_state,
            "shared": entry.shared,
            "error": entry.error and str(entry.error),
        }
        for entry in change.entries
    ]
    closing = change.closing_event
    return change.header() | {
        "at": iso(change.at),
        "state": change.state,
        "closed_at": iso(closing.at) if closing and closing.at else None,
        "closed_by": closing.who if closing else None,
        "steps": steps,
    }


def details(run: Run, change: Change) -> list[Block]:
    from throttlectl.cli.views.change_report import step_blocks

    rows = [(entry.step, entry.shown_state, _tone(entry.shown_state)) for entry in change.entries]
    blocks: list[Block] = [
        Note(f"{change.id}: {change.title}", tone="strong"),
        f"{moment(change.at)}, by {change.who} as {change.identity or 'an unknown identity'}",
        f"Reason: {change.reason or 'none given'}",
        "",
        *step_blocks(rows, run.console.format, in_full=True),
    ]
    closing = change.closing_event
    if closing and closing.at and closing.who and closing.kind in _CLOSED_BY_SOMEONE:
        blocks += ["", f"Closed at {moment(closing.at)}, by {closing.who}."]
    elif change.needs_attention:
        commands = (run.aws.command("undo", change.id), run.aws.command("keep", change.id))
        blocks += ["", Note("To take it back, or to let things stay as they are:", commands)]
    return blocks


def _tone(state: str) -> Tone:
    if State.OVERRIDDEN in state:
        return "bad"
    return "warning" if state in (State.OPEN, "unknown") else "plain"
