"""The token buckets on a method's path, each with its load and the command that enlarges it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from throttlectl.aws.apis import DEFAULT_KEY, Throttle
from throttlectl.aws.quotas import API_GATEWAY_RATE
from throttlectl.aws.usage_plans import UsagePlan
from throttlectl.common.errors import Failure, Note
from throttlectl.common.text import listing
from throttlectl.findings.why.clients import Client
from throttlectl.findings.why.function_relief import quota_request
from throttlectl.findings.why.layer import MARGIN, Figures, Name, per_second, round_up
from throttlectl.findings.why.route import Route
from throttlectl.limits.plans.usage import KeyUsage

NEAR = 0.85
"""A bucket that is refusing lets through at least this share of its rate."""

_LEAST_PASSED = 0.7
_LEAST_REOPENING_RATE = 10


@dataclass(frozen=True)
class Load:
    rate: float | None
    is_own: bool
    """Otherwise it is an upper bound."""
    passed: float | None = None
    """An upper bound on what gets through."""


@dataclass(frozen=True)
class Bucket:
    name: Name
    subject: str
    title: str
    """Such as "the stage's default throttle"."""
    throttle: Throttle
    load: Load
    enlarge: Callable[[Throttle], Note]
    is_plausible: bool = True
    """Nothing but a load that includes others' requests speaks for it, if False."""
    settings: Sequence[Mapping[str, str]] = ()
    remark: str | None = None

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

    def relief(self, route: Route) -> Note:
        old, account, load = self.throttle, route.view.account, self.load.rate or 0
        if not (self.load.is_own or self.is_shut) and route.throttled:
            load = min(load, old.rate + route.throttled.share * (route.stage_rate or load))
        rate = round_up(max(MARGIN * max(load, old.rate), _LEAST_REOPENING_RATE * self.is_shut))
        wanted = Throttle(rate, 2 * max(rate, old.burst))
        return self.enlarge(wanted if self.name == "account" else wanted.capped_by(account))


def method_bucket(route: Route) -> Bucket | None:
    """None if nothing is set below the account's limit."""
    method, stage, limit = route.method, route.view.stage, route.method.limit
    if limit.source == "account":
        return None
    is_own = limit.source == "method"
    # The default is the one to raise if it has shut every method, or nothing says which is full.
    is_any = limit.blocks_everything or (route.is_unmeasured and not route.was_named)
    only = None if is_any and not is_own else method.name

    def enlarge(throttle: Throttle) -> Note:
        command = route.aws.command(
            "stage set", stage.api.handle, stage.name, method=only, **throttle.as_options
        )
        return Note("If the traffic is wanted, and the backend can take it:", (command,))

    key = method.entries[0].key if is_own else DEFAULT_KEY
    unsure = "Its entries are -1 or disagree, and AWS does not say which limit then applies."
    return Bucket(
        limit.source,
        "own limit" if is_own else "default",
        f"the throttle on {method.name}" if is_own else "the stage's default throttle",
        limit.throttle,
        _method_load(route, limit.throttle.rate),
        enlarge,
        limit.throttle.rate <= min(each.limit.throttle.rate for each in route.view.methods),
        [{"api_id": stage.api.id, "stage": stage.name, "key": key}],
        unsure if limit.uncertain else None,
    )


def account_bucket(route: Route) -> Bucket:
    region, load, remark = route.region, Load(None, is_own=False), None
    if not isinstance(region, Failure):
        whole = max(filter(None, [region.whole, route.stage_traffic]), key=lambda t: t.rate or 0)
        load = Load(whole.rate, True, whole.passed)
        busiest = [f"{name} ({per_second(rate)})" for name, rate in region.by_api.items() if rate]
        remark = f"All the region's APIs share it: {listing(busiest, 3)}." if busiest else None

    def enlarge(throttle: Throttle) -> Note:
        return quota_request(route.aws, API_GATEWAY_RATE, int(throttle.rate))

    title = "the account's API Gateway limit"
    return Bucket("account", "all APIs", title, route.view.account, load, enlarge, remark=remark)


def plan_bucket(route: Route, plans: list[UsagePlan]) -> Bucket | None:
    """The tightest of these plans. None if they have no throttle."""
    buckets = filter(None, (_plan_bucket(route, plan) for plan in plans))
    return min(buckets, key=lambda bucket: bucket.throttle.rate, default=None)


def _plan_bucket(route: Route, plan: UsagePlan) -> Bucket | None:
    stage, method, log = route.view.stage, route.method, route.log
    covered = plan.stage(stage.api.id, stage.name)
    own = covered.methods if covered else {}
    name = next((name for name in (method.name, method.deployed.name) if name in own), None)
    if not (throttle := own[name] if name else plan.throttle):
        return None
    client = route.client if isinstance(route.client, Client) else None
    # A plan's own rate is over all the methods that a key calls.
    bound, whole = _method_load(route, throttle.rate), route.stage_traffic
    if not name and whole and sum(each.deployed.key_required for each in route.view.methods) > 1:
        bound = Load(whole.rate, False, whole.passed)
    load = replace(bound, is_own=False)
    only = method.name if name else None
    if client and log and log.names_keys and (logged := log.rate(only, client.key.id)):
        load = Load(logged, log.names_methods or not only, log.passed(only, client.key.id))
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
        partial(_enlarge_plan, route, plan, where),
        bool(client) and (today is None or today >= 60 * throttle.rate),
        settings,
    )


def _enlarge_plan(route: Route, plan: UsagePlan, where: Mapping[str, str], to: Throttle) -> Note:
    command = route.aws.command("plan set", plan.id, **where, **to.as_options)
    return Note(f"Raise it for every key in {plan.name} (`key move` changes one key):", (command,))


def _method_load(route: Route, limit: float) -> Load:
    traffic, log, passed = route.traffic, route.log, route.passed
    if log and log.names_methods and (logged := log.rate(route.method.name, None)):
        return Load(logged, True, log.passed(route.method.name, None))
    if isinstance(traffic, Failure) or traffic.rate is None:
        return Load(None, is_own=False)
    if traffic.is_own:
        return Load(traffic.rate, True, traffic.passed)
    passed = min(traffic.passed or 0, math.inf if passed is None else passed)
    # The stage's client errors can be this method's throttles only if it lets its rate through.
    is_full = route.passed is None or passed >= NEAR * limit
    return Load(min(traffic.rate, passed + traffic.refused * is_full), False, passed)
