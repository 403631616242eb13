"""`simulate`."""

import math
from fractions import Fraction
from typing import Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.throttle_options import Period
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.bucket import default_burst
from throttlectl.common.errors import Note, UsageError
from throttlectl.common.text import count
from throttlectl.output.blocks import Cell, Table, Value
from throttlectl.sizing.quantities import (
    LARGEST,
    figure,
    lasting,
    parse_amount,
    parse_seconds,
    plain,
)
from throttlectl.sizing.simulation import (
    PERIOD_SECONDS,
    Allowance,
    Interval,
    OfferedTraffic,
    Simulation,
    Spike,
    usual_step,
)

app = new_app()

_FASTEST = 10**6
_LONGEST = 90 * 86_400
_MOST_SPIKES = 100
_COUNTS = ("offered", "passed", "throttled", "over_quota")
_CAVEAT = "A model, not a measurement: AWS enforces these limits on a best-effort basis."


@command(
    app,
    "simulate",
    "offline",
    "simulate --rate 10 --burst 20 --spike 21",
    "simulate --rate 50 --steady 30 --spike 600@3s --spike-for 2s",
    "simulate --rate 10 --quota 100000 --steady 4 --for 1d",
)
def simulate(
    run: Run,
    rate: Annotated[str, typer.Option(metavar="R", help="The limit, in requests a second.")],
    burst: Annotated[
        int | None,
        typer.Option(min=0, max=LARGEST, metavar="B", help="The bucket. Default: twice the rate."),
    ] = None,
    quota: Annotated[
        int | None, typer.Option(min=0, max=LARGEST, metavar="N", help="Requests a period.")
    ] = None,
    period: Annotated[
        Period,
        typer.Option(
            "--period", metavar="PERIOD", case_sensitive=False, help="day, week or month (30 days)."
        ),
    ] = Period.DAY,
    steady: Annotated[
        str | None, typer.Option(metavar="N", help="Traffic: requests a second, evenly spaced.")
    ] = None,
    spike: Annotated[
        list[str] | None,
        typer.Option(metavar="N[@TIME]", help="Traffic: N more requests at once. Repeatable."),
    ] = None,
    spike_for: Annotated[
        str, typer.Option(metavar="SPAN", help="Spread each spike over this long.")
    ] = "0s",
    for_: Annotated[
        str | None,
        typer.Option("--for", metavar="SPAN", help="How long to run. Default: 10s, or as needed."),
    ] = None,
    step: Annotated[
        str | None, typer.Option(metavar="SPAN", help="The time that one row covers.")
    ] = None,
) -> None:
    """Model what a rate, a burst and a quota would do to steady traffic or a spike."""
    per_second = parse_amount("--rate", rate, zero=True, most=_FASTEST)
    if burst is None:
        burst = default_burst(float(per_second))
    if bool(per_second) != bool(burst):
        raise UsageError("Set both --rate and --burst to 0, which refuses everything, or neither.")
    if quota is None and period is not Period.DAY:
        raise UsageError("--period is the quota's. Give --quota too.")
    limit = Allowance(per_second, burst, quota, period)
    traffic = _traffic(steady, spike or [], spike_for, for_)
    each_row = usual_step(traffic.seconds) if step is None else _time("--step", step)
    simulation = Simulation(limit, traffic, each_row)
    rows, ran_out = simulation.rows, simulation.quota_ran_out_at
    totals = {name: sum(getattr(row, name) for row in rows) for name in _COUNTS}
    document = {
        "model": _CAVEAT,
        "rate": plain(per_second),
        "burst": burst,
        "quota": quota,
        "period": None if quota is None else period,
        "seconds": plain(traffic.seconds),
        **totals,
        "quota_ran_out_at": None if ran_out is None else plain(ran_out),
        "rows": [vars(row) | {"start": plain(row.start)} for row in rows],
    }
    allowance = "" if quota is None else f", quota {quota:,} a {period}"
    run.show(
        document,
        Note(f"Rate {figure(per_second)}, burst {burst:,}{allowance}.", tone="strong"),
        _table(rows, with_quota=quota is not None),
        "",
        _summary(totals, traffic),
        *_quota_outlook(limit, traffic, totals["passed"], ran_out),
        Note(_CAVEAT, tone="quiet"),
    )


def _time(option: str, typed: str, zero: bool = False) -> Fraction:
    return parse_seconds(option, typed, _LONGEST, zero=zero)


def _traffic(
    steady: str | None, typed: list[str], spike_for: str, for_: str | None
) -> OfferedTraffic:
    if steady is None and not typed:
        raise UsageError("Describe the traffic: --steady in requests a second, --spike, or both.")
    if len(typed) > _MOST_SPIKES:
        raise UsageError(f"Give at most {_MOST_SPIKES} spikes.")
    over = _time("--spike-for", spike_for, zero=True)
    if over and not typed:
        raise UsageError("--spike-for spreads a --spike. Give that too.")
    spikes = tuple(_spike(text, over) for text in typed)
    last = max((spike.at for spike in spikes), default=Fraction(0))
    needed = max(math.ceil(last + over) + 3, 0 if steady is None else 10)
    seconds = Fraction(needed) if for_ is None else _time("--for", for_)
    if last + over > _LONGEST:
        raise UsageError(f"A spike must end within {lasting(Fraction(_LONGEST))}.")
    if last >= seconds or last + over > seconds:
        raise UsageError(f"A spike runs past the end, at {lasting(seconds)}. Lengthen --for.")
    pace = parse_amount("--steady", "0" if steady is None else steady, zero=True, most=_FASTEST)
    return OfferedTraffic(pace, spikes, seconds)


def _spike(typed: str, over: Fraction) -> Spike:
    amount, timed, at = typed.partition("@")
    requests = parse_amount("--spike", amount)
    if requests.denominator != 1:
        raise UsageError(f"--spike takes a whole number of requests, not {amount}.")
    return Spike(int(requests), _time("--spike's time", at if timed else "0", zero=True), over)


def _table(rows: list[Interval], with_quota: bool) -> Table:
    def refused(number: int) -> Cell:
        return Cell(number, f"{number:,}", "bad" if number else "quiet")

    def cells(row: Interval) -> list[Value]:
        return [
            Cell(plain(row.start), lasting(row.start)),
            row.offered,
            row.passed,
            refused(row.throttled),
            *([refused(row.over_quota)] if with_quota else []),
            row.tokens,
        ]

    quota_column = ["Over quota"] if with_quota else []
    columns = ["From", "Offered", "Passed", "Throttled", *quota_column, "Tokens left"]
    return Table(columns, [cells(row) for row in rows])


def _summary(totals: dict[str, int], traffic: OfferedTraffic) -> str:
    offered, passed = totals["offered"], totals["passed"]
    head = f"Of {count(offered, 'request')} in {lasting(traffic.seconds)}"
    if passed == offered:
        return f"{head}, none is refused."
    return f"{head}, {offered - passed:,} would get a 429 ({1 - passed / offered:.1%})."


def _quota_outlook(
    limit: Allowance, traffic: OfferedTraffic, passed: int, ran_out: Fraction | None
) -> list[str]:
    if ran_out is not None:
        return [f"The quota runs out {lasting(ran_out)} into the run."]
    pace = min(traffic.steady, limit.rate)
    if not (limit.quota and pace):
        return []
    lasts = traffic.seconds + (limit.quota - passed) / pace
    if max(lasts, traffic.seconds) >= PERIOD_SECONDS[limit.period]:
        return [f"At this pace the quota lasts the {limit.period}."]
    return [f"At this pace the quota runs out after {lasting(lasts)}."]
