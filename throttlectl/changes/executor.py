"""The one way to change anything: guards, journal, write and share, read back."""

import getpass
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from throttlectl.aws.calls import require_writable
from throttlectl.changes import races, shared
from throttlectl.changes.change_set import ChangeSet, FollowUp, Hazard, Step, new_id
from throttlectl.changes.interrupts import seeing_through
from throttlectl.changes.lanes import Lane, Progress, Status
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.records import Change, Entry, State
from throttlectl.changes.setting import Blocked, Mode, read_all
from throttlectl.common.errors import Exit, Failure, Overtaken
from throttlectl.common.parallel import attempt, each, spawn

_GRACE_AFTER_CTRL_C = 2.0
_HEAD_START_READ_SECONDS = 1.0
# If writes end this long after their record went out, someone may have seen it before them.
_ROOM_FOR_A_RESTORE_SECONDS = 0.5


class Operator(Protocol):
    """The person, or script, that the executor answers to."""

    def consents_to(self, hazard: Hazard) -> bool: ...

    def show_way_back(self, problem: Failure, steps: list[Step]) -> None:
        """There is no journal, and these steps are about to be written."""

    def watch(self, work: list[Progress], done: Callable[[float], bool]) -> None:
        """Show progress until `done(seconds to wait)` is true."""


@dataclass
class Outcome:
    change_set: ChangeSet
    work: list[Progress]
    change: Change | None = None
    """None if nothing was recorded."""
    held: list[Hazard] = field(default_factory=list)
    sharing_problem: Failure | None = None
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
        return Exit.REFUSED if self.held or not problems else problems[0].exit_code


def rehearse(change_set: ChangeSet) -> Outcome:
    """What --dry-run reports."""
    held = {hazard.lane for hazard in change_set.hazards}
    work = [
        Progress(s, Status.HELD if s.lane in held else Status.PLANNED) for s in change_set.steps
    ]
    return Outcome(
        change_set,
        work,
        held=[h for h in change_set.hazards if any(s.lane == h.lane for s in change_set.steps)],
    )


class Executor:
    def __init__(
        self, change_log: ChangeLog, change_set: ChangeSet, operator: Operator, reason: str | None
    ) -> None:
        self._change_log = change_log
        self._aws = change_log.aws
        self._change_set = change_set
        self._operator = operator
        self._reason = reason
        self._outcome = Outcome(change_set, [Progress(step) for step in change_set.steps])
        self._entries: dict[Progress, Entry] = {}
        self._stop = threading.Event()
        self._running: list[Future[Any]] = []

    def apply(self, preview_is_old: bool) -> Outcome:
        """`preview_is_old`: someone was asked since the live values were read."""
        require_writable()
        lanes: dict[str, list[Progress]] = defaultdict(list)
        for item in self._outcome.work:
            lanes[item.step.lane].append(item)
        hazards = [hazard for hazard in self._change_set.hazards if hazard.lane in lanes]
        guarded = {hazard.lane for hazard in hazards}
        try:
            # Lanes with nothing to lose go first, so that no question holds them up.
            self._run([work for lane, work in lanes.items() if lane not in guarded], preview_is_old)
            self._follow_up(lanes.keys() - guarded)
            for hazard in hazards:
                if lanes[hazard.lane][0].status is Status.HELD or not self._operator.consents_to(
                    hazard
                ):
                    self._outcome.held.append(hazard)
                    for item in lanes[hazard.lane]:
                        item.status = Status.HELD
            consented = guarded - {hazard.lane for hazard in self._outcome.held}
            self._run([work for lane, work in lanes.items() if lane in consented], True)
            self._follow_up(consented)
        except KeyboardInterrupt:
            self._outcome.interrupted = True
            self._stop.set()
            with suppress(KeyboardInterrupt):
                wait(self._running, _GRACE_AFTER_CTRL_C)
            self._note_results()
        try:
            self._finish()
        except KeyboardInterrupt:
            # Only bookkeeping is cut short, and the user must still learn what was written.
            self._outcome.interrupted = True
            self._outcome.sharing_problem = self._outcome.sharing_problem or self._unshared()
            self._change_log.save()
        return self._outcome

    def _run(self, lanes: list[list[Progress]], read_again: bool) -> None:
        if read_again and lanes:
            lanes = self._still_as_previewed(lanes)
        work = [item for lane in lanes for item in lane]
        if not work:
            return
        change = self._record(work)
        sharing = spawn(self._share, change)
        with seeing_through(item.step for item in work):
            writing = spawn(each, lambda lane: Lane(self._aws, lane, self._stop).run(), lanes)
            self._running = [sharing, writing]
            self._operator.watch(work, lambda seconds: not wait([writing], seconds).not_done)
        writing.result()
        was_slow = time.monotonic() - sharing.result() > _ROOM_FOR_A_RESTORE_SECONDS
        self._note_results()
        if was_slow:
            races.reclaim(self._change_log, change.entries)

    def _follow_up(self, lanes: set[str]) -> None:
        """Finish the planning that these lanes' writes did not wait for, and apply what it adds."""
        blocked = {i.step.lane: i for i in self._outcome.work if isinstance(i.error, Blocked)}
        due = [
            follow_up
            for follow_up in self._change_set.follow_ups
            if follow_up.lane in lanes
            and (follow_up.lane in blocked or not follow_up.only_if_blocked)
        ]
        planning = {spawn(attempt, follow_up.plan): follow_up for follow_up in due}
        while planning:
            if not any(future.done() for future in planning):
                self._operator.watch([], lambda s: bool(wait(planning, s, FIRST_COMPLETED).done))
            added: dict[str, list[Progress]] = defaultdict(list)
            for future in [future for future in planning if future.done()]:
                follow_up = planning.pop(future)
                added[follow_up.lane] += self._take_in(future.result(), follow_up)
            for lane, work in added.items():
                if any(item.step.mode is Mode.IF_BLOCKED for item in work):
                    work.append(blocked[lane])
                    self._entries[blocked[lane]].state = State.PENDING
            self._run(list(added.values()), read_again=False)

    def _take_in(self, part: ChangeSet | Failure, follow_up: FollowUp) -> list[Progress]:
        if isinstance(part, Failure):
            self._change_set.problems.append(part)
            return []
        known = {item.step.setting for item in self._outcome.work}
        part.steps = [
            step
            for step in part.steps
            if step.setting not in known
            and (step.mode is not Mode.IF_BLOCKED or follow_up.only_if_blocked)
        ]
        # The preview is over, so what it would have said is told with the result.
        part.afterwords += [(None, n) for n in part.notes if n not in self._change_set.notes]
        part.notes = []
        self._change_set.extend(part)
        work = [Progress(step) for step in part.steps]
        self._outcome.work += work
        return work

    def _still_as_previewed(self, lanes: list[list[Progress]]) -> list[list[Progress]]:
        work = [item for lane in lanes for item in lane if not item.step.is_relative]
        early = [item.step.setting for item in work if item.step.mode is Mode.HEAD_START]
        reading_early = spawn(read_all, self._aws, early)
        checking = spawn(
            races.closed_since, self._change_log, [i.step for lane in lanes for i in lane]
        )
        live = read_all(self._aws, [i.step.setting for i in work if i.step.setting not in early])
        # What is not waited for as it is written is not waited for long as it is read.
        with suppress(TimeoutError):
            live |= reading_early.result(_HEAD_START_READ_SECONDS)
        for item in work:
            step, setting = item.step, item.step.setting
            value = live.get(setting, step.before)
            if isinstance(value, Failure) or setting.same(value, step.before):
                continue
            if setting.same(value, step.after):
                item.status = Status.NOT_NEEDED
            elif self._change_set.action == "kill":
                item.step = replace(step, before=value)
            else:
                item.status = Status.FAILED
                item.error = Overtaken(f"Someone changed it to {setting.show(value)}")
        closed = checking.result()
        outdated = races.notice_late_writes(self._change_log, self._change_set)
        for item in (item for lane in lanes for item in lane if item.status is Status.NOT_TRIED):
            if closed.intersection(item.step.undoes):
                item.status = Status.FAILED
                item.error = Overtaken("Someone undid or kept that change")
        return [
            [item for item in lane if item.status is Status.NOT_TRIED]
            for lane in lanes
            if not any(item.error or item.step.lane in outdated for item in lane)
        ]

    def _record(self, work: list[Progress]) -> Change:
        change = self._outcome.change = self._outcome.change or self._new_change()
        work = [item for item in work if item not in self._entries]
        entries = [Entry(change, item.step) for item in work]
        shared.assign_parts(change, entries)
        change.entries += entries
        self._entries |= zip(work, entries, strict=True)
        self._change_log.add(change)
        if not self._change_log.save() and (problem := self._change_log.journal_problem):
            if not (self._change_set.urgent or self._outcome.changed):
                raise Failure(f"Nothing was changed, because it could not be recorded. {problem}")
            self._operator.show_way_back(problem, [item.step for item in work])
        return change

    def _new_change(self) -> Change:
        change_set, identity = self._change_set, self._aws.identity
        return Change(
            id=new_id(),
            action=change_set.action,
            subject=change_set.subject[:200],
            # Changes from different machines are put in order by this.
            at=time.time() + (identity.clock_error if identity else 0),
            who=_local_user(),
            identity=identity.arn if identity else None,
            reason=self._reason,
            account=self._aws.account,
            region=self._aws.region,
            stop=change_set.stop,
            keep=change_set.keep,
            undoes=change_set.undoes,
            mine=True,
            is_new=True,
        )

    def _share(self, change: Change) -> float:
        """Returns when it was done."""
        self._outcome.sharing_problem = self._change_log.publish([change])
        # At once: if this run dies, the journal must know that the record went out.
        self._change_log.save()
        return time.monotonic()

    def _unshared(self) -> Failure | None:
        is_behind = any(entry.is_open != entry.shared for entry in self._change_log.entries)
        return Failure("Sharing was interrupted.") if is_behind else None

    def _note_results(self) -> None:
        for item, entry in self._entries.items():
            if item.status is Status.APPLIED:
                entry.state = entry.state_once_applied
            elif item.status is not Status.UNKNOWN:
                entry.state = State.NOT_APPLIED

    def _finish(self) -> None:
        outcome, change_log = self._outcome, self._change_log
        done = [i.step for i in outcome.work if i.status in (Status.APPLIED, Status.NOT_NEEDED)]
        unfinished = (
            {item.step.lane for item in outcome.work if item.step not in done}
            if self._change_set.also_closes
            else set()
        )
        done += [step for step in self._change_set.also_closes if step.lane not in unfinished]
        change_log.close(id_ for step in done for id_ in step.undoes)
        races.notice_late_writes(change_log, self._change_set)
        if outcome.sharing_problem and outcome.changed:
            change_log.save()
        else:
            outcome.sharing_problem = change_log.sync()
        if outcome.change and not outcome.sharing_problem and not outcome.interrupted:
            attempt(self._share_earlier_changes, outcome.change)

    def _share_earlier_changes(self, change: Change) -> None:
        journal = self._change_log.journal
        if change.account and journal.has_sharing_to_do(change.account, change.region, change.id):
            ChangeLog(self._aws).load().sync()


def _local_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    return f"{user}@{socket.gethostname()}"
