"""`size`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.throttle_options import MethodOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import Note, UsageError
from throttlectl.common.text import command_line, count
from throttlectl.output.blocks import Cell, Table

if TYPE_CHECKING:
    from throttlectl.sizing.limits import Sizing

app = new_app()

_LONGEST_INVOCATION = 900


@command(
    app,
    "size",
    "reads",
    "size --capacity 300 --calls-per-request 3 --duration 200ms",
    "size --capacity 100 --function checkout --stage shop:prod",
    "size --connections 200 --connections-each 2",
)
def size(
    run: Run,
    capacity: Annotated[
        str | None, typer.Option(metavar="N", help="Calls a second that the dependency can take.")
    ] = None,
    calls_per_request: Annotated[
        str, typer.Option(metavar="N", help="Calls to it that one request makes.")
    ] = "1",
    connections: Annotated[
        int | None, typer.Option(min=1, max=10**6, metavar="N", help="A database's ceiling.")
    ] = None,
    connections_each: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="Held by one invocation.")
    ] = 1,
    headroom: Annotated[
        str, typer.Option(metavar="PERCENT", help="How much to leave unused.")
    ] = "30",
    duration: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Of one request, such as 200ms or 1.5s.")
    ] = None,
    function: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The function to cap. Measured, without --duration."),
    ] = None,
    stage: Annotated[
        str | None, typer.Option(metavar="API:STAGE", help="The stage to throttle.")
    ] = None,
    method: MethodOption = None,
) -> None:
    """Turn what the weakest dependency can take into limits, and show the arithmetic.

    AWS is asked only to measure a function. Nothing is changed.
    """
    from throttlectl.sizing import limits
    from throttlectl.sizing.quantities import figure, parse_amount, parse_seconds, plain

    if capacity is None and connections is None:
        raise UsageError(
            "Say what the dependency can take: --capacity in calls a second, or --connections."
        )
    if capacity is None and calls_per_request != "1":
        raise UsageError("--calls-per-request divides --capacity. Give that too.")
    if connections is None and connections_each != 1:
        raise UsageError("--connections-each divides --connections. Give that too.")
    api, _, stage_name = ("API:STAGE" if stage is None else stage).rpartition(":")
    if not (api and stage_name):
        raise UsageError(f"--stage takes API:STAGE, such as shop:prod, not {stage!r}.")
    dependency = limits.Dependency(
        None if capacity is None else parse_amount("--capacity", capacity),
        parse_amount("--calls-per-request", calls_per_request),
        connections,
        connections_each,
    )
    percent = parse_amount("--headroom", headroom.removesuffix("%"), zero=True, most=99)
    if 0 < percent < 1 and not headroom.endswith("%"):
        raise UsageError(
            f"--headroom is a percentage: write {figure(percent * 100)}% or {headroom}%."
        )
    seconds, notes = None, []
    suggest = _offline_suggester(run)
    if duration is not None:
        seconds = parse_seconds("--duration", duration, _LONGEST_INVOCATION)
    elif function is not None:
        from throttlectl.account.function_names import parse_function
        from throttlectl.account.model import Account
        from throttlectl.sizing.duration import HOURS, mean_duration

        seconds, invocations = mean_duration(Account(run.aws), parse_function(run.aws, function))
        suggest = run.aws.command
        notes.append(
            f"{function} took {figure(seconds * 1000)} ms on average, over "
            f"{count(invocations, 'invocation')} in the last {HOURS} hours."
        )
    sizing = limits.size(dependency, percent, seconds)
    notes += sizing.notes
    commands = []
    if sizing.rate is not None:
        rate = figure(sizing.rate, grouped=False)
        commands.append(
            suggest("stage set", api, stage_name, rate=rate, burst=sizing.burst, method=method)
        )
        if method is None:
            notes.append("A stage's rate is for each method: split it if several make these calls.")
    if sizing.concurrency is not None:
        commands.append(suggest("concurrency set", function or "FUNCTION", sizing.concurrency))
    if seconds is None:
        if capacity and connections:
            aim = "To see which is the tighter"
        elif capacity:
            aim = "For a concurrency too"
        else:
            aim = "For a rate too"
        notes.append(f"{aim}, give --duration, or measure one with --function.")
    document = {
        "rate": None if sizing.rate is None else plain(sizing.rate),
        "burst": sizing.burst,
        "concurrency": sizing.concurrency,
        "duration_seconds": None if seconds is None else plain(seconds),
        "working": sizing.working,
        "notes": notes,
        "commands": commands,
    }
    run.show(document, _table(sizing), "", *notes, Note("To apply:", commands))


def _table(sizing: "Sizing") -> Table:
    from fractions import Fraction

    from throttlectl.sizing.quantities import figure, plain

    limits = {"rate": sizing.rate, "burst": sizing.burst, "concurrency": sizing.concurrency}
    rows = [
        (name, Cell(plain(Fraction(value)), figure(value), "strong"), sizing.working[name])
        for name, value in limits.items()
        if value is not None
    ]
    return Table(("Limit", "Value", "Arithmetic"), rows)


def _offline_suggester(run: Run) -> Callable[..., str]:
    """Like `aws.command`, with the scope as typed, since there may be no credentials."""
    given = run.options

    def suggest(words: str, *arguments: object, **options: object) -> str:
        scope = {
            "profile": given.profile,
            "region": given.region,
            "account": given.account,
            "endpoint_url": given.endpoint_url,
        }
        return command_line(f"throttlectl {words}", arguments, options | scope)

    return suggest
