"""CloudWatch metrics, by plain metric queries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from throttlectl.aws.errors import AwsError
from throttlectl.aws.operations import declare
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient
    from mypy_boto3_cloudwatch.type_defs import MetricDataQueryTypeDef

declare("cloudwatch", "GetMetricData", rates=(Rate("GetMetricData", 50, 50),))
declare("cloudwatch", "ListMetrics", rates=(Rate("ListMetrics", 25, 25),))

DOLLARS_PER_METRIC = 0.01 / 1000
"""What GetMetricData bills for each metric requested, with data or without."""
RECENTLY_ACTIVE_SECONDS = 3 * 3600
_QUERIES_PER_CALL = 500

Series = dict[int, float]
"""Values by the epoch second at which their period starts, oldest first. Empty is no data."""


@dataclass(frozen=True)
class Metric:
    namespace: str
    name: str
    statistic: str
    dimensions: tuple[tuple[str, str], ...] = ()


def lambda_metric(
    name: str, statistic: str, function: str | None = None, resource: str | None = None
) -> Metric:
    """Account-wide without `function`. `resource` is "name" or "name:qualifier"."""
    dimensions = (("FunctionName", function), ("Resource", resource))
    return Metric("AWS/Lambda", name, statistic, tuple((k, v) for k, v in dimensions if v))


def queue_metric(name: str, statistic: str, queue: str) -> Metric:
    return Metric("AWS/SQS", name, statistic, (("QueueName", queue),))


def cloudwatch_client(aws: Aws) -> "CloudWatchClient":
    return cast("CloudWatchClient", aws.client("cloudwatch"))


def read_metrics(
    aws: Aws, metrics: Iterable[Metric], start: float, end: float, period: int = 60
) -> dict[Metric, Series]:
    """Every series, or an error: one that CloudWatch could not read never passes for no data.

    Reading starts while `metrics` is still being produced.
    """
    wanted = _distinct(metrics)
    batches = iter(lambda: list(islice(wanted, _QUERIES_PER_CALL)), [])
    found: dict[Metric, Series] = {}
    for result in each(lambda batch: _read_batch(aws, batch, start, end, period), batches, 8):
        if isinstance(result, Failure):
            raise result
        found |= result
    return found


def list_metrics(
    aws: Aws, namespace: str, name: str, having: Sequence[str] = (), recent: bool = False
) -> Iterator[dict[str, str]]:
    """The dimensions of each series of this metric that has at least the dimensions `having`.

    It covers two weeks, or three hours if `recent`. A new series may be missing for 15 minutes.
    """
    filters: dict[str, Any] = {"Namespace": namespace, "MetricName": name}
    if having:
        filters["Dimensions"] = [{"Name": key} for key in having]
    if recent:
        filters["RecentlyActive"] = "PT3H"
    for page in cloudwatch_client(aws).get_paginator("list_metrics").paginate(**filters):
        for metric in page["Metrics"]:
            yield {each["Name"]: each["Value"] for each in metric.get("Dimensions", [])}


def _distinct(metrics: Iterable[Metric]) -> Iterator[Metric]:
    seen = set()
    for metric in metrics:
        if metric not in seen:
            seen.add(metric)
            yield metric


def _read_batch(
    aws: Aws, metrics: Sequence[Metric], start: float, end: float, period: int
) -> dict[Metric, Series]:
    by_id = {f"m{position}": metric for position, metric in enumerate(metrics)}
    points: dict[Metric, Series] = {metric: {} for metric in metrics}
    paginator = cloudwatch_client(aws).get_paginator("get_metric_data")
    for page in paginator.paginate(
        MetricDataQueries=[_query(id_, metric, period) for id_, metric in by_id.items()],
        StartTime=datetime.fromtimestamp(start, UTC),
        EndTime=datetime.fromtimestamp(end, UTC),
    ):
        for result in page["MetricDataResults"]:
            metric = by_id[result["Id"]]
            status = result["StatusCode"]
            continues_on_next_page = status == "PartialData" and page.get("NextToken")
            if status != "Complete" and not continues_on_next_page:
                messages = (*result.get("Messages", ()), *page.get("Messages", ()))
                why = ": ".join([status, *(m["Value"] for m in messages if m.get("Value"))])
                raise AwsError(f"CloudWatch could not read {metric.name} ({why}). Try again.")
            for stamp, value in zip(result["Timestamps"], result["Values"], strict=True):
                points[metric][int(stamp.timestamp())] = value
    return {metric: dict(sorted(series.items())) for metric, series in points.items()}


def _query(id_: str, metric: Metric, period: int) -> "MetricDataQueryTypeDef":
    return {
        "Id": id_,
        "MetricStat": {
            "Metric": {
                "Namespace": metric.namespace,
                "MetricName": metric.name,
                "Dimensions": [{"Name": name, "Value": value} for name, value in metric.dimensions],
            },
            "Period": period,
            "Stat": metric.statistic,
        },
    }
