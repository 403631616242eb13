"""Plan one function's part of a kill.

The 0 waits for the checks that could show a loss, however slow they are. It waits for anything
else for two seconds at most: a lookup that takes longer becomes a follow-up, which the executor
finishes once the function is stopped.
"""

import time
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial

from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.aws import functions
from throttlectl.aws.errors import Missing
from throttlectl.changes.change_set import ACCEPT_LOSS, ChangeSet, FollowUp, Step
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.limits.brakes import guard
from throttlectl.limits.brakes.assessment import Assessment
from throttlectl.limits.brakes.brake import Brake
from throttlectl.limits.functions.reservations import confirmed_reservation
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.functions.survey import EAGER_FUNCTIONS
from throttlectl.limits.functions.unstoppable import explain_what_keeps_running, managed_instances
from throttlectl.limits.triggers.pausing import POLLING_A_STOPPED_FUNCTION, Pollers

# With more functions than this, only the calls that a stop needs come before it.
FEW_FUNCTIONS = 10


class StopPlanner:
    def __init__(
        self, account: Account, names: Sequence[str], waivers: frozenset[str], in_a_hurry: bool
    ) -> None:
        self._account = account
        self._names = frozenset(names)
        self._waivers = waivers
        self._is_few = len(self._names) <= FEW_FUNCTIONS
        self._lookups_end = time.monotonic() + LOOKUP_SECONDS if in_a_hurry else None
        self._mappings = Pollers(account, Account.triggers, "Triggers")
        self._pipes = Pollers(account, Account.pipes, "Pipes")

    def reservation(self, name: str) -> int | None:
        """Either of two calls gives it. GetFunction allows many more a second."""
        account = self._account
        if len(self._names) <= EAGER_FUNCTIONS:
            reserved = account.reservation(name).outcome_within(self._seconds_left())
            if isinstance(reserved, Missing):
                raise reserved
            if not isinstance(reserved, Failure):
                return confirmed_reservation(account, name, self._seconds_left())
        described = account.function(name).outcome()
        if isinstance(described, Missing):
            raise described
        if isinstance(described, Failure):
            return account.reservation(name).get()
        return described[1]

    def plan(self, name: str) -> ChangeSet:
        part = ChangeSet("kill", name, waivers=self._waivers)
        reserved = attempt(self.reservation, name)
        if reserved == 0:
            # Nothing will be written, so no read-back would show up a read that was stale.
            read_again = partial(functions.get_reservation, self._account.aws, name)
            if attempt(read_again) != 0:
                # That read may be the stale one, so one more decides.
                reserved = attempt(read_again)
        if isinstance(reserved, Missing):
            part.note(f"{name} is listed in the group, but no longer exists.")
            return part
        if isinstance(reserved, Failure):
            raise Failure(f"{name} was left running. {reserved}")
        stop = part.add(Reservation(name), reserved, 0, overwrites=True)
        part.if_not_applied(stop, f"Not known to be stopped: {name}.")
        self._check_and_pause(name, stop, part)
        if stop:
            afresh = partial(self._clear_provisioned_afresh, name)
            part.follow_ups.append(FollowUp(name, afresh, only_if_blocked=True))
        part.put_in_order()
        return part

    def _check_and_pause(self, name: str, stop: Step | None, part: ChangeSet) -> None:
        """`stop` is None if the function is at 0 already, and then there is no hurry."""
        account = self._account
        for pollers in (self._mappings, self._pipes):
            pollers.start_confirming(name, only_if_off=not self._is_few)
        checks_loss = stop is not None and ACCEPT_LOSS not in self._waivers
        provisioned = account.provisioned(name) if self._is_few and stop else None
        explain = partial(explain_what_keeps_running, account, name, stop, self._is_few)
        remarks = [spawn(explain)] if self._is_few or not stop else []

        if checks_loss:
            described = account.function(name).outcome()
            self._assess(name, part)
            if isinstance(described, Failure) and not part.hazards:
                guard.report(account, Brake(name, cap=0), Assessment(doubts=[described]), part)
        else:
            described = account.function(name).outcome_within(self._seconds_left())
            if self._is_few:
                remarks.append(spawn(self._tell_losses, name, stop))
        if not isinstance(described, Failure) and described[0].managed_instances:
            raise managed_instances(account.aws, name)

        def patience() -> float | None:
            return self._seconds_left() if stop and self._lookups_end else None

        for pollers in (self._mappings, self._pipes):
            if pollers.are_listed_within(patience()):
                part.extend(pollers.plan_pauses(name))
            else:
                harm = f"a trigger or pipe may still be polling. {POLLING_A_STOPPED_FUNCTION}"
                pauses = partial(pollers.plan_pauses, name)
                part.follow_up(name, pauses, if_unfinished=f"{harm} Run the kill again.")
                if pollers is self._mappings:
                    part.warn(
                        "AWS is slow to list triggers. They will be paused as soon as it has."
                    )
        if provisioned:
            part.extend(_clear_provisioned(name, provisioned.outcome_within(self._seconds_left())))
        wait(remarks, patience())
        for remark in remarks:
            if remark.done():
                part.extend(remark.result())
            else:
                part.follow_up(name, remark.result)
        if stop and not self._is_few:
            part.follow_up(name, explain)

    def _seconds_left(self) -> float:
        if self._lookups_end is None:
            return LOOKUP_SECONDS
        return max(0, self._lookups_end - time.monotonic())

    def _assess(self, name: str, part: ChangeSet) -> None:
        account, brake = self._account, Brake(name, cap=0, also_stopping=self._names)
        is_running = bool(part.steps)
        # The queues of the usual triggers are read while the list of pipes is still on its way.
        mappings = account.triggers().outcome()
        own = [] if isinstance(mappings, Failure) else [t for t in mappings if t.function == name]
        assessment = guard.assess(account, brake, own, is_running)
        if not self._pipes.are_listed_within(self._seconds_left()):
            part.follow_up(name, partial(self._tell_of_late_pipes, name))
        elif own_pipes := self._pipes.of(name):
            assessment = guard.assess(account, brake, own + own_pipes, is_running)
        if isinstance(mappings, Failure):
            assessment.doubts.append(mappings)
        guard.report(account, brake, assessment, part, needs_consent=is_running)

    def _tell_losses(self, name: str, stop: Step | None) -> ChangeSet:
        """No consent is needed, but the operator should still learn what waits and until when."""
        told = ChangeSet("kill", name, steps=[stop] if stop else [], waivers=self._waivers)
        self._assess(name, told)
        told.steps = []
        return told

    def _tell_of_late_pipes(self, name: str) -> ChangeSet:
        """The function is stopped by now, so what waits behind them is told, not asked about."""
        part, own = ChangeSet("kill", name), self._pipes.of(name)
        brake = Brake(name, maximums={pipe.uuid: 0 for pipe in own})
        assessment = guard.assess(self._account, brake, own)
        guard.report(self._account, brake, assessment, part, needs_consent=False)
        return part

    def _clear_provisioned_afresh(self, name: str) -> ChangeSet:
        listed = attempt(functions.list_provisioning, self._account.aws, name)
        return ChangeSet("kill", name, steps=_clear_provisioned(name, listed).steps)


def _clear_provisioned(
    name: str, provisioned: dict[str, functions.Provisioning] | Failure
) -> ChangeSet:
    part = ChangeSet("kill", name)
    if isinstance(provisioned, Failure) or not provisioned:
        return part
    for qualifier, each in provisioned.items():
        setting = Provisioned(name, qualifier)
        part.add(setting, each.requested, None, mode=Mode.IF_BLOCKED, overwrites=True)
    part.note(
        f"The provisioned concurrency of {name} is removed only if AWS refuses 0 because "
        "of it. Restore brings it back."
    )
    return part
