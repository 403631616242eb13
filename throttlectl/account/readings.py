"""The series of one function, one stage or the whole account, over a window of time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from throttlectl.account import series
from throttlectl.account.series import NOW_MINUTES, Points

THROTTLES = "Throttles"
INVOCATIONS = "Invocations"
ERRORS = "Errors"
DROPPED = "AsyncEventsDropped"
CONCURRENCY = "ConcurrentExecutions"
CLAIMED = "ClaimedAccountConcurrency"
POOL_IN_USE = "UnreservedConcurrentExecutions"

_GAUGES = (CONCURRENCY, CLAIMED, POOL_IN_USE)
_SHORTEST_TREND_MINUTES = 30
_MOST_PERIODS = 60


def statistic_of(metric: str) -> str:
    """A gauge is read by its peak, and a count by its total."""
    return "Maximum" if metric in _GAUGES else "Sum"


@dataclass(frozen=True)
class Window:
    """Figures cover the newest `minutes`; trends go back at least half an hour."""

    now: float
    minutes: int = NOW_MINUTES

    @property
    def trend_minutes(self) -> int:
        return max(self.minutes, _SHORTEST_TREND_MINUTES)

    @property
    def period(self) -> int:
        return 60 * math.ceil(self.trend_minutes / _MOST_PERIODS)

    @property
    def trend_start(self) -> int:
        return self._start(self.trend_minutes)

    @property
    def start(self) -> int:
        return self._start(self.minutes)

    def is_partial(self, period_start: int) -> bool:
        return period_start + self.period > series.partial_start(self.now)

    def trend(self, points: Points) -> list[tuple[float | None, bool]]:
        """Each period's value, and whether it may still grow."""
        starts = range(self.trend_start, int(self.now) + 1, self.period)
        return [(points.get(at), self.is_partial(at)) for at in starts]

    def _start(self, minutes: int) -> int:
        """A period always begins where "now" does, so that none mixes it with the past."""
        periods = math.ceil(60 * (minutes - NOW_MINUTES) / self.period)
        return series.now_start(self.now) - periods * self.period


@dataclass(frozen=True)
class Readings:
    """The series of one function, one stage or the whole account, by metric name."""

    window: Window
    by_metric: Mapping[str, Points] = field(default_factory=dict)

    def __getitem__(self, metric: str) -> Points:
        return self.by_metric.get(metric, {})

    def total(self, metric: str) -> float | None:
        return series.total(self[metric], self.window.start)

    def peak(self, metric: str) -> float | None:
        return series.peak(self[metric], self.window.start)

    def level(self, metric: str) -> float | None:
        return series.recent_peak(self[metric], self.window.now)

    def has(self, metric: str) -> bool:
        """Whether the metric has been above 0 in the newest minutes."""
        return series.is_happening(self[metric], self.window.now)

    def rank(self, metric: str) -> tuple[float, float]:
        """How much now, and how much earlier."""
        combine = series.peak if metric == CONCURRENCY else series.total
        split = series.now_start(self.window.now)
        earlier = {at: value for at, value in self[metric].items() if at < split}
        return combine(self[metric], split) or 0, combine(earlier) or 0
