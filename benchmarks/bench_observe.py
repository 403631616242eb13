"""`tail` and `status` on 1,000 functions, 200 triggers and 30 APIs: time, the bill, and memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from benchmarks.harness import ROOT, THROTTLECTL, Bench, Result, bench, medians, memory, ratio
from throttlectl.account.readings import CLAIMED, CONCURRENCY, DROPPED, THROTTLES
from throttlectl.aws.metrics import DOLLARS_PER_METRIC
from throttlectl.sandbox.api_builder import rest_api
from throttlectl.sandbox.services.metrics import Sample
from throttlectl.watch.watcher import DEFAULT_INTERVAL, DEFAULT_ROWS

FUNCTIONS, TRIGGERS, APIS = 1000, 200, 30
MOST_DOLLARS_A_LOOK = 0.05
BEHIND_IN_AN_INCIDENT = 20
SWEEP_SECONDS = FUNCTIONS / 100  # GetFunction's rate limit
REFRESHES, WARM_UP, MOST_GROWTH_MB = 10_000, 1000, 2
_A_MINUTE = 60 // DEFAULT_INTERVAL


def run() -> list[Result]:
    costs = [hourly_cost(full_pool=False), hourly_cost(full_pool=True)]
    return [*first_frames(), *tenfold(), *costs, growth()]


def first_frames() -> list[Result]:
    with bench() as rig:
        names = _build(rig)
        _publish(rig, names, troubled=names, full_pool=True, minutes=30)
        _publish_queues(rig, behind=BEHIND_IN_AN_INCIDENT, minutes=30)

        def tail() -> float:
            started = time.perf_counter()
            with subprocess.Popen(
                [THROTTLECTL, "tail", "-o", "json"],
                env=rig.environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as process:
                assert process.stdout
                first, seconds = process.stdout.readline(), time.perf_counter() - started
                process.terminate()
            assert json.loads(first)["culprit"] == names[-1]
            return seconds

        def status() -> float:
            timing = rig.throttlectl("status", "-o", "json")
            assert timing.json["culprit"] == names[-1]
            return timing.seconds

        bills = [_dollars_for(rig, job) for job in (tail, status)]
        timings = medians(tail, status, rounds=5)
    results = []
    for job, seconds, dollars in zip(("tail's first frame", "status"), timings, bills, strict=True):
        title = f"{job}, {FUNCTIONS:,} throttling functions"
        results.append(ratio(title, seconds, "a sweep", SWEEP_SECONDS, 0.2))
        goal, is_met = f"at most ${MOST_DOLLARS_A_LOOK}", dollars <= MOST_DOLLARS_A_LOOK
        results.append(Result(f"the bill for {job}", f"${dollars:.3f}", "", goal, is_met))
    return results


def tenfold() -> list[Result]:
    """`status` on ten times the functions, triggers and APIs, all of them throttling."""
    timings = []
    for scale in (1, 10):
        with bench() as rig:
            names = _build(rig, scale)
            _publish(rig, names, troubled=names, full_pool=True, minutes=6)
            _publish_queues(rig, behind=BEHIND_IN_AN_INCIDENT, minutes=6)
            runs = [rig.throttlectl("status") for _ in range(2)]
            timings.append(runs[-1])  # The first run warms the sandbox up.
    small, large = timings
    job = "status on ten times the account"
    return [
        ratio(job, large.seconds, "the usual one", small.seconds, 10),
        memory(job, large.megabytes, under=round(10 * small.megabytes)),
    ]


def _dollars_for(rig: Bench, job: Callable[[], float]) -> float:
    before = rig.sandbox.metrics_requested
    job()
    return (rig.sandbox.metrics_requested - before) * DOLLARS_PER_METRIC


def hourly_cost(full_pool: bool) -> Result:
    """The worst hour: more functions throttle and drop events than there are rows."""
    with bench() as rig:
        names = _build(rig)
        troubled = names if full_pool else names[:100]
        for name in () if full_pool else troubled:
            rig.sandbox.client("lambda").put_function_concurrency(
                FunctionName=name, ReservedConcurrentExecutions=1
            )
        with _stepped_tail(rig, DEFAULT_ROWS) as refresh:
            for _ in range(60):
                _publish(rig, names, troubled, full_pool)
                _publish_queues(rig, behind=BEHIND_IN_AN_INCIDENT if full_pool else 0)
                seen = [refresh() for _ in range(_A_MINUTE)][-1]
        assert seen["ranking"] == full_pool
        dollars = rig.sandbox.metrics_requested * DOLLARS_PER_METRIC
    limit = 2 if full_pool else 1
    return Result(
        f"an hour of tail, {FUNCTIONS:,} functions{', ranking consumers' if full_pool else ''}",
        f"${dollars:.2f}",
        f"its own estimate: ${seen['dollars']:.2f}",
        f"under ${limit}",
        dollars < limit,
    )


def growth() -> Result:
    """The trouble moves on every ten minutes, so that rows come and go."""
    with bench() as rig:
        names = rig.sandbox.build.functions(60)
        megabytes = []
        with _stepped_tail(rig, rows=2) as refresh:
            for step in range(REFRESHES):
                if step % _A_MINUTE == 0:
                    troubled = [names[step // (10 * _A_MINUTE) % len(names)]]
                    _publish(rig, troubled, troubled, full_pool=True)
                    rig.sandbox.calls.clear()
                megabytes.append(refresh()["megabytes"])
    grown = megabytes[-1] - megabytes[WARM_UP]
    return Result(
        f"tail's peak memory after {REFRESHES:,} refreshes",
        f"{megabytes[-1]:.1f} MB ({grown:+.1f})",
        f"after {WARM_UP:,}: {megabytes[WARM_UP]:.1f} MB",
        f"under +{MOST_GROWTH_MB} MB",
        grown < MOST_GROWTH_MB,
    )


@contextmanager
def _stepped_tail(rig: Bench, rows: int) -> Iterator[Callable[[], dict[str, float]]]:
    """Each call is one refresh, an interval later by the sandbox's clock, with no real wait."""
    rig.sandbox.faults.clear()
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.stepped_tail", str(rows)],
        cwd=ROOT,
        env=rig.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        began, steps = rig.sandbox.now(), 0

        def refresh() -> dict[str, float]:
            nonlocal steps
            assert process.stdin
            assert process.stdout
            print(rig.sandbox.now(), file=process.stdin, flush=True)
            seen: dict[str, float] = json.loads(process.stdout.readline())
            steps += 1
            rig.sandbox.advance(began + steps * DEFAULT_INTERVAL - rig.sandbox.now())
            return seen

        yield refresh


def _build(rig: Bench, scale: int = 1) -> list[str]:
    """The functions, each with a day of ordinary calls a week ago, and their queues and APIs."""
    build = rig.sandbox.build
    names = build.functions(scale * FUNCTIONS, prefix="shop-prod-")
    for name in names:
        a_day = [144_000]
        dimensions = {"FunctionName": name}
        build.metric("AWS/Lambda", "Invocations", dimensions, a_day, ending_minutes_ago=7 * 1440)
    for at in range(scale * TRIGGERS):
        waiting = 5000 if at < BEHIND_IN_AN_INCIDENT else 0
        build.trigger(names[at], build.queue(f"queue-{at}", backlog=waiting))
    for at in range(scale * APIS):
        rest_api(rig.sandbox, f"api-{at}")
        for metric, value in (("Count", Sample.of(1, 6000)), ("4XXError", 60), ("5XXError", 0)):
            dimensions = {"ApiName": f"api-{at}", "Stage": "prod"}
            build.metric("AWS/ApiGateway", metric, dimensions, [value] * 30)
    return names


def _publish_queues(rig: Bench, behind: int, minutes: int = 1) -> None:
    for at in range(TRIGGERS):
        ages = [1200 if at < behind else 1] * minutes
        dimensions = {"QueueName": f"queue-{at}"}
        rig.sandbox.build.metric("AWS/SQS", "ApproximateAgeOfOldestMessage", dimensions, ages)


def _publish(
    rig: Bench, names: Sequence[str], troubled: Sequence[str], full_pool: bool, minutes: int = 1
) -> None:
    """Every function reports every metric. With a `full_pool`, the last one holds most of it."""

    def emit(metric: str, dimensions: Mapping[str, str], value: float) -> None:
        rig.sandbox.build.metric("AWS/Lambda", metric, dimensions, [value] * minutes)

    quiet = dict.fromkeys(names, 0)
    by_metric = {
        THROTTLES: quiet | {name: 10 + at % 90 for at, name in enumerate(troubled)},
        DROPPED: quiet | dict.fromkeys(troubled[::10], 1),
        "Invocations": dict.fromkeys(names, 100),
        "Errors": quiet,
        CONCURRENCY: dict.fromkeys(names, 1) | ({names[-1]: 700} if full_pool else {}),
    }
    claimed = 1000 if full_pool else 400
    for metric, values in by_metric.items():
        emit(metric, {}, claimed if metric == CONCURRENCY else sum(values.values()))
        for name, value in values.items():
            emit(metric, {"FunctionName": name}, value)
            emit(metric, {"FunctionName": name, "Resource": name}, value)
    emit(CLAIMED, {}, claimed)
