"""Write one lane's steps in order, then read them back."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import groupby

from throttlectl.aws import calls
from throttlectl.aws.errors import AwsError, Unreachable
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import Step
from throttlectl.changes.setting import Adjustment, AlreadySo, Blocked, Mode, read_all
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each, spawn

_HEAD_START_SECONDS = 1.0
# Reads can lag a write that AWS has accepted.
_READ_BACK_PAUSES = (0.0, 0.2, 0.6, 1.5)
# About 30 s of backing off, for AWS to release what was in the way.
_CLEARING_ATTEMPTS = 20


class Status(StrEnum):
    PLANNED = "planned"
    APPLIED = "applied"
    UNKNOWN = "unknown"
    FAILED = "failed"
    NOT_TRIED = "not-tried"
    NOT_NEEDED = "not-needed"
    HELD = "held"
    ROLLED_BACK = "rolled-back"


@dataclass(eq=False)
class Progress:
    """Where a step stands. True at every moment, so Ctrl-C can report it as it is."""

    step: Step
    status: Status = Status.NOT_TRIED
    error: Failure | None = None
    accepted: bool = False
    """AWS answered the write with success."""


class Lane:
    def __init__(self, aws: Aws, work: Sequence[Progress], stop: threading.Event) -> None:
        self._aws = aws
        self._work = work
        self._stop = stop

    def run(self) -> None:
        early: dict[Progress, Future[None]] = {}
        spare: list[Progress] = []
        for batch in self._batches():
            mode = batch[0].step.mode
            if mode is Mode.HEAD_START:
                early[batch[0]] = spawn(self._write, batch)
            elif mode is Mode.IF_BLOCKED:
                spare += batch
            else:
                wait(early.values(), _HEAD_START_SECONDS)
                self._write_clearing_the_way(batch, spare)
                spare = []
                if mode is Mode.REQUIRED and not self._went_through(batch):
                    break
        for future in early.values():
            future.result()
        retries = [[item] for item in early if item.error and not self._stop.is_set()]
        each(self._write, retries)
        self._read_back(self._work)
        if any(item.status is Status.FAILED for item in self._work):
            self._roll_back()

    def _batches(self) -> Iterator[list[Progress]]:
        for _, group in groupby(self._work, lambda item: (item.step.setting.batch, item.step.mode)):
            items = list(group)
            size = items[0].step.setting.batch_size
            yield from (items[at : at + size] for at in range(0, len(items), size))

    def _write_clearing_the_way(self, batch: list[Progress], spare: list[Progress]) -> None:
        self._write(batch)
        if spare and isinstance(batch[0].error, Blocked):
            for looks in range(_CLEARING_ATTEMPTS):
                # Auto Scaling may put back what was cleared, so it is cleared before every try.
                for item in spare:
                    self._write([item])
                if any(item.status is Status.FAILED for item in spare):
                    break
                self._write(batch)
                if not isinstance(batch[0].error, Blocked) or self._stop.wait(calls.backoff(looks)):
                    break
        else:
            for item in spare:
                item.status = Status.NOT_NEEDED

    def _write(self, batch: list[Progress]) -> None:
        if self._stop.is_set():
            return
        was_unknown = batch[0].status is Status.UNKNOWN
        status, error = Status.UNKNOWN, None
        for item in batch:
            item.status = status
        try:
            type(batch[0].step.setting).write_batch(self._aws, [item.step for item in batch])
        except AlreadySo:
            status = Status.UNKNOWN if was_unknown else Status.NOT_NEEDED
        except Failure as failure:
            error = failure
            if not (was_unknown or (isinstance(failure, AwsError) and failure.maybe_applied)):
                status = Status.FAILED
        for item in batch:
            item.status, item.error, item.accepted = status, error, error is None

    def _went_through(self, batch: list[Progress]) -> bool:
        if not batch[0].accepted:
            self._read_back(batch)
        return all(item.accepted or item.status is Status.APPLIED for item in batch)

    def _read_back(self, work: Sequence[Progress]) -> None:
        unsure = [item for item in work if item.status is Status.UNKNOWN]
        settling = [item for item in unsure if item.accepted]
        results = each(lambda item: item.step.setting.settle(self._aws, item.step), settling)
        for item, failure in zip(settling, results, strict=True):
            if failure:
                item.error = failure
                unsure.remove(item)
        for pause in _READ_BACK_PAUSES:
            if not unsure or self._stop.wait(pause):
                return
            live = read_all(self._aws, [item.step.setting for item in unsure])
            unsure = [item for item in unsure if not self._judge(item, live[item.step.setting])]
        for item in unsure:
            # An error reply and no sign of the write: it did not land. With no reply, it may yet.
            if not item.accepted and not isinstance(item.error, Unreachable):
                item.status = Status.FAILED

    def _judge(self, item: Progress, live: object) -> bool:
        """Update the step from its live value. False means that it is worth another look."""
        step, setting = item.step, item.step.setting
        landed: object = live
        if not isinstance(live, Failure):
            check: Callable[[], bool | None] = (
                partial(setting.landed, self._aws, step, live)
                if isinstance(setting, Adjustment)
                else partial(setting.same, live, step.after)
            )
            landed = attempt(check)
        if isinstance(landed, Failure):
            item.error = item.error or Failure(
                f"AWS accepted it, but reading back failed. {landed}"
            )
        elif landed or (landed is None and item.accepted):
            item.status, item.error = Status.APPLIED, None
        elif landed is False and item.accepted:
            item.error = Failure(
                f"AWS accepted it, but it reads back as {setting.show(live)}. "
                "Someone may be changing it too."
            )
        return landed is not False

    def _roll_back(self) -> None:
        for item in reversed(self._work):
            step = item.step
            if (item.accepted or item.status is Status.APPLIED) and step.setting.all_or_nothing:
                back = [Progress(replace(step, before=step.after, after=step.before))]
                item.status = Status.UNKNOWN
                self._write(back)
                self._read_back(back)
                item.error = back[0].error and Failure(f"Putting it back failed. {back[0].error}")
                outcomes = {Status.APPLIED: Status.ROLLED_BACK, Status.FAILED: Status.APPLIED}
                item.status = outcomes.get(back[0].status, Status.UNKNOWN)
