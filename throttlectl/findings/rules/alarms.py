"""Alarms about throttling. Those about anything else are not ours to judge."""

import json
import re
from collections.abc import Iterator

from throttlectl.aws.alarms import Alarm
from throttlectl.aws.metrics import Metric
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.registry import checks
from throttlectl.guard.reporting import NAMESPACE
from throttlectl.limits.alarms.coverage import (
    coverage_of,
    heard_alarms,
    is_ours,
    usual_topic,
    why_no_such_metric,
)
from throttlectl.limits.alarms.lifetimes import source_lifetimes
from throttlectl.limits.alarms.needs import Kind, needs_of
from throttlectl.limits.alarms.topics import deaf_topics, policy_fix, topic_arn
from throttlectl.limits.stages.loading import all_stages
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
    "throttled-share": "much of the {}'s traffic is throttled",
    "queue-age": "messages in {} are about to expire",
    "stream-age": "{} falls far behind its stream",
}
_PLACEHOLDER = "TOPIC"

Dimensions = tuple[tuple[str, str], ...]


@checks("alarm-useless")
def alarm_useless(evidence: Evidence) -> Iterator[Finding]:
    alarms, aws = _alarms(evidence) or [], evidence.aws
    deaf = _deaf(evidence)
    heard, topic, api_series = heard_alarms(alarms, deaf), _topic(evidence), _api_series(evidence)
    for alarm in alarms:
        metrics = [
            metric for metric in alarm.metrics if is_ours(alarm) or _is_about_throttling(metric)
        ]
        if not metrics:
            continue
        causes = [_why_no_data(evidence, api_series, alarm, metric) for metric in metrics]
        options: dict[str, object] = {"alarm_names": _listed(alarm)}
        if all(causes):
            fault = f"watches {metrics[0].name}, which never has data: {causes[0]}."
            purpose, words = "Delete the alarm.", "cloudwatch delete-alarms"
        elif alarm.name in heard:
            continue
        elif alarm.actions and not alarm.actions_enabled:
            fault = "has its actions turned off, so it tells nobody."
            purpose, words = "Turn its actions on.", "cloudwatch enable-alarm-actions"
        elif alarm.actions and (admit := _policy_fix(evidence, alarm.actions[0])):
            fault = _unheard(alarm, deaf)
            purpose, words = "Let this account's alarms publish to it.", "sns set-topic-attributes"
            options = admit
        else:
            fault = _unheard(alarm, deaf) + _choose(topic)
            purpose, words = "Make the alarm notify a topic.", "cloudwatch put-metric-alarm"
            acting = {"ActionsEnabled": True, "AlarmActions": [topic or _PLACEHOLDER]}
            whole = json.dumps(alarm.definition | acting, separators=(",", ":"))
            options = {"cli_input_json": whole}
        message = f"The alarm {alarm.name} {fault}"
        fix = Remedy.of_aws_cli(aws, purpose, words, **options)
        yield Finding("alarm-useless", "warning", alarm.name, message, [fix])


@checks("alarm-missing")
def alarm_missing(evidence: Evidence) -> Iterator[Finding]:
    reading_lifetimes = source_lifetimes(evidence.account)
    tables, alarms = evidence.tables, _alarms(evidence)
    if alarms is None:
        return
    settings, topic = evidence.settings, _topic(evidence)
    lifetimes, unread = reading_lifetimes.get()
    for what, why in unread:
        evidence.note_unread(what, why)
    needs = needs_of(
        evidence.pool, evidence.functions, evidence.stages, tables, lifetimes, settings.tuning
    )
    for coverage in coverage_of(needs, alarms, _deaf(evidence)):
        need, alarm = coverage.need, coverage.alarm
        if coverage.status in ("covered", "silent"):  # alarm-useless reports a silent alarm.
            continue
        message = f"No alarm tells anyone when {_EVENTS[need.kind].format(need.resource)}."
        if alarm and coverage.status == "outdated":
            message = f"The alarm {alarm.name} is out of date: what it watches has changed."
        elif alarm:
            message += f" First rename or delete {alarm.name}, which has the name that it needs."
        table = need.resource if need.kind in ("refusals", "table-throttles") else None
        options = {"topic": topic or _PLACEHOLDER, "table": table, "config": settings.file}
        fix = Remedy.of(evidence.aws, "Create the missing alarms.", "alarms apply", **options)
        yield Finding("alarm-missing", "info", need.resource, message + _choose(topic), [fix])


def _alarms(evidence: Evidence) -> list[Alarm] | None:
    return evidence.known("the alarms", evidence.account.alarms())


def _deaf(evidence: Evidence) -> dict[str, str]:
    deaf, unread = deaf_topics(evidence.account, _alarms(evidence) or ())
    for what, why in unread:
        evidence.note_unread(what, why)
    return deaf


def _policy_fix(evidence: Evidence, arn: str) -> dict[str, object] | None:
    return policy_fix(evidence.aws, arn, evidence.account.topic(arn).get())


def _unheard(alarm: Alarm, deaf: dict[str, str]) -> str:
    if not alarm.actions:
        return "has no action, so it tells nobody."
    arn = alarm.actions[0]
    return f"tells nobody: it notifies the topic {arn.rpartition(':')[2]}, which {deaf[arn]}."


def _is_about_throttling(metric: Metric) -> bool:
    pattern = _ABOUT_THROTTLING.get(metric.namespace)
    return pattern is not None and bool(re.search(pattern, metric.name, re.IGNORECASE))


def _api_series(evidence: Evidence) -> set[Dimensions] | None:
    """The dimensions of every API and stage; None if some could not be read."""
    apis = evidence.known("the APIs", all_stages(evidence.account))
    if apis is None or any(row.error for row in apis):
        return None
    stages = [stage_metrics(view.api, view.stage.name).requests for view in evidence.stages]
    owners = [stage_metrics(row.api, "").requests for row in apis]
    return {metric.dimensions for metric in stages} | {metric.dimensions[:1] for metric in owners}


def _why_no_data(
    evidence: Evidence, api_series: set[Dimensions] | None, alarm: Alarm, metric: Metric
) -> str | None:
    """None if the metric can have data, or if that is unknown."""
    if mistake := why_no_such_metric(metric):
        return mistake
    if alarm.reads_another_account:
        return None
    dimensions = dict(metric.dimensions)
    if metric.namespace == "AWS/Lambda" and (name := dimensions.get("FunctionName")):
        # Lambda@Edge reports as "us-east-1.NAME", in regions that do not list the function.
        if evidence.knows_functions and name not in evidence.functions and "." not in name:
            return f"there is no function {name}"
    elif metric.namespace == "AWS/ApiGateway" and api_series is not None:
        named = tuple(d for d in metric.dimensions if d[0] in ("ApiId", "ApiName", "Stage"))
        if named and named not in api_series:
            wanted = " and ".join(f"{key} {value}" for key, value in named)
            return f"no API has {wanted}"
    return None


def _topic(evidence: Evidence) -> str | None:
    configured = evidence.settings.alarms.topic
    if configured and evidence.aws.account:
        return topic_arn(evidence.aws, configured)
    return usual_topic(_alarms(evidence) or (), _deaf(evidence))


def _choose(topic: str | None) -> str:
    return "" if topic else f" Put your SNS topic's ARN in place of {_PLACEHOLDER}."


def _listed(alarm: Alarm) -> str:
    """The AWS CLI reads a name that starts with "-", "[" or "file://" as something else."""
    return alarm.name if re.fullmatch(r"\w[\w .-]*", alarm.name) else json.dumps([alarm.name])
