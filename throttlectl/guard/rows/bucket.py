"""The token-bucket row: `{tenant}#{operation}#bucket`, with `%` and `#` in the names escaped.

The bucket holds `limit` tokens and refills in `windowSeconds`. An operator steers it in two ways:

- ADD to `tokens`. Tokens above the limit stay until they are spent, and a debt is paid off by the
  refill. Either ends when the row lapses (`lapses_at`), so an ADD to a lapsed row has no effect.
  On a row that no handler has written yet, `tokens` counts on top of a full bucket.
- SET `blockedUntil` (epoch seconds), raising `expiresAt` to at least `TTL_GRACE_SECONDS` past it.
"""

from dataclasses import dataclass
from decimal import Decimal

from . import wire

TOKENS = "tokens"
LAST_REFILL = "lastRefill"
WINDOW_SECONDS = "windowSeconds"
BLOCKED_UNTIL = "blockedUntil"

_SUFFIX = "bucket"


def bucket_key(tenant: str, operation: str) -> str:
    return wire.counter_key(_escape(tenant), _escape(operation), _SUFFIX)


def instant(now: float) -> Decimal:
    """Epoch seconds to the millisecond, as `lastRefill` stores them."""
    return Decimal(f"{now:.3f}")


def refill(tokens: Decimal, elapsed: Decimal, limit: int, window_seconds: int) -> Decimal:
    """Tokens after `elapsed` seconds. Refilling stops at the limit but never removes a grant."""
    earned = round(max(elapsed, Decimal(0)) * limit / window_seconds, 9)
    return max(tokens, min(Decimal(limit), tokens + earned))


@dataclass(frozen=True)
class BucketRow:
    tenant: str
    operation: str
    tokens: Decimal | None = None
    """The tokens as stored, before any refill. `available` gives the number now."""
    last_refill: Decimal | None = None
    limit: int | None = None
    window_seconds: int | None = None
    blocked_until: float | None = None
    lapses_at: int | None = None
    """From then on the row counts as absent, whether or not TTL has deleted it."""

    @property
    def key(self) -> str:
        return bucket_key(self.tenant, self.operation)

    def is_blocked(self, now: float) -> bool:
        return self.blocked_until is not None and now < self.blocked_until

    def has_lapsed(self, now: float) -> bool:
        return self.lapses_at is not None and now >= self.lapses_at

    def available(self, now: float, limit: int, window_seconds: int) -> Decimal:
        """Tokens in the bucket at `now`, leaving any block aside. Negative for a debt."""
        if self.tokens is None or self.has_lapsed(now):
            return Decimal(limit)
        if self.last_refill is None:
            return limit + self.tokens
        # A lowered limit shrinks the bucket at once; only what was above the old one is a grant.
        old_limit = limit if self.limit is None else self.limit
        tokens = min(self.tokens, limit + max(self.tokens - old_limit, Decimal(0)))
        return refill(tokens, instant(now) - self.last_refill, limit, window_seconds)

    def remaining(self, now: float, limit: int, window_seconds: int) -> int:
        """Requests that would be admitted at `now`."""
        if self.is_blocked(now):
            return 0
        return max(0, int(self.available(now, limit, window_seconds)))

    def holds_at(self, wanted: int, now: float, limit: int, window_seconds: int) -> float:
        """When `wanted` tokens can be spent: 1 for the next request, `limit` for a full bucket."""
        missing = max(0.0, float(wanted - self.available(now, limit, window_seconds)))
        # A limit of 0 never refills; a window from now is when to ask again.
        moment = now + (missing * window_seconds / limit if limit else window_seconds)
        if self.lapses_at is not None and now < self.lapses_at:
            moment = min(moment, self.lapses_at)
        return max(moment, self.blocked_until or 0)


def parse_bucket(item: wire.Item) -> BucketRow | None:
    """Read a token-bucket row, or return None if the item is something else."""
    parts = wire.key_of(item).split("#")
    if len(parts) != 3 or parts[2] != _SUFFIX or not all(parts):
        return None
    expires_at = wire.integer(item, wire.EXPIRES_AT)
    return BucketRow(
        tenant=_unescape(parts[0]),
        operation=_unescape(parts[1]),
        tokens=wire.number(item, TOKENS),
        last_refill=wire.number(item, LAST_REFILL),
        limit=wire.integer(item, wire.LIMIT),
        window_seconds=wire.integer(item, WINDOW_SECONDS),
        blocked_until=wire.real(item, BLOCKED_UNTIL),
        lapses_at=None if expires_at is None else expires_at - wire.TTL_GRACE_SECONDS,
    )


def _escape(name: str) -> str:
    return name.replace("%", "%25").replace("#", "%23")


def _unescape(name: str) -> str:
    return name.replace("%23", "#").replace("%25", "%")
