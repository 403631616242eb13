import pytest

from throttlectl.account import series

MINUTE = 1_800_000_000
NOW = MINUTE + 20


def points(*values):
    """One a minute, ending in the minute under way."""
    return {MINUTE - 60 * age: v for age, v in enumerate(reversed(values)) if v is not None}


def test_quiet_partial_minutes_are_no_recovery():
    assert series.is_happening(points(90, 80, 0, None, 0), NOW)
    assert series.recent_peak(points(900, 880, 400, 12, None), NOW) == 900


@pytest.mark.parametrize(("quiet_minutes", "happening"), [(0, True), (4, True), (5, False)])
def test_an_old_point_is_not_now(quiet_minutes, happening):
    assert series.is_happening(points(7, *[None] * quiet_minutes), NOW) is happening


def test_no_data_is_not_zero():
    old = points(7, *[None] * 9)
    for read in (series.recent_total, series.recent_peak, series.recent_rate):
        assert read(old, NOW) is None
        assert read(points(0), NOW) == 0
    assert series.total(old) == 7
    assert series.data_age([{}], NOW) is None
    assert series.data_age([{}, old], NOW) == 9 * 60 + 20


def test_a_rate_ignores_the_half_reported_minute():
    assert series.recent_rate(points(600, 600, 600, 300, 10), NOW) == 10


@pytest.mark.parametrize(
    ("throttles", "invocations", "share"),
    [(25, 75, 0.25), (9, None, 1), (0, 5, 0), (None, 5, None), (0, None, None)],
)
def test_throttled_calls_are_not_invocations(throttles, invocations, share):
    assert series.throttled_share(throttles, invocations) == share


def test_remainder_is_by_minute_and_never_negative():
    assert series.remainder(points(10, 10), [points(4, 9), points(None, 9)]) == points(6, 0)
