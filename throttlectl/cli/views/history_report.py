"""Changes on record, in words and as JSON."""

import time
from typing import Any

from throttlectl.changes.records import Change
from throttlectl.cli.run import Run
from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import iso, moment, span
from throttlectl.output.blocks import Block, Cell, Table


def change_table(changes: list[Change], empty: str) -> Table:
    rows = [
        (
            change.id,
            Cell(iso(change.at), f"{span(time.time() - change.at)} ago"),
            Cell(change.who, person(change)),
            change.title,
            Cell(change.state, change.state, _tone(change.state)),
            change.reason,
        )
        for change in changes
    ]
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
    return change.header() | {"at": iso(change.at), "state": change.state, "steps": steps}


def details(run: Run, change: Change) -> list[Block]:
    from throttlectl.cli.views.change_report import step_blocks

    rows = [(entry.step, entry.shown_state, _tone(entry.shown_state)) for entry in change.entries]
    blocks: list[Block] = [
        Note(f"{change.id}: {change.title}", tone="strong"),
        f"{moment(change.at)}, by {change.who} as {change.identity or 'an unknown identity'}",
        f"Reason: {change.reason or 'none given'}",
        "",
        *step_blocks(rows, run.console.format),
    ]
    if change.open_entries:
        commands = (run.aws.command("undo", change.id), run.aws.command("keep", change.id))
        blocks += ["", Note("To take it back, or to let it stay:", commands)]
    return blocks


def person(change: Change) -> str:
    """Who made it, without their machine."""
    return change.who.partition("@")[0]


def _tone(state: str) -> Tone:
    return "warning" if state in ("open", "unknown") else "plain"
