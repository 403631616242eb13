"""`why`'s answer, on a screen and as JSON. The verdict comes last, beside the prompt."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from throttlectl.aws.access_logs import Refusal
from throttlectl.cli.run import Run
from throttlectl.cli.views.remedy_words import remedy_note
from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import count, listing, percent
from throttlectl.findings.document import finding_json
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.answer import Answer, JudgedPath
from throttlectl.findings.why.layer import LATELY, Figures, Layer, NextStep, State, per_second
from throttlectl.findings.why.log_sample import LogSample
from throttlectl.findings.why.verdict import Verdict
from throttlectl.output.blocks import Block, Cell, Format, Table, Value
from throttlectl.output.height import height

_MOST_SENDERS_SHOWN = 3
_MOST_SENDERS = 20
_LONGEST_SUBJECT = 15
_STATES: dict[State, tuple[str, Tone]] = {
    State.REFUSING: ("REFUSING", "bad"),
    State.LIKELY: ("LIKELY", "bad"),
    State.UNKNOWN: ("unknown", "warning"),
    State.OK: ("ok", "good"),
}
_REFUSALS = {
    Refusal.THROTTLED: "429 throttled",
    Refusal.QUOTA: "429 over quota",
    Refusal.LAMBDA: "5xx Lambda throttle",
    Refusal.HANDLER: "429 from the backend",
    Refusal.WAF: "blocked by WAF",
    Refusal.UNTYPED: "429, type not logged",
}
_UNASKED = {"key": "--key", "shedder": "--table", "tenant": "--tenant"}


@dataclass(frozen=True)
class _Room:
    """How many of each are shown. None is all."""

    methods: int | None = None
    log_rows: int | None = None
    remedies: int | None = None


# From the most that a screen shows, to the least.
_ROOMS = (
    _Room(methods=6, log_rows=3, remedies=3),
    _Room(methods=6, log_rows=3, remedies=2),
    _Room(methods=3, log_rows=3, remedies=2),
    _Room(methods=3, log_rows=3, remedies=1),
    _Room(methods=2, log_rows=2, remedies=1),
    _Room(methods=1, log_rows=1, remedies=1),
)


def show_answer(run: Run, answer: Answer) -> None:
    if run.console.format is Format.TABLE:
        blocks = _screenful(run, answer)
    else:
        blocks = _blocks(answer, _Room(), is_screen=False)
    run.show(_document(answer, run.aws.region), *blocks)
    errors = {str(layer.error): layer.error for path in answer.paths for layer in path.layers}
    run.could_not_read(*answer.problems, *filter(None, errors.values()))


def _screenful(run: Run, answer: Answer) -> list[Block]:
    """The fullest form that leaves the account's line on the terminal, and a line for the prompt.

    If no form fits, nothing is gained by cutting.
    """
    forms = [_blocks(answer, room, is_screen=True) for room in _ROOMS]
    if run.console.is_one_screen:
        columns, lines = shutil.get_terminal_size()
        for blocks in forms:
            if height([run.aws.describe(), *blocks], columns) < lines:
                return blocks
    return forms[0]


def _blocks(answer: Answer, room: _Room, is_screen: bool) -> list[Block]:
    worst, verdict = answer.paths[0], answer.verdict
    blocks: list[Block] = [Note(f"{answer.title}, {LATELY}", tone="strong")]
    if len(answer.paths) == 1:
        blocks += [_layer_table(worst, is_screen)] if worst.layers else []
    else:
        shown = answer.paths[: room.methods]
        blocks.append(_method_table(shown))
        if rest := answer.paths[len(shown) :]:
            refused = sum(bool(path.verdict.throttling) for path in rest)
            text = f"And {len(rest):,} more, {refused or 'none'} refused. -o tsv lists them all."
            blocks.append(Note(text, tone="quiet"))
    if answer.log:
        blocks += ["", *_log_blocks(answer, answer.log, room.log_rows)]
    blocks += ["", _headline(verdict, _message(answer)), *_evidence(answer)]
    if steps := verdict.remedies[: room.remedies]:
        blocks += ["", *map(_note, steps)]
    return blocks


def _note(step: NextStep) -> Note:
    return remedy_note(step) if isinstance(step, Remedy) else Note(step.purpose)


def _message(answer: Answer) -> str:
    """The verdict, with the worst method's name if it would not be clear which is meant."""
    worst = answer.paths[0]
    verdict = answer.verdict
    is_named = (
        len(answer.paths) == 1 or verdict is not worst.verdict or worst.name in verdict.message
    )
    is_shared = any(path.verdict.message == verdict.message for path in answer.paths[1:])
    if is_named or is_shared or verdict.throttling is False:
        return verdict.message
    return f"{verdict.message.removesuffix('.')} ({worst.name})."


def _headline(verdict: Verdict, message: str) -> Note:
    if verdict.throttling:
        return Note(f"{verdict.certainty.capitalize()} cause: {message}", tone="bad")
    return Note(message, tone="warning" if verdict.throttling is None else "good")


def _evidence(answer: Answer) -> list[Note]:
    path = answer.paths[0]
    notes = [Note(f"- {text}") for text in (*answer.verdict.evidence, *answer.remarks)]
    unasked = [
        f"the {layer.name} ({_UNASKED[layer.name]})" for layer in path.layers if layer.is_unasked
    ]
    if unasked and not (path.verdict.throttling or answer.finding):
        notes.append(Note(f"- Not checked: {listing(unasked)}.", tone="quiet"))
    return notes


def _layer_table(path: JudgedPath, is_screen: bool) -> Table:
    rows = [
        (
            layer.name,
            _subject(layer.subject, is_screen),
            _limit(layer.figures),
            _load(layer.figures),
            _headroom(layer.figures),
            _state(layer.state),
        )
        for layer in path.layers
        if layer.state is not State.SKIPPED
    ]
    return Table(("Layer", "Which", "Limit", "Load", "Room", "State"), rows)


def _method_table(paths: Sequence[JudgedPath]) -> Table:
    def row(path: JudgedPath) -> tuple[Value, ...]:
        layer = _tightest(path)
        state = Cell("no data", "no data", "quiet") if path.is_idle else _state(layer.state)
        return path.name, layer.name, _limit(layer.figures), _load(layer.figures), state

    return Table(("Method", "Layer", "Limit", "Load", "State"), [row(path) for path in paths])


def _tightest(path: JudgedPath) -> Layer:
    """The cause; else what is unknown; else the layer with the least room."""

    def order(layer: Layer) -> tuple[bool, bool, float]:
        room = 2 if layer.figures.headroom is None else layer.figures.headroom
        return layer.name != path.verdict.layer, layer.state is not State.UNKNOWN, room

    return min((layer for layer in path.layers if layer.state is not State.SKIPPED), key=order)


def _log_blocks(answer: Answer, log: LogSample, most: int | None) -> list[Block]:
    found = _log_rows(answer, log)
    rows = [
        (_REFUSALS[Refusal(row["type"])], row["method"], row["key"] or row["key_id"], row["count"])
        for row in found[:most]
    ]
    nothing = (
        "The access log shows no 429." if log.traffic else "The access log has no recent line."
    )
    remarks = [
        (len(found) > len(rows), f"-o json has {count(len(found) - len(rows), 'more row')}."),
        (not log.is_whole, "This is a sample: there were more."),
        (log.unreadable, f"{count(log.unreadable, 'line')} did not fit the log's format."),
    ]
    table = Table(("Access log", "Method", "Key", "Requests"), rows, nothing)
    text = " ".join(remark for applies, remark in remarks if applies)
    blocks: list[Block] = [table]
    top = [
        f"{row['key'] or row['key_id'] or row['address']} ({percent(row['share'])})"
        for row in _sender_rows(answer, log)[:_MOST_SENDERS_SHOWN]
    ]
    if top:
        blocks.append(Note(f"Refused most: {listing(top)}."))
    if text:
        blocks.append(Note(text, tone="quiet"))
    return blocks


def _sender_rows(answer: Answer, log: LogSample) -> list[dict[str, Any]]:
    # Lambda throttles whoever calls, so its refusals single nobody out.
    kinds = [kind for kind in Refusal if kind is not Refusal.LAMBDA]
    senders = log.senders({path.name for path in answer.paths}, kinds)
    return [
        {
            "address": sender.name if sender.kind == "address" else None,
            "key_id": sender.name if sender.kind == "key" else None,
            "key": answer.key_names.get(sender.name),
            "count": sender.refused,
            "share": round(sender.share, 4),
        }
        for sender in senders[:_MOST_SENDERS]
    ]


def _log_rows(answer: Answer, log: LogSample) -> list[dict[str, Any]]:
    names = {path.name for path in answer.paths}
    return [
        {
            "type": request.refusal,
            "method": request.method,
            "key_id": request.key_id,
            "key": answer.key_names.get(request.key_id or ""),
            "count": times,
        }
        for request, times in sorted(log.refusals.items(), key=lambda pair: -pair[1])
        if request.method is None or request.method in names
    ]


def _subject(subject: str | None, is_screen: bool) -> Value:
    """Long names differ at the end, and the verdict gives them whole."""
    if subject and is_screen and len(subject) > _LONGEST_SUBJECT:
        return Cell(subject, "…" + subject[1 - _LONGEST_SUBJECT :])
    return subject


def _limit(figures: Figures) -> Cell:
    return Cell(figures.limit, figures.limit_text or "-")


def _load(figures: Figures) -> Value:
    if (load := figures.load) is None:
        return None
    text = per_second(load) if figures.unit == "requests/s" else f"{load:,.0f}"
    return Cell(round(load, 2), f"≤{text}" if figures.load_is_at_most else text)


def _headroom(figures: Figures) -> Value:
    if (left := figures.headroom) is None:
        return None
    at_least = "≥" if figures.load_is_at_most and left else ""
    return Cell(round(left, 4), f"{at_least}{percent(left)}")


def _state(state: State) -> Cell:
    return Cell(state.value, *_STATES[state])


def _document(answer: Answer, region: str) -> dict[str, Any]:
    worst = answer.paths[0]
    methods = [{"method": path.name} | _path_document(path, path.verdict) for path in answer.paths]
    document = _path_document(worst, answer.verdict)
    document["verdict"]["message"] = _message(answer)
    return document | {
        "subject": worst.name,
        "methods": methods if len(methods) > 1 else None,
        "logs": _log_document(answer, answer.log) if answer.log else None,
        "remarks": list(answer.remarks),
        "finding": finding_json(answer.finding, region) if answer.finding else None,
        "errors": [str(problem) for problem in answer.problems],
    }


def _log_document(answer: Answer, log: LogSample) -> dict[str, Any]:
    return {
        "refusals": _log_rows(answer, log),
        "senders": _sender_rows(answer, log),
        "complete": log.is_whole,
        "unreadable_lines": log.unreadable,
    }


def _path_document(path: JudgedPath, verdict: Verdict) -> dict[str, Any]:
    return {
        "verdict": {
            "layer": verdict.layer,
            "message": verdict.message,
            "throttling": verdict.throttling,
            "certainty": verdict.certainty,
            "evidence": list(verdict.evidence),
            "advice": [_note(step).text for step in verdict.remedies],
            "commands": [str(step) for step in verdict.remedies if isinstance(step, Remedy)],
        },
        "layers": [_layer_document(layer) for layer in path.layers],
    }


def _layer_document(layer: Layer) -> dict[str, Any]:
    figures = layer.figures
    numbers = {"limit": figures.limit, "load": figures.load, "headroom": figures.headroom}
    return {
        "layer": layer.name,
        "subject": layer.subject,
        "state": layer.state,
        "message": layer.message,
        **{name: None if value is None else round(value, 4) for name, value in numbers.items()},
        "unit": figures.unit if figures.limit is not None or figures.load is not None else None,
        "load_is_at_most": figures.load_is_at_most,
        **layer.details,
    } | ({"error": str(layer.error)} if layer.error else {})
