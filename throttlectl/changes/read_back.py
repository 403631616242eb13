"""Confirm writes by reading them back. A step is applied only once this has seen it."""

import threading
from collections import defaultdict
from collections.abc import Sequence

from throttlectl.aws.errors import Unreachable
from throttlectl.aws.session import Aws
from throttlectl.changes import live as live_values
from throttlectl.changes.live import FEW_SECOND_LOOKS, FEW_SETTINGS, read_all
from throttlectl.changes.outcome import Progress, Status
from throttlectl.changes.setting import Adjustment
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each


def read_back(aws: Aws, work: Sequence[Progress], stop: threading.Event) -> None:
    unsure = [item for item in work if item.status is Status.UNKNOWN]
    unsettled = _settle(aws, [item for item in unsure if item.accepted])
    unsure = [item for item in unsure if item not in unsettled]
    for pause in (0, *live_values.LOOK_AGAIN_PAUSES):
        if not unsure or stop.wait(pause):
            return
        few = FEW_SECOND_LOOKS if pause else FEW_SETTINGS
        live = read_all(aws, [item.step.setting for item in unsure], few)
        unsure = [item for item in unsure if not _judge(aws, item, live[item.step.setting])]
    for item in unsure:
        # An error reply and no sign of the write: it did not land. With no reply, it may yet.
        if not item.accepted and not isinstance(item.error, Unreachable):
            item.status = Status.FAILED


def _settle(aws: Aws, accepted: list[Progress]) -> set[Progress]:
    """Wait for the writes to take effect. Returns those that did not, with their error set."""
    by_kind: dict[str, list[Progress]] = defaultdict(list)
    for item in accepted:
        by_kind[item.step.setting.kind].append(item)

    def settle(alike: list[Progress]) -> list[Progress]:
        failures = type(alike[0].step.setting).settle_all(aws, [item.step for item in alike])
        for item, failure in zip(alike, failures, strict=True):
            item.error = failure
        return [item for item in alike if item.error]

    results = each(settle, by_kind.values())
    return {item for result in results if not isinstance(result, Failure) for item in result}


def _judge(aws: Aws, item: Progress, live: object) -> bool:
    """Update the step from its live value. False means that it is worth another look."""
    step, setting = item.step, item.step.setting
    landed: bool | Failure | None
    if isinstance(live, Failure):
        landed = live
    elif isinstance(setting, Adjustment):
        landed = attempt(setting.landed, aws, step, live)
    else:
        landed = setting.same(live, step.after)

    if isinstance(landed, Failure):
        item.error = item.error or Failure(f"AWS accepted it, but reading back failed. {landed}")
    elif landed or (landed is None and item.accepted):
        item.status, item.error = Status.APPLIED, None
    elif landed is False and item.accepted:
        item.error = Failure(
            f"AWS accepted it, but it reads back as {setting.show(live)}. "
            "Someone may be changing it too."
        )
    return landed is not False
