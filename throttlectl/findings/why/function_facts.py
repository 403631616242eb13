"""Functions' caps and metrics, and the account's pool, read side by side."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from throttlectl.account import series
from throttlectl.account.readings import CLAIMED, CONCURRENCY, THROTTLES, Readings, Window
from throttlectl.aws.functions import Pool, get_pool
from throttlectl.aws.metrics import Metric, lambda_metric, read_metrics
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.findings.consumers import Consumers, top_consumers
from throttlectl.findings.why.traffic import summed
from throttlectl.limits.functions.inventory import read_reservation

INVOCATIONS = "Invocations"
POOL_IN_USE = "UnreservedConcurrentExecutions"

_OF_FUNCTION = {
    THROTTLES: (THROTTLES, "Sum"),
    INVOCATIONS: (INVOCATIONS, "Sum"),
    CONCURRENCY: (CONCURRENCY, "Maximum"),
    "milliseconds": ("Duration", "Sum"),
    "timed": ("Duration", "SampleCount"),
}
_OF_ACCOUNT = {
    THROTTLES: (THROTTLES, "Sum"),
    INVOCATIONS: (INVOCATIONS, "Sum"),
    CLAIMED: (CLAIMED, "Maximum"),
    POOL_IN_USE: (POOL_IN_USE, "Maximum"),
}


@dataclass(frozen=True)
class FunctionFacts:
    name: str
    reserved: int | Failure | None
    readings: Readings
    logged_throttles: int = 0
    """By an access log, which is minutes ahead of the metrics."""

    @property
    def throttles(self) -> int:
        return round(self.readings.total(THROTTLES) or self.logged_throttles)

    @property
    def running(self) -> float | None:
        return self.readings.level(CONCURRENCY)

    @property
    def has_run(self) -> bool:
        return bool(self.readings.total(INVOCATIONS))

    @property
    def share(self) -> float:
        return series.throttled_share(self.throttles, self.readings.total(INVOCATIONS)) or 0

    @property
    def asked(self) -> float | None:
        """Calls a second, served or not."""
        calls = summed([self.readings[INVOCATIONS], self.readings[THROTTLES]])
        return series.recent_rate(calls, self.readings.window.now)

    @property
    def seconds(self) -> float | None:
        """Its mean duration now or, if it has not run lately, before."""
        for since in (self.readings.window.start, 0):
            spent, timed = (
                series.total(self.readings[k], since) for k in ("milliseconds", "timed")
            )
            if spent and timed:
                return spent / timed / 1000
        return None


class LambdaFacts:
    def __init__(self, aws: Aws, names: Sequence[str], now: float) -> None:
        self._aws, self._window = aws, Window(now)
        reading_pool = spawn(attempt, get_pool, aws)
        reading_caps = spawn(_read_caps, aws, names)
        groups = {name: _group(_OF_FUNCTION, name) for name in names}
        account = _group(_OF_ACCOUNT, None)
        metrics = (metric for group in (account, *groups.values()) for metric in group.values())
        found = attempt(read_metrics, aws, metrics, self._window.trend_start, series.query_end(now))

        def readings(group: Mapping[str, Metric]) -> Readings:
            by_name = {} if isinstance(found, Failure) else {k: found[m] for k, m in group.items()}
            return Readings(self._window, by_name)

        self.metrics_error = found if isinstance(found, Failure) else None
        self.account = readings(account)
        self.functions = {
            name: FunctionFacts(name, cap, readings(groups[name]))
            for name, cap in zip(names, reading_caps.result(), strict=True)
        }
        self.pool: Pool | Failure = reading_pool.result()

    @property
    def pool_free(self) -> float | None:
        """Of the unreserved pool. Provisioned concurrency shows only in what is claimed."""
        if isinstance(self.pool, Failure):
            return None
        gauges = ((self.pool.unreserved, POOL_IN_USE), (self.pool.limit, CLAIMED))
        levels = ((size, self.account.level(metric)) for size, metric in gauges)
        return min((max(0, size - used) for size, used in levels if used is not None), default=None)

    @property
    def pool_free_by_users(self) -> float | None:
        """The same from the functions' own peaks, for want of the account's gauges."""
        if isinstance(self.pool, Failure) or isinstance(found := self.consumers, Failure):
            return None
        used = sum(each.concurrent for each in found.top if each.reserved is None)
        return max(0, self.pool.unreserved - used) if used else None

    @cached_property
    def consumers(self) -> Consumers | Failure:
        """Billed by the function, so read only when the pool is the cause."""
        if isinstance(self.pool, Failure):
            return self.pool
        return attempt(top_consumers, self._aws, self.pool, self._window.now, 10)


def _group(wanted: Mapping[str, tuple[str, str]], function: str | None) -> dict[str, Metric]:
    return {key: lambda_metric(*metric, function) for key, metric in wanted.items()}


def _read_caps(aws: Aws, names: Sequence[str]) -> list[int | Failure | None]:
    with sweeping() if len(names) > 1 else nullcontext():
        return each(lambda name: read_reservation(aws, name), names)
