"""The safe kill over TLS, beside the AWS CLI: one blind call, and the same checks and steps."""

import json
import statistics
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.harness import Bench, Result, bench, in_turn, medians, ratio

# The most that a kill may take, as a multiple of one blind call, by seconds a round trip.
GOALS = {0.040: 1.0, 0.120: 1.5}


def run() -> list[Result]:
    results = []
    with bench(tls=True) as b:
        build = b.sandbox.build
        build.functions(998)
        variables = {"TABLE": "orders"}
        # A kill need not wait for the age of an empty queue, and in an incident none is empty.
        queue = partial(build.queue, backlog=500, oldest_seconds=60)
        build.function("worker", 20, environment=variables)
        build.trigger("worker", queue("jobs"), max_concurrency=20)
        build.function("aliased", environment=variables)
        build.alias("aliased", "live")
        build.trigger("aliased", queue("orders"))
        build.trigger("aliased:live", queue("priority"))
        for round_trip, goal in GOALS.items():
            b.sandbox.faults.latency = round_trip
            results += compare(b, f"kill at {round_trip * 1000:.0f} ms", goal)
    return results


def compare(b: Bench, job: str, goal: float) -> list[Result]:
    simple_kill, aliased_kill = partial(kill, b, "worker"), partial(kill, b, "aliased")
    blind, simple, aliased = in_turn(partial(blind_put, b), simple_kill, aliased_kill, rounds=11)
    by_hand, ours = medians(partial(kill_by_hand, b, "worker"), simple_kill, rounds=1)
    median, peer = statistics.median, "aws lambda put-function-concurrency"
    return [
        ratio(f"{job}, one SQS trigger", median(simple), peer, median(blind), goal),
        ratio(f"{job}, an alias and two triggers", median(aliased), peer, median(blind), goal),
        ratio(f"{job}, one SQS trigger", ours, "AWS CLI, the same checks and steps", by_hand, 0.25),
        Result(f"{job}, the middle half of the rounds", spread(simple), spread(blind)),
    ]


def spread(samples: Sequence[float]) -> str:
    lower, _, upper = statistics.quantiles(samples)
    return f"{lower:.2f} to {upper:.2f} s"


def blind_put(b: Bench) -> float:
    options = ("--function-name", "fn-00000", "--reserved-concurrent-executions", "0")
    return b.aws("lambda", "put-function-concurrency", *options).seconds


def kill(b: Bench, name: str) -> float:
    time.sleep(1)  # for Lambda's rate limit to refill after the last restore
    seconds = b.throttlectl("kill", name, "--yes").seconds
    b.throttlectl("restore", name, "--yes")
    return seconds


def kill_by_hand(b: Bench, name: str) -> float:
    """A runbook's commands, one after another, for a function with one queue and no alias."""
    lambda_ = b.sandbox.client("lambda")
    (trigger,) = lambda_.list_event_source_mappings(FunctionName=name)["EventSourceMappings"]
    reserved = lambda_.get_function_concurrency(FunctionName=name)["ReservedConcurrentExecutions"]
    queue = trigger["EventSourceArn"].rpartition(":")[2]
    url = b.sandbox.client("sqs").get_queue_url(QueueName=queue)["QueueUrl"]
    function, mapping = f"--function-name {name}", f"--uuid {trigger['UUID']}"
    commands = [
        "sts get-caller-identity",
        f"lambda get-function {function}",
        f"lambda get-function-concurrency {function}",
        f"lambda list-aliases {function}",
        f"lambda list-function-event-invoke-configs {function}",
        f"lambda list-provisioned-concurrency-configs {function}",
        f"lambda list-versions-by-function {function}",
        "lambda list-event-source-mappings",
        "pipes list-pipes",
        get_metric("AWS/Lambda", "AsyncEventsReceived", "FunctionName", name),
        f"sqs get-queue-attributes --queue-url {url} --attribute-names All",
        get_metric("AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", queue),
        f"ssm put-parameter --name /runbook/{name} --type String --overwrite --value {reserved}",
        f"lambda update-event-source-mapping {mapping} --no-enabled",
        f"lambda put-function-concurrency {function} --reserved-concurrent-executions 0",
        f"lambda get-event-source-mapping {mapping}",
        f"lambda get-function-concurrency {function}",
    ]
    # The CLI exits 254 to say that the function has no policy.
    seconds = b.aws("lambda", "get-policy", *function.split(), exits=(0, 254)).seconds
    seconds += sum(b.aws(*command.split()).seconds for command in commands)
    lambda_.put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=reserved)
    lambda_.update_event_source_mapping(UUID=trigger["UUID"], Enabled=True)
    return seconds


def get_metric(namespace: str, name: str, dimension: str, value: str) -> str:
    dimensions = [{"Name": dimension, "Value": value}]
    metric = {"Namespace": namespace, "MetricName": name, "Dimensions": dimensions}
    query = {"Id": "m", "MetricStat": {"Metric": metric, "Period": 60, "Stat": "Maximum"}}
    now = datetime.now(UTC)
    return (
        f"cloudwatch get-metric-data --start-time {(now - timedelta(hours=1)).isoformat()} "
        f"--end-time {now.isoformat()} "
        f"--metric-data-queries {json.dumps([query], separators=(',', ':'))}"
    )
