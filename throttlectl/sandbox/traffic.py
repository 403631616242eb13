"""Simulated traffic: metrics worked out from each function's demand and the limits in force.

No thread runs. Minutes are computed when a call arrives, and the same limits always give the same
numbers. Real metrics lag by minutes, but a demo must show a kill's effect at once, so the newest
five minutes are recomputed with the current limits whenever metrics are read. Older ones stay.
"""

import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, Protocol

from throttlectl.sandbox.call import Call
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.services.functions import Lambda, SimulatedFunction
from throttlectl.sandbox.services.metrics import Metrics, Sample, Series, minute_of
from throttlectl.sandbox.services.triggers import Triggers

RECOMPUTED_MINUTES = 5
INCIDENT_MINUTES = 20
DAY = 86_400
BATCH_SECONDS = 3600
"""The first hour of each earlier day, counted from the onset, is played apart from the rest."""
_CALM_MINUTES = 55
_RAMP_MINUTES = 4
_LONGEST_CATCH_UP = 24 * 3600
_NAMESPACE = "AWS/Lambda"


@dataclass(frozen=True)
class Workload:
    """What a function is asked to do. Rates are invocations a second."""

    calm_rate: float = 0.0
    incident_rate: float | None = None
    """None if the incident leaves the demand as it was."""
    seconds: float = 0.2
    error_share: float = 0.0
    invoked: Literal["synchronously", "asynchronously", "by triggers"] = "synchronously"


@dataclass
class Minute:
    """One minute of the simulation, as a source sees it."""

    region: Region
    start: int
    seconds: float
    """60, or less while the minute is under way."""
    severity: float
    """0 before the incident, rising to 1 as it takes hold."""
    repeats: int = 1
    """How many minutes it stands for. It is more than 1 only in the history of earlier days."""
    added_demand: Counter[str] = field(default_factory=Counter)
    throttled_shares: dict[str, float] = field(default_factory=dict)
    written: list[Series] = field(default_factory=list)

    def requests(self, name: str, calm_rate: float, incident_rate: float | None = None) -> int:
        """How many requests these rates bring this minute, with a wobble fixed by `name`."""
        rise = 0.0 if incident_rate is None else (incident_rate - calm_rate) * self.severity
        wobble = random.Random(f"{name} {self.start}").uniform(0.92, 1.08)
        return round((calm_rate + rise) * wobble * self.seconds)

    def demand(self, function: str, requests: int) -> None:
        """Send a function this many synchronous invocations, from `TrafficSource.offer`."""
        self.added_demand[function] += requests

    def throttled_share(self, function: str) -> float:
        """The share of the function's invocations that Lambda refused, from 0 to 1.

        It is known only once `TrafficSource.report` is called.
        """
        return self.throttled_shares.get(function, 0.0)

    def emit_for_function(self, function: str, name: str, value: float | Sample) -> None:
        """Emit one of Lambda's metrics for the account, the function and its $LATEST."""
        by_name = {"FunctionName": function}
        for dimensions in ({}, by_name, by_name | {"Resource": function}):
            self.emit(_NAMESPACE, name, dimensions, value)

    def emit(
        self, namespace: str, name: str, dimensions: Mapping[str, str], value: float | Sample
    ) -> None:
        """Add an observation, or a Sample of several, to this minute of a metric."""
        series = self.region.state(Metrics).series(namespace, name, dimensions)
        series.add(self.start, value, self.repeats)
        self.written.append(series)


class TrafficSource(Protocol):
    """Traffic in front of Lambda. A minute may be played many times, so keep no running totals."""

    def offer(self, minute: Minute) -> None:
        """Called first: add demand to functions."""

    def report(self, minute: Minute) -> None:
        """Called once Lambda has served that demand: emit metrics."""


@dataclass
class Traffic:
    """A region's simulation. Fill in `workloads` and `sources`, then `begin`."""

    workloads: dict[str, Workload] = field(default_factory=dict)
    sources: list[TrafficSource] = field(default_factory=list)
    onset: int = 0
    """When the incident began. It is set by `begin`."""
    _first_unsettled: int = 0
    _provisional: list[Minute] = field(default_factory=list)

    def begin(self, region: Region, minutes_ago: int = INCIDENT_MINUTES, days: int = 0) -> None:
        """Write the history, and keep up from now on.

        The incident began `minutes_ago`, after a calm hour and so many ordinary `days`.
        """
        self.onset = minute_of(region.now()) - 60 * minutes_ago
        self._first_unsettled = self.onset - 60 * _CALM_MINUTES
        self._play_earlier_days(region, days)
        self._catch_up(region)

        def observe(call: Call) -> None:
            # Settling before each call keeps a change of limits out of the minutes long past.
            reads_traffic = call.service in ("cloudwatch", "logs", "sqs")
            if reads_traffic or self._first_unsettled < _oldest_recomputed(region):
                self._catch_up(region)

        region.observers.append(observe)

    def _play_earlier_days(self, region: Region, days: int) -> None:
        for day in range(self.onset - days * DAY, self.onset, DAY):
            day_end = min(day + DAY, self._first_unsettled)
            for start, end in pairwise([day, day + BATCH_SECONDS, day_end]):
                self._play(region, start, end, repeats=(end - start) // 60)

    def _catch_up(self, region: Region) -> None:
        for minute in self._provisional:
            for series in minute.written:
                series.set(minute.start, None)
        now, unsettled = region.now(), _oldest_recomputed(region)
        first = max(self._first_unsettled, unsettled - _LONGEST_CATCH_UP)
        played = [self._play(region, start, now) for start in range(first, int(now) + 1, 60)]
        self._provisional = [minute for minute in played if minute.start >= unsettled]
        self._first_unsettled = unsettled

    def _play(self, region: Region, start: int, now: float, repeats: int = 1) -> Minute:
        severity = min(1.0, max(0.0, (start - self.onset) / 60 / _RAMP_MINUTES))
        minute = Minute(region, start, min(60.0, max(1.0, now - start)), severity, repeats)
        for source in self.sources:
            source.offer(minute)
        functions = region.state(Lambda).functions
        demands = [
            _demand(minute, functions[name], self.workloads.get(name, Workload()))
            for name in {**self.workloads, **minute.added_demand}
            if name in functions
        ]
        _serve(minute, [demand for demand in demands if demand.requests])
        for source in self.sources:
            source.report(minute)
        return minute


def _oldest_recomputed(region: Region) -> int:
    return minute_of(region.now()) - 60 * (RECOMPUTED_MINUTES - 1)


@dataclass
class _Demand:
    function: SimulatedFunction
    workload: Workload
    requests: int
    concurrency: float
    """What serving every request would take, by Little's law."""


def _demand(minute: Minute, function: SimulatedFunction, workload: Workload) -> _Demand:
    requests = minute.requests(function.name, workload.calm_rate, workload.incident_rate)
    per_slot = minute.seconds / workload.seconds
    if workload.invoked == "by triggers":
        triggers = minute.region.state(Triggers).values()
        own = [trigger for trigger in triggers if trigger.function_name == function.name]
        # A paused or capped trigger leaves its messages waiting, which is no throttle.
        requests = sum(
            int(min(requests / len(own), trigger.max_concurrency * per_slot))
            for trigger in own
            if trigger.enabled
        )
    requests += minute.added_demand[function.name]
    return _Demand(function, workload, requests, requests / per_slot)


def _serve(minute: Minute, demands: list[_Demand]) -> None:
    """Cap each reserved function, and share the pool among the rest in proportion to demand."""
    account = minute.region.state(Lambda)
    pool = max(0, account.unreserved)
    wanted = sum(demand.concurrency for demand in demands if demand.function.reserved is None)
    concurrent = 0.0
    for demand in demands:
        reserved = demand.function.reserved
        if reserved is None:
            served = min(1.0, pool / wanted)
        else:
            served = min(1.0, reserved / demand.concurrency)
        minute.throttled_shares[demand.function.name] = 1 - served
        concurrent += demand.concurrency * served
        _emit_function(minute, demand, served)
    pool_in_use = round(min(pool, wanted))
    minute.emit(_NAMESPACE, "ConcurrentExecutions", {}, round(concurrent))
    minute.emit(_NAMESPACE, "UnreservedConcurrentExecutions", {}, pool_in_use)
    minute.emit(_NAMESPACE, "ClaimedAccountConcurrency", {}, account.limit - pool + pool_in_use)


def _emit_function(minute: Minute, demand: _Demand, served: float) -> None:
    name, workload = demand.function.name, demand.workload
    invocations = round(demand.requests * served)
    values: dict[str, float | Sample] = {"Throttles": demand.requests - invocations}
    if invocations:
        mean = 1000 * workload.seconds
        values["Invocations"] = invocations
        values["Errors"] = round(invocations * workload.error_share)
        values["Duration"] = Sample(invocations, invocations * mean, mean / 2, mean * 2)
    if workload.invoked == "asynchronously":
        events = demand.requests - minute.added_demand[name]
        values["AsyncEventsReceived"] = events
        # Throttled events are retried for hours, except at a reservation of 0.
        values["AsyncEventsDropped"] = events if demand.function.reserved == 0 else 0
    for metric, value in values.items():
        minute.emit(_NAMESPACE, metric, {}, value)
    if invocations:
        values["ConcurrentExecutions"] = max(1, round(demand.concurrency * served))
    for metric, value in values.items():
        minute.emit(_NAMESPACE, metric, {"FunctionName": name}, value)
        minute.emit(_NAMESPACE, metric, {"FunctionName": name, "Resource": name}, value)
