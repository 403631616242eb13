"""Queue and stream triggers."""

from collections.abc import Iterator

from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY, MOST_MAX_CONCURRENCY, Trigger
from throttlectl.common.text import listing, moment, span
from throttlectl.findings.findings import Finding
from throttlectl.findings.section import AuditSection
from throttlectl.findings.snapshot import Snapshot
from throttlectl.limits.triggers.settings import TriggerSwitch


def stream_expiring(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for trigger in snapshot.triggers:
        if not (lifetime := snapshot.record_lifetimes.get(trigger.uuid)):
            continue
        pause = snapshot.cause_of(TriggerSwitch.of(trigger))
        pause = pause if pause and pause.is_open and pause.step.after is False else None
        # Any later update moves the trigger's own date, so the record of the pause comes first.
        dates = filter(None, [trigger.modified_at, pause.change.at if pause else None])
        paused = snapshot.now - min(dates, default=snapshot.now)
        if 100 * paused < settings.thresholds.stream_paused * lifetime:
            continue
        verb = "have been expiring since" if paused >= lifetime else "start to expire at"
        yield Finding(
            "stream-expiring",
            "critical",
            _resource(trigger),
            round(100 * paused / lifetime, 1),
            f"{trigger.function} has not read stream {trigger.source} for {span(paused)}, and "
            f"records last {span(lifetime)}. Unread ones {verb} "
            f"{moment(snapshot.now - paused + lifetime)}.",
            snapshot.aws.command("restore", trigger.function)
            if pause and pause.change.stop
            else snapshot.aws.command(
                "trigger resume", trigger.function, source=trigger.uuid, keep=True
            ),
        )


def trigger_over_cap(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for name, row in snapshot.functions.items():
        cap, queues = row.reserved, snapshot.polled_queues(name)
        asked = sum(queue.max_concurrency or MOST_MAX_CONCURRENCY for queue in queues)
        if not cap or asked <= cap:
            continue
        if unbounded := [queue.source for queue in queues if not queue.max_concurrency]:
            excess = f"no maximum concurrency on {listing(unbounded)}"
        else:
            excess = f"its queues' maximum concurrency adds up to {asked:,}"
        # Setting a cap, even the same one, fits the queues within it.
        least = LEAST_MAX_CONCURRENCY * len(queues)
        remedy = (
            "fits them to the cap"
            if cap >= least
            else f"raises the cap to {least}, the least that its queues can keep to"
        )
        yield Finding(
            "trigger-over-cap",
            "warning",
            name,
            None if unbounded else asked,
            f"{name} has a cap of {cap:,}, but {excess}. Throttled messages use up their "
            f"receives, and can be dead-lettered unprocessed. The fix {remedy}.",
            snapshot.aws.command("concurrency set", name, max(cap, least), keep=True),
        )


def batch_failures_unreported(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for trigger in snapshot.triggers:
        can_report = trigger.service in ("sqs", "kinesis", "dynamodb")
        size = trigger.batch_size or 1
        if trigger.enabled and can_report and size > 1 and not trigger.reports_batch_failures:
            yield Finding(
                "batch-failures-unreported",
                "info",
                _resource(trigger),
                size,
                f"One bad record from {trigger.source} makes {trigger.function} retry a whole "
                f"batch of up to {size:,}. Have the handler return batchItemFailures, too.",
                snapshot.aws.aws_cli_command(
                    "lambda update-event-source-mapping",
                    uuid=trigger.uuid,
                    function_response_types="ReportBatchItemFailures",
                ),
            )


def _resource(trigger: Trigger) -> str:
    return f"{trigger.function}/{trigger.source}"
