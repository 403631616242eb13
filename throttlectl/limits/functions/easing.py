"""`restore --to`: come back part of the way.

It is an ordinary change on top of the kill, so that the kill stays on record. Each step also
carries the value from before the kill, in case someone closes the kill at the same moment.
"""

from dataclasses import replace
from typing import Any

from throttlectl.aws import triggers
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.changes.change_set import ChangeSet, Easing, Step
from throttlectl.changes.live import FEW_SETTINGS
from throttlectl.changes.setting import Mode, Setting
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.parallel import attempt
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.triggers.confirming import confirmed_triggers
from throttlectl.limits.triggers.planning import fit_within, unfitted
from throttlectl.limits.triggers.settings import TriggerCap, TriggerSwitch


def plan_easing(aws: Aws, full: ChangeSet, cap: int) -> ChangeSet:
    """`full` is the whole restore, which is returned as it is if `cap` holds nothing back."""
    reservations = [step for step in full.steps if isinstance(step.setting, Reservation)]
    for step in reservations:
        if step.after is not None and cap > step.after:
            raise UsageError(
                f"--to {cap} is above the {step.after} that {step.lane} had. Restore without --to, "
                "then raise it with `throttlectl concurrency set`."
            )
    names = list(dict.fromkeys(step.lane for step in full.steps))
    capped = {step.lane for step in reservations}
    if capped == set(names) and all(step.after == cap for step in reservations):
        return full

    subject = f"{full.subject} --to {cap}"
    change_set = replace(full, subject=subject, steps=[], stop=True, undoes=[], also_closes=[])
    listed = attempt(triggers.list_triggers, aws)
    if isinstance(listed, Failure):
        change_set.problems.append(unfitted(listed))
        listed = []
    for name in names:
        if name not in capped:
            change_set.warn(
                f"The reservation of {name} is no longer the kill's, so --to only fits its queues."
            )
        reversals = {step.setting: step for step in full.steps if step.lane == name}
        own = [trigger for trigger in listed if trigger.function == name]
        if len(names) <= FEW_SETTINGS:
            own = confirmed_triggers(aws, own)
        _ease_function(name, reversals, own, cap, change_set)
    return change_set


def _ease_function(
    name: str,
    reversals: dict[Setting[Any], Step],
    own: list[Trigger],
    cap: int,
    change_set: ChangeSet,
) -> None:
    def add(setting: Setting[Any], before: Any, after: Any, mode: Mode = Mode.REQUIRED) -> None:
        reversal = reversals.get(setting)
        change_set.add(
            setting,
            before,
            after,
            mode=mode,
            restores=True,
            in_force_since=reversal.in_force_since if reversal else None,
            eases=Easing(reversal.undoes[-1], reversal.after) if reversal else None,
        )

    if reservation := reversals.get(Reservation(name)):
        add(reservation.setting, reservation.before, cap)

    provisioned = [step for step in reversals.values() if isinstance(step.setting, Provisioned)]
    if sum(step.after or 0 for step in provisioned) >= cap:
        change_set.note(f"The provisioned concurrency of {name} waits for the full restore.")
        provisioned = []
    for step in provisioned:
        add(step.setting, step.before, step.after, step.mode)

    as_restored = [_as_restored(trigger, reversals) for trigger in own]
    lowered = fit_within(cap, as_restored, change_set)
    for live, restored in zip(own, as_restored, strict=True):
        maximum = lowered.get(live.uuid, restored.max_concurrency)
        add(TriggerCap.of(live), live.max_concurrency, maximum)

    for step in reversals.values():
        if isinstance(step.setting, TriggerSwitch):
            add(step.setting, step.before, step.after, Mode.OPTIONAL)


def _as_restored(trigger: Trigger, reversals: dict[Setting[Any], Step]) -> Trigger:
    if TriggerSwitch.of(trigger) in reversals:
        trigger = replace(trigger, state="Enabled")
    if maximum := reversals.get(TriggerCap.of(trigger)):
        trigger = replace(trigger, max_concurrency=maximum.after)
    return trigger
