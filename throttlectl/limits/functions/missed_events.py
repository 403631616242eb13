"""What became of the asynchronous events that reached a function while it was stopped."""

import math
import time

from throttlectl.account.async_events import AsyncEvents, Protection
from throttlectl.account.model import Account
from throttlectl.aws.invokers import LATEST
from throttlectl.aws.metrics import lambda_metric
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.common.errors import Failure
from throttlectl.common.text import count, listing

_METRICS = ("AsyncEventsDropped", "DeadLetterErrors", "DestinationDeliveryFailures")
_LAG = "CloudWatch may not show the last 3 minutes yet."
# CloudWatch keeps minutes for 15 days, and hours for much longer.
_BY_THE_MINUTE_SECONDS = 14 * 86400


def report_missed_events(account: Account, name: str, step: Step, thorough: bool) -> ChangeSet:
    """Notes alone, for a `step` that lifts a 0.

    Unless `thorough`, it looks no further if the metrics show no event.
    """
    part = ChangeSet("restore", name)
    stopped_for = math.ceil(time.time() - (step.in_force_since or time.time())) + 1
    wanted = tuple(lambda_metric(metric, "Sum", name) for metric in _METRICS)
    period = 60 if stopped_for < _BY_THE_MINUTE_SECONDS else 3600
    reading = account.series(wanted, stopped_for, period)
    if thorough:
        AsyncEvents(account, name).start_reading()
        account.function(name)
        account.async_settings(name)
    series = reading.outcome()
    if isinstance(series, Failure):
        text = f"Whether {name} missed asynchronous events is unknown. {series}"
        part.afterwards(text, step=step, tone="warning")
        return part
    # Lambda counts an event as dropped even if a queue or a destination then took it.
    missed, *failures = (round(sum(series[metric].values())) for metric in wanted)
    undelivered = sum(failures)
    if not (missed or undelivered or thorough):
        return part
    text, is_loss = _describe(account, name, missed, undelivered)
    if text:
        part.afterwards(text, step=step, tone="warning" if is_loss else "plain")
    return part


def _describe(account: Account, name: str, missed: int, undelivered: int) -> tuple[str, bool]:
    """The report, and whether it tells of a loss or a doubt."""
    events = AsyncEvents(account, name)
    invoked = list(events.senders().evidence)
    protections = [events.protection(qualifier) for qualifier in invoked or [LATEST]]
    is_kept = all(protection.keepers for protection in protections)
    if not (missed or undelivered or invoked or is_kept):
        return "", False
    if missed or undelivered:
        number = count(max(missed, undelivered), "asynchronous event")
        opening, subject = f"{name} missed {number} while it was stopped. {_LAG}", "They"
    else:
        opening = f"No missed event of {name} shows yet, but CloudWatch lags by up to 3 minutes."
        subject = "Any"
    if undelivered:
        return f"{opening} Lambda could not deliver {undelivered:,} of them, which are lost.", True
    return f"{opening} {_fate(subject, protections)}", not is_kept


def _fate(subject: str, protections: list[Protection]) -> str:
    keepers = listing(dict.fromkeys(arn for each in protections for arn in each.keepers))
    faults = listing(dict.fromkeys(fault for each in protections for fault in each.faults))
    doubts = [doubt for each in protections for doubt in each.doubts]
    if all(each.keepers for each in protections):
        return f"{subject} went to {keepers}. Lambda does not replay them: you must."
    if doubts:
        return f"Where they went could not be checked. {doubts[0]}"
    if keepers:
        return f"Some went to {keepers}, and the others were dropped."
    return f"{subject} were dropped, because {faults or 'it has no queue or destination for them'}."
