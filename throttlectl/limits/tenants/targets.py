"""Which counters a write is for, including those that have no row yet."""

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.text import did_you_mean, listing
from throttlectl.limits.tenants.survey import Survey


def begin(action: str, survey: Survey) -> ChangeSet:
    """An empty change set, unless the table cannot be changed safely.

    After an incomplete read, a row that was missed would pass for one that does not exist.
    """
    layout = survey.layout
    if survey.problems:
        raise Failure(f"Nothing was changed. {survey.problems[0]}", *survey.problems[0].commands)
    if unsettled := survey.unsettled_window(survey.counters):
        raise UsageError(f"Nothing was changed. {unsettled}")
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


def say_what_is_not_covered(survey: Survey, covered: set[str], change_set: ChangeSet) -> None:
    """A block holds only where it has a row, and a table lists no operation that is idle."""
    if not survey.layout.has_operations:
        return
    names = listing(sorted(name or "keys with no prefix" for name in covered))
    others = {*survey.newest, *survey.layout.table.operations} - covered
    if others:
        left_out = listing(sorted(name or "keys with no prefix" for name in others))
        change_set.warn(
            f"This block does not cover {left_out}, nor any other operation but {names}. "
            "Block another with --operation."
        )
    else:
        change_set.note(f"This block covers {names}, and no other operation.")
