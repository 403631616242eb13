"""A change set is what a command means to do, as data. Commands only build these."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from throttlectl.changes.setting import Adjustment, Mode, Setting
from throttlectl.common.errors import Failure, Note, Tone

ACCEPT_LOSS = "--accept-loss"
FORCE = "--force"

# No vowels and no look-alikes, so an id spells nothing and survives being read aloud.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_ALPHABET = _LETTERS + "23456789"


def new_id() -> str:
    first, *rest = os.urandom(8)
    return _LETTERS[first % len(_LETTERS)] + "".join(_ALPHABET[b % len(_ALPHABET)] for b in rest)


@dataclass(frozen=True)
class Easing:
    """Marks a step that lifts a kill's step part of the way, as `restore --to` does."""

    step: str
    """The id of the kill's step."""
    original: Any
    """The value from before the kill."""


@dataclass(frozen=True)
class Step:
    setting: Setting[Any]
    before: Any
    after: Any
    mode: Mode = Mode.REQUIRED
    expires_at: float | None = None
    """When it stops mattering by itself, as a grant does."""
    reversible: bool = True
    undoes: tuple[str, ...] = ()
    """Ids of the steps that this one closes."""
    id: str = field(default_factory=new_id)
    eases: Easing | None = None

    # The rest is not stored.
    restores: bool = False
    """It brings a function back from a kill, wholly or in part."""
    overwrites: bool = False
    """If someone has set another value since the preview, it goes ahead and records that one."""
    in_force_since: float | None = None
    """When the step that this one takes back was made."""

    @property
    def lane(self) -> str:
        return self.setting.lane

    @property
    def is_relative(self) -> bool:
        return isinstance(self.setting, Adjustment)

    @property
    def yields(self) -> bool:
        """If someone has set another value just before its write, that value stays, and the rest
        of the lane goes on. A restore treats a deploy's value so, whenever it finds one."""
        return self.restores and bool(self.undoes)

    @property
    def is_hurried(self) -> bool:
        """It must not wait long for a second look at its value."""
        return self.overwrites or self.mode is Mode.HEAD_START

    @property
    def transition(self) -> str:
        return f"{self.setting.show(self.before)} -> {self.setting.show(self.after)}"


@dataclass(frozen=True)
class Hazard:
    """Holds a lane back until the user consents to it in particular. --yes does not."""

    lane: str
    message: str
    question: str
    waiver: str
    """The option that gives this consent without a terminal."""
    commands: tuple[str, ...] = ()
    """Safer ways, which `message` introduces."""


@dataclass(frozen=True)
class FollowUp:
    """Planning that must not hold up a lane's writes. It is finished, and applied, after them."""

    lane: str
    plan: "Callable[[], ChangeSet]"
    only_if_blocked: bool = False
    """Its steps clear the way for a write that AWS blocked, which is then tried again."""
    if_unfinished: str | None = None
    """What it means for the lane if Ctrl-C comes first, where that matters."""


@dataclass
class ChangeSet:
    action: str
    """The command, such as "kill" or "stage clamp"."""
    subject: str
    steps: list[Step] = field(default_factory=list)
    hazards: list[Hazard] = field(default_factory=list)
    problems: list[Failure] = field(default_factory=list)
    """What was asked for and will not be done."""
    notes: list[Note] = field(default_factory=list)
    """Shown with the preview."""
    afterwords: list[tuple[Step | None, Note]] = field(default_factory=list)
    """Shown with the result, if that step (None: any) was applied."""
    regrets: list[tuple[Step, Note]] = field(default_factory=list)
    """Shown with the result, if that step was tried and is not known to have landed."""
    follow_ups: list[FollowUp] = field(default_factory=list)
    unplanned: list[FollowUp] = field(default_factory=list)
    """Lanes that are planned only after the question, each just before it is written."""
    unchanged: list[Step] = field(default_factory=list)
    """Steps that were left out because the setting has that value already."""
    question: str | None = None
    """What to ask, if the number of steps does not say it."""
    held_state: str = "alone"
    """How a lane that is held back is left: "alone", or "running"."""
    waivers: frozenset[str] = frozenset()
    stop: bool = False
    """Part of a kill, which `restore` takes back."""
    urgent: bool = False
    """Goes ahead without a journal."""
    keep: bool = False
    undoes: list[str] = field(default_factory=list)
    """Ids of the changes that this one takes back."""
    also_closes: list[Step] = field(default_factory=list)
    """Undo steps that need no write, because later changes cancelled them out."""

    @property
    def title(self) -> str:
        return f"{self.action} {self.subject}".strip()

    def add(self, setting: Setting[Any], before: Any, after: Any, **details: Any) -> Step | None:
        """Add a step, unless it would change nothing."""
        step = Step(setting, before, after, **details)
        if setting.same(before, after):
            self.unchanged.append(step)
            return None
        self.steps.append(step)
        return step

    def extend(self, other: "ChangeSet") -> None:
        self.steps += other.steps
        self.unchanged += other.unchanged
        self.hazards += other.hazards
        self.afterwords += other.afterwords
        self.regrets += other.regrets
        self.follow_ups += other.follow_ups
        self.notes += [note for note in other.notes if note not in self.notes]
        known = {problem.message for problem in self.problems}
        self.problems += [problem for problem in other.problems if problem.message not in known]

    def put_in_order(self) -> None:
        """Traffic is held back before capacity goes, and capacity returns before traffic does."""

        def place(step: Step) -> int:
            order = step.setting.restore_order
            return -order if step.setting.tightens(step) else order

        lanes = {lane: at for at, lane in enumerate(dict.fromkeys(s.lane for s in self.steps))}
        self.steps.sort(key=lambda step: (lanes[step.lane], place(step)))

    def follow_up(
        self, lane: str, plan: "Callable[[], ChangeSet]", if_unfinished: str | None = None
    ) -> None:
        self.follow_ups.append(FollowUp(lane, plan, if_unfinished=if_unfinished))

    def hold(self, hazard: Hazard) -> None:
        if hazard.waiver not in self.waivers and hazard not in self.hazards:
            self.hazards.append(hazard)

    def note(self, text: str, *commands: str, tone: Tone = "plain") -> None:
        if (note := Note(text, commands, tone)) not in self.notes:
            self.notes.append(note)

    def warn(self, text: str, *commands: str) -> None:
        self.note(text, *commands, tone="warning")

    def afterwards(
        self, text: str, *commands: str, step: Step | None = None, tone: Tone = "plain"
    ) -> None:
        self.afterwords.append((step, Note(text, commands, tone)))

    def if_not_applied(self, step: Step | None, text: str, *commands: str) -> None:
        if step:
            self.regrets.append((step, Note(text, commands, "bad")))
