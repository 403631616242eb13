"""The account model: every fact that a command can ask about one account and region."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from throttlectl.account.fact import Fact
from throttlectl.aws import functions, invokers, metrics, pipes, sources, topics, triggers
from throttlectl.aws.calls import answer_within
from throttlectl.aws.functions import Function, Pool, Provisioning
from throttlectl.aws.invokers import LATEST, AsyncSettings, Invoker
from throttlectl.aws.metrics import Metric, Series
from throttlectl.aws.session import Aws
from throttlectl.aws.sources import Queue
from throttlectl.aws.topics import Topic
from throttlectl.aws.triggers import Trigger
from throttlectl.common.parallel import spawn

T = TypeVar("T")

# A slow link or a throttled call is not a failure, so each call gets this long.
PATIENCE_SECONDS = 15.0
# What a command can do without may hold up its write for this long, and no longer.
LOOKUP_SECONDS = 2.0


class Account:
    """Asking for a fact starts its read, so a caller in a hurry asks for all before it waits."""

    def __init__(self, aws: Aws) -> None:
        self.aws = aws
        self._facts: dict[Hashable, Fact[Any]] = {}
        self._lock = threading.Lock()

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
        self, wanted: tuple[Metric, ...], seconds: float, period: int = 60
    ) -> Fact[dict[Metric, Series]]:
        """These metrics over the last `seconds`, in one call."""
        return self.ask("CloudWatch's metrics", _read_recent, wanted, seconds, period)

    def ask(self, about: str, read: Callable[..., T], *arguments: Hashable) -> Fact[T]:
        """The answer to `read(aws, *arguments)`. `about` names it while someone waits for it."""
        key = (read, arguments)
        with self._lock, answer_within(PATIENCE_SECONDS):
            if key not in self._facts:
                self._facts[key] = Fact(about, spawn(read, self.aws, *arguments))
            return self._facts[key]


def _read_recent(
    aws: Aws, wanted: tuple[Metric, ...], seconds: float, period: int
) -> dict[Metric, Series]:
    now = time.time()
    # The window ends in the future, in case this machine's clock is slow.
    return metrics.read_metrics(aws, wanted, now - seconds, now + 3600, period)
