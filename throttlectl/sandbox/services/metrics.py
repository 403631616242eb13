"""CloudWatch metrics. moto merges unrelated series and takes seconds over a fleet."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page, unsupported

_MAX_QUERIES = 500
_MAX_DATAPOINTS = 100_800
_DAY = 86_400
_ID = re.compile(r"[a-z][a-zA-Z0-9_]*")
_STATISTIC = re.compile(r"Sum|Maximum|Minimum|Average|SampleCount|p(100|\d\d?(\.\d+)?)")

Key = tuple[str, str, frozenset[tuple[str, str]]]


class Sample(NamedTuple):
    """Some observations, summarised as in a StatisticSet."""

    observations: float
    total: float
    minimum: float
    maximum: float

    @classmethod
    def of(cls, value: float, times: float = 1) -> Self:
        return cls(times, value * times, value, value)


class Stretch(NamedTuple):
    """Minutes that are all alike, held as one, since two weeks have 20,160 of them."""

    start: int
    end: int
    each_minute: Sample

    def by_period(self, start: int, end: float, period: int) -> Iterator[tuple[int, Sample]]:
        """What it adds to each period of a query."""
        at, stop = max(self.start, start), min(self.end, end)
        observations, total, minimum, maximum = self.each_minute
        while at < stop:
            period_start = at - (at - start) % period
            minutes = math.ceil((min(stop, period_start + period) - at) / 60)
            yield period_start, Sample(observations * minutes, total * minutes, minimum, maximum)
            at = period_start + period


@dataclass
class Series:
    minutes: dict[int, list[Sample]] = field(default_factory=dict)
    listed: bool = True
    stretches: list[Stretch] = field(default_factory=list)

    def add(self, minute: int, value: float | Sample, repeats: int = 1) -> None:
        """Add the value to so many minutes, from this one on."""
        sample = value if isinstance(value, Sample) else Sample.of(value)
        if not sample.observations:
            return
        if repeats == 1:
            self.minutes.setdefault(minute, []).append(sample)
        else:
            self.stretches.append(Stretch(minute, minute + 60 * repeats, sample))

    def has_data_since(self, moment: int) -> bool:
        in_minutes = any(minute >= moment for minute in self.minutes)
        return in_minutes or any(stretch.end > moment for stretch in self.stretches)

    def set(self, minute: int, value: float | Sample | None) -> None:
        self.minutes.pop(minute, None)
        if value is not None:
            self.add(minute, value)


@dataclass
class Metrics:
    by_key: dict[Key, Series] = field(default_factory=dict)
    requested: int = 0

    def series(self, namespace: str, name: str, dimensions: Mapping[str, str]) -> Series:
        return self.by_key.setdefault((namespace, name, frozenset(dimensions.items())), Series())


def minute_of(moment: float) -> int:
    return int(moment // 60 * 60)


mend("cloudwatch", "GetMetricStatistics")(unsupported)


@mend("cloudwatch", "PutMetricData")
def put_metric_data(call: Call, region: Region) -> Json:
    for datum in call.params.get("MetricData", []):
        series = region.state(Metrics).series(
            call.params["Namespace"], datum["MetricName"], _dimensions(datum)
        )
        minute = minute_of(datum.get("Timestamp", region.now()))
        if summary := datum.get("StatisticValues"):
            parts = (summary[name] for name in ("SampleCount", "Sum", "Minimum", "Maximum"))
            series.add(minute, Sample(*parts))
            continue
        values = datum.get("Values") or [datum["Value"]]
        for value, times in zip(values, datum.get("Counts") or [1] * len(values), strict=True):
            series.add(minute, Sample.of(value, times))
    return {}


@mend("cloudwatch", "ListMetrics")
def list_metrics(call: Call, region: Region) -> Json:
    params = call.params
    since = minute_of(region.now() - (3 * 3600 if params.get("RecentlyActive") else 14 * _DAY))
    keys = []
    for (namespace, name, dimensions), series in region.state(Metrics).by_key.items():
        if (
            params.get("MetricName", name) == name
            and params.get("Namespace", namespace) == namespace
            and series.listed
            and all(_has(dimensions, wanted) for wanted in params.get("Dimensions", []))
            and series.has_data_since(since)
        ):
            keys.append((namespace, name, dimensions))
    found, token = page(keys, params.get("NextToken"), 500, "NextToken")
    metrics = []
    for namespace, name, dimensions in found:
        pairs = [{"Name": key, "Value": value} for key, value in sorted(dimensions)]
        metrics.append({"Namespace": namespace, "MetricName": name, "Dimensions": pairs})
    return {"Metrics": metrics, **token}


@mend("cloudwatch", "GetMetricData")
def get_metric_data(call: Call, region: Region) -> Json:
    params, metrics = call.params, region.state(Metrics)
    queries = params["MetricDataQueries"]
    _validate(queries, params["StartTime"], params["EndTime"])
    metrics.requested += len(queries)
    start, end = minute_of(params["StartTime"]), params["EndTime"]
    newest_first = params.get("ScanBy") != "TimestampAscending"

    # A page is a range of datapoints, counted across all the queries in order.
    skip = int(params.get("NextToken", 0))
    stop = skip + min(params.get("MaxDatapoints", _MAX_DATAPOINTS), _MAX_DATAPOINTS)
    results, seen = [], 0
    for query in queries:
        if not query.get("ReturnData", True):
            continue
        points = sorted(_points(metrics, query["MetricStat"], start, end), reverse=newest_first)
        shown = points[max(0, skip - seen) : max(0, stop - seen)]
        seen += len(points)
        results.append(
            {
                "Id": query["Id"],
                "Label": query.get("Label", query["MetricStat"]["Metric"]["MetricName"]),
                "Timestamps": [moment for moment, _ in shown],
                "Values": [value for _, value in shown],
                "StatusCode": "PartialData" if points and seen > stop else "Complete",
            }
        )
    token = {"NextToken": str(stop)} if seen > stop else {}
    return {"MetricDataResults": results, "Messages": [], **token}


def _validate(queries: list[Json], start: float, end: float) -> None:
    def require(condition: object, message: str) -> None:
        if not condition:
            raise AwsError("ValidationError", message)

    require(
        len(queries) <= _MAX_QUERIES,
        f"The collection MetricDataQueries must not have a size greater than {_MAX_QUERIES}.",
    )
    require(start < end, "The parameter StartTime must be less than parameter EndTime.")
    require(
        len({query["Id"] for query in queries}) == len(queries),
        "The values for parameter id in MetricDataQueries are not unique.",
    )
    for query in queries:
        require(_ID.fullmatch(query["Id"]), f"The value {query['Id']} for parameter Id is invalid.")
        require("MetricStat" in query, "The sandbox has no metric math, search or SQL.")
        stat = query["MetricStat"]["Stat"]
        require(_STATISTIC.fullmatch(stat), f"The value {stat} for parameter Stat is invalid.")


def _points(metrics: Metrics, stat: Json, start: int, end: float) -> list[tuple[int, float]]:
    metric, period = stat["Metric"], stat["Period"]
    key = (metric["Namespace"], metric["MetricName"], frozenset(_dimensions(metric).items()))
    series = metrics.by_key.get(key)
    if series is None or period % 60:
        return []
    periods: dict[int, list[Sample]] = defaultdict(list)
    for minute, samples in series.minutes.items():
        if start <= minute < end:
            periods[minute - (minute - start) % period] += samples
    for stretch in series.stretches:
        for at, sample in stretch.by_period(start, end, period):
            periods[at].append(sample)
    return [(at, float(_statistic(stat["Stat"], samples))) for at, samples in periods.items()]


def _statistic(name: str, samples: list[Sample]) -> float:
    counts, totals, minimums, maximums = zip(*samples, strict=True)
    match name:
        case "Sum":
            return float(sum(totals))
        case "SampleCount":
            return float(sum(counts))
        case "Average":
            return float(sum(totals) / sum(counts))
        case "Minimum":
            return float(min(minimums))
        case "Maximum":
            return float(max(maximums))
    # A percentile, by nearest rank; a summary counts as that many observations of its mean.
    rank = float(name[1:]) * sum(counts) / 100
    ranked = sorted((each.total / each.observations, each.observations) for each in samples)
    for value, observations in ranked:
        rank -= observations
        if rank <= 0:
            return value
    return ranked[-1][0]


def _dimensions(metric: Json) -> dict[str, str]:
    return {each["Name"]: each["Value"] for each in metric.get("Dimensions", [])}


def _has(dimensions: frozenset[tuple[str, str]], wanted: Json) -> bool:
    return any(
        name == wanted["Name"] and wanted.get("Value", value) == value for name, value in dimensions
    )
