"""A simulation of a fleet of real Shedders in front of an overloaded queue.

Requests arrive at random (Poisson), each from one of many users and at a random environment. The
dependency is a first-in, first-out queue with a fixed number of workers. It skips a request whose
client has already given up, but finishes one that it has started, so unchecked overload fills the
workers with requests that time out while being served.
"""

import heapq
import statistics
from collections import deque
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal

from benchmarks.memory_table import Clock, MemoryTable
from throttlectl.guard import Shedder
from throttlectl.guard.rows import DEFAULT_TIERS_MS, PRIORITIES, ShedPolicy, Tiers, policy_key

Strategy = Literal["none", "private", "shared"]

SERVICE_SECONDS = 0.1
TIMEOUT_SECONDS = 3.0
USERS = 100_000
CACHE_HIT_SECONDS = 0.002
MIX = (0.30, 0.45, 0.20, 0.05)
"""Shares of low, normal, high and critical traffic."""

GOAL_GOODPUT = 0.85
GOAL_P95_SECONDS = 1.2
GOAL_SHED_RANGE = 0.10
BIN_SECONDS = 5
"""The share shed is judged over this long, so that the dice of arrivals do not count as drift."""


@dataclass(frozen=True)
class Scenario:
    overload: float
    strategy: Strategy = "shared"
    seed: int = 0
    tiers_ms: Tiers = DEFAULT_TIERS_MS
    workers: int = 30
    cache_hits: float = 0.0
    """The share of measured calls that never reach the queue. They come on top of the overload."""
    forced: tuple[float, int] | None = None
    """A share that an operator has forced from the start, and the second when that is undone."""
    environments: tuple[int, int] = (10, 2000)
    surge_at: int = 5
    """Before this second the load is half of capacity; then it jumps to the full overload."""
    growth_seconds: int = 20
    """Lambda adds up to 1,000 environments to a function every 10 s."""
    settled_from: int = 65
    seconds: int = 125

    @property
    def capacity(self) -> float:
        return self.workers / SERVICE_SECONDS


@dataclass
class Span:
    """What became of the requests that arrived in a span of time, cache hits aside."""

    seconds: int = 1
    offered: int = 0
    latencies: list[float] = field(default_factory=list)
    """Of admitted requests only; one that timed out counts as the timeout."""

    @property
    def shed(self) -> float:
        return 1 - len(self.latencies) / self.offered if self.offered else 0.0

    @property
    def successes_per_second(self) -> float:
        return sum(latency < TIMEOUT_SECONDS for latency in self.latencies) / self.seconds

    @property
    def p95(self) -> float:
        if len(self.latencies) < 2:
            return float("nan")
        return statistics.quantiles(self.latencies, n=20, method="inclusive")[-1]


@dataclass(frozen=True)
class Score:
    goodput: float
    """Successful requests as a share of capacity."""
    p95: float
    shed_range: float

    @property
    def meets_goals(self) -> bool:
        return (
            self.goodput >= GOAL_GOODPUT
            and self.p95 <= GOAL_P95_SECONDS
            and self.shed_range <= GOAL_SHED_RANGE
        )


@dataclass
class Run:
    scenario: Scenario
    timeline: list[Span]
    table: MemoryTable
    critical_shed: int = 0

    def span(self, start: int, end: int) -> Span:
        part = self.timeline[start:end]
        latencies = [latency for second in part for latency in second.latencies]
        return Span(len(part), sum(second.offered for second in part), latencies)

    def bins(self, start: int, end: int) -> list[Span]:
        return [self.span(at, at + BIN_SECONDS) for at in range(start, end, BIN_SECONDS)]

    def score(self, start: int | None = None, end: int | None = None) -> Score:
        """By default over the scenario's settled period, which is fixed before the run."""
        start, end = start or self.scenario.settled_from, end or self.scenario.seconds
        whole, shares = self.span(start, end), [part.shed for part in self.bins(start, end)]
        goodput = whole.successes_per_second / self.scenario.capacity
        return Score(goodput, whole.p95, max(shares) - min(shares))

    def seconds_to_settle(self, stretch: int = 20) -> int | None:
        """Time from the surge until every later `stretch` meets all the goals; None if never."""
        settled = None
        for start in range(self.scenario.seconds - stretch, self.scenario.surge_at, -BIN_SECONDS):
            if not self.score(start, start + stretch).meets_goals:
                break
            settled = start - self.scenario.surge_at
        return settled


def simulate(scenario: Scenario) -> Run:
    random, clock = Random(scenario.seed), Clock()
    run = Run(scenario, [Span() for _ in range(scenario.seconds)], MemoryTable(clock))
    fleet: list[Shedder] = []
    workers_free_at = deque([0.0] * scenario.workers)
    replies: list[tuple[float, int, float]] = []  # when, environment, latency
    first, last = scenario.environments
    if scenario.forced:
        run.table.items[policy_key()] = ShedPolicy(forced_share=scenario.forced[0]).to_item()

    def new_environment() -> Shedder:
        table: Any = run.table if scenario.strategy == "shared" else MemoryTable(clock)
        return Shedder(
            "simulated",
            tiers_ms=scenario.tiers_ms,
            client=table,
            log=lambda line: None,
            clock=clock,
            random=random,
        )

    now, shedding = 0.0, scenario.strategy != "none"
    while True:
        load = scenario.overload if now >= scenario.surge_at else 0.5
        now += random.expovariate(load * scenario.capacity / (1 - scenario.cache_hits))
        if now >= scenario.seconds:
            return run
        while replies and replies[0][0] <= now:
            clock.elapsed, environment, latency = heapq.heappop(replies)
            fleet[environment].record(latency, timed_out=latency >= TIMEOUT_SECONDS)
        clock.elapsed = now
        if scenario.forced and now >= scenario.forced[1]:
            run.table.items.pop(policy_key(), None)
        is_hit = scenario.cache_hits > 0 and random.random() < scenario.cache_hits
        second = run.timeline[int(now)]
        second.offered += not is_hit

        if shedding:
            grown = min(1.0, max(0.0, (now - scenario.surge_at) / scenario.growth_seconds))
            while len(fleet) < first + (last - first) * grown:
                fleet.append(new_environment())
            environment = int(random.random() * len(fleet))
            (priority,) = random.choices(PRIORITIES, MIX)
            if not fleet[environment].admit(str(int(random.random() * USERS)), priority).allowed:
                run.critical_shed += priority == "critical"
                continue

        if is_hit:
            if shedding:
                heapq.heappush(replies, (now + CACHE_HIT_SECONDS, environment, CACHE_HIT_SECONDS))
            continue

        start, latency = max(now, workers_free_at[0]), TIMEOUT_SECONDS
        if start - now < TIMEOUT_SECONDS:
            workers_free_at.popleft()
            workers_free_at.append(start + SERVICE_SECONDS)
            latency = min(TIMEOUT_SECONDS, start + SERVICE_SECONDS - now)
        second.latencies.append(latency)
        if shedding:
            heapq.heappush(replies, (now + latency, environment, latency))
