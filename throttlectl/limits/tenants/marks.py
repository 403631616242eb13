"""An adjustment leaves a mark in the row, in the same write: `throttlectl:STEP_ID`.

The mark keeps a retry from applying twice, and tells after a crash whether the write landed. An
undo does what the mark says, and removes the mark. The undo takes only the row's address from the
change's record, so a forged record can at most take back an adjustment that throttlectl really
made.
"""

import json
from dataclasses import astuple, dataclass
from decimal import Decimal

from throttlectl.aws.counters import Update
from throttlectl.common.errors import Failure
from throttlectl.guard.rows import BLOCK_AMOUNT, Item, RowError, wire
from throttlectl.limits.tenants.counter import split_count

PREFIX = "throttlectl:"


def number(item: Item, attribute: str | None) -> Decimal | None:
    try:
        return wire.number(item, attribute) if attribute else None
    except RowError:
        raise Failure(f"The row's {attribute} is not a number. Check the layout.") from None


@dataclass(frozen=True)
class Mark:
    until: float | None
    """When the adjustment stops mattering, after which a later write may clear the mark."""
    count: str | None = None
    amount: str = "0"
    """What was added to the attribute `count`."""
    end: str | None = None
    end_was: str | None = None
    end_set: str | None = None
    """What the attribute `end` held before and after. A handler that starts afresh changes it."""

    def encode(self) -> str:
        return json.dumps(astuple(self), separators=(",", ":"))

    @property
    def _is_block(self) -> bool:
        return Decimal(self.amount) > 0 and split_count(int(Decimal(self.amount)))[1]

    def is_in_force(self, item: Item) -> bool:
        """Whether the adjustment still counts.

        A row that is used again keeps its marks after its count has started afresh.
        """
        held = split_count(int(number(item, self.count) or 0))[1]
        if self._is_block:
            return held
        if self._end_is_ours(item):
            return True
        # The end has moved. A grant or a reset still counts if a later block is what moved it.
        return held and abs(Decimal(self.amount)) < BLOCK_AMOUNT // 2

    def reversal(self, item: Item) -> Update:
        update = Update()
        if self.count:
            update.add[self.count] = -Decimal(self.amount)
            if self._is_block:
                update.require.append((self.count, ">=", Decimal(BLOCK_AMOUNT // 2)))
        if self.end:
            update.require.append((self.end, "=", number(item, self.end)))
            if self._end_is_ours(item):
                update.assign[self.end] = None if self.end_was is None else Decimal(self.end_was)
        return update

    def _end_is_ours(self, item: Item) -> bool:
        return self.end_set is None or number(item, self.end) == Decimal(self.end_set)


def read_mark(item: Item, attribute: str) -> Mark | None:
    try:
        return Mark(*json.loads(item[attribute]["S"]))
    except (KeyError, TypeError, ValueError):
        return None


def lapsed_marks(item: Item, now: float) -> list[str]:
    marks = {name: read_mark(item, name) for name in item if name.startswith(PREFIX)}
    return [name for name, mark in marks.items() if mark and mark.until and mark.until <= now]
