"""The one way to change anything. It knows steps, lanes and hazards, and nothing of any command.

1. If the operator was asked, everything is read again, since that may have taken minutes.
2. Lanes with no hazard are recorded and written, so that no question holds them up. A lane that
   was left unplanned is planned first, and goes as soon as its own plan is in.
3. The operator is asked about the hazards, and the lanes that get consent go the same way.
4. Follow-ups run in the background all the while, and what they add is recorded and written too.
5. Everything is read back, a failed all-or-nothing lane is put back, and the log is completed.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from throttlectl.aws.calls import require_writable
from throttlectl.changes.change_set import ChangeSet, FollowUp, Hazard, Step
from throttlectl.changes.interrupts import Hangups, ignoring_ctrl_c
from throttlectl.changes.lanes import Lane, Writer
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.outcome import Outcome, Progress, Status
from throttlectl.changes.read_back import read_back
from throttlectl.changes.recorder import Recorder
from throttlectl.changes.second_look import confirm_unchanged, still_as_previewed
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.common.text import listing

_GRACE_AFTER_CTRL_C = 2.0
# Enough to use up Lambda's 15 calls a second, and few enough that the first lanes finish at once.
_LANES_AT_ONCE = 8
_FEW_LANES = 10


class Operator(Protocol):
    """The person, or script, that the executor answers to."""

    def consents_to(self, hazards: Sequence[Hazard], outcome: Outcome) -> list[Hazard]:
        """Those of `hazards` that may go ahead."""

    def show_way_back(self, problem: Failure, steps: list[Step]) -> None:
        """There is no journal, and these steps are about to be written."""

    def watch(self, outcome: Outcome, done: Callable[[float], bool]) -> None:
        """Show progress until `done(seconds to wait)` is true."""


class Executor:
    def __init__(
        self,
        change_log: ChangeLog,
        change_set: ChangeSet,
        operator: Operator,
        reason: str | None,
        hangups: Hangups,
    ) -> None:
        self._log = change_log
        self._aws = change_log.aws
        self._change_set = change_set
        self._operator = operator
        self._hangups = hangups
        self._outcome = Outcome(change_set, [])
        self._recorder = Recorder(change_log, self._outcome, reason, operator.show_way_back)
        self._lanes: dict[str, list[Progress]] = defaultdict(list)
        self._add_work(change_set.steps)
        in_bulk = len(self._lanes) + len(change_set.unplanned) > _FEW_LANES
        self._stop = threading.Event()
        self._writer = Writer(self._aws, self._recorder, self._stop, in_bulk)
        self._lock = threading.Lock()
        self._running: list[Future[Any]] = []
        self._unfinished: list[FollowUp] = []
        # Ctrl-C must not leave an all-or-nothing lane half done. Its retries are bounded.
        is_atomic = any(step.setting.all_or_nothing for step in change_set.steps)
        self._shielded = ignoring_ctrl_c if is_atomic else nullcontext

    def apply(self, preview_is_old: bool) -> Outcome:
        """`preview_is_old`: someone was asked since the live values were read."""
        require_writable()
        has_work = self._lanes or self._change_set.unplanned
        if preview_is_old or not has_work:
            confirm_unchanged(self._aws, self._change_set)
        try:
            self._write_everything(preview_is_old)
        except KeyboardInterrupt:
            self._give_up()
        try:
            self._recorder.finish()
        except KeyboardInterrupt:
            self._outcome.interrupted = True
            self._recorder.cut_short()
        return self._outcome

    def _write_everything(self, preview_is_old: bool) -> None:
        guarded = {hazard.lane for hazard in self._change_set.hazards}
        free = [lane for lane in self._lanes if lane not in guarded]
        with self._shielded():
            self._write_lanes(free, preview_is_old, self._change_set.unplanned)
            hazards = [
                hazard for hazard in self._change_set.hazards if self._lanes.get(hazard.lane)
            ]
            if not hazards:
                self._conclude()
                return
            # Whoever hesitates at the question should know what is done, and it should be shared.
            self._confirm([item for item in self._outcome.work if item.accepted])
        consented = self._ask(hazards)
        with self._shielded():
            self._write_lanes(consented, preview_is_old=True)
            self._conclude()

    def _ask(self, hazards: list[Hazard]) -> list[str]:
        """The lanes whose every hazard was consented to. The others are marked as held."""
        with self._hangups.asking():
            gone = self._hangups.happened
            granted = [] if gone else self._operator.consents_to(hazards, self._outcome)
        self._outcome.held = [hazard for hazard in hazards if hazard not in granted]
        held = {hazard.lane for hazard in self._outcome.held}
        for lane in held:
            for item in self._lanes[lane]:
                item.status = Status.HELD
        return list(dict.fromkeys(hazard.lane for hazard in hazards if hazard.lane not in held))

    def _write_lanes(
        self, names: list[str], preview_is_old: bool, unplanned: Sequence[FollowUp] = ()
    ) -> None:
        lanes = {name: self._lanes[name] for name in names}
        if preview_is_old and lanes:
            lanes = still_as_previewed(self._log, self._writer, self._change_set, lanes)
        if work := [item for lane in lanes.values() for item in lane]:
            self._recorder.plan(work)
        self._unfinished += unplanned
        jobs = [partial(self._write_lane, name, lane) for name, lane in lanes.items()]
        jobs += [partial(self._plan_and_write_lane, planning) for planning in unplanned]
        self._wait_for([self._in_background(each, lambda job: job(), jobs, _LANES_AT_ONCE)])

    def _plan_and_write_lane(self, planning: FollowUp) -> None:
        if self._stop.is_set():
            return
        work = self._take_in(attempt(planning.plan))
        self._unfinished.remove(planning)
        if work and not any(hazard.lane == planning.lane for hazard in self._change_set.hazards):
            self._recorder.plan(work)
            self._write_lane(planning.lane, work)

    def _write_lane(self, name: str, work: list[Progress]) -> None:
        own = [follow_up for follow_up in self._change_set.follow_ups if follow_up.lane == name]
        later = [follow_up for follow_up in own if not follow_up.only_if_blocked]
        if_blocked = [follow_up for follow_up in own if follow_up.only_if_blocked]
        self._unfinished += later
        lane = Lane(self._writer, work, partial(self._find_obstacles, if_blocked))
        lane.write()
        if any(item.step.mode is Mode.HEAD_START for item in work):
            self._in_background(lane.finish_head_starts)
        for follow_up in later:
            self._in_background(self._follow_up, follow_up)

    def _find_obstacles(self, follow_ups: list[FollowUp]) -> list[Progress]:
        work = []
        for follow_up in follow_ups:
            work += self._take_in(attempt(follow_up.plan))
        if work:
            self._recorder.plan(work)
        return work

    def _follow_up(self, follow_up: FollowUp) -> None:
        part = attempt(follow_up.plan)
        if self._stop.is_set():
            return
        work = self._take_in(part)
        self._unfinished.remove(follow_up)
        if work:
            self._recorder.plan(work)
            lane = Lane(self._writer, work)
            lane.write()
            lane.finish_head_starts()

    def _take_in(self, part: ChangeSet | Failure) -> list[Progress]:
        """Add a plan that was made after the preview, and return its new work."""
        with self._lock:
            if isinstance(part, Failure):
                self._change_set.problems.append(part)
                return []
            known = {item.step.setting for step in part.steps for item in self._lanes[step.lane]}
            steps = [step for step in part.steps if step.setting not in known]
            # What the preview would have said is told with the result.
            untold = [note for note in part.notes if note not in self._change_set.notes]
            afterwords = [(None, note) for note in untold] + part.afterwords
            self._change_set.extend(replace(part, steps=steps, notes=[], afterwords=afterwords))
            return self._add_work(steps)

    def _add_work(self, steps: list[Step]) -> list[Progress]:
        work = [Progress(step) for step in steps]
        for item in work:
            # Taking a step back keeps no note of what it overwrites, so it trusts no single read:
            # a stale one would hide a deploy. For the others, the session's start is a safe guess.
            if not (item.step.undoes or item.step.eases):
                item.read_at = self._aws.opened_at
            self._lanes[item.step.lane].append(item)
        self._outcome.work += work
        return work

    def _conclude(self) -> None:
        # A job can start others, so this waits until no new one has appeared.
        while unfinished := [future for future in self._running if not future.done()]:
            self._wait_for(unfinished)
        self._wait_for(self._running)  # All are done. This raises what any of them raised.
        self._confirm(self._outcome.work)
        for lane in self._lanes.values():
            if any(item.status is Status.FAILED for item in lane):
                self._roll_back(lane)

    def _confirm(self, work: list[Progress]) -> None:
        self._recorder.note_results()
        self._wait_for([self._in_background(read_back, self._aws, work, self._stop)])

    def _roll_back(self, lane: list[Progress]) -> None:
        for item in reversed(lane):
            step = item.step
            if step.setting.all_or_nothing and (item.accepted or item.status is Status.APPLIED):
                back = Progress(replace(step, before=step.after, after=step.before))
                item.status = Status.UNKNOWN
                self._writer.write([back])
                read_back(self._aws, [back], self._stop)
                item.error = back.error and Failure(f"Putting it back failed. {back.error}")
                if back.status is Status.APPLIED:
                    item.status = Status.ROLLED_BACK
                elif back.status is Status.FAILED:
                    item.status = Status.APPLIED

    def _in_background(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = spawn(work, *arguments)
        self._running.append(future)
        return future

    def _wait_for(self, futures: list[Future[Any]]) -> None:
        if not all(future.done() for future in futures):
            self._operator.watch(self._outcome, lambda seconds: not wait(futures, seconds).not_done)
        for future in futures:
            future.result()

    def _give_up(self) -> None:
        self._outcome.interrupted = True
        self._stop.set()
        with suppress(KeyboardInterrupt):
            wait(self._running, _GRACE_AFTER_CTRL_C)
        lanes_by_harm: dict[str, list[str]] = defaultdict(list)
        for follow_up in self._unfinished:
            if follow_up.if_unfinished:
                lanes_by_harm[follow_up.if_unfinished].append(follow_up.lane)
        for harm, lanes in lanes_by_harm.items():
            self._change_set.problems.append(Failure(f"{listing(lanes)}: {harm}"))
