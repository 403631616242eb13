"""Which alarm, if any, meets each need. Pure."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from throttlectl.aws.alarm_writes import PREFIX
from throttlectl.aws.alarms import Alarm
from throttlectl.aws.metrics import Metric
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.text import did_you_mean
from throttlectl.limits.alarms.insights import queries_of, takes_in
from throttlectl.limits.alarms.needs import MARK, Need

Status = Literal["covered", "missing", "outdated", "silent", "name-taken"]


@dataclass(frozen=True)
class Coverage:
    need: Need
    status: Status
    alarm: Alarm | None = None


def is_ours(alarm: Alarm) -> bool:
    return alarm.name.startswith(PREFIX) and MARK in alarm.description


def coverage_of(
    needs: Iterable[Need], alarms: Sequence[Alarm], deaf: Collection[str]
) -> list[Coverage]:
    """`deaf` are the topics that CloudWatch cannot publish to."""
    heard = heard_alarms(alarms, deaf)
    local = [alarm for alarm in alarms if not alarm.reads_another_account]
    insights = [(alarm, query) for alarm in local for query in queries_of(alarm)]
    by_name = {alarm.name: alarm for alarm in alarms}
    by_series: dict[Hashable, list[Alarm]] = defaultdict(list)
    for alarm in alarms:
        for metric in alarm.metrics:
            if not (alarm.reads_another_account or why_no_such_metric(metric)):
                by_series[_series(metric)].append(alarm)

    def cover(need: Need) -> Coverage:
        # A stage's alarm also reads its request count, which alone says nothing of throttling.
        telling = [metric for id_, metric in need.metrics.items() if id_ != "requests"]
        watching = []
        for metric in (*telling, *need.stand_ins):
            watching += by_series.get(_series(metric), [])
            watching += [alarm for alarm, query in insights if takes_in(query, metric)]
        if need.kind in ("throttles", "stream-age"):
            # A share of the account's calls, which ours is, can miss a small function altogether.
            whole = replace(telling[0], dimensions=())
            watching += [a for a in by_series.get(_series(whole), []) if not _is_a_share(a)]
        watching = [a for a in watching if is_ours(a) or not _is_too_late(need, a)]
        return _coverage(need, watching, by_name.get(need.name), heard)

    return [cover(need) for need in needs]


def only_for(
    coverage: Sequence[Coverage], patterns: Sequence[str], problems: Sequence[Failure]
) -> list[Coverage]:
    """With no pattern, all of it. `problems` may explain why a pattern matches nothing."""
    if not patterns:
        return list(coverage)
    resources = [each.need.resource for each in coverage]
    for pattern in patterns:
        if not any(matches(pattern, resource) for resource in resources):
            doubts = "".join(f" {problem}" for problem in problems)
            raise NotFound(
                f"{pattern} is not a capped function, a queue, a stream's reader, a stage, "
                "a counter table or `account`."
                f"{did_you_mean(pattern, resources)}{doubts}"
            )
    return [each for each in coverage if any(matches(p, each.need.resource) for p in patterns)]


def matches(pattern: str, resource: str) -> bool:
    """Only `*` is special: a name may hold brackets or a question mark."""
    return fnmatchcase(resource, pattern.replace("[", "[[]").replace("?", "[?]"))


def _coverage(
    need: Need, watching: list[Alarm], namesake: Alarm | None, heard: set[str]
) -> Coverage:
    """`watching` read the need's metrics. `namesake` has the name that our alarm would take."""
    candidates = [*watching, namesake] if namesake else watching
    if own := next(filter(is_ours, candidates), None):
        has_moved = need.kind == "pool" and own.threshold != need.threshold
        if own not in watching or has_moved or _is_too_late(need, own):
            return Coverage(need, "outdated", own)
        return Coverage(need, "covered" if own.name in heard else "silent", own)
    for alarm in watching:
        if alarm.name in heard:
            return Coverage(need, "covered", alarm)
    if namesake:
        return Coverage(need, "name-taken", namesake)
    return Coverage(need, "missing")


def _is_a_share(alarm: Alarm) -> bool:
    return any(metric.name == "Invocations" for metric in alarm.metrics)


def _is_too_late(need: Need, alarm: Alarm) -> bool:
    return need.too_late is not None and (alarm.threshold or 0) >= need.too_late


def heard_alarms(alarms: Sequence[Alarm], deaf: Collection[str]) -> set[str]:
    """The names of those that act, by themselves or through a composite alarm."""
    rules = {alarm.name: alarm.rule for alarm in alarms if alarm.rule}
    acting = [alarm for alarm in alarms if any(arn not in deaf for arn in alarm.actions)]
    waiting = [alarm.name for alarm in acting if alarm.actions_enabled]
    heard = set()
    while waiting:
        if (name := waiting.pop()) not in heard:
            heard.add(name)
            words = re.findall(r'"([^"]*)"|([^\s(),"]+)', rules.get(name, ""))
            waiting += [(quoted or bare).split(":alarm:", 1)[-1] for quoted, bare in words]
    return heard


def usual_topic(alarms: Iterable[Alarm], deaf: Collection[str]) -> str | None:
    """The SNS topic that our alarms notify or, with none of ours, that most others do."""
    uses = Counter(
        (is_ours(alarm), arn)
        for alarm in alarms
        for arn in alarm.actions
        if ":sns:" in arn and arn not in deaf
    )
    return max(uses, key=lambda use: (use[0], uses[use]))[1] if uses else None


def why_no_such_metric(metric: Metric) -> str | None:
    """For a name that AWS never publishes. It adds metrics, so only known mistakes count."""
    name, dimensions = metric.name, dict(metric.dimensions)
    if metric.namespace == "AWS/ApiGateway":
        if re.search("throttl|429", name, re.IGNORECASE):
            return "API Gateway has no throttle metric, and counts its 429s among the 4XX"
        real = "4xx" if "ApiId" in dimensions else "4XXError"
        if "4xx" in name.lower() and name != real and dimensions:
            return f"with these dimensions its name is {real}"
    # Only at the start: CPUThrottles and its like are real.
    is_like_throttles = re.match("throttl|429", name, re.IGNORECASE)
    if metric.namespace == "AWS/Lambda" and is_like_throttles and name != "Throttles":
        return "Lambda's throttle metric is Throttles"
    is_by_operation = (metric.namespace, name) == ("AWS/DynamoDB", "ThrottledRequests")
    if is_by_operation and "Operation" not in dimensions:
        return "DynamoDB publishes it only with the dimension Operation"
    return None


def _series(metric: Metric) -> Hashable:
    """An alarm on one alias, or one operation, counts for its function or table."""
    narrowing = {"AWS/Lambda": "Resource", "AWS/DynamoDB": "Operation"}.get(metric.namespace)
    return (
        metric.namespace,
        metric.name,
        frozenset(d for d in metric.dimensions if d[0] != narrowing),
    )
