"""One tenant's count for one operation, whatever the layout of its row."""

import math
from dataclasses import dataclass
from typing import Literal

from throttlectl.guard.rows import BLOCK_AMOUNT, Item
from throttlectl.limits.tenants.description import Style

State = Literal["blocked", "at limit", "doubtful", "near limit", "ok", "unknown"]

MOST_REQUESTS = BLOCK_AMOUNT // 100
"""The largest limit or grant: far enough below a block never to pass for one."""

_NEAR = 0.8


def split_count(count: int) -> tuple[int, bool]:
    """A stored count as the requests in it, and whether a block was added to them."""
    blocks = max(0, round(count / BLOCK_AMOUNT))
    return count - blocks * BLOCK_AMOUNT, blocks > 0


@dataclass(slots=True)
class Counter:
    tenant: str
    operation: str
    """Empty if the layout has no operations."""
    style: Style
    key: Item
    used: int | None = 0
    """The requests counted. Below zero after a grant, and None for a bucket of unknown size."""
    limit: int | None = None
    limit_source: str | None = None
    """"row", "--limit", "tier NAME" or "operation"."""
    limit_is_disproved: bool = False
    """The row has admitted more requests than `limit`, which came from outside the row."""
    window_seconds: int | None = None
    starts_at: int | None = None
    resets_at: float | None = None
    """When the whole limit is back. None if it never is, or for a bucket of unknown size."""
    stored: int = 0
    """The count with any block in it; for a bucket, the tokens that it holds now."""
    held: bool = False
    """An operator has blocked this counter."""
    held_until: float | None = None
    lapses_at: float | None = None
    """When the row stops counting, or None if it never does."""
    kept_seconds: int | None = None
    """From the window's start to the row's expiry, if its length must be worked out from that."""
    rival_window_seconds: int | None = None
    """Another window that its row would fit, if no other row settles which."""
    limit_unit_is_assumed: bool = False
    """The stored limit was taken to be in the count's units, and may be in whole tokens."""
    row: Item | None = None
    """Kept while that is so, to be read again if another row settles the unit."""
    is_from_handler: bool = True
    """False for a row that holds only operators' changes, which shows nothing about handlers."""

    @property
    def end_is_unknown(self) -> bool:
        """Its window may be running still, or may be over."""
        return self.style == "fixed-window" and self.resets_at is None

    @property
    def name(self) -> str:
        return f"{self.tenant} on {self.operation}" if self.operation else self.tenant

    @property
    def remaining(self) -> int | None:
        if self.end_is_unknown:
            return None
        if self.held:
            return 0
        return None if self.limit is None or self.used is None else max(0, self.limit - self.used)

    @property
    def is_refusing(self) -> bool:
        return self.remaining == 0

    @property
    def state(self) -> State:
        if self.end_is_unknown:
            return "unknown"
        if self.held or (self.is_refusing and self.resets_at is None):
            return "blocked"
        if self.remaining is None:
            return "unknown"
        if self.is_refusing:
            return "doubtful" if self.limit_is_disproved else "at limit"
        return "near limit" if self._share >= _NEAR else "ok"

    @property
    def urgency(self) -> tuple[bool, float, int]:
        """A sort key that puts the worst counter last."""
        return self.state == "blocked", self._share, self.used or 0

    @property
    def _share(self) -> float:
        if self.limit is None or self.used is None:
            # Unknown is not healthy: it ranks just below those known to be near their limit.
            return math.nextafter(_NEAR, 0)
        return 1.0 if self.is_refusing else self.used / max(self.limit, 1)

    def is_current(self, now: float) -> bool:
        return not self.is_coming(now) and (self.lapses_at is None or now < self.lapses_at)

    def is_coming(self, now: float) -> bool:
        return self.starts_at is not None and now < self.starts_at
