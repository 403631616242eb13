"""Pausing everything that polls for a function, as part of a kill."""

from collections.abc import Callable
from concurrent.futures import Future, wait

from throttlectl.account.fact import Fact
from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.aws import pipes
from throttlectl.aws.errors import Denied, ServerError, Throttled, Unreachable
from throttlectl.aws.triggers import Trigger
from throttlectl.changes.change_set import ChangeSet
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn
from throttlectl.common.text import listing
from throttlectl.common.waiting import waiting_for
from throttlectl.limits.triggers.confirming import confirmed_triggers
from throttlectl.limits.triggers.settings import switch_of

POLLING_A_STOPPED_FUNCTION = (
    "While its function is at 0, a queue's messages use up their receives and can be "
    "dead-lettered unprocessed."
)
_RETRYING_A_STREAM = "It keeps retrying its batch, which can run out of attempts or of age."
_LISTING_ATTEMPTS = 4
_CONFIRMING_SECONDS = 0.5


class Pollers:
    """The region's triggers, or its pipes. One list serves all of a kill's functions."""

    def __init__(
        self, account: Account, list_: Callable[[Account], Fact[list[Trigger]]], noun: str
    ) -> None:
        self._aws = account.aws
        self._list = list_
        self._noun = noun
        self._first_try = list_(account)
        self._listing = spawn(self._list_persistently)
        self._confirming: dict[str, Future[list[Trigger]]] = {}

    def are_listed_within(self, seconds: float | None) -> bool:
        """Whether the list is in, or has failed for good."""
        if seconds is not None and not isinstance(self._first_try.outcome_within(0), Failure):
            return True
        with waiting_for(f"the list of {self._noun.lower()}"):
            return bool(wait([self._listing], seconds).done)

    def of(self, function: str) -> list[Trigger]:
        listed = self._listing.result()
        return [] if isinstance(listed, Failure) else [t for t in listed if t.function == function]

    def start_confirming(self, function: str, only_if_off: bool) -> None:
        """Read the function's own again while its other checks run, in case the list is stale.

        `only_if_off` saves calls. It still catches the worse mistake: one that is left polling.
        """

        def confirm() -> list[Trigger]:
            listed = self.of(function)
            if only_if_off and all(trigger.enabled is not False for trigger in listed):
                return listed
            return confirmed_triggers(self._aws, listed)

        self._confirming[function] = spawn(confirm)

    def plan_pauses(self, function: str) -> ChangeSet:
        part = ChangeSet("kill", function)
        if isinstance(failure := self._listing.result(), Failure):
            self._report_unlisted(failure, part)
        off = []
        for trigger in self._best_known(function):
            switch = switch_of(trigger)
            if trigger.enabled is False:
                off.append(switch.label)
                part.add(switch, False, False)
                continue
            harm = POLLING_A_STOPPED_FUNCTION if trigger.service == "sqs" else _RETRYING_A_STREAM
            part.if_not_applied(
                part.add(switch, True, False, mode=Mode.HEAD_START),
                f"The {switch.label} of {function} may still be polling. {harm} To pause it:",
                switch.command(self._aws, False),
            )
        if off:
            part.note(
                f"Off already for {function}, and not resumed by this kill's restore: "
                f"{listing(off)}."
            )
        return part

    def _best_known(self, function: str) -> list[Trigger]:
        listed = self.of(function)
        confirming = self._confirming[function]
        # A pause must not wait long for its second read. Leaving a trigger alone has to.
        has_one_off = any(trigger.enabled is False for trigger in listed)
        wait([confirming], LOOKUP_SECONDS if has_one_off else _CONFIRMING_SECONDS)
        return confirming.result() if confirming.done() else listed

    def _list_persistently(self) -> list[Trigger] | Failure:
        """A trigger that is never listed is never paused, so a passing fault gets more tries."""
        listed = self._first_try.outcome()
        for _ in range(_LISTING_ATTEMPTS - 1):
            if isinstance(listed, Throttled | ServerError | Unreachable):
                listed = self._list(Account(self._aws)).outcome()
        return listed

    def _report_unlisted(self, error: Failure, part: ChangeSet) -> None:
        if self._list is Account.pipes and pipes.is_off_limits(error):
            part.warn(f"Pipes were not checked, so any that feeds it keeps polling. {error}")
            return
        message = (
            f"{self._noun} could not be listed, so none is paused. "
            f"{POLLING_A_STOPPED_FUNCTION} {error}"
        )
        if isinstance(error, Denied):
            # A break-glass role can never list them. Its user has consented to what that risks.
            part.warn(message)
        else:
            part.problems.append(Failure(message))
