"""What the guard adds to a cold start and to each request."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.harness import ROUND_TRIP, Bench, Result, bench, medians
from benchmarks.memory_table import Clock, MemoryTable
from throttlectl.guard import Algorithm, Limiter, Shedder, connect

TABLE = "guard"
ALGORITHMS: tuple[Algorithm, ...] = ("fixed_window", "token_bucket")
REQUESTS = 10

_TIME_IMPORTS = """
import time
started = time.perf_counter()
import boto3
between = time.perf_counter()
import throttlectl.guard
print(between - started, time.perf_counter() - between)
"""


def run() -> list[Result]:
    with bench() as stage:
        return [import_time(stage), *limiter_cost(stage), flood(stage), shedder_cost()]


def import_time(stage: Bench) -> Result:
    def seconds(which: int) -> float:
        command = [sys.executable, "-c", _TIME_IMPORTS]
        return float(subprocess.check_output(command, env=stage.environment).split()[which])

    boto3, guard = medians(partial(seconds, 0), partial(seconds, 1), rounds=5)
    return Result(
        "Import the guard, after boto3",
        f"{guard * 1000:.0f} ms ({guard / boto3:.2f}x)",
        f"import boto3: {boto3 * 1000:.0f} ms",
    )


def new_client(stage: Bench) -> Any:
    return connect(
        30,
        endpoint_url=stage.sandbox.endpoint,
        region_name=stage.environment["AWS_REGION"],
        aws_access_key_id=stage.environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=stage.environment["AWS_SECRET_ACCESS_KEY"],
    )


def limiter_cost(stage: Bench) -> list[Result]:
    stage.sandbox.client("dynamodb").create_table(
        TableName=TABLE,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
    )
    client = new_client(stage)
    bare: Callable[[], object] = partial(
        client.update_item,
        TableName=TABLE,
        Key={"pk": {"S": "bare"}},
        UpdateExpression="SET expiresAt = if_not_exists(expiresAt, :limit) ADD used :one",
        ConditionExpression="attribute_not_exists(used) OR used < :limit",
        ExpressionAttributeValues={":one": {"N": "1"}, ":limit": {"N": "1000000"}},
    )
    clock = Clock()

    def request(limiter: Limiter, gap_seconds: float) -> None:
        clock.elapsed += gap_seconds
        if not limiter.consume("acme", "report", limit=3600, window_seconds=3600).remaining:
            raise RuntimeError("the limiter did not count the request")

    window, bucket = (
        Limiter(TABLE, algorithm=algorithm, client=client, clock=clock) for algorithm in ALGORITHMS
    )
    jobs: dict[str, Callable[[], object]] = {
        "fixed window": partial(request, window, 0),
        "token bucket, in a burst": partial(request, bucket, 0),
        "token bucket, refill due": partial(request, bucket, 1),
    }
    floor, *costs = medians(
        *(partial(seconds_each, call, REQUESTS) for call in (bare, *jobs.values())), rounds=3
    )
    return [
        Result(
            f"Limiter per request: {job}",
            f"{cost * 1000:.0f} ms ({cost / floor:.2f}x)",
            f"one bare UpdateItem, {ROUND_TRIP * 1000:.0f} ms away: {floor * 1000:.0f} ms",
        )
        for job, cost in zip(jobs, costs, strict=True)
    ]


def flood(stage: Bench) -> Result:
    """One environment, in real time."""
    limiter = Limiter(TABLE, client=new_client(stage), log=lambda line: None)
    before, started = stage.sandbox.count("UpdateItem"), time.monotonic()
    for request in range(505):
        time.sleep(max(0.0, started + 3 * request / 505 - time.monotonic()))
        limiter.consume("flooder", "report", limit=5, window_seconds=365 * 86_400)
    writes = stage.sandbox.count("UpdateItem") - before
    job = "Limiter: 505 requests in 3 s at a limit of 5"
    return Result(job, f"{writes} writes", "", "at most 11", writes <= 11)


def shedder_cost() -> Result:
    """1,000 environments at 10 requests a second each, against a table in memory."""
    clock, environments, requests = Clock(), 1000, 600_000
    table: Any = MemoryTable(clock)
    fleet = [Shedder(TABLE, client=table, clock=clock) for _ in range(environments)]
    turns = iter(range(requests))

    def request() -> None:
        shedder = fleet[next(turns) % environments]
        clock.elapsed += 0.1 / environments
        shedder.admit("user")
        with shedder.measure():
            pass

    seconds = seconds_each(request, requests)
    calls = table.reads.total() + table.writes.total()
    return Result(
        "Shedder per request, 1,000 busy environments (simulation)",
        f"{seconds * 1e6:.0f} µs, and {calls / requests:.3f} table calls",
    )


def seconds_each(call: Callable[[], object], times: int) -> float:
    started = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - started) / times
