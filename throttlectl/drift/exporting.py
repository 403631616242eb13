"""From the account model to an export: sorted and timeless, so that git shows only what changed."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from throttlectl.account.fact import Fact
from throttlectl.account.fleet import Reserved, fleet
from throttlectl.account.model import Account
from throttlectl.aws.apis import Throttle
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import PlanStage, UsagePlan
from throttlectl.common.errors import Failure
from throttlectl.drift.differences import UNKNOWN, Unknown
from throttlectl.drift.export_format import (
    VERSION,
    Export,
    FunctionRecord,
    PlanRecord,
    QuotaRecord,
    StageRecord,
    ThrottleRecord,
    TriggerRecord,
)
from throttlectl.drift.names import Named, triggers_by_target
from throttlectl.drift.stages import own_default, own_throttles
from throttlectl.limits.stages.loading import ApiStages, all_stages
from throttlectl.limits.stages.view import StageView

T = TypeVar("T")
R = TypeVar("R")


def build_export(account: Account) -> Export:
    apis = _if_read(all_stages(account), named_apis)
    return Export(
        throttlectl_export=VERSION,
        account=account.aws.require_account(),
        region=account.aws.region,
        pool=_if_read(account.pool(), lambda pool: pool.limit),
        account_throttle=_if_read(account.gateway.throttle(), _throttle),
        functions=_if_read(fleet(account), _functions),
        triggers=_if_read(account.triggers(), _triggers),
        apis=UNKNOWN if isinstance(apis, Unknown) else _apis(apis),
        plans=_if_read(account.gateway.plans(), lambda plans: _plans(plans, apis)),
    )


def named_apis(rows: list[ApiStages]) -> Named[ApiStages]:
    return Named(rows, lambda row: (row.api.name, row.api.id))


def named_plans(plans: list[UsagePlan]) -> Named[UsagePlan]:
    return Named(plans, lambda plan: (plan.name, plan.id))


def stages_by_key(plan: UsagePlan, apis: Named[ApiStages]) -> dict[str, PlanStage]:
    names = {row.api.id: key for key, row in apis.by_key.items()}
    keyed = {f"{names.get(each.api_id, each.api_id)}:{each.stage}": each for each in plan.stages}
    return dict(sorted(keyed.items()))


def _if_read(fact: Fact[T], convert: Callable[[T], R]) -> R | Unknown:
    answer = fact.outcome()
    return UNKNOWN if isinstance(answer, Failure) else convert(answer)


def _functions(rows: Mapping[str, Reserved]) -> dict[str, FunctionRecord]:
    return {
        name: FunctionRecord(reserved=UNKNOWN if row.error else row.reserved)
        for name, row in rows.items()
    }


def _triggers(triggers: list[Trigger]) -> dict[str, dict[str, TriggerRecord]]:
    return {
        target: {
            source: TriggerRecord(
                enabled=UNKNOWN if trigger.enabled is None else trigger.enabled,
                max_concurrency=trigger.max_concurrency,
            )
            for source, trigger in named.by_key.items()
        }
        for target, named in triggers_by_target(triggers).items()
    }


def _apis(apis: Named[ApiStages]) -> dict[str, dict[str, StageRecord] | Unknown]:
    return {
        key: UNKNOWN if row.error else {view.stage.name: _stage(view) for view in row.stages}
        for key, row in apis.by_key.items()
    }


def _stage(view: StageView) -> StageRecord:
    default = own_default(view)
    # Switching on logging makes an entry with the account's numbers. That is no throttle,
    # unless it lets the method escape a default.
    methods = {m: t for m, t in own_throttles(view).items() if default or t != view.account}
    return StageRecord(throttle=_throttle(default) if default else None, methods=_methods(methods))


def _plans(plans: list[UsagePlan], apis: Named[ApiStages] | Unknown) -> dict[str, PlanRecord]:
    return {key: _plan(plan, apis) for key, plan in named_plans(plans).by_key.items()}


def _plan(plan: UsagePlan, apis: Named[ApiStages] | Unknown) -> PlanRecord:
    quota = None
    if plan.quota:
        quota = QuotaRecord.model_validate(vars(plan.quota) | {"period": plan.quota.period.lower()})
    throttle = _throttle(plan.throttle) if plan.throttle else None
    if isinstance(apis, Unknown):
        return PlanRecord(throttle=throttle, quota=quota, stages=UNKNOWN)
    stages = {key: _methods(stage.methods) for key, stage in stages_by_key(plan, apis).items()}
    return PlanRecord(throttle=throttle, quota=quota, stages=stages)


def _methods(throttles: Mapping[str, Throttle]) -> dict[str, ThrottleRecord | None]:
    return {method: _throttle(throttles[method]) for method in sorted(throttles)}


def _throttle(throttle: Throttle) -> ThrottleRecord:
    return ThrottleRecord(rate=throttle.rate, burst=throttle.burst)
