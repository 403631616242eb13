"""API Gateway has no conditional write, and a write is retried just when someone else is writing:
after a conflict, or after the 20 s between plan updates. So each retry looks first."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from botocore.client import BaseClient

from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import Step
from throttlectl.changes.setting import read_all
from throttlectl.common.errors import Failure


@contextmanager
def sparing_later_edits(
    aws: Aws, client: BaseClient, operation: str, steps: Sequence[Step]
) -> Iterator[None]:
    """Give up on `operation`, rather than send it again over a value that someone has changed."""
    attempts = count()

    def look(**_: object) -> None:
        if next(attempts):
            _check_unchanged(aws, steps)

    # botocore raises this event for each attempt, once our pacing has let it through.
    event = f"before-parameter-build.*.{operation}"
    client.meta.events.register(event, look)
    try:
        yield
    finally:
        client.meta.events.unregister(event, look)


def _check_unchanged(aws: Aws, steps: Sequence[Step]) -> None:
    live = read_all(aws, [step.setting for step in steps])
    for step in steps:
        setting, value = step.setting, live[step.setting]
        if isinstance(value, Failure):
            continue
        if not (setting.same(value, step.before) or setting.same(value, step.after)):
            error = AwsError(
                f"Someone changed {setting.label} to {setting.show(value)} while this waited for "
                "its turn. Run the command again."
            )
            error.maybe_applied = True  # by an earlier attempt, which reading back will tell
            raise error
