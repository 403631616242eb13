"""A number is overwritten only against a recent read.

AWS has no conditional write for these settings, so this is the nearest thing: however long the
command has run or waited, it looks again just before the write goes out.
"""

import time
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass

from throttlectl.aws.session import Aws
from throttlectl.changes import live as live_values
from throttlectl.changes.live import Values, read_all
from throttlectl.changes.outcome import Progress
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn

FRESH_SECONDS = 2.0
# A step that overwrites whatever it finds, as a kill's 0 does, waits this long at most to look.
_HURRIED_SECONDS = 2.0


@dataclass(frozen=True)
class Changed:
    """What a second look found in place of the value that a step was planned from."""

    value: object


def needs_another_look(item: Progress, is_retry: bool) -> bool:
    step = item.step
    if step.is_relative or isinstance(step.after, bool):
        # A counter's step adds to whatever is there, and a switch has no value to lose.
        return False
    if is_retry and not step.is_hurried:
        # A write is often retried because someone else is writing, so even a recent read is old.
        return True
    if item.read_at is None:
        return True
    return time.monotonic() - item.read_at > FRESH_SECONDS


def look_again(aws: Aws, work: Sequence[Progress], few: int) -> dict[Progress, Changed | Failure]:
    """The items whose value is no longer `before`, or cannot be read."""
    live = _read(aws, work, few)
    if differing := [item for item in work if isinstance(_compare(item, live), Changed)]:
        # The difference may itself be a stale read.
        time.sleep(live_values.LOOK_AGAIN_PAUSES[0])
        live |= _read(aws, differing, few)
    for item in work:
        item.read_at = time.monotonic()
    return {item: found for item in work if (found := _compare(item, live)) is not None}


def _read(aws: Aws, work: Sequence[Progress], few: int) -> Values:
    hurried = [item.step.setting for item in work if item.step.is_hurried]
    others = [item.step.setting for item in work if not item.step.is_hurried]
    readings = [spawn(read_all, aws, [setting], few) for setting in hurried]
    live = read_all(aws, others, few)
    for reading in wait(readings, _HURRIED_SECONDS).done:
        live |= reading.result()
    return live


def _compare(item: Progress, live: Values) -> Changed | Failure | None:
    step = item.step
    value = live.get(step.setting, step.before)
    if isinstance(value, Failure):
        return None if step.is_hurried else value
    return None if step.setting.same(value, step.before) else Changed(value)
