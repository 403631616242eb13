"""A setting is one addressable limit. A new kind of limit is one new subclass."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each

if TYPE_CHECKING:
    from throttlectl.account.model import Account
    from throttlectl.changes.change_set import ChangeSet, Step

V = TypeVar("V")


class Mode(StrEnum):
    """How a step bears on the later steps of its lane."""

    REQUIRED = "required"
    """If it fails, they are not tried."""
    OPTIONAL = "optional"
    HEAD_START = "head-start"
    """They wait a second for it at most, and it is tried again after them."""
    IF_BLOCKED = "if-blocked"
    """Written only if the next one raises Blocked."""


class Blocked(Failure):
    """AWS refused a write that the lane's IF_BLOCKED steps would clear the way for."""


class AlreadySo(Exception):
    """The setting turned out to have the new value, so there is nothing to undo later."""


@dataclass(frozen=True)
class Setting(ABC, Generic[V]):
    """Its fields are its address. Fields and values are stored as JSON, so they hold no secret
    and no tuple. None is "not set", which is a value like any other."""

    kind: ClassVar[str]
    """Its name in the table in kinds.py. Stored: never rename."""
    value_type: ClassVar[Any]
    """What values from a shared record are validated against."""
    undo_mode: ClassVar[Mode] = Mode.REQUIRED
    all_or_nothing: ClassVar[bool] = False
    """If a later step of the lane fails, this one is put back at once."""
    batch_size: ClassVar[int] = 1
    has_bulk_read: ClassVar[bool] = False
    restore_order: ClassVar[int] = 0
    """Its place among its lane's steps when capacity comes back. Steps that tighten go first, in
    the opposite order."""

    @property
    @abstractmethod
    def resource(self) -> str:
        """The function, stage, plan or table, as people know it."""

    @property
    @abstractmethod
    def label(self) -> str:
        """Which of the resource's settings this is."""

    @property
    def lane(self) -> str:
        """Steps of one lane run in order. Lanes run side by side, and fail alone."""
        return self.resource

    @property
    def batch(self) -> Hashable | None:
        """Settings with the same batch are read by one `read_batch`, and up to `batch_size`
        neighbouring steps on them are written by one `write_batch`."""
        return None

    @abstractmethod
    def read(self, aws: Aws) -> V:
        """The live value. Raises NotFound if the resource is gone."""

    @abstractmethod
    def write(self, aws: Aws, step: "Step") -> None: ...

    @classmethod
    def read_batch(cls, aws: Aws, settings: Sequence[Self]) -> list[V]:
        return [setting.read(aws) for setting in settings]

    @classmethod
    def read_bulk(cls, aws: Aws, settings: Sequence[Self]) -> Sequence[V | Failure]:
        """If `has_bulk_read`: many values, without the rate limit that writes draw on."""
        return cls.read_batch(aws, settings)

    @classmethod
    def write_batch(cls, aws: Aws, steps: Sequence["Step"]) -> None:
        for step in steps:
            step.setting.write(aws, step)

    def settle(self, aws: Aws, step: "Step") -> None:
        """Wait for a write that AWS has accepted to take effect."""

    @classmethod
    def settle_all(cls, aws: Aws, steps: Sequence["Step"]) -> list[Failure | None]:
        return each(lambda step: step.setting.settle(aws, step), steps)

    def stops(self, value: V) -> bool:
        """Whether this value lets nothing through."""
        return False

    def same(self, one: V, other: V) -> bool:
        return one == other

    def tightens(self, step: "Step") -> bool:
        """Whether the step lets less through. Only a setting with a `restore_order` need say."""
        return False

    def accepts(self, value: V) -> bool:
        """Checks on a shared record's value, beyond `value_type`."""
        return True

    def show(self, value: V) -> str:
        return "not set" if value is None else str(value)

    def command(self, aws: Aws, value: V) -> str | None:
        """The command that gives this setting the value."""
        return None

    def review_undo(self, account: "Account", step: "Step", change_set: "ChangeSet") -> None:
        """Add the hazards and notes that come with `step`, which puts this setting back."""

    def __str__(self) -> str:
        return f"{self.resource}: {self.label}"


@dataclass(frozen=True)
class Adjustment(Setting[V]):
    """A counter that traffic moves too. A step on it adds `after - before` to whatever is there,
    and its undo adds the opposite. `step.id` is the same on every retry."""

    @abstractmethod
    def landed(self, aws: Aws, step: "Step", live: V) -> bool | None:
        """Whether this very step was applied; None if that cannot be told."""

    @abstractmethod
    def reverse(self, step: "Step", live: V) -> V:
        """The value that takes `step` back, starting from `live`."""
