"""`tail`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import UsageError
from throttlectl.common.text import parse_span

if TYPE_CHECKING:
    from throttlectl.account.model import Account
    from throttlectl.aws.metrics import Metric

app = new_app()

_MOST_ROWS = 90
_MOST_STAGES = 5
_LONGEST_LOOK_BACK = 14 * 86400  # CloudWatch keeps minutes for 15 days, and lists metrics for 14


@command(
    app,
    "tail",
    "reads",
    "tail",
    "tail checkout search --stage shop:prod",
    "tail --once --since 2h -o json",
)
def tail(
    run: Run,
    functions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FUNCTION...]", help="Only these. Default: the worst."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Print one frame and leave.")] = False,
    since: Annotated[
        str, typer.Option(metavar="SPAN", help="What the figures cover, from 5m to 14d.")
    ] = "5m",
    stages: Annotated[
        list[str] | None,
        typer.Option(
            "--api", "--stage", metavar="API:STAGE", help="Add a stage's requests. Repeatable."
        ),
    ] = None,
    interval: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="Time between refreshes.")
    ] = 10,
    rows: Annotated[
        int, typer.Option(min=1, max=_MOST_ROWS, metavar="N", help="How many functions to watch.")
    ] = 20,
) -> None:
    """Watch throttles and concurrency, worst first, with whoever is using the pool.

    In a terminal it redraws until q or Ctrl-C. In a pipe it writes one frame after another. The
    header shows what CloudWatch charges for it.
    """
    minutes = _minutes(since)
    if len(functions or ()) > _MOST_ROWS or len(stages or ()) > _MOST_STAGES:
        raise UsageError(
            f"Name at most {_MOST_ROWS} functions and {_MOST_STAGES} stages. "
            "With no function named, the worst are found for you."
        )
    from throttlectl.account.function_names import no_such_function, parse_function
    from throttlectl.account.model import Account
    from throttlectl.cli.views import tail_output
    from throttlectl.watch.feed import Feed
    from throttlectl.watch.watcher import Watch, Watcher

    aws = run.aws
    parsed = [parse_function(aws, typed) for typed in functions or ()]
    for each in parsed:
        if each.qualifier:
            run.console.tell(f"Showing all of {each.name}: its aliases share one cap.")
    named = list(dict.fromkeys(each.name for each in parsed))
    with run.console.activity.progress("Reading metrics"):
        account = Account(aws)
        of_stages = dict(_stage(account, typed) for typed in stages or ())
        watcher = Watcher(aws, Watch(named, of_stages, minutes, rows, None if once else interval))
        frame = watcher.refresh()
    absent = [
        row.name
        for row in frame.rows
        if named and row.gone and not any(row.readings.by_metric.values())
    ]
    if absent:
        raise no_such_function(aws, absent)
    feed = Feed(aws, watcher, frame)
    if once:
        tail_output.print_once(run, feed)
    else:
        tail_output.follow(run, feed, interval)


def _minutes(since: str) -> int:
    from throttlectl.account.series import NOW_MINUTES

    seconds = parse_span(since)
    if not 60 * NOW_MINUTES <= seconds <= _LONGEST_LOOK_BACK:
        raise UsageError(
            f"--since takes {NOW_MINUTES}m to 14d: metrics arrive minutes late, "
            "and CloudWatch lists them for two weeks."
        )
    return math.ceil(seconds / 60)


def _stage(account: "Account", typed: str) -> "tuple[str, dict[str, Metric]]":
    from throttlectl.limits.stages.names import find_api, find_stage, split_stage
    from throttlectl.limits.stages.view import stage_metrics

    api, name = split_stage(typed)
    stage = find_stage(account, find_api(account, api), name)
    metrics = stage_metrics(stage.api, stage.name)
    return str(stage), {
        "requests": metrics.requests,
        "4xx": metrics.client_errors,
        "5xx": metrics.server_errors,
    }
