"""Runaways that throttle nobody: surges, and the loops that Lambda itself has detected."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from throttlectl.account import series
from throttlectl.account.model import Account
from throttlectl.account.readings import INVOCATIONS, Window
from throttlectl.account.scan import listed_functions, scan
from throttlectl.account.surges import Surge, SurgeFinder
from throttlectl.aws.metrics import lambda_metric
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn

LOOP_DROPS = "RecursiveInvocationsDropped"

_MOST_CANDIDATES = 60
_JUDGE_EVERY_SECONDS = 60
_SCAN_METRICS_AN_HOUR = 5_000


@dataclass(frozen=True)
class Runaways:
    surges: Sequence[Surge] = ()
    """The costliest first."""
    loops: Mapping[str | None, float] = field(default_factory=dict)
    """The calls that Lambda dropped to break a loop. Under None are those traced to no function."""
    problems: Sequence[Failure] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*filter(None, self.loops), *(s.name for s in self.surges)]))

    def surge_of(self, name: str) -> Surge | None:
        return next((surge for surge in self.surges if surge.name == name), None)


class RunawaySearch:
    """Judges once a minute, and counts the whole fleet's calls less often the larger it is."""

    def __init__(self, account: Account, named: Sequence[str] = ()) -> None:
        self._account = account
        self._named = named
        self._surges = SurgeFinder(account)
        self._found = Runaways()
        self._judged_at = self._scanned_at = float("-inf")
        self._scanned = self._loop_metrics = 0

    @property
    def hourly_requests(self) -> float:
        each_time = self._loop_metrics + self._surges.suspect_metrics
        scans = self._scanned * 3600 / max(self._scan_pause, _JUDGE_EVERY_SECONDS)
        return scans + each_time * 3600 / _JUDGE_EVERY_SECONDS

    def count_calls(self, now: float) -> Mapping[str, float] | Failure:
        """By function, the last five minutes' calls. Empty if that is not due."""
        if self._named or not self._is_due(now) or now - self._scanned_at < self._scan_pause:
            return {}
        aws = self._account.aws
        found = attempt(scan, aws, INVOCATIONS, listed_functions(aws, INVOCATIONS), now)
        if isinstance(found, Failure):
            return found
        self._scanned_at, self._scanned = now, len(found.names)
        return found.recent

    def start_finding_loops(self, now: float) -> None:
        """The account remembers these reads, so `judge` need not wait for them."""
        if self._is_due(now):
            spawn(attempt, self._find_loops, now, ())

    def judge(
        self, now: float, counted: Mapping[str, float] | Failure, followed: Mapping[str, float]
    ) -> Runaways:
        """`counted` is from `count_calls`. `followed` has the calls of the rows."""
        if not self._is_due(now):
            return self._found
        finding_loops = spawn(attempt, self._find_loops, now, followed)
        candidates = {} if isinstance(counted, Failure) else _busiest(counted)
        candidates |= {name: amount for name, amount in followed.items() if amount}
        surges, loops = attempt(self._surges.find, candidates, now), finding_loops.result()
        problems = [
            Failure(f"Surges and loops could not all be checked. {outcome}")
            for outcome in (counted, surges, loops)
            if isinstance(outcome, Failure)
        ]
        if not problems:
            self._judged_at = now
        self._found = Runaways(
            [] if isinstance(surges, Failure) else surges,
            {} if isinstance(loops, Failure) else loops,
            problems[:1],
        )
        return self._found

    def surges_now(self, now: float) -> list[Surge] | Failure:
        """For a caller that looks once, and follows no function."""
        counted = self.count_calls(now)
        if isinstance(counted, Failure):
            return counted
        return attempt(self._surges.find, _busiest(counted), now)

    def _is_due(self, now: float) -> bool:
        return now - self._judged_at >= _JUDGE_EVERY_SECONDS

    @property
    def _scan_pause(self) -> float:
        return self._scanned * 3600 / _SCAN_METRICS_AN_HOUR

    def _find_loops(self, now: float, followed: Iterable[str]) -> dict[str | None, float]:
        since = Window(now).start
        if self._named:
            self._loop_metrics = len(self._named)
            return _drops(self._account, self._named, since, now)
        self._loop_metrics = 1 + len(self._found.loops)
        return find_loops(self._account, since, now, followed)


def find_loops(
    account: Account, since: float, now: float, likely: Iterable[str] = ()
) -> dict[str | None, float]:
    """As `Runaways.loops`. Only a function that has looped has this metric, so it costs little.

    CloudWatch lists a new metric late, so the `likely` are asked if some drops are left over.
    """
    listed = account.ask("the list of metrics", _list_loopers, int(now - since)).get()
    loops = _drops(account, [None, *listed], since, now)
    whole = loops.pop(None, 0)
    if whole > sum(loops.values()):
        loops |= _drops(account, likely, since, now)
    if whole and not loops:
        loops[None] = whole
    return loops


def _busiest(calls: Mapping[str, float]) -> dict[str, float]:
    names = sorted(calls, key=lambda name: -calls[name])[:_MOST_CANDIDATES]
    return {name: calls[name] for name in names}


def _list_loopers(aws: Aws, look_back: int) -> list[str]:
    return list(listed_functions(aws, LOOP_DROPS, look_back))


def _drops(
    account: Account, names: Iterable[str | None], since: float, now: float
) -> dict[str | None, float]:
    wanted = {name: lambda_metric(LOOP_DROPS, "Sum", name) for name in names}
    found = account.series_between(wanted.values(), since, series.query_end(now), 86400).get()
    return {name: drops for name, each in wanted.items() if (drops := series.total(found[each]))}
