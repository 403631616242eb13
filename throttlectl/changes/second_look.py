"""Whether what a command read while planning still holds, before it acts on that."""

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet
from throttlectl.changes.events import Kind
from throttlectl.changes.freshness import Changed, look_again
from throttlectl.changes.lanes import Writer
from throttlectl.changes.live import FEW_SETTINGS
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.outcome import Progress, Status
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.common.parallel import attempt, spawn

Lanes = dict[str, list[Progress]]


def still_as_previewed(
    change_log: ChangeLog, writer: Writer, change_set: ChangeSet, lanes: Lanes
) -> Lanes:
    """The work that may go ahead after a question. A lane that has changed is left whole."""
    work = [item for lane in lanes.values() for item in lane]
    undoing = {item: change_log.entries_of(item.step.undoes) for item in work if item.step.undoes}
    closing = {i: [e for e in entries if e.is_in_play] for i, entries in undoing.items()}
    # Taking a step back gives up on any step beside it whose write had not landed.
    abandoned = [e for e in change_log.entries if e.deciding_event.kind is Kind.ABANDONED]
    known = set(change_log.entries)
    loading = spawn(attempt, change_log.load) if closing else None

    # With many lanes, each number is read again just before its own write instead.
    values = [] if writer.in_bulk else [item for item in work if not item.step.is_relative]
    for item, found in look_again(writer.aws, values, FEW_SETTINGS).items():
        _note_change(writer, item, found)

    if loading:
        loading.result()
    for item, entries in closing.items():
        if item.status is Status.NOT_TRIED and not all(entry.is_in_play for entry in entries):
            item.status, item.error = Status.FAILED, Overtaken("Someone undid or kept that change")
    newcomers = [e for e in change_log.entries if e.is_in_play and e not in known]
    for item in undoing:
        # Even if the value is right, closing a step from under a newer one would strand that one.
        if later := [e.change for e in newcomers if e.step.setting == item.step.setting]:
            item.status = Status.FAILED
            item.error = Overtaken(f"{later[-1].person} changed it in {later[-1].id}")
    outdated = {item.step.lane for item in work if item.error}
    for entry in abandoned:
        if entry.event(Kind.APPLIED) and entry.step.lane in lanes:
            outdated.add(entry.step.lane)
            change_set.problems.append(
                Failure(
                    f"{entry.change.person} was still running {entry.change.title}, which has now "
                    f"changed {entry.step.setting}. Run this again."
                )
            )
    return {
        name: [item for item in lane if item.status is Status.NOT_TRIED]
        for name, lane in lanes.items()
        if name not in outdated
    }


def _note_change(writer: Writer, item: Progress, found: Changed | Failure) -> None:
    step, setting = item.step, item.step.setting
    if isinstance(found, Failure):
        # A number gets one more read, just before its write, and is not written without it.
        item.read_at = None
    elif setting.same(found.value, step.after):
        item.status = Status.NOT_NEEDED
    elif step.overwrites:
        writer.recorder.plan_again(item, found.value)
    else:
        item.status = Status.FAILED
        item.error = Overtaken(f"Someone changed it to {setting.show(found.value)}")


def confirm_nothing_to_do(aws: Aws, change_set: ChangeSet) -> None:
    """One stale read must not let a command report that a value is as it was asked to be."""
    work = [Progress(step) for step in change_set.unchanged if not step.is_relative]
    for item, found in look_again(aws, work, FEW_SETTINGS).items():
        if isinstance(found, Changed):
            setting = item.step.setting
            change_set.problems.append(Overtaken(f"{setting} became {setting.show(found.value)}"))
