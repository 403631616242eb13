"""The account's concurrency."""

from collections.abc import Iterator

from throttlectl.account.overview import look_at
from throttlectl.account.pool_users import explain_pool, find_pool_users, pool_words
from throttlectl.aws.functions import Pool
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt
from throttlectl.common.text import span
from throttlectl.findings import metrics, remedies
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.registry import checks
from throttlectl.limits.alarms.needs import POOL


@checks("pool-claimed")
def pool_claimed(evidence: Evidence) -> Iterator[Finding]:
    peak = metrics.claimed_peak(evidence)
    pool, limits = evidence.pool, evidence.thresholds
    if pool is None or not pool.limit:
        return
    # Reservations are claimed whether or not anything runs and reports a metric.
    claimed = max(peak or 0, pool.reserved)
    percent = 100 * claimed / pool.limit
    if percent >= limits.pool_warning:
        advice, fixes = _relieve_pool(evidence, pool, 100 * claimed / limits.pool_warning)
        yield Finding(
            "pool-claimed",
            "critical" if percent >= limits.pool_critical else "warning",
            POOL,
            f"Claimed concurrency reached {claimed:,.0f} of {pool.limit:,} ({int(percent)}%) in "
            f"the last {span(limits.look_back)}; {pool.reserved:,} is reserved now. At 100%, "
            f"every function without a reservation throttles. {advice}",
            fixes,
            round(percent, 1),
        )


@checks("pool-reserved")
def pool_reserved(evidence: Evidence) -> Iterator[Finding]:
    pool, least = evidence.pool, evidence.thresholds.pool_left
    # A new account can reserve nothing, which is no finding.
    if pool and pool.reserved and 100 * pool.reservable < least * pool.limit:
        least_limit = 100 * (pool.reserved + pool.floor) / max(1, 100 - least)
        yield Finding(
            "pool-reserved",
            "warning",
            POOL,
            f"Only {pool.reservable:,} more can be reserved: {pool.reserved:,} of {pool.limit:,} "
            f"is, and AWS keeps {pool.floor:,} back. A new cap may be refused.",
            [remedies.raise_account_limit(evidence.aws, pool, least_limit)],
            pool.reservable,
        )


def _relieve_pool(evidence: Evidence, pool: Pool, least_limit: float) -> tuple[str, list[Remedy]]:
    """If something is filling the pool at this moment, the advice is what `status` gives."""
    advice = "Rule out a runaway before you ask for more."
    ask_for_more = [remedies.raise_account_limit(evidence.aws, pool, least_limit)]
    present = look_at(evidence.account, [], evidence.now)
    if present.under_pressure:
        users = attempt(find_pool_users, evidence.account, present)
    else:
        users = explain_pool(evidence.account, present, [])
    if isinstance(users, Failure):
        evidence.note_unread("who uses the pool", users)
        return advice, ask_for_more
    if users.holders and users.holders.problem:
        evidence.note_unread("what holds the pool", users.holders.problem)
    changes = [change for change in evidence.changes if change.open_entries]
    fixes = remedies.for_full_pool(evidence.aws, users, least_limit=least_limit, changes=changes)
    if hog := users.largest_uncapped:
        return f"{hog.name} has no cap, and is filling the pool now.", fixes
    is_provisioned = users.holders and users.holders.provisioned
    return pool_words(users) or advice, fixes if is_provisioned else ask_for_more
