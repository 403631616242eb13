"""`tail` and `status` on 1,000 functions: the first frame, an hour's bill, and memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from benchmarks.harness import ROOT, THROTTLECTL, Bench, Result, bench, medians, ratio
from throttlectl.account.readings import CLAIMED, CONCURRENCY, DROPPED, THROTTLES
from throttlectl.aws.metrics import DOLLARS_PER_METRIC
from throttlectl.watch.watcher import DEFAULT_INTERVAL, DEFAULT_ROWS

FUNCTIONS = 1000
SWEEP_SECONDS = FUNCTIONS / 100  # GetFunction's rate limit
REFRESHES, WARM_UP, MOST_GROWTH_MB = 10_000, 1000, 2
_A_MINUTE = 60 // DEFAULT_INTERVAL


def run() -> list[Result]:
    return [*first_frames(), hourly_cost(full_pool=False), hourly_cost(full_pool=True), growth()]


def first_frames() -> list[Result]:
    with bench() as rig:
        names = rig.sandbox.build.functions(FUNCTIONS, prefix="shop-prod-")
        _publish(rig, names, troubled=names, full_pool=True, minutes=30)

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

        timings = medians(tail, status, rounds=5)
    return [
        ratio(f"{job}, {FUNCTIONS:,} throttling functions", seconds, "a sweep", SWEEP_SECONDS, 0.2)
        for job, seconds in zip(("tail's first frame", "status"), timings, strict=True)
    ]


def hourly_cost(full_pool: bool) -> Result:
    """The worst hour: more functions throttle and drop events than there are rows."""
    with bench() as rig:
        names = rig.sandbox.build.functions(FUNCTIONS)
        troubled = names if full_pool else names[:100]
        for name in () if full_pool else troubled:
            rig.sandbox.client("lambda").put_function_concurrency(
                FunctionName=name, ReservedConcurrentExecutions=1
            )
        with _stepped_tail(rig, DEFAULT_ROWS) as refresh:
            for _ in range(60):
                _publish(rig, names, troubled, full_pool)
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
