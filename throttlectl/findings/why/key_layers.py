"""Whether the API key is let in at all, and whether it has quota left."""

from dataclasses import replace

from throttlectl.aws.usage_plans import Counts, UsagePlan
from throttlectl.common.errors import Failure
from throttlectl.common.text import listing, moment
from throttlectl.findings import remedies
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.clients import Client, period_counts
from throttlectl.findings.why.layer import Figures, Layer, State, unreadable
from throttlectl.findings.why.route import Route
from throttlectl.limits.plans.usage import KeyUsage

_NO_KEY = "No key was named."
_UNASKED = Layer("key", State.SKIPPED, _NO_KEY, is_unasked=True)


def key_layers(route: Route) -> list[Layer]:
    client = route.client
    if not route.is_keyed:
        message = f"{route.method.name} needs no API key."
        return [Layer("key", State.SKIPPED, message), Layer("quota", State.SKIPPED, message)]
    if isinstance(client, Failure):
        return [unreadable("key", "the key and its plan", client)]
    if client is None:
        return [_UNASKED, _any_quota(route)]
    key = _key(route, client) if client.was_named else _UNASKED
    return [key, _quota(route, client)]


def _key(route: Route, client: Client) -> Layer:
    key, stage = client.key, route.view.stage
    layer = Layer(
        "key", State.OK, f"The key {key.label} is enabled.", key.label, Figures("enabled")
    )
    if not route.method.deployed.key_required:
        return Layer("key", State.SKIPPED, f"{route.method.name} needs no API key.")
    refusing = replace(layer, state=State.REFUSING, share=1, is_shut=True)
    if not key.enabled:
        return replace(
            refusing,
            message=f"The key {key.label} is disabled, so it gets 403s.",
            figures=Figures("disabled"),
            remedies=[
                Remedy.of(
                    route.aws, "If that is a mistake, enable it.", "key enable", client.handle
                )
            ],
            settings=[{"kind": "keys.enabled", "key_id": key.id}],
        )
    if client.plan:
        return layer
    return replace(
        refusing,
        message=f"The key {key.label} is in no usage plan for {stage}, so it gets 403s.",
        figures=Figures("in no plan"),
        remedies=[_join(route, client)],
        settings=[{"kind": "keys.plan", "key_id": key.id}],
    )


def _join(route: Route, client: Client) -> Remedy:
    aws, plans = route.aws, route.plans.plans
    if isinstance(plans, Failure) or not plans:
        return Remedy.of(aws, "It needs a plan that covers the stage.", "plan list")
    names = listing(plan.name for plan in plans)
    text = f"The stage is in {names}. Have the key join {plans[0].name}."
    if not client.plans:
        return Remedy.of(aws, text, "key move", client.handle, plans[0].id)
    # A move would take the key out of its other plans. The query keeps its value off the screen.
    options = {"usage_plan_id": plans[0].id, "key_id": client.key.id, "key_type": "API_KEY"}
    return Remedy.of_aws_cli(aws, text, "apigateway create-usage-plan-key", **options, query="id")


def _quota(route: Route, client: Client) -> Layer:
    key, plan, usage, seen = client.key, client.plan, client.usage, route.over_quota
    if plan is None or usage is None:
        return Layer("quota", State.SKIPPED, f"{key.label} has no plan for this stage.")
    if plan.quota is None:
        return Layer("quota", State.OK, f"{plan.name} has no quota.", plan.name, Figures("none"))
    if isinstance(usage, Failure):
        return unreadable("quota", f"{key.label}'s usage", usage, plan.name)
    layer = _used_up(route, plan, usage)
    is_logged = bool(seen and seen.is_certain)
    if not (client.was_named or (seen and seen.count)):
        return Layer("quota", State.OK, "The access log shows no key over its quota.")
    if not usage.exhausted and not is_logged:
        message = f"{key.label} has {usage.remaining:,} left."
        return Layer("quota", State.OK, message, plan.name, layer.figures, details=layer.details)
    if seen and seen.is_logged and seen.count:
        layer = replace(layer, evidence=[*layer.evidence, seen.evidence])
    if not usage.exhausted:
        lag = f"AWS's count, which lags, leaves it {usage.remaining:,}. Or it was just given more."
        evidence = [*layer.evidence[1:], lag]
        layer = replace(layer, state=State.LIKELY, evidence=evidence, is_below_limit=True)
    return layer if client.was_named or not seen else replace(layer, share=seen.share)


def _any_quota(route: Route) -> Layer:
    seen = route.over_quota
    if seen is None:
        return Layer("quota", State.SKIPPED, _NO_KEY)
    if not seen.count:
        return Layer("quota", State.OK, "No request was refused over a quota.", "any key")
    exhausted = route.plans.exhausted
    if isinstance(exhausted, Failure):
        return unreadable("quota", "the keys' usage", exhausted, "any key")
    if not exhausted:
        if seen.is_certain:
            look = Remedy.of(route.aws, "AWS's counts lag. See whose is nearest.", "plan list")
            message = "A key has used up its quota."
            layer = Layer("quota", State.REFUSING, message, "any key", share=seen.share)
            return replace(layer, evidence=[seen.evidence], remedies=[look])
        return Layer("quota", State.OK, "Every key has quota left.", "any key")
    layer, names = _used_up(route, *exhausted[0]), [usage.key.label for _, usage in exhausted]
    others = [f"Also used up: {listing(names[1:], 3)}."] if names[1:] else []
    layer = replace(layer, evidence=[*others, seen.evidence], share=seen.share)
    if seen.is_certain:
        return layer
    if seen.is_notable and (seen.is_logged or not route.another_may_be_full):
        # Keys sit on a spent quota for weeks, so a full throttle is the better explanation.
        return replace(layer, state=State.LIKELY, share=seen.share / 2)
    if seen.is_trace:
        text = f"Few requests are refused, but no quota is left for {listing(names, 3)}."
        doubt = Remedy.of(route.aws, text, "plan usage", exhausted[0][0].id)
        return Layer("quota", State.OK, text, "any key", doubt=doubt)
    message = f"the 4XX replies may be {names[0]}'s, whose quota is used up."
    return replace(layer, state=State.UNKNOWN, message=message, remedies=[route.how_to_settle])


def _used_up(route: Route, plan: UsagePlan, usage: KeyUsage) -> Layer:
    key, quota, used = usage.key, plan.quota, usage.used or 0
    # The same read that gave `usage`: for the one key in question, or else for all the plan's.
    only = key.id if isinstance(route.client, Client) else None
    counts = period_counts(route.account, plan, only).get().get(key.id, Counts([0], 0))
    grant = remedies.for_spent_quota(route.aws, plan, usage, counts, route.account.now)
    return Layer(
        "quota",
        State.REFUSING,
        f"The key {key.label} has used up its quota.",
        plan.name,
        # Grants move the limit away from the plan's.
        Figures(str(quota), used + (usage.remaining or 0), used, "requests"),
        share=1,
        evidence=[f"It gets 429s until the reset, at about {moment(usage.resets_at or 0)}."],
        remedies=[grant],
        settings=[{"kind": "keys.remaining", "key_id": key.id, "plan_id": plan.id}],
        details={"key_id": key.id, "remaining": usage.remaining},
    )
