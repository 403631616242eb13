"""Where each step of a running change stands, and what that makes of the whole command."""

from dataclasses import dataclass, field
from enum import StrEnum

from throttlectl.changes.change_set import ChangeSet, Hazard, Step
from throttlectl.changes.records import Change
from throttlectl.common.errors import Exit, Failure, Overtaken


class Status(StrEnum):
    PLANNED = "planned"
    APPLIED = "applied"
    UNKNOWN = "unknown"
    FAILED = "failed"
    NOT_TRIED = "not-tried"
    NOT_NEEDED = "not-needed"
    HELD = "held"
    ROLLED_BACK = "rolled-back"


@dataclass(eq=False)
class Progress:
    """Where a step stands. It is true at every moment, so Ctrl-C can report it as it is."""

    step: Step
    status: Status = Status.NOT_TRIED
    error: Failure | None = None
    accepted: bool = False
    """AWS answered the write with success."""
    read_at: float | None = None
    """When `step.before` was last known to be the live value, by the monotonic clock. None if it
    must be read again before the write."""
    was_spared: bool = False
    """It was not written, because someone had set another value that is to stay."""
    planned_id: str = field(init=False)
    """The id that the planner's notes know the step by. A step recorded anew has another."""

    def __post_init__(self) -> None:
        self.planned_id = self.step.id


@dataclass
class Outcome:
    change_set: ChangeSet
    work: list[Progress]
    change: Change | None = None
    """None if nothing was recorded."""
    held: list[Hazard] = field(default_factory=list)
    sharing_problem: Failure | None = None
    history_denial: Failure | None = None
    """Why the team's history will lack what this run closed."""
    is_shared: bool = False
    """Teammates can undo it."""
    interrupted: bool = False

    @property
    def changed(self) -> bool:
        """Something was changed, or may have been."""
        return any(item.status in (Status.APPLIED, Status.UNKNOWN) for item in self.work)

    @property
    def exit_code(self) -> Exit:
        problems = self.change_set.problems
        finished = (Status.APPLIED, Status.NOT_NEEDED, Status.PLANNED)
        if not (problems or self.held) and all(item.status in finished for item in self.work):
            return Exit.DONE
        if self.changed:
            return Exit.INCOMPLETE
        if self.interrupted:
            return Exit.INTERRUPTED
        if errors := [item.error for item in self.work if item.error]:
            by_guards = all(isinstance(error, Overtaken) for error in errors)
            return Exit.REFUSED if by_guards else Exit.FAILED
        if self.held or not problems:
            return Exit.REFUSED
        return problems[0].exit_code


def rehearse(change_set: ChangeSet) -> Outcome:
    """What --dry-run reports."""
    lanes = {step.lane for step in change_set.steps}
    held = [hazard for hazard in change_set.hazards if hazard.lane in lanes]
    held_lanes = {hazard.lane for hazard in held}
    work = [
        Progress(step, Status.HELD if step.lane in held_lanes else Status.PLANNED)
        for step in change_set.steps
    ]
    return Outcome(change_set, work, held=held)
