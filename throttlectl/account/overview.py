"""Lambda in one account at one moment: its pool, its totals, and the functions that matter."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from throttlectl.account import series
from throttlectl.account.activity import (
    CALLS_TIMED,
    TIME_SPENT,
    FunctionActivity,
    lambda_metrics,
    read_activity,
)
from throttlectl.account.cap_bounds import CapBounds
from throttlectl.account.model import Account
from throttlectl.account.pool_holders import NOTICEABLE_SHARE, Holders
from throttlectl.account.readings import (
    CLAIMED,
    CONCURRENCY,
    ERRORS,
    INVOCATIONS,
    POOL_IN_USE,
    THROTTLES,
    Readings,
    Window,
)
from throttlectl.account.runaways import Runaways
from throttlectl.aws.functions import Pool
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn

BUSY_SHARE = 0.7
"""From this share of the account's limit, claimed concurrency is a warning."""
FULL_SHARE = 0.9

_CULPRIT_SHARE = 0.4
_MOSTLY = 0.75
_OF_NAMED_FUNCTIONS = (THROTTLES, INVOCATIONS, ERRORS, CONCURRENCY, TIME_SPENT, CALLS_TIMED)
_OF_THEIR_ACCOUNT = (THROTTLES, INVOCATIONS, CONCURRENCY, CLAIMED, POOL_IN_USE)


@dataclass(frozen=True)
class Remainder:
    """What one of the account's series holds now, beyond the functions of an overview."""

    amount: float = 0
    functions: int = 0
    """How many other functions the last scan traced the amount to."""
    unaccounted: float = 0
    """The part of the amount that no function was found for."""
    scan_age: float = 0
    next_scan_in: float = 0


@dataclass(frozen=True)
class Overview:
    """Plain data: nothing here calls AWS."""

    window: Window
    pool: Pool | None
    totals: Readings
    """The series of the whole account."""
    functions: Sequence[FunctionActivity]
    remainders: Mapping[str, Remainder] = field(default_factory=dict)
    """By metric."""
    stopped: Sequence[str] = ()
    """The functions known to be stopped, whether or not they are among `functions`."""
    metrics_error: Failure | None = None
    """If set, every metric is unknown rather than absent."""
    problems: Sequence[Failure] = ()
    """All that could not be read."""
    runaways: Runaways = field(default_factory=Runaways)
    """Only a search looks for these."""
    holders: Holders | None = None
    """Who holds the pool without running. `explain_pool` fills this and the next two."""
    hog_bounds: CapBounds = field(default_factory=CapBounds)
    """Those of `largest_uncapped`."""
    victim_peaks: Mapping[str, float] = field(default_factory=dict)
    """By starved function, its highest concurrency in two weeks, where that is known."""

    def function(self, name: str) -> FunctionActivity:
        return next(function for function in self.functions if function.name == name)

    def beyond(self, metric: str) -> Remainder:
        return self.remainders.get(metric, Remainder())

    @property
    def claimed_share(self) -> float | None:
        claimed = self.totals.level(CLAIMED)
        if claimed is None or not (self.pool and self.pool.limit):
            return None
        return claimed / self.pool.limit

    @property
    def pool_free(self) -> float | None:
        """How much of the unreserved pool is idle. None if the account's gauges have no data."""
        if self.pool is None:
            return None
        # Provisioned concurrency shows only in what is claimed, so the lower figure is the truth.
        figures = []
        for size, gauge in ((self.pool.unreserved, POOL_IN_USE), (self.pool.limit, CLAIMED)):
            used = self.totals.level(gauge)
            if used is not None:
                figures.append(max(0, size - used))
        return min(figures, default=None)

    @property
    def claim_gap(self) -> float:
        """What is claimed, and neither reserved nor running: provisioned concurrency, as a rule."""
        claimed = self.totals[CLAIMED]
        running = self.totals[POOL_IN_USE] or self.totals[CONCURRENCY]
        recent = [at for at in claimed if at >= series.now_start(self.window.now)]
        if self.pool is None or not recent:
            return 0
        # The least of the minutes, since one that is still being counted shows too little running.
        idle = min(claimed[at] - running.get(at, 0) for at in recent)
        running_in_rows = sum(each.running or 0 for each in self.functions if each.uncapped)
        gap = idle - self.pool.reserved - (0 if running else running_in_rows)
        return gap if gap > NOTICEABLE_SHARE * self.pool.limit else 0

    @property
    def held(self) -> float:
        """What is claimed whether or not anything runs."""
        return self.claim_gap + (self.pool.reserved if self.pool else 0)

    @property
    def is_mostly_held(self) -> bool:
        """Then whatever runs in the rest of the pool is short of room, and not to blame."""
        return self.pool is not None and self.held > _MOSTLY * self.pool.limit

    @property
    def users_elsewhere(self) -> list[FunctionActivity]:
        """Running here, yet not in Lambda's list: edge replicas, or functions just deleted."""
        running = [each for each in self.functions if each.running and each.gone]
        return sorted(running, key=lambda function: -(function.running or 0))

    @property
    def pool_is_full(self) -> bool:
        return (self.claimed_share or 0) >= FULL_SHARE

    @property
    def pool_has_room(self) -> bool:
        """False if that is unknown. With room, the pool is not what throttles a function."""
        if self.pool is None or self.pool_free is None:
            return False
        return self.pool_free > (1 - BUSY_SHARE) * self.pool.unreserved

    @property
    def under_pressure(self) -> bool:
        """One function may be starving the others, so it matters who uses the pool."""
        if (self.claimed_share or 0) >= BUSY_SHARE:
            return True
        return any(function.uncapped and function.throttling for function in self.functions)

    @property
    def starved(self) -> list[FunctionActivity]:
        """The functions that are throttled because the pool has no room for them."""
        if self.pool_has_room:
            return []
        return [each for each in self.functions if each.uncapped and each.throttling]

    @property
    def top_users(self) -> list[FunctionActivity]:
        """The functions that are running, busiest first."""
        running = [each for each in self.functions if each.running and not each.gone]
        return sorted(running, key=lambda function: -(function.running or 0))

    @cached_property
    def largest_uncapped(self) -> FunctionActivity | None:
        """The function with no cap that holds much of the unreserved pool, if one does."""
        busiest = next((function for function in self.top_users if function.uncapped), None)
        if busiest is None or self.pool is None or self.is_mostly_held:
            return None
        holds_much = (busiest.running or 0) >= _CULPRIT_SHARE * self.pool.unreserved
        return busiest if holds_much else None

    @cached_property
    def culprit(self) -> FunctionActivity | None:
        """A busy function is to blame only while the pool is under pressure."""
        return self.largest_uncapped if self.under_pressure else None


def look_at(account: Account, names: Sequence[str], now: float) -> Overview:
    """An overview of these functions alone. No other is searched for."""
    window = Window(now, series.NOW_MINUTES)
    reading_pool = account.pool()
    totals = lambda_metrics(_OF_THEIR_ACCOUNT)
    read = read_activity(account, window, names, _OF_NAMED_FUNCTIONS, [totals])
    pool = reading_pool.outcome()
    return Overview(
        window,
        None if isinstance(pool, Failure) else pool,
        read.others[0],
        read.functions,
        metrics_error=read.error,
        problems=[problem for problem in (read.error, pool) if isinstance(problem, Failure)],
    )


def aws_clock(aws: Aws) -> Callable[[], float]:
    """The time by AWS's clock. By a fast clock, the newest minutes would seem to have no data."""
    # Making a client is slow, so these two are made while STS answers.
    for service in ("cloudwatch", "lambda"):
        spawn(aws.client, service)
    error = aws.identity.clock_error if aws.identity else 0
    return lambda: time.time() + error
