"""Sources of traffic in which work can wait: queues, streams and asynchronous events."""

import math
from dataclasses import dataclass, field

from throttlectl.sandbox.services.functions import Lambda
from throttlectl.sandbox.services.metrics import Sample
from throttlectl.sandbox.services.queues import Backlogs
from throttlectl.sandbox.services.triggers import SimulatedTrigger, Triggers
from throttlectl.sandbox.traffic import BATCH_SECONDS, DAY, Minute, Traffic

_MOST_CONCURRENCY_OF_A_QUEUE = 1250
_LEAST_AGE_SECONDS = 0.05
_LOOP_GROWTH_PER_MINUTE = 10
_SHARE_OF_LOOP_DETECTED = 1 / 300


class Line:
    """What waits, first in and first out.

    A minute may be played many times, so each starts from what the one before it left.
    """

    def __init__(self) -> None:
        self._left: dict[int, list[tuple[int, int]]] = {}
        """By minute, what waited at its end: when each lot arrived, and how many of it are left."""

    def waiting_before(self, minute: Minute) -> int:
        return sum(items for _, items in self._left.get(minute.start - 60, []))

    def move(self, minute: Minute, arrived: int, taken: int) -> tuple[int, float]:
        """How many wait at the end of this minute, and the age of the oldest in seconds."""
        left = []
        for at, items in [*self._left.get(minute.start - 60, []), (minute.start, arrived)]:
            if items > taken:
                left.append((at, items - taken))
            taken = max(0, taken - items)
        self._left[minute.start] = left
        age = minute.start + minute.seconds - left[0][0] if left else 0
        return sum(items for _, items in left), age


@dataclass
class Polled:
    """Items that arrive in a queue or a one-shard stream, and the trigger that reads them."""

    uuid: str
    calm_rate: float
    incident_rate: float | None = None
    burst: int = 0
    """So many more items arrive at the onset, all at once."""
    _line: Line = field(default_factory=Line)
    _arrived: int = 0
    _offered: int = 0

    def offer(self, minute: Minute) -> None:
        if (trigger := minute.region.state(Triggers).get(self.uuid)) is None:
            return
        source = trigger.config["EventSourceArn"]
        self._arrived = minute.requests(source, self.calm_rate, self.incident_rate)
        if minute.start == minute.region.state(Traffic).onset:
            self._arrived += self.burst
        ready = self._line.waiting_before(minute) + self._arrived
        batch = trigger.config["BatchSize"]
        self._offered = min(ready, batch * _most_invocations(minute, trigger))
        minute.demand(trigger.function_name, math.ceil(self._offered / batch))

    def report(self, minute: Minute) -> None:
        if (trigger := minute.region.state(Triggers).get(self.uuid)) is None:
            return
        taken = round(self._offered * (1 - minute.throttled_share(trigger.function_name)))
        waiting, age = self._line.move(minute, self._arrived, taken)
        if _is_queue(trigger):
            self._report_queue(minute, trigger, taken, waiting, age)
        elif taken:  # Lambda reports the age with each batch, so a paused reader has none.
            milliseconds = 1000 * max(age, _LEAST_AGE_SECONDS)
            minute.emit_for_function(trigger.function_name, "IteratorAge", milliseconds)

    def _report_queue(
        self, minute: Minute, trigger: SimulatedTrigger, taken: int, waiting: int, age: float
    ) -> None:
        queue = trigger.config["EventSourceArn"].rpartition(":")[2]
        minute.region.state(Backlogs)[queue] = waiting
        in_flight = round(taken / minute.seconds * _duration(minute, trigger))
        values: dict[str, float | Sample] = {
            "ApproximateNumberOfMessagesVisible": waiting,
            "ApproximateNumberOfMessagesNotVisible": in_flight,
            "ApproximateAgeOfOldestMessage": round(age),
            "NumberOfMessagesSent": self._arrived,
            "NumberOfMessagesReceived": taken,
            "NumberOfMessagesDeleted": taken,
        }
        for name, value in values.items():
            minute.emit("AWS/SQS", name, {"QueueName": queue}, value)


@dataclass
class Events:
    """A function's asynchronous events. Rates are events a second."""

    function: str
    rate: float
    loop_rate: float = 0
    """The most events that the function's own work sends back to it, once the incident begins."""
    _line: Line = field(default_factory=Line)
    _served: dict[int, int] = field(default_factory=dict)
    _arrived: int = 0
    _looped: int = 0
    _offered: int = 0

    def offer(self, minute: Minute) -> None:
        # A loop feeds on the invocations before it, so it dies when the function is stopped.
        self._looped = 0
        if minute.severity and not self._is_stopped(minute):
            fed = _LOOP_GROWTH_PER_MINUTE * self._served.get(minute.start - 60, 0)
            most = minute.requests(self.function, self.loop_rate)
            self._looped = min(most, round(fed * minute.seconds / 60))
        self._arrived = minute.requests(self.function, self.rate) + self._looped
        # Lambda backs off, so only some of the events that wait are tried again each minute.
        retried = math.ceil(self._line.waiting_before(minute) * minute.seconds / 60 / 5)
        self._offered = self._arrived + retried
        minute.demand(self.function, self._offered)

    def report(self, minute: Minute) -> None:
        served = round(self._offered * (1 - minute.throttled_share(self.function)))
        self._served[minute.start] = served
        dropped = 0
        if self._is_stopped(minute):
            dropped = self._line.waiting_before(minute) + self._arrived
        _, age = self._line.move(minute, self._arrived, served + dropped)
        if not (self._offered or dropped):
            return
        minute.emit_for_function(self.function, "AsyncEventsReceived", self._arrived)
        minute.emit_for_function(self.function, "AsyncEventsDropped", dropped)
        milliseconds = 1000 * max(age, _LEAST_AGE_SECONDS)
        minute.emit_for_function(self.function, "AsyncEventAge", milliseconds)
        # Lambda ends a chain only at about its 16th call, by when it has started many others.
        if detected := round(min(served, self._looped) * _SHARE_OF_LOOP_DETECTED):
            minute.emit_for_function(self.function, "RecursiveInvocationsDropped", detected)

    def _is_stopped(self, minute: Minute) -> bool:
        function = minute.region.state(Lambda).functions.get(self.function)
        return function is None or function.reserved == 0


@dataclass(frozen=True)
class Batch:
    """A job that runs for an hour every so many days. One run began at the onset."""

    function: str
    rate: float
    every_days: int

    def offer(self, minute: Minute) -> None:
        since_onset = minute.start - minute.region.state(Traffic).onset
        if since_onset % (self.every_days * DAY) < BATCH_SECONDS:
            minute.demand(self.function, minute.requests(self.function, self.rate))

    def report(self, minute: Minute) -> None:
        """Lambda's own metrics are all that it leaves."""


def _most_invocations(minute: Minute, trigger: SimulatedTrigger) -> int:
    if not trigger.enabled:
        return 0
    if _is_queue(trigger):
        concurrency = min(trigger.max_concurrency, _MOST_CONCURRENCY_OF_A_QUEUE)
    else:
        concurrency = trigger.config["ParallelizationFactor"]
    return int(concurrency * minute.seconds / _duration(minute, trigger))


def _duration(minute: Minute, trigger: SimulatedTrigger) -> float:
    return minute.region.state(Traffic).workloads[trigger.function_name].seconds


def _is_queue(trigger: SimulatedTrigger) -> bool:
    return ":sqs:" in trigger.config["EventSourceArn"]
