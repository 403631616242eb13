"""When a quota's period starts and ends.

These are estimates: AWS reports no reset time. Days are taken to turn at 00:00 UTC, and the offset
to be the day on which a period starts, counted from Sunday or from the 1st.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

MOST_OFFSET = {"DAY": 0, "WEEK": 6, "MONTH": 27}


@dataclass(frozen=True)
class Period:
    first_day: date
    next_first_day: date

    @property
    def starts_at(self) -> float:
        return midnight(self.first_day)

    @property
    def resets_at(self) -> float:
        return midnight(self.next_first_day)


def period_on(day: date, length: str, offset: int = 0) -> Period:
    """The DAY, WEEK or MONTH that holds `day`."""
    if length == "DAY":
        return Period(day, day + timedelta(1))
    if length == "WEEK":
        first = day - timedelta((day.isoweekday() - offset) % 7)
        return Period(first, first + timedelta(7))
    # With the offset taken off, every period is a calendar month.
    shift = timedelta(offset)
    month = (day - shift).replace(day=1)
    next_month = (month + timedelta(31)).replace(day=1)
    return Period(month + shift, next_month + shift)


def day_of(epoch: float) -> date:
    return datetime.fromtimestamp(epoch, UTC).date()


def midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
