"""`trigger`."""

from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import AcceptLoss, command
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run, waivers

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet


app = new_app(
    "trigger",
    "Lambda's queue and stream triggers (event source mappings and pipes).",
    "trigger list order-worker",
    "trigger pause order-worker",
)

FunctionArgument = Annotated[
    str, typer.Argument(metavar="FUNCTION", help="A name or an ARN. NAME:ALIAS narrows it.")
]
Source = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Only this queue, stream or topic: a name, ARN or id."),
]


@command(app, "list", "reads", "trigger list", "trigger list order-worker -o json")
def list_(
    run: Run,
    function: Annotated[
        str | None, typer.Argument(metavar="[FUNCTION]", help="Only this function's.")
    ] = None,
) -> None:
    """List triggers, those bound to aliases and versions too, and what waits for each."""
    from throttlectl.account.backlogs import trigger_backlogs
    from throttlectl.account.function_names import parse_function
    from throttlectl.account.model import Account
    from throttlectl.cli.views.trigger_report import (
        report_unlisted_pipes,
        report_unread_backlogs,
        trigger_blocks,
        trigger_document,
    )
    from throttlectl.limits.triggers.planning import triggers_of

    name = None if function is None else parse_function(run.aws, function)
    account = Account(run.aws)
    listed = triggers_of(account, name)
    found = sorted(listed.triggers, key=lambda trigger: (trigger.function, trigger.name))
    with run.console.activity.progress("Reading what waits"):
        backlogs = trigger_backlogs(account, found)
    documents = [trigger_document(trigger, backlogs) for trigger in found]
    run.show(documents, *trigger_blocks(found, backlogs))
    report_unread_backlogs(run, backlogs)
    report_unlisted_pipes(run, listed.pipes_failure)


@command(
    app,
    "pause",
    "writes",
    "trigger pause order-worker",
    "trigger pause order-worker --source orders",
)
def pause(
    run: Run, function: FunctionArgument, source: Source = None, accept_loss: AcceptLoss = False
) -> "ChangeSet":
    """Stop polling. Messages and records wait until they expire, at the time shown."""
    from throttlectl.account.function_names import parse_function
    from throttlectl.account.model import Account
    from throttlectl.limits.triggers.planning import plan_pause

    name = parse_function(run.aws, function)
    with run.console.activity.progress("Checking what would wait"):
        return plan_pause(Account(run.aws), name, source, waivers(accept_loss=accept_loss))


@command(app, "resume", "writes", "trigger resume order-worker")
def resume(
    run: Run, function: FunctionArgument, source: Source = None, accept_loss: AcceptLoss = False
) -> "ChangeSet":
    """Poll again.

    If open changes paused some of the function's triggers, only those are resumed.
    """
    from throttlectl.account.function_names import parse_function
    from throttlectl.limits.triggers.planning import plan_resume

    name = parse_function(run.aws, function)
    return plan_resume(run.change_log, name, source, waivers(accept_loss=accept_loss))


@command(app, "set", "writes", "trigger set order-worker --max-concurrency 10")
def set_(
    run: Run,
    function: FunctionArgument,
    max_concurrency: Annotated[
        int, typer.Option(min=2, max=1000, metavar="N", help="For each SQS trigger.")
    ],
    source: Source = None,
    accept_loss: AcceptLoss = False,
) -> "ChangeSet":
    """Cap how many invocations a queue drives, without throttling any message."""
    return _set_maximum(run, function, source, max_concurrency, accept_loss)


@command(app, "unset", "writes", "trigger unset order-worker")
def unset(run: Run, function: FunctionArgument, source: Source = None) -> "ChangeSet":
    """Remove SQS triggers' maximum concurrency."""
    return _set_maximum(run, function, source, None)


def _set_maximum(
    run: Run, function: str, source: str | None, maximum: int | None, accept_loss: bool = False
) -> "ChangeSet":
    from throttlectl.account.function_names import parse_function
    from throttlectl.account.model import Account
    from throttlectl.limits.triggers.planning import plan_max_concurrency

    name, given = parse_function(run.aws, function), waivers(accept_loss=accept_loss)
    with run.console.activity.progress("Checking what would wait"):
        return plan_max_concurrency(Account(run.aws), name, source, maximum, given)
