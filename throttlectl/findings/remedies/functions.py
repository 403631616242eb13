"""Remedies for one function's cap, and for the account's limit."""

import math

from throttlectl.account.overview import Overview
from throttlectl.aws.functions import Pool
from throttlectl.aws.quotas import LAMBDA_CONCURRENCY
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY
from throttlectl.changes.records import Entry
from throttlectl.common.errors import Failure
from throttlectl.findings.finding import Remedy
from throttlectl.findings.remedies.changes import take_back
from throttlectl.findings.remedies.numbers import MARGIN, request_quota, round_up

_ALWAYS_SPARE = 0.1
"""A larger cap may take this share of the unreserved pool. Beyond that it takes only what idles."""
_ROOM_TO_GROW = 1.25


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
    purpose = f"If the services that {name} calls can take more, raise its cap."
    if pool:
        idle = pool.unreserved if overview.pool_free is None else overview.pool_free
        spare = min(pool.reservable, int(max(idle, _ALWAYS_SPARE * pool.unreserved)))
        if not spare:
            look = list_reservations(aws, "The account can reserve no more.")
            return [*remedies, look, raise_account_limit(aws, pool)]
        if wanted > cap + spare:
            purpose = f"{name} needs about {wanted:,}. If what it calls can take more, give it "
            purpose += "what the pool can spare."
            wanted = cap + spare
        if wanted - cap > idle:
            purpose += " The pool is full, so this takes from functions that have no cap."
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


def list_reservations(aws: Aws, because: str) -> Remedy:
    return Remedy.of(aws, f"{because} See who holds the reservations.", "concurrency list")
