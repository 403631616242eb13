"""Finds the functions that are in trouble, at a cost that does not grow with the fleet.

Each look reads the account's own series, and those of the functions found so far, in one call.
The other functions are scanned only while the account shows throttles, drops or concurrency that
the found ones leave unexplained. In a large account, only their reservations are read.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from throttlectl.account.activity import FunctionActivity, lambda_metrics, read_activity
from throttlectl.account.background import Background
from throttlectl.account.fleet import SMALL_ACCOUNT, Reserved, fleet
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview
from throttlectl.account.readings import (
    CLAIMED,
    CONCURRENCY,
    DROPPED,
    ERRORS,
    INVOCATIONS,
    POOL_IN_USE,
    THROTTLES,
    Window,
)
from throttlectl.account.runaways import Runaways, RunawaySearch
from throttlectl.account.scan import CHEAP_TO_LIST, Scan
from throttlectl.account.scanner import Scanner
from throttlectl.account.selection import choose_functions
from throttlectl.account.series import recent_total
from throttlectl.aws.functions import Pool
from throttlectl.aws.pacing import sweeping
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn

DEFAULT_MOST = 20
OF_EACH_FUNCTION = (THROTTLES, INVOCATIONS, ERRORS, DROPPED, CONCURRENCY)
OF_THE_ACCOUNT = lambda_metrics((THROTTLES, DROPPED, CONCURRENCY, CLAIMED, POOL_IN_USE))

# Metrics an hour, of which 100,000 cost $1. A look every 10 s at 20 functions takes 37,000 more.
_BUDGETS = {THROTTLES: 25_000, DROPPED: 10_000, CONCURRENCY: 6_000}
_RANKING_BUDGET = 60_000
_SWEEP_SECONDS = 60


@dataclass(frozen=True)
class Marks:
    """The functions that open changes touch, newest change first. Some always keep a place."""

    changed: Sequence[str] = ()
    killed: Sequence[str] = ()
    behind: Sequence[str] = ()
    """Those with a backlog, worst first."""


class FunctionSearch:
    """Each look starts from the functions that the last one found.

    With `named`, only those and the pool's top users are followed. `patience` is how many seconds
    a look waits for a slow search, which a later look then collects. With None there will be no
    later look, so a search that would be slow is not started.
    """

    def __init__(
        self,
        account: Account,
        named: Sequence[str] = (),
        most: int = DEFAULT_MOST,
        patience: float | None = None,
    ) -> None:
        self._account = account
        self._named = named
        self._most = most
        self._patience = patience
        self._followed = list(named)
        self._pool: Pool | None = None
        self._is_first = True
        self._scanners = [
            Scanner(account.aws, metric, budget)
            for metric, budget in _BUDGETS.items()
            if metric == CONCURRENCY or not named
        ]
        self._tracking_down = Background[dict[str, Scan] | Failure]()
        self._runaway_search = RunawaySearch(account, named)
        self._runaways = Runaways()
        self._swept: Mapping[str, Reserved] = {}
        self._swept_at = 0.0

    def look(self, window: Window, read_marks: Callable[[], Marks]) -> Overview:
        """Whatever can be read. Raises only if neither CloudWatch nor Lambda answers.

        `read_marks` may wait: it is called as late as it can be.
        """
        reading_pool = self._account.pool()
        sweeping_small = spawn(lambda: self._sweep_if_small(reading_pool.outcome(), window.now))
        counting_calls = spawn(self._runaway_search.count_calls, window.now)
        self._runaway_search.start_finding_loops(window.now)
        read = read_activity(
            self._account, window, self._followed, OF_EACH_FUNCTION, [OF_THE_ACCOUNT]
        )
        pool = reading_pool.outcome()
        if not isinstance(pool, Failure):
            self._pool = pool
        elif read.error:
            raise read.error
        found = Overview(
            window, self._pool, read.others[0], read.functions, metrics_error=read.error
        )

        scans = self._scan(found)
        sweep_problem = sweeping_small.result()
        marks = read_marks()
        found = self._follow(found, scans, marks)
        late_scans = self._track_down(found, scans)
        if late_scans and not isinstance(late_scans, Failure):
            found = self._follow(found, late_scans, marks)
        if found.metrics_error is None:
            found = self._add_runaways(found, counting_calls.result(), marks)
        if found.metrics_error is None:
            self._is_first = False
        return self._finish(found, marks, [pool, sweep_problem, late_scans])

    def hourly_scan_requests(self, overview: Overview, interval: float) -> float:
        """The metrics an hour that the scans would ask for, if things stay as they are."""
        scans = sum(each.hourly_requests(interval) for each in self._wanted_scanners(overview))
        return scans + self._runaway_search.hourly_requests

    def _add_runaways(
        self, found: Overview, counted: Mapping[str, float] | Failure, marks: Marks
    ) -> Overview:
        now = found.window.now
        calls = {
            function.name: recent_total(function.readings[INVOCATIONS], now) or 0
            for function in found.functions
        }
        self._runaways = self._runaway_search.judge(now, counted, calls)
        if any(name not in calls for name in self._runaways.names):
            found = self._follow(found, {}, marks)
        return replace(found, runaways=self._runaways)

    def _sweep_if_small(self, pool: Pool | Failure, now: float) -> Failure | None:
        """Only a sweep finds a function that was stopped by other means, and that nothing calls."""
        if self._named or isinstance(pool, Failure):
            return None
        if pool.function_count > SMALL_ACCOUNT:
            self._swept = {}
        elif now - self._swept_at >= _SWEEP_SECONDS:
            swept = fleet(self._account).outcome()
            if isinstance(swept, Failure):
                return swept
            self._swept, self._swept_at = swept, now
        return None

    def _scan(self, found: Overview) -> dict[str, Scan]:
        if found.metrics_error:
            return {}
        due = [each for each in self._wanted_scanners(found) if each.is_due(found.window.now)]
        running = {scanner.metric: spawn(scanner.scan_listed, found.window) for scanner in due}
        return {metric: future.result() for metric, future in running.items()}

    def _wanted_scanners(self, found: Overview) -> list[Scanner]:
        # Without the account's own series there is nothing to go by, so every scan is wanted.
        is_blind = not found.totals[THROTTLES]
        wanted = []
        for scanner in self._scanners:
            metric = scanner.metric
            is_ranking = metric == CONCURRENCY and found.under_pressure
            scanner.metrics_per_hour = _RANKING_BUDGET if is_ranking else _BUDGETS[metric]
            looks_back = self._is_first and any(found.totals[metric].values())
            if is_blind or looks_back or scanner.unexplained(found.totals, found.functions):
                wanted.append(scanner)
            elif not self._is_first:
                scanner.problem = None
        return wanted

    def _follow(self, found: Overview, scans: Mapping[str, Scan], marks: Marks) -> Overview:
        """Choose the functions anew, and read those that `found` does not hold yet."""
        idle = list(self._swept)
        if found.metrics_error:
            # A failed read must not lose the functions, since finding them again takes a scan.
            idle = self._followed + idle
        self._followed = choose_functions(
            found.functions,
            scans,
            named=self._named,
            marked=list(dict.fromkeys([*self._stopped(found, marks), *marks.changed])),
            flagged=[*self._runaways.names, *marks.behind],
            idle=idle,
            most=self._most,
        )
        kept = [function for function in found.functions if function.name in self._followed]
        new = sorted(set(self._followed) - {function.name for function in kept})
        # If CloudWatch has just failed, only the reservations are worth asking for.
        metrics = () if found.metrics_error else OF_EACH_FUNCTION
        added = read_activity(self._account, found.window, new, metrics)
        return replace(
            found,
            functions=kept + added.functions,
            metrics_error=found.metrics_error or added.error,
        )

    def _stopped(self, found: Overview, marks: Marks) -> list[str]:
        """From the oldest source to the newest, so that the newest has the last word."""
        is_stopped = dict.fromkeys(marks.killed, True)
        is_stopped |= {name: True for name, swept in self._swept.items() if swept.reserved == 0}
        is_stopped |= {each.name: each.stopped for each in found.functions if not each.error}
        return [name for name, stopped in is_stopped.items() if stopped]

    def _track_down(
        self, found: Overview, scans: Mapping[str, Scan]
    ) -> dict[str, Scan] | Failure | None:
        """CloudWatch lists a new function's metrics late, so ask Lambda which functions exist."""
        baffled = [
            scanner
            for scanner in self._scanners
            if scanner.metric in scans
            and scanner.remainder(found.totals, found.functions).unaccounted
        ]
        is_quick = self._pool is not None and self._pool.function_count <= CHEAP_TO_LIST

        def search() -> dict[str, Scan]:
            with nullcontext() if is_quick else sweeping():
                names = [function.name for function in self._account.functions().get()]
            return {each.metric: each.scan_unlisted(names, found.window) for each in baffled}

        if baffled and (is_quick or self._patience is not None):
            self._tracking_down.start(found.window.now, lambda: attempt(search))
        return self._tracking_down.collect(self._patience if is_quick else 0)

    def _finish(self, found: Overview, marks: Marks, outcomes: Sequence[object]) -> Overview:
        """`outcomes` are the results of this look's other reads, of which some may be failures."""
        functions = sorted(found.functions, key=lambda function: function.name)
        functions.sort(key=lambda function: _trouble(function, marks, found.runaways), reverse=True)
        outcomes = [
            found.metrics_error,
            *outcomes,
            *found.runaways.problems,
            *(scanner.problem for scanner in self._scanners),
            *(function.error for function in functions),
        ]
        problems = {str(each): each for each in outcomes if isinstance(each, Failure)}
        return replace(
            found,
            functions=functions,
            remainders={
                scanner.metric: scanner.remainder(found.totals, functions)
                for scanner in self._scanners
            },
            stopped=self._stopped(found, marks),
            problems=list(problems.values()),
        )


def _trouble(function: FunctionActivity, marks: Marks, runaways: Runaways) -> tuple[float, ...]:
    """Sorts the worst function highest."""
    readings = function.readings
    throttles_now, throttles_earlier = readings.rank(THROTTLES)
    drops_now, _ = readings.rank(DROPPED)
    return (
        throttles_now,
        drops_now,
        function.name in runaways.names,
        function.name in marks.behind,
        function.stopped,
        function.name in marks.changed,
        readings.total(THROTTLES) or 0,
        throttles_earlier,
        function.running or 0,
    )
