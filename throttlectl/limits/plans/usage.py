"""Each key's use of a plan this period, and whether its quota will last."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from throttlectl.account.model import Account
from throttlectl.aws.api_keys import ApiKey, KeyName, list_keys, list_plan_keys
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import Counts, Quota, UsagePlan, get_counts
from throttlectl.limits.plans.periods import Period, day_of, midnight, period_on

_HOUR = 3600
_DAY = 86400


@dataclass(frozen=True)
class KeyUsage:
    """A plan with no quota has no period: `used` then covers the calendar month."""

    key: KeyName
    used: int | None
    """None if AWS did not count, as in a plan with no quota."""
    today: int | None
    remaining: int | None
    """None if the plan has no quota. It includes grants."""
    resets_at: float | None
    """An estimate."""
    runs_out_at: float | None = None
    """At its present pace, if that is before the reset. None once it has run out."""

    @property
    def enabled(self) -> bool | None:
        """None if it was not read: a plan's list of keys does not say."""
        return self.key.enabled if isinstance(self.key, ApiKey) else None

    @property
    def exhausted(self) -> bool:
        return self.remaining == 0

    @property
    def will_run_out(self) -> bool:
        return self.runs_out_at is not None


def current_period(quota: Quota | None, now: float) -> Period:
    return period_on(day_of(now), *((quota.period, quota.offset) if quota else ("MONTH", 0)))


def plan_usage(
    account: Account, plan: UsagePlan, on_key: Callable[[], None] = lambda: None
) -> list[KeyUsage]:
    """Every key of the plan, nearest to exhaustion first. Two calls for each 500 keys."""
    now = account.now
    period = current_period(plan.quota, now)
    with sweeping():
        counting = account.gateway.counts(plan.id, period.first_day, day_of(now))
        keys = []
        for key in list_plan_keys(account.aws, plan.id):
            keys.append(key)
            on_key()
    counts = counting.get()
    return sorted(
        (usage_of(key, plan.quota, counts.get(key.id), now) for key in keys), key=_urgency
    )


def with_states(aws: Aws, usages: Sequence[KeyUsage]) -> list[KeyUsage]:
    """Learn which keys are disabled, at up to one call for each 500 keys of the region."""
    unread, states = {usage.key.id for usage in usages}, {}
    with sweeping():
        keys = list_keys(aws)
        while unread and (key := next(keys, None)):
            unread.discard(key.id)
            states[key.id] = key.enabled
    return [_with_state(usage, states.get(usage.key.id)) for usage in usages]


def _with_state(usage: KeyUsage, enabled: bool | None) -> KeyUsage:
    if enabled is None:
        return usage
    # The name stays the plan's: only that listing shows whether it holds the key's value.
    key = ApiKey(usage.key.id, usage.key.name, enabled)
    return replace(usage, key=key, runs_out_at=usage.runs_out_at if enabled else None)


def key_usage(aws: Aws, plan: UsagePlan, key: KeyName) -> KeyUsage:
    """One call, never remembered: a grant reads this again just before it writes."""
    now = time.time()
    period = current_period(plan.quota, now)
    counts = get_counts(aws, plan.id, period.first_day, day_of(now), key.id)
    usage = usage_of(key, plan.quota, counts.get(key.id), now)
    return _with_state(usage, usage.enabled)


def usage_of(key: KeyName, quota: Quota | None, counts: Counts | None, now: float) -> KeyUsage:
    if quota is None:
        # AWS counts nothing without a quota: it gives 0 for a key that had traffic.
        if counts is None or not any(counts.daily):
            return KeyUsage(key, None, None, None, None)
        return KeyUsage(key, sum(counts.daily), counts.daily[-1], None, None)
    period = current_period(quota, now)
    # AWS leaves out a key that has drawn nothing from its quota.
    counts = counts or Counts([0], quota.limit)
    remaining, pace = max(0, counts.remaining), _pace(counts, quota, period, now)
    ends_at = now + remaining / pace if remaining and pace else math.inf
    return KeyUsage(
        key,
        sum(counts.daily),
        counts.daily[-1],
        remaining,
        period.resets_at,
        ends_at if ends_at < period.resets_at else None,
    )


def _pace(counts: Counts, quota: Quota, period: Period, now: float) -> float:
    """Requests a second: over the period or since yesterday began, whichever is more."""
    # With no least time to average over, one job early in a period would look like a flood.
    shortest = _HOUR if quota.period == "DAY" else _DAY
    recent_start = max(period.starts_at, midnight(day_of(now)) - _DAY)
    return max(
        sum(counts.daily) / max(shortest, now - period.starts_at),
        sum(counts.daily[-2:]) / max(shortest, now - recent_start),
    )


def _urgency(usage: KeyUsage) -> tuple[int, int, str]:
    return usage.remaining or 0, -(usage.used or 0), usage.key.label
