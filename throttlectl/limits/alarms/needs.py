"""The alarms that an account should have. Pure."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from throttlectl.account.fleet import Reserved
from throttlectl.account.lag import EXPIRING_SHARE
from throttlectl.aws.alarm_writes import PREFIX
from throttlectl.aws.alarms import Definition
from throttlectl.aws.functions import Pool
from throttlectl.aws.metrics import Metric, lambda_metric, queue_metric
from throttlectl.aws.triggers import Trigger
from throttlectl.common.text import printable, span
from throttlectl.limits.alarms.playbooks import portable_link
from throttlectl.limits.alarms.tables import (
    TableUse,
    failed_conditions,
    guard_refusals,
    table_metric,
)
from throttlectl.limits.stages.view import StageView, stage_metrics

Kind = Literal[
    "pool",
    "throttles",
    "4xx",
    "refusals",
    "table-throttles",
    "throttled-share",
    "queue-age",
    "stream-age",
]

MARK = "Managed by throttlectl."
"""Ends the description of our alarms. Whoever removes it takes the alarm over."""
POOL = "account"
CLAIMED = lambda_metric("ClaimedAccountConcurrency", "Maximum")
PLAYBOOKS: dict[Kind, str] = {
    "pool": "pool-full",
    "throttles": "lambda-throttles",
    "4xx": "api-flood",
    "refusals": "tenant-429s",
    "table-throttles": "table-throttles",
    "throttled-share": "lambda-throttles",
    "queue-age": "queue-backlog",
    "stream-age": "queue-backlog",
}
_THROTTLED_PERCENT = 5
# Below this many a minute, a handful of 404s would be a large share.
_FEWEST_REQUESTS = 60
_LONGEST_NAME = 255
_MINUTES_OF_LAG = 3


@dataclass(frozen=True)
class Tuning:
    pool_percent: float
    client_error_percent: float
    refusals_a_minute: int
    playbooks: str | None
    """The folder or URL where the user has published them."""


@dataclass(frozen=True)
class Need:
    kind: Kind
    resource: str
    meaning: str
    threshold: float
    metrics: Mapping[str, Metric]
    """By their ids in `expression`. AWS bills for each."""
    expression: str | None = None
    stand_ins: tuple[Metric, ...] = ()
    """Someone's alarm on one of these does the job too."""
    too_late: float | None = None
    """An item has expired by this age, so an alarm with such a threshold tells nobody in time."""

    @property
    def name(self) -> str:
        name = printable(f"{PREFIX}{self.kind}-{self.resource}")
        if len(name) <= _LONGEST_NAME:
            return name
        return f"{name[: _LONGEST_NAME - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    @property
    def playbook(self) -> str:
        return PLAYBOOKS[self.kind]

    def definition(self, topic: str, tuning: Tuning) -> Definition:
        # FILL puts 0 in the minutes that have yet to arrive, so those minutes cannot count.
        lag = _MINUTES_OF_LAG if "FILL" in (self.expression or "") else 0
        return {
            "AlarmName": self.name,
            # Enough to act on for someone who has only the notification.
            "AlarmDescription": f"{self.meaning} Start with `throttlectl status`. "
            f"Playbook: {portable_link(tuning.playbooks, self.playbook)}\n\n{MARK}",
            "ActionsEnabled": True,
            "AlarmActions": [topic],
            # A pager closes its incident when it hears that the alarm has cleared.
            "OKActions": [topic],
            "ComparisonOperator": "GreaterThanOrEqualToThreshold",
            "Threshold": self.threshold,
            "DatapointsToAlarm": 3,
            "EvaluationPeriods": 5 + lag,
            "TreatMissingData": "notBreaching",
            **self._source(),
        }

    def _source(self) -> Definition:
        if self.expression is None:
            (metric,) = self.metrics.values()
            return _named(metric) | {"Statistic": metric.statistic, "Period": 60}
        queries = [
            {
                "Id": id_,
                "MetricStat": {"Metric": _named(metric), "Period": 60, "Stat": metric.statistic},
                "ReturnData": False,
            }
            for id_, metric in self.metrics.items()
        ]
        result = {"Id": "result", "Expression": self.expression, "ReturnData": True}
        return {"Metrics": [*queries, result]}


def needs_of(
    pool: Pool | None,
    functions: Mapping[str, Reserved],
    stages: Iterable[StageView],
    tables: Iterable[TableUse],
    lifetimes: Mapping[Trigger, int],
    tuning: Tuning,
) -> list[Need]:
    """Give what could be read. `pool` is None if it could not."""
    needs = [_pool(pool, tuning)] if pool else []
    needs.append(_throttled_share())
    needs += [_function(name) for name, row in functions.items() if row.reserved]
    needs += _backlogs(
        {each: life for each, life in lifetimes.items() if each.function in functions}
    )
    # REST APIs of one name share their metrics, and so an alarm.
    views = {stage_metrics(view.api, view.stage.name): view for view in stages}
    needs += [_stage(view, tuning) for view in views.values()]
    return needs + [need for table in tables for need in _table(table, tuning)]


def _pool(pool: Pool, tuning: Tuning) -> Need:
    share = f"{tuning.pool_percent:g}% of the account's limit of {pool.limit:,}"
    threshold = math.ceil(pool.limit * tuning.pool_percent / 100)
    return Need("pool", POOL, f"Claimed concurrency is at {share}.", threshold, {"m": CLAIMED})


def _throttled_share() -> Need:
    """A function with no cap has no alarm of its own. Lambda counts a throttle as no invocation."""
    calls = "(FILL(throttles, 0) + FILL(requests, 0))"
    return Need(
        "throttled-share",
        POOL,
        f"Lambda is throttling {_THROTTLED_PERCENT}% of the account's calls.",
        _THROTTLED_PERCENT,
        {
            "throttles": lambda_metric("Throttles", "Sum"),
            "requests": lambda_metric("Invocations", "Sum"),
        },
        f"IF({calls} >= {_FEWEST_REQUESTS}, 100 * FILL(throttles, 0) / {calls}, 0)",
    )


def _backlogs(lifetimes: Mapping[Trigger, int]) -> list[Need]:
    """Lambda gives one age for all of a function's streams, so the shortest life decides."""
    needs = {}
    for trigger, life in sorted(lifetimes.items(), key=lambda item: -item[1]):
        need = _queue(trigger.source, life) if trigger.is_queue else _stream(trigger.function, life)
        needs[need.name] = need
    return [needs[name] for name in sorted(needs)]


def _queue(name: str, life: int) -> Need:
    age = queue_metric("ApproximateAgeOfOldestMessage", "Maximum", name)
    meaning = f"The oldest message in {name} has used half of its life of {span(life)}."
    return Need("queue-age", name, meaning, life * EXPIRING_SHARE, {"m": age}, too_late=life)


def _stream(function: str, life: int) -> Need:
    age = lambda_metric("IteratorAge", "Maximum", function)
    meaning = f"The records that {function} is reading have used half of their {span(life)}."
    life_ms = 1000 * life
    threshold = life_ms * EXPIRING_SHARE
    return Need("stream-age", function, meaning, threshold, {"m": age}, too_late=life_ms)


def _function(name: str) -> Need:
    throttles = lambda_metric("Throttles", "Sum", name)
    return Need("throttles", name, f"{name} is being throttled.", 1, {"m": throttles})


def _stage(view: StageView, tuning: Tuning) -> Need:
    metrics = stage_metrics(view.api, view.stage.name)
    errors = metrics.client_errors
    return Need(
        "4xx",
        str(view.stage),
        f"{tuning.client_error_percent:g}% of the stage's requests get a 4XX, such as a 429.",
        tuning.client_error_percent,
        {"errors": errors, "requests": metrics.requests},
        f"IF(requests >= {_FEWEST_REQUESTS}, 100 * errors / requests, 0)",
        (Metric(errors.namespace, errors.name, errors.statistic, errors.dimensions[:1]),),
    )


def _table(table: TableUse, tuning: Tuning) -> Iterator[Need]:
    # An alarm on DynamoDB's metrics ignores missing data, so without FILL it would never clear.
    name = table.name
    if table.refusals:
        yield Need(
            "refusals",
            name,
            f"The limiter on {name} is refusing tenants' requests.",
            tuning.refusals_a_minute,
            {"refusals": table.refusals},
            "FILL(refusals, 0)",
            (guard_refusals(name), failed_conditions(name)),
        )
    yield Need(
        "table-throttles",
        name,
        f"DynamoDB is throttling {name}, so requests may go uncounted or be refused.",
        1,
        {
            "writes": table_metric(name, "WriteThrottleEvents"),
            "reads": table_metric(name, "ReadThrottleEvents"),
        },
        "FILL(writes, 0) + FILL(reads, 0)",
        (table_metric(name, "ThrottledRequests"),),
    )


def _named(metric: Metric) -> dict[str, Any]:
    dimensions = [{"Name": name, "Value": value} for name, value in metric.dimensions]
    return {"Namespace": metric.namespace, "MetricName": metric.name, "Dimensions": dimensions}
