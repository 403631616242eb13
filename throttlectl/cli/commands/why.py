"""`why`."""

from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.commands.table_option import TableOption
from throttlectl.cli.commands.tenant import Limit, Operation, Window
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from throttlectl.findings.why.answer import HandlerQuestion

app = new_app()

_SCAN_SECONDS = 10


@command(
    app,
    "why",
    "reads",
    "why shop prod",
    "why shop prod --method 'POST /reports' --key acme --logs",
    "why --function checkout",
    "why --function billing --tenant acme --table rate-limits --limit 60",
)
def why(
    run: Run,
    api: Annotated[
        str | None, typer.Argument(metavar="[API]", help="A name, an id or an ARN.")
    ] = None,
    stage: Annotated[
        str | None,
        typer.Argument(metavar="[STAGE]", help="Such as prod, or '$default' in single quotes."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            "--method",
            "--route",
            metavar="METHOD",
            help="Such as 'POST /reports'. Default: every method, worst first.",
        ),
    ] = None,
    function: Annotated[
        str | None, typer.Option(metavar="NAME", help="Ask about a function instead of an API.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option("--key", metavar="KEY", help="The client's API key, by name or id."),
    ] = None,
    logs: Annotated[
        bool, typer.Option("--logs", help="Count 429s in the stage's access log too.")
    ] = False,
    tenant: Annotated[
        str | None, typer.Option(metavar="ID", help="Check this tenant's counters too.")
    ] = None,
    table: TableOption = None,
    operation: Operation = None,
    limit: Limit = None,
    window: Window = None,
    config: ConfigOption = None,
) -> None:
    """Say which limit is turning requests away, and what would relieve it.

    It walks a request's path: key, quota, plan, method or stage, account, the function's cap or
    the pool, the load shedder and the tenant's counter. It exits 0 whatever the verdict, and 5
    if some part could not be read.
    """
    if function is not None and (logs or any(v is not None for v in (api, method, key))):
        raise UsageError("--function stands alone. Leave out the API, --method, --key and --logs.")
    if function is None and api is None:
        raise UsageError(
            "Say what to ask about: `why API STAGE`, or `why --function NAME`. "
            "`throttlectl status` shows what is throttling."
        )
    if tenant is None and any(value is not None for value in (operation, limit, window)):
        raise UsageError("--operation, --limit and --window are about a tenant. Add --tenant.")
    from throttlectl.account.model import Account
    from throttlectl.cli.views.why_report import show_answer
    from throttlectl.findings.why.answer import why_function, why_stage

    handler = _about_handler(run, tenant, table, operation, limit, window, config)
    with run.console.activity.progress("Following the request"):
        if api is None:
            answer = why_function(Account(run.aws), function or "", handler)
        else:
            answer = why_stage(Account(run.aws), *_stage(api, stage), method, key, logs, handler)
    show_answer(run, answer)


def _stage(api: str, stage: str | None) -> tuple[str, str]:
    from throttlectl.limits.stages.names import split_stage

    if stage is not None:
        return api, stage
    if ":" not in api:
        raise UsageError(
            "Give the stage after the API: `why API STAGE`. For a function, use --function."
        )
    return split_stage(api)


def _about_handler(
    run: Run,
    tenant: str | None,
    table: str | None,
    operation: str | None,
    limit: int | None,
    window: str | None,
    config: "Path | None",
) -> "HandlerQuestion":
    from throttlectl.findings.why.answer import HandlerQuestion
    from throttlectl.limits.tenants.reader import read_tenant
    from throttlectl.limits.tenants.scan import Budget
    from throttlectl.limits.tenants.tables import check_table_option, choose_table
    from throttlectl.limits.tenants.wording import parse_window

    check_table_option(table)
    if tenant is None:
        return HandlerQuestion(table, config)
    if not tenant or any("\ud800" <= character <= "\udfff" for character in tenant):
        raise UsageError("--tenant is empty, or not valid UTF-8. Give the tenant's exact id.")
    seconds = None if window is None else parse_window(window)
    counters, aws = choose_table(table, config).with_options(seconds, limit), run.aws
    return HandlerQuestion(
        table,
        config,
        tenant,
        lambda: read_tenant(aws, counters, tenant, operation, Budget(seconds=_SCAN_SECONDS)),
        {"table": table, "limit": limit, "window": window, "config": config},
    )
