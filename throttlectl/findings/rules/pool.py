"""The account's concurrency."""

import math
from collections.abc import Iterator

from throttlectl.aws.functions import Pool
from throttlectl.aws.quotas import quota_increase_command
from throttlectl.common.text import span
from throttlectl.findings.findings import Finding
from throttlectl.findings.section import AuditSection
from throttlectl.findings.snapshot import Snapshot
from throttlectl.limits.alarms.needs import POOL

_ROOM_TO_GROW = 1.25


def pool_claimed(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    pool, limits = snapshot.pool, settings.thresholds
    if pool is None or not pool.limit:
        return
    # Reservations are claimed whether or not anything runs and reports a metric.
    claimed = max(snapshot.claimed or 0, pool.reserved)
    if (percent := 100 * claimed / pool.limit) >= limits.pool_warning:
        yield Finding(
            "pool-claimed",
            "critical" if percent >= limits.pool_critical else "warning",
            POOL,
            round(percent, 1),
            f"Claimed concurrency reached {claimed:,.0f} of {pool.limit:,} ({int(percent)}%) in "
            f"the last {span(limits.look_back)}; {pool.reserved:,} is reserved now. At 100%, "
            "every function without a reservation throttles. Rule out a runaway before you ask "
            "for more.",
            ask_for_more(snapshot, pool, 100 * claimed / limits.pool_warning),
        )


def pool_reserved(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    pool, least = snapshot.pool, settings.thresholds.pool_left
    # A new account can reserve nothing, which is no finding.
    if pool and pool.reserved and 100 * pool.reservable < least * pool.limit:
        yield Finding(
            "pool-reserved",
            "warning",
            POOL,
            pool.reservable,
            f"Only {pool.reservable:,} more can be reserved: {pool.reserved:,} of {pool.limit:,} "
            f"is, and AWS keeps {pool.floor:,} back. A new cap may be refused.",
            ask_for_more(snapshot, pool, 100 * (pool.reserved + pool.floor) / max(1, 100 - least)),
        )


def ask_for_more(snapshot: Snapshot, pool: Pool, least: float) -> str:
    thousands = math.ceil(_ROOM_TO_GROW * max(least, pool.limit) / 1000)
    return quota_increase_command(snapshot.aws, 1000 * thousands)
