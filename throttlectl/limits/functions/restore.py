"""Plan a restore: take back whatever kills are still open on some functions."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account.function_names import learn_account_without_sts, no_such_function
from throttlectl.aws import functions
from throttlectl.aws.errors import Missing
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.events import Kind, State
from throttlectl.changes.kinds import UnknownSetting
from throttlectl.changes.live import read_all
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.changes.records import Entry
from throttlectl.changes.reversals import LeftAlone, plan_reversals
from throttlectl.changes.undo import review
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt
from throttlectl.common.text import listing
from throttlectl.limits.functions.easing import plan_easing
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.triggers.settings import TriggerCap, TriggerSwitch

# A newer release's kill may have changed more, and a restore must then say that it left that.
_KILLED_SETTINGS = (Reservation, Provisioned, TriggerCap, TriggerSwitch, UnknownSetting)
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
    wanted = set(names)
    in_play = [entry for entry in change_log.entries if entry.is_in_play and _is_on(entry, wanted)]
    reconcile(change_log, in_play)
    # Comparing with AWS can bring a teammate's newer kill to light, or close an older one.
    kills = [
        entry
        for entry in change_log.entries
        if entry.change.stop and _is_on(entry, wanted) and (entry.is_in_play or entry in in_play)
    ]
    change_set = _without_stops(change_log, plan_reversals(change_log, kills, waivers, True), names)

    on_record = {entry.step.lane for entry in kills}
    unkilled = [name for name in dict.fromkeys(named) if name not in on_record]
    change_set.problems += [_not_killed(change_log, name) for name in unkilled]
    others = [name for name in grouped if name not in on_record and name not in named]
    _check_the_rest_of_the_group(change_log, others, change_set)
    if not (named or kills or change_set.problems):
        raise change_log.not_on_record(f"No open kill of {listing(names)} is on record.")

    if to is not None:
        change_set = plan_easing(aws, change_set, to)
    review(change_log, change_set)
    _name_older_changes(aws, in_play, change_set)
    return change_set


def _is_on(entry: Entry, names: set[str]) -> bool:
    return isinstance(entry.step.setting, _KILLED_SETTINGS) and entry.step.lane in names


def _without_stops(change_log: ChangeLog, reversals: ChangeSet, names: list[str]) -> ChangeSet:
    """The restore that those reversals amount to. It never writes 0, and pauses nothing."""
    change_set = replace(
        reversals, action="restore", subject=listing(names), steps=[], problems=[], also_closes=[]
    )
    for problem in reversals.problems:
        if (
            isinstance(problem, LeftAlone)
            and problem.entry in problem.entry.change.replaced_entries
        ):
            # A value that a deploy has set since stays. That is worth saying, but is no failure.
            change_set.warn(problem.message, *problem.commands)
            change_log.note([problem.entry], change_log.event(Kind.DISMISSED))
        elif isinstance(problem, LeftAlone) and problem.entry.state is State.OVERTAKEN:
            change_set.warn(problem.message, *problem.commands)
        else:
            change_set.problems.append(problem)

    # Only a record that lacks the original value, from 0.1 or written by hand, leads back to 0.
    stuck = [s for s in reversals.steps if isinstance(s.setting, Reservation) and s.after == 0]
    change_set.problems += [_original_is_unknown(change_log.aws, step) for step in stuck]
    left_alone = {step.lane for step in stuck}
    change_set.also_closes = [s for s in reversals.also_closes if s.lane not in left_alone]
    for step in reversals.steps:
        if step.lane in left_alone:
            continue
        if step.setting.stops(step.after):
            change_set.also_closes.append(step)
        else:
            change_set.steps.append(replace(step, restores=True))
    places = {name: place for place, name in enumerate(names)}
    change_set.steps.sort(key=lambda step: (places[step.lane], step.setting.restore_order))
    return change_set


def _original_is_unknown(aws: Aws, step: Step) -> NotFound:
    return NotFound(
        f"{step.lane} is running at {step.setting.show(step.before)}, and what it had before the "
        "kill is no longer on record, so it was left alone. See:",
        aws.command("history"),
    )


def _check_the_rest_of_the_group(
    change_log: ChangeLog, names: list[str], change_set: ChangeSet
) -> None:
    """One of them may have been killed by someone who could not share that."""
    aws = change_log.aws
    live = read_all(aws, map(Reservation, names))
    stopped = [setting.resource for setting, value in live.items() if value == 0]
    unread = {s.resource: v for s, v in live.items() if isinstance(v, Failure)}
    unread = {name: error for name, error in unread.items() if not isinstance(error, NotFound)}
    if stopped:
        doubts = "".join(f" {problem}" for problem in change_log.problems)
        change_set.problems.append(
            NotFound(
                f"Still at 0, with no open kill on record: {listing(stopped, most=20)}. "
                f"Someone may have meant that, or could not share their kill.{doubts} "
                "For what can be done:",
                aws.command("restore", *stopped[:5]),
            )
        )
    if unread:
        error = next(iter(unread.values()))
        change_set.problems.append(Failure(f"{listing(unread)} may still be stopped. {error}"))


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
    last = _last_stop(change_log, setting)
    if last and last.state is State.KEPT:
        undo = aws.command("undo", last.change.id)
        return NotFound(f"{message} Its kill was kept on purpose. To undo that all the same:", undo)
    message += " It is at 0, which someone may have meant."
    if last and last.step.before != 0:
        before = last.step.before
        return NotFound(
            f"{message} Before its last kill, {last.change.id}, its reservation was "
            f"{setting.show(before)}. To go back to that:",
            setting.command(aws, before),
        )
    return NotFound(
        f"{message} To run it uncapped, or capped at 10:",
        setting.command(aws, None),
        setting.command(aws, 10),
    )


def _last_stop(change_log: ChangeLog, setting: Reservation) -> Entry | None:
    change_log.load_past(_RECENT_CHANGES)
    stops = [e for e in change_log.entries if e.step.setting == setting and e.is_stop]
    return max(stops, key=lambda entry: entry.at, default=None)


def _name_older_changes(aws: Aws, entries: list[Entry], change_set: ChangeSet) -> None:
    closing = {id_ for step in change_set.steps + change_set.also_closes for id_ in step.undoes}
    older = [
        entry.change
        for entry in entries
        if entry.is_in_force and entry.step.id not in closing and not change_set.stop
    ]
    for change in dict.fromkeys(older):
        change_set.afterwards(
            f"Another change is still open: {change.id} ({change.title}, by {change.person}). "
            "To undo that too:",
            aws.command("undo", change.id),
        )
