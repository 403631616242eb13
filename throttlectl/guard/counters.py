"""The limiter's two algorithms. Each admits a request only through a conditional write."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from .rows import bucket, window, wire
from .table import GuardTable, TableError

# Each lost race lets about half of the waiting callers through, so this is far from reached
# at the 1,000 writes a second that one row can take.
_BUCKET_ATTEMPTS = 20

_TAKE_TOKEN = (
    "#tokens >= :one AND #lastRefill > :oneTokenAgo"
    " AND #limit = :limit AND #windowSeconds = :windowSeconds"
)
_NOT_BLOCKED = "(attribute_not_exists(#blockedUntil) OR #blockedUntil <= :now)"


@dataclass(frozen=True)
class TenantQuota:
    tenant: str
    operation: str
    limit: int
    window_seconds: int

    def __post_init__(self) -> None:
        if not isinstance(self.tenant, str) or not isinstance(self.operation, str):
            raise ValueError(
                f"tenant and operation must be strings; got {self.tenant!r} and {self.operation!r}"
            )
        for name, value, least, most in (
            ("limit", self.limit, 0, window.BLOCK_AMOUNT // 10),
            ("window_seconds", self.window_seconds, 1, 10 * 366 * 86_400),
        ):
            if type(value) is not int or not least <= value <= most:
                raise ValueError(f"{name} must be an int from {least} to {most}; got {value!r}")


@dataclass(frozen=True)
class CountResult:
    allowed: bool
    remaining: int
    reset_at: float
    retry_at: float
    blocked: bool


def key_of_window(quota: TenantQuota, now: float) -> str:
    start, _ = window.window_bounds(now, quota.window_seconds)
    return window.window_key(quota.tenant, quota.operation, start)


def key_of_bucket(quota: TenantQuota, now: float) -> str:
    return bucket.bucket_key(quota.tenant, quota.operation)


def count_in_window(table: GuardTable, key: str, quota: TenantQuota, now: float) -> CountResult:
    _, end = window.window_bounds(now, quota.window_seconds)
    labels = {wire.LIMIT: quota.limit, **window.window_labels(quota.tenant, quota.operation, end)}
    add = _assign(labels) + " ADD #used :amount"
    has_room = "#used < :limit"
    if quota.limit > 0:
        has_room = f"attribute_not_exists(#used) OR {has_room}"

    allowed, item = table.update(key, add, has_room, {**labels, "amount": 1})
    row = window.parse_window(item)
    if not allowed and (row is None or row.limit != quota.limit):
        # A refusal writes nothing, so operators would go on seeing an old limit, or none.
        with suppress(TableError):
            stale = "attribute_not_exists(#limit) OR #limit <> :limit"
            table.update(key, add, stale, {**labels, "amount": 0})
    return CountResult(
        allowed,
        remaining=row.remaining(quota.limit) if row else 0,
        reset_at=end,
        retry_at=end,
        blocked=row is not None and row.blocked,
    )


def count_in_bucket(table: GuardTable, key: str, quota: TenantQuota, now: float) -> CountResult:
    """Take a token: in one write if less than one has been earned since the last refill, else two.

    `now` stays fixed while we try, so a refill by any later caller lets our plain write through.
    """
    size = quota.limit, quota.window_seconds
    moment = bucket.instant(now)
    # The time to earn one token is rounded down to the millisecond, so none is earned in less.
    token_seconds = Decimal(quota.window_seconds * 1000 // max(quota.limit, 1) or 1) / 1000
    values = {
        "one": 1,
        "minusOne": -1,
        "now": now,
        "oneTokenAgo": moment - token_seconds,
        wire.LIMIT: quota.limit,
        bucket.WINDOW_SECONDS: quota.window_seconds,
    }
    for _ in range(_BUCKET_ATTEMPTS):
        allowed, item = table.update(
            key, "ADD #tokens :minusOne", f"{_TAKE_TOKEN} AND {_NOT_BLOCKED}", values
        )
        row = _bucket_row(item, quota)
        if not allowed and row.remaining(now, *size) > 0:
            allowed, item = _refill(table, quota, item, now, take=1)
            row = _bucket_row(item, quota)
            if not allowed and row.remaining(now, *size) > 0:
                continue  # Another caller changed the row first, and tokens are left.
        if not allowed and (row.limit, row.window_seconds) != size:
            # A refusal writes nothing, so operators would go on seeing the old limit.
            with suppress(TableError):
                _refill(table, quota, item, now, take=0)
        return CountResult(
            allowed,
            remaining=row.remaining(now, *size),
            reset_at=row.holds_at(quota.limit, now, *size),
            retry_at=row.holds_at(1, now, *size),
            blocked=row.is_blocked(now),
        )
    raise TableError("RowContention", hot_row=True)


def _refill(
    table: GuardTable, quota: TenantQuota, seen: wire.Item, now: float, *, take: int
) -> tuple[bool, wire.Item]:
    """Store the refilled bucket, unless anyone has touched the row since it was `seen`."""
    row = _bucket_row(seen, quota)
    # Plain writes can follow for up to a window, and the bucket is full a window after them.
    lapses_at = max(int(now) + 1 + 2 * quota.window_seconds, row.lapses_at or 0)
    stored = {
        bucket.TOKENS: row.available(now, quota.limit, quota.window_seconds) - take,
        bucket.LAST_REFILL: max(bucket.instant(now), row.last_refill or 0),
        wire.LIMIT: quota.limit,
        bucket.WINDOW_SECONDS: quota.window_seconds,
        wire.EXPIRES_AT: lapses_at + wire.TTL_GRACE_SECONDS,
    }
    watched = (bucket.TOKENS, bucket.LAST_REFILL, bucket.BLOCKED_UNTIL, wire.EXPIRES_AT)
    unchanged = " AND ".join(
        f"#{name} = :seen{name}" if name in seen else f"attribute_not_exists(#{name})"
        for name in watched
    )
    before = {f"seen{name}": wire.number(seen, name) for name in watched}
    return table.update(row.key, _assign(stored), unchanged, stored | before)


def _bucket_row(item: wire.Item, quota: TenantQuota) -> bucket.BucketRow:
    return bucket.parse_bucket(item) or bucket.BucketRow(quota.tenant, quota.operation)


def _assign(values: wire.Item) -> str:
    return "SET " + ", ".join(f"#{name} = :{name}" for name in values)
