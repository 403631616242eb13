"""An adjustment leaves a mark in the row, in the same write: `throttlectl:STEP_ID`.

The mark keeps a retry from applying twice, and tells after a crash whether the write landed. An
undo does what the mark says, and removes the mark. The undo takes only the row's address from the
change's record, so a forged record can at most take back an adjustment that throttlectl really
made.
"""

import json
from dataclasses import astuple, dataclass, replace
from decimal import Decimal

from throttlectl.aws.counters import Update
from throttlectl.common.errors import Failure
from throttlectl.guard.rows import BLOCK_AMOUNT, Item, RowError, wire
from throttlectl.limits.tenants.counter import split_count

PREFIX = "throttlectl:"
LIFTED = ":lifted"
"""Ends the name of a note beside a block's mark. The note's `end` names the reset's mark."""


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

    @property
    def _lifts_block(self) -> bool:
        return Decimal(self.amount) < -BLOCK_AMOUNT // 2

    def _saved_end_of(self, earlier: "Mark") -> bool:
        """Whether taking this back would restore the end that `earlier` set."""
        if None in (self.end_was, earlier.end_set) or self.end != earlier.end:
            return False
        return (
            Decimal(self.end_was or 0)
            == Decimal(earlier.end_set or 0)
            != Decimal(self.end_set or 0)
        )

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
    return [name for name, mark in _marks(item).items() if mark.until and mark.until <= now]


def explain_whole_count(item: Item, attribute: str) -> bool:
    """Whether the count is only what operators added, so that no handler has counted here."""
    added = sum(Decimal(mark.amount) for mark in _marks(item).values() if mark.count == attribute)
    return added == number(item, attribute)


def standing_mark(item: Item, step_id: str) -> Mark | None:
    """The step's mark, if the row has it and the adjustment still counts."""
    mark = read_mark(item, PREFIX + step_id)
    if mark and mark.is_in_force(item) and not _lifter(item, PREFIX + step_id):
        return mark
    return None


def notes_of_lifting(item: Item, name: str, mark: Mark) -> dict[str, Mark]:
    """Notes on the blocks that this new mark lifts, so that a later block cannot pass for them."""
    if not mark._lifts_block:
        return {}
    return {
        other + LIFTED: Mark(block.until, end=name)
        for other, block in _marks(item).items()
        if block._is_block and not _lifter(item, other)
    }


def _lifter(item: Item, name: str) -> str | None:
    """The mark of the reset that lifted this block, unless that reset has been undone."""
    note = read_mark(item, name + LIFTED)
    return note.end if note and note.end in item else None


def without_block(item: Item, step_id: str) -> dict[str, Mark]:
    """The later marks whose undo would bring back this step's block, rewritten so as not to.

    A reset that lifts a block remembers it, and so does a longer block. Once the block itself has
    been undone, nothing on record would explain its return.
    """
    others = _marks(item)
    block = others.pop(PREFIX + step_id, None)
    if block is None or (block.count and not block._is_block):
        return {}
    rewritten = {
        name: replace(mark, end_was=block.end_was)
        for name, mark in others.items()
        if mark._saved_end_of(block)
    }
    if block.count and not standing_mark(item, step_id):
        # A reset may have left no note, and then any that lifted a block will do.
        likeliest_first = [_lifter(item, PREFIX + step_id) or "", *rewritten, *sorted(others)]
        lifters = [n for n in likeliest_first if n in others and others[n]._lifts_block]
        for name in lifters[:1]:
            mark = rewritten.get(name, others[name])
            rewritten[name] = replace(mark, amount=str(Decimal(mark.amount) + BLOCK_AMOUNT))
    return rewritten


def _marks(item: Item) -> dict[str, Mark]:
    found = {name: read_mark(item, name) for name in item if name.startswith(PREFIX)}
    return {name: mark for name, mark in found.items() if mark}
