"""The key in question and its plan or, with no key, the plans that cover the stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.api_keys import ApiKey
from throttlectl.aws.apis import Stage
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.usage_plans import Counts, UsagePlan
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each
from throttlectl.limits.plans.periods import day_of
from throttlectl.limits.plans.usage import KeyUsage, current_period, usage_of

_WORKERS = 4


@dataclass(frozen=True)
class Client:
    key: ApiKey
    typed: str | None
    """None if nobody named the key: it is the one that the access log shows refused most."""
    plans: Sequence[UsagePlan]
    plan: UsagePlan | None
    """The one that covers the stage."""
    usage: KeyUsage | Failure | None

    @property
    def was_named(self) -> bool:
        return self.typed is not None

    @property
    def handle(self) -> str:
        """Names are not unique, so a command gets the name only if that has just found the key."""
        return self.key.label if self.typed == self.key.name else self.key.id


def read_client(account: Account, stage: Stage, key: ApiKey, typed: str | None) -> Client:
    plans = account.gateway.plans(key.id).get()
    plan = next(iter(_covering(plans, stage)), None)
    if plan is None:
        return Client(key, typed, plans, None, None)
    counts = period_counts(account, plan, key.id).outcome()
    if isinstance(counts, Failure):
        return Client(key, typed, plans, plan, counts)
    usage = usage_of(key, plan.quota, counts.get(key.id), account.now)
    return Client(key, typed, plans, plan, usage)


def period_counts(account: Account, plan: UsagePlan, key_id: str | None) -> Fact[dict[str, Counts]]:
    """What one key, or every key, has used of the plan since its quota was last reset."""
    first_day = current_period(plan.quota, account.now).first_day
    return account.gateway.counts(plan.id, first_day, day_of(account.now), key_id)


class StagePlans:
    """The plans that cover a stage, and their spent keys. Each is read only when asked for."""

    def __init__(self, account: Account, stage: Stage) -> None:
        self._account, self._stage = account, stage

    @cached_property
    def plans(self) -> list[UsagePlan] | Failure:
        return attempt(lambda: _covering(self._account.gateway.plans().get(), self._stage))

    @cached_property
    def exhausted(self) -> list[tuple[UsagePlan, KeyUsage]] | Failure:
        """The keys that have no quota left, today's busiest first."""
        if isinstance(self.plans, Failure):
            return self.plans
        metered = [plan for plan in self.plans if plan.quota]
        found = []
        for plan, usages in zip(metered, each(self._usages, metered, _WORKERS), strict=True):
            if isinstance(usages, Failure):
                return usages
            found += [(plan, usage) for usage in usages if usage.exhausted]
        return sorted(found, key=lambda pair: (-(pair[1].today or 0), pair[1].key.label))

    def _usages(self, plan: UsagePlan) -> list[KeyUsage]:
        account = self._account
        with sweeping():
            counting, listing = (
                period_counts(account, plan, None),
                account.gateway.plan_keys(plan.id),
            )
        counts = counting.get()
        return [usage_of(key, plan.quota, counts.get(key.id), account.now) for key in listing.get()]


def _covering(plans: Sequence[UsagePlan], stage: Stage) -> list[UsagePlan]:
    return [plan for plan in plans if plan.stage(stage.api.id, stage.name)]
