"""A small, seeded run of the overload benchmark."""

import statistics

import pytest

from benchmarks.overload import TIMEOUT_SECONDS, Scenario, simulate

QUICK = {"seed": 77, "workers": 20, "environments": (10, 500), "settled_from": 45, "seconds": 75}
SMALL = {"seed": 77, "workers": 3, "environments": (20, 20)}


@pytest.mark.parametrize("overload", [2, 5, 10])
def test_shared_state_meets_the_goals(overload):
    run = simulate(Scenario(overload, **QUICK))
    assert run.score().meets_goals, run.score()
    assert run.critical_shed == 0


@pytest.mark.parametrize("strategy", ["none", "private"])
def test_without_shared_state_the_queue_stays_full(strategy):
    assert simulate(Scenario(5, strategy, **QUICK)).score().p95 > 2.5


@pytest.mark.parametrize("cache_hits", [0, 0.5])
def test_cache_hits_hide_no_overload(cache_hits):
    score = simulate(Scenario(3, cache_hits=cache_hits, **SMALL)).score()
    assert score.goodput >= 0.9
    assert score.p95 <= 1.2


def test_a_deep_overload_with_cache_hits_meets_the_first_minutes_goal_on_average():
    surges = [
        Scenario(10, cache_hits=0.5, **SMALL | {"seed": seed, "seconds": 65}) for seed in range(8)
    ]
    assert statistics.mean(simulate(surge).score(5, 65).goodput for surge in surges) >= 0.85


def test_a_deep_overload_is_met_within_ten_seconds():
    after = simulate(Scenario(10, **SMALL | {"seconds": 45})).span(15, 45)
    assert after.successes_per_second >= 0.95 * len(after.latencies) / after.seconds > 20


def test_lifting_a_forced_share_in_an_overload_times_nothing_out():
    run = simulate(Scenario(5, forced=(0.9, 30), **SMALL | {"seconds": 90}))
    assert max(run.span(30, 90).latencies) < TIMEOUT_SECONDS
    assert run.score(60, 90).goodput >= 0.85
