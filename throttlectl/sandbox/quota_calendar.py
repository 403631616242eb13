"""When a usage plan's quota starts afresh, as the sandbox works it out.

The product calculates these days. The sandbox finds them by stepping through the calendar, so a
mistake in one shows as a disagreement with the other.
"""

from datetime import UTC, date, datetime, timedelta
from functools import cache

LARGEST_OFFSET = {"DAY": 0, "WEEK": 6, "MONTH": 27}


def utc_day(epoch: float) -> date:
    return datetime.fromtimestamp(epoch, UTC).date()


@cache
def first_day_of_period(day: date, period: str, offset: int) -> date:
    """The day on which the DAY, WEEK or MONTH that holds `day` began."""
    while not _starts_a_period(day, period, offset):
        day -= timedelta(days=1)
    return day


def _starts_a_period(day: date, period: str, offset: int) -> bool:
    if period == "WEEK":
        days_since_sunday = day.isoweekday() % 7
        return days_since_sunday == offset
    if period == "MONTH":
        return day.day == 1 + offset
    return True
