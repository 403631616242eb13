"""Reads the series behind a frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.readings import CLAIMED, CONCURRENCY, DROPPED, THROTTLES, Readings, Window
from throttlectl.account.scan import STATISTICS
from throttlectl.aws.errors import Missing
from throttlectl.aws.metrics import Metric, lambda_metric, read_metrics
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.watch.frame import Row
from throttlectl.watch.reservations import Reserved

Group = Mapping[str, Metric]

ACCOUNT: Group = {
    name: lambda_metric(name, STATISTICS.get(name, "Maximum"))
    for name in (THROTTLES, DROPPED, CONCURRENCY, CLAIMED)
}


@dataclass(frozen=True)
class Reading:
    rows: list[Row]
    others: list[Readings]
    error: Failure | None
    """If set, the readings are empty, and the rows hold only their reservations."""


def read_rows(
    aws: Aws,
    window: Window,
    names: Sequence[str],
    read_reservations: Callable[[Sequence[str], float], list[Reserved]],
    others: Sequence[Group] = (),
    known_error: Failure | None = None,
) -> Reading:
    """The functions' series and the `others` in one call, so that they agree with each other."""
    groups: list[Group] = [
        {metric: lambda_metric(metric, statistic, name) for metric, statistic in STATISTICS.items()}
        for name in names
    ]
    groups += others
    reserving = spawn(read_reservations, names, window.now)
    error = known_error
    readings = [Readings(window) for _ in groups]
    if error is None:
        metrics = (metric for group in groups for metric in group.values())
        end = series.query_end(window.now)
        found = attempt(read_metrics, aws, metrics, window.trend_start, end, window.period)
        if isinstance(found, Failure):
            error = found
        else:
            readings = [Readings(window, {k: found[m] for k, m in g.items()}) for g in groups]
    rows = list(map(_row, names, readings, reserving.result()))
    return Reading(rows, readings[len(names) :], error)


def read_data_age(aws: Aws, account: Readings, rows: Sequence[Row]) -> float | None:
    window = account.window
    all_points = [*account.by_metric.values(), *(row.readings[THROTTLES] for row in rows)]
    if window.period > 60 and any(all_points):  # a long period says little about its newest minute
        start, end = series.now_start(window.now), series.query_end(window.now)
        found = attempt(read_metrics, aws, [ACCOUNT[THROTTLES]], start, end)
        all_points += [] if isinstance(found, Failure) else found.values()
    return series.data_age(all_points, window.now)


def _row(name: str, readings: Readings, reserved: Reserved) -> Row:
    if isinstance(reserved, Missing):
        return Row(name, readings, None, gone=True)
    if isinstance(reserved, Failure):
        return Row(name, readings, None, reserved)
    return Row(name, readings, reserved)
