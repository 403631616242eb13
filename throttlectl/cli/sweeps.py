"""Progress bars for the account model's sweeps."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from throttlectl.account.model import Account
from throttlectl.common.parallel import spawn
from throttlectl.output.progress import Activity, Task

_TOTALS: dict[str, Callable[[Account], int]] = {
    "Functions": lambda account: account.pool().get().function_count,
    "APIs": lambda account: len(account.gateway.apis().get()),
}


@contextmanager
def showing_sweeps(
    activity: Activity, account: Account, *kinds: str, total: int | None = None
) -> Iterator[None]:
    """A bar for each of `kinds` ("Functions", "APIs") while the block runs. Default: both.

    Give `total` if the sweep is not of the whole region.
    """
    if not sys.stderr.isatty():
        # A sweep is slow by design, and cron would mail every line that said so.
        yield
        return
    tasks: dict[str, Task] = {}

    def learn_total(kind: str) -> None:
        tasks[kind.lower()].total = _TOTALS[kind](account) if total is None else total

    with ExitStack() as bars:
        for kind in kinds or _TOTALS:
            bar = activity.progress(f"{kind} in {account.aws.region}")
            tasks[kind.lower()] = bars.enter_context(bar)
            spawn(learn_total, kind)  # If this fails, the bar counts without a total.
        account.on_swept = lambda kind: tasks[kind.lower()].advance()
        yield
