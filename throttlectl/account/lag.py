"""How far a function is behind one of its sources, and where that is heading. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import linear_regression

from throttlectl.aws.metrics import Series
from throttlectl.aws.triggers import Trigger
from throttlectl.common.text import count, moment, span

BEHIND_SECONDS = 300
EXPIRING_SHARE = 0.5
"""From this share of its life, the oldest item is worth waking someone for."""

_NEARLY_EXPIRED = 0.9
_TREND_POINTS = 10
# A backlog that changes by less than this share of itself in an hour is called steady.
_STEADY_SHARE = 0.02


@dataclass(frozen=True)
class Lag:
    """One queue, one stream, or a function's asynchronous events. None is unknown, never zero."""

    function: str
    trigger: Trigger | None
    """None for asynchronous events."""
    now: float
    lifetime: int
    """Seconds after which an unread item is lost."""
    waiting: int | None
    """Messages. AWS counts them only for a queue."""
    oldest_seconds: float | None
    growth: float | None
    """For each second: messages for a queue, and otherwise seconds of age."""
    is_reading: bool = True
    """False if the trigger is paused or the function is stopped."""
    retention: int | None = None
    """The source's own. It is above `lifetime` if the trigger has a maximum record age."""
    is_lifetime_known: bool = True
    """If not, `lifetime` is the least that AWS allows."""

    @property
    def source(self) -> str:
        if self.trigger is None:
            return "its asynchronous events"
        return f"{'queue' if self.trigger.is_queue else 'stream'} {self.trigger.source}"

    @property
    def is_behind(self) -> bool:
        """One old message in a queue that is otherwise read is a retry, and not a backlog."""
        if self.trigger and self.waiting is not None:
            one_batch = (self.trigger.batch_size or 1) if self.is_reading else 0
            if self.waiting <= one_batch:
                return False
        by_design = self.trigger.batching_seconds if self.trigger else 0
        return (self.oldest_seconds or 0) >= BEHIND_SECONDS + by_design

    @property
    def life_used(self) -> float:
        """The share of its life that the oldest item is known to have used."""
        return (self.oldest_seconds or 0) / self.lifetime

    @property
    def is_expiring(self) -> bool:
        if self.waiting == 0:
            return False
        if self.life_used >= _NEARLY_EXPIRED:
            return True
        return self.life_used >= EXPIRING_SHARE and self.loses_data_at is not None

    @property
    def trend(self) -> str | None:
        """One of "growing", "steady" and "draining". None with too few figures to tell."""
        if self.growth is None:
            return None
        if abs(self.growth) * 3600 <= _STEADY_SHARE * self._size:
            return "steady"
        return "growing" if self.growth > 0 else "draining"

    @property
    def drains_at(self) -> float | None:
        """When nothing will wait, at the pace of the last minutes."""
        if not (self.growth and self.trend == "draining" and self.is_reading):
            return None
        return self.now + self._size / -self.growth

    @property
    def loses_data_at(self) -> float | None:
        """When the oldest item expires unless it is read. None if the backlog clears in time."""
        if self.oldest_seconds is None or self.waiting == 0:
            return None
        if self.is_reading and not self.is_behind and self.life_used < _NEARLY_EXPIRED:
            return None
        expires_at = self.now + self.lifetime - self.oldest_seconds
        # Where age is the measure, draining means that the oldest item is getting younger.
        if self.drains_at and (self.waiting is None or self.drains_at < expires_at):
            return None
        return expires_at

    def in_words(self) -> str:
        """Whole sentences: what waits, and how it will end."""
        age = None if self.oldest_seconds is None else span(self.oldest_seconds)
        if self.waiting is not None:
            state = f"{self.function} has {count(self.waiting, 'message')} waiting in {self.source}"
            if self.waiting:
                state += f", the oldest for {age or 'an unknown time'}"
        elif age is None:
            return f"AWS has not lately said how far {self.function} is behind on {self.source}."
        else:
            state = f"{self.function} is {age} behind on {self.source}"
        return " ".join([f"{state}.", *self._outlook()])

    def _outlook(self) -> list[str]:
        sentences = []
        if self.drains_at:
            sentences.append(f"At this pace it drains in {span(self.drains_at - self.now)}.")
        elif self.is_behind and self.trend == "growing":
            sentences.append("The backlog is growing.")
        elif self.is_behind and self.trend == "steady":
            sentences.append("The backlog is not shrinking.")
        if loses_at := self.loses_data_at:
            verb = "have been expiring since" if loses_at <= self.now else "can start to expire at"
            life = span(self.lifetime)
            if not self.is_lifetime_known:
                life, verb = f"at least {life}", "may expire from"
            sentences.append(f"Items last {life}, and {verb} {moment(loses_at)}.")
        return sentences

    @property
    def _size(self) -> float:
        return (self.oldest_seconds or 0) if self.waiting is None else self.waiting


@dataclass(frozen=True)
class FunctionLag:
    """All of one function's sources, as one row of a table."""

    lags: Sequence[Lag]

    @property
    def waiting(self) -> int | None:
        """Two triggers can read one queue, which counts once."""
        by_queue = {lag.source: lag.waiting for lag in self.lags if lag.waiting is not None}
        return sum(by_queue.values()) if by_queue else None

    @property
    def oldest_seconds(self) -> int | None:
        ages = [lag.oldest_seconds for lag in self.lags if lag.oldest_seconds is not None]
        return round(max(ages)) if ages else None

    @property
    def loses_data_at(self) -> float | None:
        return min(filter(None, (lag.loses_data_at for lag in self.lags)), default=None)

    @property
    def is_behind(self) -> bool:
        return any(lag.is_behind for lag in self.lags)


def growth_of(points: Series) -> float | None:
    """The change for each second, over the newest points."""
    newest = sorted(points)[-_TREND_POINTS:]
    if len(newest) < 3:
        return None
    return linear_regression(newest, [points[at] for at in newest]).slope
