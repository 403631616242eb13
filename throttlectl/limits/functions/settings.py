"""A function's reserved and provisioned concurrency."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.account.own_triggers import own_triggers
from throttlectl.aws import functions
from throttlectl.aws.errors import AwsError, Denied
from throttlectl.aws.functions import Pool
from throttlectl.aws.quotas import quota_increase_command
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ACCEPT_LOSS, ChangeSet, Hazard, Step
from throttlectl.changes.setting import Blocked, Mode, Setting
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each
from throttlectl.common.text import listing
from throttlectl.limits.brakes.brake import Brake, is_lower
from throttlectl.limits.brakes.guard import BrakingSetting
from throttlectl.limits.functions.missed_events import report_missed_events
from throttlectl.limits.triggers.resuming import review_widening
from throttlectl.limits.triggers.settings import switch_of

# With more steps than this, only functions whose metrics show missed events get a report on them.
_FEW_STEPS = 30


@dataclass(frozen=True)
class Reservation(BrakingSetting[int | None]):
    function: str

    kind = "functions.reserved"
    value_type = int | None
    restore_order = 1
    has_bulk_read = True

    @property
    def resource(self) -> str:
        return self.function

    @property
    def label(self) -> str:
        return "reserved concurrency"

    def read(self, aws: Aws) -> int | None:
        return functions.get_reservation(aws, self.function)

    @classmethod
    def read_bulk(cls, aws: Aws, settings: Sequence[Self]) -> list[int | Failure | None]:
        def read(setting: Self) -> int | None:
            try:
                return functions.get_function(aws, setting.function)[1]
            except Denied:  # GetFunction also downloads code, so many roles lack it.
                return setting.read(aws)

        return each(read, settings)

    def stops(self, value: int | None) -> bool:
        return value == 0

    def write(self, aws: Aws, step: Step) -> None:
        try:
            functions.set_reservation(aws, self.function, step.after)
        except AwsError as error:
            if "total provisioned concurrency" in error.said:
                raise Blocked(
                    f"{self.function} has more provisioned concurrency than {step.after}. "
                    "Lower that first, with `throttlectl concurrency provision`. See it with:",
                    aws.command("concurrency show", self.function),
                ) from None
            floor = re.search(r"below its minimum value of \[(\d+)\]", error.said)
            if floor and isinstance(pool := attempt(functions.get_pool, aws), Pool):
                pool = replace(pool, known_floor=int(floor[1]))
                raise self.shortfall(aws, step, pool) or error from None
            raise

    def accepts(self, value: int | None) -> bool:
        return value is None or value >= 0

    def show(self, value: int | None) -> str:
        return "0 (stopped)" if value == 0 else super().show(value)

    def command(self, aws: Aws, value: int | None) -> str:
        if value is None:
            return aws.command("concurrency unset", self.function)
        return aws.command("concurrency set", self.function, value)

    def shortfall(self, aws: Aws, step: Step, pool: Pool) -> Failure | None:
        """Why the step does not fit in the pool, and what would; None if it does."""
        fits = max(0, pool.unreserved + (step.before or 0) - pool.floor)
        if step.after is None or step.after <= max(fits, step.before or 0):
            return None
        if pool.limit <= pool.floor:
            return Failure(
                f"This account can reserve nothing: its concurrency limit is {pool.limit:,}, and "
                f"AWS keeps {pool.floor:,} unreserved. Only 0 works. Ask for a higher limit:",
                quota_increase_command(aws, 1000),
            )
        message = (
            f"{step.after:,} does not fit: at most {fits:,} does. Of the limit of {pool.limit:,}, "
            f"others reserve {pool.reserved - (step.before or 0):,} and AWS keeps {pool.floor:,} "
            "unreserved. Lower another reservation"
        )
        if fits <= (step.before or 0):
            return Failure(f"{message} first:", aws.command("concurrency list"))
        gently = aws.command("restore", self.function, to=fits)
        fitting = gently if step.restores else self.command(aws, fits)
        return Failure(f"{message} and run this again, or take what fits:", fitting)

    def brake(self, step: Step) -> Brake | None:
        return Brake(self.function, step.after) if is_lower(step.after, step.before) else None

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        checking_pool = account.pool() if step.after else None
        self.guard_undo(account, step, change_set)
        if step.after == 0:
            self._guard_polling(account, change_set)
        elif step.before == 0:
            thorough = len(change_set.steps) <= _FEW_STEPS
            report = partial(report_missed_events, account, self.function, step, thorough)
            change_set.follow_up(self.lane, report)
        review_widening(account, step, change_set)
        if checking_pool and isinstance(pool := checking_pool.outcome_within(LOOKUP_SECONDS), Pool):
            self.predict_refusal(account.aws, step, pool, change_set)

    def predict_refusal(self, aws: Aws, step: Step, pool: Pool, change_set: ChangeSet) -> bool:
        """Only a warning, because only AWS knows this account's floor."""
        if shortfall := self.shortfall(aws, step, pool):
            change_set.warn(f"AWS will probably refuse this. {shortfall}", *shortfall.commands)
        return shortfall is not None

    def _guard_polling(self, account: Account, change_set: ChangeSet) -> None:
        name = self.function
        pausing = {other.setting for other in change_set.steps if other.after is False}
        polling = [
            trigger.source
            for trigger in own_triggers(account, name).triggers
            if trigger.service == "sqs"
            and trigger.enabled is not False
            and switch_of(trigger) not in pausing
        ]
        if polling:
            change_set.hold(
                Hazard(
                    name,
                    f"This stops {name} while it polls {listing(polling)}, so messages could be "
                    "dead-lettered unprocessed. A kill pauses the triggers first:",
                    f"Stop {name} with its triggers running?",
                    ACCEPT_LOSS,
                    (account.aws.command("kill", name),),
                )
            )


@dataclass(frozen=True)
class Provisioned(Setting[int | None]):
    function: str
    qualifier: str

    kind = "functions.provisioned"
    value_type = int | None
    undo_mode = Mode.OPTIONAL
    restore_order = 2

    @property
    def resource(self) -> str:
        return self.function

    @property
    def label(self) -> str:
        return f"provisioned concurrency of {self.qualifier}"

    def read(self, aws: Aws) -> int | None:
        return functions.get_provisioned(aws, self.function, self.qualifier)

    def write(self, aws: Aws, step: Step) -> None:
        functions.set_provisioned(aws, self.function, self.qualifier, step.after)

    def accepts(self, value: int | None) -> bool:
        return value is None or value >= 1

    def command(self, aws: Aws, value: int | None) -> str:
        return aws.command("concurrency provision", f"{self.function}:{self.qualifier}", value or 0)

    def tightens(self, step: Step) -> bool:
        return (step.after or 0) < (step.before or 0)

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        self.explain(step, change_set)

    def explain(self, step: Step, change_set: ChangeSet) -> None:
        if (step.after or 0) > (step.before or 0):
            change_set.afterwards(
                "Provisioned concurrency takes minutes to allocate, and is billed while it is set.",
                step=step,
            )
