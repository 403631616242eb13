"""Who is using the account's concurrency. A runaway with no cap may show no throttle at all."""

from dataclasses import replace

from throttlectl.account import series
from throttlectl.account.activity import activity_of
from throttlectl.account.fleet import reservations
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview, Remainder
from throttlectl.account.readings import CONCURRENCY, Readings
from throttlectl.account.scan import CHEAP_TO_LIST, Scan, listed_functions, scan
from throttlectl.aws.session import Aws

_MOST_USERS = 10
_NOTICEABLE_SHARE = 0.1


def find_pool_users(account: Account, overview: Overview) -> Overview:
    """The same moment, with the account's busiest functions in place of the overview's own.

    CloudWatch bills one metric for each function that ran in the last three hours.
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
    return replace(overview, functions=users, remainders={CONCURRENCY: remainder})


def unaccounted(running: float | None, found: float) -> float:
    """The functions' peaks add up to at least the account's, unless a function is missing."""
    shortfall = (running or 0) - found
    return shortfall if shortfall > max(1, _NOTICEABLE_SHARE * (running or 0)) else 0


def _scan_listed(aws: Aws, now: float) -> Scan:
    return scan(aws, CONCURRENCY, listed_functions(aws, CONCURRENCY), now)
