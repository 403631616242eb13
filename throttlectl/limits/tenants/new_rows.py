"""The shape of a counter that has no row yet.

A row in a shape that no handler reads would be written without error, and change nothing. So each
part of the shape needs evidence, from the handlers' own rows or from what the user said.
"""

from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.text import listing, span
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.description import ALGORITHMS, Style
from throttlectl.limits.tenants.survey import Survey

_NAMES = {style: name for name, style in ALGORITHMS.items()}


def blank_counter(survey: Survey, operation: str, change_set: ChangeSet) -> Counter:
    layout, tenant = survey.layout, survey.tenant or ""
    if survey.sample_failure:
        failure = survey.sample_failure
        raise Failure(
            f"Nothing was changed: a new row must be checked against the table's rows. {failure}",
            *failure.commands,
        )
    if misfit := survey.misfit_of_names(operation):
        raise Failure(f"Nothing was changed. {misfit}")
    seen = survey.examples(operation)
    style = _style(survey, operation, seen)
    seen = [counter for counter in seen if counter.style == style]
    if style == "fixed-window":
        window: int | None = _window(survey, operation, seen)
        if not layout.columns.expires:
            raise needs_expiry(survey)
    else:
        window = layout.table.operation(operation).window_seconds
        window = window or (seen[0].window_seconds if seen else None)
    if not seen and survey.newest and operation:
        change_set.warn(
            f"No row that was read counts {operation}, so check its spelling. It is taken to be "
            f"a {_NAMES[style]}. The rows count {listing(sorted(survey.newest))}."
        )
    counter = layout.blank(tenant, operation, style, window, survey.now)
    if seen and seen[0].tenant == tenant and seen[0].limit_source == "row":
        counter.limit, counter.limit_source = seen[0].limit, "row"
    return counter


def needs_expiry(survey: Survey) -> Failure:
    return Failure(
        f"This needs new rows in {survey.layout.table.name}, which would never expire. "
        "Name the TTL attribute as `expires` in its layout, in throttlectl.yaml."
    )


def _style(survey: Survey, operation: str, seen: list[Counter]) -> Style:
    layout, table = survey.layout, survey.layout.table
    named = layout.named_style(operation)
    styles = {counter.style for counter in seen}
    asked = table.operation(operation).style
    if asked and not named and not styles:
        fitting = " or ".join(_NAMES[style] for style in layout.styles)
        raise UsageError(
            f"The key of {table.name} fits {fitting}, not {_NAMES[asked]}. Nothing was changed. "
            "Check --algorithm and throttlectl.yaml."
        )
    if named:
        # Rows that have all ended may be from before a deploy, so they contradict nothing.
        if named not in styles and any(counter.is_current(survey.now) for counter in seen):
            raise UsageError(
                f"The rows of {table.name} count {operation} as a {_NAMES[seen[0].style]}, not a "
                f"{_NAMES[named]}. Nothing was changed. Check --algorithm and throttlectl.yaml."
            )
        return named
    styles = styles or {c.style for shapes in survey.shapes.values() for c in shapes.values()}
    if len(styles) == 1:
        return styles.pop()
    why = "holds both windows and buckets" if styles else "holds no row that a handler wrote"
    needs_window = "fixed-window" in layout.styles and not table.operation(operation).window_seconds
    and_window = " A fixed window needs --window too." if needs_window else ""
    choices = " or ".join(_NAMES[style] for style in layout.styles)
    raise UsageError(
        f"{table.name} {why}, so nothing shows how {operation or 'it'} is counted. Nothing was "
        f"changed. Add --algorithm {choices}, or set `algorithm` in throttlectl.yaml."
        f"{and_window}"
    )


def _window(survey: Survey, operation: str, seen: list[Counter]) -> int:
    table, name = survey.layout.table, operation or "this table"
    given = table.operation(operation).window_seconds
    lengths = {counter.window_seconds for counter in seen if counter.window_seconds}
    if seen and not lengths:
        raise UsageError(f"Nothing was changed. {survey.unknown_window(seen[0])}")
    if unsettled := survey.unsettled_window(seen):
        raise UsageError(f"Nothing was changed. {unsettled}")
    tier = table.tiers.get(survey.tenant or "")
    of_tier = tier.window_seconds if tier else None
    spans = listing(span(length) for length in sorted(lengths))
    if given:
        if lengths and given not in lengths and given != of_tier:
            raise UsageError(
                f"The rows of {name} have a window of {spans}, not {span(given)}. Nothing was "
                "changed. Check --window and throttlectl.yaml. If this tenant's window does "
                "differ, put it on a tier with that `window`."
            )
        if seen and all((c.starts_at or 0) % (c.window_seconds or given) for c in seen):
            raise _unaligned(name, given)
        return given
    if of_tier in lengths and len(lengths) > 1:
        return of_tier or 0
    if len(lengths) > 1:
        raise UsageError(f"The rows of {name} have windows of {spans}. Choose one with --window.")
    if not lengths:
        others = f" Its operations are {listing(sorted(survey.newest))}." if survey.newest else ""
        raise UsageError(
            f"No row of {table.name} shows how {operation or 'it'} is counted.{others} "
            "If the name is right, give the window's length with --window."
        )
    length = lengths.pop()
    if all((counter.starts_at or 0) % length for counter in seen):
        raise _unaligned(name, length)
    return length


def _unaligned(name: str, length: int) -> Failure:
    return Failure(
        f"The windows of {name} do not start at multiples of {span(length)}, so a new row's key "
        "cannot be worked out. Nothing was changed. Check --window, or wait for the tenant's "
        "next request to make its row."
    )
