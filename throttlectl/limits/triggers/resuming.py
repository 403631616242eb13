"""What to know before a paused trigger polls again, or a function gets more room."""

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import wait
from functools import partial

from throttlectl.account.backlog import Backlog, read_backlog
from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.aws.triggers import Trigger
from throttlectl.changes.change_set import ACCEPT_LOSS, ChangeSet, Hazard, Step
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.common.text import count, span

# SQS deletes a message as it expires, so the oldest that is left is just short of the retention.
_NEARLY_EXPIRED = 0.98
# In a larger change, the backlogs are told afterwards, so that reading them holds nothing up.
_FEW_STEPS = 30
_WIDENING_KINDS = ("functions.reserved", "triggers.max-concurrency")


def review_resuming(
    account: Account, trigger: Trigger, invoked: Sequence[str], step: Step, change_set: ChangeSet
) -> None:
    """Show the backlog about to be released, and guard a queue against a stopped function."""
    finish = _start_telling(partial(_describe_backlog, account, trigger, step), step, change_set)
    if trigger.service == "sqs":
        for function in invoked:
            _guard_against_stopped(account, trigger, function, step, change_set)
    finish()


def review_widening(account: Account, step: Step, change_set: ChangeSet) -> None:
    """For a step that raises a cap or a maximum: show what waits for the new room."""
    widening = [
        other
        for other in change_set.steps
        if other.lane == step.lane and other.setting.kind in _WIDENING_KINDS
    ]
    # One step speaks for the function. A large change spares itself the calls.
    if step.restores and step in widening[:1] and len(change_set.steps) <= _FEW_STEPS:
        resumed = {getattr(s.setting, "uuid", None) for s in change_set.steps if s.after is True}
        _start_telling(partial(_describe_waiting, account, step, resumed), step, change_set)()


def _start_telling(
    describe: Callable[[], ChangeSet], step: Step, change_set: ChangeSet
) -> Callable[[], None]:
    """Gives what to call last: it adds the answer to the preview or, if slow, to the ending."""
    describing = spawn(describe) if len(change_set.steps) <= _FEW_STEPS else None

    def finish() -> None:
        if describing is None:
            change_set.follow_up(step.lane, describe)
        elif wait([describing], LOOKUP_SECONDS).done:
            change_set.extend(describing.result())
        else:
            change_set.follow_up(step.lane, describing.result)

    return finish


def _describe_waiting(account: Account, step: Step, resumed: Collection[object]) -> ChangeSet:
    # A kill loads this module too, and every import delays it.
    from throttlectl.account.backlogs import function_backlogs

    part = ChangeSet("restore", step.lane)
    found = function_backlogs(account, step.lane).get()
    for lag in found.lags:
        is_told_already = lag.trigger is not None and lag.trigger.uuid in resumed
        if not is_told_already and (lag.trigger or lag.is_behind):
            part.note(lag.in_words(), tone="warning" if lag.is_expiring else "plain")
    if found.unread and not resumed:
        part.warn(f"What waits for {step.lane} is unknown. {found.unread[0][1]}")
    return part


def _describe_backlog(account: Account, trigger: Trigger, step: Step) -> ChangeSet:
    part = ChangeSet("trigger resume", step.lane)
    backlog = attempt(read_backlog, account, trigger, is_reading=False)
    if isinstance(backlog, Failure):
        part.warn(f"The backlog of {trigger.source} is unknown. {backlog}")
    elif backlog:
        age = backlog.oldest_seconds
        if backlog.waiting is not None:
            messages = count(backlog.waiting, "message")
            text = f"Queue {trigger.source} will release about {messages} to {step.lane}."
            part.note(f"{text} The oldest is {span(age)} old." if age else text)
        elif age:
            part.note(f"{step.lane} is up to {span(age)} behind on stream {trigger.source}.")
        if _may_have_expired(backlog, step.in_force_since):
            part.warn(
                f"{trigger.source} keeps what is unread for only {span(backlog.lifetime)}, so "
                "some may have expired while it was paused. AWS does not count those."
            )
    return part


def _may_have_expired(backlog: Backlog, paused_at: float | None) -> bool:
    paused_for = time.time() - paused_at if paused_at else 0
    return max(paused_for, backlog.oldest_seconds or 0) >= backlog.lifetime * _NEARLY_EXPIRED


def _guard_against_stopped(
    account: Account, trigger: Trigger, function: str, step: Step, change_set: ChangeSet
) -> None:
    gets_capacity = any(
        other.setting.kind == "functions.reserved" and other.lane == function and other.after != 0
        for other in change_set.steps
    )
    if gets_capacity:
        return
    reserved = account.reservation(function).outcome()
    if isinstance(reserved, Failure):
        state = f"Whether {function} is stopped is unknown. {reserved} If it is,"
    elif reserved == 0:
        state = f"{function} is stopped, so"
    else:
        return
    change_set.hold(
        Hazard(
            step.lane,
            f"{state} messages from {trigger.source} would use up their receives and could be "
            "dead-lettered unprocessed. Give it capacity first:",
            f"Resume {trigger.source} all the same?",
            ACCEPT_LOSS,
            (account.aws.command("concurrency show", function),),
        )
    )
