"""The steps that take recorded steps back. `undo` and `restore` both start from these."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from throttlectl.changes.change_set import FORCE, ChangeSet, Hazard, Step
from throttlectl.changes.events import Kind, State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.records import Entry
from throttlectl.changes.setting import Adjustment, Mode, Setting
from throttlectl.common.errors import Failure, Refused
from throttlectl.common.text import moment

FORCEABLE = (State.OVERTAKEN, State.OVERRIDDEN, State.CLOSED_ELSEWHERE)


class LeftAlone(Refused):
    """Someone has changed the value since."""

    def __init__(self, entry: Entry, why: str, *commands: str) -> None:
        super().__init__(f"{entry.step.setting} was left alone: {why}", *commands)
        self.entry = entry


def can_be_undone(entry: Entry, force: bool) -> bool:
    may_be_kept = entry.state is State.PENDING and entry.state_once_applied is State.KEPT
    if entry.is_in_play or entry.state is State.KEPT or may_be_kept:
        return True
    return force and entry.state in FORCEABLE


def plan_reversals(
    change_log: ChangeLog,
    entries: Sequence[Entry],
    waivers: frozenset[str],
    to_original: bool = False,
) -> ChangeSet:
    """What takes back `entries`, which are reconciled and oldest first.

    With `to_original`, a step that eased a kill goes back to the value from before that kill.
    """
    return _Reverser(change_log, entries, waivers, to_original).plan()


class _Reverser:
    def __init__(
        self,
        change_log: ChangeLog,
        entries: Sequence[Entry],
        waivers: frozenset[str],
        to_original: bool,
    ) -> None:
        self._log = change_log
        self._entries = entries
        self._force = FORCE in waivers
        self._to_original = to_original
        ids = list(dict.fromkeys(entry.change.id for entry in entries))
        self._change_set = ChangeSet("undo", "", waivers=waivers, urgent=True, undoes=ids)

    def plan(self) -> ChangeSet:
        change_set = self._change_set
        self._give_up_on_unwritten_steps()
        known_records = {entry.record for entry in self._log.entries}
        for id_ in change_set.undoes:
            parts = self._log.unreadable_parts(id_).items()
            change_set.problems += [why for name, why in parts if name not in known_records]

        by_setting: dict[Setting[Any], list[Entry]] = defaultdict(list)
        for entry in reversed(self._entries):
            by_setting[entry.step.setting].append(entry)
        unreadable_lanes = set()
        for setting, newest_first in by_setting.items():
            if error := next((entry.error for entry in newest_first if entry.error), None):
                change_set.problems.append(Failure(f"{setting} could not be read. {error}"))
                if setting.undo_mode is Mode.REQUIRED:
                    unreadable_lanes.add(setting.lane)
            else:
                self._reverse_setting(newest_first)
        change_set.steps = [step for step in change_set.steps if step.lane not in unreadable_lanes]

        # While part of a lane is refused, the later change that is in the way must stay whole.
        refused = {p.entry.step.lane for p in change_set.problems if isinstance(p, LeftAlone)}
        asked = {entry.step.id for entry in self._entries}
        change_set.also_closes = [
            step
            for step in change_set.also_closes
            if step.lane not in refused or asked.issuperset(step.undoes)
        ]
        return change_set

    def _give_up_on_unwritten_steps(self) -> None:
        """Asking to take a step back settles that its run is over. If it was not, and the write
        lands, that run's own word outranks this.

        That goes for anyone's step on the same settings. It would otherwise pass for applied as
        soon as this command happened to write the value that it meant to.
        """
        settings = {entry.step.setting for entry in self._entries}

        def is_concerned(entry: Entry) -> bool:
            is_asked_for = entry.change.id in self._change_set.undoes
            return is_asked_for or entry.change.mine or entry.step.setting in settings

        unwritten = [e for e in self._log.entries if e.in_flight and is_concerned(e)]
        self._log.note(unwritten, self._log.event(Kind.ABANDONED))

    def _reverse_setting(self, newest_first: list[Entry]) -> None:
        if newest_first[0].step.is_relative:
            # Each step on a counter is taken back by itself, from wherever the one before left it.
            live = newest_first[0].live
            for entry in newest_first:
                if can_be_undone(entry, self._force):
                    live = self._add_reversal([entry], live)
                else:
                    self._explain(entry, entry.live)
            return
        chain = self._chain(newest_first)
        if chain:
            self._add_reversal(chain, chain[0].live)
        rest = [entry for entry in newest_first if entry not in chain]
        if not chain and not any(entry.is_in_play for entry in rest):
            self._explain(rest[0], rest[0].live)
        for entry in rest:
            if entry.is_in_play:
                self._explain(entry, self._target(chain) if chain else entry.live)

    def _chain(self, newest_first: list[Entry]) -> list[Entry]:
        """The entries on one setting that can be taken back together, top first."""
        in_force = [e for e in newest_first if e.is_explained and can_be_undone(e, force=False)]
        # The top one is covered by nothing, or by a step that was not asked for.
        top = next((entry for entry in in_force if entry.covered_by not in in_force), None)
        if top is None:
            # Without --force, a value that someone else has set is left alone.
            forced = [entry for entry in newest_first if can_be_undone(entry, force=True)]
            return self._forced_chain(forced) if self._force else []
        chain = [top]
        while below := next((entry for entry in in_force if entry.covered_by is chain[-1]), None):
            chain.append(below)
        if top.covered_by and top.step.setting.same(top.live, self._target(chain)):
            # Later changes have put the old value back by hand. They are closed too, because
            # undoing them alone would bring back the value that this chain set.
            while above := chain[0].covered_by:
                chain.insert(0, above)
        elif top.covered_by and not self._force:
            return []
        return chain

    def _forced_chain(self, newest_first: list[Entry]) -> list[Entry]:
        """The newest entry, and those under it whose value it started from."""
        chain = newest_first[:1]
        for entry in newest_first[1:]:
            if entry.step.setting.same(entry.step.after, chain[-1].step.before):
                chain.append(entry)
        return chain

    def _target(self, chain: list[Entry]) -> Any:
        """The value that taking back the whole chain leads to."""
        bottom = chain[-1].step
        if bottom.eases:
            # If the kill has been restored meanwhile, going back to it would stop things anew.
            eased = self._log.entries_of([bottom.eases.step])
            still_stands = any(e.is_in_play or e.state is State.KEPT for e in eased)
            if self._to_original or not still_stands:
                return bottom.eases.original
        return bottom.before

    def _add_reversal(self, chain: list[Entry], live: Any) -> Any:
        """Returns the value that it leaves."""
        change_set, top, setting = self._change_set, chain[0], chain[0].step.setting
        if isinstance(setting, Adjustment):
            after = setting.reverse(top.step, live)
        else:
            after = self._target(chain)
        step = Step(
            setting,
            before=live,
            after=after,
            mode=setting.undo_mode,
            expires_at=top.step.expires_at,
            undoes=tuple(entry.step.id for entry in chain),
            id=f"{top.step.id}-undo",
            in_force_since=top.at,
        )
        if setting.same(step.before, step.after):
            change_set.also_closes.append(step)
            if top.change.id not in change_set.undoes:
                change_set.note(f"{setting} is already back at {setting.show(step.after)}.")
            return live
        change_set.steps.append(step)
        if doubt := self._doubt_about(top):
            question = f"Put {setting.resource} back anyway?"
            change_set.hold(Hazard(step.lane, doubt, question, FORCE))
        return step.after

    def _doubt_about(self, entry: Entry) -> str | None:
        change, setting = entry.change, entry.step.setting
        if entry.step.is_relative and entry.state is State.PENDING:
            return f"It cannot be told whether {change.id} reached {setting}."
        if not self._log.is_verified(entry):
            if entry.shared:
                return f"Someone may have closed {change.id}: its shared record cannot be read."
            return f"{change.id} was made while STS was down, perhaps in another account."
        replaced = entry.event(Kind.REPLACED)
        if entry.was_interrupted and replaced:
            seen = f"Someone has changed {setting} since {change.id}"
            with suppress(ValueError, TypeError, KeyError):
                seen += f", to {setting.show(json.loads(replaced.seen or ''))}"
            return (
                f"{seen}, so they may have meant today's {setting.show(entry.live)}. "
                f"Before {change.id} it was {setting.show(entry.step.before)}."
            )
        return None

    def _explain(self, entry: Entry, value: Any) -> None:
        """Say why an entry is not taken back. `value` is the value that this command leaves."""
        change_set, step, setting = self._change_set, entry.step, entry.step.setting
        if entry.state is State.EXPIRED:
            change_set.note(f"{setting} ended by itself at {moment(step.expires_at or 0)}.")
        elif entry.state is State.GONE:
            change_set.warn(f"{setting} no longer exists, so there is nothing to put back.")
        elif entry.state in (State.NOT_APPLIED, State.UNDONE) and not entry.is_in_play:
            if step.mode is not Mode.IF_BLOCKED:
                change_set.note(f"{setting} needs no putting back: it is {setting.show(value)}.")
        elif setting.same(value, self._target([entry])) and not entry.in_doubt:
            change_set.also_closes.append(Step(setting, value, value, undoes=(step.id,)))
            if setting.same(value, entry.live):
                change_set.note(f"{setting} needs no putting back: it is {setting.show(value)}.")
        elif entry.covered_by and entry.covered_by.change.id not in change_set.undoes:
            later = entry.covered_by.change
            why = (
                f"{later.person} changed it again in {later.id} ({later.title}). "
                f"Add {FORCE}, or undo that first:"
            )
            change_set.problems.append(LeftAlone(entry, why, self._command(later.id)))
        else:
            why = (
                f"someone has changed it to {setting.show(value)}. "
                f"To put back {setting.show(step.before)} anyway:"
            )
            change_set.problems.append(LeftAlone(entry, why, self._command(entry.change.id, True)))

    def _command(self, change_id: str, force: bool = False) -> str:
        return self._log.aws.command("undo", change_id, force=force)
