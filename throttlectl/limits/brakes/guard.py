"""Check a brake, and hold it back for consent if it would lose data."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

from throttlectl.account.load import read_load
from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.account.own_triggers import own_triggers
from throttlectl.aws import pipes
from throttlectl.aws.errors import AwsError
from throttlectl.aws.triggers import Trigger
from throttlectl.changes.change_set import ACCEPT_LOSS, ChangeSet, Hazard, Step
from throttlectl.changes.setting import Setting
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn
from throttlectl.common.text import span
from throttlectl.limits.brakes.assessment import Assessment
from throttlectl.limits.brakes.brake import Brake
from throttlectl.limits.brakes.events import assess_slowed_events, assess_stopped_events
from throttlectl.limits.brakes.sources import assess_sources

V = TypeVar("V")


@dataclass(frozen=True)
class BrakingSetting(Setting[V]):
    """A setting that can stop or slow a function."""

    @abstractmethod
    def brake(self, step: Step) -> Brake | None:
        """None if the step lets more work through, not less."""

    def tightens(self, step: Step) -> bool:
        return self.brake(step) is not None

    def guard_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        """A function's steps brake it together, so the first of them is checked for all."""
        braking = [each for each, _ in _brakes(change_set, self.lane)]
        if braking and step is braking[0] and not step.restores:
            guard_steps(account, change_set, self.lane)


def guard_steps(account: Account, change_set: ChangeSet, function: str) -> None:
    """Guard the change set's steps on this function, if together they amount to a brake."""
    if brakes := [brake for _, brake in _brakes(change_set, function)]:
        brake = reduce(Brake.joined_with, brakes)
        if brake.cap is None:
            account.reservation(function)
        found = own_triggers(account, function, in_a_hurry=True)
        assessment = assess(account, brake, found.triggers)
        if found.failure:
            assessment.doubts.append(found.failure)
        if found.pipes_failure and brake.cap is not None:
            failure = found.pipes_failure
            if isinstance(failure, AwsError) and not pipes.is_off_limits(failure):
                assessment.doubts.append(failure)
            else:
                change_set.warn(f"Pipes were not checked. {failure}")
        # Holding a trigger back from a function that is stopped only protects its messages.
        is_harmless = brake.cap is None and account.reservation(function).outcome() == 0
        report(account, brake, assessment, change_set, needs_consent=not is_harmless)


def assess(
    account: Account, brake: Brake, triggers: list[Trigger], is_running: bool = True
) -> Assessment:
    """`triggers` are all of the function's own, as they are before the brake."""
    assessment, name = Assessment(), brake.function
    reading = [trigger for trigger in triggers if trigger.enabled is not False]
    braked = [t for t in reading if brake.cap is not None or t.uuid in brake.maximums]
    if brake.cap == 0:
        checking_events = spawn(assess_stopped_events, account, brake, assessment)
        assess_sources(account, brake, braked, None, is_running, assessment)
        checking_events.result()
    elif brake.cap is None and all(brake.halts(trigger.uuid) for trigger in braked):
        assess_sources(account, brake, braked, None, is_running, assessment)
    else:
        try:
            load = read_load(account, name, reading)
        except Failure as failure:
            assessment.doubts.append(Failure(f"Whether it would keep up is unknown. {failure}"))
        else:
            assess_sources(account, brake, braked, load, is_running, assessment)
            assess_slowed_events(account, brake, load, assessment)
    return assessment


def report(
    account: Account,
    brake: Brake,
    assessment: Assessment,
    change_set: ChangeSet,
    needs_consent: bool = True,
) -> None:
    name = brake.function
    for note in assessment.notes:
        change_set.note(note.text, *note.commands, tone=note.tone)
    stop = next((s for s, each in _brakes(change_set, name) if each.cap == 0), None)
    for note in assessment.afterwords:
        if stop:
            change_set.afterwards(note.text, step=stop, tone=note.tone)
        else:
            change_set.note(note.text, tone=note.tone)
    if not (assessment.losses or assessment.doubts):
        return
    action, imperative = _wording(brake)
    reasons = " ".join(dict.fromkeys([*assessment.losses, *map(str, assessment.doubts)]))
    if assessment.losses:
        message = f"{action} loses data. {reasons}"
        question = f"{imperative} and accept the loss?"
    else:
        message = f"{action} may lose events or messages, because a check failed. {reasons}"
        question = f"{imperative} and accept any loss?"
    if not needs_consent:
        for doubt in assessment.doubts:
            change_set.warn(str(doubt))
    elif ACCEPT_LOSS in change_set.waivers:
        change_set.warn(message)
    elif assessment.event_lifetime and _cap_of_one_fits(account, name):
        lifetime = span(assessment.event_lifetime)
        message += f" A cap of 1 slows it instead, and events then wait for up to {lifetime}:"
        gentler = account.aws.command("concurrency set", name, 1)
        change_set.hold(Hazard(name, message, question, ACCEPT_LOSS, (gentler,)))
    else:
        change_set.hold(Hazard(name, message, question, ACCEPT_LOSS))


def _brakes(change_set: ChangeSet, function: str) -> list[tuple[Step, Brake]]:
    found = []
    for step in change_set.steps:
        if isinstance(step.setting, BrakingSetting) and step.lane == function:
            brake = step.setting.brake(step)
            if brake:
                found.append((step, brake))
    return found


def _wording(brake: Brake) -> tuple[str, str]:
    """The brake as the subject of a sentence, and as an order."""
    name = brake.function
    if brake.cap == 0:
        return f"Stopping {name}", f"Stop {name}"
    if brake.cap is not None:
        return f"Capping {name} at {brake.cap}", f"Cap {name}"
    if any(brake.maximums.values()):
        return f"Slowing the triggers of {name}", f"Slow the triggers of {name}"
    return f"Pausing the triggers of {name}", f"Pause the triggers of {name}"


def _cap_of_one_fits(account: Account, name: str) -> bool:
    facts = account.function(name), account.provisioned(name), account.pool()
    described = facts[0].outcome()
    provisioned = facts[1].outcome_within(LOOKUP_SECONDS / 2)
    if isinstance(described, Failure) or isinstance(provisioned, Failure):
        return False
    reserved = described[1]
    if reserved == 1 or sum(each.requested for each in provisioned.values()) > 1:
        return False
    if reserved:
        return True
    pool = facts[2].outcome_within(LOOKUP_SECONDS / 2)
    return not isinstance(pool, Failure) and pool.reservable > 0
