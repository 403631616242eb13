"""Remedies for the account's pool, when it is full or filling."""

from collections.abc import Sequence

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.cap_bounds import CapBounds
from throttlectl.account.overview import Overview
from throttlectl.account.pool_holders import NOTICEABLE_SHARE
from throttlectl.account.readings import CONCURRENCY, THROTTLES
from throttlectl.aws.functions import Pool
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY, MOST_MAX_CONCURRENCY
from throttlectl.changes.change_set import Step
from throttlectl.changes.records import Change
from throttlectl.findings.finding import Remedy
from throttlectl.findings.remedies.changes import take_back
from throttlectl.findings.remedies.functions import list_reservations, raise_account_limit
from throttlectl.findings.remedies.numbers import MARGIN, round_down, round_up
from throttlectl.limits.functions.settings import Provisioned, Reservation

_MOST_FOR_A_VICTIM = 2 / 3
"""Of the unreserved pool. A larger reservation would starve the other functions in their turn."""


def for_full_pool(
    aws: Aws,
    users: Overview,
    victim: FunctionActivity | None = None,
    least_limit: float = 0,
    changes: Sequence[Change] = (),
) -> list[Remedy]:
    """`users` holds the busiest functions, and has been through `explain_pool`.

    `victim` is a starved function worth protecting. `least_limit` is as for `raise_account_limit`.
    `changes` are the open ones, oldest first, of which one may be the cause.
    """
    pool = users.pool
    hog = users.largest_uncapped if victim else users.culprit
    is_hurting = victim or (users.totals.has(THROTTLES) and not users.pool_has_room)
    remedies = []
    if pool and is_hurting:
        remedies += _undo_cause(aws, pool, hog, changes)
    if pool and hog and is_hurting:
        remedies += _rein_in(aws, pool, hog, users.hog_bounds)
    elif hog:
        purpose = f"Nobody is starved yet. See what feeds {hog.name}."
        remedies.append(Remedy.of(aws, purpose, "concurrency show", hog.name))
    elif users.beyond(CONCURRENCY).unaccounted and not users.is_mostly_held:
        purpose = "A function that CloudWatch does not list yet is using the pool. This finds it."
        remedies.append(Remedy.of(aws, purpose, "tail"))
    elif pool and (users.claim_gap or pool.reserved > pool.unreserved):
        remedies += _free_what_is_held(aws, users, victim)
    if pool is None:
        return remedies
    if victim and not (hog and hog.name == victim.name):
        remedies += _protect(aws, pool, users, victim)
    return [*remedies, raise_account_limit(aws, pool, least_limit)]


def below_usual(cap: int, bounds: CapBounds) -> str:
    """A sentence to follow the purpose of a cap that ordinary work may meet, or nothing."""
    if bounds.is_peak_unknown:
        return " Its usual peak could not be read, and may be higher."
    if bounds.usual_peak and cap < bounds.usual_peak:
        return f" That is below its usual peak of {bounds.usual_peak:,.0f}, so undo it afterwards."
    return ""


def pace_queues(aws: Aws, name: str, total: int, bounds: CapBounds) -> Remedy | None:
    """Hold the function's queues to about `total` between them, if that would slow any."""
    if not bounds.queues:
        return None
    each = min(MOST_MAX_CONCURRENCY, max(LEAST_MAX_CONCURRENCY, total // len(bounds.queues)))
    maxima = [queue.max_concurrency for queue in bounds.queues]
    # The command sets every queue, so it must not raise one that is held lower.
    each = min([each, *filter(None, maxima)])
    if all(maximum == each for maximum in maxima):
        return None
    purpose = f"No cap fits in this account, so limit how much its queues drive {name}."
    purpose += below_usual(each * len(maxima), bounds)
    return Remedy.of(aws, purpose, "trigger set", name, max_concurrency=each)


def _rein_in(aws: Aws, pool: Pool, hog: FunctionActivity, bounds: CapBounds) -> list[Remedy]:
    """A kill never comes first: metrics cannot tell harmful work from too much good work."""
    name, running = hog.name, hog.running or 0
    cap = max(bounds.least, round_down(min(pool.reservable, running / 2)))
    if cap <= pool.reservable and cap < running:
        purpose = f"Cap {name}, which frees the pool for the others.{below_usual(cap, bounds)}"
        first = Remedy.of(aws, purpose, "concurrency set", name, cap)
    else:
        look = f"No cap fits in this account. See what feeds {name}, and slow that."
        pace = pace_queues(aws, name, round_down(running / 2), bounds)
        first = pace or Remedy.of(aws, look, "concurrency show", name)
    if running <= (bounds.usual_peak or 0):
        return [first]  # It does no more than on other days, so it is no runaway.
    return [first, Remedy.of(aws, f"If {name}'s work does harm, stop it.", "kill", name)]


def _free_what_is_held(aws: Aws, users: Overview, victim: FunctionActivity | None) -> list[Remedy]:
    holders = users.holders
    if holders and holders.provisioned and holders.largest_first[0].qualifier:
        largest = holders.largest_first[0]
        alias = f"{largest.function}:{largest.qualifier}"
        purpose = f"If {alias} can bear more cold starts, give half of that back."
        return [Remedy.of(aws, purpose, "concurrency provision", alias, largest.amount // 2)]
    if holders and not holders.unexplained:
        return [list_reservations(aws, "Reservations claim most of the pool.")]
    if victim and (holders is None or holders.is_cut_short):
        return [Remedy.of(aws, "This finds what holds it.", "why", function=victim.name)]
    return [Remedy.of(aws, "See what holds it.", "concurrency list")]


def _protect(aws: Aws, pool: Pool, users: Overview, victim: FunctionActivity) -> list[Remedy]:
    """A reservation is also a cap, so one sized on a quiet hour would throttle the next day."""
    peak = users.victim_peaks.get(victim.name)
    if not (peak and victim.needed):
        return []
    cap = round_up(MARGIN * max(peak, victim.needed))
    room = pool.unreserved - users.claim_gap
    if cap > min(room - pool.floor, _MOST_FOR_A_VICTIM * room):
        return []
    purpose = (
        f"Reserve {cap:,} for {victim.name}, which no other function can take. It is also a cap: "
        f"its peak in 14 days was {peak:,.0f}."
    )
    return [Remedy.of(aws, purpose, "concurrency set", victim.name, cap)]


def _undo_cause(
    aws: Aws, pool: Pool, hog: FunctionActivity | None, changes: Sequence[Change]
) -> list[Remedy]:
    for change in reversed(changes):
        steps = [entry.step for entry in change.open_entries if not entry.covered_by]
        if hog:
            is_cause = any(_unleashed(step, hog, pool) for step in steps)
        else:
            is_cause = any(_took_much(step, pool) for step in steps)
        remedy = take_back(aws, change)
        if is_cause and remedy.words == "undo":
            purpose = f"The open change `{change.title}` led to this. Take it back."
            return [Remedy.of(aws, purpose, "undo", change.id)]
    return []


def _unleashed(step: Step, hog: FunctionActivity, pool: Pool) -> bool:
    """Whether it removed a cap from the pool's top user, which would still fit."""
    is_its_cap = step.setting == Reservation(hog.name)
    return is_its_cap and step.after is None and 0 < (step.before or 0) <= pool.reservable


def _took_much(step: Step, pool: Pool) -> bool:
    """A first cap may be a brake on a runaway, so its undo is never offered."""
    is_raise = isinstance(step.setting, Reservation) and step.before
    if not (is_raise or isinstance(step.setting, Provisioned)):
        return False
    return bool((step.after or 0) - (step.before or 0) > NOTICEABLE_SHARE * pool.limit)
