"""Functions that are called far more than on any earlier day, at a cost that matters.

Two weeks of five-minute totals are 4,000 points for each function. So daily totals are read first,
and only the few functions that stand out from those are read closely.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.activity import TIME_SPENT, lambda_metrics
from throttlectl.account.model import Account
from throttlectl.account.readings import CONCURRENCY, INVOCATIONS, Window
from throttlectl.account.series import NOW_MINUTES
from throttlectl.account.usual import DAY, earlier_days, highs
from throttlectl.aws.errors import Missing
from throttlectl.aws.metrics import lambda_metric
from throttlectl.common.errors import Failure

SURGE_FACTOR = 5
LEAST_DOLLARS_AN_HOUR = 0.25
_LEAST_DOLLARS_IF_NEW = 5
"""A function with no earlier calls may be a launch or a monthly job, so its bar is higher."""

# Lambda's list prices on x86 in us-east-1. They give a rough figure for anywhere.
_DOLLARS_A_CALL = 0.20 / 1_000_000
_DOLLARS_A_GB_SECOND = 0.0000166667
_LEAST_MEMORY_MB = 128

_MOST_READ_CLOSELY = 10
_SPAN = 60 * NOW_MINUTES
_LOOK_FOR_START_MINUTES = 180
_JUST_BEFORE_SECONDS = 3600
_OF_A_SUSPECT = (INVOCATIONS, TIME_SPENT, CONCURRENCY)


@dataclass(frozen=True)
class Surge:
    name: str
    calls_a_minute: float
    usual_a_minute: float | None
    """In its busiest five minutes on earlier days. None if it did not run then."""
    dollars_an_hour: float
    """For Lambda alone. A lower bound if its memory or duration is unknown."""
    running: float | None
    reserved: int | None
    began_at: float | None
    """None if that was over three hours ago."""
    modified_at: float | None

    @property
    def times_usual(self) -> float | None:
        return self.calls_a_minute / self.usual_a_minute if self.usual_a_minute else None

    @property
    def follows_a_deploy(self) -> bool:
        if self.began_at is None or self.modified_at is None:
            return False
        # The minute in which it began may also be the minute of the deploy.
        return -60 <= self.began_at - self.modified_at <= _JUST_BEFORE_SECONDS


class SurgeFinder:
    """Remembers the earlier days, which change only once an hour."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._days = (0, 0)
        self._highs: dict[tuple[int, str], float | None] = {}
        self._account_has_past: bool | None = None
        self.suspect_metrics = 0
        """How many metrics of the present the last search asked for."""

    def find(self, calls: Mapping[str, float], now: float) -> list[Surge]:
        """`calls` are each candidate's in the last five minutes. The costliest comes first."""
        if self._days != earlier_days(now):
            self._days, self._highs, self._account_has_past = earlier_days(now), {}, None
        by_day = self._highs_of(list(calls), DAY)
        # Its busiest five minutes held at least their even share of its busiest day.
        excess = {
            name: calls[name] - SURGE_FACTOR * (by_day[name] or 0) * _SPAN / DAY
            for name in calls
            if by_day[name] or self._has_past()
        }
        standing_out = [name for name in excess if excess[name] >= 0]
        standing_out.sort(key=lambda name: -excess[name])
        usual = self._highs_of(standing_out[:_MOST_READ_CLOSELY], _SPAN)
        suspects = {
            name: high for name, high in usual.items() if calls[name] >= SURGE_FACTOR * (high or 0)
        }
        self.suspect_metrics = len(suspects) * len(_OF_A_SUSPECT)
        return sorted(self._measure(suspects, now), key=lambda surge: -surge.dollars_an_hour)

    def _highs_of(self, names: Sequence[str], period: int) -> dict[str, float | None]:
        if unread := [name for name in names if (period, name) not in self._highs]:
            found = highs(self._account, INVOCATIONS, unread, self._days, period)
            self._highs |= {(period, name): found.get(name) for name in unread}
        return {name: self._highs[period, name] for name in names}

    def _has_past(self) -> bool:
        """In a region where nothing ran on earlier days, nothing can be called unusual."""
        if self._account_has_past is None:
            metric = lambda_metric(INVOCATIONS, "Sum")
            found = self._account.series_between([metric], *self._days, DAY).get()
            self._account_has_past = bool(found[metric])
        return self._account_has_past

    def _measure(self, suspects: Mapping[str, float | None], now: float) -> list[Surge]:
        if not suspects:
            return []
        described = {name: self._account.function(name) for name in suspects}
        groups = {name: lambda_metrics(_OF_A_SUSPECT, name) for name in suspects}
        wanted = [metric for group in groups.values() for metric in group.values()]
        start = series.minutes_back(now, _LOOK_FOR_START_MINUTES)
        found = self._account.series_between(wanted, start, series.query_end(now)).get()
        surges = []
        for name, high in suspects.items():
            calls, spent, running = (found[groups[name][key]] for key in _OF_A_SUSPECT)
            description = described[name].outcome()
            if isinstance(description, Missing):
                continue
            function, reserved = (None, None) if isinstance(description, Failure) else description
            gigabytes = ((function and function.memory_mb) or _LEAST_MEMORY_MB) / 1024
            rate = series.recent_peak(calls, now) or 0
            seconds = (series.recent_peak(spent, now) or 0) / 1000
            dollars = 60 * (rate * _DOLLARS_A_CALL + seconds * gigabytes * _DOLLARS_A_GB_SECOND)
            if dollars < (LEAST_DOLLARS_AN_HOUR if high else _LEAST_DOLLARS_IF_NEW):
                continue
            usual = high / NOW_MINUTES if high else None
            began_at = _began_at(calls, 2 * (usual or 0), Window(now))
            surges.append(
                Surge(
                    name=name,
                    calls_a_minute=rate,
                    usual_a_minute=usual,
                    dollars_an_hour=dollars,
                    running=series.recent_peak(running, now),
                    reserved=reserved,
                    began_at=None if began_at <= start else began_at,
                    modified_at=function.modified_at if function else None,
                )
            )
        return surges


def _began_at(calls: series.Points, ordinary: float, window: Window) -> int:
    """The first of the unbroken minutes above `ordinary` that lead to the busiest recent one."""
    at = max((at for at in calls if at >= window.start), key=calls.__getitem__)
    while calls.get(at - 60, 0) > ordinary:
        at -= 60
    return at
