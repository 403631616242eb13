"""The shedder under overload, in real time. The six cases run side by side, for two minutes."""

import os
import statistics

from benchmarks.harness import Result
from benchmarks.live_overload import CRITICAL_FROM_SECONDS, Case, Outcome, run_side_by_side

CASES = [Case(overload, hits) for overload in (1.3, 3, 10) for hits in (0, 0.5)]


def run() -> list[Result]:
    outcomes = run_side_by_side(CASES)
    lateness = [request.late for outcome in outcomes.values() for request in outcome.requests]
    machine = Result(
        "Shedding in real time: the machine",
        f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores; "
        f"99% of requests sent within {statistics.quantiles(lateness, n=100)[-1] * 1000:.0f} ms",
    )
    return [result for case in CASES for result in judge(case, outcomes[case])] + [machine]


def judge(case: Case, outcome: Outcome) -> list[Result]:
    job = f"Shedding at {case.overload}x, {case.cache_hits:.0%} cache hits"

    def at_least(what: str, share: float, goal: float) -> Result:
        return Result(f"{job}: {what}", f"{share:.1%}", "", f"at least {goal:.0%}", share >= goal)

    p95 = outcome.p95(minute=2)
    return [
        at_least("goodput, first minute", outcome.goodput(minute=1), 0.85),
        at_least("goodput, second minute", outcome.goodput(minute=2), 0.90),
        Result(f"{job}: p95, second minute", f"{p95:.2f} s", "", "at most 1.2 s", p95 <= 1.2),
        at_least(f"critical served from {CRITICAL_FROM_SECONDS} s", outcome.critical_served, 0.95),
    ]
