"""Which of API Gateway's throttles is refusing: the plan's, the method's or the account's.

All three answer alike, and no metric counts their 429s apart from other client errors. So only a
limit of 0, or an access log, makes one of them a measured cause.
"""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.common.errors import Failure
from throttlectl.findings.why.buckets import (
    NEAR,
    Bucket,
    account_bucket,
    method_bucket,
    plan_bucket,
)
from throttlectl.findings.why.floods import relief
from throttlectl.findings.why.layer import (
    Figures,
    Hint,
    Layer,
    State,
    per_second,
    unreadable,
)
from throttlectl.findings.why.route import NO_TRAFFIC, NOTABLE_SHARE, Route, SuspectReplies

_FULL = 0.95
_ROOMY = 0.5
_TELLING_SHARE = 0.1
"""This share of client errors makes a limit a likely cause, if the load could fill it."""


def throttle_layers(route: Route, is_explained: bool) -> list[Layer]:
    """`is_explained`: the key or its quota already accounts for client errors."""
    unset = Layer("stage", State.OK, "The stage has no throttle.", "default", Figures("none"))
    steps = [_plan_step(route), method_bucket(route) or unset, account_bucket(route)]
    buckets = [step for step in steps if isinstance(step, Bucket)]
    seen = route.throttled
    is_shut = any(_is_shut(route, bucket) for bucket in buckets)
    candidates = [bucket for bucket in buckets if not bucket.is_shut and _could_refuse(bucket)]
    blamed = None
    if seen and seen.count and not is_shut:
        blamed = _blame(seen, candidates, is_explained) or _by_elimination(route, seen, buckets)
    has_cause = is_explained or is_shut or blamed is not None
    tightest = min(candidates, key=lambda bucket: bucket.throttle.burst, default=None)

    def judge(bucket: Bucket) -> Layer:
        if _is_shut(route, bucket):
            return _shut(route, bucket)
        if seen and bucket is blamed:
            return _blamed(route, bucket, seen, len(candidates))
        return _unblamed(route, bucket, bucket is tightest, has_cause)

    return [judge(step) if isinstance(step, Bucket) else step for step in steps]


def _plan_step(route: Route) -> Bucket | Layer:
    client, seen = route.client, route.throttled
    if not route.is_keyed or isinstance(client, Failure) or (client and not client.plan):
        return Layer("plan", State.SKIPPED, "No usage plan is known to apply.")
    if client is None and not (seen and seen.count):
        message = "No request was throttled." if seen else "No key was named."
        return Layer("plan", State.OK if seen else State.SKIPPED, message, "any key")
    plans = [client.plan] if client and client.plan else route.plans.plans
    if isinstance(plans, Failure):
        return unreadable("plan", "the usage plans", plans)
    subject = plans[0].name if client else "any key"
    unset = Layer("plan", State.OK, "The plan has no throttle.", subject, Figures("none"))
    return plan_bucket(route, plans) or unset


def _is_shut(route: Route, bucket: Bucket) -> bool:
    """A plan at 0 says nothing about keys that may be in other plans."""
    return bucket.is_shut and (bucket.name != "plan" or route.client is not None)


def _could_refuse(bucket: Bucket) -> bool:
    """A bucket that would hold a whole minute's requests at once cannot be refusing any."""
    rate = bucket.load.rate
    return rate is None or bucket.fullness >= NEAR or 60 * rate > bucket.throttle.burst


def _blame(seen: SuspectReplies, buckets: Sequence[Bucket], is_explained: bool) -> Bucket | None:
    """The full bucket behind the replies: by its own load if measured, else by weaker signs."""
    full = [b for b in buckets if b.is_full(NEAR if seen.is_logged else _FULL)]
    if own := [bucket for bucket in full if bucket.load.is_own]:
        return max(own, key=lambda bucket: (bucket.load.passed or 0) / bucket.throttle.rate)
    if is_explained and not seen.is_certain:
        return None
    # A full bucket lets through about its rate, however much more is sent.
    for bucket in full:
        passed, rate = bucket.load.passed, bucket.throttle.rate
        plateaus = passed is not None and NEAR * rate <= passed <= (2 - NEAR) * rate
        refuses = seen.share * (bucket.load.rate or 0) >= NOTABLE_SHARE * rate
        if plateaus and refuses and (bucket.name != "plan" or bucket.is_plausible):
            return bucket
    plausible = [bucket for bucket in full if bucket.is_plausible or seen.is_certain]
    if not (seen.is_certain or seen.share >= _TELLING_SHARE):
        return None
    # A plan's bound is the whole stage's load, so it is the weaker suspect.
    return plausible[-1] if plausible else None


def _by_elimination(route: Route, seen: SuspectReplies, buckets: Sequence[Bucket]) -> Bucket | None:
    """No bucket was full for a whole minute. Bursts hit the smallest first."""
    if seen.is_certain:
        suspects = list(buckets)
    elif route.is_keyed or route.view.stage.web_acl:  # WAF, a plan or a quota may have come first
        suspects = []
    elif seen.is_logged:
        suspects = [each for each in buckets if each.name != "account" and _could_refuse(each)]
    else:
        suspects = [each for each in buckets if each.is_overrun]
    return min(suspects, key=lambda bucket: bucket.throttle.burst, default=None)


def _layer(bucket: Bucket, state: State, message: str) -> Layer:
    details = {"burst": bucket.throttle.burst}
    layer = Layer(bucket.name, state, message, bucket.subject, bucket.figures, details=details)
    return replace(layer, settings=bucket.settings)


def _shut(route: Route, bucket: Bucket) -> Layer:
    state = State.REFUSING if bucket.throttle.blocks_everything else State.LIKELY
    message = f"{_capital(bucket.title)} blocks everything: {bucket.throttle}."
    some_keys = route.throttled if bucket.name == "plan" and not route.named_key else None
    return replace(
        _layer(bucket, state, message),
        share=some_keys.share if some_keys else 1,
        remedies=bucket.remedies(route),
        is_shut=True,
    )


def _blamed(route: Route, bucket: Bucket, seen: SuspectReplies, rivals: int) -> Layer:
    is_full = bucket.is_full() or bucket.is_overrun
    is_measured = seen.is_certain and is_full and (bucket.load.is_own or rivals == 1)
    limit, load = per_second(bucket.throttle.rate), per_second(bucket.load.rate or 0)
    if not is_full:
        message = f"Bursts overflow {bucket.title}, which holds {bucket.throttle.burst:,}."
        fit = f"The load fits its {limit}, so requests come in spikes, or it was just raised."
        fit += "" if seen.is_certain else " Or the 429s are the backend's own."
    else:
        is_vague = bucket.name == "stage" and route.is_unmeasured and route.another_may_be_full
        where = ", on this method or another" if is_vague and route.was_named else ""
        message = f"{_capital(bucket.title)}, {limit}, is turning requests away{where}."
        fit = f"The load is {load}."
        if not bucket.load.is_own:
            whose = "key" if bucket.name == "plan" else "method"
            fit = f"The load is at most {load}: some of it may be another {whose}'s."
    senders, steps = relief(route, bucket)
    evidence = [seen.evidence, fit, *senders, *filter(None, [bucket.remark])]
    settle = [] if seen.is_certain else [route.how_to_settle]
    return replace(
        _layer(bucket, State.REFUSING if is_measured else State.LIKELY, message),
        share=seen.share,
        evidence=evidence,
        remedies=[*steps, *settle],
        is_below_limit=not is_full,
    )


def _unblamed(route: Route, bucket: Bucket, is_tightest: bool, has_cause: bool) -> Layer:
    seen, title = route.throttled, bucket.title
    ok = _layer(bucket, State.OK, f"{_capital(title)} is not throttling.")
    if seen is None:
        return _without_replies(route, bucket, ok)
    if not seen.count:
        if not (bucket.load.is_own and bucket.is_full(_FULL)):
            return ok
        message = f"{title} is full, yet shows no 429s. AWS may not report them in a flood."
        return _layer(bucket, State.UNKNOWN, message)
    if bucket.name == "account" and isinstance(route.region, Failure):
        layer = unreadable("account", "the other APIs' load", route.region, bucket.subject)
        return replace(layer, figures=bucket.figures)
    if not _could_refuse(bucket):
        return replace(ok, evidence=[seen.evidence] if seen.is_notable else [])
    settle = route.how_to_settle
    if not (suspicion := _suspicion(route, bucket, seen, is_tightest, has_cause)):
        text = f"The 4XX replies ({seen.count:,}) are probably other errors. {settle.purpose}"
        return replace(ok, doubt=replace(settle, purpose=text))
    layer = _layer(bucket, State.UNKNOWN, suspicion)
    return replace(layer, evidence=[seen.evidence], remedies=[settle])


def _without_replies(route: Route, bucket: Bucket, ok: Layer) -> Layer:
    if isinstance(route.traffic, Failure):
        layer = unreadable(bucket.name, "API Gateway's metrics", route.traffic, bucket.subject)
        return replace(layer, figures=bucket.figures)
    if not route.traffic.total:
        return replace(_layer(bucket, State.UNKNOWN, NO_TRAFFIC), is_idle=True)
    if bucket.load.rate is not None and bucket.fullness < NEAR:
        return replace(ok, doubt=Hint("The load fits, but CloudWatch has no count of 4XX yet."))
    message = f"the load may fill {bucket.title}, and CloudWatch has no count of 4XX yet."
    return _layer(bucket, State.UNKNOWN, message)


def _suspicion(
    route: Route, bucket: Bucket, seen: SuspectReplies, is_tightest: bool, has_cause: bool
) -> str | None:
    """Why the client errors could be this bucket's after all."""
    if _are_too_few(route, bucket, seen):
        return None
    if bucket.fullness > _ROOMY and (bucket.is_full(_ROOMY) or not has_cause):
        load = f"{bucket.fullness:.0%} of its rate is sent"
        why = load if bucket.load.is_own else "its own load is not measured"
        return f"{bucket.title} may be behind the 4XX replies: {why}."
    # The account's bucket holds thousands: traffic at under half its rate hardly empties it.
    if is_tightest and seen.is_notable and not has_cause and bucket.name != "account":
        return f"the 4XX replies may be bursts over {bucket.title}, or not throttles at all."
    return None


def _are_too_few(route: Route, bucket: Bucket, seen: SuspectReplies) -> bool:
    """A trace of a busy stage's replies can be most of one small key's, or one small method's."""
    if seen.is_notable or isinstance(route.traffic, Failure):
        return False
    was_asked_about = route.named_key if bucket.name == "plan" else route.was_named
    is_slight = route.traffic.refused < NOTABLE_SHARE * bucket.throttle.rate
    return is_slight or (seen.is_trace and not was_asked_about)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
