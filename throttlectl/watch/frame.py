"""One look at an account: what `tail` draws and `status` sums up. Nothing here calls AWS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from throttlectl.account import series
from throttlectl.account.readings import CLAIMED, CONCURRENCY, DROPPED, THROTTLES, Readings, Window
from throttlectl.aws.functions import Pool
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure
from throttlectl.findings import consumers
from throttlectl.findings.consumers import BUSY_SHARE, FULL_SHARE, Consumer


@dataclass(frozen=True)
class Row:
    name: str
    readings: Readings
    reserved: int | None
    error: Failure | None = None
    """If set, the reservation is unknown rather than absent."""
    gone: bool = False
    """It has metrics, but Lambda has no such function: deleted, or an edge replica."""
    changed: bool = False

    @property
    def throttling(self) -> bool:
        return self.readings.has(THROTTLES)

    @property
    def recovered(self) -> bool:
        """It throttled, and a settled minute since says that it has stopped."""
        window, points = self.readings.window, self.readings[THROTTLES]
        settled = (at for at in points if not window.is_partial(at))
        return (
            any(points.values())
            and not self.throttling
            and max(settled, default=0) >= series.now_start(window.now)
        )

    @property
    def stopped(self) -> bool:
        return self.reserved == 0

    @property
    def uncapped(self) -> bool:
        return self.reserved is None and not (self.error or self.gone)

    @property
    def at_cap(self) -> bool:
        return bool(self.reserved) and (self.readings.level(CONCURRENCY) or 0) >= (
            self.reserved or 0
        )

    @property
    def share(self) -> float | None:
        total = self.readings.total
        return series.throttled_share(total(THROTTLES), total("Invocations"))

    def severity(self) -> tuple[float, ...]:
        readings = self.readings
        return (
            readings.rank(THROTTLES)[0],
            readings.rank(DROPPED)[0],
            self.stopped,
            self.changed,
            readings.total(THROTTLES) or 0,
            readings.rank(THROTTLES)[1],
            readings.level(CONCURRENCY) or 0,
        )


@dataclass(frozen=True)
class Elsewhere:
    """What the account's own series holds now, beyond the functions being watched."""

    amount: float = 0
    functions: int = 0
    """How many functions the last scan traced it to."""
    unaccounted: float = 0
    """The part that no function was found for."""
    scan_age: float = 0
    next_scan_in: float = 0


@dataclass(frozen=True)
class StageRow:
    name: str
    readings: Readings
    """Under "requests", "4xx" and "5xx"."""


@dataclass(frozen=True)
class Frame:
    window: Window
    pool: Pool | None
    account: Readings
    watched: Sequence[Row]
    """Worst first."""
    named: Sequence[str] = ()
    elsewhere: Mapping[str, Elsewhere] = field(default_factory=dict)
    stages: Sequence[StageRow] = ()
    changes: Sequence[Change] | None = None
    """Oldest first; None until they have been read."""
    stopped: Sequence[str] = ()
    data_age: float | None = None
    dollars_per_hour: float = 0
    metrics_error: Failure | None = None
    """If set, every metric is unknown rather than absent."""
    problems: Sequence[Failure] = ()

    @property
    def rows(self) -> list[Row]:
        return [row for row in self.watched if row.name in self.named or not self.named]

    @property
    def claimed_share(self) -> float | None:
        claimed = self.account.level(CLAIMED)
        if claimed is None or not (self.pool and self.pool.limit):
            return None
        return claimed / self.pool.limit

    @property
    def pool_is_full(self) -> bool:
        return (self.claimed_share or 0) >= FULL_SHARE

    @property
    def pool_has_room(self) -> bool:
        """Known to: a function with no cap then throttles for some other reason."""
        claimed = self.account.level(CLAIMED)
        if claimed is None or self.pool is None:
            return False
        return self.pool.limit - claimed > (1 - BUSY_SHARE) * self.pool.unreserved

    @property
    def under_pressure(self) -> bool:
        """Someone may be starving the others, so it matters who uses the pool."""
        return (self.claimed_share or 0) >= BUSY_SHARE or any(
            row.uncapped and row.throttling for row in self.watched
        )

    @property
    def consumers(self) -> list[Consumer]:
        found = [
            Consumer(row.name, level, row.reserved, row.error)
            for row in self.watched
            if (level := row.readings.level(CONCURRENCY)) and not row.gone
        ]
        return sorted(found, key=lambda consumer: -consumer.concurrent)

    @property
    def culprit(self) -> Consumer | None:
        if not (self.pool and self.under_pressure):
            return None
        return consumers.culprit(self.consumers, self.pool)

    def beyond(self, metric: str) -> Elsewhere:
        return self.elsewhere.get(metric, Elsewhere())
