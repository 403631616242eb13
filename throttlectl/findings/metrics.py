"""The metrics behind an audit. CloudWatch bills each one read, so a function costs nothing unless
it is capped, is in a VPC, or has asynchronous events on a day when some were dropped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from throttlectl.account import series
from throttlectl.account.readings import CONCURRENCY, DROPPED, THROTTLES
from throttlectl.account.scan import listed_functions
from throttlectl.aws.metrics import Metric, lambda_metric, read_metrics
from throttlectl.aws.session import Aws
from throttlectl.common.parallel import spawn
from throttlectl.findings.snapshot import Load
from throttlectl.limits.alarms.needs import CLAIMED

_DAY = 86400


def read_claimed(aws: Aws, since: float, now: float) -> float | None:
    return _summarise(aws, [CLAIMED], since, now)[CLAIMED]


def read_peaks(aws: Aws, names: Iterable[str], since: float, now: float) -> dict[str, float | None]:
    metrics = {name: _concurrency(name) for name in names}
    found = _summarise(aws, metrics.values(), since, now)
    return {name: found[metric] for name, metric in metrics.items()}


def read_loads(aws: Aws, starts: Mapping[str, float], now: float) -> dict[str, Load]:
    """For each function, from its own start."""
    by_start: dict[float, list[Metric]] = defaultdict(list)
    for name, since in starts.items():
        by_start[since] += [_concurrency(name), _throttles(name)]
    reads = [spawn(_summarise, aws, metrics, since, now) for since, metrics in by_start.items()]
    found = {metric: value for read in reads for metric, value in read.result().items()}
    return {
        name: Load(found[_concurrency(name)], found[_throttles(name)], since)
        for name, since in starts.items()
    }


def read_dropped(aws: Aws, since: float, now: float) -> dict[str | None, float]:
    """By function, and under None what is in no function that CloudWatch lists."""
    account = lambda_metric(DROPPED, "Sum")
    whole = _summarise(aws, [account], since, now)[account]
    if whole == 0:
        return {}
    found = _dropped_by(aws, listed_functions(aws, DROPPED, now - since), since, now)
    return _with_remainder(found, whole or 0)


def trace_dropped(
    aws: Aws, dropped: Mapping[str | None, float], names: Sequence[str], since: float, now: float
) -> dict[str | None, float]:
    """A series is listed up to 15 minutes late, so look for the remainder among `names`."""
    found = {name: events for name, events in dropped.items() if name}
    if None in dropped:
        found |= _dropped_by(aws, (name for name in names if name not in found), since, now)
    return _with_remainder(found, sum(dropped.values()))


def _dropped_by(aws: Aws, names: Iterable[str], since: float, now: float) -> dict[str, float]:
    found = _summarise(aws, (lambda_metric(DROPPED, "Sum", name) for name in names), since, now)
    return {metric.dimensions[0][1]: events for metric, events in found.items() if events}


def _with_remainder(found: Mapping[str, float], whole: float) -> dict[str | None, float]:
    left = whole - sum(found.values())
    return dict([*found.items(), *([(None, left)] if left > 0 else [])])


def _summarise(
    aws: Aws, metrics: Iterable[Metric], since: float, now: float
) -> dict[Metric, float | None]:
    """Each total, or peak for a gauge. Long periods keep the replies small."""
    found = read_metrics(aws, metrics, since, series.query_end(now), _DAY)
    return {
        metric: series.total(points) if metric.statistic == "Sum" else series.peak(points)
        for metric, points in found.items()
    }


def _concurrency(name: str) -> Metric:
    return lambda_metric(CONCURRENCY, "Maximum", name)


def _throttles(name: str) -> Metric:
    return lambda_metric(THROTTLES, "Sum", name)
