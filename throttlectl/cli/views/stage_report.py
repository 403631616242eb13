"""Stages' limits, in words and as JSON."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from throttlectl.aws.apis import NO_THROTTLE, Api, Kind, Throttle
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Note
from throttlectl.common.text import listing
from throttlectl.limits.stages.entries import stored
from throttlectl.limits.stages.loading import ApiStages
from throttlectl.limits.stages.view import Limit, MethodLimit, StageView
from throttlectl.output.blocks import UNKNOWN, Block, Cell, Table, Value

_SOURCES = {"method": "its own entry", "stage": "stage default", "account": "account"}
_DEFAULT = Cell("default", "(default)", "quiet")


def document(view: StageView) -> dict[str, Any]:
    def method(each: MethodLimit) -> dict[str, Any]:
        names = {"method": each.name, "deployed_as": each.deployed.name}
        return names | _limit(each.limit) | {"uncertain": each.limit.uncertain}

    return _api(view.api) | {
        "stage": view.stage.name,
        "account": stored(view.account),
        "default": _limit(view.default),
        "methods": None if view.deployed is None else [method(each) for each in view.methods],
        "unused_entries": [
            {"method": view.name_of(entry), **stored(entry.throttle)} for entry in view.dead_entries
        ],
    }


def list_document(rows: Sequence[ApiStages]) -> list[dict[str, Any]]:
    unread = [_api(r.api) | {"stage": None, "error": str(r.error)} for r in rows if r.error]
    return [document(view) for row in rows for view in row.stages] + unread


def blocks(aws: Aws, view: StageView) -> list[Block]:
    api = view.api
    rows = [(_DEFAULT, view.default), *_rows(view, all_methods=True)]
    table = Table(
        ("Method", "Rate", "Burst", "From"),
        [(name, *_numbers(limit.throttle), _source(limit, at_length=True)) for name, limit in rows],
    )
    heading = Note(f"{api.name}:{view.stage.name} ({api.kind} API {api.id})", tone="strong")
    return [heading, "", table, "", _footnote(view.account), *_cautions(aws, view)]


def list_blocks(aws: Aws, rows: Sequence[ApiStages], all_methods: bool) -> list[Block]:
    cells: list[Sequence[Value]] = []
    for row in rows:
        api = row.api.handle, row.api.kind.value
        if row.error:
            cells.append((*api, *[UNKNOWN] * 5))
        cells += [
            (*api, view.stage.name, name, *_numbers(limit.throttle), _source(limit))
            for view in row.stages
            for name, limit in [(_DEFAULT, view.default), *_rows(view, all_methods)]
        ]
    columns = ("API", "Type", "Stage", "Method", "Rate", "Burst", "From")
    table = Table(columns, cells, "This region has no API with a stage.")
    views = [view for row in rows for view in row.stages]
    if not views:
        return [table]
    legend = 'From "account" means no limit of its own.'
    if not all_methods:
        legend += " Other methods follow the default."
    return [table, "", legend, *(note for view in views for note in _cautions(aws, view))]


def _rows(view: StageView, all_methods: bool) -> list[tuple[Value, Limit]]:
    """An ANY whose verbs all have one limit is one row."""
    rows: list[tuple[Value, Limit]] = []
    order = {method.deployed: position for position, method in enumerate(view.methods)}
    ordered = sorted(view.methods, key=lambda method: order[method.deployed])
    for deployed, group in groupby(ordered, lambda method: method.deployed):
        verbs = list(group)
        shown = [each for each in verbs if all_methods or each.has_own_throttle]
        if len(shown) == len(verbs) and len({each.limit for each in verbs}) == 1:
            rows.append((deployed.name, verbs[0].limit))
        else:
            rows += [(each.name, each.limit) for each in shown]
    return rows


def _numbers(throttle: Throttle) -> list[Cell]:
    return [
        Cell(number, f"{number:,.10g}", "bad" if throttle.blocks_everything else "plain")
        for number in (throttle.rate, throttle.burst)
    ]


def _source(limit: Limit, at_length: bool = False) -> Cell:
    text = _SOURCES[limit.source] if at_length else limit.source
    if limit.blocks_everything:
        prefix = f"{text}: " if at_length else ""
        return Cell(limit.source, f"{prefix}blocking everything", "bad")
    if limit.source == "account":
        return Cell(limit.source, f"{text}: no limit of its own" if at_length else text, "quiet")
    return Cell(limit.source, text)


def _footnote(account: Throttle) -> str:
    return f"Limits are per method. All the region's APIs share {account}."


def _cautions(aws: Aws, view: StageView) -> list[Note]:
    notes = []
    unsure = [method for method in view.methods if method.limit.uncertain]
    if twice := [method.name for method in unsure if len(method.entries) > 1]:
        notes.append(
            f"has two entries that differ for {listing(twice)}, and AWS does not say which applies."
        )
    if neutral := [method.name for method in unsure if len(method.entries) == 1]:
        notes.append(
            f"has -1 (no limit of its own) for {listing(neutral)}. The default should apply, but "
            "AWS does not promise it."
        )
    cautions = [Note(f"{view.stage} {text}", tone="warning") for text in notes]
    is_rest = view.api.kind is Kind.REST
    unused = [e for e in view.dead_entries if not is_rest or e.throttle != NO_THROTTLE]
    if dead := list(dict.fromkeys(map(view.name_of, unused))):
        if is_rest:
            effect, verb = "They match no deployed method.", "To unset their throttles"
        else:
            effect, verb = "AWS refuses updates and deploys over them.", "To remove them"
        named = dead[:3] if is_rest else dead[:1]
        fixes = [
            aws.command("stage unset", view.api.handle, view.stage.name, method=m) for m in named
        ]
        text = f"{view.stage} has unused settings for {listing(dead)}. {effect} {verb}:"
        cautions.append(Note(text, tuple(fixes), "warning"))
    return cautions


def _api(api: Api) -> dict[str, Any]:
    return {"api": api.name, "api_id": api.id, "type": api.kind}


def _limit(limit: Limit) -> dict[str, Any]:
    return {**stored(limit.throttle), "source": limit.source, "blocked": limit.blocks_everything}
