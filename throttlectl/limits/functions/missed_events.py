"""What became of the asynchronous events that reached a function while it was stopped."""

import math
import time

from throttlectl.account.async_events import AsyncEvents
from throttlectl.account.model import Account
from throttlectl.aws.invokers import LATEST
from throttlectl.aws.metrics import lambda_metric
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.errors import Failure
from throttlectl.text import count, listing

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
    if missed or undelivered:
        qualifiers = list(events.senders().evidence) or [LATEST]
    else:
        settings = account.async_settings(name).outcome()
        qualifiers = [LATEST, *(() if isinstance(settings, Failure) else settings)]
    protections = [events.protection(qualifier) for qualifier in dict.fromkeys(qualifiers)]
    keepers = listing(dict.fromkeys(arn for each in protections for arn in each.keepers))
    faults = listing(dict.fromkeys(fault for each in protections for fault in each.faults))
    doubts = [doubt for each in protections for doubt in each.doubts]
    replay = "Lambda does not replay them: you must."

    if not (missed or undelivered):
        opening = f"CloudWatch shows no asynchronous event for {name} while it was stopped."
        if keepers:
            return f"{opening} {_LAG} Any went to {keepers}. {replay}", False
        if faults:
            return f"{opening} {_LAG} Any may be lost, because {faults}.", True
        return "", False
    arrived = count(max(missed, undelivered), "asynchronous event")
    opening = f"{name} missed {arrived} while it was stopped."
    if undelivered:
        fate = f"Lambda could not deliver {undelivered:,} to its queue or destination: lost."
    elif all(each.keepers for each in protections):
        return f"{opening} They went to {keepers}. {replay} {_LAG}", False
    elif doubts:
        fate = f"Where they went could not be checked. {doubts[0]}"
    elif keepers:
        fate = f"Some went to {keepers}, and the others were dropped."
    else:
        fate = (
            f"Lambda dropped them, because {faults or 'it has no queue or destination for them'}."
        )
    return f"{opening} {fate} {_LAG}", True
