"""The switch of a trigger or a pipe, and a trigger's maximum concurrency."""

import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar, cast

from throttlectl.account.model import Account
from throttlectl.aws import pipes, triggers
from throttlectl.aws.calls import backoff
from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.live import FEW_SETTINGS
from throttlectl.changes.setting import AlreadySo, Mode
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each
from throttlectl.common.text import span
from throttlectl.common.waiting import waiting_for
from throttlectl.limits.brakes.brake import Brake, is_lower
from throttlectl.limits.brakes.guard import BrakingSetting
from throttlectl.limits.triggers.resuming import review_resuming, review_widening

V = TypeVar("V")

# AWS says that a transition can take several minutes.
_TRANSITION_SECONDS = 600.0
_READING_SECONDS = 10.0
_IN_TRANSITION = ("ResourceInUseException", "ConflictException")


@dataclass(frozen=True)
class _TriggerSetting(BrakingSetting[V]):
    function: str
    uuid: str
    name: str = field(compare=False)
    undo_mode = Mode.OPTIONAL
    has_bulk_read = True

    @classmethod
    def of(cls, trigger: Trigger) -> Self:
        bound = f" on {trigger.qualifier}" if trigger.qualifier else ""
        return cls(trigger.function, trigger.uuid, f"{trigger.name}{bound}")

    @property
    def resource(self) -> str:
        return self.function

    @classmethod
    def list_all(cls, aws: Aws) -> list[Trigger]:
        return triggers.list_triggers(aws)

    @abstractmethod
    def value_in(self, trigger: Trigger) -> V: ...

    @classmethod
    def read_bulk(cls, aws: Aws, settings: Sequence[Self]) -> list[V | Failure]:
        """One list gives 100 triggers. Any that it lacks or leaves in doubt is asked for alone."""
        listed = attempt(cls.list_all, aws) if len(settings) > FEW_SETTINGS else []
        known = [] if isinstance(listed, Failure) else listed
        by_address = {(t.function, t.uuid): t for t in known if t.enabled is not None}

        def read(setting: Self) -> V:
            trigger = by_address.get((setting.function, setting.uuid))
            return setting.value_in(trigger) if trigger else setting.read(aws)

        return each(read, settings)

    def fetch(self, aws: Aws) -> Trigger:
        trigger = triggers.get_trigger(aws, self.uuid)
        if trigger.function != self.function or trigger.state == "Deleting":
            raise NotFound(f"{self.name} no longer triggers {self.function}.")
        return trigger

    def wait_until(
        self, aws: Aws, ready: Callable[[Trigger], bool], seconds: float | None = None
    ) -> Trigger:
        seconds = seconds or _TRANSITION_SECONDS
        deadline, looks = time.monotonic() + seconds, 0
        with waiting_for(f"AWS to finish updating trigger {self.name}"):
            while not ready(trigger := self.fetch(aws)):
                if time.monotonic() > deadline:
                    raise Failure(f"It is still {trigger.state} after {span(seconds)}. Try again.")
                time.sleep(backoff(looks))
                looks += 1
        return trigger

    def update(self, aws: Aws, send: Callable[[], None]) -> None:
        """AWS refuses an update during a transition, so wait that out."""
        deadline = time.monotonic() + _TRANSITION_SECONDS
        while True:
            try:
                return send()
            except AwsError as error:
                if error.code not in _IN_TRANSITION or time.monotonic() > deadline:
                    raise
                if error.maybe_applied:  # The transition may be our own, whose reply was lost.
                    raise
            time.sleep(backoff(1))
            self.wait_until(aws, lambda trigger: trigger.settled)


@dataclass(frozen=True)
class TriggerSwitch(_TriggerSetting[bool]):
    undecided: bool = field(default=False, compare=False)
    """It was being created or updated, a state that does not say whether it is on."""

    kind = "triggers.enabled"
    value_type = bool
    restore_order = 4

    @classmethod
    def of(cls, trigger: Trigger) -> Self:
        plain = super().of(trigger)
        return cls(plain.function, plain.uuid, plain.name, undecided=trigger.enabled is None)

    @property
    def label(self) -> str:
        return f"trigger {self.name}"

    def read(self, aws: Aws) -> bool:
        told = self.wait_until(aws, lambda t: t.enabled is not None, _READING_SECONDS)
        return self.value_in(told)

    def value_in(self, trigger: Trigger) -> bool:
        return bool(trigger.enabled)

    def stops(self, value: bool) -> bool:
        return not value

    def write(self, aws: Aws, step: Step) -> None:
        if self.undecided and not step.undoes:
            settled = self.wait_until(aws, lambda trigger: trigger.settled)
            if settled.enabled == step.after:
                raise AlreadySo
        self.update(aws, lambda: self.send(aws, step.after))

    def send(self, aws: Aws, enabled: bool) -> None:
        triggers.set_enabled(aws, self.uuid, enabled)

    def settle(self, aws: Aws, step: Step) -> None:
        if step.after:
            self.wait_until(aws, lambda trigger: trigger.settled)

    @classmethod
    def settle_all(cls, aws: Aws, steps: Sequence[Step]) -> list[Failure | None]:
        """Many are watched through the list, until only a few are left to ask about."""
        deadline = time.monotonic() + _TRANSITION_SECONDS
        waiting = {step.id: step for step in steps if step.after}
        with waiting_for("AWS to finish resuming the triggers"):
            while len(waiting) > FEW_SETTINGS and time.monotonic() < deadline:
                listed = attempt(cls.list_all, aws)
                if isinstance(listed, Failure):
                    break
                moving = {trigger.uuid for trigger in listed if not trigger.settled}
                waiting = {i: s for i, s in waiting.items() if cast(Self, s.setting).uuid in moving}
                time.sleep(backoff(5) if len(waiting) > FEW_SETTINGS else 0)
        failures = super().settle_all(aws, list(waiting.values()))
        by_id = dict(zip(waiting, failures, strict=True))
        return [by_id.get(step.id) for step in steps]

    def show(self, value: bool) -> str:
        return "enabled" if value else "paused"

    def command(self, aws: Aws, value: bool) -> str:
        words = "trigger resume" if value else "trigger pause"
        return aws.command(words, self.function, source=self.uuid)

    def brake(self, step: Step) -> Brake | None:
        return None if step.after else Brake(self.function, maximums={self.uuid: 0})

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        self.guard_undo(account, step, change_set)
        if step.after:
            self.review_resuming(account, step, change_set)

    def review_resuming(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        listed = account.triggers().outcome()
        known = [] if isinstance(listed, Failure) else listed
        if trigger := next((each for each in known if each.uuid == self.uuid), None):
            review_resuming(account, trigger, [self.function], step, change_set)


@dataclass(frozen=True)
class PipeSwitch(TriggerSwitch):
    """Its `uuid` is the pipe's name."""

    kind = "triggers.pipe"

    @property
    def label(self) -> str:
        return f"pipe {self.uuid}"

    @classmethod
    def list_all(cls, aws: Aws) -> list[Trigger]:
        return pipes.list_pipes(aws)

    def fetch(self, aws: Aws) -> Trigger:
        for trigger in pipes.get_pipe(aws, self.uuid):
            if trigger.function == self.function and trigger.state != "Deleting":
                return trigger
        raise NotFound(f"Pipe {self.uuid} no longer invokes {self.function}.")

    def send(self, aws: Aws, enabled: bool) -> None:
        pipes.set_running(aws, self.uuid, enabled)

    def review_resuming(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        """One pipe can invoke two functions, and it needs both to be running."""
        described = account.pipe(self.uuid).outcome()
        if not isinstance(described, Failure) and described:
            invoked = [trigger.function for trigger in described]
            review_resuming(account, described[0], invoked, step, change_set)


def switch_of(trigger: Trigger) -> TriggerSwitch:
    return PipeSwitch.of(trigger) if trigger.is_pipe else TriggerSwitch.of(trigger)


@dataclass(frozen=True)
class TriggerCap(_TriggerSetting[int | None]):
    kind = "triggers.max-concurrency"
    value_type = int | None
    restore_order = 3

    @property
    def label(self) -> str:
        return f"maximum concurrency of {self.name}"

    def read(self, aws: Aws) -> int | None:
        return self.value_in(self.fetch(aws))

    def value_in(self, trigger: Trigger) -> int | None:
        return trigger.max_concurrency

    def write(self, aws: Aws, step: Step) -> None:
        self.update(aws, lambda: triggers.set_max_concurrency(aws, self.uuid, step.after))

    def accepts(self, value: int | None) -> bool:
        return value is None or value >= triggers.LEAST_MAX_CONCURRENCY

    def command(self, aws: Aws, value: int | None) -> str:
        words = "trigger unset" if value is None else "trigger set"
        return aws.command(words, self.function, source=self.uuid, max_concurrency=value)

    def brake(self, step: Step) -> Brake | None:
        if is_lower(step.after, step.before):
            return Brake(self.function, maximums={self.uuid: step.after})
        return None

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        self.guard_undo(account, step, change_set)
        review_widening(account, step, change_set)
