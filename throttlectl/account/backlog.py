"""What waits in a queue or a stream, how old it is, and how long it lasts."""

import time
from dataclasses import dataclass

from throttlectl.account.model import Account
from throttlectl.aws.errors import Denied
from throttlectl.aws.metrics import Series, lambda_metric, queue_metric
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure

RECENT_SECONDS = 15 * 60
_LONGEST_LOOK_BACK_SECONDS = 14 * 86400


@dataclass(frozen=True)
class Backlog:
    trigger: Trigger
    retention: int
    """Seconds for which the queue or stream keeps an item."""
    lifetime: int
    """The retention, or the trigger's maximum record age if that is shorter."""
    waiting: int | None
    """None for a stream, which AWS does not count."""
    oldest_seconds: float | None
    """None if AWS does not report it."""

    @property
    def seconds_left(self) -> float:
        """Until the first item expires, if nothing reads. An upper bound if the age is unknown."""
        return max(0, self.lifetime - (self.oldest_seconds or 0))


def read_backlog(account: Account, trigger: Trigger, is_reading: bool = True) -> Backlog | None:
    """None for Kafka and the other sources that tell AWS no retention.

    `is_reading` is false if the trigger is paused or its function is stopped.
    """
    if trigger.source_arn and trigger.service == "sqs":
        return _queue_backlog(account, trigger, trigger.source_arn)
    if trigger.source_arn and trigger.service in ("kinesis", "dynamodb"):
        return _stream_backlog(account, trigger, trigger.source_arn, is_reading)
    return None


def lifetime_of(trigger: Trigger, retention: int) -> int:
    """A stream's record lasts for its retention, or the trigger's maximum record age if shorter."""
    return min(retention, trigger.max_record_age_seconds or retention)


def latest_age(series: Series, unit_seconds: float = 1, period: int = 60) -> float | None:
    """The newest age in a series, grown by the time that has passed since it was reported."""
    if not series:
        return None
    started = max(series)
    return series[started] * unit_seconds + max(0, time.time() - started - period)


def _queue_backlog(account: Account, trigger: Trigger, arn: str) -> Backlog:
    age = queue_metric("ApproximateAgeOfOldestMessage", "Maximum", trigger.source)
    ages = account.series((age,), RECENT_SECONDS)
    queue = account.queue(arn).get()
    oldest: float | None = 0
    if queue.waiting or queue.in_flight:
        # This account's metrics would describe a namesake of another account's queue.
        is_ours = trigger.source_account == account.aws.account
        oldest = latest_age(ages.get()[age]) if is_ours else None
    return Backlog(trigger, queue.retention, queue.retention, queue.waiting, oldest)


def _stream_backlog(account: Account, trigger: Trigger, arn: str, is_reading: bool) -> Backlog:
    retention_fact = account.stream_retention(arn)
    if trigger.is_pipe:
        # Lambda reports no iterator age for a pipe.
        described = account.pipe(trigger.uuid).outcome()
        if not isinstance(described, Failure):
            trigger = described[0] if described else trigger
        elif not isinstance(described, Denied):
            raise described
        oldest = None
    elif is_reading:
        oldest = _iterator_age(account, trigger, RECENT_SECONDS, period=60)
    else:
        # The metric stops when the reader does, so its last point may be days old.
        look_back = min(retention_fact.get(), _LONGEST_LOOK_BACK_SECONDS)
        oldest = _iterator_age(account, trigger, look_back, period=300)
    retention = retention_fact.get()
    return Backlog(trigger, retention, lifetime_of(trigger, retention), None, oldest)


def _iterator_age(account: Account, trigger: Trigger, seconds: int, period: int) -> float | None:
    """Lambda reports one figure for all of a function's streams, so this is the worst of them."""
    metric = lambda_metric("IteratorAge", "Maximum", trigger.function)
    ages = account.series((metric,), seconds, period)
    return latest_age(ages.get()[metric], unit_seconds=0.001, period=period)
