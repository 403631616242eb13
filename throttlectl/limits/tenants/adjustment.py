"""What every write to a counter's row has in common: one conditional update that leaves a mark."""

import json
import math
import time
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Self

from throttlectl.aws import counters
from throttlectl.aws.counters import Update
from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import Step
from throttlectl.changes.setting import Adjustment, AlreadySo, Mode
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.guard.rows import Item
from throttlectl.limits.tenants.description import check_table_name
from throttlectl.limits.tenants.marks import (
    LIFTED,
    PREFIX,
    Mark,
    lapsed_marks,
    notes_of_lifting,
    standing_mark,
    without_block,
)
from throttlectl.limits.tenants.wording import clock

Action = Literal["grant", "reset", "block"]

LATEST = 2**37
_ATTEMPTS = 8


class ValueWithRow(int):
    """A live value that remembers its row, so that looking for a mark costs no further call."""

    item: Item


class _OnlyMarksChange(int):
    """The value after an undo that leaves the count alone, and must still be written."""


@dataclass(frozen=True)
class RowAdjustment(Adjustment[int]):
    """A change to one counter's row. Each subclass works out the update for its kind of row."""

    table: str
    row: str
    """The key, as JSON in DynamoDB's format."""
    tenant: str
    operation: str
    action: Action
    ends: float | None

    value_type = int

    def __post_init__(self) -> None:
        parts = self.key.values() if isinstance(self.key, dict) else ()
        is_key = 1 <= len(parts) <= 2 and all(_is_key_part(part) for part in parts)
        check_table_name(self.table)
        if not (is_key and 0 <= (self.ends or 0) < LATEST):
            raise ValueError("it names no row of a table")

    @abstractmethod
    def value(self, item: Item, now: float) -> int: ...

    @abstractmethod
    def plan(self, item: Item, step: Step, now: float) -> tuple[Update, Mark]:
        """The write that applies `step` to the row as it now is, and how to take it back."""

    @property
    def key(self) -> Item:
        key: Item = json.loads(self.row)
        return key

    @property
    def resource(self) -> str:
        return self.table

    @property
    def label(self) -> str:
        until = f"until {clock(self.ends)}" if self.ends else ""
        return " ".join(filter(None, [self.tenant, self.operation, until]))

    @property
    def lane(self) -> str:
        return f"{self.table} {self.row}"

    @property
    def batch(self) -> Hashable:
        return self.kind, self.table, tuple(self.key)

    def read(self, aws: Aws) -> int:
        return self.read_batch(aws, [self])[0]

    @classmethod
    def read_batch(cls, aws: Aws, settings: Sequence[Self]) -> list[int]:
        items = counters.get_items(aws, settings[0].table, [setting.key for setting in settings])
        values: list[int] = []
        for setting, item in zip(settings, items, strict=True):
            value = ValueWithRow(setting.value(item or {}, time.time()))
            value.item = item or {}
            values.append(value)
        return values

    def write(self, aws: Aws, step: Step) -> None:
        live = self.read(aws)
        if step.undoes and self.landed(aws, step, live):
            raise AlreadySo
        for _ in range(_ATTEMPTS):
            if self.landed(aws, step, live):
                return
            _check_in_time(step)
            if counters.update_item(aws, self.table, self.key, self._update(_row(live), step)):
                # The window may have ended while the write was on its way.
                if not step.undoes:
                    _check_in_time(step)
                return
            try:
                live = self.read(aws)
            except AwsError as error:
                # The condition may have failed because our own write landed and its reply was lost.
                error.maybe_applied = True
                raise
        if not self.landed(aws, step, live):
            raise Failure("Its row kept changing under the write. Run the command again.")

    def landed(self, aws: Aws, step: Step, live: int) -> bool:
        if step.undoes:
            item, undone = _row(live), step.undoes[0]
            return not (standing_mark(item, undone) or without_block(item, undone))
        return PREFIX + step.id in _row(live)

    def reverse(self, step: Step, live: int) -> int:
        mark = standing_mark(_row(live), step.id)
        if mark is None:
            return _OnlyMarksChange(live) if without_block(_row(live), step.id) else live
        if mark.count:
            # Part of a token counts as one, or its undo would seem to have nothing to write.
            return live - math.ceil(Decimal(mark.amount))
        until = int(Decimal(mark.end_was or 0))
        return until if until > time.time() else 0

    def same(self, one: int, other: int) -> bool:
        return one == other and not isinstance(other, _OnlyMarksChange)

    def _undo(self, item: Item, step_id: str) -> Update:
        mark = standing_mark(item, step_id)
        update = mark.reversal(item) if mark else Update()
        update.assign |= dict.fromkeys([PREFIX + step_id, PREFIX + step_id + LIFTED])
        update.require.append((PREFIX + step_id, "=", item[PREFIX + step_id]["S"]))
        for name, later in without_block(item, step_id).items():
            update.assign[name] = later.encode()
            update.require.append((name, "=", item[name]["S"]))
        return update

    def _update(self, item: Item, step: Step) -> Update:
        if step.undoes:
            return self._undo(item, step.undoes[0])
        now = time.time()
        update, mark = self.plan(item, step, now)
        for name, note in notes_of_lifting(item, PREFIX + step.id, mark).items():
            update.assign[name] = note.encode()
        update.assign |= dict.fromkeys(lapsed_marks(item, now))
        update.assign[PREFIX + step.id] = mark.encode()
        update.require.append((PREFIX + step.id, "=", None))
        return update


def _row(live: int) -> Item:
    assert isinstance(live, ValueWithRow)
    return live.item


def _check_in_time(step: Step) -> None:
    """A write to a window that has ended would succeed, and do nothing."""
    if step.expires_at is None or time.time() < step.expires_at:
        return
    # A block's step is optional when the next window's step carries it on.
    if step.undoes or step.mode is Mode.OPTIONAL:
        raise AlreadySo
    raise Overtaken("Its window ended")


def _is_key_part(part: object) -> bool:
    return (
        isinstance(part, dict)
        and list(part) in (["S"], ["N"])
        and all(isinstance(text, str) for text in part.values())
    )
