"""What happens around every AWS call: the read-only switch, pacing, deadlines and retries."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from throttlectl.aws.credentials import SignIn
from throttlectl.aws.errors import EXPIRED, AwsError, ServerError, Throttled, Unreachable, translate
from throttlectl.aws.operations import Operation
from throttlectl.aws.pacing import Pacer
from throttlectl.common.errors import Refused
from throttlectl.common.parallel import spawn

R = TypeVar("R")
WriteCheck = Callable[[bool, bool], None]
"""It is told whether this is a retry, and whether an earlier try may have landed."""

_BUSY_ATTEMPTS = 12  # about 15 s of backing off
_FAULT_ATTEMPTS = 3
_FAULT_SECONDS = 4.0

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
_write_checks: ContextVar[list[WriteCheck] | None] = ContextVar("write checks", default=None)


@contextmanager
def answer_within(seconds: float) -> Iterator[None]:
    """Give up on each call after this long, retries included and our own pacing aside.

    A read that is throttled or gets no answer is tried again for all of that time.
    """
    token = _deadline.set(seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def before_each_try(check: WriteCheck) -> Iterator[None]:
    """Run `check` once pacing has let a write through, just before it is sent. It may raise.

    Only the block's first write is checked, since the check would see that write's own effect.
    """
    token = _write_checks.set([check])
    try:
        yield
    finally:
        _write_checks.reset(token)


def read_only() -> bool:
    return os.environ.get("THROTTLECTL_READ_ONLY", "").lower() not in ("", "0", "false", "no")


def require_writable() -> None:
    if read_only():
        raise Refused("THROTTLECTL_READ_ONLY is set, so nothing was changed. Unset it to write.")


def call(
    send: Callable[[], R], operation: Operation, pacer: Pacer, endpoint: str, sign_in: SignIn
) -> R:
    """Send until AWS gives a final answer. botocore's own retries are off: they cannot be
    paced, and they hide whether an earlier attempt may have landed."""
    if operation.writes:
        require_writable()
    deadline = _deadline.get()
    is_patient = deadline is not None and not operation.writes
    # Later pauses take over a second each, so a patient read meets its deadline before this count.
    most_attempts = _BUSY_ATTEMPTS + (deadline if deadline and is_patient else 0)
    spent, faults, busy, maybe_applied = 0.0, 0, 0, False
    has_renewed = False
    unused_checks = _write_checks.get()
    check = unused_checks.pop() if unused_checks and operation.writes else None
    while True:
        pacer.wait_turn(operation.name, operation.rates)
        try:
            sign_in.ensure()  # Before the clock starts, since it may wait for an MFA code.
        except AwsError as failure:
            failure.maybe_applied = maybe_applied
            raise
        if check:
            check(busy + faults > 0, maybe_applied)
        key = sign_in.access_key
        started = time.monotonic()
        try:
            return send() if deadline is None else spawn(send).result(deadline - spent)
        except TimeoutError:
            error: AwsError = Unreachable(f"{operation.name} did not answer in {deadline:g} s.")
            error.maybe_applied = True
        except (BotoCoreError, ClientError, ResponseParserError) as cause:
            error = translate(cause, operation, endpoint)
        error.maybe_applied = maybe_applied = maybe_applied or error.maybe_applied
        pause = backoff(busy + faults)
        spent += time.monotonic() - started + pause
        if (
            error.code in EXPIRED
            and not has_renewed
            and (operation.repeatable or not maybe_applied)
        ):
            has_renewed = True
            if sign_in.replace(key):
                continue
            error = sign_in.failure or error
            error.maybe_applied = maybe_applied
        is_busy = isinstance(error, Throttled) or error.code in operation.retry_codes
        is_silent = isinstance(error, Unreachable) and error.silent
        if is_busy or (is_silent and is_patient):
            busy += 1
            again = busy < most_attempts
        elif isinstance(error, ServerError | Unreachable):
            faults += 1
            safe = operation.repeatable or not maybe_applied
            # One stalled connection uses up all the time, and must not be what fails a kill.
            has_time = is_patient or spent < _FAULT_SECONDS or (operation.writes and faults == 1)
            again = safe and faults < _FAULT_ATTEMPTS and has_time
        else:
            again = False
        if not again or (deadline is not None and spent >= deadline):
            raise error
        time.sleep(pause)


def backoff(attempts_so_far: int) -> float:
    return min(2.5, 0.1 * 2.0**attempts_so_far) * random.uniform(0.5, 1)
