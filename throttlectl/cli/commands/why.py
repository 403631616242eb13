"""`why`."""

import os
import re
import sys
from functools import cache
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

    from throttlectl.account.model import Account
    from throttlectl.findings.why.alarm_message import PagedAlarm
    from throttlectl.findings.why.answer import HandlerQuestion
    from throttlectl.findings.why.subjects import Found

app = new_app()

_SCAN_SECONDS = 10
# An object, which may be in a list, or in a string as SNS's `Message` is.
_JSON_START = re.compile(r'[\s\ufeff\["]*\{')


@command(
    app,
    "why",
    "reads",
    "why",
    "why checkout",
    "why --key acme",
    "why shop prod",
    "why shop prod --method 'POST /reports' --key acme --logs",
    "why --function billing --tenant acme --table rate-limits --limit 60",
)
def why(
    run: Run,
    thing: Annotated[
        str | None,
        typer.Argument(
            metavar="[THING]",
            help="An alarm, a function, an API or its invoke URL; - for an alarm's JSON on "
            "standard input. Default: the worst finding.",
        ),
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
        bool, typer.Option("--logs", help="Read the access log: who is refused, and by what.")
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

    It walks a request's path: WAF, authorizer, key, quota, plan, method or stage, account, the
    function's cap or the pool, the load shedder and the tenant's counter. It exits 0 whatever the
    verdict, and 5 if some part could not be read.
    """
    if function is not None and (logs or any(v is not None for v in (thing, method, key))):
        raise UsageError("--function stands alone. Leave out the API, --method, --key and --logs.")
    if tenant is None and any(value is not None for value in (operation, limit, window)):
        raise UsageError("--operation, --limit and --window are about a tenant. Add --tenant.")
    from throttlectl.account.model import Account
    from throttlectl.cli.views.why_report import show_answer
    from throttlectl.findings.why.starting import Question, explain

    handler = _about_handler(run, tenant, table, operation, limit, window, config)
    question = Question(method, key, logs, handler)
    alarm = _alarm_in(thing) if thing is not None and stage is None else None
    account = Account(run.aws)
    with run.console.activity.progress("Following the request"):
        found = _find(account, thing, stage, function, alarm, question.wants_stage)
        answer = explain(account, found, question)
    show_answer(run, answer)


def _alarm_in(thing: str) -> "PagedAlarm | None":
    """The alarm that a message names, if `thing` is JSON, or stands for standard input."""
    from throttlectl.findings.why.alarm_message import MOST_BYTES, alarm_in_message

    if thing != "-":
        return alarm_in_message(os.fsencode(thing)) if _JSON_START.match(thing) else None
    if sys.stdin is None:
        raise UsageError("Standard input is closed. Pipe in an alarm's JSON, or give its name.")
    if sys.stdin.isatty():
        print("Paste the alarm's JSON, then press Enter and Ctrl-D.", file=sys.stderr)
    return alarm_in_message(sys.stdin.buffer.read(MOST_BYTES + 1))


def _find(
    account: "Account",
    thing: str | None,
    stage: str | None,
    function: str | None,
    alarm: "PagedAlarm | None",
    wants_stage: bool,
) -> "Found":
    from throttlectl.findings.why import subjects

    if function is not None:
        return subjects.Found(subjects.FunctionSubject(function, is_from_page=False))
    if alarm is not None:
        return subjects.subject_of_alarm(account, alarm)
    if thing is None:
        return subjects.Found(None)
    if stage is not None:
        return subjects.Found(subjects.StageSubject(thing, stage))
    return subjects.find_subject(account, thing, wants_stage)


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
        cache(lambda: read_tenant(aws, counters, tenant, operation, Budget(seconds=_SCAN_SECONDS))),
        {"table": table, "limit": limit, "window": window, "config": config},
    )
