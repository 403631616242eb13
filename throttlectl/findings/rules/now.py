"""The rules about the last five minutes, which `status` runs.

Where `audit` has a rule for the same problem over a day, the two share an id and a remedy. What
somebody is doing on purpose, in an open change, is only "info" here: it must not hide the incident.
"""

from collections.abc import Callable, Iterable, Iterator

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.overview import BUSY_SHARE, Overview
from throttlectl.account.pool_users import pool_words
from throttlectl.account.readings import CLAIMED, CONCURRENCY, DROPPED, THROTTLES
from throttlectl.account.series import NOW_MINUTES, now_start
from throttlectl.aws.alarms import Alarm
from throttlectl.common.errors import Failure
from throttlectl.common.text import count
from throttlectl.findings import remedies
from throttlectl.findings.finding import Finding, Remedy, Severity
from throttlectl.findings.marks import origin_of_stop
from throttlectl.findings.overrides import overridden_changes
from throttlectl.findings.present import Present

_ACCOUNT = "account"
_REAL_SHARE = 0.1
_LATELY = f"in the last {NOW_MINUTES} minutes"

NowRule = Callable[[Present], Iterable[Finding]]
NOW_RULES: list[NowRule] = []


def about_now(rule: NowRule) -> NowRule:
    """Have `status` run this rule. Among findings of one severity, an earlier rule's come first.

    A rule may live in any module that findings/current.py imports.
    """
    NOW_RULES.append(rule)
    return rule


@about_now
def change_overridden(present: Present) -> Iterator[Finding]:
    return overridden_changes(present.aws, present.overridden, present.overview.window.now)


@about_now
def pool_starving(present: Present) -> Iterator[Finding]:
    overview = present.overview
    starved = _starved_by_pool(overview)
    if not starved:
        return
    victims = [function for function in starved if function is not overview.culprit]
    evidence = "Functions are throttled because the pool is full."
    if overview.culprit:
        evidence += " Its top user has no cap."
    elif held_by := pool_words(overview):
        evidence += f" {held_by}"
    victim = (victims or starved)[0]
    found = remedies.for_full_pool(present.aws, overview, victim, changes=present.changes)
    if draining := _draining(present):
        found = [remedies.wait_for_figures(present.aws, draining.name)]
    yield Finding("pool-claimed", "critical", _ACCOUNT, evidence, found, _claimed(overview))


@about_now
def events_dropped(present: Present) -> Iterator[Finding]:
    aws, overview = present.aws, present.overview
    for function in overview.functions:
        # What a stopped function drops is told by `function_stopped`.
        if not function.dropping or function.stopped:
            continue
        name, events = function.name, function.readings.total(DROPPED) or 0
        found = [Remedy.of(aws, "See since when.", "tail", name, since="6h")]
        if function.reserved and function.throttling:
            found = _relieve_cap(present, function)
        evidence = f"{name} dropped {count(round(events), 'asynchronous event')} {_LATELY}."
        yield Finding("events-dropped", "critical", name, evidence, found, events)
    if events := overview.beyond(DROPPED).amount:
        evidence = "Functions that are not shown are dropping asynchronous events."
        look = Remedy.of(aws, "This finds them.", "tail")
        yield Finding("events-dropped", "critical", _ACCOUNT, evidence, [look], events)


@about_now
def function_at_cap(present: Present) -> Iterator[Finding]:
    for function in present.overview.functions:
        name, cap = function.name, function.reserved
        if not (cap and function.throttling):
            continue
        cause = present.reservations_set.get(name)
        is_intended = cause is not None and remedies.is_brake(cause, cap)
        yield Finding(
            "function-at-cap",
            "info" if is_intended else "warning",
            name,
            f"{name} is throttled by its own cap of {cap:,}.",
            _relieve_cap(present, function),
            function.running and round(100 * function.running / cap, 1),
        )


@about_now
def function_throttled(present: Present) -> Iterator[Finding]:
    """Throttles that neither a known cap nor the pool explains."""
    aws, overview = present.aws, present.overview
    explained = {function.name for function in _starved_by_pool(overview)}
    for function in overview.functions:
        name = function.name
        if function.reserved is not None or name in explained or not function.throttling:
            continue
        remedy = Remedy.of(aws, "See what would relieve it.", "why", function=name)
        if _was_just_changed(present, name):
            remedy = remedies.wait_for_figures(aws, name)
        if function.gone:
            purpose = "It is not in this region: it was deleted, or is an edge replica. Watch it."
            remedy = Remedy.of(aws, purpose, "tail")
        throttles = function.readings.total(THROTTLES)
        yield Finding(
            "function-throttled", "warning", name, f"{name} is throttled.", [remedy], throttles
        )
    # A full pool is taken to explain the victims that have no row, too.
    if (throttles := overview.beyond(THROTTLES).amount) and not explained:
        evidence = "Functions that are not shown are throttled."
        look = Remedy.of(aws, "This finds them.", "tail")
        yield Finding("function-throttled", "warning", _ACCOUNT, evidence, [look], throttles)


@about_now
def shedding_now(present: Present) -> Iterator[Finding]:
    for shedder in present.shedders.found:
        if shedder.is_shedding:
            is_forced = shedder.policy.forced_share is not None
            yield Finding(
                "shedder-overridden" if is_forced else "shedding-now",
                "warning",
                f"{shedder.table}/{shedder.name}",
                f"Shedder {shedder.name} in {shedder.table} is turning callers away.",
                remedies.for_shedding(present.aws, shedder),
                round(100 * max(shedder.shares.values()), 1),
            )


@about_now
def function_stopped(present: Present) -> Iterator[Finding]:
    """One that no open change stopped, and that nothing calls, is left to `audit`."""
    followed = {function.name: function for function in present.overview.functions}
    for name in present.overview.stopped:
        function, cause = followed.get(name), present.reservations_set.get(name)
        kill = cause.change if cause and cause.step.after == 0 else None
        severity: Severity = "warning"
        if kill:
            severity, evidence = "info", f"{name} is stopped, by change {kill.id}."
        elif function and (function.throttling or function.dropping):
            cause_is = "" if present.change_problems else ", by no open change,"
            evidence = f"{name} is stopped{cause_is} and is still being called."
        else:
            continue
        if function and function.dropping:
            severity, evidence = "warning", f"{evidence} Its asynchronous events are being dropped."
        remedy = remedies.for_stopped_function(
            present.aws, name, origin_of_stop(present.account, name)
        )
        yield Finding("function-stopped", severity, name, evidence, [remedy], 0)


@about_now
def pool_filling(present: Present) -> Iterator[Finding]:
    overview = present.overview
    if _starved_by_pool(overview) or (overview.claimed_share or 0) < BUSY_SHARE:
        return
    evidence = f"{overview.totals.level(CLAIMED):,.0f} of the account's concurrency is claimed."
    severity: Severity = "info"
    if overview.culprit:
        evidence += " One function with no cap is filling the pool."
        severity = "warning"
    elif held_by := pool_words(overview):
        evidence += f" {held_by}"
    found = remedies.for_full_pool(present.aws, overview, changes=present.changes)
    if draining := _draining(present):
        found = [remedies.wait_for_figures(present.aws, draining.name)]
    yield Finding("pool-claimed", severity, _ACCOUNT, evidence, found, _claimed(overview))


@about_now
def alarm_firing(present: Present) -> Iterator[Finding]:
    """Only alarms on a stage, or on a function that is not stopped. Others may be on anything."""
    if isinstance(present.alarms, Failure):
        return
    for alarm in present.alarms:
        if look := _watch_subject_of(present, alarm):
            evidence = f"The alarm {alarm.name} is firing."
            yield Finding("alarm-firing", "warning", alarm.name, evidence, [look])


def _starved_by_pool(overview: Overview) -> list[FunctionActivity]:
    """Without the account's gauge the pool seems to have no room, so more evidence is needed."""
    is_filled = overview.pool_is_full or overview.culprit or overview.is_mostly_held
    if is_filled or overview.beyond(CONCURRENCY).unaccounted:
        return overview.starved
    return []


def _draining(present: Present) -> FunctionActivity | None:
    """A function whose new cap, from an open change, frees a real share of the pool."""
    pool = present.overview.pool
    least = _REAL_SHARE * pool.limit if pool else 0
    for function in present.overview.top_users:
        freed = 0 if function.reserved is None else (function.running or 0) - function.reserved
        if freed > least and function.name in present.reservations_set:
            return function
    return None


def _relieve_cap(present: Present, function: FunctionActivity) -> list[Remedy]:
    name = function.name
    if _was_just_changed(present, name):
        return [remedies.wait_for_figures(present.aws, name)]
    cause = present.reservations_set.get(name)
    return remedies.for_function_at_cap(present.aws, present.overview, name, cause)


def _was_just_changed(present: Present, name: str) -> bool:
    cause = present.reservations_set.get(name)
    return cause is not None and cause.change.at >= now_start(present.overview.window.now)


def _claimed(overview: Overview) -> float | None:
    """In percent."""
    share = overview.claimed_share
    return None if share is None else round(100 * share, 1)


def _watch_subject_of(present: Present, alarm: Alarm) -> Remedy | None:
    purpose = "Watch what it is about."
    for metric in alarm.metrics:
        dimensions = dict(metric.dimensions)
        api = dimensions.get("ApiName") or dimensions.get("ApiId")
        function = dimensions.get("FunctionName")
        if metric.namespace == "AWS/ApiGateway" and api and "Stage" in dimensions:
            return Remedy.of(present.aws, purpose, "tail", stage=f"{api}:{dimensions['Stage']}")
        if metric.namespace == "AWS/Lambda" and function not in (None, *present.overview.stopped):
            return Remedy.of(present.aws, purpose, "tail", function)
    return None
