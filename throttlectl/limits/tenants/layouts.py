"""How each kind of table spells its counters: rows to counters, and counters to keys."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

from throttlectl.common.errors import UsageError
from throttlectl.guard import rows
from throttlectl.guard.rows import Item, wire
from throttlectl.guard.rows.window import TENANT
from throttlectl.limits.tenants import key_templates, marks
from throttlectl.limits.tenants.counter import Counter, split_count
from throttlectl.limits.tenants.description import Columns, CounterTable, Style

NEVER = -1

COMMON = Columns(
    "fixed-window",
    {rows.KEY: "{tenant}#{operation}#{start}"},
    rows.USED,
    rows.EXPIRES_AT,
    rows.TTL_GRACE_SECONDS,
)
FLEXIBLE = Columns(
    "first-use", {"key": "{operation}:{tenant}"}, "points", "expire", counts_refusals=True
)
# Epoch seconds outside these are in another unit.
_EARLIEST, _LATEST = 10**8, 2**35
_USUAL_WINDOWS = (60, 300, 900, 3600, 86_400)
_LONGEST_KEPT_SECONDS = 11 * 366 * 86_400


class Layout:
    """Any layout that `Columns` can describe."""

    def __init__(
        self,
        table: CounterTable,
        columns: Columns,
        key_types: dict[str, str],
        more_operations: Iterable[str],
    ) -> None:
        self.table = table
        self.columns = columns
        self._key_types = key_types
        self._operations = {*table.operations, *more_operations}
        longest_first = sorted(self._operations, key=len, reverse=True)
        # Known operations settle where a name ends, if it holds the key's separator.
        choices = ["|".join(map(re.escape, longest_first))] if longest_first else []
        self._patterns = [
            key_templates.key_pattern(columns.key, each) for each in [*choices, ".+?"]
        ]
        self._date_format = key_templates.date_format(columns.key)
        self.limits_are_whole = False
        """Some row has shown that this table stores a bucket's size in whole tokens."""

    @property
    def has_operations(self) -> bool:
        return any("{operation}" in template for template in self.columns.key.values())

    @property
    def styles(self) -> list[Style]:
        """The kinds of row that this layout can hold."""
        return [self.columns.style]

    def named_style(self, operation: str) -> Style | None:
        """How the file or --algorithm says that the operation is counted."""
        style = self.columns.style if self.table.columns else self.table.operation(operation).style
        return style if style in self.styles else None

    def can_compute_keys(self, operation: str) -> bool:
        style = self.named_style(operation) or self.styles[0]
        return bool(self.table.operation(operation).window_seconds) or style != "fixed-window"

    def possible_keys(self, tenant: str, operation: str, now: float) -> list[Item]:
        """The keys at which the current counter may be."""
        window = self.table.operation(operation).window_seconds
        styles = [style for style in self.styles if window or style != "fixed-window"]
        return [self.blank(tenant, operation, style, window, now).key for style in styles]

    def resembles_counter(self, item: Item) -> bool:
        """Whether a row that does not parse is likelier a counter than the table's other data."""
        return (
            self.columns.count in item
            or self._patterns[-1].fullmatch(self.key_text(item)) is not None
        )

    def other_reading(self, item: Item, counter: Counter, tenant: str) -> str | None:
        """The operation that would make this row `tenant`'s, if its key can split two ways."""
        text = self.key_text(item)
        if tenant not in text or counter.operation in self._operations:
            return None
        found = key_templates.key_pattern(self.columns.key, ".+", re.escape(tenant)).fullmatch(text)
        return found.groupdict().get("operation") if found else None

    def key_text(self, item: Item) -> str:
        return "\0".join(str(item[name][self._key_types[name]]) for name in self.columns.key)

    def parse(self, item: Item, now: float) -> Counter | None:
        """None for an item that is no counter. Raises RowError for a damaged one.

        The counter is not ready until its window has been judged, and then `complete` called.
        """
        return self._parse(item, now)

    def blank(
        self, tenant: str, operation: str, style: Style, window_seconds: int | None, at: float
    ) -> Counter:
        """The counter that a request at that time would meet, if it has no row yet."""
        start = end = None
        if style == "fixed-window" and window_seconds:
            start, end = rows.window_bounds(at, window_seconds)
        try:
            key = self._key(tenant, operation, style, start or 0, window_seconds or 1)
        except ValueError as error:
            raise UsageError(f"No such counter can exist: {error}.") from None
        counter = Counter(tenant, operation, style, key, window_seconds=window_seconds)
        counter.starts_at, counter.resets_at, counter.lapses_at = start, end, end or 0
        return self.complete(counter)

    def _key(self, tenant: str, operation: str, style: Style, start: int, window: int) -> Item:
        if self._date_format:
            start_text = key_templates.write_date(start, self._date_format)
        else:
            start_text = str(start * self.columns.ticks_a_second)
        values = {
            "tenant": tenant,
            "operation": operation,
            "start": start_text,
            "index": str(start // window),
        }
        key = {name: key_templates.fill(text, values) for name, text in self.columns.key.items()}
        return {name: {self._key_types[name]: text} for name, text in key.items()}

    def _names(self, item: Item) -> dict[str, str] | None:
        text = self.key_text(item)
        for pattern in self._patterns:
            if found := pattern.fullmatch(text):
                return found.groupdict()
        return None

    def _parse(self, item: Item, now: float) -> Counter | None:
        columns = self.columns
        names = self._names(item) if columns.count in item else None
        if names is None:
            return None
        operation = names.get("operation", next(iter(self.table.operations), ""))
        counter = Counter(
            names["tenant"],
            operation,
            columns.style,
            {name: item[name] for name in columns.key},
            limit=wire.integer(item, columns.limit) if columns.limit else None,
            window_seconds=self.table.operation(operation).window_seconds,
        )
        if expires_at := _time(item, columns.expires, columns.expires_ticks_a_second):
            counter.lapses_at = expires_at - columns.grace_seconds
        amount = wire.number(item, columns.count) or Decimal(0)
        if columns.style == "token-bucket":
            self._scale_limit(counter, amount)
            counter.row = item if counter.limit_unit_is_assumed else None
            return self._refilled(self.complete(counter), amount / columns.scale, item, now)
        counter.stored, counter.resets_at = int(amount), counter.lapses_at
        counter.is_from_handler = not marks.explain_whole_count(item, columns.count)
        if columns.style == "first-use":
            return counter if columns.expires in item else None
        start = self._start(names, counter.window_seconds)
        if expires_at and "index" not in names:
            # The row's expiry is a check on the window that was given, so leave it to be judged.
            counter.window_seconds = None
        return _in_window(counter, start, expires_at)

    def _start(self, names: dict[str, str], window_seconds: int | None) -> int | None:
        if "index" in names:
            return int(names["index"]) * window_seconds if window_seconds else None
        if self._date_format:
            return key_templates.read_date(names["start"], self._date_format)
        return int(names["start"]) // self.columns.ticks_a_second

    def _scale_limit(self, counter: Counter, stored_tokens: Decimal) -> None:
        """Some handlers store a bucket's size in the count's units, and some in whole tokens."""
        stored, scale = counter.limit, self.columns.limit_scale or self.columns.scale
        if not stored or scale == 1:
            return
        if not self.columns.limit_scale:
            known, _ = self.table.limit_for(
                counter.tenant, counter.operation, counter.window_seconds
            )
            if stored % scale or stored_tokens > stored or known == stored:
                self.limits_are_whole = True
            if self.limits_are_whole:
                return
            counter.limit_unit_is_assumed = known != stored // scale
        counter.limit = stored // scale

    def _refilled(self, counter: Counter, tokens: Decimal, item: Item, now: float) -> Counter:
        last_refill = _time(item, self.columns.last_refill, self.columns.ticks_a_second)
        if counter.limit is None or not counter.window_seconds or last_refill is None:
            counter.used = None
            return counter
        row = rows.BucketRow("", "", min(tokens, Decimal(counter.limit)), Decimal(last_refill))
        return _fill_bucket(counter, row, now)

    def complete(self, counter: Counter) -> Counter:
        """Fill in what the row does not state: any block, and a limit from elsewhere."""
        if counter.style != "token-bucket":
            counter.used, counter.held = split_count(counter.stored)
            counter.held_until = counter.resets_at if counter.held else None
        if counter.limit is None or counter.limit_source not in (None, "row"):
            counter.limit, counter.limit_source = self.table.limit_for(
                counter.tenant, counter.operation, counter.window_seconds
            )
            counter.limit_is_disproved = (
                not self.columns.counts_refusals
                and counter.limit is not None
                # The common handler admits one request under a limit of 0.
                and (counter.used or 0) > max(counter.limit, 1)
            )
        elif counter.limit_source is None:
            counter.limit_source = "row"
        return counter


class FlexibleLayout(Layout):
    """node-rate-limiter-flexible. Its key prefix is the operation, and may be empty."""

    def _names(self, item: Item) -> dict[str, str] | None:
        return super()._names(item) or {"tenant": item["key"]["S"], "operation": ""}

    def _key(self, tenant: str, operation: str, style: Style, start: int, window: int) -> Item:
        if not operation:
            return {"key": {"S": tenant}}
        return super()._key(tenant, operation, style, start, window)


class CommonLayout(Layout):
    """The common fixed window, and the guard's token buckets beside it."""

    @property
    def styles(self) -> list[Style]:
        return ["fixed-window", "token-bucket"]

    def possible_keys(self, tenant: str, operation: str, now: float) -> list[Item]:
        """The usual window lengths are tried too, so that a wrong --window hides no row.

        That is safe here, because each row that is found has its window judged from its expiry.
        """
        tier = self.table.tiers.get(tenant) or self.table.default_tier
        lengths = [*_USUAL_WINDOWS, *([tier.window_seconds] if tier else [])]
        others = [self.blank(tenant, operation, "fixed-window", n, now).key for n in lengths if n]
        return super().possible_keys(tenant, operation, now) + others

    def other_reading(self, item: Item, counter: Counter, tenant: str) -> str | None:
        return None if TENANT in item else super().other_reading(item, counter, tenant)

    def _key(self, tenant: str, operation: str, style: Style, start: int, window: int) -> Item:
        if style == "token-bucket":
            return rows.to_wire({rows.KEY: rows.bucket_key(tenant, operation)})
        return rows.to_wire({rows.KEY: rows.window_key(tenant, operation, start)})

    def _parse(self, item: Item, now: float) -> Counter | None:
        key = {rows.KEY: item[rows.KEY]}
        if row := rows.parse_window(item, operations=self._operations):
            if row.end is not None and row.end > _LATEST:
                return None
            counter = Counter(row.tenant, row.operation, "fixed-window", key, limit=row.limit)
            counter.stored = row.used
            if row.end is None:
                counter.window_seconds = self.table.operation(row.operation).window_seconds
                return _in_window(counter, row.start, None)
            if TENANT in item:
                is_untouched = marks.explain_whole_count(item, rows.USED)
                counter.is_from_handler = row.limit is not None or not is_untouched
                # Only the guard and throttlectl are known to keep a row for the common grace.
                if row.limit is not None or is_untouched:
                    counter.window_seconds = row.end - row.start
            return _in_window(counter, row.start, row.end + rows.TTL_GRACE_SECONDS)
        if not (bucket := rows.parse_bucket(item)):
            return None
        known = self.table.operation(bucket.operation)
        counter = Counter(bucket.tenant, bucket.operation, "token-bucket", key, None, bucket.limit)
        counter.window_seconds = bucket.window_seconds or known.window_seconds
        counter.lapses_at, counter.held = bucket.lapses_at, bucket.is_blocked(now)
        counter.is_from_handler = bucket.last_refill is not None
        counter.held_until = bucket.blocked_until if counter.held else None
        return _fill_bucket(self.complete(counter), bucket, now)


def choose_layout(
    table: CounterTable, key_types: dict[str, str], more_operations: Iterable[str] = ()
) -> Layout | None:
    """The table's layout, or None if neither throttlectl.yaml nor the table's key tells.

    `more_operations` are known to exist, beside those in throttlectl.yaml.
    """
    if table.columns:
        if table.columns.key.keys() != key_types.keys() or "B" in key_types.values():
            actual = " and ".join(f"{name} ({kind})" for name, kind in key_types.items())
            raise UsageError(
                f"The key of {table.name} is {actual}, but its layout in throttlectl.yaml has "
                f"{' and '.join(table.columns.key)}. Describe each string or number of the key."
            )
        return Layout(table, table.columns, key_types, more_operations)
    for kind, columns in ((CommonLayout, COMMON), (FlexibleLayout, FLEXIBLE)):
        if key_types == dict.fromkeys(columns.key, "S"):
            return kind(table, columns, key_types, more_operations)
    return None


def _time(item: Item, attribute: str | None, ticks_a_second: int) -> float | None:
    """A stored time in epoch seconds. None if it is absent, or stands for "never"."""
    ticks = wire.real(item, attribute) if attribute else None
    if ticks is None or ticks == NEVER:
        return None
    if not _EARLIEST < ticks / ticks_a_second < _LATEST:
        unit = "seconds" if ticks_a_second == 1 else "milliseconds"
        raise rows.RowError(f"{attribute} is {ticks:.0f}, which is no time in epoch {unit}")
    return ticks / ticks_a_second


def _in_window(counter: Counter, start: int | None, expires_at: float | None) -> Counter | None:
    """Place the counter in the window that begins at `start`, or leave its length to be judged.

    None if `start` is no window's start, or if nothing bounds the window's length.
    """
    if start is None or not _EARLIEST < start < _LATEST:
        return None
    if expires_at is not None and not 0 < expires_at - start < _LONGEST_KEPT_SECONDS:
        return None
    counter.starts_at = start
    if counter.window_seconds and counter.window_seconds > 0:
        counter.resets_at = counter.lapses_at = start + counter.window_seconds
    elif expires_at is not None:
        counter.kept_seconds = round(expires_at - start)
    else:
        return None
    return counter


def _fill_bucket(counter: Counter, row: rows.BucketRow, now: float) -> Counter:
    if counter.limit is not None and counter.window_seconds:
        size = counter.limit, counter.window_seconds
        counter.stored = math.floor(row.available(now, *size))
        counter.used = counter.limit - counter.stored
        counter.resets_at = replace(row, blocked_until=None).holds_at(counter.limit, now, *size)
    return counter
