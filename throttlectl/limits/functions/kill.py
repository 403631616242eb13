"""Plan a kill: pause the triggers, then reserve 0.

The 0 waits for the checks that could show a loss, however slow they are. It waits for anything
else for two seconds at most: a lookup that takes longer becomes a follow-up, which the executor
finishes once the function is stopped.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial

from throttlectl.account.fact import Fact
from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.aws import pipes
from throttlectl.aws.errors import Denied, Missing, ServerError, Throttled, Unreachable
from throttlectl.aws.triggers import Trigger
from throttlectl.changes.change_set import ACCEPT_LOSS, ChangeSet, FollowUp
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each, spawn
from throttlectl.common.text import listing
from throttlectl.limits.brakes import guard
from throttlectl.limits.brakes.assessment import Assessment
from throttlectl.limits.brakes.brake import Brake
from throttlectl.limits.functions.names import FunctionName, no_such_function
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.functions.survey import EAGER_FUNCTIONS
from throttlectl.limits.functions.unstoppable import (
    explain_what_keeps_running,
    managed_instances,
)
from throttlectl.limits.triggers.settings import switch_of

# With more functions than this, lookups that only explain are left until all are stopped.
_FEW_FUNCTIONS = 10
_LISTING_ATTEMPTS = 4
_POLLING_A_STOPPED_FUNCTION = (
    "While its function is at 0, a queue's messages use up their receives and can be "
    "dead-lettered unprocessed."
)

Listing = Callable[[Account], Fact[list[Trigger]]]


def plan_kill(
    account: Account,
    named: Sequence[FunctionName],
    names: Sequence[str],
    waivers: frozenset[str],
    in_a_hurry: bool,
) -> ChangeSet:
    """`names` includes `named`. Raises, before anything is written, unless those all exist."""
    change_set = ChangeSet("kill", listing(names), waivers=waivers, stop=True, urgent=True)
    planner = _Planner(account, names, waivers, in_a_hurry)
    reservations = dict(zip(names, each(planner.reservation, names), strict=True))
    if missing := [f.name for f in named if isinstance(reservations[f.name], Missing)]:
        raise no_such_function(account.aws, missing)
    for function in named:
        if function.qualifier:
            change_set.warn(
                f"A reservation covers every version and alias, so this stops all of "
                f"{function.name}, not only {function}."
            )
    found = {}
    for name, reserved in reservations.items():
        if isinstance(reserved, Missing):
            change_set.note(f"{name} is listed in the group, but no longer exists.")
        elif isinstance(reserved, Failure):
            change_set.problems.append(Failure(f"{name} was left running. {reserved}"))
        else:
            found[name] = reserved
    for part in each(lambda name: planner.plan(name, found[name]), found):
        if isinstance(part, Failure):
            change_set.problems.append(part)
        else:
            change_set.extend(part)
    change_set.afterwards(
        "The next Terraform apply may revive what you stopped. A CloudFormation, SAM, CDK or "
        "Serverless deploy usually does not."
    )
    return change_set


class _Planner:
    def __init__(
        self, account: Account, names: Sequence[str], waivers: frozenset[str], in_a_hurry: bool
    ) -> None:
        self._account = account
        self._names = frozenset(names)
        self._functions = len(names)
        self._waivers = waivers
        self._lookups_end = time.monotonic() + LOOKUP_SECONDS if in_a_hurry else None
        # Shared by all of the functions, so that a failed list is tried again only once over.
        self._mappings = spawn(_list_persistently, account, Account.triggers)
        self._pipes = spawn(_list_persistently, account, Account.pipes)

    def reservation(self, name: str) -> int | None:
        """Either of two calls gives it. GetFunction allows many more a second."""
        account = self._account
        if self._functions <= EAGER_FUNCTIONS:
            reserved = account.reservation(name).outcome_within(self._seconds_left())
            if isinstance(reserved, Missing):
                raise reserved
            if not isinstance(reserved, Failure):
                return reserved
        described = account.function(name).outcome()
        if isinstance(described, Missing):
            raise described
        if isinstance(described, Failure):
            return account.reservation(name).get()
        return described[1]

    def plan(self, name: str, reserved: int | None) -> ChangeSet:
        account = self._account
        part = ChangeSet("kill", name, waivers=self._waivers)
        is_running = reserved != 0
        checks_loss = is_running and ACCEPT_LOSS not in self._waivers
        is_few = self._functions <= _FEW_FUNCTIONS
        stop = part.add(Reservation(name), reserved, 0)

        lookups = [
            spawn(self._pauses, name, self._mappings, "Triggers"),
            spawn(self._pauses, name, self._pipes, "Pipes"),
        ]
        if is_few and is_running:
            lookups.append(spawn(_clear_provisioned, account, name))
        if is_few:
            lookups.append(spawn(explain_what_keeps_running, account, name, stop))
        else:
            part.follow_up(name, partial(explain_what_keeps_running, account, name, stop))

        if checks_loss:
            described = account.function(name).outcome()
            self._assess(name, is_running, part)
        else:
            described = account.function(name).outcome_within(self._seconds_left())
            if is_few:
                told = ChangeSet("kill", name, steps=list(part.steps), waivers=self._waivers)
                lookups.append(spawn(self._tell_losses, name, is_running, told))
        if not isinstance(described, Failure):
            if described[0].managed_instances:
                raise managed_instances(account.aws, name)
        elif checks_loss and not part.hazards:
            self._hold_for(name, described, part)

        # A function that is at 0 already has nothing to hurry for.
        wait(lookups, self._seconds_left() if is_running and self._lookups_end else None)
        if not lookups[0].done():
            part.warn("AWS is slow to list the triggers. They will be paused as soon as it has.")
        for lookup in lookups:
            if lookup.done():
                part.extend(lookup.result())
            else:
                part.follow_up(name, lookup.result)
        if stop:
            afresh = partial(_clear_provisioned, Account(account.aws), name)
            part.follow_ups.append(FollowUp(name, afresh, only_if_blocked=True))
        part.put_in_order()
        return part

    def _seconds_left(self) -> float:
        if self._lookups_end is None:
            return LOOKUP_SECONDS
        return max(0, self._lookups_end - time.monotonic())

    def _assess(self, name: str, is_running: bool, part: ChangeSet) -> None:
        account, brake = self._account, Brake(name, cap=0, also_stopping=self._names)
        mappings = account.triggers().outcome()
        own = [] if isinstance(mappings, Failure) else _of(name, mappings)
        # The queues of the usual triggers are read while the list of pipes is still on its way.
        assessment = guard.assess(account, brake, own, is_running)
        listed_pipes = account.pipes().outcome_within(self._seconds_left())
        if isinstance(listed_pipes, Failure):
            part.follow_up(name, partial(self._tell_of_late_pipes, name))
        elif own_pipes := _of(name, listed_pipes):
            assessment = guard.assess(account, brake, own + own_pipes, is_running)
        if isinstance(mappings, Failure):
            assessment.doubts.append(mappings)
        guard.report(account, brake, assessment, part, needs_consent=is_running)

    def _tell_losses(self, name: str, is_running: bool, told: ChangeSet) -> ChangeSet:
        """No consent is needed, but the operator should still learn what waits and until when."""
        self._assess(name, is_running, told)
        told.steps = []
        return told

    def _tell_of_late_pipes(self, name: str) -> ChangeSet:
        """The function is stopped by now, so what waits behind them is told, not asked about."""
        part, listed = ChangeSet("kill", name), self._pipes.result()
        own = [] if isinstance(listed, Failure) else _of(name, listed)
        brake = Brake(name, maximums={pipe.uuid: 0 for pipe in own})
        assessment = guard.assess(self._account, brake, own)
        guard.report(self._account, brake, assessment, part, needs_consent=False)
        return part

    def _hold_for(self, name: str, failure: Failure, part: ChangeSet) -> None:
        assessment = Assessment(doubts=[failure])
        guard.report(self._account, Brake(name, cap=0), assessment, part)

    def _pauses(self, name: str, listing_: Future[list[Trigger] | Failure], noun: str) -> ChangeSet:
        aws, part = self._account.aws, ChangeSet("kill", name)
        listed = listing_.result()
        if isinstance(listed, Failure):
            _report_unlisted(noun, listed, part)
            return part
        own = _of(name, listed)
        for trigger in own:
            if trigger.enabled is not False:
                switch = switch_of(trigger)
                step = part.add(switch, True, False, mode=Mode.HEAD_START)
                harm = _POLLING_A_STOPPED_FUNCTION
                if trigger.service != "sqs":
                    harm = "It keeps retrying its batch, which can run out of attempts or of age."
                part.if_not_applied(
                    step,
                    f"The {switch.label} of {name} may still be polling. {harm} To pause it:",
                    switch.command(aws, False),
                )
        if off := [switch_of(trigger).label for trigger in own if trigger.enabled is False]:
            part.note(
                f"Off already for {name}, and not resumed by this kill's restore: {listing(off)}."
            )
        return part


def _of(name: str, triggers: list[Trigger]) -> list[Trigger]:
    return [trigger for trigger in triggers if trigger.function == name]


def _list_persistently(account: Account, list_: Listing) -> list[Trigger] | Failure:
    """A trigger that is never listed is never paused, so a passing fault gets more tries."""
    listed = list_(account).outcome()
    for _ in range(_LISTING_ATTEMPTS - 1):
        if isinstance(listed, Throttled | ServerError | Unreachable):
            listed = list_(Account(account.aws)).outcome()
    return listed


def _report_unlisted(noun: str, error: Failure, part: ChangeSet) -> None:
    if noun == "Pipes" and pipes.is_off_limits(error):
        part.warn(f"Pipes were not checked, so any that feeds it keeps polling. {error}")
        return
    message = (
        f"{noun} could not be listed, so none is paused. {_POLLING_A_STOPPED_FUNCTION} {error}"
    )
    if isinstance(error, Denied):
        # A break-glass role can never list them. Its user has consented to what that risks.
        part.warn(message)
    else:
        part.problems.append(Failure(message))


def _clear_provisioned(account: Account, name: str) -> ChangeSet:
    part = ChangeSet("kill", name)
    provisioned = account.provisioned(name).outcome()
    if isinstance(provisioned, Failure) or not provisioned:
        return part
    for qualifier, each_one in provisioned.items():
        part.add(Provisioned(name, qualifier), each_one.requested, None, mode=Mode.IF_BLOCKED)
    part.note(
        f"The provisioned concurrency of {name} is removed only if AWS refuses 0 because "
        "of it. Restore brings it back."
    )
    return part
