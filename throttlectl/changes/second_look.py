"""Whether what a command read while planning still holds, before it acts on that."""

from dataclasses import dataclass

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet
from throttlectl.changes.events import Kind
from throttlectl.changes.freshness import Changed, look_again
from throttlectl.changes.lanes import Writer
from throttlectl.changes.live import FEW_SETTINGS
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.outcome import Progress, Status
from throttlectl.changes.records import Entry
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.common.parallel import attempt, spawn

Lanes = dict[str, list[Progress]]


@dataclass(frozen=True)
class _Snapshot:
    """The log's entries as they stood when the question was asked."""

    known: set[Entry]
    in_play: set[Entry]
    abandoned: list[Entry]


def still_as_previewed(
    change_log: ChangeLog, writer: Writer, change_set: ChangeSet, lanes: Lanes
) -> Lanes:
    """The work that may go ahead after a question. A lane that has changed is left whole."""
    work = [item for lane in lanes.values() for item in lane]
    undoing = [item for item in work if item.step.undoes]
    log_before = _Snapshot(
        known=set(change_log.entries),
        in_play={entry for entry in change_log.entries if entry.is_in_play},
        abandoned=[e for e in change_log.entries if e.deciding_event.kind is Kind.ABANDONED],
    )
    loading = spawn(attempt, change_log.load) if undoing else None

    # With many lanes, each number is read again just before its own write instead.
    values = [] if writer.in_bulk else [item for item in work if not item.step.is_relative]
    for item, found in look_again(writer.aws, values, FEW_SETTINGS).items():
        _note_change(writer, item, found)

    if loading:
        loading.result()
        _refuse_outdated_undos(change_log, log_before, undoing)
    outdated = {item.step.lane for item in work if item.error}
    # Taking a step back gave up on any step beside it whose write had not landed by then.
    for entry in log_before.abandoned:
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


def _refuse_outdated_undos(change_log: ChangeLog, before: _Snapshot, work: list[Progress]) -> None:
    closed = {entry.step.id for entry in before.in_play if not entry.is_in_play}
    newer = {
        entry.step.setting: entry.change
        for entry in change_log.entries
        if entry.is_in_play and entry not in before.known
    }
    for item in work:
        if change := newer.get(item.step.setting):
            # Even if the value is right, closing a step from under a newer one would strand that.
            item.status = Status.FAILED
            item.error = Overtaken(f"{change.person} changed it in {change.id}")
        elif item.status is Status.NOT_TRIED and closed.intersection(item.step.undoes):
            item.status, item.error = Status.FAILED, Overtaken("Someone undid or kept that change")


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


def confirm_unchanged(aws: Aws, change_set: ChangeSet) -> None:
    """Look again at what needed no step. A read that was stale, or that came before a question,
    must not let a command report that a value is as it was asked to be."""
    work = [Progress(step) for step in change_set.unchanged if not step.is_relative]
    for item, found in look_again(aws, work, FEW_SETTINGS).items():
        if isinstance(found, Changed):
            setting = item.step.setting
            change_set.problems.append(Overtaken(f"{setting} became {setting.show(found.value)}"))
