"""`kill` and `restore`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import AcceptLoss, Force, command
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run, waivers
from throttlectl.common.errors import UsageError

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet


app = new_app()

Functions = Annotated[
    list[str] | None, typer.Argument(metavar="FUNCTION...", help="Names or ARNs.")
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="KEY=VALUE", help="Also functions with this tag. Repeatable."),
]
Stack = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Also this stack's functions; with --tag, only those tagged."
    ),
]


@command(
    app,
    "kill",
    "writes",
    "kill order-worker --reason 'retry storm'",
    "kill --tag team=orders --dry-run",
    "kill thumbnails --yes --accept-loss",
)
def kill(
    run: Run,
    functions: Functions = None,
    tags: Tags = None,
    stack: Stack = None,
    accept_loss: AcceptLoss = False,
) -> "ChangeSet":
    """Stop functions: pause their triggers, then reserve 0.

    Where events or messages would be lost within the hour, it needs separate consent. What it
    changed is recorded and shared, so that anyone can `restore` it.
    """
    _require_a_choice("kill", functions, tags, stack)
    return stop(run, functions or (), accept_loss, tags, stack)


def stop(
    run: Run,
    functions: Sequence[str],
    accept_loss: bool,
    tags: Sequence[str] | None = None,
    stack: str | None = None,
) -> "ChangeSet":
    from throttlectl.account.function_names import functions_in_group, parse_function
    from throttlectl.account.model import Account
    from throttlectl.limits.functions.survey import start_survey

    named = [parse_function(run.aws, typed) for typed in functions]
    with run.console.activity.progress("Checking what would stop"):
        grouped = functions_in_group(run.aws, tags or (), stack)
        names = list(dict.fromkeys([*(function.name for function in named), *grouped]))
        account = Account(run.aws)
        start_survey(account, names)
        # Imported while the survey's calls are out.
        import throttlectl.cli.writing  # noqa: F401
        from throttlectl.limits.functions.kill import plan_kill

        given = waivers(accept_loss=accept_loss)
        return plan_kill(account, named, names, given, in_a_hurry=not run.options.dry_run)


@command(
    app,
    "restore",
    "writes",
    "restore order-worker",
    "restore order-worker --to 5 --yes",
    "restore --stack shop-prod --dry-run",
)
def restore(
    run: Run,
    functions: Functions = None,
    tags: Tags = None,
    stack: Stack = None,
    to: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Come back at this lower cap; restore again later."),
    ] = None,
    force: Force = False,
    accept_loss: AcceptLoss = False,
) -> "ChangeSet":
    """Bring killed functions back exactly, whoever killed them.

    The reservation comes first, then provisioned concurrency, then the triggers that the kill
    paused. A value that someone has changed since is left alone.
    """
    from throttlectl.account.function_names import functions_in_group, parse_function
    from throttlectl.limits.functions.restore import plan_restore

    _require_a_choice("restore", functions, tags, stack)
    named = [parse_function(run.aws, typed).name for typed in functions or ()]
    given = waivers(accept_loss=accept_loss, force=force)
    with run.console.activity.progress("Checking what would come back"):
        grouped = functions_in_group(run.aws, tags or (), stack)
        return plan_restore(run.change_log, named, grouped, to, given)


def _require_a_choice(verb: str, *choices: object) -> None:
    if all(choice is None for choice in choices):
        raise UsageError(f"Name the functions to {verb}, or give --tag or --stack.")
