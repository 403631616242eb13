"""Queue and stream triggers."""

from collections import defaultdict
from collections.abc import Iterator

from throttlectl.account.backlog import lifetime_of
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY, MOST_MAX_CONCURRENCY, Trigger
from throttlectl.changes.records import Change
from throttlectl.common.text import count, listing, moment, span
from throttlectl.findings import remedies
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.registry import checks
from throttlectl.findings.remedies.backlogs import fit_pollers
from throttlectl.findings.rules.wording import subject_of
from throttlectl.limits.triggers.settings import TriggerSwitch

_STREAMS = ("kinesis", "dynamodb")


@checks("stream-expiring")
def stream_expiring(evidence: Evidence) -> Iterator[Finding]:
    retentions = evidence.sweep(
        [each for each in evidence.triggers if each.enabled is False and each.service in _STREAMS],
        lambda trigger: evidence.account.stream_retention(trigger.source_arn or "").get(),
        lambda trigger: f"the retention of stream {trigger.source}",
    )
    for trigger, retention in retentions:
        lifetime = lifetime_of(trigger, retention)
        pause = _pause_of(evidence, trigger)
        # Any later update moves the trigger's own date, so the record of the pause may be earlier.
        paused_at = trigger.modified_at or evidence.now
        if pause:
            paused_at = min(paused_at, pause.at)
        paused = evidence.now - paused_at
        if 100 * paused < evidence.thresholds.stream_paused * lifetime:
            continue
        if pause and pause.stop:
            fix = remedies.take_back(evidence.aws, pause, trigger.function)
        else:
            fix = Remedy.of(
                evidence.aws,
                f"Let {trigger.function} read the stream again.",
                "trigger resume",
                trigger.function,
                source=trigger.uuid,
                keep=True,
            )
        verb = "have been expiring since" if paused >= lifetime else "start to expire at"
        yield Finding(
            "stream-expiring",
            "critical",
            subject_of(trigger),
            f"{trigger.function} has not read stream {trigger.source} for {span(paused)}, and "
            f"records last {span(lifetime)}. Unread ones {verb} {moment(paused_at + lifetime)}.",
            [fix],
            round(100 * paused / lifetime, 1),
        )


@checks("trigger-over-cap")
def trigger_over_cap(evidence: Evidence) -> Iterator[Finding]:
    yield from _maximums_over_cap(evidence)
    yield from _pollers_over_cap(evidence)


def _pollers_over_cap(evidence: Evidence) -> Iterator[Finding]:
    by_function = defaultdict(list)
    for trigger in evidence.triggers:
        if trigger.is_queue and trigger.enabled and trigger.max_pollers:
            by_function[trigger.function].append(trigger)
    for name, queues in by_function.items():
        row = evidence.functions.get(name)
        if not (row and (cap := row.reserved)):
            continue
        others = sum(queue.max_concurrency or 0 for queue in evidence.polled_queues(name))
        asked = others + sum(queue.most_at_once or 0 for queue in queues)
        if asked <= cap:
            continue
        share = (cap - others) // len(queues)
        too_wide = [queue for queue in queues if (queue.most_at_once or 0) > share]
        pollers = count(sum(queue.max_pollers or 0 for queue in queues), "provisioned poller")
        yield Finding(
            "trigger-over-cap",
            "warning",
            name,
            f"{name} has a cap of {cap:,}, but with up to {pollers} on "
            f"{listing(queue.source for queue in queues)} its queues can ask for {asked:,}. "
            "Throttled messages use up their receives, and can be dead-lettered unprocessed.",
            [fit_pollers(evidence.aws, queue, share) for queue in too_wide],
            asked,
        )


def _maximums_over_cap(evidence: Evidence) -> Iterator[Finding]:
    for name, row in evidence.functions.items():
        if not (cap := row.reserved):
            continue
        queues = evidence.polled_queues(name)
        asked = sum(queue.max_concurrency or MOST_MAX_CONCURRENCY for queue in queues)
        if asked <= cap:
            continue
        if unbounded := [queue.source for queue in queues if not queue.max_concurrency]:
            excess = f"no maximum concurrency on {listing(unbounded)}"
        else:
            excess = f"its queues' maximum concurrency adds up to {asked:,}"
        least = LEAST_MAX_CONCURRENCY * len(queues)
        if cap >= least:
            effect = "fits them to the cap"
        else:
            effect = f"raises the cap to {least}, the least that its queues can keep to"
        yield Finding(
            "trigger-over-cap",
            "warning",
            name,
            f"{name} has a cap of {cap:,}, but {excess}. Throttled messages use up their "
            f"receives, and can be dead-lettered unprocessed. The fix {effect}.",
            [remedies.for_trigger_over_cap(evidence.aws, name, cap, len(queues), keep=True)],
            None if unbounded else asked,
        )


@checks("batch-failures-unreported")
def batch_failures_unreported(evidence: Evidence) -> Iterator[Finding]:
    for trigger in evidence.triggers:
        can_report = trigger.service in ("sqs", *_STREAMS)
        size = trigger.batch_size or 1
        if trigger.enabled and can_report and size > 1 and not trigger.reports_batch_failures:
            fix = Remedy.of_aws_cli(
                evidence.aws,
                "Have Lambda retry only the records that the handler reports.",
                "lambda update-event-source-mapping",
                uuid=trigger.uuid,
                function_response_types="ReportBatchItemFailures",
            )
            yield Finding(
                "batch-failures-unreported",
                "info",
                subject_of(trigger),
                f"One bad record from {trigger.source} makes {trigger.function} retry a whole "
                f"batch of up to {size:,}. Have the handler return batchItemFailures, too.",
                [fix],
                size,
            )


def _pause_of(evidence: Evidence, trigger: Trigger) -> Change | None:
    """The open change that paused the trigger, if there is one."""
    entry = evidence.cause_of(TriggerSwitch.of(trigger))
    if entry and entry.is_open and entry.step.after is False:
        return entry.change
    return None
