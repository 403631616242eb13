"""What one environment remembers of the tenants it has refused.

Only refusals are remembered. Every admission is still a conditional write, so limits stay exact.
"""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace

from .counters import TenantQuota
from .decision import Decision

REMEMBER_SECONDS = 1.0
MAX_REMEMBERED = 2000
"""Of refusals, and of blocks. Past it the oldest is forgotten, which costs a call to the table."""


@dataclass
class Refusal:
    decision: Decision
    retry_at: float
    """When the table would next admit the tenant, unless an operator steps in."""

    def repeated_at(self, now: float) -> Decision:
        wait = max(1, math.ceil(self.retry_at - now))
        return replace(self.decision, decided_at=now, retry_after=wait)


@dataclass
class _Recent:
    refusal: Refusal
    repeats: int = 0

    def is_recent(self, now: float) -> bool:
        # A thread may have read the clock just before the one that was refused did.
        return abs(now - self.refusal.decision.decided_at) < REMEMBER_SECONDS


class RecentRefusals:
    """The last second's refusals. As each is forgotten, `on_repeats` gets its number of repeats."""

    def __init__(self, on_repeats: Callable[[Decision, int], None]) -> None:
        self._on_repeats = on_repeats
        self._lock = threading.Lock()
        self._recent: OrderedDict[TenantQuota, _Recent] = OrderedDict()

    def repeat(self, quota: TenantQuota, now: float) -> Decision | None:
        """The same refusal again, if it still stands."""
        with self._lock:
            # Any request does the tidying, since a refused tenant may never come back.
            while self._recent and not self._recent[self._oldest].is_recent(now):
                self._forget(self._oldest)
            recent = self._recent.get(quota)
            if recent is None or not recent.is_recent(now) or now >= recent.refusal.retry_at:
                return None
            recent.repeats += 1
            return recent.refusal.repeated_at(now)

    def remember(self, quota: TenantQuota, refusal: Refusal) -> None:
        with self._lock:
            self._forget(quota)
            self._recent[quota] = _Recent(refusal)
            if len(self._recent) > MAX_REMEMBERED:
                self._forget(self._oldest)

    def forget(self, quota: TenantQuota) -> None:
        with self._lock:
            self._forget(quota)

    @property
    def _oldest(self) -> TenantQuota:
        return next(iter(self._recent))

    def _forget(self, quota: TenantQuota) -> None:
        recent = self._recent.pop(quota, None)
        if recent and recent.repeats:
            self._on_repeats(recent.refusal.decision, recent.repeats)


class SeenBlocks:
    """Blocks, kept for when the table fails. A flood of other refusals cannot push them out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks: OrderedDict[TenantQuota, Refusal] = OrderedDict()

    def learn(self, quota: TenantQuota, block: Refusal | None) -> None:
        """Take in what the table has just said: a block, or that there is none."""
        with self._lock:
            self._blocks.pop(_whatever_the_limit(quota), None)
            if block:
                self._blocks[_whatever_the_limit(quota)] = block
            if len(self._blocks) > MAX_REMEMBERED:
                self._blocks.popitem(last=False)

    def in_force(self, quota: TenantQuota, now: float) -> Refusal | None:
        block = self._blocks.get(_whatever_the_limit(quota))
        return block if block and now < block.retry_at else None


def _whatever_the_limit(quota: TenantQuota) -> TenantQuota:
    return replace(quota, limit=0)
