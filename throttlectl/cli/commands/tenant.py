"""The `tenant` commands: read per-tenant counters, and grant, reset or block."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.commands.table_option import TableOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import UsageError
from throttlectl.common.text import parse_span

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet
    from throttlectl.limits.tenants.reader import Survey

app = new_app(
    "tenant",
    "Per-tenant counters in DynamoDB.",
    "tenant list --table rate-limits",
    "tenant show acme --table rate-limits --limit 60",
)

_LARGEST = 10**9
_LONGEST_BLOCK_DAYS = 31


def _name(typed: str | None) -> str | None:
    if typed is not None and not typed:
        raise typer.BadParameter("it is empty.")
    # Python turns an argument's undecodable bytes into lone surrogates.
    if typed and any("\ud800" <= character <= "\udfff" for character in typed):
        raise typer.BadParameter("it is not valid UTF-8.")
    return typed


def _rate(typed: float | None) -> float | None:
    if typed is not None and not (math.isfinite(typed) and 0.1 <= typed <= 10**6):
        raise typer.BadParameter("give 0.1 to 1,000,000 read units a second.")
    return typed


Tenant = Annotated[
    str,
    typer.Argument(
        metavar="TENANT", help="Its exact id. Put -- before one that starts with -.", callback=_name
    ),
]
Operation = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Only this operation, or key prefix.", callback=_name),
]
Limit = Annotated[
    int | None,
    typer.Option(min=0, max=_LARGEST, metavar="N", help="The limit, for rows that store none."),
]
Window = Annotated[
    str | None,
    typer.Option(metavar="SPAN", help="The window, such as 1h. With --operation, saves a scan."),
]
Algorithm = Annotated[
    Literal["fixed_window", "token_bucket", "first_use"] | None,
    typer.Option(
        metavar="NAME",
        help="How handlers count, if no row shows it: fixed_window, token_bucket or first_use.",
    ),
]
ReadRate = Annotated[
    float | None,
    typer.Option(
        metavar="UNITS",
        help="Read units a second for a scan. Default: a quarter of the table's, at most 500.",
        callback=_rate,
    ),
]
ScanSeconds = Annotated[
    int, typer.Option(min=1, max=86_400, metavar="N", help="Stop a scan after this long.")
]


@dataclass(frozen=True)
class CounterLookup:
    """The options that say where the counters are, and how hard to look."""

    table: TableOption = None
    operation: Operation = None
    window: Window = None
    algorithm: Algorithm = None
    read_rate: ReadRate = None
    scan_seconds: ScanSeconds = 30
    config: ConfigOption = None


@command(
    app,
    "list",
    "reads",
    "tenant list --table rate-limits --limit 60",
    "tenant list --table rate-limits --operation reports:create --rows 5",
)
def list_(
    run: Run,
    lookup: CounterLookup,
    limit: Limit = None,
    rows: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="How many counters to show.")
    ] = 100,
) -> None:
    """Rank the current counters, those at or near their limit first."""
    from throttlectl.cli.views.tenant_report import show_ranking

    show_ranking(run, _survey(run, None, lookup, limit, rows))


@command(
    app,
    "show",
    "reads",
    "tenant show acme --table rate-limits --limit 60",
    "tenant show acme --table rate-limits --operation reports:create --window 1h",
)
def show(run: Run, tenant: Tenant, lookup: CounterLookup, limit: Limit = None) -> None:
    """Say whether a tenant's counters are why it gets 429s, and when they reset."""
    from throttlectl.cli.views.tenant_report import show_tenant

    repeated = {
        "table": lookup.table,
        "limit": limit,
        "window": lookup.window,
        "algorithm": lookup.algorithm,
        "config": lookup.config,
    }
    show_tenant(run, _survey(run, tenant, lookup, limit), repeated)


@command(
    app, "grant", "writes", "tenant grant acme 20 --table rate-limits --operation reports:create"
)
def grant(
    run: Run,
    tenant: Tenant,
    amount: Annotated[int, typer.Argument(min=1, max=_LARGEST, metavar="N", help="How many.")],
    lookup: CounterLookup,
    limit: Limit = None,
) -> "ChangeSet":
    """Admit N more requests in the current window, on each of the tenant's current counters."""
    from throttlectl.limits.tenants.planning import plan_grant

    survey = _survey(run, tenant, lookup, limit, action="grant")
    return plan_grant(run.aws, survey, amount)


@command(app, "reset", "writes", "tenant reset acme --table rate-limits")
def reset(run: Run, tenant: Tenant, lookup: CounterLookup, limit: Limit = None) -> "ChangeSet":
    """Give a tenant its whole limit back in the current window, and lift any block."""
    from throttlectl.limits.tenants.planning import plan_reset

    survey = _survey(run, tenant, lookup, limit)
    return plan_reset(run.aws, survey)


@command(
    app,
    "block",
    "writes",
    "tenant block hooli --table rate-limits",
    "tenant block hooli --table rate-limits --for 2h --reason scraping",
)
def block(
    run: Run,
    tenant: Tenant,
    lookup: CounterLookup,
    for_: Annotated[
        str | None,
        typer.Option("--for", metavar="SPAN", help="For at least this long, such as 1h."),
    ] = None,
) -> "ChangeSet":
    """Refuse a tenant's requests until the current window ends, or for longer.

    It covers every operation that is configured, or else every one seen in the table, and says
    which it leaves out.
    """
    from throttlectl.limits.tenants.planning import plan_block

    seconds = None if for_ is None else parse_span(for_)
    if seconds is not None and not 0 < seconds <= _LONGEST_BLOCK_DAYS * 86_400:
        raise UsageError(
            f"--for takes 1s to {_LONGEST_BLOCK_DAYS}d. For longer, disable the tenant's API key."
        )
    survey = _survey(run, tenant, lookup, action="block")
    return plan_block(run.aws, survey, seconds)


def _survey(
    run: Run,
    tenant: str | None,
    lookup: CounterLookup,
    limit: int | None = None,
    top: int = 0,
    action: Literal["grant", "block"] | None = None,
) -> "Survey":
    from throttlectl.limits.tenants.description import ALGORITHMS
    from throttlectl.limits.tenants.reader import read_fullest, read_tenant
    from throttlectl.limits.tenants.scan import Budget
    from throttlectl.limits.tenants.tables import choose_table
    from throttlectl.limits.tenants.wording import parse_window

    seconds = None if lookup.window is None else parse_window(lookup.window)
    table = choose_table(lookup.table, lookup.config).with_options(seconds, limit)
    if lookup.algorithm:
        table = table.with_style(ALGORITHMS[lookup.algorithm])
    aws, budget = run.aws, Budget(lookup.read_rate, lookup.scan_seconds)
    with run.console.activity.progress(f"Reading {table.name}") as task:
        if tenant is None:
            return read_fullest(aws, table, top, lookup.operation, budget, task.advance)
        return read_tenant(aws, table, tenant, lookup.operation, budget, task.advance, action)
