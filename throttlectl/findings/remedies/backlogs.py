"""Remedies for a function that is behind its queue, its stream or its asynchronous events."""

from collections.abc import Sequence

from throttlectl.account.bottlenecks import Bottleneck, Cause
from throttlectl.account.lag import Lag
from throttlectl.account.overview import Overview
from throttlectl.aws.session import Aws
from throttlectl.aws.sources import stream_arn
from throttlectl.aws.triggers import (
    CALLS_FOR_EACH_POLLER,
    LEAST_MAX_CONCURRENCY,
    LEAST_POLLERS,
    MOST_BATCHES_PER_SHARD,
    MOST_MAX_CONCURRENCY,
    MOST_POLLERS,
    Trigger,
)
from throttlectl.changes.records import Change, Entry
from throttlectl.findings.finding import Remedy
from throttlectl.findings.remedies.changes import take_back
from throttlectl.findings.remedies.functions import for_function_at_cap, raise_account_limit
from throttlectl.limits.brakes.guard import BrakingSetting
from throttlectl.limits.brakes.more_time import more_time

_UPDATE = "lambda update-event-source-mapping"


def brake_on(changes: Sequence[Change], lag: Lag) -> Entry | None:
    """The latest open step that slowed this function or this trigger, so that it would wait."""
    uuids = (None, lag.trigger.uuid if lag.trigger else None)
    for change in reversed(changes):
        for entry in change.open_entries:
            setting = entry.step.setting
            if entry.covered_by or not isinstance(setting, BrakingSetting):
                continue
            is_on_it = entry.step.lane == lag.function and getattr(setting, "uuid", None) in uuids
            if is_on_it and (change.stop or setting.brake(entry.step)):
                return entry
    return None


def for_backlog(
    aws: Aws,
    overview: Overview,
    bottleneck: Bottleneck,
    siblings: Sequence[Trigger],
    brake: Entry | None,
    keep: bool = False,
) -> list[Remedy]:
    """What lets the function catch up. `siblings` are all of its triggers."""
    name, trigger, cause = bottleneck.lag.function, bottleneck.lag.trigger, bottleneck.cause
    if cause is Cause.FAILING:
        purpose = "More concurrency would not help. See since when it fails."
        return [Remedy.of(aws, purpose, "tail", name, since="6h")]
    if brake:
        return [take_back(aws, brake.change, name)]
    if trigger and cause is Cause.PAUSED:
        purpose = f"If its owner agrees, let {name} read {trigger.source} again."
        source = _source_option(trigger, siblings)
        return [Remedy.of(aws, purpose, "trigger resume", name, source=source, keep=keep)]
    if cause is Cause.THROTTLED and overview.function(name).reserved:
        return for_function_at_cap(aws, overview, name, keep=keep)
    if cause in (Cause.THROTTLED, Cause.STOPPED):
        return [Remedy.of(aws, "See what would relieve it.", "why", function=name)]
    if trigger and bottleneck.is_at_ceiling:
        return _raise_ceiling(aws, overview, bottleneck, trigger, siblings, keep)
    return [look_at_backlog(aws, name)]


def look_at_backlog(aws: Aws, name: str) -> Remedy:
    return Remedy.of(aws, "See its triggers and what waits in each.", "concurrency show", name)


def buy_time(aws: Aws, lag: Lag) -> list[Remedy]:
    if lag.trigger is None or lag.trigger.source_account != aws.account:
        return []
    way = more_time(aws, lag.trigger, lag.retention or lag.lifetime, lag.lifetime)
    return [Remedy.of_aws_cli(aws, f"{way.advice}.", way.words, **way.options)] if way.words else []


def for_polling_while_stopped(aws: Aws, trigger: Trigger, is_killed: bool) -> Remedy:
    name = trigger.function
    if is_killed:
        return Remedy.of(aws, "Kill it again, so that one restore resumes the queue.", "kill", name)
    purpose = "Pause the trigger, so that messages wait in the queue."
    return Remedy.of(aws, purpose, "trigger pause", name, source=trigger.uuid)


def fit_pollers(aws: Aws, trigger: Trigger, executions: int) -> Remedy:
    """Keep a queue with provisioned pollers to this many executions."""
    pollers = executions // CALLS_FOR_EACH_POLLER
    if pollers >= LEAST_POLLERS:
        return _set_pollers(
            aws, f"Fit the pollers of {trigger.source} to the cap.", trigger, pollers
        )
    return Remedy.of_aws_cli(
        aws,
        f"Even {LEAST_POLLERS} pollers are too many, so give {trigger.source} a maximum instead.",
        _UPDATE,
        uuid=trigger.uuid,
        provisioned_poller_config="{}",
        scaling_config=f"MaximumConcurrency={max(LEAST_MAX_CONCURRENCY, executions)}",
    )


def _raise_ceiling(
    aws: Aws,
    overview: Overview,
    bottleneck: Bottleneck,
    trigger: Trigger,
    siblings: Sequence[Trigger],
    keep: bool,
) -> list[Remedy]:
    """Twice as much, or what there is room for: past that, waiting would turn into throttles."""
    name, function = trigger.function, overview.function(trigger.function)
    ceiling = bottleneck.ceiling
    now = (ceiling and ceiling.executions) or round(function.running or 1)
    if function.reserved:
        others = [each for each in siblings if each.enabled and each.uuid != trigger.uuid]
        room = function.reserved - now - sum(each.most_at_once or 0 for each in others)
    elif function.error or overview.pool is None:
        return [look_at_backlog(aws, name)]
    else:
        free = overview.pool.unreserved - now if overview.pool_free is None else overview.pool_free
        room = int(free / 2)  # The other half is for the functions that share the pool.

    purpose = f"If the services that {name} calls can take more,"
    wanted = now + min(now, room)
    if bottleneck.cause is Cause.MAXIMUM and wanted > now:
        source = _source_option(trigger, siblings)
        if now >= MOST_MAX_CONCURRENCY:
            purpose += " remove the trigger's maximum, which is as high as AWS allows."
            return [Remedy.of(aws, purpose, "trigger unset", name, source=source, keep=keep)]
        options = {"max_concurrency": min(wanted, MOST_MAX_CONCURRENCY), "source": source}
        purpose += " raise the trigger's maximum."
        return [Remedy.of(aws, purpose, "trigger set", name, **options, keep=keep)]
    pollers = min(wanted // CALLS_FOR_EACH_POLLER, MOST_POLLERS)
    if bottleneck.cause is Cause.POLLERS and pollers > (trigger.max_pollers or 0):
        return [_set_pollers(aws, f"{purpose} allow more pollers.", trigger, pollers)]
    if bottleneck.cause is Cause.SHARDS and room >= now:
        return [_widen_stream(aws, purpose, trigger, ceiling.shards if ceiling else None)]

    # There is no room for the trigger to grow into, so that comes first.
    if function.reserved:
        return for_function_at_cap(aws, overview, name, keep=keep)
    return [raise_account_limit(aws, overview.pool)] if overview.pool else []


def _widen_stream(aws: Aws, condition: str, trigger: Trigger, shards: int | None) -> Remedy:
    if trigger.batches_per_shard < MOST_BATCHES_PER_SHARD:
        return Remedy.of_aws_cli(
            aws,
            f"{condition} read more batches from each shard. Each key stays in order.",
            _UPDATE,
            uuid=trigger.uuid,
            parallelization_factor=min(2 * trigger.batches_per_shard, MOST_BATCHES_PER_SHARD),
        )
    if shards is None:
        return look_at_backlog(aws, trigger.function)
    return Remedy.of_aws_cli(
        aws,
        f"{condition} add shards, unless the stream is on demand. Only new records use them.",
        "kinesis update-shard-count",
        stream_arn=stream_arn(trigger.source_arn or ""),
        target_shard_count=2 * shards,
        scaling_type="UNIFORM_SCALING",
    )


def _set_pollers(aws: Aws, purpose: str, trigger: Trigger, most: int) -> Remedy:
    least = min(trigger.min_pollers or LEAST_POLLERS, most)
    config = f"MinimumPollers={least},MaximumPollers={most}"
    return Remedy.of_aws_cli(
        aws, purpose, _UPDATE, uuid=trigger.uuid, provisioned_poller_config=config
    )


def _source_option(trigger: Trigger, siblings: Sequence[Trigger]) -> str | None:
    """The shortest way to name this trigger and no other."""
    others = [each for each in siblings if each.uuid != trigger.uuid]
    if not others:
        return None
    is_shared = any(each.is_known_as(trigger.source) for each in others)
    return trigger.uuid if is_shared else trigger.source
