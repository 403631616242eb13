"""A usage plan's throttle, quota and per-method limits. One call writes all of one plan's."""

import re
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from typing_extensions import TypedDict

from throttlectl.account.model import Account
from throttlectl.aws import usage_plans
from throttlectl.aws.apis import Throttle
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import MOST_REQUESTS, Quota, UsagePlan
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Setting, V
from throttlectl.limits.plans.exhaustion import warn_of_exhaustion
from throttlectl.limits.plans.periods import MOST_OFFSET

if TYPE_CHECKING:
    from throttlectl.aws.usage_plans import Patch

TAKES_MINUTES = "API Gateway may take a few minutes to apply this."


class ThrottleValue(TypedDict):
    rate: float
    burst: int


class QuotaValue(TypedDict):
    limit: int
    period: str
    offset: int


def stored(limit: Throttle | Quota | None) -> Any:
    """As steps and JSON documents hold it."""
    return asdict(limit) if limit else None


@dataclass(frozen=True)
class _PlanSetting(Setting[V]):
    plan_id: str
    plan: str = field(compare=False)
    batch_size = 1000

    @property
    def resource(self) -> str:
        return f"plan {self.plan}"

    @property
    def batch(self) -> Hashable:
        return "usage plan", self.plan_id

    @abstractmethod
    def value_in(self, plan: UsagePlan) -> V: ...

    @abstractmethod
    def patches(self, before: V, after: V) -> list["Patch"]: ...

    def read(self, aws: Aws) -> V:
        return self.read_batch(aws, [self])[0]

    def write(self, aws: Aws, step: Step) -> None:
        self.write_batch(aws, [step])

    @classmethod
    def read_batch(cls, aws: Aws, settings: Sequence[Self]) -> list[V]:
        plan = usage_plans.get_plan(aws, settings[0].plan_id)
        return [setting.value_in(plan) for setting in settings]

    @classmethod
    def write_batch(cls, aws: Aws, steps: Sequence[Step]) -> None:
        own = [(step.setting, step) for step in steps if isinstance(step.setting, _PlanSetting)]
        patches = [p for setting, step in own for p in setting.patches(step.before, step.after)]
        usage_plans.update_plan(aws, own[0][0].plan_id, patches)

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        self.explain(step, change_set)

    def explain(self, step: Step, change_set: ChangeSet) -> None:
        change_set.afterwards(TAKES_MINUTES)


@dataclass(frozen=True)
class PlanThrottle(_PlanSetting[ThrottleValue | None]):
    kind = "plans.throttle"
    value_type = ThrottleValue | None

    @property
    def label(self) -> str:
        return "throttle"

    def value_in(self, plan: UsagePlan) -> ThrottleValue | None:
        return _throttle_value(plan.throttle)

    def patches(self, before: ThrottleValue | None, after: ThrottleValue | None) -> list["Patch"]:
        return usage_plans.throttle_patches(_throttle(before), _throttle(after))

    def accepts(self, value: ThrottleValue | None) -> bool:
        return value is None or all(
            -1 <= n <= MOST_REQUESTS for n in (value["rate"], value["burst"])
        )

    def stops(self, value: ThrottleValue | None) -> bool:
        return value is not None and Throttle(**value).blocks_everything

    def show(self, value: ThrottleValue | None) -> str:
        return str(_throttle(value) or "not set")

    def command(self, aws: Aws, value: ThrottleValue | None) -> str:
        if value is None:
            return aws.command("plan unset", self.plan_id, throttle=True)
        return aws.command("plan set", self.plan_id, **value)

    def explain(self, step: Step, change_set: ChangeSet) -> None:
        super().explain(step, change_set)
        if step.after and Throttle(**step.after).blocks_everything:
            change_set.warn(f"{self} at 0 blocks everything: every key will get only 429s.")


@dataclass(frozen=True)
class PlanMethodThrottle(PlanThrottle):
    api_id: str
    stage: str
    method: str
    api: str = field(compare=False)

    kind = "plans.method-throttle"

    @property
    def label(self) -> str:
        return f"{self.api}:{self.stage} {self.method}"

    def value_in(self, plan: UsagePlan) -> ThrottleValue | None:
        stage = plan.stage(self.api_id, self.stage)
        return _throttle_value(stage.methods.get(self.method) if stage else None)

    def patches(self, before: ThrottleValue | None, after: ThrottleValue | None) -> list["Patch"]:
        stage_id = f"{self.api_id}:{self.stage}"
        return usage_plans.method_patches(stage_id, self.method, _throttle(after))

    def accepts(self, value: ThrottleValue | None) -> bool:
        """The address goes into a patch's path."""
        address = f"{self.api_id}:{self.stage} {self.method}"
        return bool(re.fullmatch(r"\w+:[\w-]+ [A-Z]+ /\S*", address)) and super().accepts(value)

    def command(self, aws: Aws, value: ThrottleValue | None) -> str:
        place = {"stage": f"{self.api_id}:{self.stage}", "method": self.method}
        if value is None:
            return aws.command("plan unset", self.plan_id, **place)
        return aws.command("plan set", self.plan_id, **place, **value)

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        super().review_undo(account, step, change_set)
        if usage_plans.get_plan(account.aws, self.plan_id).stage(self.api_id, self.stage) is None:
            # AWS would refuse the whole call, and with it the plan's other steps.
            change_set.steps.remove(step)
            change_set.also_closes.append(step)
            change_set.warn(f"{self} cannot be put back: the plan no longer covers that stage.")


@dataclass(frozen=True)
class PlanQuota(_PlanSetting[QuotaValue | None]):
    kind = "plans.quota"
    value_type = QuotaValue | None

    @property
    def label(self) -> str:
        return "quota"

    def value_in(self, plan: UsagePlan) -> QuotaValue | None:
        value: QuotaValue | None = stored(plan.quota)
        return value

    def patches(self, before: QuotaValue | None, after: QuotaValue | None) -> list["Patch"]:
        return usage_plans.quota_patches(_quota(before), _quota(after))

    def accepts(self, value: QuotaValue | None) -> bool:
        return value is None or (
            0 <= value["limit"] <= MOST_REQUESTS
            and 0 <= value["offset"] <= MOST_OFFSET.get(value["period"], -1)
        )

    def stops(self, value: QuotaValue | None) -> bool:
        return value is not None and value["limit"] == 0

    def show(self, value: QuotaValue | None) -> str:
        return str(_quota(value) or "not set")

    def command(self, aws: Aws, value: QuotaValue | None) -> str:
        if value is None:
            return aws.command("plan unset", self.plan_id, quota=True)
        period, offset = value["period"].lower(), value["offset"]
        return aws.command(
            "plan set", self.plan_id, quota=value["limit"], period=period, offset=offset
        )

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        super().review_undo(account, step, change_set)
        warn_of_exhaustion(
            account.aws, self.plan_id, _quota(step.before), _quota(step.after), change_set
        )


def _throttle(value: ThrottleValue | None) -> Throttle | None:
    return Throttle(**value) if value else None


def _throttle_value(throttle: Throttle | None) -> ThrottleValue | None:
    return {"rate": throttle.rate, "burst": throttle.burst} if throttle else None


def _quota(value: QuotaValue | None) -> Quota | None:
    return Quota(**value) if value else None
