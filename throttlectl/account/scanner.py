"""Scans a metric across the fleet: on a budget."""

from collections.abc import Iterable, Iterator, Sequence

from throttlectl.account import series
from throttlectl.account.activity import FunctionActivity
from throttlectl.account.overview import Remainder
from throttlectl.account.pool_users import unaccounted
from throttlectl.account.readings import CONCURRENCY, Readings, Window
from throttlectl.account.scan import Scan, listed_functions, scan
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt

# The account's series and a function's can be a moment apart in a minute still being counted.
_PARTIAL_SLACK = 0.2
_SCAN_SLACK = 0.01
_NOTHING = Scan(frozenset(), {}, {})


class Scanner:
    """The more functions a scan covers, the longer the next one waits, so cost has a ceiling."""

    def __init__(self, aws: Aws, metric: str, metrics_per_hour: int) -> None:
        self._aws = aws
        self.metric = metric
        self.metrics_per_hour = metrics_per_hour
        self.found = _NOTHING
        self.problem: Failure | None = None
        self._scanned_at: float | None = None
        self._requested = 0

    def is_due(self, now: float) -> bool:
        return self._scanned_at is None or now - self._scanned_at >= self._pause

    def hourly_requests(self, interval: float) -> float:
        return self._requested * 3600 / max(interval, self._pause)

    def scan_listed(self, window: Window) -> Scan:
        self._scanned_at, self._requested, self.problem = window.now, 0, None
        look_back = window.now - window.trend_start
        self.found = self._scan(listed_functions(self._aws, self.metric, look_back), window)
        return self.found

    def scan_unlisted(self, every_function: Iterable[str], window: Window) -> Scan:
        late = self._scan(sorted(set(every_function) - self.found.names), window)
        self.found |= late
        return late

    def unexplained(self, totals: Readings, functions: Sequence[FunctionActivity]) -> float:
        """How much of the account's series, as it is now, is in none of these functions."""
        whole, window = totals[self.metric], totals.window
        left = series.remainder(whole, (each.readings[self.metric] for each in functions))
        if self.metric == CONCURRENCY:
            running = totals.level(CONCURRENCY) or 0
            return unaccounted(running, running - (series.recent_peak(left, window.now) or 0))
        noticeable = {
            at: value
            for at, value in left.items()
            if not window.is_partial(at) or value > _PARTIAL_SLACK * whole[at]
        }
        if not series.is_happening(noticeable, window.now):
            return 0
        return series.recent_total(left, window.now) or 0

    def remainder(self, totals: Readings, functions: Sequence[FunctionActivity]) -> Remainder:
        if not (amount := self.unexplained(totals, functions)):
            return Remainder()
        watched = {function.name for function in functions}
        others = [value for name, value in self.found.recent.items() if name not in watched]
        untraced = max(0.0, amount - sum(others))
        if self.metric == CONCURRENCY:
            running = totals.level(CONCURRENCY) or 0
            untraced = unaccounted(running, running - untraced)
        elif others and (untraced <= _SCAN_SLACK * amount or not self._is_fresh(totals.window)):
            # The functions that an older scan found have gone on counting since.
            untraced = 0
        age = totals.window.now - (self._scanned_at or totals.window.now)
        return Remainder(amount, len(others), untraced, age, max(0, self._pause - age))

    @property
    def _pause(self) -> float:
        return self._requested * 3600 / self.metrics_per_hour

    def _is_fresh(self, window: Window) -> bool:
        return self._scanned_at == window.now

    def _scan(self, names: Iterable[str], window: Window) -> Scan:
        since = window.start if self.metric == CONCURRENCY else window.trend_start
        found = attempt(scan, self._aws, self.metric, self._billed(names), window.now, since)
        if isinstance(found, Failure):
            self.problem = Failure(f"Functions could not be ranked by {self.metric}. {found}")
            return _NOTHING
        return found

    def _billed(self, names: Iterable[str]) -> Iterator[str]:
        """Counted as they go out, since a scan that fails halfway is billed too."""
        seen = set()
        for name in names:
            if name not in seen:
                seen.add(name)
                self._requested += 1
                yield name
