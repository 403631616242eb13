"""What functions are doing: the reservation of each, beside its recent series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.fleet import reservations
from throttlectl.account.model import Account
from throttlectl.account.readings import (
    CONCURRENCY,
    DROPPED,
    INVOCATIONS,
    THROTTLES,
    Readings,
    Window,
    statistic_of,
)
from throttlectl.aws.errors import Missing
from throttlectl.aws.metrics import Metric, lambda_metric
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn

MetricGroup = Mapping[str, Metric]
"""The metrics of one function, one stage or the account, under the names that `Readings` uses."""

TIME_SPENT = "milliseconds"
CALLS_TIMED = "timed"
CALLS_A_SECOND_FOR_EACH = 10
"""Lambda also limits calls a second, to ten times the concurrency."""

_DURATION_STATISTICS = {TIME_SPENT: "Sum", CALLS_TIMED: "SampleCount"}


@dataclass(frozen=True)
class FunctionActivity:
    name: str
    readings: Readings
    reserved: int | None
    error: Failure | None = None
    """If set, the reservation is unknown rather than absent."""
    gone: bool = False
    """Lambda has no such function. It may still have metrics, if deleted or an edge replica."""

    @property
    def stopped(self) -> bool:
        return self.reserved == 0

    @property
    def uncapped(self) -> bool:
        return self.reserved is None and not (self.error or self.gone)

    @property
    def running(self) -> float | None:
        """The peak concurrency of the last minutes."""
        return self.readings.level(CONCURRENCY)

    @property
    def at_cap(self) -> bool:
        if not self.reserved:
            return False
        return (self.running or 0) >= self.reserved

    @property
    def throttling(self) -> bool:
        return self.readings.has(THROTTLES)

    @property
    def dropping(self) -> bool:
        return self.readings.has(DROPPED)

    @property
    def recovered(self) -> bool:
        """The function was throttled earlier, and a settled minute since shows no throttle."""
        window, throttles = self.readings.window, self.readings[THROTTLES]
        if self.throttling or not any(throttles.values()):
            return False
        settled = [at for at in throttles if not window.is_partial(at)]
        return max(settled, default=0) >= series.now_start(window.now)

    @property
    def has_run(self) -> bool:
        return bool(self.readings.total(INVOCATIONS))

    @property
    def throttled_share(self) -> float | None:
        total = self.readings.total
        return series.throttled_share(total(THROTTLES), total(INVOCATIONS))

    @property
    def asked(self) -> float | None:
        """Calls a second, served or not."""
        calls = series.summed([self.readings[INVOCATIONS], self.readings[THROTTLES]])
        return series.recent_rate(calls, self.readings.window.now)

    @property
    def needed(self) -> float | None:
        """The concurrency that would serve every call, or None if no call was seen served."""
        served = series.recent_rate(self.readings[INVOCATIONS], self.readings.window.now)
        if not (self.asked and served and self.running):
            return None
        for_the_work = self.running * self.asked / served
        return max(for_the_work, self.asked / CALLS_A_SECOND_FOR_EACH)

    @property
    def seconds(self) -> float | None:
        """The mean duration of a call now or, if none has run lately, earlier."""
        for since in (self.readings.window.start, 0):
            spent = series.total(self.readings[TIME_SPENT], since)
            calls = series.total(self.readings[CALLS_TIMED], since)
            if spent and calls:
                return spent / calls / 1000
        return None


@dataclass(frozen=True)
class ActivityRead:
    functions: list[FunctionActivity]
    others: list[Readings]
    """One for each of the other groups that were asked for."""
    error: Failure | None
    """If set, all readings are empty, and only the functions' reservations are known."""


def lambda_metrics(names: Sequence[str], function: str | None = None) -> MetricGroup:
    """With no function, the account's."""
    group = {}
    for name in names:
        if name in _DURATION_STATISTICS:
            group[name] = lambda_metric("Duration", _DURATION_STATISTICS[name], function)
        else:
            group[name] = lambda_metric(name, statistic_of(name), function)
    return group


def read_activity(
    account: Account,
    window: Window,
    names: Sequence[str],
    metrics: Sequence[str],
    others: Sequence[MetricGroup] = (),
) -> ActivityRead:
    """The functions' series and the `others` come from one call, so that they agree."""
    reserving = spawn(reservations, account, names)
    groups = [*(lambda_metrics(metrics, name) for name in names), *others]
    wanted = [metric for group in groups for metric in group.values()]
    end = series.query_end(window.now)
    found = account.series_between(wanted, window.trend_start, end, window.period).outcome()

    readings = []
    for group in groups:
        if isinstance(found, Failure):
            readings.append(Readings(window))
        else:
            readings.append(Readings(window, {key: found[each] for key, each in group.items()}))
    return ActivityRead(
        functions=list(map(activity_of, names, readings, reserving.result().values())),
        others=readings[len(names) :],
        error=found if isinstance(found, Failure) else None,
    )


def activity_of(name: str, readings: Readings, reserved: int | Failure | None) -> FunctionActivity:
    if isinstance(reserved, Missing):
        return FunctionActivity(name, readings, None, gone=True)
    if isinstance(reserved, Failure):
        return FunctionActivity(name, readings, None, error=reserved)
    return FunctionActivity(name, readings, reserved)
