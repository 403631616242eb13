"""What one environment remembers of the tenants it has refused.

Only refusals are remembered. Every admission is still a conditional write, so limits stay exact.
"""

import math
import threading
from collections import OrderedDict
from dataclasses import dataclass, replace

from .counters import TenantQuota
from .decision import Decision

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
