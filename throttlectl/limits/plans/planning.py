"""Change sets for a usage plan's limits."""

from dataclasses import dataclass

from throttlectl.account.model import Account
from throttlectl.aws import apis
from throttlectl.aws.apis import Kind, Throttle
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import MOST_METHODS_IN_A_STAGE, PlanStage, Quota, UsagePlan
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import NotFound, Refused, UsageError
from throttlectl.common.parallel import spawn
from throttlectl.common.text import listing
from throttlectl.limits.plans.exhaustion import warn_of_exhaustion
from throttlectl.limits.plans.names import (
    find_plan,
    find_plan_stage,
    names_if_readable,
    stage_label,
)
from throttlectl.limits.plans.periods import MOST_OFFSET
from throttlectl.limits.plans.settings import PlanMethodThrottle, PlanQuota, PlanThrottle, stored
from throttlectl.limits.stages.names import find_method, find_stage, parse_method
from throttlectl.limits.stages.planning import WantedThrottle


@dataclass(frozen=True)
class Wanted:
    """The options of `plan set`. An option that is None leaves its value as it is.

    With a `method`, the rate and burst are for that method, not for the whole plan.
    """

    rate: float | None = None
    burst: int | None = None
    quota: int | None = None
    period: str | None = None
    offset: int | None = None
    stage: str | None = None
    method: str | None = None

    @property
    def sets_throttle(self) -> bool:
        return self.rate is not None or self.burst is not None

    @property
    def sets_quota(self) -> bool:
        return any(value is not None for value in (self.quota, self.period, self.offset))

    def throttle(self, old: Throttle | None, account: Throttle) -> Throttle:
        """A burst that is left out is chosen as it is for a stage."""
        rate = old.rate if old and self.rate is None else self.rate
        if rate is None:
            raise UsageError("There is no rate yet, so give --rate too.")
        if self.burst is not None and (rate == 0) != (self.burst == 0):
            raise UsageError(
                "Only one of rate and burst would be 0. To block everything, make both 0; "
                "to remove a limit, use `plan unset`."
            )
        if rate > account.rate or (self.burst or 0) > account.burst:
            raise Refused(
                f"A plan cannot have more than the account's limit ({account}). Give less."
            )
        return WantedThrottle(rate, self.burst).replacing(old or account, account)


def plan_set(aws: Aws, typed: str, wanted: Wanted) -> ChangeSet:
    reading_account = spawn(apis.get_account_throttle, aws) if wanted.sets_throttle else None
    plan = find_plan(aws, typed)
    change_set = ChangeSet("plan set", plan.name)
    if reading_account and wanted.method is None:
        _set_throttle(plan, wanted, reading_account.result(), change_set)
    elif reading_account:
        _set_method(aws, plan, wanted, reading_account.result(), change_set)
    if wanted.sets_quota:
        _set_quota(aws, plan, wanted, change_set)
    if change_set.steps:
        change_set.note("A plan's limits apply to each of its keys: this changes them all.")
    return change_set


def plan_unset(
    aws: Aws, typed: str, *, throttle: bool, quota: bool, stage: str | None, method: str | None
) -> ChangeSet:
    plan = find_plan(aws, typed)
    change_set = ChangeSet("plan unset", plan.name)
    if method is not None:
        api, found_stage = find_plan_stage(aws, plan, stage)
        name = parse_method(Kind.REST, method)
        if name not in found_stage.methods:
            # An unknown method is an error; a known one with no limit is nothing to change.
            find_method(*_deployed(aws, api, found_stage), method)
        setting = _method_setting(plan, found_stage, name, api.handle)
        _add(change_set, setting, found_stage.methods.get(name), None)
    if throttle:
        _unset_throttle(aws, plan, change_set)
    if quota:
        _add(change_set, PlanQuota(plan.id, plan.name), plan.quota, None)
    return change_set


def _set_throttle(
    plan: UsagePlan, wanted: Wanted, account: Throttle, change_set: ChangeSet
) -> None:
    new = wanted.throttle(plan.throttle, account)
    _add(change_set, PlanThrottle(plan.id, plan.name), plan.throttle, new)
    looser = []
    for stage in plan.stages:
        looser += [method for method, own in stage.methods.items() if own.capped_by(new) != own]
    if looser:
        change_set.warn(
            f"These methods have a higher limit of their own in {plan.name}, but both apply, "
            "so the plan's holds them too: "
            f"{listing(dict.fromkeys(looser))}."
        )


def _set_method(
    aws: Aws, plan: UsagePlan, wanted: Wanted, account: Throttle, change_set: ChangeSet
) -> None:
    api, stage = find_plan_stage(aws, plan, wanted.stage)
    if api.kind is not Kind.REST:
        raise Refused(f"{api.handle} is a {api.kind} API. A plan limits only REST APIs' methods.")
    found_stage, deployed = _deployed(aws, api, stage)
    name = find_method(found_stage, deployed, wanted.method or "")
    if all(name != method.name for method in deployed):
        raise NotFound(
            f"{found_stage} serves {name} through ANY, and a plan can limit only the methods that "
            f"an API declares. Use --method 'ANY {name.partition(' ')[2]}'."
        )
    if plan.throttle is None:
        raise Refused(
            f"A method's limit needs a throttle on the plan, and {plan.name} has none. "
            "This sets one as high as the account's:",
            aws.command("plan set", plan.id, **account.as_options),
        )
    old = stage.methods.get(name)
    if old is None and len(stage.methods) >= MOST_METHODS_IN_A_STAGE:
        raise Refused(
            f"{plan.name} limits {len(stage.methods)} methods of {found_stage}, the most that AWS "
            "allows. Unset one first:",
            aws.command("plan show", plan.id),
        )
    new = wanted.throttle(old or plan.throttle, account)
    _add(change_set, _method_setting(plan, stage, name, api.handle), old, new)
    if new.capped_by(plan.throttle) == plan.throttle:
        change_set.warn(
            f"This limit does nothing: both apply, and {plan.name}'s own ({plan.throttle}) is "
            "no higher. To allow more, raise the plan's."
        )
    elif new.rate > plan.throttle.rate:
        change_set.warn(f"Both apply, so {plan.name}'s own ({plan.throttle}) still holds the rate.")
    if not any(method.name == name and method.key_required for method in deployed):
        change_set.warn(
            f"{name} requires no API key, so callers who send none get past the plan's limits."
        )


def _set_quota(aws: Aws, plan: UsagePlan, wanted: Wanted, change_set: ChangeSet) -> None:
    old = plan.quota
    limit = wanted.quota or (old.limit if old else None)
    period = wanted.period or (old.period if old else None)
    if limit is None or period is None:
        raise UsageError(
            f"{plan.name} has no quota yet, so give both --quota and --period (day, week or month)."
        )
    offset = wanted.offset
    if offset is None:
        offset = old.offset if old and old.period == period else 0
        if old and offset != old.offset:
            change_set.note(f"The offset of {old.offset} was for a {old.period.lower()}: it goes.")
    if offset > MOST_OFFSET[period]:
        raise UsageError(f"--offset is at most {MOST_OFFSET[period]} for a {period.lower()}.")
    new = Quota(limit, period, offset)
    _add(change_set, PlanQuota(plan.id, plan.name), old, new)
    warn_of_exhaustion(aws, plan.id, old, new, change_set)


def _unset_throttle(aws: Aws, plan: UsagePlan, change_set: ChangeSet) -> None:
    if limited := [stage for stage in plan.stages if stage.methods]:
        names = names_if_readable(aws)
        for stage in limited:
            for method, own in stage.methods.items():
                setting = _method_setting(
                    plan, stage, method, names.get(stage.api_id, stage.api_id)
                )
                if all(step.setting != setting for step in change_set.steps):
                    _add(change_set, setting, own, None)
        change_set.warn(
            f"The method limits on {listing(stage_label(s, names) for s in limited)} go too: "
            "they need a throttle on the plan."
        )
    _add(change_set, PlanThrottle(plan.id, plan.name), plan.throttle, None)


def _add(
    change_set: ChangeSet,
    setting: PlanThrottle | PlanQuota,
    old: Throttle | Quota | None,
    new: Throttle | Quota | None,
) -> None:
    if step := change_set.add(setting, stored(old), stored(new)):
        setting.explain(step, change_set)


def _method_setting(plan: UsagePlan, stage: PlanStage, method: str, api: str) -> PlanMethodThrottle:
    return PlanMethodThrottle(plan.id, plan.name, stage.api_id, stage.stage, method, api)


def _deployed(aws: Aws, api: apis.Api, stage: PlanStage) -> tuple[apis.Stage, list[apis.Method]]:
    found = find_stage(Account(aws), api, stage.stage)
    return found, apis.list_methods(aws, api, found.deployment_id)
