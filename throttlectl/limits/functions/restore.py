"""Plan a restore: take back whatever kills are still open on some functions."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.aws import functions, triggers
from throttlectl.aws.errors import Missing
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.changes.records import Entry, State
from throttlectl.changes.setting import Mode
from throttlectl.changes.undo import LeftAlone, add_reversals, review
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.parallel import attempt
from throttlectl.common.text import listing
from throttlectl.limits.functions.names import learn_account_without_sts, no_such_function
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.triggers.planning import fit_within, unfitted
from throttlectl.limits.triggers.settings import TriggerCap, TriggerSwitch

_KILLED_SETTINGS = (Reservation, Provisioned, TriggerCap, TriggerSwitch)
_RECENT_CHANGES = 50


def plan_restore(
    change_log: ChangeLog,
    named: Sequence[str],
    grouped: Sequence[str],
    to: int | None,
    waivers: frozenset[str],
) -> ChangeSet:
    """Every named function should have been killed; of a group, some should."""
    aws, names = change_log.aws, list(dict.fromkeys([*named, *grouped]))
    learn_account_without_sts(aws, names[0])
    change_log.load(_RECENT_CHANGES)
    change_set = ChangeSet("restore", listing(names), waivers=waivers, urgent=True)
    here = [
        e
        for e in change_log.entries
        if isinstance(e.step.setting, _KILLED_SETTINGS) and e.step.lane in names
    ]
    open_here = [entry for entry in here if entry.is_open]
    kills = {(entry.change, entry.step.lane) for entry in open_here if entry.change.stop}
    # An overtaken step is still worth telling about, whichever command noticed it first.
    killed = [
        entry
        for entry in here
        if (entry.change, entry.step.lane) in kills
        and (entry.is_open or entry.state is State.OVERTAKEN)
    ]
    reconcile(change_log, open_here + killed)
    add_reversals(change_log, killed, change_set)
    _never_stop(aws, change_set)
    change_set.steps.sort(key=lambda s: (names.index(s.lane), s.setting.restore_order))
    _excuse_revived(killed, change_set)
    on_record = {entry.step.lane for entry in killed}
    unkilled = [name for name in dict.fromkeys(named) if name not in on_record]
    change_set.problems += [_not_killed(change_log, name) for name in unkilled]
    if not (named or killed):
        raise change_log.not_on_record(f"No open kill of {listing(names)} is on record.")
    if change_log.may_miss_changes and (
        unknown := [name for name in grouped if name not in on_record and name not in named]
    ):
        doubts = " ".join(map(str, change_log.problems))
        change_set.problems.append(Failure(f"A kill of {listing(unknown)} may be open. {doubts}"))
    if to is not None:
        _ease(aws, change_set, to)
    change_set.steps = [replace(step, restores=True) for step in change_set.steps]
    review(change_log, change_set)
    _name_older_changes(aws, open_here, change_set)
    return change_set


def _never_stop(aws: Aws, change_set: ChangeSet) -> None:
    """If a kill was closed under its `restore --to`, taking that back alone would stop it again."""
    for step in list(change_set.steps):
        if isinstance(step.setting, TriggerSwitch) and not step.after and step in change_set.steps:
            change_set.steps.remove(step)
            change_set.also_closes.append(step)
        elif isinstance(step.setting, Reservation) and step.after == 0:
            change_set.steps = [other for other in change_set.steps if other.lane != step.lane]
            change_set.also_closes = [s for s in change_set.also_closes if s.lane != step.lane]
            change_set.problems.append(
                NotFound(
                    f"{step.lane} is running at {step.setting.show(step.before)}, and what it had "
                    "before the kill is no longer on record, so it was left alone. See:",
                    aws.command("history"),
                )
            )


def _excuse_revived(killed: list[Entry], change_set: ChangeSet) -> None:
    """A value that a deploy has since replaced is worth saying, but restore has not failed."""
    overtaken = {entry.step.setting for entry in killed if entry.state is State.OVERTAKEN}
    for problem in list(change_set.problems):
        if isinstance(problem, LeftAlone) and problem.setting in overtaken:
            change_set.problems.remove(problem)
            change_set.warn(problem.message, *problem.commands)


def _not_killed(change_log: ChangeLog, name: str) -> Failure:
    aws = change_log.aws
    reserved = attempt(functions.get_reservation, aws, name)
    if isinstance(reserved, Missing):
        return no_such_function(aws, [name])
    message = f"No open kill of {name} is on record, so it was left alone."
    message += "".join(f" {problem}" for problem in change_log.problems)
    if isinstance(reserved, Failure):
        return NotFound(f"{message} {reserved}")
    setting = Reservation(name)
    if reserved != 0:
        return NotFound(
            f"{message} It is running (reserved concurrency: {setting.show(reserved)})."
        )
    last = next((e for e in reversed(change_log.entries) if e.step.setting == setting), None)
    if last and last.state is State.KEPT:
        undo = aws.command("undo", last.change.id)
        return NotFound(f"{message} Its kill was kept on purpose. To undo that all the same:", undo)
    return NotFound(
        f"{message} It is at 0, which someone may have meant. To run it uncapped, or capped at 10:",
        setting.command(aws, None),
        setting.command(aws, 10),
    )


def _ease(aws: Aws, change_set: ChangeSet, cap: int) -> None:
    """Make it an ordinary change on top of the kill, so that the original stays on record."""
    reservations = [step for step in change_set.steps if isinstance(step.setting, Reservation)]
    for step in reservations:
        if step.after is not None and cap > step.after:
            raise UsageError(
                f"--to {cap} is above the {step.after} that {step.lane} had. Restore without --to, "
                "then raise it with `throttlectl concurrency set`."
            )
    capped = {step.lane for step in reservations}
    uncapped = [lane for step in change_set.steps if (lane := step.lane) not in capped]
    for name in uncapped:
        change_set.warn(
            f"The reservation of {name} is no longer the kill's, so --to only fits its queues."
        )
    if not uncapped and all(step.after == cap for step in reservations):
        return
    reversals, change_set.steps = change_set.steps, []
    change_set.subject += f" --to {cap}"
    change_set.stop, change_set.undoes, change_set.also_closes = True, [], []
    listed = attempt(triggers.list_triggers, aws)
    if isinstance(listed, Failure):
        change_set.problems.append(unfitted(listed))
        listed = []
    for name in dict.fromkeys(step.lane for step in reversals):
        own = [trigger for trigger in listed if trigger.function == name]
        _ease_function([step for step in reversals if step.lane == name], own, cap, change_set)


def _ease_function(
    reversals: list[Step], own: list[triggers.Trigger], cap: int, change_set: ChangeSet
) -> None:
    name = reversals[0].lane
    original = {step.setting: step.after for step in reversals}
    provisioned = [step for step in reversals if isinstance(step.setting, Provisioned)]
    if isinstance(reversals[0].setting, Reservation):
        first = reversals[0]
        change_set.add(first.setting, first.before, cap, in_force_since=first.in_force_since)
    if sum(step.after or 0 for step in provisioned) >= cap:
        change_set.note(f"The provisioned concurrency of {name} waits for the full restore.")
        provisioned = []
    for step in provisioned:
        change_set.add(step.setting, step.before, step.after, mode=step.mode)
    as_restored = [
        replace(
            trigger,
            state="Enabled" if original.get(TriggerSwitch.of(trigger)) else trigger.state,
            max_concurrency=original.get(TriggerCap.of(trigger), trigger.max_concurrency),
        )
        for trigger in own
    ]
    lowered = fit_within(cap, as_restored, change_set)
    for live, restored in zip(own, as_restored, strict=True):
        maximum = lowered.get(live.uuid, restored.max_concurrency)
        change_set.add(TriggerCap.of(live), live.max_concurrency, maximum)
    for step in reversals:
        if isinstance(step.setting, TriggerSwitch):
            change_set.add(
                step.setting,
                step.before,
                step.after,
                mode=Mode.OPTIONAL,
                in_force_since=step.in_force_since,
            )


def _name_older_changes(aws: Aws, open_here: list[Entry], change_set: ChangeSet) -> None:
    closing = {id_ for step in change_set.steps + change_set.also_closes for id_ in step.undoes}
    older = [
        entry.change
        for entry in open_here
        if entry.is_in_force and entry.step.id not in closing and not change_set.stop
    ]
    for change in dict.fromkeys(older):
        change_set.afterwards(
            f"Another change is still open: {change.id} ({change.title}, by {change.who}). "
            "To undo that too:",
            aws.command("undo", change.id),
        )
