"""The token buckets on a method's path, each with its load and the command that enlarges it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from throttlectl.aws.apis import DEFAULT_KEY, Throttle
from throttlectl.aws.usage_plans import UsagePlan
from throttlectl.common.errors import Failure
from throttlectl.common.text import listing
from throttlectl.findings import remedies
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.clients import Client
from throttlectl.findings.why.layer import Figures, Name, per_second
from throttlectl.findings.why.route import Route
from throttlectl.limits.plans.usage import KeyUsage

NEAR = 0.85
"""A bucket that is refusing lets through at least this share of its rate."""

_LEAST_PASSED = 0.7


@dataclass(frozen=True)
class Demand:
    """The requests a second that reach a bucket."""

    rate: float | None
    is_own: bool
    """False if the rate also counts requests to other buckets, and so is an upper bound."""
    passed: float | None = None
    """An upper bound on what gets through."""


@dataclass(frozen=True)
class Bucket:
    name: Name
    subject: str
    title: str
    """Such as "the stage's default throttle"."""
    throttle: Throttle
    load: Demand
    enlarge: Callable[[Throttle], Remedy]
    """Gives the command that sets the bucket to a larger throttle."""
    is_plausible: bool = True
    """False when the only evidence is a load figure that also counts other clients."""
    settings: Sequence[Mapping[str, str]] = ()
    remark: str | None = None
    reopen: Remedy | None = None
    """The command that removes the limit, if there is one. It is offered for a limit of 0."""

    @property
    def fullness(self) -> float:
        return (self.load.rate or 0) / self.throttle.rate if self.throttle.rate else math.inf

    def is_full(self, share: float = NEAR) -> bool:
        """However much is sent, a bucket that lets far less than its rate through is not full."""
        passed = math.inf if self.load.passed is None else self.load.passed
        return self.fullness >= share and passed >= _LEAST_PASSED * self.throttle.rate

    @property
    def is_overrun(self) -> bool:
        """More was sent than it admits. If little passed, all of that came within a few seconds."""
        return self.name != "account" and self.load.is_own and self.fullness > 1

    @property
    def is_shut(self) -> bool:
        return self.throttle.is_shut

    @property
    def figures(self) -> Figures:
        throttle = self.throttle
        text = f"{throttle.rate:,.10g}/s, burst {throttle.burst:,}"
        return Figures(text, throttle.rate, self.load.rate, load_is_at_most=not self.load.is_own)

    def remedies(self, route: Route) -> list[Remedy]:
        old, account, load = self.throttle, route.view.account, self.load.rate or 0
        if not (self.load.is_own or self.is_shut) and route.throttled:
            load = min(load, old.rate + route.throttled.share * (route.stage_rate or load))
        wanted = remedies.larger_throttle(old, load)
        enlarge = self.enlarge(wanted if self.name == "account" else wanted.capped_by(account))
        return [self.reopen, enlarge] if self.is_shut and self.reopen else [enlarge]


def method_bucket(route: Route) -> Bucket | None:
    """None if nothing is set below the account's limit."""
    method, stage, limit = route.method, route.view.stage, route.method.limit
    if limit.source == "account":
        return None
    is_own = limit.source == "method"
    # The default is the one to raise if it has shut every method, or nothing says which is full.
    is_any = limit.blocks_everything or (route.is_unmeasured and not route.was_named)
    only = None if is_any and not is_own else method.name

    unset = remedies.for_blocked_stage(route.aws, stage, method.name if is_own else None)
    key = method.entries[0].key if is_own else DEFAULT_KEY
    unsure = "Its entries are -1 or disagree, and AWS does not say which limit then applies."
    return Bucket(
        limit.source,
        "own limit" if is_own else "default",
        f"the throttle on {method.name}" if is_own else "the stage's default throttle",
        limit.throttle,
        _method_load(route, limit.throttle.rate),
        partial(remedies.for_limiting_stage, route.aws, stage, only),
        limit.throttle.rate <= min(each.limit.throttle.rate for each in route.view.methods),
        [{"api_id": stage.api.id, "stage": stage.name, "key": key}],
        unsure if limit.uncertain else None,
        unset,
    )


def account_bucket(route: Route) -> Bucket:
    region, load, remark = route.region, Demand(None, is_own=False), None
    if not isinstance(region, Failure):
        whole = max(filter(None, [region.whole, route.stage_traffic]), key=lambda t: t.rate or 0)
        load = Demand(whole.rate, True, whole.passed)
        busiest = [f"{name} ({per_second(rate)})" for name, rate in region.by_api.items() if rate]
        remark = f"All the region's APIs share it: {listing(busiest, 3)}." if busiest else None

    enlarge = partial(remedies.for_full_gateway, route.aws)
    title = "the account's API Gateway limit"
    return Bucket("account", "all APIs", title, route.view.account, load, enlarge, remark=remark)


def plan_bucket(route: Route, plans: list[UsagePlan]) -> Bucket | None:
    """The tightest of these plans. None if they have no throttle."""
    buckets = [bucket for plan in plans for bucket in _plan_buckets(route, plan)]
    # A key's calls to other methods can fill its plan's throttle, though this method's is lower.
    full = [each for each in buckets if each.is_shut or (each.load.is_own and each.is_full())]
    return min(full or buckets, key=lambda bucket: bucket.throttle.rate, default=None)


def _plan_buckets(route: Route, plan: UsagePlan) -> list[Bucket]:
    """A method's limit does not replace the plan's throttle: a request must pass both."""
    stage, method = route.view.stage, route.method
    covered = plan.stage(stage.api.id, stage.name)
    own = covered.methods if covered else {}
    name = next((name for name in (method.name, method.deployed.name) if name in own), None)
    buckets = [_plan_bucket(route, plan, None, plan.throttle)] if plan.throttle else []
    if name:
        buckets.append(_plan_bucket(route, plan, name, own[name]))
        both = f"Both apply: the plan's {plan.throttle}, and its method's {own[name]}."
        return [replace(bucket, remark=both if plan.throttle else None) for bucket in buckets]
    return buckets


def _plan_bucket(route: Route, plan: UsagePlan, name: str | None, throttle: Throttle) -> Bucket:
    """`name` is the method whose limit it is, or None for the plan's own throttle."""
    stage, method, log = route.view.stage, route.method, route.log
    client = route.client if isinstance(route.client, Client) else None
    # A plan's own rate is over all the methods that a key calls.
    bound, whole = _method_load(route, throttle.rate), route.stage_traffic
    if not name and whole and sum(each.deployed.key_required for each in route.view.methods) > 1:
        bound = Demand(whole.rate, False, whole.passed)
    load = replace(bound, is_own=False)
    only = method.name if name else None
    if client and log and log.names_keys and (logged := log.rate(only, client.key.id)):
        load = Demand(logged, log.names_methods or not only, log.passed(only, client.key.id))
    today = client.usage.today if client and isinstance(client.usage, KeyUsage) else None
    kind = "plans.method-throttle" if name else "plans.throttle"
    settings = [{"kind": kind, "plan_id": plan.id}]
    if client:
        settings.append({"kind": "keys.plan", "key_id": client.key.id, "plan_id": plan.id})
    where = {"stage": str(stage), "method": name} if name else {}
    return Bucket(
        "plan",
        plan.name,
        f"the {plan.name} plan's throttle" + (f" on {client.key.label}" if client else ""),
        throttle,
        load,
        partial(remedies.for_limiting_plan, route.aws, plan, where),
        bool(client) and (today is None or today >= 60 * throttle.rate),
        settings,
    )


def _method_load(route: Route, limit: float) -> Demand:
    traffic, log, passed = route.traffic, route.log, route.passed
    if log and log.names_methods and (logged := log.rate(route.method.name, None)):
        return Demand(logged, True, log.passed(route.method.name, None))
    if isinstance(traffic, Failure) or traffic.rate is None:
        return Demand(None, is_own=False)
    if traffic.is_own:
        return Demand(traffic.rate, True, traffic.passed)
    passed = min(traffic.passed or 0, math.inf if passed is None else passed)
    # The stage's client errors can be this method's throttles only if it lets its rate through.
    is_full = route.passed is None or passed >= NEAR * limit
    return Demand(min(traffic.rate, passed + traffic.refused * is_full), False, passed)
