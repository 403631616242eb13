import random

import pytest

from throttlectl.common.bucket import TokenBucket


def test_a_burst_passes_and_then_the_rate_governs():
    bucket = TokenBucket(rate=10, burst=20)
    assert [bucket.take(0) for _ in range(21)] == [True] * 20 + [False]
    assert [bucket.take(0.1), bucket.take(0.1)] == [True, False]
    assert bucket.available(1.1) == 10
    assert bucket.available(100) == 20


def test_float_error_loses_no_token():
    bucket = TokenBucket(rate=10, burst=1)
    assert all(bucket.take(5000 + step * 0.1) for step in range(1000))


def test_a_burst_of_zero_refuses_everything():
    assert TokenBucket(rate=100, burst=0).admit(50, at=0, over=10) == 0


def test_time_running_backwards_refills_nothing():
    bucket = TokenBucket(rate=1, burst=1)
    assert [bucket.take(10), bucket.take(5), bucket.take(10)] == [True, False, False]


@pytest.mark.parametrize("rate", [-1, float("nan"), float("inf")])
def test_nonsense_is_refused(rate):
    with pytest.raises(ValueError, match="finite"):
        TokenBucket(rate, 1)


def test_admit_equals_offering_requests_one_by_one():
    chance = random.Random(1)
    for _ in range(1500):
        limits = chance.choice([0, 0.5, 1, 3, 10, 40]), chance.choice([0, 1, 1.5, 2, 5, 20])
        fast, slow, at = TokenBucket(*limits), TokenBucket(*limits), 0
        for _ in range(4):
            requests, over = chance.choice([1, 2, 7, 30, 90]), chance.choice([0, 0.1, 1, 7])
            one_by_one = sum(slow.take(at + i * over / requests) for i in range(requests))
            assert fast.admit(requests, at, over) == one_by_one, (limits, requests, over)
            at += over + chance.choice([0, 0, 0.3])
