"""The key in question and its plan or, with no key, the plans that cover the stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from throttlectl.aws.api_keys import ApiKey
from throttlectl.aws.apis import Stage
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import UsagePlan, list_plans
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each
from throttlectl.limits.plans.usage import KeyUsage, key_usage, plan_usage


@dataclass(frozen=True)
class Client:
    key: ApiKey
    typed: str | None
    """None if it is the key that the access log shows refused most."""
    plans: Sequence[UsagePlan]
    plan: UsagePlan | None
    """The one that covers the stage."""
    usage: KeyUsage | Failure | None

    @property
    def was_named(self) -> bool:
        return self.typed is not None

    @property
    def handle(self) -> str:
        """Names are not unique, so a command gets one only if it has just found this key."""
        return self.key.label if self.typed == self.key.name else self.key.id


def read_client(aws: Aws, stage: Stage, key: ApiKey, typed: str | None) -> Client:
    plans = list_plans(aws, key.id)
    plan = next(iter(_covering(plans, stage)), None)
    usage = attempt(key_usage, aws, plan, key) if plan else None
    return Client(key, typed, plans, plan, usage)


class StagePlans:
    """Each is read only when it is asked for."""

    def __init__(self, aws: Aws, stage: Stage) -> None:
        self._aws, self._stage = aws, stage

    @cached_property
    def plans(self) -> list[UsagePlan] | Failure:
        return attempt(lambda: _covering(list_plans(self._aws), self._stage))

    @cached_property
    def exhausted(self) -> list[tuple[UsagePlan, KeyUsage]] | Failure:
        """The keys that have no quota left, today's busiest first."""
        if isinstance(self.plans, Failure):
            return self.plans
        metered, found = [plan for plan in self.plans if plan.quota], []
        readings = each(lambda plan: plan_usage(self._aws, plan), metered, 4)
        for plan, usages in zip(metered, readings, strict=True):
            if isinstance(usages, Failure):
                return usages
            found += [(plan, usage) for usage in usages if usage.exhausted]
        return sorted(found, key=lambda pair: -(pair[1].today or 0))


def _covering(plans: Sequence[UsagePlan], stage: Stage) -> list[UsagePlan]:
    return [plan for plan in plans if plan.stage(stage.api.id, stage.name)]
