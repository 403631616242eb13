"""The one place where the command, and the number in it, are chosen for each problem.

`status`, `why` and `audit` all come here, so they cannot disagree. Nothing here calls AWS. Where
a function gives several remedies, the best is first.

`keep` is for `audit`, whose fixes are meant to last: it adds --keep, so that the change does not
stay open. During an incident a change should stay open, for someone to undo afterwards.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.overview import Overview
from throttlectl.account.readings import CONCURRENCY, THROTTLES
from throttlectl.aws.functions import Pool
from throttlectl.aws.quotas import API_GATEWAY_RATE, LAMBDA_CONCURRENCY, Quota
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY
from throttlectl.changes.records import Change, Entry
from throttlectl.common.errors import Failure
from throttlectl.findings.finding import Remedy

if TYPE_CHECKING:
    from throttlectl.aws.apis import Stage, Throttle
    from throttlectl.aws.usage_plans import Counts, UsagePlan
    from throttlectl.limits.plans.usage import KeyUsage
    from throttlectl.limits.shedding.view import Shedding
    from throttlectl.limits.tenants.counter import Counter

_MARGIN = 1.3
"""A suggested limit is this many times the load."""
_ALWAYS_SPARE = 0.1
"""A larger cap may take this share of the unreserved pool. Beyond that it takes only what idles."""
_ROOM_TO_GROW = 1.25
_LEAST_REOPENING_RATE = 10


# Any limit


def take_back(aws: Aws, change: Change, function: str | None = None) -> Remedy:
    """For a limit that a change on record set. Overwriting it would bury the earlier value."""
    purpose = "Once the cause is fixed, take that change back."
    if function and change.stop and change.open_entries:
        return Remedy.of(aws, f"Once the cause is fixed, restore {function}.", "restore", function)
    if any(entry.step.setting.stops(entry.step.before) for entry in change.entries):
        # Anyone can write a record, so an undo that stops something is never offered.
        if change.stop:
            names = dict.fromkeys(entry.step.lane for entry in change.entries)
            return Remedy.of(aws, "Once the cause is fixed, finish the restore.", "restore", *names)
        look = "Undoing that change would stop something, so see what it did first."
        return Remedy.of(aws, look, "history", change.id)
    return Remedy.of(aws, purpose, "undo", change.id)


def wait_for_figures(aws: Aws, function: str) -> Remedy:
    """For throttles that may be over, since the metrics reach back to before a change."""
    purpose = f"These figures are partly from before {function} was changed. Watch them settle."
    return Remedy.of(aws, purpose, "tail")


# Functions and the pool


def for_full_pool(
    aws: Aws, users: Overview, victim: FunctionActivity | None = None, least_limit: float = 0
) -> list[Remedy]:
    """`users` holds the busiest functions, as `find_pool_users` and a search both give them.

    `victim` is a starved function worth protecting. `least_limit` is as for `raise_account_limit`.
    """
    pool = users.pool
    hog = users.largest_uncapped if victim else users.culprit
    is_hurting = victim or (users.totals.has(THROTTLES) and not users.pool_has_room)
    remedies = []
    if pool and hog and is_hurting:
        remedies += _rein_in(aws, pool, hog)
    elif hog:
        purpose = f"Nobody is starved yet. See what feeds {hog.name}."
        remedies.append(Remedy.of(aws, purpose, "concurrency show", hog.name))
    elif users.beyond(CONCURRENCY).unaccounted:
        purpose = "A function that CloudWatch does not list yet is using the pool. This finds it."
        remedies.append(Remedy.of(aws, purpose, "tail"))
    elif pool and pool.reserved > pool.unreserved:
        remedies.append(_list_reservations(aws, "Reservations claim most of the pool."))
    if pool is None:
        return remedies
    if victim and victim.needed and not (hog and hog.name == victim.name):
        cap = round_up(_MARGIN * victim.needed)
        if cap <= min(pool.reservable, pool.unreserved / 2):
            purpose = f"Give {victim.name} a reservation, which no other function can take."
            remedies.append(Remedy.of(aws, purpose, "concurrency set", victim.name, cap))
    return [*remedies, raise_account_limit(aws, pool, least_limit)]


def _rein_in(aws: Aws, pool: Pool, hog: FunctionActivity) -> list[Remedy]:
    """A kill never comes first: metrics cannot tell harmful work from too much good work."""
    kill = Remedy.of(aws, f"If {hog.name}'s work does harm, stop it.", "kill", hog.name)
    cap = _round_down(min(pool.reservable, (hog.running or 0) / 2))
    if not cap:
        look = f"No cap fits in this account. See what feeds {hog.name}, and slow that."
        return [Remedy.of(aws, look, "concurrency show", hog.name), kill]
    purpose = f"Cap {hog.name}, which frees the pool for the others."
    return [Remedy.of(aws, purpose, "concurrency set", hog.name, cap), kill]


def for_function_at_cap(
    aws: Aws,
    overview: Overview,
    name: str,
    cause: Entry | None = None,
    *,
    least: int = 0,
    keep: bool = False,
) -> list[Remedy]:
    """`overview` holds the function, as `look_at` and a search both give it.

    `cause` is the latest step on its reservation. `least` is the smallest new cap that will do.
    """
    function, pool = overview.function(name), overview.pool
    cap = function.reserved or 0
    remedies = []
    if cause and is_brake(cause, cap):
        remedies.append(take_back(aws, cause.change, name))

    # A cap hides how much is wanted, and a small step would soon be full again.
    wanted = max(2 * cap, round_up(_MARGIN * (function.needed or 0)), least)
    purpose = f"If what {name} calls can take more, raise its cap."
    if pool:
        idle = pool.unreserved if overview.pool_free is None else overview.pool_free
        spare = min(pool.reservable, int(max(idle, _ALWAYS_SPARE * pool.unreserved)))
        if not spare:
            look = _list_reservations(aws, "The account can reserve no more.")
            return [*remedies, look, raise_account_limit(aws, pool)]
        if wanted > cap + spare:
            purpose = f"{name} needs about {wanted:,}. If what it calls can take more, give it "
            purpose += "what the pool can spare."
            wanted = cap + spare
    return [*remedies, Remedy.of(aws, purpose, "concurrency set", name, wanted, keep=keep)]


def is_brake(cause: Entry, cap: int) -> bool:
    """Whether an open step lowered a function to this cap, so that its throttles are intended."""
    step = cause.step
    if cause not in cause.change.open_entries or step.after != cap:
        return False
    return cause.change.stop or step.before is None or step.before > cap


def for_stopped_function(
    aws: Aws, name: str, origin: Entry | Failure | None, keep: bool = False
) -> Remedy:
    """`origin` is the step on record that reserved 0, or why the record cannot be read."""
    if isinstance(origin, Failure):
        # Starting it blindly would lose its cap, and leave a kill's triggers paused.
        purpose = f"Who stopped {name} is unknown, since the record cannot be read. Look first."
        return Remedy.of(aws, purpose, "concurrency show", name)
    before = None
    if origin:
        change, before = origin.change, origin.step.before
        is_only_function = all(entry.step.lane == name for entry in change.entries)
        if origin.is_in_force or is_only_function:
            return take_back(aws, change, name)
    if before:
        purpose = f"If its owner agrees, give {name} the cap that it had."
        return Remedy.of(aws, purpose, "concurrency set", name, before, keep=keep)
    purpose = f"If its owner agrees, start {name} with no cap."
    return Remedy.of(aws, purpose, "concurrency unset", name, keep=keep)


def for_trigger_over_cap(aws: Aws, name: str, cap: int, queues: int, keep: bool = False) -> Remedy:
    """Setting a cap, even the same one, fits the function's queues within it."""
    least = LEAST_MAX_CONCURRENCY * queues
    purpose = "Fit the queues to the cap."
    if cap < least:
        purpose = f"Raise the cap to {least}, the least that its queues can keep to."
    return Remedy.of(aws, purpose, "concurrency set", name, max(cap, least), keep=keep)


def raise_account_limit(aws: Aws, pool: Pool, least: float = 0) -> Remedy:
    """Twice the limit, or more if the account is known to need at least `least`."""
    thousands = math.ceil(max(2 * pool.limit, _ROOM_TO_GROW * least, 1) / 1000)
    return _request_quota(aws, LAMBDA_CONCURRENCY, 1000 * thousands)


def _list_reservations(aws: Aws, because: str) -> Remedy:
    return Remedy.of(aws, f"{because} See who holds the reservations.", "concurrency list")


# API Gateway


def larger_throttle(old: "Throttle", load: float) -> "Throttle":
    """One that admits the load with room to spare, and twice the burst."""
    rate = _MARGIN * max(load, old.rate)
    if old.is_shut:
        rate = max(rate, _LEAST_REOPENING_RATE)
    return type(old)(round_up(rate), 2 * max(round_up(rate), old.burst))


def for_limiting_stage(aws: Aws, stage: "Stage", method: str | None, to: "Throttle") -> Remedy:
    """With no method, the stage's default is raised. Get `to` from `larger_throttle`."""
    purpose = "If the traffic is wanted, and the backend can take it, allow more."
    names = stage.api.handle, stage.name
    return Remedy.of(aws, purpose, "stage set", *names, method=method, **to.as_options)


def for_blocked_stage(
    aws: Aws, stage: "Stage", method: str | None, cause: Change | None = None, keep: bool = False
) -> Remedy:
    """With no method, it is the stage's default that is 0. `cause` is the change that set it."""
    if cause:
        return take_back(aws, cause)
    names = stage.api.handle, stage.name
    purpose = "If the 0 is a mistake, remove it."
    return Remedy.of(aws, purpose, "stage unset", *names, method=method, keep=keep)


def for_limiting_plan(
    aws: Aws, plan: "UsagePlan", where: Mapping[str, str], to: "Throttle"
) -> Remedy:
    """`where` is the stage and method, if the throttle is one method's, and else empty."""
    purpose = f"Raise it for every key in {plan.name} (`key move` changes one key)."
    return Remedy.of(aws, purpose, "plan set", plan.id, **where, **to.as_options)


def for_full_gateway(aws: Aws, to: "Throttle") -> Remedy:
    return _request_quota(aws, API_GATEWAY_RATE, int(to.rate))


def for_spent_quota(
    aws: Aws, plan: "UsagePlan", usage: "KeyUsage", counts: "Counts", now: float
) -> Remedy:
    grant = lasting_grant(plan, usage, counts, now)
    name = usage.key.label
    purpose = f"If its traffic is wanted, give {name} {grant:,} more, to last until the reset."
    if plan.quota and grant > plan.quota.limit:
        purpose += " That is more than its whole quota, so rule out a bug or a leak first."
    return Remedy.of(aws, purpose, "key grant", usage.key.id, grant, plan=plan.id)


def lasting_grant(plan: "UsagePlan", usage: "KeyUsage", counts: "Counts", now: float) -> int:
    """The smallest round grant that lasts until the reset, at the key's pace so far."""
    # `status` never needs these, and every import delays it.
    from throttlectl.aws.usage_plans import MOST_REQUESTS, Counts
    from throttlectl.limits.plans.usage import usage_of

    left = usage.remaining or 0
    for power in range(1, 9):
        for digit in (1, 2, 5):
            grant: int = digit * 10**power
            granted = Counts(counts.daily, left + grant)
            if not usage_of(usage.key, plan.quota, granted, now).will_run_out:
                return grant
    return MOST_REQUESTS - left


# Inside the handler


def for_shedding(aws: Aws, shedder: "Shedding") -> list[Remedy]:
    if shedder.policy.forced_share is not None:
        return [for_overridden_shedder(aws, shedder)]
    where = {"table": shedder.table, "name": shedder.name}
    look = "The shedder is protecting a slow dependency: mend that. See its latency."
    admit = "Or admit everyone regardless."
    return [
        Remedy.of(aws, look, "shed show", **where),
        Remedy.of(aws, admit, "shed set", observe=True, **where),
    ]


def for_overridden_shedder(aws: Aws, shedder: "Shedding", keep: bool = False) -> Remedy:
    purpose = "Once the overload is over, let latency decide again."
    where = {"table": shedder.table, "name": shedder.name}
    return Remedy.of(aws, purpose, "shed set", **where, enforce=True, share="auto", keep=keep)


def for_blocked_tenant(aws: Aws, counter: "Counter", options: Mapping[str, object]) -> Remedy:
    """`options` say which table and operation the counter is in."""
    return Remedy.of(aws, "Lift the block.", "tenant reset", counter.tenant, **options)


def for_tenant_at_limit(aws: Aws, counter: "Counter", options: Mapping[str, object]) -> Remedy:
    more = max(1, (counter.limit or 0) // 4)
    return Remedy.of(aws, f"Admit {more:,} more.", "tenant grant", counter.tenant, more, **options)


# Numbers


def round_up(number: float) -> int:
    """To two figures, since it is an estimate."""
    whole = max(1, math.ceil(round(number, 6)))
    step: int = 10 ** max(0, len(str(whole)) - 2)
    return math.ceil(whole / step) * step


def _round_down(number: float) -> int:
    """To one figure, so that people who ask a minute apart get the same number."""
    whole = int(number)
    step: int = 10 ** (len(str(whole)) - 1)
    return whole // step * step


def _request_quota(aws: Aws, quota: Quota, value: int) -> Remedy:
    service, code = quota
    return Remedy.of_aws_cli(
        aws,
        "Ask AWS to raise the account's limit, which can take hours or days.",
        "service-quotas request-service-quota-increase",
        service_code=service,
        quota_code=code,
        desired_value=value,
    )
