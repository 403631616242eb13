"""Phrases that several rules share."""

from throttlectl.aws.triggers import Trigger
from throttlectl.changes.records import Change
from throttlectl.common.text import moment, span


def who_when_why(change: Change, now: float) -> str:
    reason = f'the reason "{change.reason}"' if change.reason else "no reason"
    return (
        f"{change.who} ran `{change.title}` ({change.id}) {span(now - change.at)} ago, "
        f"at {moment(change.at)}, and gave {reason}."
    )


def subject_of(trigger: Trigger) -> str:
    return f"{trigger.function}/{trigger.source}"
