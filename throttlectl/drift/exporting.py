"""From an inventory to an export: sorted and timeless, so that git shows only what changed."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from throttlectl.aws.apis import Throttle
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import PlanStage, UsagePlan
from throttlectl.common.errors import Failure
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
from throttlectl.drift.findings import UNKNOWN, Unknown
from throttlectl.drift.names import Named, triggers_by_target
from throttlectl.drift.stages import own_default, own_throttles
from throttlectl.limits.functions.inventory import Reserved
from throttlectl.limits.inventory import Inventory
from throttlectl.limits.stages.loading import ApiStages
from throttlectl.limits.stages.view import StageView

T = TypeVar("T")
R = TypeVar("R")


def build_export(inventory: Inventory, account: str, region: str) -> Export:
    apis = _if_read(inventory.apis, named_apis)
    return Export(
        throttlectl_export=VERSION,
        account=account,
        region=region,
        pool=_if_read(inventory.pool, lambda pool: pool.limit),
        account_throttle=_if_read(inventory.account_throttle, _throttle),
        functions=_if_read(inventory.functions, _functions),
        triggers=_if_read(inventory.triggers, _triggers),
        apis=UNKNOWN if isinstance(apis, Unknown) else _apis(apis),
        plans=_if_read(inventory.plans, lambda plans: _plans(plans, apis)),
    )


def named_apis(rows: list[ApiStages]) -> Named[ApiStages]:
    return Named(rows, lambda row: (row.api.name, row.api.id))


def named_plans(plans: list[UsagePlan]) -> Named[UsagePlan]:
    return Named(plans, lambda plan: (plan.name, plan.id))


def stages_by_key(plan: UsagePlan, apis: Named[ApiStages]) -> dict[str, PlanStage]:
    names = {row.api.id: key for key, row in apis.by_key.items()}
    keyed = {f"{names.get(each.api_id, each.api_id)}:{each.stage}": each for each in plan.stages}
    return dict(sorted(keyed.items()))


def _if_read(part: T | Failure, convert: Callable[[T], R]) -> R | Unknown:
    return UNKNOWN if isinstance(part, Failure) else convert(part)


def _functions(rows: list[Reserved]) -> dict[str, FunctionRecord]:
    return {
        row.function.name: FunctionRecord(reserved=UNKNOWN if row.error else row.reserved)
        for row in rows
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
    quota = plan.quota and vars(plan.quota) | {"period": plan.quota.period.lower()}
    return PlanRecord(
        throttle=_throttle(plan.throttle) if plan.throttle else None,
        quota=QuotaRecord.model_validate(quota) if quota else None,
        stages=UNKNOWN
        if isinstance(apis, Unknown)
        else {key: _methods(stage.methods) for key, stage in stages_by_key(plan, apis).items()},
    )


def _methods(throttles: Mapping[str, Throttle]) -> dict[str, ThrottleRecord | None]:
    return {method: _throttle(throttles[method]) for method in sorted(throttles)}


def _throttle(throttle: Throttle) -> ThrottleRecord:
    return ThrottleRecord(rate=throttle.rate, burst=throttle.burst)
