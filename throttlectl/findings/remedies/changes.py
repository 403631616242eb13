"""Remedies for a limit of any kind that a change on record has set."""

from typing import TYPE_CHECKING

from throttlectl.aws.session import Aws
from throttlectl.changes.records import Change
from throttlectl.findings.finding import Remedy

if TYPE_CHECKING:
    pass


def take_back(aws: Aws, change: Change, function: str | None = None) -> Remedy:
    """For a limit that a change on record set. Overwriting it would bury the earlier value."""
    purpose = "Once the cause is fixed, take that change back."
    if function and change.stop and change.open_entries:
        return Remedy.of(aws, f"Once the cause is fixed, restore {function}.", "restore", function)
    if any(entry.step.setting.stops(entry.step.before) for entry in change.entries):
        # Anyone can write a record, so an undo that stops something is never offered.
        if change.stop:
            names = dict.fromkeys(entry.step.lane for entry in change.entries)
            return Remedy.of(aws, "Once the cause is fixed, finish the restore.", "restore", *names)
        look = "Undoing that change would stop something, so see what it did first."
        return Remedy.of(aws, look, "history", change.id)
    return Remedy.of(aws, purpose, "undo", change.id)


def wait_for_figures(aws: Aws, function: str) -> Remedy:
    """For throttles that may be over, since the metrics reach back to before a change."""
    purpose = f"These figures are partly from before {function} was changed. Watch them settle."
    return Remedy.of(aws, purpose, "tail")
