"""Who is using the account's concurrency. A runaway with no cap may show no throttle at all."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account import series
from throttlectl.account.activity import FunctionActivity, activity_of
from throttlectl.account.cap_bounds import cap_bounds
from throttlectl.account.fleet import SMALL_ACCOUNT, reservations
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview, Remainder
from throttlectl.account.pool_holders import pool_holders
from throttlectl.account.readings import CONCURRENCY, Readings
from throttlectl.account.scan import CHEAP_TO_LIST, Scan, listed_functions, scan
from throttlectl.account.usual import peaks_until_now
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn

_MOST_USERS = 10
_ASKED_IN_A_HURRY = 5
_NOTICEABLE_SHARE = 0.1


def find_pool_users(account: Account, overview: Overview) -> Overview:
    """The same moment, with the account's busiest functions in place of the overview's own.

    CloudWatch bills one metric for each function that ran in the last three hours. The result
    has been through `explain_pool`, so `pool_words(result)` names whatever else holds the pool.
    """
    window, running = overview.window, overview.totals.level(CONCURRENCY)
    found = account.ask("the pool's users", _scan_listed, window.now).get()
    is_small = overview.pool is not None and overview.pool.function_count <= CHEAP_TO_LIST
    if is_small and unaccounted(running, sum(found.recent.values())):
        every_name = {function.name for function in account.functions().get()}
        unlisted = tuple(sorted(every_name - found.names))
        found |= account.ask("the pool's users", scan, CONCURRENCY, unlisted, window.now).get()

    names = found.ranked()[:_MOST_USERS]
    users = []
    for name, reserved in reservations(account, names).items():
        # A scan reads one long period, which starts where "now" does.
        peak = {series.now_start(window.now): found.recent[name]}
        users.append(activity_of(name, Readings(window, {CONCURRENCY: peak}), reserved))
    missing = unaccounted(running, sum(found.recent.values()))
    remainder = Remainder(amount=missing, unaccounted=missing)
    among_users = replace(overview, functions=users, remainders={CONCURRENCY: remainder})
    return explain_pool(account, among_users, overview.starved)


def explain_pool(
    account: Account, users: Overview, victims: Sequence[FunctionActivity], hurry: bool = False
) -> Overview:
    """`users`, with what advice on a full pool rests on. `pool_words` says who holds it.

    If much is held without running, every reservation is read. In a `hurry` that is done only in
    a small account, and few functions are asked for their provisioned concurrency.
    """
    hog, pool, now = users.largest_uncapped, users.pool, users.window.now
    if pool is None:
        return users
    reading_peaks = spawn(attempt, peaks_until_now, account, [each.name for each in victims], now)
    if hog:
        users = replace(users, hog_bounds=cap_bounds(account, hog.name, now))
    elif users.claim_gap or pool.reserved > pool.unreserved:
        if not hurry:
            users = replace(users, holders=pool_holders(account, users.held))
        elif pool.function_count <= SMALL_ACCOUNT:
            users = replace(users, holders=pool_holders(account, users.held, _ASKED_IN_A_HURRY))
    peaks = reading_peaks.result()
    return users if isinstance(peaks, Failure) else replace(users, victim_peaks=peaks)


def pool_words(users: Overview) -> str:
    """Sentences that name what holds the pool, other than a function that runs in this region."""
    sentences = []
    if users.holders:
        sentences.append(users.holders.sentence)
    elif users.claim_gap:
        sentences.append(
            f"{users.claim_gap:,.0f} of the pool is neither reserved nor running: "
            "probably provisioned concurrency."
        )
    elif users.pool and users.pool.reserved > users.pool.unreserved:
        sentences.append(f"{users.pool.reserved:,} of the pool is reserved or provisioned.")
    for user in users.users_elsewhere[:1]:
        sentences.append(
            f"{user.name} runs {user.running:,.0f} here, as an edge replica or a deleted function."
        )
    return " ".join(sentences)


def unaccounted(running: float | None, found: float) -> float:
    """The functions' peaks add up to at least the account's, unless a function is missing."""
    shortfall = (running or 0) - found
    return shortfall if shortfall > max(1, _NOTICEABLE_SHARE * (running or 0)) else 0


def _scan_listed(aws: Aws, now: float) -> Scan:
    return scan(aws, CONCURRENCY, listed_functions(aws, CONCURRENCY), now)
