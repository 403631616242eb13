"""The sandbox and the product each work out AWS's rules, and must agree."""

import random
from datetime import date, timedelta

import pytest

from throttlectl.common.bucket import TokenBucket
from throttlectl.limits.plans.periods import MOST_OFFSET, period_on
from throttlectl.sandbox.bucket import SimulatedBucket, count_admitted
from throttlectl.sandbox.quota_calendar import LARGEST_OFFSET, first_day_of_period


def test_a_bucket_passes_its_burst_and_then_its_rate():
    bucket = SimulatedBucket(rate=10, burst=2)
    assert [bucket.take(at) for at in (0, 0, 0, 0.1, 0.1)] == [True, True, False, True, False]
    assert count_admitted(6000, seconds=60, rate=50, burst=100) == 3099


def test_both_buckets_admit_the_same_traffic():
    chance = random.Random(1)
    for _ in range(500):
        rate, burst = chance.choice([0, 0.5, 1, 7, 50]), chance.choice([0, 1, 2, 3, 100])
        requests, seconds = chance.randrange(600), chance.choice([1, 13.5, 60])
        expected = TokenBucket(rate, burst).admit(requests, 0, seconds)
        assert count_admitted(requests, seconds, rate, burst) == expected


@pytest.mark.parametrize("period", ["DAY", "WEEK", "MONTH"])
def test_both_calendars_start_each_period_on_the_same_day(period):
    assert LARGEST_OFFSET[period] == MOST_OFFSET[period]
    days = [date(2027, 12, 1) + timedelta(n) for n in range(460)]  # These include a leap day.
    for offset in range(LARGEST_OFFSET[period] + 1):
        for day in days:
            expected = period_on(day, period, offset).first_day
            assert first_day_of_period(day, period, offset) == expected
