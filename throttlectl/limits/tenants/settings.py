"""A tenant's count in a window, and the tokens and the block of the guard's bucket."""

from dataclasses import dataclass
from decimal import Decimal

from throttlectl.aws.counters import Update
from throttlectl.changes.change_set import Step
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.guard import rows
from throttlectl.guard.rows import Item
from throttlectl.guard.rows.bucket import instant
from throttlectl.limits.tenants.adjustment import LATEST, RowAdjustment
from throttlectl.limits.tenants.counter import split_count
from throttlectl.limits.tenants.layouts import NEVER
from throttlectl.limits.tenants.marks import Mark, number
from throttlectl.limits.tenants.wording import clock

_BUSY_SECONDS = 2


@dataclass(frozen=True)
class _Count(RowAdjustment):
    count: str
    expires: str | None
    """The names of two attributes."""
    ceiling: int | None
    """The limit, if whatever is counted past it was refused."""

    def show(self, value: int) -> str:
        used, held = split_count(value)
        if held:
            return "blocked"
        return f"{used:,} used" if used >= 0 else f"{-used:,} extra"

    def stops(self, value: int) -> bool:
        return bool(split_count(value)[1])

    def move(self, item: Item, step: Step) -> tuple[Update, int]:
        """The update of a live count, and what it adds."""
        count = self._stored(item)
        if self.action == "block":
            return Update({self.count: Decimal(rows.BLOCK_AMOUNT)}), rows.BLOCK_AMOUNT
        if split_count(count)[1] and not split_count(step.before)[1]:
            raise Overtaken("Someone blocked it")
        update = Update()
        if self.action == "reset":
            # Two resets at once must not leave the tenant with twice its limit.
            if count < step.before:
                raise Overtaken("Someone lowered it")
            update.require.append((self.count, ">=", Decimal(step.before)))
        if self.ceiling is None:
            amount = step.after - step.before
        else:
            amount = step.after - min(step.before, self.ceiling)
            if count >= self.ceiling:
                # Refusals go on being counted until the write lands, and must not eat the gain.
                update.assign[self.count] = Decimal(self.ceiling + amount)
                update.require.append((self.count, ">=", Decimal(count)))
                return update, self.ceiling + amount - count
            if self.count in item:
                update.require.append((self.count, "<", Decimal(self.ceiling)))
        update.add[self.count] = Decimal(amount)
        return update, amount

    def _stored(self, item: Item) -> int:
        return int(number(item, self.count) or 0)


@dataclass(frozen=True)
class WindowCount(_Count):
    """A row for each window."""

    kind = "tenants.window"

    expiry: int
    """What `expires` gets, if the row has none yet."""
    labelled: bool
    """It is the common layout, whose rows may say where the tenant's name ends."""

    def value(self, item: Item, now: float) -> int:
        return self._stored(item)

    def plan(self, item: Item, step: Step, now: float) -> tuple[Update, Mark]:
        update, amount = self.move(item, step)
        if self.labelled and not item:
            labels = rows.window_labels(self.tenant, self.operation, int(self.ends or 0))
            update.assign |= {n: v if isinstance(v, str) else Decimal(v) for n, v in labels.items()}
        elif self.expires and self.expires not in item:
            update.assign[self.expires] = Decimal(self.expiry)
        return update, Mark(step.expires_at, self.count, str(amount))


@dataclass(frozen=True)
class FirstUseCount(_Count):
    """One row, whose window the handler starts afresh once it finds `expires` passed."""

    kind = "tenants.first-use"

    ticks_a_second: int
    grace_seconds: int
    moves_end: bool
    """The window is to end at `ends`, whenever it ends now."""

    def value(self, item: Item, now: float) -> int:
        return self._stored(item) if self._is_live(item, now) else 0

    def plan(self, item: Item, step: Step, now: float) -> tuple[Update, Mark]:
        assert self.expires
        found, is_live = number(item, self.expires), self._is_live(item, now)
        planned = self._ticks(self.ends) if self.ends else Decimal(NEVER)
        if not self.moves_end and (found is None or abs(found - planned) >= 1 or not is_live):
            raise Overtaken("Its window changed")
        if is_live:
            update, amount = self.move(item, step)
        else:
            amount = rows.BLOCK_AMOUNT if self.action == "block" else step.after - step.before
            update = Update(assign={self.count: Decimal(amount)})
        was = end = found
        if self.moves_end:
            end = planned
        if self.action == "reset" and split_count(step.before)[1]:
            # The block may have drawn the window out, so let the next request start a new one.
            end = self._ticks(now - 1)
        if not is_live:
            # Undoing a block ends the window that it began. One begun by a grant holds real use.
            was = (found or self._ticks(now - 1)) if self.action == "block" else end
        update.assign[self.expires] = end
        update.require.append((self.expires, "=", found))
        return update, Mark(
            step.expires_at, self.count, str(amount), self.expires, str(was), str(end)
        )

    def _is_live(self, item: Item, now: float) -> bool:
        end = number(item, self.expires)
        return self.count in item and end is not None and (end == NEVER or end > self._ticks(now))

    def _ticks(self, epoch: float) -> Decimal:
        return instant(epoch + self.grace_seconds) * self.ticks_a_second


@dataclass(frozen=True)
class _Bucket(RowAdjustment):
    def parse(self, item: Item) -> rows.BucketRow:
        try:
            return rows.parse_bucket(item) or rows.BucketRow(self.tenant, self.operation)
        except rows.RowError as error:
            raise Failure(f"{error}.") from None

    def outlast(self, item: Item, now: float) -> Update:
        """Keep the row until `ends`, without bringing back what a lapsed one held."""
        row, update = self.parse(item), Update()
        if not item or row.has_lapsed(now):
            update.assign = {rows.TOKENS: None, rows.LAST_REFILL: None}
            update.require.append((rows.EXPIRES_AT, "=", number(item, rows.EXPIRES_AT)))
        if (row.lapses_at or 0) < (self.ends or 0):
            update.assign[rows.EXPIRES_AT] = Decimal(int(self.ends or 0) + rows.TTL_GRACE_SECONDS)
        return update


@dataclass(frozen=True)
class BucketTokens(_Bucket):
    kind = "tenants.tokens"

    limit: int
    window_seconds: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 <= self.limit < LATEST and 0 < self.window_seconds < LATEST):
            raise ValueError("no bucket has that size")

    def show(self, value: int) -> str:
        return f"{value:,} left"

    def value(self, item: Item, now: float) -> int:
        return int(self.parse(item).available(now, self.limit, self.window_seconds))

    def plan(self, item: Item, step: Step, now: float) -> tuple[Update, Mark]:
        row, update = self.parse(item), self.outlast(item, now)
        available = row.available(now, self.limit, self.window_seconds)
        gain = Decimal(step.after - step.before)
        if self.action == "reset":
            gain = max(Decimal(0), min(gain, self.limit - available))
            if row.tokens is not None:
                update.require.append((rows.TOKENS, "<", row.tokens + max(gain, Decimal(1))))
        if rows.TOKENS in update.assign:
            update.assign[rows.TOKENS] = gain
        else:
            update.add[rows.TOKENS] = gain
            # Refilling stops at the limit, so store what was earned, or it would swallow the gain.
            # A busy bucket has just been refilled, and would win every race to do it again.
            if row.tokens is not None and now - float(row.last_refill or now) > _BUSY_SECONDS:
                update.add[rows.TOKENS] += available - row.tokens
                update.assign[rows.LAST_REFILL] = instant(now)
                update.require.append((rows.LAST_REFILL, "=", row.last_refill))
        return update, Mark(step.expires_at, rows.TOKENS, str(gain))


@dataclass(frozen=True)
class BucketBlock(_Bucket):
    """Its value is when the block ends, or 0."""

    kind = "tenants.bucket-block"

    @property
    def label(self) -> str:
        return f"{self.tenant} {self.operation}"

    def accepts(self, value: int) -> bool:
        return 0 <= value < LATEST

    def stops(self, value: int) -> bool:
        return bool(value)

    def show(self, value: int) -> str:
        return f"blocked until {clock(value)}" if value else "not blocked"

    def value(self, item: Item, now: float) -> int:
        row = self.parse(item)
        return int(row.blocked_until or 0) if row.is_blocked(now) else 0

    def plan(self, item: Item, step: Step, now: float) -> tuple[Update, Mark]:
        was, until = number(item, rows.BLOCKED_UNTIL), Decimal(step.after or int(now))
        if self.value(item, now) not in (0, step.before):
            raise Overtaken("Someone blocked it")
        update = self.outlast(item, now)
        update.assign[rows.BLOCKED_UNTIL] = until
        update.require.append((rows.BLOCKED_UNTIL, "=", was))
        before = None if was is None else str(was)
        return update, Mark(
            step.expires_at, end=rows.BLOCKED_UNTIL, end_was=before, end_set=str(until)
        )
