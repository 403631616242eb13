"""Alarms about throttling. Those about anything else are not ours to judge."""

import json
import re
from collections.abc import Iterator

from throttlectl.aws.alarms import Alarm
from throttlectl.aws.metrics import Metric
from throttlectl.common.errors import Failure
from throttlectl.findings.findings import Finding
from throttlectl.findings.section import AuditSection
from throttlectl.findings.snapshot import Snapshot
from throttlectl.guard.reporting import NAMESPACE
from throttlectl.limits.alarms.coverage import (
    coverage_of,
    heard_alarms,
    usual_topic,
    why_no_such_metric,
)
from throttlectl.limits.alarms.needs import Kind, needs_of
from throttlectl.limits.alarms.topics import topic_arn
from throttlectl.limits.stages.view import stage_metrics

_ABOUT_THROTTLING = {
    "AWS/Lambda": "throttl|429|concurren",
    "AWS/ApiGateway": "throttl|429|4xx|clienterror",
    "AWS/DynamoDB": "throttl",
    NAMESPACE: "",
}
_EVENTS: dict[Kind, str] = {
    "pool": "the {}'s concurrency runs short",
    "throttles": "{} throttles",
    "4xx": "{} turns requests away",
    "refusals": "the limiter on {} refuses tenants",
    "table-throttles": "DynamoDB throttles {}",
}
_PLACEHOLDER = "TOPIC"


def alarm_useless(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    alarms, aws = snapshot.alarms or (), snapshot.aws
    heard, topic, series = heard_alarms(alarms), _topic(snapshot, settings), _api_series(snapshot)
    for alarm in alarms:
        if not (metrics := list(filter(_is_about_throttling, alarm.metrics))):
            continue
        causes = [
            why_no_such_metric(metric)
            or (None if alarm.reads_another_account else _why_gone(snapshot, series, metric))
            for metric in metrics
        ]
        if all(causes):
            fault = f"watches {metrics[0].name}, which never has data: {causes[0]}."
            fix = aws.aws_cli_command("cloudwatch delete-alarms", alarm_names=_listed(alarm))
        elif alarm.name in heard:
            continue
        elif alarm.actions:
            fault = "has its actions turned off, so it tells nobody."
            fix = aws.aws_cli_command("cloudwatch enable-alarm-actions", alarm_names=_listed(alarm))
        else:
            fault = f"has no action, so it tells nobody.{_choose(topic)}"
            acting = {"ActionsEnabled": True, "AlarmActions": [topic or _PLACEHOLDER]}
            whole = json.dumps(alarm.definition | acting, separators=(",", ":"))
            fix = aws.aws_cli_command("cloudwatch put-metric-alarm", cli_input_json=whole)
        message = f"The alarm {alarm.name} {fault}"
        yield Finding("alarm-useless", "warning", alarm.name, None, message, fix)


def alarm_missing(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    if snapshot.alarms is None:
        return
    topic = _topic(snapshot, settings)
    needs = needs_of(snapshot.inventory, snapshot.tables, settings.tuning)
    for coverage in coverage_of(needs, snapshot.alarms):
        need, alarm = coverage.need, coverage.alarm
        if coverage.status in ("covered", "silent"):  # alarm-useless has the second
            continue
        message = f"No alarm tells anyone when {_EVENTS[need.kind].format(need.resource)}."
        if alarm and coverage.status == "outdated":
            message = f"The alarm {alarm.name} is out of date: its limit or its API has changed."
        elif alarm:
            message += f" First rename or delete {alarm.name}, which has the name that it needs."
        table = need.resource if need.kind in ("refusals", "table-throttles") else None
        options = {"topic": topic or _PLACEHOLDER, "table": table, "config": settings.file}
        fix = snapshot.aws.command("alarms apply", **options)
        yield Finding("alarm-missing", "info", need.resource, None, message + _choose(topic), fix)


def _is_about_throttling(metric: Metric) -> bool:
    pattern = _ABOUT_THROTTLING.get(metric.namespace)
    return pattern is not None and bool(re.search(pattern, metric.name, re.IGNORECASE))


def _api_series(snapshot: Snapshot) -> set[tuple[tuple[str, str], ...]] | None:
    """The dimensions of every API and stage; None if some could not be read."""
    apis = snapshot.inventory.apis
    if isinstance(apis, Failure) or any(row.error for row in apis):
        return None
    stages = [stage_metrics(v.api, v.stage.name).requests for v in snapshot.inventory.stages]
    owners = [stage_metrics(row.api, "").requests for row in apis]
    return {metric.dimensions for metric in stages} | {metric.dimensions[:1] for metric in owners}


def _why_gone(
    snapshot: Snapshot, api_series: set[tuple[tuple[str, str], ...]] | None, metric: Metric
) -> str | None:
    dimensions = dict(metric.dimensions)
    if metric.namespace == "AWS/Lambda" and (name := dimensions.get("FunctionName")):
        is_known = name in snapshot.functions or isinstance(snapshot.inventory.functions, Failure)
        # Lambda@Edge reports as "us-east-1.NAME", in regions that do not list the function.
        return None if is_known or "." in name else f"there is no function {name}"
    if metric.namespace == "AWS/ApiGateway" and api_series is not None:
        named = tuple(d for d in metric.dimensions if d[0] in ("ApiId", "ApiName", "Stage"))
        if named and named not in api_series:
            return f"no API has {' and '.join(f'{key} {value}' for key, value in named)}"
    return None


def _topic(snapshot: Snapshot, settings: AuditSection) -> str | None:
    if settings.alarms.topic and snapshot.aws.account:
        return topic_arn(snapshot.aws, settings.alarms.topic)
    return usual_topic(snapshot.alarms or ())


def _choose(topic: str | None) -> str:
    return "" if topic else f" Put your SNS topic's ARN in place of {_PLACEHOLDER}."


def _listed(alarm: Alarm) -> str:
    """The AWS CLI reads a name that starts with "-", "[" or "file://" as something else."""
    return alarm.name if re.fullmatch(r"\w[\w .-]*", alarm.name) else json.dumps([alarm.name])
