"""What holds back a function that is behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.lag import Lag
from throttlectl.account.model import Account
from throttlectl.account.overview import FULL_SHARE, Overview
from throttlectl.account.readings import ERRORS, INVOCATIONS
from throttlectl.aws import sources
from throttlectl.aws.triggers import Trigger
from throttlectl.common.text import count

# A failed batch is tried again, and on a stream it holds up its shard meanwhile.
_FAILING_SHARE = 0.2


class Cause(StrEnum):
    STOPPED = "stopped"
    PAUSED = "paused"
    THROTTLED = "throttled"
    FAILING = "failing"
    MAXIMUM = "maximum"
    POLLERS = "pollers"
    SHARDS = "shards"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Ceiling:
    """The most that a trigger runs at once, whatever room its function has."""

    cause: Cause
    executions: int | None
    """None if the stream's shards are unknown, as a DynamoDB stream's always are."""
    text: str
    shards: int | None = None


@dataclass(frozen=True)
class Bottleneck:
    lag: Lag
    cause: Cause
    ceiling: Ceiling | None = None

    @property
    def is_at_ceiling(self) -> bool:
        return self.ceiling is not None and self.cause is self.ceiling.cause

    def in_words(self) -> str:
        if self.ceiling and self.is_at_ceiling:
            verb = "is" if self.ceiling.executions else "is probably"
            return f"The limit {verb} its trigger's {self.ceiling.text}."
        return {
            Cause.STOPPED: "The function is stopped.",
            Cause.PAUSED: "The trigger is paused.",
            Cause.THROTTLED: "The function is throttled.",
            Cause.FAILING: "Many of its calls fail, and are tried again.",
        }.get(self.cause, "")


def ceiling_of(account: Account, trigger: Trigger) -> Ceiling | None:
    if trigger.max_concurrency:
        most = trigger.max_concurrency
        return Ceiling(Cause.MAXIMUM, most, f"maximum concurrency of {most:,}")
    if trigger.is_queue and trigger.max_pollers:
        text = f"{count(trigger.max_pollers, 'poller')}, which run {trigger.most_at_once:,} at once"
        return Ceiling(Cause.POLLERS, trigger.most_at_once, text)
    if not (trigger.is_stream and trigger.source_arn) or trigger.is_pipe:
        return None
    each_runs = f"{count(trigger.batches_per_shard, 'batch', 'batches')} at a time"
    shards = account.ask("a stream's shards", sources.open_shards, trigger.source_arn).or_else(None)
    if shards is None:
        return Ceiling(Cause.SHARDS, None, f"shards, each read {each_runs}")
    text = f"{count(shards, 'shard')}, each read {each_runs}"
    return Ceiling(Cause.SHARDS, shards * trigger.batches_per_shard, text, shards)


def find_bottlenecks(account: Account, overview: Overview, lags: Sequence[Lag]) -> list[Bottleneck]:
    """One for each lag. `overview` holds their functions, as `look_at` gives it."""
    found = []
    for lag in lags:
        ceiling = ceiling_of(account, lag.trigger) if lag.trigger else None
        cause = _cause(lag, overview.function(lag.function), ceiling)
        found.append(Bottleneck(lag, cause, ceiling))
    return found


def _cause(lag: Lag, function: FunctionActivity, ceiling: Ceiling | None) -> Cause:
    if function.stopped:
        return Cause.STOPPED
    if lag.trigger and lag.trigger.enabled is False:
        return Cause.PAUSED
    if function.throttling:
        return Cause.THROTTLED
    total = function.readings.total
    if (total(ERRORS) or 0) > _FAILING_SHARE * (total(INVOCATIONS) or 0):
        return Cause.FAILING
    if ceiling and function.running and function.running >= FULL_SHARE * (ceiling.executions or 0):
        return ceiling.cause
    return Cause.UNKNOWN
