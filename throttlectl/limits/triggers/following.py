"""Queues' maximum concurrency follows their function's cap: down with it, and back up."""

from dataclasses import replace

from throttlectl.account.model import Account
from throttlectl.aws.triggers import MOST_MAX_CONCURRENCY, Trigger
from throttlectl.changes.change_set import ChangeSet
from throttlectl.changes.events import State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt
from throttlectl.limits.brakes.brake import is_lower
from throttlectl.limits.triggers.confirming import confirmed_triggers
from throttlectl.limits.triggers.planning import fit_within, unfitted
from throttlectl.limits.triggers.settings import TriggerCap

_COMMANDS_THAT_SET_A_CAP = ("concurrency set", "concurrency unset", "restore")
_RECENT_CHANGES = 200


def follow_cap(
    account: Account,
    change_log: ChangeLog,
    name: str,
    old_cap: int | None,
    cap: int | None,
    change_set: ChangeSet,
) -> None:
    listed = account.triggers().outcome()
    if isinstance(listed, Failure):
        if cap is None:
            change_set.warn(f"A trigger may still hold {name} back. {listed}")
        else:
            change_set.problems.append(unfitted(listed))
        return
    own = confirmed_triggers(account.aws, [t for t in listed if t.function == name])
    is_raised = is_lower(old_cap, cap)
    unfitted_own = own
    if is_raised and any(trigger.max_concurrency for trigger in own):
        # What cannot be read is not raised, and is named below.
        attempt(change_log.load, _RECENT_CHANGES)
        unfitted_own = [replace(t, max_concurrency=_before_any_cap(change_log, t)) for t in own]
    lowered = {} if cap is None else fit_within(cap, unfitted_own, change_set)
    for live, original in zip(own, unfitted_own, strict=True):
        setting = TriggerCap.of(live)
        maximum = lowered.get(live.uuid, original.max_concurrency)
        change_set.add(setting, live.max_concurrency, maximum, mode=Mode.OPTIONAL)
        if is_raised and live.uuid not in lowered and is_lower(maximum, cap):
            lifted = cap and min(cap, MOST_MAX_CONCURRENCY)
            change_set.warn(
                f"Trigger {setting.name} still drives at most {maximum} at once. To lift that:",
                setting.command(account.aws, lifted),
            )


def _before_any_cap(change_log: ChangeLog, trigger: Trigger) -> int | None:
    """Its maximum before the run of caps that led to the present one."""
    setting, maximum = TriggerCap.of(trigger), trigger.max_concurrency
    for entry in reversed(change_log.entries):
        if entry.step.setting == setting and (entry.is_open or entry.state is State.KEPT):
            if entry.step.after != maximum or entry.change.action not in _COMMANDS_THAT_SET_A_CAP:
                break
            maximum = entry.step.before
    return maximum
