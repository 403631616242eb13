"""What a read of one table's rows shows: the counters asked for, and how handlers count."""

import heapq
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from throttlectl.common.errors import Failure
from throttlectl.common.text import count, listing, span
from throttlectl.guard import rows
from throttlectl.guard.rows import Item
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.layouts import Layout
from throttlectl.limits.tenants.windows import WindowJudge

_MOST_NAMES = 2000
_MOST_SHAPES = 16
_MOST_ROWS_AHEAD = 100_000


@dataclass
class Survey:
    """What a read of one table's counters found. Its memory does not grow with the table."""

    layout: Layout
    tenant: str | None = None
    operation: str | None = None
    most: int = _MOST_NAMES
    now: float = field(default_factory=lambda: time.time())

    counters: list[Counter] = field(default_factory=list)
    """The current counters that were asked for, worst first."""
    total: int = 0
    refusing: int = 0
    problems: list[Failure] = field(default_factory=list)
    """Why some counter may be missing."""
    scanned: bool = False
    newest: dict[str, Counter] = field(default_factory=dict)
    """For each operation, its latest row: the tenant's own if it has one."""
    shapes: dict[str, dict[tuple[object, ...], Counter]] = field(default_factory=dict)
    """For each operation, a row of each style and window that handlers have written."""
    sample_failure: Failure | None = None
    """Why a read by key could not look at the table's other rows."""
    tenants: set[str] = field(default_factory=set)
    """Some of the tenants seen, for suggestions."""
    held_ahead: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    """The starts of blocked coming windows, by tenant and operation."""
    ahead: list[Counter] = field(default_factory=list)
    """Those windows themselves, when one tenant was asked for."""
    lookalikes: set[str] = field(default_factory=set)
    """Some keys split in two ways. These operations would make such a row this tenant's."""
    unrecognised_rows: int = 0
    """How many rows are not counters. `sample` is one, which resembles a counter if any does."""
    sample: Item | None = None
    _rows_ahead: int = 0
    _damaged: int = 0
    _damage: str = ""

    def __post_init__(self) -> None:
        self._windows = WindowJudge(self.layout.table, self.now)

    def take(self, items: Iterable[Item]) -> None:
        for item, counter in self._parse(items):
            self._note_example(counter)
            self._note(counter)
            self._note_lookalike(item, counter)
        if len(self.counters) > 2 * self.most:
            self._keep_the_worst()

    def learn_from(self, items: Iterable[Item]) -> None:
        """Take rows only as evidence of how handlers count. They may be stale, or seen before."""
        for _, counter in self._parse(items):
            self._note_example(counter)

    def examples(self, operation: str) -> list[Counter]:
        """The handlers' rows that best show how they now count the tenant on this operation."""
        seen = [self._settle(counter) for counter in self.shapes.get(operation, {}).values()]
        seen.sort(key=self._worth_as_example, reverse=True)
        running = [counter for counter in seen if counter.is_current(self.now)]
        own = [counter for counter in running if counter.tenant == self.tenant]
        return own or running or seen[:1]

    def finish(self) -> "Survey":
        self._judge_again()
        self._keep_the_worst()
        if unknown := [counter for counter in self.counters if counter.end_is_unknown]:
            self.problems.append(Failure(self.unknown_window(unknown[0])))
        self.ahead.sort(key=lambda counter: (counter.operation, counter.starts_at))
        for counter in self.counters:
            ahead = self.held_ahead.get((counter.tenant, counter.operation), ())
            # A block lasts through each following window that is blocked too.
            while counter.window_seconds and counter.held_until and counter.held_until in ahead:
                counter.held_until += counter.window_seconds
        if self._damaged:
            damaged = count(self._damaged, "row")
            self.problems.append(Failure(f"{damaged} could not be understood: {self._damage}."))
        return self

    @property
    def named_operations(self) -> list[str]:
        """The operations from --operation, or else from throttlectl.yaml.

        A layout whose keys hold no operation has exactly one.
        """
        configured = list(self.layout.table.operations)
        if not self.layout.has_operations:
            return configured[:1] or [""]
        return [self.operation] if self.operation else configured

    @property
    def doubts(self) -> list[str]:
        """Why the counters read may not be all of the tenant's, though every call succeeded."""
        texts = []
        if self.lookalikes:
            texts.append(
                f"Some keys can be split in two ways, and were taken for other tenants'. They are "
                f"{self.tenant}'s if it has the operation {listing(sorted(self.lookalikes))}. If "
                "so, add --operation, or list the operations in throttlectl.yaml."
            )
        for counter in self.counters:
            given = self.layout.table.operation(counter.operation).window_seconds
            if given and counter.window_seconds and given != counter.window_seconds:
                texts.append(
                    f"The row of {counter.name} has a window of {span(counter.window_seconds)}, "
                    f"not {span(given)}, and the row was followed. Check --window and "
                    "throttlectl.yaml."
                )
                break
        if self._found_nothing_by_key:
            texts += self._doubts_about_absence()
        return texts

    @property
    def assumptions(self) -> list[str]:
        """What was taken in its usual sense, where a row allows another."""
        texts = []
        if unsettled := self.unsettled_window(self.counters):
            texts.append(f"These figures assume the usual expiry. {unsettled}")
        if any(counter.limit_unit_is_assumed for counter in self.counters):
            texts.append(
                "The stored limit is taken to be in the count's units. To settle that, set "
                "`limit_scale` in the layout: 1 if it is in whole tokens."
            )
        return texts

    def unsettled_window(self, counters: Iterable[Counter]) -> str | None:
        """Which two windows one of these rows fits, if the user has not chosen between them."""
        for counter in counters:
            length, rival = counter.window_seconds, counter.rival_window_seconds
            given = self.layout.table.operation(counter.operation).window_seconds
            if length and rival and length != given:
                return (
                    f"The rows cannot tell whether the window of {counter.name} is "
                    f"{span(length)} or {span(rival)}. Say which with --window, or with `window` "
                    "in throttlectl.yaml."
                )
        return None

    def unknown_window(self, counter: Counter) -> str:
        table = self.layout.table
        given = table.operation(counter.operation).window_seconds
        advice = "Add --window, or set `window` in throttlectl.yaml."
        if given:
            advice = (
                f"Check that it is {span(given)}. If so, set `grace` in throttlectl.yaml: the "
                "seconds that a row outlasts its window."
            )
        return (
            f"The rows cannot tell when the window of {counter.name} ends: its row expires "
            f"{span(counter.kept_seconds or 0)} after its start. {advice}"
        )

    def misfit_of_names(self, operation: str) -> str | None:
        """Why the table's keys seem not to hold the tenant where the layout puts it."""
        table, tenant = self.layout.table, self.tenant or ""
        seen = [counter for shapes in self.shapes.values() for counter in shapes.values()]
        # The guard's rows store their limit, and their keys are in a known order.
        if table.columns or not seen or any(c.limit_source == "row" for c in seen):
            return None
        if operation not in self.shapes and (operation in self.tenants or tenant in self.shapes):
            return (
                f"The keys of {table.name} hold the operation and the tenant the other way round. "
                "Describe its `layout` in throttlectl.yaml."
            )
        if "#" not in tenant and all("#" in name for name in self.tenants):
            return (
                f"Every key read from {table.name} holds more than a tenant's name, as in "
                f"{seen[0].tenant!r}. Give the tenant in that form, or describe the "
                "table's `layout` in throttlectl.yaml."
            )
        return None

    def _doubts_about_absence(self) -> list[str]:
        """A read by key finds nothing, too, when it looks for the wrong keys."""
        table = self.layout.table
        unchecked = f"The layout of {table.name} is unchecked, so a counter may have been missed."
        if self.sample_failure:
            return [f"{unchecked} {self.sample_failure}"]
        if self.sample and not self.shapes and not table.columns:
            return [f"{unchecked} None of the rows that were read is a counter."]
        return []

    @property
    def _found_nothing_by_key(self) -> bool:
        return bool(self.tenant) and not (self.counters or self.scanned)

    @property
    def wrong_keys(self) -> str | None:
        """Why a read by key that found nothing must have looked in the wrong place."""
        if not self._found_nothing_by_key:
            return None
        table = self.layout.table
        tier = table.tiers.get(self.tenant or "")
        for operation in self.named_operations:
            if misfit := self.misfit_of_names(operation):
                return misfit
            given = table.operation(operation).window_seconds
            if not given or (tier and tier.window_seconds == given):
                continue
            seen = [c for c in self.examples(operation) if c.style == "fixed-window"]
            if seen and all(counter.window_seconds != given for counter in seen):
                return (
                    f"The rows of {operation} do not bear out a window of {span(given)}, so a "
                    "counter may have been missed. Check --window and throttlectl.yaml."
                )
        return None

    def _parse(self, items: Iterable[Item]) -> list[tuple[Item, Counter]]:
        parsed = []
        for item in items:
            try:
                counter = self.layout.parse(item, self.now)
            except rows.RowError as error:
                if self.tenant is None or self.tenant in self.layout.key_text(item):
                    self._damaged, self._damage = self._damaged + 1, str(error)
                continue
            if counter:
                self._windows.observe(counter)
                parsed.append((item, counter))
            elif not rows.shedder_name(rows.wire.key_of(item)):
                self.unrecognised_rows += 1
                if not (self.sample and self.layout.resembles_counter(self.sample)):
                    self.sample = item
        return [(item, self._settle(counter)) for item, counter in parsed]

    def _settle(self, counter: Counter) -> Counter:
        self._windows.place(counter)
        return self.layout.complete(counter)

    def _judge_again(self) -> None:
        """Later rows may show that an earlier one's window is over, or that no handler reads it."""
        kept = []
        for counter in self.counters:
            self.refusing -= _is_surely_refusing(counter)
            if counter.row and self.layout.limits_are_whole:
                counter = self.layout.parse(counter.row, self.now) or counter
            if self._settle(counter).is_current(self.now) and not self._is_unread(counter):
                self.refusing += _is_surely_refusing(counter)
                kept.append(counter)
        self.total -= len(self.counters) - len(kept)
        self.counters = kept

    def _is_unread(self, counter: Counter) -> bool:
        """Whether an operator made this row, in a style that the handlers do not use."""
        if counter.is_from_handler or self.layout.named_style(counter.operation) == counter.style:
            return False
        running = [c for c in self.examples(counter.operation) if c.is_current(self.now)]
        return bool(running) and all(example.style != counter.style for example in running)

    def _note_lookalike(self, item: Item, counter: Counter) -> None:
        if self.tenant in (None, counter.tenant) or self.operation:
            return
        if counter.is_current(self.now) and len(self.lookalikes) < _MOST_NAMES:
            operation = self.layout.other_reading(item, counter, self.tenant or "")
            self.lookalikes.update(filter(None, [operation]))

    def _note_example(self, counter: Counter) -> None:
        if len(self.tenants) < _MOST_NAMES:
            self.tenants.add(counter.tenant)
        known = self.newest.get(counter.operation)
        if known:
            is_best_example = self._worth_as_example(counter) > self._worth_as_example(known)
        else:
            is_best_example = len(self.newest) < _MOST_NAMES
        if is_best_example:
            self.newest[counter.operation] = counter
        if counter.is_from_handler and counter.operation in self.newest:
            shapes = self.shapes.setdefault(counter.operation, {})
            is_own = counter.tenant == self.tenant
            shape = counter.style, counter.kept_seconds or counter.window_seconds, is_own
            if rival := shapes.get(shape):
                if _lateness(counter) > _lateness(rival):
                    shapes[shape] = counter
            elif is_own or len(shapes) < _MOST_SHAPES:
                shapes[shape] = counter

    def _note(self, counter: Counter) -> None:
        if self.tenant not in (None, counter.tenant):
            return
        if self.operation not in (None, counter.operation):
            return
        if counter.is_current(self.now):
            self.counters.append(counter)
            self.total += 1
            self.refusing += _is_surely_refusing(counter)
        elif counter.held and counter.is_coming(self.now) and self._rows_ahead < _MOST_ROWS_AHEAD:
            self._rows_ahead += 1
            self.held_ahead[counter.tenant, counter.operation].add(counter.starts_at or 0)
            if self.tenant:
                self.ahead.append(counter)

    def _worth_as_example(self, counter: Counter) -> tuple[bool, float]:
        """The tenant's own row beats anyone else's, and then a later row beats an earlier one."""
        return counter.tenant == self.tenant, _lateness(counter)

    def _keep_the_worst(self) -> None:
        def order(counter: Counter) -> tuple[object, ...]:
            blocked, share, used = counter.urgency
            return not blocked, -share, -used, counter.tenant, counter.operation

        self.counters = heapq.nsmallest(self.most, self.counters, key=order)


def _lateness(counter: Counter) -> float:
    return counter.starts_at or counter.lapses_at or 0


def _is_surely_refusing(counter: Counter) -> bool:
    return counter.is_refusing and counter.state != "doubtful"
