"""Write one lane's steps in order. read_back.py then confirms them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from throttlectl.aws import calls
from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.changes.freshness import Changed, look_again, needs_another_look
from throttlectl.changes.live import FEW_SETTINGS
from throttlectl.changes.outcome import Progress, Status
from throttlectl.changes.read_back import read_back
from throttlectl.changes.recorder import Recorder
from throttlectl.changes.setting import AlreadySo, Blocked, Mode
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.common.parallel import each, spawn

_HEAD_START_SECONDS = 1.0
# About 30 s of backing off, for AWS to release what was in the way.
_CLEARING_ATTEMPTS = 20


@dataclass(frozen=True)
class Writer:
    """What all of a change's lanes share."""

    aws: Aws
    recorder: Recorder
    stop: threading.Event
    in_bulk: bool
    """There are so many lanes that even single reads must keep off the writes' rate limit."""

    def write(self, batch: Sequence[Progress]) -> None:
        if self.stop.is_set():
            return
        # After a try that may have landed, no later try can prove that nothing was written.
        was_unknown = batch[0].status is Status.UNKNOWN
        status, error = Status.UNKNOWN, None
        for item in batch:
            item.status = status
        try:
            with calls.before_each_try(partial(self._check_fresh, batch)):
                type(batch[0].step.setting).write_batch(self.aws, [item.step for item in batch])
        except AlreadySo:
            status = Status.UNKNOWN if was_unknown else Status.NOT_NEEDED
        except Failure as failure:
            error = failure
            if not (was_unknown or (isinstance(failure, AwsError) and failure.maybe_applied)):
                status = Status.FAILED
        for item in batch:
            item.status, item.error = status, error
            item.accepted = status is Status.UNKNOWN and error is None
        self.recorder.accepted([item for item in batch if item.accepted])

    def _check_fresh(self, batch: Sequence[Progress], is_retry: bool, maybe_applied: bool) -> None:
        due = [item for item in batch if needs_another_look(item, is_retry)]
        news = look_again(self.aws, due, 0 if self.in_bulk else FEW_SETTINGS) if due else {}
        for item, found in news.items():
            objection = self._objection(item, found, len(batch) == 1, maybe_applied)
            if objection and maybe_applied:
                # An earlier try may have landed, which reading back will tell.
                unsure = AwsError(objection.message)
                unsure.maybe_applied = True
                raise unsure
            if objection:
                raise objection

    def _objection(
        self, item: Progress, found: Changed | Failure, is_alone: bool, may_be_ours: bool
    ) -> Failure | None:
        """Why the write must not go out. Raises AlreadySo if there is no need for it.

        `is_alone`: no other step shares the write. `may_be_ours`: an earlier try may have landed.
        """
        step, setting = item.step, item.step.setting
        if isinstance(found, Failure):
            return Failure(f"It could not be read again just before the write. {found}")
        if setting.same(found.value, step.after):
            if is_alone and not may_be_ours:
                raise AlreadySo
            return None
        if step.overwrites:
            self.recorder.plan_again(item, found.value)
            return None
        if step.yields and not may_be_ours and not setting.stops(found.value):
            item.was_spared = True
            raise AlreadySo
        return Overtaken(f"Someone changed it to {setting.show(found.value)}")


class Lane:
    def __init__(
        self,
        writer: Writer,
        work: Sequence[Progress],
        find_obstacles: Callable[[], list[Progress]] = list,
    ) -> None:
        """`find_obstacles` adds IF_BLOCKED steps that were not known when the lane was planned."""
        self._writer = writer
        self._work = work
        self._find_obstacles = find_obstacles
        self._early: dict[Progress, Future[None]] = {}

    def write(self) -> None:
        """Returns once the last step has been tried. Steps with a head start may still be going."""
        obstacles: list[Progress] = []
        for batch in self._batches():
            mode = batch[0].step.mode
            if mode is Mode.HEAD_START:
                self._early[batch[0]] = spawn(self._writer.write, batch)
            elif mode is Mode.IF_BLOCKED:
                obstacles += batch
            else:
                wait(self._early.values(), _HEAD_START_SECONDS)
                self._write_clearing_the_way(batch, obstacles)
                obstacles = []
                if mode is Mode.REQUIRED and not self._went_through(batch):
                    break

    def finish_head_starts(self) -> None:
        """Wait for them, and give each that failed a second try."""

        def finish(item: Progress) -> None:
            self._early[item].result()
            if item.error:
                self._writer.write([item])

        each(finish, self._early)

    def _batches(self) -> Iterator[list[Progress]]:
        for _, group in groupby(self._work, lambda item: (item.step.setting.batch, item.step.mode)):
            items = list(group)
            size = items[0].step.setting.batch_size
            yield from (items[at : at + size] for at in range(0, len(items), size))

    def _write_clearing_the_way(self, batch: list[Progress], obstacles: list[Progress]) -> None:
        write, stop = self._writer.write, self._writer.stop
        write(batch)
        if not isinstance(batch[0].error, Blocked):
            for item in obstacles:
                item.status = Status.NOT_NEEDED
            return
        obstacles = obstacles or self._find_obstacles()
        for tries in range(_CLEARING_ATTEMPTS if obstacles else 0):
            for item in obstacles:
                self._clear(item)
            if any(item.status is Status.FAILED for item in obstacles):
                return
            write(batch)
            if not isinstance(batch[0].error, Blocked) or stop.wait(calls.backoff(tries)):
                return
            obstacles = obstacles + self._find_obstacles()

    def _clear(self, item: Progress) -> None:
        if item.accepted:
            # Auto Scaling may have put some back. The record keeps the value that was there first.
            with suppress(Failure):
                item.step.setting.write(self._writer.aws, item.step)
        else:
            self._writer.write([item])

    def _went_through(self, batch: list[Progress]) -> bool:
        read_back(self._writer.aws, [i for i in batch if not i.accepted], self._writer.stop)
        fine = (Status.APPLIED, Status.NOT_NEEDED)
        return all(item.accepted or item.status in fine for item in batch)
