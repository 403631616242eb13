"""Read one Lambda metric across the fleet. CloudWatch bills each function, so scan sparingly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.readings import statistic_of
from throttlectl.aws.metrics import (
    RECENTLY_ACTIVE_SECONDS,
    lambda_metric,
    list_metrics,
    read_metrics,
)
from throttlectl.aws.session import Aws

CHEAP_TO_LIST = 200
"""Up to this many functions, listing them all is quick enough for a one-off command."""


@dataclass(frozen=True)
class Scan:
    """Totals, or peaks for a gauge, by function. Those at 0 or without data are left out."""

    names: frozenset[str]
    """Every function that was asked about."""
    recent: dict[str, float]
    earlier: dict[str, float]

    def __or__(self, other: "Scan") -> "Scan":
        return Scan(
            self.names | other.names, self.recent | other.recent, self.earlier | other.earlier
        )

    def ranked(self) -> list[str]:
        """Highest now first, then highest earlier."""
        return sorted(
            self.recent | self.earlier,
            key=lambda name: (-self.recent.get(name, 0), -self.earlier.get(name, 0), name),
        )


def listed_functions(aws: Aws, metric: str, look_back: float = 0) -> Iterator[str]:
    """Functions that have reported the metric, with repeats. New ones are listed late."""
    recent = look_back <= RECENTLY_ACTIVE_SECONDS
    for dimensions in list_metrics(aws, "AWS/Lambda", metric, ["FunctionName"], recent):
        yield dimensions["FunctionName"]


def scan(aws: Aws, metric: str, names: Iterable[str], now: float, since: int | None = None) -> Scan:
    """The newest minutes and, if `since` is given, the time before them.

    Each is read as one long period, which keeps the replies small. The series are not kept in
    the account's memory, since a fleet has thousands and only their totals are wanted.
    """
    statistic, split = statistic_of(metric), series.now_start(now)
    start = split if since is None else min(since, split)
    metrics = (lambda_metric(metric, statistic, name) for name in names)
    found = read_metrics(aws, metrics, start, series.query_end(now), split - start or 600)
    combine = series.total if statistic == "Sum" else series.peak
    by_name = {asked.dimensions[0][1]: points for asked, points in found.items()}
    recent, earlier = {}, {}
    for name, points in by_name.items():
        if value := combine(points, split):
            recent[name] = value
        if value := combine({at: value for at, value in points.items() if at < split}):
            earlier[name] = value
    return Scan(frozenset(by_name), recent, earlier)
