"""CloudWatch alarms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from throttlectl.aws.metrics import Metric, cloudwatch_client
from throttlectl.aws.operations import declare
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from botocore.model import StructureShape

# The resource is "*", because with anything narrower IAM withholds composite alarms.
declare("cloudwatch", "DescribeAlarms", rates=(Rate("DescribeAlarms", 9, 9),))

PAGE_SIZE = 100

Definition = dict[str, Any]
"""An alarm as PutMetricAlarm takes it."""


@dataclass(frozen=True)
class Alarm:
    name: str
    description: str
    state: str
    """OK, ALARM or INSUFFICIENT_DATA."""
    state_reason: str
    state_since: float | None
    actions_enabled: bool
    actions: tuple[str, ...]
    """The ARNs that the alarm notifies or runs on going into ALARM."""
    metrics: tuple[Metric, ...]
    """Every metric that the alarm reads, with dimensions sorted by name."""
    rule: str | None
    """A composite's rule over other alarms."""
    threshold: float | None
    definition: Definition = field(default_factory=dict, compare=False, repr=False)
    """The whole definition, since an update erases whatever it leaves out."""

    @property
    def is_firing(self) -> bool:
        return self.state == "ALARM"

    @property
    def reads_another_account(self) -> bool:
        return any(query.get("AccountId") for query in self.definition.get("Metrics", ()))

    @property
    def drives_scaling(self) -> bool:
        """Auto Scaling's own alarms are in ALARM in the ordinary course of things."""
        return bool(self.actions) and all(":scalingPolicy:" in arn for arn in self.actions)


def list_alarms(aws: Aws, *, firing: bool = False, names: Sequence[str] = ()) -> list[Alarm]:
    """Metric and composite alarms by name: all, those in ALARM, or up to 100 `names`."""
    filters: dict[str, Any] = {"AlarmTypes": ["MetricAlarm", "CompositeAlarm"]}
    if firing:
        filters["StateValue"] = "ALARM"
    if names:
        filters["AlarmNames"] = list(names)
    client = cloudwatch_client(aws)
    writable = client.meta.service_model.shape_for("PutMetricAlarmInput")
    members = frozenset(cast("StructureShape", writable).members)
    paginator = client.get_paginator("describe_alarms")
    alarms = [
        _alarm(described, members)
        for page in paginator.paginate(**filters, PaginationConfig={"PageSize": PAGE_SIZE})
        for described in (*page.get("MetricAlarms", []), *page.get("CompositeAlarms", []))
    ]
    return sorted(alarms, key=lambda alarm: alarm.name)


def _alarm(described: Mapping[str, Any], writable: frozenset[str]) -> Alarm:
    # An alarm names either one metric directly, or several in metric math queries.
    queries = described.get("Metrics") or []
    stats = [query["MetricStat"] for query in queries if query.get("MetricStat")]
    if described.get("MetricName"):
        statistic = described.get("Statistic") or described.get("ExtendedStatistic")
        stats = [{"Metric": described, "Stat": statistic}]
    since = described.get("StateTransitionedTimestamp") or described.get("StateUpdatedTimestamp")
    return Alarm(
        name=described["AlarmName"],
        description=described.get("AlarmDescription") or "",
        state=described.get("StateValue", "INSUFFICIENT_DATA"),
        state_reason=described.get("StateReason") or "",
        state_since=since.timestamp() if since else None,
        actions_enabled=described.get("ActionsEnabled", True),
        actions=tuple(described.get("AlarmActions", ())),
        metrics=tuple(map(_metric, stats)),
        rule=described.get("AlarmRule"),
        threshold=described.get("Threshold"),
        definition={k: v for k, v in described.items() if k in writable and v not in ([], "")},
    )


def _metric(stat: Mapping[str, Any]) -> Metric:
    metric = stat["Metric"]
    dimensions = sorted((each["Name"], each["Value"]) for each in metric.get("Dimensions", []))
    return Metric(
        metric.get("Namespace", ""),
        metric.get("MetricName", ""),
        stat.get("Stat") or "",
        tuple(dimensions),
    )
