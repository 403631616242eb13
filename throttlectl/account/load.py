"""How much work reaches a function, which tells whether it could keep up under a cap.

Work is measured in slots: the concurrency that it keeps busy, which is calls a second times the
seconds that a call takes. Arrivals are the rate now, or the last 15 minutes' mean if higher.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account.backlog import RECENT_SECONDS
from throttlectl.account.model import Account
from throttlectl.aws.metrics import Series, lambda_metric, queue_metric
from throttlectl.aws.triggers import Trigger

_LONGEST_CALL_SECONDS = 900
# Metrics lag by up to 3 minutes, and the newest minute is partial.
_LAG_SECONDS = 240


@dataclass(frozen=True)
class QueueLoad:
    seconds_a_message: float
    arriving: float
    """The slots that new messages need."""
    in_use: float
    """The slots that the queue has been using, which is more while a backlog drains."""


@dataclass(frozen=True)
class Load:
    needed: float
    """The slots that all of the function's callers need together."""
    queues: dict[str, QueueLoad]
    """By trigger id."""
    gets_async_events: bool
    async_age_seconds: float
    async_burst: float
    """Seconds of work that the busiest minute's events would give one slot."""


def read_load(account: Account, name: str, triggers: Sequence[Trigger]) -> Load:
    duration = lambda_metric("Duration", "Average", name)
    invocations = lambda_metric("Invocations", "Sum", name)
    received = lambda_metric("AsyncEventsReceived", "Sum", name)
    async_age = lambda_metric("AsyncEventAge", "Maximum", name)
    flows = {
        trigger: (
            queue_metric("NumberOfMessagesSent", "Sum", trigger.source),
            queue_metric("NumberOfMessagesDeleted", "Sum", trigger.source),
        )
        for trigger in triggers
        if trigger.service == "sqs" and trigger.source_account == account.aws.account
    }
    wanted = [duration, invocations, received, async_age]
    wanted += [metric for pair in flows.values() for metric in pair]
    series = account.series(tuple(wanted), RECENT_SECONDS).get()

    if durations := series[duration]:
        seconds_a_call = sum(durations.values()) / len(durations) / 1000
    else:
        # Nothing has run lately, so all that we know is that a call ends by its timeout.
        seconds_a_call = account.function(name).get()[0].timeout_seconds or _LONGEST_CALL_SECONDS

    queues = {}
    calls = sum(series[invocations].values())
    for trigger, (sent, deleted) in flows.items():
        # Batches are seldom full, so their size is measured. With no measure it is taken as 1.
        batch = sum(series[deleted].values()) / calls if calls else 1
        seconds = seconds_a_call / max(1, min(batch, trigger.batch_size or batch))
        queues[trigger.uuid] = QueueLoad(
            seconds, _rate(series[sent]) * seconds, _rate(series[deleted]) * seconds
        )

    in_use = _rate(series[invocations]) * seconds_a_call
    for_events = _rate(series[received]) * seconds_a_call
    for_others = max(0, in_use - for_events - sum(queue.in_use for queue in queues.values()))
    return Load(
        needed=for_events + for_others + sum(queue.arriving for queue in queues.values()),
        queues=queues,
        gets_async_events=bool(for_events or series[async_age]),
        async_age_seconds=_async_age(series[async_age]),
        async_burst=max(series[received].values(), default=0) * seconds_a_call,
    )


def _rate(per_minute: Series) -> float:
    """For each second. A burst that is over counts only towards the mean."""
    since = time.time() - _LAG_SECONDS
    newest = max((value for started, value in per_minute.items() if started >= since), default=0)
    return max(newest / 60, sum(per_minute.values()) / RECENT_SECONDS)


def _async_age(series: Series) -> float:
    """Lambda reports an event's age when it tries to run it, so an old point tells of no wait."""
    return series[max(series)] / 1000 if series else 0
