"""Turn recorded steps into the change set that takes them back."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from throttlectl.account.model import Account
from throttlectl.changes.change_set import ChangeSet, Hazard, Step
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.changes.records import Change, Entry, State
from throttlectl.changes.setting import Adjustment, Mode, Setting
from throttlectl.changes.shared import parameter_name
from throttlectl.common.errors import Failure, Refused
from throttlectl.common.parallel import each
from throttlectl.common.text import moment, span

FORCE = "--force"
_LATEST_SECONDS = 12 * 3600
_FORCEABLE = (State.OVERTAKEN, State.CLOSED_ELSEWHERE)


class LeftAlone(Refused):
    """Someone has changed the value since."""

    def __init__(self, setting: Setting[Any], why: str, command: str) -> None:
        super().__init__(f"{setting} was left alone: {why}", command)
        self.setting = setting


def latest_change(change_log: ChangeLog) -> Change:
    """What a bare `undo` means. It never reaches past the user's latest change."""
    mine = [change for change in change_log.changes if change.mine]
    if not mine:
        raise change_log.not_on_record("You have made no change in this account and region.")
    latest = mine[-1]
    # An undo is run again to finish it. After a restore, only the rest of one's own kill is meant.
    is_rerun = latest.action == "undo"
    reach = (
        change_log.changes if is_rerun else [change for change in mine if not change.undoes][-1:]
    )
    change = next((c for c in reach if c.id in latest.undoes and _has_open(c)), latest)
    if not _has_open(change):
        raise change_log.not_on_record(
            f"Your latest change, {change.id} ({change.title}), is not open: it is "
            f"{change.state}. To undo another, give its id."
        )
    if (age := time.time() - (latest if is_rerun else change).at) > _LATEST_SECONDS:
        raise Refused(
            f"Your latest change ({change.title}) is {span(age)} old. To undo it, give its id:",
            change_log.aws.command("undo", change.id),
        )
    return change


def plan_undo(change_log: ChangeLog, change: Change, waivers: frozenset[str]) -> ChangeSet:
    if change.undoes:
        raise Failure(
            f"{change.id} is itself an undo ({change.title}). Make that change again instead."
        )
    entries = [entry for entry in change.entries if can_be_undone(entry, FORCE in waivers)]
    if not entries:
        forceable = any(entry.state in _FORCEABLE for entry in change.entries)
        message = f"{change.id} ({change.title}) is {change.state}, so there is nothing to undo."
        if forceable:
            force = change_log.aws.command("undo", change.id, force=True)
            raise Failure(f"{message} To write its old values anyway:", force)
        raise Failure(message)
    change_set = ChangeSet("undo", f"{change.id} ({change.title})", waivers=waivers, urgent=True)
    reconcile(change_log, entries)
    add_reversals(change_log, entries, change_set)
    change_set.put_in_order()
    for entry in change.entries:
        if entry.state is State.DONE:
            change_set.note(f"{entry.step.setting} cannot be put back.")
    review(change_log, change_set)
    return change_set


def can_be_undone(entry: Entry, force: bool) -> bool:
    return entry.is_open or entry.state is State.KEPT or _is_kept_or_forced(entry, force)


def add_reversals(change_log: ChangeLog, entries: Sequence[Entry], change_set: ChangeSet) -> None:
    """Add the steps that take back `entries`, which are reconciled and oldest first."""
    by_setting: dict[Setting[Any], list[Entry]] = defaultdict(list)
    for entry in reversed(entries):
        by_setting[entry.step.setting].append(entry)
    change_set.undoes = list(dict.fromkeys(entry.change.id for entry in entries))
    for entry in change_log.entries:
        # Asking to take a step back settles that the run which recorded it is over.
        if entry.in_flight and (entry.change.mine or entry.change.id in change_set.undoes):
            entry.state = State.NOT_APPLIED
    known_parts = {parameter_name(entry) for entry in change_log.entries}
    for id_ in change_set.undoes:
        parts = change_log.unreadable_parts(id_).items()
        change_set.problems += [why for name, why in parts if name not in known_parts]
    unreadable_lanes = set()
    for setting, stack in by_setting.items():
        if error := next((entry.error for entry in stack if entry.error), None):
            change_set.problems.append(Failure(f"{setting} could not be read. {error}"))
            if setting.undo_mode is Mode.REQUIRED:
                unreadable_lanes.add(setting.lane)
        elif chain := _chain(change_log, stack, change_set):
            _add_reversal(change_log, chain, change_set)
    change_set.steps = [step for step in change_set.steps if step.lane not in unreadable_lanes]
    # While part of a lane is refused, the later change that is in the way must stay whole.
    refused = {p.setting.lane for p in change_set.problems if isinstance(p, LeftAlone)}
    asked = {entry.step.id for entry in entries}
    change_set.also_closes = [
        step
        for step in change_set.also_closes
        if step.lane not in refused or asked.issuperset(step.undoes)
    ]


def review(change_log: ChangeLog, change_set: ChangeSet) -> None:
    """An undo passes the same guards as any other change."""
    steps, account = list(change_set.steps), Account(change_log.aws)
    results = each(lambda step: step.setting.review_undo(account, step, change_set), steps)
    for step, failure in zip(steps, results, strict=True):
        if failure:
            change_set.problems.append(failure)
            change_set.steps = [other for other in change_set.steps if other.lane != step.lane]


def _has_open(change: Change) -> bool:
    return any(entry.is_open for entry in change.entries)


def _is_kept_or_forced(entry: Entry, force: bool) -> bool:
    may_be_kept = entry.state is State.PENDING and entry.state_once_applied is State.KEPT
    return may_be_kept or (force and entry.state in _FORCEABLE)


def _chain(change_log: ChangeLog, stack: list[Entry], change_set: ChangeSet) -> list[Entry]:
    """The entries on one setting that can be taken back together, top first."""
    force = FORCE in change_set.waivers
    candidates = [entry for entry in stack if can_be_undone(entry, force=False)]
    top = next((e for e in candidates if e.covered_by not in candidates), None)
    if top is None and force:
        top = next((entry for entry in stack if entry.state in _FORCEABLE), None)
    if top is None:
        _report_closed(change_log, stack[0], change_set)
        return []
    chain = [top]
    while below := next(
        (e for e in candidates if e.is_explained and e.covered_by is chain[-1]), None
    ):
        chain.append(below)
    if top.step.is_relative:
        return chain
    if (
        top.is_explained
        and top.covered_by
        and top.step.setting.same(top.live, chain[-1].step.before)
    ):
        # Later changes have put it back by hand. They go too: alone, they would undo to its value.
        while above := chain[0].covered_by:
            chain.insert(0, above)
    elif not force and (top.covered_by or not top.is_explained):
        _report_closed(change_log, top, change_set)
        return []
    return chain


def _add_reversal(change_log: ChangeLog, chain: list[Entry], change_set: ChangeSet) -> None:
    top, setting = chain[0], chain[0].step.setting
    is_counter = isinstance(setting, Adjustment)
    step = Step(
        setting,
        before=top.live,
        after=setting.reverse(top.step, top.live)
        if isinstance(setting, Adjustment)
        else chain[-1].step.before,
        mode=setting.undo_mode,
        expires_at=top.step.expires_at,
        undoes=tuple(entry.step.id for entry in chain),
        id=f"{top.step.id}-undo",
        in_force_since=top.change.at,
    )
    if setting.same(step.before, step.after):
        change_set.also_closes.append(step)
        if top.change.id not in change_set.undoes:
            change_set.note(f"{setting} is already back at {setting.show(step.after)}.")
        return
    change_set.steps.append(step)
    doubt = None
    if is_counter and top.state is State.PENDING:
        doubt = f"It cannot be told whether {top.change.id} reached {setting}."
    elif not change_log.is_verified(top):
        doubt = (
            f"Someone may have closed {top.change.id} already: its shared record cannot be read."
            if top.shared
            else f"{top.change.id} was made while STS was down, perhaps in another account."
        )
    if doubt:
        change_set.hold(Hazard(step.lane, doubt, f"Put {setting.resource} back anyway?", FORCE))


def _covered(change_log: ChangeLog, entry: Entry, later: Change) -> LeftAlone:
    return LeftAlone(
        entry.step.setting,
        f"{later.who} changed it again in {later.id} "
        f"({later.title}). Add {FORCE}, or undo that first:",
        change_log.aws.command("undo", later.id),
    )


def _report_closed(change_log: ChangeLog, entry: Entry, change_set: ChangeSet) -> None:
    step, setting = entry.step, entry.step.setting
    if entry.state is State.EXPIRED:
        change_set.note(f"{setting} ended by itself at {moment(step.expires_at or 0)}.")
    elif entry.state is State.GONE:
        change_set.warn(f"{setting} no longer exists, so there is nothing to put back.")
    elif entry.covered_by and not setting.same(entry.live, step.before):
        change_set.problems.append(_covered(change_log, entry, entry.covered_by.change))
    elif entry.state in (State.NOT_APPLIED, State.UNDONE) or setting.same(entry.live, step.before):
        if step.mode is not Mode.IF_BLOCKED:
            change_set.note(f"{setting} needs no putting back: it is {setting.show(entry.live)}.")
    else:
        change_set.problems.append(
            LeftAlone(
                setting,
                f"someone has changed it to {setting.show(entry.live)}. "
                f"To put back {setting.show(step.before)} anyway:",
                change_log.aws.command("undo", entry.change.id, force=True),
            )
        )
