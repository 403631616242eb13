"""Choose the changes that an `undo` means, and plan the change set that takes them back."""

from collections.abc import Sequence

from throttlectl.account.model import Account
from throttlectl.changes.change_set import FORCE, ChangeSet, Hazard
from throttlectl.changes.events import Kind, State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.changes.records import Change
from throttlectl.changes.reversals import FORCEABLE, LeftAlone, can_be_undone, plan_reversals
from throttlectl.common.errors import Failure, Refused
from throttlectl.common.parallel import each
from throttlectl.common.text import listing, span

_LATEST_SECONDS = 12 * 3600


def latest_changes(change_log: ChangeLog) -> list[Change]:
    """What a bare `undo` means. It never reaches past the user's latest change."""
    mine = [change for change in change_log.changes if change.mine]
    if not mine:
        raise change_log.not_on_record("You have made no change in this account and region.")
    latest = mine[-1]
    # An undo is run again to finish it. After a restore, only the rest of one's own kill is meant.
    is_rerun = latest.action == "undo"
    own_last_change = [change for change in mine if not change.undoes][-1:]
    reach = change_log.changes if is_rerun else own_last_change
    meant = [change for change in reach if change.id in latest.undoes] or [latest]
    changes = [change for change in meant if any(entry.is_in_play for entry in change.entries)]
    if not changes:
        state = f"is not open: it is {latest.state}"
        if latest.undoes:
            state = "is not open: it took another change back"
        raise change_log.not_on_record(
            f"Your latest change, {latest.id} ({latest.title}), {state}. "
            "To undo another, give its id."
        )
    age = change_log.aws.now() - (latest if is_rerun else changes[0]).at
    if age > _LATEST_SECONDS:
        raise Refused(
            f"Your latest change ({changes[0].title}) is {span(age)} old. To undo it, give its id:",
            change_log.aws.command("undo", *(change.id for change in changes)),
        )
    return changes


def plan_undo(
    change_log: ChangeLog, changes: Sequence[Change], waivers: frozenset[str]
) -> ChangeSet:
    """The changes may be given in any order. Each setting goes straight to its oldest value."""
    force = FORCE in waivers
    refusals = {change: why for change in changes if (why := _refusal(change_log, change, force))}
    wanted = sorted(set(changes) - refusals.keys(), key=lambda change: change.at)
    if not wanted:
        raise next(iter(refusals.values()))
    entries = [e for change in wanted for e in change.entries if can_be_undone(e, force)]
    reconcile(change_log, entries)
    change_set = plan_reversals(change_log, entries, waivers)
    change_set.subject = listing(f"{change.id} ({change.title})" for change in wanted)
    change_set.problems += refusals.values()
    # The user has now been told that these were replaced. A kill stays until restored or kept.
    told = [p.entry for p in change_set.problems if isinstance(p, LeftAlone)]
    replaced = [entry for entry in told if entry.state is State.OVERTAKEN and entry.is_in_play]
    change_log.note(replaced, change_log.event(Kind.DISMISSED))
    for entry in (entry for change in wanted for entry in change.entries):
        if entry.state is State.DONE:
            change_set.note(f"{entry.step.setting} cannot be put back.")
    change_set.put_in_order()
    _guard_stops_from_elsewhere(change_log, change_set)
    review(change_log, change_set)
    return change_set


def review(change_log: ChangeLog, change_set: ChangeSet) -> None:
    """An undo passes the same guards as any other change."""
    steps, account = list(change_set.steps), Account(change_log.aws)
    results = each(lambda step: step.setting.review_undo(account, step, change_set), steps)
    for step, failure in zip(steps, results, strict=True):
        if failure:
            change_set.problems.append(failure)
            change_set.steps = [other for other in change_set.steps if other.lane != step.lane]


def _refusal(change_log: ChangeLog, change: Change, force: bool) -> Failure | None:
    if change.undoes:
        return Failure(
            f"{change.id} is itself an undo ({change.title}). Make that change again instead."
        )
    if any(can_be_undone(entry, force) for entry in change.entries):
        return None
    message = f"{change.id} ({change.title}) is {change.state}, so there is nothing to undo."
    if any(entry.state in FORCEABLE for entry in change.entries):
        forced = change_log.aws.command("undo", change.id, force=True)
        return Failure(f"{message} To write its old values anyway:", forced)
    return Failure(message)


def _guard_stops_from_elsewhere(change_log: ChangeLog, change_set: ChangeSet) -> None:
    """Anyone who can write a parameter can write a record, in anyone's name."""
    guarded = set()
    for step in change_set.steps:
        setting = step.setting
        if not setting.stops(step.after) or step.lane in guarded:
            continue
        if foreign := [e.change for e in change_log.entries_of(step.undoes) if not e.change.mine]:
            guarded.add(step.lane)
            message = (
                f"This stops something: it sets {setting} to {setting.show(step.after)}. The "
                f"record of {foreign[0].id} was not written on this machine, and may be false. "
                f"Check with {foreign[0].person}, whose name is on it."
            )
            question = f"Trust that record for {setting.resource}?"
            change_set.hold(Hazard(step.lane, message, question, FORCE))
