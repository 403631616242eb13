"""Overload in real time: several processes of real Shedders, one table and one dependency a case.

Arrivals are open-loop: they come at random times, whatever became of earlier ones. The dependency
is the simulation's queue, kept in shared memory, and a call sleeps until its turn is over. The
table is a `MemoryTable` in a process of its own. Nothing here computes while it waits, so that
all the cases can run side by side.
"""

import asyncio
import multiprocessing
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.managers import BaseManager
from random import Random
from typing import Any, Literal, NamedTuple

from benchmarks.memory_table import Clock, MemoryTable
from benchmarks.overload import CACHE_HIT_SECONDS, MIX, SERVICE_SECONDS, TIMEOUT_SECONDS, USERS
from throttlectl.guard import Priority, Shedder
from throttlectl.guard.rows import PRIORITIES

PROCESSES = 4
ENVIRONMENTS_EACH = 5
WORKERS = 3
CAPACITY = WORKERS / SERVICE_SECONDS
TABLE_SECONDS = 0.005
CALM_SECONDS = 5
"""The load is half of capacity for this long, and then jumps to the full overload."""
MINUTE = 60
CRITICAL_FROM_SECONDS = 10


@dataclass(frozen=True)
class Case:
    overload: float
    cache_hits: float
    """The share of measured calls that never reach the queue. They come on top of the overload."""


class Request(NamedTuple):
    """A request that needed the dependency. Cache hits would only flatter the figures."""

    at: float
    """Seconds since the surge."""
    priority: Priority
    outcome: Literal["served", "shed", "timed out"]
    seconds: float
    late: float
    """How long after its time it was sent, which shows whether the machine kept up."""


@dataclass(frozen=True)
class Outcome:
    requests: list[Request]

    def goodput(self, minute: int) -> float:
        served = sum(request.outcome == "served" for request in self._in_minute(minute))
        return served / MINUTE / CAPACITY

    def p95(self, minute: int) -> float:
        admitted = [r.seconds for r in self._in_minute(minute) if r.outcome != "shed"]
        return statistics.quantiles(admitted, n=20, method="inclusive")[-1]

    @property
    def critical_served(self) -> float:
        return statistics.mean(
            request.outcome == "served"
            for request in self.requests
            if request.priority == "critical" and request.at >= CRITICAL_FROM_SECONDS
        )

    def _in_minute(self, minute: int) -> list[Request]:
        return [request for request in self.requests if request.at // MINUTE == minute - 1]


class _Table:
    """Each call is atomic, as it is in DynamoDB."""

    def __init__(self) -> None:
        self._table, self._lock = MemoryTable(Clock()), threading.Lock()

    def call(self, operation: str, request: dict[str, Any]) -> Any:
        with self._lock:
            return getattr(self._table, operation)(**request)


class _TableServer(BaseManager):
    pass


_TableServer.register("Table", _Table)


class _TableClient:
    meta = MemoryTable.meta

    def __init__(self, table: Any) -> None:
        self._table = table

    def __getattr__(self, operation: str) -> Any:
        def call(**request: Any) -> Any:
            time.sleep(TABLE_SECONDS)
            return self._table.call(operation, request)

        return call


class _Dependency:
    def __init__(self) -> None:
        self._free_at = multiprocessing.Array("d", WORKERS)

    async def call(self) -> None:
        now = time.time()
        with self._free_at.get_lock():
            worker = min(range(WORKERS), key=self._free_at.__getitem__)
            done_at = max(now, self._free_at[worker]) + SERVICE_SECONDS
            # A request is skipped if its client has given up by the time its turn comes.
            if done_at - SERVICE_SECONDS < now + TIMEOUT_SECONDS:
                self._free_at[worker] = done_at
        # The deadline and the reply must not fall due together when the loop is running late.
        await asyncio.sleep(done_at - now if done_at - now < TIMEOUT_SECONDS else MINUTE)


def run_side_by_side(cases: list[Case]) -> dict[Case, Outcome]:
    dependencies = {case: _Dependency() for case in cases}
    results: Any = multiprocessing.Queue()
    outcomes = {case: Outcome([]) for case in cases}
    with _TableServer() as server:
        table = server.Table()  # type: ignore[attr-defined]
        surge_at = time.time() + 2 + CALM_SECONDS
        for _ in range(PROCESSES):
            job = (dependencies, table, surge_at, results)
            multiprocessing.Process(target=_process, args=job, daemon=True).start()
        for _ in range(PROCESSES):
            for case, requests in results.get(timeout=4 * MINUTE).items():
                outcomes[case].requests.extend(requests)
    return outcomes


def _process(
    dependencies: dict[Case, _Dependency], table: Any, surge_at: float, results: Any
) -> None:
    async def offer_all() -> list[list[Request]]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16))
        client = _TableClient(table)
        return await asyncio.gather(
            *(_offer(case, each, client, surge_at) for case, each in dependencies.items())
        )

    results.put(dict(zip(dependencies, asyncio.run(offer_all()), strict=True)))


async def _offer(
    case: Case, dependency: _Dependency, client: Any, surge_at: float
) -> list[Request]:
    """Send one process's part of a case's traffic."""
    name = f"{case.overload}x-{case.cache_hits}"
    fleet = [
        Shedder("live", name, client=client, log=lambda line: None)
        for _ in range(ENVIRONMENTS_EACH)
    ]
    random = Random()
    requests: list[Request] = []

    async def serve(at: float) -> None:
        shedder, (priority,) = random.choice(fleet), random.choices(PRIORITIES, MIX)
        is_hit, late = random.random() < case.cache_hits, time.time() - surge_at - at
        admission = await shedder.admit_async(str(random.randrange(USERS)), priority)
        outcome: Any = "shed"
        started = time.time()
        if admission.allowed:
            try:
                async with shedder.measure(), asyncio.timeout(TIMEOUT_SECONDS):
                    await (asyncio.sleep(CACHE_HIT_SECONDS) if is_hit else dependency.call())
                outcome = "served"
            except TimeoutError:
                outcome = "timed out"
        if not is_hit:
            requests.append(Request(at, priority, outcome, time.time() - started, late))

    at = float(-CALM_SECONDS)
    async with asyncio.TaskGroup() as tasks:
        while at < 2 * MINUTE:
            await asyncio.sleep(surge_at + at - time.time())
            tasks.create_task(serve(at))
            load = case.overload if at >= 0 else 0.5
            at += random.expovariate(load * CAPACITY / (1 - case.cache_hits) / PROCESSES)
    return requests
