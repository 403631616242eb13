"""The common fixed-window row: `{tenant}#{operation}#{windowStart}`.

An operator steers it by ADDing to `used`: below zero for a grant, by `BLOCK_AMOUNT` for a block.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from . import wire

USED = "used"
TENANT = "tenant"
OPERATION = "operation"

BLOCK_AMOUNT = 10**12
"""Above any limit, and still exact in a JavaScript number."""

_KEY = re.compile(r"(.+#.+)#([0-9]{1,12})", re.DOTALL)


def window_bounds(now: float, window_seconds: int) -> tuple[int, int]:
    """The start and end of the window that holds `now`; windows are aligned to the epoch."""
    start = int(now // window_seconds) * window_seconds
    return start, start + window_seconds


def window_key(tenant: str, operation: str, start: int) -> str:
    return wire.counter_key(tenant, operation, str(start))


def window_labels(tenant: str, operation: str, end: int) -> dict[str, str | int]:
    """What to SET beside `used` on any write, so that the row expires and parses one way."""
    return {TENANT: tenant, OPERATION: operation, wire.EXPIRES_AT: end + wire.TTL_GRACE_SECONDS}


# A scan makes one of these for every row, and a frozen dataclass is slow to build.
@dataclass(slots=True)
class WindowRow:
    tenant: str
    operation: str
    start: int
    end: int | None
    """When the count resets; None if the row has no `expiresAt`."""
    used: int
    limit: int | None
    """None on rows written by other handlers, or ahead of time by an operator."""

    @property
    def key(self) -> str:
        return window_key(self.tenant, self.operation, self.start)

    @property
    def blocked(self) -> bool:
        # Half the amount is enough, so that a grant made before the block does not hide the block.
        return self.used >= BLOCK_AMOUNT // 2

    def is_current(self, now: float) -> bool:
        return self.start <= now and (self.end is None or now < self.end)

    def remaining(self, limit: int) -> int:
        return max(0, limit - self.used)


def parse_window(item: wire.Item, *, operations: Collection[str] = ()) -> WindowRow | None:
    """Read a fixed-window row, or return None if the item is something else.

    Rows from other handlers do not say which `#` ends the tenant. Known `operations` settle that;
    otherwise the last one does.
    """
    match = _KEY.fullmatch(wire.key_of(item))
    if match is None or USED not in item:
        return None
    expires_at = wire.integer(item, wire.EXPIRES_AT)
    return WindowRow(
        *_split(match[1], item, operations),
        start=int(match[2]),
        end=None if expires_at is None else expires_at - wire.TTL_GRACE_SECONDS,
        used=wire.integer(item, USED) or 0,
        limit=wire.integer(item, wire.LIMIT),
    )


def _split(names: str, item: wire.Item, operations: Collection[str]) -> tuple[str, str]:
    """Split "{tenant}#{operation}", where either name may itself hold a "#"."""
    tenant, _, operation = names.partition("#")
    if "#" not in operation:  # Nearly every row can be split in only one way.
        return tenant, operation
    splits = [
        (names[:at], names[at + 1 :]) for at in range(len(names) - 2, 0, -1) if names[at] == "#"
    ]
    stored = (wire.text(item, TENANT) or "", wire.text(item, OPERATION) or "")
    if stored in splits:
        return stored
    return next((split for split in splits if split[1] in operations), splits[0])
