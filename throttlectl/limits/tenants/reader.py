"""Read a table's counters: by key where the keys can be worked out, else by a scan."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from throttlectl.aws import counters
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.text import count, listing, span
from throttlectl.guard import rows
from throttlectl.guard.rows import Item
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.description import CounterTable
from throttlectl.limits.tenants.layouts import Layout, choose_layout
from throttlectl.limits.tenants.scan import Budget, BudgetedScan

MOST_WINDOWS = 200
"""How far ahead a block is written, and looked for."""

# Coming windows are read in batches of these sizes, so that a short block costs few reads.
_LOOK_AHEAD = (4, 28, MOST_WINDOWS - 32)
_MOST_NAMES = 2000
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
    """For each operation, a row that shows how it is counted: the tenant's own if it has one."""
    tenants: set[str] = field(default_factory=set)
    """Some of the tenants seen, for suggestions."""
    held_ahead: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    """The starts of blocked coming windows, by tenant and operation."""
    ahead: list[Counter] = field(default_factory=list)
    """Those windows themselves, when one tenant was asked for."""
    lookalikes: set[str] = field(default_factory=set)
    """Some keys split in two ways. These operations would make such a row this tenant's."""
    unrecognised_rows: int = 0
    """How many rows are not counters. `sample` is the first of them."""
    sample: Item | None = None
    _rows_ahead: int = 0
    _damaged: int = 0
    _damage: str = ""

    def take(self, items: Iterable[Item]) -> None:
        for item in items:
            try:
                counter = self.layout.parse(item, self.now)
            except rows.RowError as error:
                if self.tenant is None or self.tenant in self.layout.key_text(item):
                    self._damaged, self._damage = self._damaged + 1, str(error)
                continue
            if counter:
                self._note(counter)
                self._note_lookalike(item, counter)
            elif not rows.shedder_name(rows.wire.key_of(item)):
                self.unrecognised_rows, self.sample = (
                    self.unrecognised_rows + 1,
                    self.sample or item,
                )
        if len(self.counters) > 2 * self.most:
            self._keep_the_worst()

    def finish(self) -> "Survey":
        self._keep_the_worst()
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
        return texts

    def _note_lookalike(self, item: Item, counter: Counter) -> None:
        if self.tenant in (None, counter.tenant) or self.operation:
            return
        if counter.is_current(self.now) and len(self.lookalikes) < _MOST_NAMES:
            operation = self.layout.other_reading(item, counter, self.tenant or "")
            self.lookalikes.update(filter(None, [operation]))

    def _note(self, counter: Counter) -> None:
        if len(self.tenants) < _MOST_NAMES:
            self.tenants.add(counter.tenant)
        known = self.newest.get(counter.operation)
        if known:
            is_best_example = self._worth_as_example(counter) > self._worth_as_example(known)
        else:
            is_best_example = len(self.newest) < _MOST_NAMES
        if is_best_example:
            self.newest[counter.operation] = counter
        if self.tenant not in (None, counter.tenant):
            return
        if self.operation not in (None, counter.operation):
            return
        if counter.is_current(self.now):
            self.counters.append(counter)
            self.total += 1
            self.refusing += counter.is_refusing and counter.state != "doubtful"
        elif counter.held and counter.is_coming(self.now) and self._rows_ahead < _MOST_ROWS_AHEAD:
            self._rows_ahead += 1
            self.held_ahead[counter.tenant, counter.operation].add(counter.starts_at or 0)
            if self.tenant:
                self.ahead.append(counter)

    def _worth_as_example(self, counter: Counter) -> tuple[bool, float]:
        """The tenant's own row beats anyone else's, and then a later row beats an earlier one."""
        return counter.tenant == self.tenant, counter.lapses_at or 0

    def _keep_the_worst(self) -> None:
        def order(counter: Counter) -> tuple[object, ...]:
            blocked, share, used = counter.urgency
            return not blocked, -share, -used, counter.tenant, counter.operation

        self.counters = heapq.nsmallest(self.most, self.counters, key=order)


def read_tenant(
    aws: Aws,
    table: CounterTable,
    tenant: str,
    operation: str | None = None,
    budget: Budget | None = None,
    advance: Callable[[int], None] | None = None,
) -> Survey:
    """One tenant's current counters. With the operations known, the cost is not the table's."""
    facts, layout = _open(aws, table, operation)
    survey = Survey(layout, tenant, operation)
    names = survey.named_operations
    if not names or not all(layout.can_compute_keys(table.operation(name)) for name in names):
        return _scan(aws, facts, survey, budget, advance)
    wanted = [key for name in names for key in layout.possible_keys(tenant, name, survey.now)]
    keys = [*{layout.key_text(key): key for key in wanted}.values()]
    survey.take(filter(None, counters.get_items(aws, table.name, keys)))
    if survey.sample:
        # A row has a counter's key but is no counter. So the layout is wrong, and a write would
        # miss the real count.
        raise _unknown_layout(table, facts, survey.sample)
    _follow_blocks(aws, survey)
    return survey.finish()


def read_fullest(
    aws: Aws,
    table: CounterTable,
    most: int,
    operation: str | None = None,
    budget: Budget | None = None,
    advance: Callable[[int], None] | None = None,
) -> Survey:
    """The `most` current counters that are nearest to their limit."""
    facts, layout = _open(aws, table, operation)
    return _scan(aws, facts, Survey(layout, None, operation, most), budget, advance)


def coming_windows(layout: Layout, counter: Counter, most: int) -> list[Counter]:
    """The fixed windows after this one, as they are with no row."""
    length, start = counter.window_seconds, counter.starts_at
    if not length or start is None:
        return []
    return [
        layout.blank(counter.tenant, counter.operation, counter.style, length, start + n * length)
        for n in range(1, most + 1)
    ]


def _follow_blocks(aws: Aws, survey: Survey) -> None:
    """Read coming windows for as long as they are blocked. Each key costs a read unit."""
    last = [counter for counter in survey.counters if counter.held]
    for size in _LOOK_AHEAD:
        runs = [run for counter in last if (run := coming_windows(survey.layout, counter, size))]
        keys = [counter.key for run in runs for counter in run]
        survey.take(filter(None, counters.get_items(aws, survey.layout.table.name, keys)))
        ends = (run[-1] for run in runs)
        last = [c for c in ends if c.starts_at in survey.held_ahead[c.tenant, c.operation]]


def _open(
    aws: Aws, table: CounterTable, operation: str | None
) -> tuple[counters.TableFacts, Layout]:
    facts = counters.describe_table(aws, table.name)
    layout = choose_layout(table, dict(facts.key_types), filter(None, [operation]))
    if layout is None:
        items = counters.scan_page(aws, table.name, 0, 1, 1, None).items
        raise _unknown_layout(table, facts, items[0] if items else None)
    return facts, layout


def _scan(
    aws: Aws,
    facts: counters.TableFacts,
    survey: Survey,
    budget: Budget | None,
    advance: Callable[[int], None] | None,
) -> Survey:
    def take(items: Sequence[Item]) -> None:
        survey.take(items)
        if advance:
            advance(len(items))

    table, budget = survey.layout.table, budget or Budget()
    partial = BudgetedScan(
        aws, table.name, budget.rate(facts.read_capacity), budget.seconds, take
    ).run()
    if survey.sample and not survey.newest:
        raise _unknown_layout(table, facts, survey.sample)
    survey.scanned = True
    survey.problems += filter(None, [partial])
    return survey.finish()


def _unknown_layout(
    table: CounterTable, facts: counters.TableFacts, sample: Item | None
) -> Failure:
    seen = f"Its key is {' and '.join(facts.key_types)}, and it is empty."
    if sample:
        key = ", ".join(f"{n} = {str(sample[n][t])[:200]!r}" for n, t in facts.key_types.items())
        others = ", ".join(sorted(sample.keys() - facts.key_types.keys())[:12])
        seen = f"One has the key {key} and the attributes {others or '(none)'}."
    first, *rest = facts.key_types
    if rest:
        templates = [f'{first}: "{{tenant}}"']
        templates += [f'{name}: "{{operation}}#{{start}}"' for name in rest]
    else:
        templates = [f'{first}: "{{tenant}}:{{operation}}:{{start}}"']
    example = (
        "tenants:",
        "  tables:",
        f"    {table.name}:",
        "      layout:",
        "        type: fixed-window  # or first-use, or token-bucket",
        "        key:",
        *(f"          {line}" for line in templates),
        "        count: COUNT_ATTRIBUTE",
        "        expires: TTL_ATTRIBUTE",
    )
    verb = "do not fit its layout" if table.columns else "are in no known layout"
    return Failure(
        f"The rows of {table.name} {verb}. {seen} Describe them in throttlectl.yaml, like this:",
        *example,
    )
