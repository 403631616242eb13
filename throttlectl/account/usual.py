"""A function's own highs on earlier days. Two weeks take in a nightly batch and a weekly one."""

import math
from collections.abc import Iterable

from throttlectl.account import series
from throttlectl.account.model import Account
from throttlectl.account.readings import CONCURRENCY, statistic_of
from throttlectl.aws.metrics import lambda_metric

DAY = 86400
DAYS = 14
_HOUR = 3600


def earlier_days(now: float) -> tuple[int, int]:
    """They end about a day ago, so that today's trouble is not taken for usual."""
    end = math.ceil(now / _HOUR) * _HOUR - DAY
    return end - DAYS * DAY, end


def highs(
    account: Account, metric: str, names: Iterable[str], between: tuple[float, float], period: int
) -> dict[str, float]:
    """Each function's highest period between two times. One with no data is left out."""
    wanted = {name: lambda_metric(metric, statistic_of(metric), name) for name in names}
    found = account.series_between(wanted.values(), *between, period).get()
    return {name: high for name, each in wanted.items() if (high := series.peak(found[each]))}


def peaks_until_now(account: Account, names: Iterable[str], now: float) -> dict[str, float]:
    """Each function's highest concurrency in two weeks, today included."""
    return highs(account, CONCURRENCY, names, (now - DAYS * DAY, series.query_end(now)), DAY)
