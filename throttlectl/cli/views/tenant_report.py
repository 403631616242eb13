"""Tenants' counters, in words and as JSON."""

import math
from collections.abc import Mapping
from typing import Any

from throttlectl.cli.run import Run
from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import count, did_you_mean, iso, listing, span
from throttlectl.limits.tenants.counter import Counter, State
from throttlectl.limits.tenants.reader import Survey
from throttlectl.limits.tenants.wording import exactly
from throttlectl.output.blocks import UNKNOWN, Block, Cell, Format, Table, Value

_COLUMNS = ("Tenant", "Operation", "Used", "Limit", "Left", "Resets", "State")
_TONES: dict[State, Tone] = {
    "blocked": "bad",
    "at limit": "bad",
    "doubtful": "warning",
    "near limit": "warning",
    "ok": "plain",
    "unknown": "quiet",
}


def show_ranking(run: Run, survey: Survey) -> None:
    notes = []
    if survey.total > len(survey.counters):
        notes.append(
            Note(
                f"These are the fullest {len(survey.counters):,} of {survey.total:,} counters, of "
                f"which {survey.refusing:,} {'is' if survey.refusing == 1 else 'are'} known to be "
                "refusing. For more, raise --rows."
            )
        )
    _show(run, survey, f"{survey.layout.table.name} has no current counter.", notes)


def show_tenant(run: Run, survey: Survey, options: Mapping[str, object]) -> None:
    """`options` are those that suggested commands must repeat."""
    tenant = survey.tenant or ""
    refusing = [c for c in survey.counters if c.state in ("blocked", "at limit")]
    notes = [_explain(run, counter, options) for counter in refusing if not counter.held]
    if held := [counter for counter in refusing if counter.held]:
        notes.insert(0, _explain_block(run, survey, held, options))
    is_whole = not (survey.problems or survey.lookalikes)
    if survey.counters and is_whole and all(c.remaining for c in survey.counters):
        notes.append(Note(f"No counter here is refusing {tenant} now.", tone="good"))
    if not (survey.scanned or refusing):
        notes += _how_to_look_further(survey)
    on = f" on {survey.operation}" if survey.operation else ""
    hint = "" if tenant in survey.tenants else did_you_mean(tenant, survey.tenants)
    empty = f"{survey.layout.table.name} has no current counter for {tenant}{on}.{hint}"
    _show(run, survey, empty, notes)


def counter_document(counter: Counter) -> dict[str, Any]:
    return {
        "tenant": counter.tenant,
        "operation": counter.operation or None,
        "used": counter.used,
        "limit": counter.limit,
        "resets_at": _iso(_frees_at(counter)),
        "remaining": counter.remaining,
        "state": counter.state,
        "blocked": counter.state == "blocked",
        "limit_source": counter.limit_source,
        "window_seconds": counter.window_seconds,
    }


def _show(run: Run, survey: Survey, empty: str, notes: list[Note]) -> None:
    notes = notes + _caveats(survey)
    is_json = run.console.format is Format.JSON
    # With a large --rows, each form takes much memory, so build only the one that is printed.
    rows = [] if is_json else [_row(counter, survey.now) for counter in survey.counters]
    document = [counter_document(counter) for counter in survey.counters] if is_json else []
    if survey.problems:
        empty = "No current counter was found in the rows that could be read."
    blocks: list[Block] = [Table(_COLUMNS, rows, empty)]
    if notes:
        blocks += ["", *notes]
    run.show(document, *blocks)
    if is_json:
        if not document:
            run.console.tell(empty)
        run.console.tell(*notes)
    run.could_not_read(*survey.problems)


def _row(counter: Counter, now: float) -> tuple[Value, ...]:
    frees_at = _frees_at(counter)
    if frees_at is not None:
        resets = Cell(_iso(frees_at), f"in {span(frees_at - now)}" if frees_at > now else "now")
    elif counter.used is None or counter.end_is_unknown:
        resets = UNKNOWN
    else:
        resets = Cell("never", "never", "warning")
    figures = (counter.used, counter.limit, counter.remaining)
    return (
        counter.tenant,
        counter.operation or None,
        *(UNKNOWN if figure is None else figure for figure in figures),
        resets,
        Cell(counter.state, counter.state, _TONES[counter.state]),
    )


def _how_to_look_further(survey: Survey) -> list[Note]:
    """A read by key finds only what it was told to look for."""
    if not survey.layout.has_operations or (survey.operation and survey.counters):
        return []
    names = survey.named_operations
    return [Note(f"This looked up only {listing(names)}. `tenant list` shows every operation.")]


def _explain(run: Run, counter: Counter, options: Mapping[str, object]) -> Note:
    options = {**options, "operation": counter.operation or None}
    frees_at = _frees_at(counter)
    if counter.state == "blocked":
        reset = run.aws.command("tenant reset", counter.tenant, **options)
        return Note(f"{counter.name} is blocked with no end. To lift that:", (reset,), "bad")
    size = f"its limit of {counter.limit:,} (from {_source(counter)})"
    if counter.style == "token-bucket":
        text = f"{counter.name} has spent {size}, and gets 429s whenever it outruns the refill."
    else:
        text = f"{counter.name} has reached {size}, and gets 429s until {exactly(frees_at or 0)}."
    more = max(1, (counter.limit or 0) // 4)
    grant = run.aws.command("tenant grant", counter.tenant, more, **options)
    return Note(f"{text} To admit {more:,} more:", (grant,), "bad")


def _explain_block(
    run: Run, survey: Survey, held: list[Counter], options: Mapping[str, object]
) -> Note:
    last = max(counter.held_until or math.inf for counter in held)
    until = "with no end" if math.isinf(last) else f"until {exactly(last)}"
    operation = survey.operation or (held[0].operation if len(held) == 1 else "")
    reset = run.aws.command("tenant reset", survey.tenant, **options, operation=operation or None)
    name = held[0].name if len(held) == 1 else survey.tenant
    text = f"{name} is blocked {until}. See who did it and why, or lift it:"
    return Note(text, (run.aws.command("history", open=True), reset), "bad")


def _caveats(survey: Survey) -> list[Note]:
    texts = [*survey.doubts, *survey.assumptions]
    if any((counter.used or 0) < 0 for counter in survey.counters):
        texts.append("A grant is taken off what was used, which can leave that below zero.")
    if any(counter.limit is None and not counter.held for counter in survey.counters):
        texts.append(
            "A limit is unknown where the row stores none. Add --limit, or tiers in "
            "throttlectl.yaml."
        )
    if disproved := [c for c in survey.counters if c.limit_is_disproved and not c.held]:
        first, *others = disproved
        likewise = f" (likewise {len(others):,} more)" if others else ""
        texts.append(
            f"{first.name} has used more than the limit from {_source(first)}, and this table "
            f"counts only admitted requests, so its real limit is probably higher{likewise}, "
            "unless it was lowered or a grant was undone in this window."
        )
    if survey.unrecognised_rows:
        texts.append(f"Passed over: {count(survey.unrecognised_rows, 'row')} in no known layout.")
    return [Note(text, tone="warning") for text in texts]


def _source(counter: Counter) -> str:
    names = {"row": "its row", "operation": "throttlectl.yaml"}
    return names.get(counter.limit_source or "", counter.limit_source or "")


def _frees_at(counter: Counter) -> float | None:
    return counter.held_until if counter.held else counter.resets_at


def _iso(epoch: float | None) -> str | None:
    return None if epoch is None else iso(math.ceil(epoch))
