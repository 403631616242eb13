"""Triggers whose state is about to go on record as the one to come back to."""

from collections.abc import Sequence

from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each
from throttlectl.limits.triggers.settings import switch_of


def confirmed_triggers(aws: Aws, listed: Sequence[Trigger]) -> list[Trigger]:
    """Each is read again by itself. If that disagrees with the list, one of the two was stale,
    and a third read decides. A trigger that cannot be read again stays as it was listed."""

    def confirm(trigger: Trigger) -> Trigger:
        fetch = switch_of(trigger).fetch
        second = attempt(fetch, aws)
        if isinstance(second, Failure) or _limits(second) == _limits(trigger):
            return trigger
        return fetch(aws)

    found = zip(listed, each(confirm, listed), strict=True)
    return [old if isinstance(new, Failure) else new for old, new in found]


def _limits(trigger: Trigger) -> tuple[bool | None, int | None]:
    return trigger.enabled, trigger.max_concurrency
