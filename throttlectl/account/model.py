"""The account model: every fact that a command can ask about one account and region."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from queue import SimpleQueue
from typing import TYPE_CHECKING

from throttlectl.account.fact import Fact, FactMemory
from throttlectl.aws import functions, invokers, metrics, pipes, sources, topics, triggers
from throttlectl.aws.functions import Function, Pool, Provisioning
from throttlectl.aws.invokers import LATEST, AsyncSettings, Invoker
from throttlectl.aws.metrics import Metric, Series
from throttlectl.aws.session import Aws
from throttlectl.aws.sources import Queue
from throttlectl.aws.topics import Topic
from throttlectl.aws.triggers import Trigger
from throttlectl.common.parallel import spawn

if TYPE_CHECKING:
    from throttlectl.account.gateway import GatewayFacts
    from throttlectl.aws.alarms import Alarm

# A slow link or a throttled call is not a failure, so each call gets this long.
PATIENCE_SECONDS = 15.0
# What a command can do without may hold up its write for this long, and no longer.
LOOKUP_SECONDS = 2.0


class Account(FactMemory):
    """Asking for a fact starts its read, so a caller in a hurry asks for all before it waits.

    For a fact that has no method here, use `ask` or `derive`. A command that runs for long calls
    `refresh` before each frame. `patience` is how many seconds each call may take.
    """

    def __init__(self, aws: Aws, patience: float | None = None) -> None:
        super().__init__(aws, patience or PATIENCE_SECONDS)
        self.on_swept: Callable[[str], None] = lambda kind: None
        """Told "functions" or "APIs" each time a sweep has read one, for a progress bar."""

    @property
    def gateway(self) -> "GatewayFacts":
        """APIs, stages, usage plans and keys."""
        # A kill needs none of this, and every import delays it.
        from throttlectl.account.gateway import GatewayFacts

        return GatewayFacts(self)

    def alarms(self, *, firing: bool = False) -> "Fact[list[Alarm]]":
        """The region's alarms, or only those in ALARM."""
        return self.ask("the alarms", _list_alarms, firing)

    def functions(self) -> Fact[list[Function]]:
        """The region's functions, at 50 a call. fleet.py adds their reservations."""
        return self.ask("the list of functions", _list_functions)

    def each_function(self) -> Iterator[Function]:
        """The same fact as `functions`, for a caller that starts work before the list is whole."""
        listing, is_new = self._claim("the list of functions", (_list_functions, ()))
        if not is_new:
            yield from listing.get()
            return
        arrivals: SimpleQueue[Function | None] = SimpleQueue()

        def read() -> None:
            listing.settle(_list_functions, self.aws, arrivals.put)
            arrivals.put(None)

        spawn(read)
        yield from iter(arrivals.get, None)
        listing.get()  # Raises if the list was cut short.

    def pool(self) -> Fact[Pool]:
        return self.ask("the account's concurrency limit", functions.get_pool)

    def function(self, name: str, version: str = LATEST) -> Fact[tuple[Function, int | None]]:
        """Its configuration, and its reservation."""
        target = name if version == LATEST else f"{name}:{version}"
        return self.ask(f"the configuration of {target}", functions.get_function, target)

    def reservation(self, name: str) -> Fact[int | None]:
        return self.ask(f"the reservation of {name}", functions.get_reservation, name)

    def provisioned(self, name: str) -> Fact[dict[str, Provisioning]]:
        about = f"the provisioned concurrency of {name}"
        return self.ask(about, functions.list_provisioning, name)

    def aliases(self, name: str) -> Fact[dict[str, list[str]]]:
        return self.ask(f"the aliases of {name}", invokers.list_aliases, name)

    def versions(self, name: str) -> Fact[list[str]]:
        return self.ask(f"the versions of {name}", invokers.list_versions, name)

    def invokers(self, name: str, qualifier: str = LATEST) -> Fact[list[Invoker]]:
        return self.ask(f"the callers of {name}", invokers.list_invokers, name, qualifier)

    def async_settings(self, name: str) -> Fact[dict[str, AsyncSettings]]:
        return self.ask(f"the destinations of {name}", invokers.list_async_settings, name)

    def triggers(self) -> Fact[list[Trigger]]:
        """The region's event source mappings."""
        return self.ask("the list of triggers", triggers.list_triggers)

    def pipes(self) -> Fact[list[Trigger]]:
        """The region's EventBridge Pipes that invoke a function."""
        return self.ask("the list of pipes", pipes.list_pipes)

    def pipe(self, name: str) -> Fact[list[Trigger]]:
        """One pipe, with the settings that the list leaves out."""
        return self.ask(f"pipe {name}", pipes.get_pipe, name)

    def queue(self, arn: str) -> Fact[Queue]:
        return self.ask(f"queue {arn.rpartition(':')[2]}", sources.get_queue, arn)

    def stream_retention(self, arn: str) -> Fact[int]:
        return self.ask("the retention of a stream", sources.stream_retention, arn)

    def topic(self, arn: str) -> Fact[Topic | None]:
        return self.ask(f"topic {arn.rpartition(':')[2]}", topics.get_topic, arn)

    def series(
        self, wanted: Iterable[Metric], seconds: float, period: int = 60
    ) -> Fact[dict[Metric, Series]]:
        """These metrics over the last `seconds`. See `series_between`."""
        return self._series(wanted, _read_recent, seconds, period)

    def series_between(
        self, wanted: Iterable[Metric], start: float, end: float, period: int = 60
    ) -> Fact[dict[Metric, Series]]:
        """These metrics between two times. Work the times out from `now`, so that they recur.

        CloudWatch bills each metric read, so each is remembered by itself for its window. Those
        that nobody has asked for yet are read together, 500 to a call.
        """
        return self._series(wanted, metrics.read_metrics, start, end, period)

    def _series(
        self, wanted: Iterable[Metric], read: Callable[..., dict[Metric, Series]], *window: Hashable
    ) -> Fact[dict[Metric, Series]]:
        about = "CloudWatch's metrics"
        batch: Fact[dict[Metric, Series]] = Fact(about)
        wanted = list(wanted)  # Before the lock is taken, since a generator may ask for facts.
        with self._lock:
            sources = {metric: self._facts.get((metric, window)) or batch for metric in wanted}
            unread = [metric for metric, source in sources.items() if source is batch]
            self._facts.update({(metric, window): batch for metric in unread})
        self._start(batch, read, self.aws, unread, *window)
        if len(unread) == len(sources):
            return batch
        gathered: Fact[dict[Metric, Series]] = Fact(about)
        self._start(gathered, lambda: {metric: sources[metric].get()[metric] for metric in sources})
        return gathered


def _list_functions(
    aws: Aws, on_listed: Callable[[Function], None] = lambda function: None
) -> list[Function]:
    listed = []
    for function in functions.list_functions(aws):
        on_listed(function)
        listed.append(function)
    return listed


def _list_alarms(aws: Aws, firing: bool) -> "list[Alarm]":
    from throttlectl.aws.alarms import list_alarms

    return list_alarms(aws, firing=firing)


def _read_recent(
    aws: Aws, wanted: list[Metric], seconds: float, period: int
) -> dict[Metric, Series]:
    now = time.time()
    # The window ends in the future, in case this machine's clock is slow.
    return metrics.read_metrics(aws, wanted, now - seconds, now + 3600, period)
