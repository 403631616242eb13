"""Which counters a write is for, including those that have no row yet."""

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.text import did_you_mean, listing
from throttlectl.limits.tenants.counter import Counter
from throttlectl.limits.tenants.layouts import CommonLayout
from throttlectl.limits.tenants.reader import Survey


def begin(action: str, survey: Survey) -> ChangeSet:
    """An empty change set, unless the table cannot be changed safely.

    After an incomplete read, a row that was missed would pass for one that does not exist.
    """
    layout = survey.layout
    if survey.problems:
        raise Failure(f"Nothing was changed. {survey.problems[0]}", *survey.problems[0].commands)
    if layout.columns.style == "token-bucket":
        raise Failure(
            f"{layout.table.name} holds token buckets that are not the guard's. Their handlers "
            "rewrite the row and cap its tokens, so no change could be promised to hold or to be "
            "undone. Limit the tenant's API key or the stage instead."
        )
    subject = " ".join(filter(None, [survey.tenant, survey.operation]))
    change_set = ChangeSet(f"tenant {action}", subject)
    for doubt in survey.doubts:
        change_set.warn(doubt)
    return change_set


def unused_operations(survey: Survey, include_other_tenants: bool) -> list[str]:
    """The operations on which the tenant has no current row.

    `include_other_tenants` adds the operations that only other tenants have used.
    """
    names = set(survey.named_operations)
    if not names:
        for name, counter in survey.newest.items():
            # In a first-use table, other prefixes often count other things, such as addresses.
            is_shared = include_other_tenants and counter.style != "first-use"
            if counter.tenant == survey.tenant or is_shared:
                names.add(name)
    return sorted(names - {counter.operation for counter in survey.counters})


def check_is_known(aws: Aws, survey: Survey, change_set: ChangeSet) -> None:
    """A write for a misspelt tenant would succeed, and help or stop nobody."""
    tenant, table = survey.tenant or "", survey.layout.table
    if tenant in table.tiers or any(c.tenant == tenant for c in survey.newest.values()):
        return
    text = f"{table.name} has no counter for {tenant}.{did_you_mean(tenant, survey.tenants)}"
    if survey.lookalikes:
        raise NotFound(f"{table.name} has no counter that is surely {tenant}'s. {survey.doubts[0]}")
    if survey.scanned and not survey.operation:
        raise NotFound(
            f"{text} To act ahead of its first request, add --operation. See who is there:",
            aws.command("tenant list", table=table.name),
        )
    change_set.warn(f"{text} Check its spelling, and the operation's.")


def blank_counter(survey: Survey, operation: str, change_set: ChangeSet) -> Counter:
    """A counter with no row yet, shaped by throttlectl.yaml or else by the operation's rows."""
    layout, tenant = survey.layout, survey.tenant or ""
    known, seen = layout.table.operation(operation), survey.newest.get(operation)
    style = seen.style if seen and not known.style else layout.styles(known)[0]
    window = known.window_seconds or (seen.window_seconds if seen else None)
    if style == "fixed-window" and not window:
        others = f" Its operations are {listing(sorted(survey.newest))}." if survey.newest else ""
        raise UsageError(
            f"No row of {layout.table.name} shows how {operation or 'it'} is counted.{others} "
            "If the name is right, give the window's length with --window."
        )
    if style == "fixed-window" and not layout.columns.expires:
        raise needs_expiry(survey)
    if isinstance(layout, CommonLayout) and not (seen or known.style):
        change_set.note(
            "Counters with no row are taken to be fixed windows. For the guard's token bucket, "
            "set `algorithm: token_bucket` in throttlectl.yaml."
        )
    counter = layout.blank(tenant, operation, style, window, survey.now)
    if seen and seen.tenant == tenant and seen.limit_source == "row":
        counter.limit, counter.limit_source = seen.limit, "row"
    return counter


def needs_expiry(survey: Survey) -> Failure:
    return Failure(
        f"This needs new rows in {survey.layout.table.name}, which would never expire. "
        "Name the TTL attribute as `expires` in its layout, in throttlectl.yaml."
    )
