"""Who is using the account's concurrency. A runaway with no cap may show no throttle at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.readings import CONCURRENCY
from throttlectl.account.scan import CHEAP_TO_LIST, listed_functions, scan
from throttlectl.aws import functions
from throttlectl.aws.errors import Missing
from throttlectl.aws.functions import Pool
from throttlectl.aws.metrics import lambda_metric, read_metrics
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each, spawn
from throttlectl.limits.functions.inventory import read_reservation

BUSY_SHARE = 0.7
"""Of the account's limit: claimed concurrency from here on is a warning."""
FULL_SHARE = 0.9
_CULPRIT_SHARE = 0.4
_NOTICEABLE_SHARE = 0.1


@dataclass(frozen=True)
class Consumer:
    name: str
    concurrent: float
    """Its peak of the last minutes."""
    reserved: int | None
    error: Failure | None = None
    """If set, the reservation is unknown rather than absent."""


@dataclass(frozen=True)
class Consumers:
    top: list[Consumer]
    """Busiest first."""
    unaccounted: float
    """Running executions that belong to no function found."""


def top_consumers(aws: Aws, pool: Pool, now: float, most: int = 5) -> Consumers:
    """Costs one metric for each function that ran in the last three hours."""
    account = lambda_metric(CONCURRENCY, "Maximum")
    reading = spawn(read_metrics, aws, [account], series.now_start(now), series.query_end(now))
    found = scan(aws, CONCURRENCY, listed_functions(aws, CONCURRENCY), now)
    running = series.recent_peak(reading.result()[account], now)
    if pool.function_count <= CHEAP_TO_LIST and unaccounted(running, sum(found.recent.values())):
        unlisted = {function.name for function in functions.list_functions(aws)} - found.names
        found |= scan(aws, CONCURRENCY, sorted(unlisted), now)
    names = found.ranked()[:most]
    reservations = each(lambda name: read_reservation(aws, name), names)
    top = [
        Consumer(name, found.recent[name], None, reserved)
        if isinstance(reserved, Failure)
        else Consumer(name, found.recent[name], reserved)
        for name, reserved in zip(names, reservations, strict=True)
        if not isinstance(reserved, Missing)
    ]
    return Consumers(top, unaccounted(running, sum(found.recent.values())))


def unaccounted(running: float | None, found: float) -> float:
    """The functions' peaks add up to at least the account's, unless one is missing."""
    shortfall = (running or 0) - found
    return shortfall if shortfall > max(1, _NOTICEABLE_SHARE * (running or 0)) else 0


def culprit(consumers: Sequence[Consumer], pool: Pool) -> Consumer | None:
    """The function with no cap that holds much of the unreserved pool, if one does."""
    uncapped = [each for each in consumers if each.reserved is None and not each.error]
    top = max(uncapped, key=lambda consumer: consumer.concurrent, default=None)
    return top if top and top.concurrent >= _CULPRIT_SHARE * pool.unreserved else None
