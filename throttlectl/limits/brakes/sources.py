"""What a brake does to the queues and streams that feed a function."""

from throttlectl.account.backlog import Backlog, read_backlog
from throttlectl.account.load import Load
from throttlectl.account.model import Account
from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure, Note
from throttlectl.common.parallel import each
from throttlectl.common.text import count, span
from throttlectl.limits.brakes.assessment import (
    ADVICE_WITHIN_SECONDS,
    CONSENT_WITHIN_SECONDS,
    Assessment,
    deadline,
)
from throttlectl.limits.brakes.brake import Brake, seconds_until_slowed_loss
from throttlectl.limits.brakes.more_time import more_time


def assess_sources(
    account: Account,
    brake: Brake,
    triggers: list[Trigger],
    load: Load | None,
    is_running: bool,
    assessment: Assessment,
) -> None:
    """`load` may be None if the brake halts every one of `triggers`."""
    backlogs = each(lambda trigger: read_backlog(account, trigger, is_running), triggers)
    for trigger, backlog in zip(triggers, backlogs, strict=True):
        if isinstance(backlog, Failure):
            _report_failed_check(account.aws, trigger, backlog, assessment)
        elif load is None or brake.halts(trigger.uuid):
            if backlog:
                _report_expiry(account.aws, backlog, backlog.seconds_left, assessment)
            else:
                assessment.notes.append(_unknown_retention(trigger))
        elif not backlog:
            if brake.share_served(load) < 1:
                assessment.notes.append(_unknown_retention(trigger))
        elif (seconds := seconds_until_slowed_loss(brake, load, backlog)) is not None:
            text = f"{brake.function} would not keep up with {trigger.source}."
            assessment.notes.append(Note(text, tone="warning"))
            _report_expiry(account.aws, backlog, seconds, assessment)


def _report_failed_check(
    aws: Aws, trigger: Trigger, failure: Failure, assessment: Assessment
) -> None:
    # SQS says that a queue does not exist to an outsider who may not see it.
    if isinstance(failure, Denied | Missing) and trigger.source_account != aws.account:
        # No policy of ours can grant this, so it must not hold up every kill.
        text = (
            f"{trigger.source} is in account {trigger.source_account}, which does not let this "
            "role see it. What waits there, and when that expires, was not checked."
        )
        assessment.notes.append(Note(text, tone="warning"))
    elif isinstance(failure, Missing):
        assessment.notes.append(Note(f"{trigger.source} no longer exists, so nothing waits there."))
    else:
        assessment.doubts.append(Failure(f"What waits in {trigger.source} is unknown. {failure}"))


def _unknown_retention(trigger: Trigger) -> Note:
    return Note(
        f"Unread records in {trigger.name} expire when its own retention passes. "
        "AWS does not report how long that is.",
        tone="warning",
    )


def _report_expiry(aws: Aws, backlog: Backlog, seconds: float, assessment: Assessment) -> None:
    trigger = backlog.trigger
    is_queue = trigger.service == "sqs"
    state = _describe_queue(backlog) if is_queue else _describe_stream(backlog)
    items = "Messages" if is_queue else "Unread records"
    if is_queue and not backlog.waiting and backlog.oldest_seconds == 0:
        items = "New messages"
    if seconds < 1:
        when = "are expiring now"
    elif backlog.oldest_seconds is None:
        when = f"start to expire by {deadline(seconds)}, or sooner"
    else:
        when = f"start to expire at {deadline(seconds)}"
    if seconds > ADVICE_WITHIN_SECONDS:
        assessment.notes.append(Note(f"{state} {items} {when}."))
        return
    advice, commands = _how_to_buy_time(aws, backlog)
    assessment.notes.append(Note(f"{state} {items} {when}. {advice}", commands, "warning"))
    if seconds <= CONSENT_WITHIN_SECONDS:
        soon = f"start to expire within {span(seconds)}" if seconds >= 1 else when
        assessment.losses.append(f"{items} in {trigger.source} {soon}.")


def _describe_queue(backlog: Backlog) -> str:
    keeps = f"Queue {backlog.trigger.source} keeps messages for {span(backlog.retention)}"
    if not backlog.waiting and backlog.oldest_seconds == 0:
        return f"{keeps}, and is empty."
    holds = f"{keeps}, and holds about {count(backlog.waiting or 0, 'message')}"
    if backlog.oldest_seconds is None:
        return f"{holds} of unknown age."
    return f"{holds}. The oldest is {span(backlog.oldest_seconds)} old."


def _describe_stream(backlog: Backlog) -> str:
    trigger = backlog.trigger
    last = f"Records in stream {trigger.source} last {span(backlog.lifetime)}"
    if backlog.oldest_seconds is None:
        return f"{last}, and it is unknown how far behind {trigger.function} is."
    return f"{last}, and {trigger.function} is {span(backlog.oldest_seconds)} behind."


def _how_to_buy_time(aws: Aws, backlog: Backlog) -> tuple[str, tuple[str, ...]]:
    way = more_time(aws, backlog.trigger, backlog.retention, backlog.lifetime)
    if way.words is None:
        return f"{way.advice}.", ()
    return f"{way.advice}:", (aws.aws_cli_command(way.words, **way.options),)
