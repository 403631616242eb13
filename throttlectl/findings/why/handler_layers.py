"""The limits inside the handler: the load shedder, and a tenant's counters."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import mean

from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.text import did_you_mean, listing, span
from throttlectl.findings import remedies
from throttlectl.findings.shedders import Shedders
from throttlectl.findings.why.layer import Figures, Hint, Layer, State, unreadable
from throttlectl.limits.shedding.view import Shedding
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.reader import Survey
from throttlectl.limits.tenants.wording import exactly


def shedder_layer(aws: Aws, shedders: Shedders, was_named: bool) -> Layer:
    """Nothing in AWS ties a table to a function, so only --table makes it this handler's."""
    problem = next(iter(shedders.problems), None)
    active = [each for each in shedders.found if each.is_shedding]
    if active:
        layer = _shedding(aws, max(active, key=lambda each: sum(each.shares.values())))
        return replace(layer, state=State.REFUSING if was_named else State.LIKELY, error=problem)
    if problem:
        return Layer("shedder", State.UNKNOWN, "load shedding could not be read.", error=problem)
    if not shedders.found:
        message = "No shedder uses the table." if shedders.tables else "No table was named."
        return Layer("shedder", State.SKIPPED, message, is_unasked=not shedders.tables)
    idle = shedders.found[0]
    return Layer("shedder", State.OK, idle.summary, idle.name, Figures("shedding 0%"))


def _shedding(aws: Aws, shedder: Shedding) -> Layer:
    where = {"table": shedder.table, "name": shedder.name}
    return Layer(
        "shedder",
        State.REFUSING,
        "The load shedder is answering 503.",
        shedder.name,
        Figures(f"shedding to {max(shedder.shares.values()):.0%}"),
        mean(shedder.shares.values()),
        [shedder.summary],
        remedies.for_shedding(aws, shedder),
        settings=[{"kind": "shedding.policy", **where}],
        details={"table": shedder.table, "shares": shedder.shares},
    )


def tenant_layer(
    aws: Aws, tenant: str | None, survey: Survey | Failure | None, options: Mapping[str, object]
) -> Layer:
    """`options` are those that a suggested command must repeat."""
    if tenant is None or survey is None:
        return Layer("tenant", State.SKIPPED, "No tenant was named.", is_unasked=True)
    if isinstance(survey, Failure):
        return unreadable("tenant", f"{tenant}'s counters", survey, tenant)
    problem = next(iter(survey.problems), None)
    if refusing := [counter for counter in survey.counters if counter.is_refusing]:
        return replace(_at_limit(aws, survey, refusing, options), error=problem)
    if problem:
        return unreadable("tenant", f"some of {tenant}'s counters", problem, tenant)
    if unknown := [counter for counter in survey.counters if counter.remaining is None]:
        message = f"the counter of {unknown[0].name} stores no limit."
        advice = Hint("Give it with --limit, or in throttlectl.yaml.")
        return Layer(
            "tenant", State.UNKNOWN, message, tenant, _figures(unknown[0]), remedies=[advice]
        )
    doubts = [*survey.doubts, *survey.assumptions]
    if not survey.counters:
        hint = "" if tenant in survey.tenants else did_you_mean(tenant, survey.tenants)
        doubts.append(f"{survey.layout.table.name} has no current counter for {tenant}.{hint}")
    figures = _figures(survey.counters[0]) if survey.counters else Figures("no counter")
    doubt = Hint(" ".join(doubts)) if doubts else None
    return Layer(
        "tenant", State.OK, f"No counter is refusing {tenant}.", tenant, figures, doubt=doubt
    )


def _at_limit(
    aws: Aws, survey: Survey, refusing: list[Counter], options: Mapping[str, object]
) -> Layer:
    counter = refusing[0]
    options = {**options, "operation": counter.operation or None}
    if is_blocked := counter.state == "blocked":
        message, ends = f"The tenant {counter.name} is blocked.", counter.held_until
        remedy = remedies.for_blocked_tenant(aws, counter, options)
    else:
        message = f"The tenant {counter.name} has reached its limit of {counter.limit:,}."
        ends = counter.resets_at
        remedy = remedies.for_tenant_at_limit(aws, counter, options)
    how_long = f"until {exactly(ends)}" if ends else "with no end"
    evidence = [f"It gets 429s {how_long}."]
    if counter.style == "token-bucket" and not is_blocked:
        evidence = ["It gets 429s whenever it outruns the refill."]
    if is_doubtful := counter.state == "doubtful":
        evidence = ["More than that were admitted, so its real limit may be higher."]
    if others := [each.operation for each in refusing[1:]]:
        evidence.append(f"It is refused on {listing(others, 3)} too.")
    if len(refusing) < len(survey.counters):
        evidence.append("Its other operations are not refused. --operation asks about one.")
    return Layer(
        "tenant",
        State.LIKELY if is_doubtful else State.REFUSING,
        message,
        counter.tenant,
        _figures(counter),
        share=len(refusing) / len(survey.counters),
        evidence=[*evidence, *survey.assumptions],
        remedies=[remedy],
        settings=[{"table": survey.layout.table.name, "tenant": counter.tenant}],
        is_shut=is_blocked,
        details={"operation": counter.operation or None, "remaining": counter.remaining},
    )


def _figures(counter: Counter) -> Figures:
    if counter.held:
        return Figures("blocked", 0, counter.used, "requests")
    window = f" in {span(counter.window_seconds)}" if counter.window_seconds else ""
    text = "unknown" if counter.limit is None else f"{counter.limit:,}{window}"
    return Figures(text, counter.limit, counter.used, "requests")
