"""An account compared with an export."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeGuard, TypeVar

from throttlectl.account.fleet import Reserved, fleet
from throttlectl.account.unread import by_cause
from throttlectl.aws.apis import Throttle
from throttlectl.aws.quotas import quota_increase_command
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import PlanStage, UsagePlan
from throttlectl.common.errors import Failure
from throttlectl.common.text import listing
from throttlectl.drift.comparison import Comparison, limit_side
from throttlectl.drift.differences import UNKNOWN, Difference, Side, Unknown
from throttlectl.drift.export_format import (
    Export,
    FunctionRecord,
    PlanRecord,
    StageRecord,
    ThrottleRecord,
    TriggerRecord,
)
from throttlectl.drift.exporting import named_apis, named_plans, stages_by_key
from throttlectl.drift.names import Named, triggers_by_target
from throttlectl.limits.everything import read_limits
from throttlectl.limits.stages.loading import ApiStages, all_stages

T = TypeVar("T")
W = TypeVar("W")


class AgainstExport(Comparison):
    def compare(self, export: Export) -> None:
        account = self.account
        self.problems += by_cause(read_limits(account))
        self._never_read: list[str] = []
        functions, triggers = fleet(account).outcome(), account.triggers().outcome()
        stages, plans = all_stages(account).outcome(), account.gateway.plans().outcome()

        self._account_limits(export)
        if self._recorded(export.functions, "functions") and not isinstance(functions, Failure):
            self._functions(export.functions, functions.values())
        if not isinstance(triggers, Failure):
            if self._recorded(export.triggers, "triggers"):
                self._triggers(export.triggers, triggers)
            self.keep_trigger_caps(triggers)
        apis = None if isinstance(stages, Failure) else named_apis(stages)
        if self._recorded(export.apis, "APIs") and apis:
            self._apis(export.apis, apis)
        if self._recorded(export.plans, "usage plans") and not isinstance(plans, Failure):
            self._plans(export.plans, plans, apis)
        if self._never_read:
            self.skip(listing(self._never_read), "The file says unknown there. Export again.")

    def _recorded(self, value: T | Unknown, what: str) -> TypeGuard[T]:
        if value is UNKNOWN:
            self._never_read.append(what)
        return value is not UNKNOWN

    def _pairs(
        self, wanted: Mapping[str, W], live: Named[T], kind: str, owner: str | None = None
    ) -> Iterator[tuple[str, W, T]]:
        """What is on both sides. The rest is reported, under `owner` if there is one."""

        def address(key: str) -> tuple[str, str]:
            return (owner, f"{kind} {key}") if owner else (key, kind)

        for key, record in wanted.items():
            found = live.find(key)
            if found is None:
                self.gone(*address(key))
            elif isinstance(found, Failure):
                self.skip(f"{kind} {key}", f"{found} Export again, to tell them apart.")
            else:
                yield key, record, found
        for key in live.others():
            self.new(*address(key))

    def _account_limits(self, export: Export) -> None:
        pool = self.account.pool().outcome()
        if self._recorded(export.pool, "the pool") and not isinstance(pool, Failure):
            self.compared += 1
            wanted, limit = export.pool, pool.limit
            if wanted != limit:
                sides = Side(wanted, f"{wanted:,}"), Side(limit, f"{limit:,}")
                ask = [quota_increase_command(self.aws, wanted)] if wanted > limit else []
                self.add(Difference("account", "concurrency limit", *sides, ask))
        record, throttle = export.account_throttle, self.account.gateway.throttle().outcome()
        if self._recorded(record, "the account's throttle") and isinstance(throttle, Throttle):
            self.compared += 1
            if record.value != throttle:
                sides = limit_side(record.value), limit_side(throttle)
                self.add(Difference("account", "throttle", *sides))

    def _functions(self, wanted: Mapping[str, FunctionRecord], rows: Iterable[Reserved]) -> None:
        live = Named(rows, lambda row: (row.function.name, ""))
        for name, record, row in self._pairs(wanted, live, "function"):
            if self._recorded(record.reserved, f"function {name}") and not row.error:
                self.reservation(name, record.reserved, row.reserved)

    def _triggers(
        self, wanted: Mapping[str, Mapping[str, TriggerRecord]], triggers: list[Trigger]
    ) -> None:
        by_target = triggers_by_target(triggers)
        for target in sorted({*wanted, *by_target}):
            live = by_target.get(target) or Named[Trigger]([], lambda _: ("", ""))
            for key, record, trigger in self._pairs(
                wanted.get(target, {}), live, "trigger", target
            ):
                self._recorded(record.enabled, f"trigger {key}")
                self.trigger(trigger, record.enabled, record.max_concurrency)

    def _apis(
        self, wanted: Mapping[str, dict[str, StageRecord] | Unknown], apis: Named[ApiStages]
    ) -> None:
        for key, stages, row in self._pairs(wanted, apis, "API"):
            if self._recorded(stages, f"API {key}") and not row.error:
                live = Named(row.stages, lambda view: (view.stage.name, ""))
                for _, record, view in self._pairs(stages, live, "stage", key):
                    self.stage(view, _value(record.throttle), _values(record.methods))

    def _plans(
        self,
        wanted: Mapping[str, PlanRecord],
        plans: list[UsagePlan],
        apis: Named[ApiStages] | None,
    ) -> None:
        for key, record, plan in self._pairs(wanted, named_plans(plans), "usage plan"):
            self.plan(plan, _value(record.throttle), record.quota.value if record.quota else None)
            if self._recorded(record.stages, f"the stages of usage plan {key}") and apis:
                self._plan_stages(plan, record.stages, apis)

    def _plan_stages(
        self,
        plan: UsagePlan,
        wanted: Mapping[str, Mapping[str, ThrottleRecord | None]],
        apis: Named[ApiStages],
    ) -> None:
        resource, others = f"plan {plan.name}", stages_by_key(plan, apis)
        for key, methods in wanted.items():
            api, _, name = key.rpartition(":")
            row = apis.find(api)
            if isinstance(row, Failure):
                self.skip(f"stage {key} of {resource}", row)
                others = {k: s for k, s in others.items() if not k.startswith(f"{api} (")}
                continue
            stage = plan.stage(row.api.id if row else api, name)
            others = {k: s for k, s in others.items() if s is not stage}
            if not stage and row and name in [view.stage.name for view in row.stages]:
                stage = PlanStage(row.api.id, name, {})
                self.gone(resource, f"stage {key}", self._attachment("add", plan, stage))
            if stage:
                self.plan_methods(plan, stage, api, _values(methods))
            else:
                self.gone(resource, f"stage {key}")
        for key, stage in others.items():
            self.new(resource, f"stage {key}", self._attachment("remove", plan, stage))

    def _attachment(self, operation: str, plan: UsagePlan, stage: PlanStage) -> str:
        return self.aws.aws_cli_command(
            "apigateway update-usage-plan",
            usage_plan_id=plan.id,
            patch_operations=f"op={operation},path=/apiStages,value={stage.id}",
        )


def _value(record: ThrottleRecord | None) -> Throttle | None:
    return record.value if record else None


def _values(records: Mapping[str, ThrottleRecord | None]) -> dict[str, Throttle | None]:
    return {method: _value(record) for method, record in records.items()}
