"""How to make a queue or a stream keep what waits in it for longer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from throttlectl.aws import sources
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.common.text import without_login

_WEEK_HOURS = 7 * 24


@dataclass(frozen=True)
class MoreTime:
    advice: str
    """A sentence without its last mark."""
    words: str | None = None
    """The AWS CLI's command, if one does it."""
    options: Mapping[str, object] = field(default_factory=dict)


def more_time(aws: Aws, trigger: Trigger, retention: int, lifetime: int) -> MoreTime:
    """A longer retention also covers what is waiting already."""
    arn = trigger.source_arn or ""
    if lifetime < retention:
        if trigger.is_pipe:
            return MoreTime(f"To buy time, lift the maximum record age of pipe {trigger.uuid}")
        return MoreTime(
            "To buy time, lift the trigger's maximum record age",
            "lambda update-event-source-mapping",
            {"uuid": trigger.uuid, "maximum_record_age_in_seconds": -1},
        )
    if trigger.service == "kinesis":
        hours = max(_WEEK_HOURS, retention // 3600 + 24)
        return MoreTime(
            "To buy time, keep them longer, which is billed",
            "kinesis increase-stream-retention-period",
            {"stream_arn": sources.stream_arn(arn), "retention_period_hours": hours},
        )
    if trigger.is_queue and retention < sources.LONGEST_QUEUE_RETENTION:
        return MoreTime(
            "To buy time, keep them longer. This can take 15 minutes to apply",
            "sqs set-queue-attributes",
            {
                "queue_url": without_login(sources.queue_url(aws, arn)),
                "attributes": f"MessageRetentionPeriod={sources.LONGEST_QUEUE_RETENTION}",
            },
        )
    return MoreTime("AWS allows no longer retention")
