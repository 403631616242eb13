"""Change sets for triggers."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account.function_names import FunctionName, explaining_absence
from throttlectl.account.model import Account
from throttlectl.account.own_triggers import OwnTriggers, own_triggers
from throttlectl.aws import pipes
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY, MOST_MAX_CONCURRENCY, Trigger
from throttlectl.changes.change_set import ChangeSet
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.common.text import listing
from throttlectl.limits.brakes.guard import guard_steps
from throttlectl.limits.triggers.confirming import confirmed_triggers
from throttlectl.limits.triggers.settings import TriggerCap, switch_of


def triggers_of(
    account: Account, function: FunctionName | None, source: str | None = None
) -> OwnTriggers:
    """With a qualifier, only those bound to it. `source` is a name, an ARN or a trigger's id."""
    name = function.name if function else None
    own = own_triggers(account, name, in_a_hurry=function is not None)
    if own.pipes_failure and not any(source is None or t.is_known_as(source) for t in own.triggers):
        # Only a pipe can be what is meant, so there is nothing to go ahead with.
        own = own_triggers(account, name)
    if own.failure:
        raise own.failure
    if function is None:
        return own
    found = [t for t in own.triggers if function.qualifier in (None, t.qualifier)]
    if not found:
        with explaining_absence(account.aws, function.name):
            account.reservation(function.name).get()
    chosen = [trigger for trigger in found if source is None or trigger.is_known_as(source)]
    if source is not None and not chosen:
        others = listing(trigger.name for trigger in found) or "none"
        raise NotFound(f"{function} has no trigger {source}. It has: {others}.")
    return replace(own, triggers=chosen)


def plan_pause(
    account: Account, function: FunctionName, source: str | None, waivers: frozenset[str]
) -> ChangeSet:
    change_set = ChangeSet("trigger pause", str(function), waivers=waivers)
    for trigger in _at_least_one(account, function, source, change_set):
        may_be_polling = trigger.enabled is not False
        change_set.add(switch_of(trigger), may_be_polling, False, mode=Mode.OPTIONAL)
    guard_steps(account, change_set, function.name)
    return change_set


def plan_resume(
    change_log: ChangeLog, function: FunctionName, source: str | None, waivers: frozenset[str]
) -> ChangeSet:
    aws, account = change_log.aws, Account(change_log.aws)
    change_set = ChangeSet("trigger resume", str(function), waivers=waivers)
    loading = spawn(attempt, change_log.load)
    switches = {switch_of(t): t for t in _at_least_one(account, function, source, change_set)}
    paused = [switch for switch, trigger in switches.items() if not trigger.enabled]
    doubts = [loaded] if isinstance(loaded := loading.result(), Failure) else change_log.problems
    on_record = {e.step.setting for e in change_log.entries if e.is_open and e.step.after is False}
    if not source and on_record & switches.keys():
        chosen = [switch for switch in paused if switch in on_record]
    elif not source and doubts and len(paused) > 1:
        raise Failure(
            f"Some of these may be off on purpose. {doubts[0]} Resume them one by one:",
            *(switch.command(aws, True) for switch in paused),
        )
    else:
        chosen = paused
    for switch in switches:
        if switch in chosen:
            change_set.add(switch, False, True, mode=Mode.OPTIONAL)
        elif switch not in paused:
            change_set.add(switch, True, True)
        else:
            change_set.note(
                f"Trigger {switch.name} stays off, as it was before. To resume it too:",
                switch.command(aws, True),
            )
    steps = dict(zip(chosen, change_set.steps, strict=True))
    each(lambda switch: switch.review_resuming(account, steps[switch], change_set), chosen)
    return change_set


def plan_max_concurrency(
    account: Account,
    function: FunctionName,
    source: str | None,
    maximum: int | None,
    waivers: frozenset[str],
) -> ChangeSet:
    action = "trigger unset" if maximum is None else "trigger set"
    change_set = ChangeSet(action, str(function), waivers=waivers)
    reservation = account.reservation(function.name)
    # A pipe has no maximum concurrency, so it does not matter here if they cannot be listed.
    found = _at_least_one(account, function, source, ChangeSet(action, str(function)))
    queues = [trigger for trigger in found if trigger.service == "sqs" and not trigger.is_pipe]
    if not queues:
        raise Failure(
            f"Only SQS triggers have a maximum concurrency. To cap {function.name} itself, "
            "use `throttlectl concurrency set`."
        )
    for trigger in queues:
        if trigger.provisioned_pollers and maximum is not None:
            change_set.problems.append(Failure(_has_pollers(trigger)))
        else:
            setting = TriggerCap.of(trigger)
            change_set.add(setting, trigger.max_concurrency, maximum, mode=Mode.OPTIONAL)
    cap = reservation.outcome()
    if isinstance(cap, int) and (maximum is None or maximum * len(queues) > cap):
        change_set.warn(
            f"This lets the queues ask for more than {function.name}'s reservation of {cap}. "
            "Throttled messages use up their receives, and can be dead-lettered."
        )
    guard_steps(account, change_set, function.name)
    return change_set


def fit_within(cap: int, found: Sequence[Trigger], change_set: ChangeSet) -> dict[str, int]:
    """Lower maximums, by trigger id, at which the enabled queues together stay within `cap`.

    They share it evenly, except that one that already asks for less leaves the rest to others.
    """
    queues = [trigger for trigger in found if trigger.service == "sqs"]
    for trigger in queues:
        if trigger.provisioned_pollers and trigger.enabled is not False:
            change_set.warn(_has_pollers(trigger))
    polling = [t for t in queues if t.enabled is not False and not t.provisioned_pollers]
    polling.sort(key=lambda trigger: trigger.max_concurrency or MOST_MAX_CONCURRENCY + 1)
    shares = {trigger.uuid: cap for trigger in queues if trigger.max_concurrency}
    left = cap
    for position, trigger in enumerate(polling):
        shares[trigger.uuid] = share = left // (len(polling) - position)
        left -= max(LEAST_MAX_CONCURRENCY, min(share, trigger.max_concurrency or share))
    if left < 0:
        change_set.warn(
            f"A trigger's maximum concurrency cannot go below {LEAST_MAX_CONCURRENCY}, so at a "
            f"cap of {cap} some messages will be throttled. Each throttle uses up a receive, so "
            "a message can reach the queue's dead-letter queue unprocessed."
        )
    return {
        trigger.uuid: lowered
        for trigger in queues
        if trigger.uuid in shares
        and (lowered := max(LEAST_MAX_CONCURRENCY, shares[trigger.uuid]))
        < (trigger.max_concurrency or MOST_MAX_CONCURRENCY + 1)
    }


def unfitted(cause: Failure) -> Failure:
    return Failure(f"Triggers could not be listed, so none is fitted to the cap. {cause}")


def _at_least_one(
    account: Account, function: FunctionName, source: str | None, change_set: ChangeSet
) -> list[Trigger]:
    found = triggers_of(account, function, source)
    unchecked = f" Pipes were not checked. {found.pipes_failure}" if found.pipes_failure else ""
    if not found.triggers:
        raise NotFound(
            f"{function} has no queue or stream trigger.{unchecked} See what does:",
            account.aws.command("trigger list"),
        )
    if unchecked and source is None:
        if found.pipes_failure and pipes.is_off_limits(found.pipes_failure):
            change_set.warn(unchecked.strip())
        else:
            change_set.problems.append(Failure(f"{unchecked.strip()} Run this again."))
    return confirmed_triggers(account.aws, found.triggers)


def _has_pollers(trigger: Trigger) -> str:
    return (
        f"Trigger {trigger.source} uses provisioned pollers, which rule out a maximum "
        "concurrency, so it is left as it is."
    )
