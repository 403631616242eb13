"""Read a table's counters: by key where the keys can be worked out, else by a scan."""

from collections.abc import Callable, Sequence
from typing import Literal

from throttlectl.aws import counters
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.guard.rows import Item
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.description import CounterTable
from throttlectl.limits.tenants.layouts import Layout, choose_layout
from throttlectl.limits.tenants.scan import Budget, BudgetedScan
from throttlectl.limits.tenants.survey import Survey

__all__ = ["MOST_WINDOWS", "Survey", "coming_windows", "read_fullest", "read_tenant"]

MOST_WINDOWS = 200
"""How far ahead a block is written, and looked for."""

# Coming windows are read in batches of these sizes, so that a short block costs few reads.
_LOOK_AHEAD = (4, 28, MOST_WINDOWS - 32)
_SAMPLE_ROWS = 100
_SEARCH_SECONDS = 5


def read_tenant(
    aws: Aws,
    table: CounterTable,
    tenant: str,
    operation: str | None = None,
    budget: Budget | None = None,
    advance: Callable[[int], None] | None = None,
    action: Literal["grant", "block"] | None = None,
) -> Survey:
    """One tenant's current counters. With the operations known, the cost is not the table's.

    `action` names a write that may create rows, and so needs to see how handlers write them.
    """
    facts, layout = _open(aws, table, operation)
    survey = Survey(layout, tenant, operation)
    names = survey.named_operations
    if not names or not all(layout.can_compute_keys(name) for name in names):
        return _scan(aws, facts, survey, budget, advance)
    wanted = [key for name in names for key in layout.possible_keys(tenant, name, survey.now)]
    keys = [*{layout.key_text(key): key for key in wanted}.values()]
    survey.take(filter(None, counters.get_items(aws, table.name, keys)))
    if survey.sample:
        # A row has a counter's key but is no counter. So the layout is wrong, and a write would
        # miss the real count.
        raise _unknown_layout(table, facts, survey.sample)
    is_confirmed = any(c.is_from_handler for c in survey.counters) and not any(
        c.rival_window_seconds or c.end_is_unknown or c.limit_unit_is_assumed
        for c in survey.counters
    )
    if action == "block" or not is_confirmed:
        _sample(aws, facts, survey, (budget or Budget()) if action else None)
    _follow_blocks(aws, survey)
    survey.finish()
    # A write that creates a row checks the same things, and says what would let it go ahead.
    if not action and (wrong_keys := survey.wrong_keys):
        survey.problems.append(Failure(wrong_keys))
    return survey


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


def _sample(aws: Aws, facts: counters.TableFacts, survey: Survey, budget: Budget | None) -> None:
    """Check the layout against a page of the table's rows.

    With a budget, look on for a few seconds until each operation's rows have been seen.
    """
    layout, table = survey.layout, survey.layout.table

    def is_enough() -> bool:
        has_counters = bool(survey.shapes or table.columns)
        return has_counters and all(
            name in survey.shapes or layout.named_style(name) for name in survey.named_operations
        )

    try:
        page = counters.scan_page(aws, table.name, 0, 1, _SAMPLE_ROWS, None)
        survey.learn_from(page.items)
        if budget and page.next_key and not is_enough():
            rate, seconds = budget.rate(facts.read_capacity), min(budget.seconds, _SEARCH_SECONDS)
            scan = BudgetedScan(aws, table.name, rate, seconds, survey.learn_from, is_enough)
            scan.run()
            survey.sample_failure = scan.failure
    except Failure as failure:
        survey.sample_failure = failure
        return
    if survey.sample and not survey.shapes:
        # A table may hold mostly other data. Then a described layout is evidence enough, and a
        # read that saw only one page proves nothing.
        has_looked_enough = not table.columns and bool(budget or not page.next_key)
        if has_looked_enough or layout.resembles_counter(survey.sample):
            raise _unknown_layout(table, facts, survey.sample)
    # The sample is not part of the answer, so none of its rows was passed over.
    survey.unrecognised_rows = 0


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
    has_only_our_rows = survey.sample and not survey.shapes and not table.columns
    if survey.sample and (has_only_our_rows or not survey.newest):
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
