"""Remedies for functions and the account's pool."""

import math
from typing import TYPE_CHECKING

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.overview import Overview
from throttlectl.account.readings import CONCURRENCY, THROTTLES
from throttlectl.aws.functions import Pool
from throttlectl.aws.quotas import LAMBDA_CONCURRENCY
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY
from throttlectl.changes.records import Entry
from throttlectl.common.errors import Failure
from throttlectl.findings.finding import Remedy
from throttlectl.findings.remedies.changes import take_back
from throttlectl.findings.remedies.numbers import MARGIN, request_quota, round_down, round_up

if TYPE_CHECKING:
    pass

_ALWAYS_SPARE = 0.1
"""A larger cap may take this share of the unreserved pool. Beyond that it takes only what idles."""
_ROOM_TO_GROW = 1.25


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
        cap = round_up(MARGIN * victim.needed)
        if cap <= min(pool.reservable, pool.unreserved / 2):
            purpose = f"Give {victim.name} a reservation, which no other function can take."
            remedies.append(Remedy.of(aws, purpose, "concurrency set", victim.name, cap))
    return [*remedies, raise_account_limit(aws, pool, least_limit)]


def _rein_in(aws: Aws, pool: Pool, hog: FunctionActivity) -> list[Remedy]:
    """A kill never comes first: metrics cannot tell harmful work from too much good work."""
    kill = Remedy.of(aws, f"If {hog.name}'s work does harm, stop it.", "kill", hog.name)
    cap = round_down(min(pool.reservable, (hog.running or 0) / 2))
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
    wanted = max(2 * cap, round_up(MARGIN * (function.needed or 0)), least)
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
    return request_quota(aws, LAMBDA_CONCURRENCY, 1000 * thousands)


def _list_reservations(aws: Aws, because: str) -> Remedy:
    return Remedy.of(aws, f"{because} See who holds the reservations.", "concurrency list")
