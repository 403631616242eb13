"""`stage`."""

from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.throttle_options import BURST_HELP, LEAST_RATE
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import UsageError
from throttlectl.common.text import count, listing

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet
    from throttlectl.limits.stages.view import StageView

app = new_app(
    "stage",
    "API Gateway's stage and method throttles, for REST, HTTP and WebSocket APIs.",
    "stage show shop prod",
    "stage clamp shop prod --rate 50",
    "stage set shop prod --method 'POST /reports' --rate 5",
)

_LARGEST = 10**7

ApiArgument = Annotated[str, typer.Argument(metavar="API", help="A name, an id or an ARN.")]
StageArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="STAGE", help="Such as prod, or '$default' in single quotes. API:STAGE works too."
    ),
]
Rate = Annotated[float, typer.Option("--rate", metavar="R", help="Requests a second.")]
Burst = Annotated[
    int | None,
    typer.Option("--burst", min=0, max=_LARGEST, metavar="B", help=BURST_HELP),
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "--route",
        metavar="METHOD",
        help="Only this one, such as 'POST /reports' or '$connect'. Repeatable.",
    ),
]


@command(app, "list", "reads", "stage list", "stage list --all-methods -o tsv")
def list_(
    run: Run,
    all_methods: Annotated[
        bool,
        typer.Option(
            "--all-methods", help="Name the methods that follow the default too. Takes longer."
        ),
    ] = False,
) -> None:
    """Show every stage's default, and each method that has a limit of its own."""
    from throttlectl.account.model import Account
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.cli.views import stage_report
    from throttlectl.limits.stages.loading import all_stages

    aws, account = run.aws, Account(run.aws)
    with showing_sweeps(run.console.activity, account, "APIs"):
        rows = all_stages(account, all_methods=all_methods).get()
    run.show(stage_report.list_document(rows), *stage_report.list_blocks(aws, rows, all_methods))
    if unread := [row for row in rows if row.error]:
        names = listing(row.api.handle for row in unread)
        run.could_not_read(f"{count(len(unread), 'API')} ({names}). {unread[0].error}")


@command(app, "show", "reads", "stage show shop prod", "stage show storefront '$default'")
def show(run: Run, api: ApiArgument, stage: StageArgument = None) -> None:
    """Show the limit in force for every deployed method, and where it comes from."""
    from throttlectl.account.model import Account
    from throttlectl.cli.views import stage_report
    from throttlectl.limits.stages.loading import load_stage

    view = load_stage(Account(run.aws), api, stage)
    run.show(stage_report.document(view), *stage_report.blocks(run.aws, view))


@command(
    app,
    "set",
    "writes",
    "stage set shop prod --rate 500 --burst 250",
    "stage set shop prod --method 'POST /reports' --rate 5",
)
def set_(
    run: Run,
    api: ApiArgument,
    rate: Rate,
    stage: StageArgument = None,
    burst: Burst = None,
    methods: Methods = None,
) -> "ChangeSet":
    """Set a stage's default throttle, or a method's own.

    The default does not reach methods that have their own: `clamp` does.
    """
    from throttlectl.limits.stages.planning import WantedThrottle, plan_set

    _check_numbers(rate, burst)
    view = _load(run, api, stage)
    return plan_set(run.aws, view, methods or (), WantedThrottle(abs(rate), burst))


@command(app, "unset", "writes", "stage unset shop prod --method 'POST /reports'")
def unset(
    run: Run, api: ApiArgument, stage: StageArgument = None, methods: Methods = None
) -> "ChangeSet":
    """Remove a stage's default throttle, or a method's own.

    Caching, logging and metrics stay as they are.
    """
    from throttlectl.limits.stages.planning import plan_unset

    view = _load(run, api, stage)
    return plan_unset(view, methods or ())


@command(
    app,
    "clamp",
    "writes",
    "stage clamp shop prod --rate 50 --reason 'flood'",
    "stage clamp shop prod --method 'GET /search' --rate 0 --burst 0",
)
def clamp(
    run: Run,
    api: ApiArgument,
    rate: Rate,
    stage: StageArgument = None,
    burst: Burst = None,
    methods: Methods = None,
) -> "ChangeSet":
    """Lower the default and every method that is above a limit, and raise nothing.

    --rate 0 --burst 0 turns every request away.
    """
    from throttlectl.limits.stages.planning import WantedThrottle, plan_clamp

    _check_numbers(rate, burst)
    view = _load(run, api, stage, rest_methods=bool(methods))
    return plan_clamp(view, methods or (), WantedThrottle(abs(rate), burst))


def _check_numbers(rate: float, burst: int | None) -> None:
    if not (rate == 0 or LEAST_RATE <= rate <= _LARGEST):
        raise UsageError(
            f"--rate must be 0, or from {LEAST_RATE} to the account's limit. "
            "To remove a limit, use `stage unset`."
        )
    if burst is not None and (rate == 0) != (burst == 0):
        raise UsageError(
            "Only one of --rate and --burst is 0. To block everything, make both 0; "
            "to remove a limit, use `stage unset`."
        )


def _load(run: Run, api: str, stage: str | None, rest_methods: bool = True) -> "StageView":
    from throttlectl.account.model import Account
    from throttlectl.limits.stages.loading import load_stage

    return load_stage(Account(run.aws), api, stage, rest_methods=rest_methods)
