"""The one command to run next. Pure: the most urgent case that applies wins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from throttlectl.account.readings import CONCURRENCY, DROPPED, THROTTLES
from throttlectl.account.series import now_start
from throttlectl.aws.alarms import Alarm
from throttlectl.aws.errors import Denied
from throttlectl.common.text import listing
from throttlectl.findings.marks import changed_functions, killed_functions
from throttlectl.limits.shedding.view import Shedding
from throttlectl.watch.frame import Frame

_MOST_NAMES = 3


@dataclass(frozen=True)
class Advice:
    reason: str
    words: str
    arguments: Sequence[str] = ()
    options: Mapping[str, str] = field(default_factory=dict)


def advise(frame: Frame, alarms: Sequence[Alarm], shedders: Sequence[Shedding]) -> Advice:
    return next(_cases(frame, alarms, shedders))


def _cases(frame: Frame, alarms: Sequence[Alarm], shedders: Sequence[Shedding]) -> Iterator[Advice]:
    if isinstance(frame.metrics_error, Denied):
        yield Advice("Metrics are denied to this role. It needs this policy:", "iam-policy")
    if frame.metrics_error:
        yield Advice("Metrics could not be read. This keeps trying:", "tail")
    yield from _burning(frame)
    for shedder in shedders:
        if shedder.is_shedding:
            options = {"table": shedder.table, "name": shedder.name}
            yield Advice(
                "Handlers are shedding load. See whose, and why:", "shed show", (), options
            )
    yield from _smouldering(frame, alarms)
    yield from _left_open(frame)
    if frame.account.level(THROTTLES) is None:
        yield Advice(
            "Lambda has no recent data here. Check the region, or look back:",
            "tail",
            (),
            {"since": "3h"},
        )
    yield Advice(
        "No function is throttling. If clients get 429s, check API Gateway's limits:", "stage list"
    )


def _burning(frame: Frame) -> Iterator[Advice]:
    culprit = frame.culprit
    throttling = [row for row in frame.rows if row.throttling and not (row.stopped or row.gone)]
    starved = [row for row in throttling if row.uncapped and not frame.pool_has_room]
    if culprit and any(row.name != culprit.name for row in starved):
        yield Advice(
            f"{culprit.name} has no cap and is starving the others. If its work is good, cap it "
            "with `concurrency set`. If it has run away, stop it (this asks first):",
            "kill",
            [culprit.name],
        )
    for row in frame.rows:
        above_cap = (
            row.reserved is not None and (row.readings.level(CONCURRENCY) or 0) > row.reserved
        )
        if row.changed and above_cap and (starved or row.throttling):
            yield _settling(row.name)
    if starved and frame.beyond(CONCURRENCY).unaccounted:
        yield Advice("A function that is not listed yet is using the pool. This finds it:", "tail")
    if starved and frame.pool_is_full and not culprit:
        yield from _no_single_culprit(frame)
    since = now_start(frame.window.now)
    just_changed = changed_functions([each for each in frame.changes or () if each.at >= since])
    for row in throttling:
        if row.name in just_changed:
            yield _settling(row.name)
        cause = "is at its own cap" if row.at_cap else "is throttling"
        yield Advice(
            f"{row.name} {cause}. See what would relieve it:", "why", (), {"function": row.name}
        )
    if frame.beyond(THROTTLES).amount or frame.beyond(DROPPED).amount:
        yield Advice("A function that is not shown is in trouble. This finds it:", "tail")
    for row in frame.rows:
        if row.readings.has(DROPPED) and not row.stopped:
            yield Advice(
                f"{row.name} is dropping asynchronous events. See since when:",
                "tail",
                [row.name],
                {"since": "6h"},
            )


def _settling(name: str) -> Advice:
    return Advice(
        f"These figures are partly from before {name} was changed. Watch them settle:", "tail"
    )


def _no_single_culprit(frame: Frame) -> Iterator[Advice]:
    if frame.pool and frame.pool.reserved > frame.pool.unreserved:
        yield Advice(
            "Reservations claim most of the pool, used or not. See who holds them:",
            "concurrency list",
        )


def _smouldering(frame: Frame, alarms: Sequence[Alarm]) -> Iterator[Advice]:
    if culprit := frame.culprit:
        yield Advice(
            f"{culprit.name} has no cap and is filling the pool. See what feeds it:",
            "concurrency show",
            [culprit.name],
        )
    ours = killed_functions(frame.changes or [])
    for row in frame.rows:
        if row.stopped and row.throttling and row.name not in ours:
            yield Advice(
                f"{row.name} is stopped, by no open change, and is still being called:",
                "concurrency show",
                [row.name],
            )
    for alarm in alarms:
        for metric in alarm.metrics:
            dimensions = dict(metric.dimensions)
            api = dimensions.get("ApiName") or dimensions.get("ApiId")
            function = dimensions.get("FunctionName")
            reason = f"The alarm {alarm.name} is firing. Watch what it is about:"
            if metric.namespace == "AWS/ApiGateway" and api and "Stage" in dimensions:
                yield Advice(reason, "tail", (), {"stage": f"{api}:{dimensions['Stage']}"})
            if metric.namespace == "AWS/Lambda" and function and function not in frame.stopped:
                yield Advice(reason, "tail", [function])


def _left_open(frame: Frame) -> Iterator[Advice]:
    changes = frame.changes or []
    if killed := killed_functions(changes)[:_MOST_NAMES]:
        losing = any(row.name in killed and row.readings.has(DROPPED) for row in frame.rows)
        yield Advice(
            f"Nothing else is throttling{', and events are being dropped' if losing else ''}. "
            f"Once the cause is fixed, bring {listing(killed)} back:",
            "restore",
            killed,
        )
    if frame.under_pressure:
        yield from _no_single_culprit(frame)
        yield Advice("Nothing is throttling yet, but the pool is filling. Watch it:", "tail")
    if changes:
        yield Advice(
            "Nothing is throttling. Undo or keep the open change:", "history", [changes[-1].id]
        )
    if frame.problems:
        yield Advice("Nothing that could be read is throttling. This keeps trying:", "tail")
