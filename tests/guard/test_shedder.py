"""How the shedder reacts, on a simulated clock."""

import json
from contextlib import suppress
from random import Random

import pytest
from botocore.exceptions import ReadTimeoutError

from benchmarks.memory_table import MemoryTable
from throttlectl.guard import Shedder, rows


@pytest.fixture
def memory(clock):
    return MemoryTable(clock)


@pytest.fixture
def make(memory, clock, lines):
    random = Random(1)
    return lambda: Shedder("guard", client=memory, clock=clock, log=lines, random=random)


@pytest.fixture
def serve(clock):
    def run(shedder, latency, seconds):
        """Ten requests a second; returns the level after each second."""
        levels = []
        for _ in range(seconds):
            for turn in range(10):
                clock.elapsed += 0.1
                shedder.admit("user", rows.PRIORITIES[turn // 3])
                shedder.record(latency)
            levels.append(sum(shares(shedder)))
        return levels

    return run


def shares(shedder):
    return [shedder.admit("user", priority).share for priority in rows.PRIORITIES]


def force(memory, clock, share):
    memory.items[rows.policy_key()] = rows.ShedPolicy(forced_share=share).to_item()
    clock.elapsed += rows.REFRESH_SECONDS[1]


@pytest.mark.parametrize(
    ("latency", "expected"),
    [(0.49, [0, 0, 0, 0]), (0.5, [1, 0, 0, 0]), (0.99, [1, 1, 0, 0]), (3, [1, 1, 1, 0])],
)
def test_tiers_decide_which_priorities_are_shed(make, serve, latency, expected):
    shedder = make()
    assert max(serve(shedder, latency, 120)) == sum(expected)
    assert shares(shedder) == expected


def test_a_few_slow_calls_shed_nothing(make, serve, clock):
    shedder = make()
    serve(shedder, 0.1, 5)
    for _ in range(4):
        clock.elapsed += 30
        shedder.record(30, timed_out=True)
        assert sum(shares(shedder)) == 0


@pytest.mark.parametrize(
    ("latencies", "sheds"),
    [
        ([5] + [0.1] * 4, False),
        ([5] + [0.002] * 9, False),
        ([2, 2, 2, 0.1], True),
        ([2, 0.002], True),
    ],
)
def test_quick_calls_hide_no_queue_and_a_slow_tail_is_none(make, clock, latencies, sheds):
    shedder, most = make(), 0
    for latency in latencies * 100:
        clock.elapsed += 0.05
        shedder.record(latency)
        most = max(most, shares(shedder)[0])
    assert (most > 0) == sheds


def test_a_surge_of_cache_hits_hides_no_growing_queue(make, serve, clock):
    shedder = make()
    serve(shedder, 0.1, 5)
    for latency in ([0.8] + [0.002] * 4) * 20:
        clock.elapsed += 0.03
        shedder.record(latency)
    assert shares(shedder)[0] > 0


@pytest.mark.parametrize("tail", [0.55, 0.8, 5])
def test_a_slow_tail_does_not_keep_up_shedding_after_an_overload(make, serve, clock, tail):
    shedder = make()
    serve(shedder, 3, 5)
    for latency in ([tail] + [0.002] * 4) * 360:
        clock.elapsed += 0.05
        shedder.record(latency)
    assert sum(shares(shedder)) == 0


def test_a_lifted_forced_share_is_handed_over_and_then_ends(make, serve, memory, clock):
    shedder = make()
    force(memory, clock, 0.9)
    serve(shedder, 0.1, 30)
    del memory.items[rows.policy_key()]
    assert sum(shares(make())) > 2
    assert serve(shedder, 0.1, 45)[-1] == 0


def test_a_wave_of_cold_starts_sheds_nothing(make, clock):
    for _ in range(50):
        clock.elapsed += 2
        shedder = make()
        assert sum(shares(shedder)) == 0
        shedder.record(4)


def test_a_new_environment_sheds_from_its_first_request(make, serve):
    serve(make(), 3, 20)
    assert not make().admit("user", "low").allowed


def test_recovers_gradually(make, serve):
    shedder = make()
    serve(shedder, 3, 60)
    levels = serve(shedder, 0.1, 60)
    assert levels[-1] == 0
    assert sum(0 < level < 3 for level in levels) >= 15


@pytest.mark.parametrize("usual_latency", [0.2, 0.3, 0.45])
def test_recovers_to_any_latency_under_the_first_tier(make, serve, usual_latency):
    shedder = make()
    serve(shedder, 3, 60)
    assert serve(shedder, usual_latency, 150)[-1] == 0


def test_never_sticks_for_lack_of_samples(make, serve, clock):
    shedder = make()
    assert serve(shedder, 3, 60)[-1] == 3
    clock.elapsed += 40
    assert 0 < sum(shares(shedder)) < 2
    clock.elapsed += 35
    assert sum(shares(shedder)) == sum(shares(make())) == 0


@pytest.mark.parametrize(
    ("errors", "sheds"),
    [
        ([TimeoutError()], True),
        ([ReadTimeoutError(endpoint_url="dependency")], True),
        ([TimeoutError(), KeyError()], True),
        ([KeyError()], False),
        ([TimeoutError(), None], True),
        ([TimeoutError(), *[None] * 4], True),
        ([TimeoutError(), *[None] * 19], False),
    ],
)
def test_timeouts_are_slow_and_quick_failures_are_no_sign_of_health(make, clock, errors, sheds):
    shedder = make()
    for error in errors * 100:
        with suppress(Exception), shedder.measure():
            clock.elapsed += 0.05
            if error:
                raise error
    assert (shares(shedder)[0] > 0) == sheds


def test_measure_lets_exceptions_through(make):
    with pytest.raises(KeyError), make().measure():
        raise KeyError


def test_the_same_callers_are_shed_everywhere_and_a_higher_share_only_adds(make, memory, clock):
    def refused(share):
        force(memory, clock, share)
        shedder = make()
        return {user for user in range(2000) if not shedder.admit(f"user-{user}").allowed}

    assert refused(0.2) == refused(0.2) < refused(0.5) < refused(1)
    assert len(refused(0.2)) == pytest.approx(400, abs=60)
    assert (len(refused(0)), len(refused(1))) == (0, 2000)


def test_a_refusal_is_a_503_and_one_metric_line(make, memory, clock, lines):
    force(memory, clock, 1)
    shedder = make()
    assert shedder.admit("user", "critical").allowed
    reply = shedder.admit("user", "high").response()
    assert reply["statusCode"] == json.loads(reply["body"])["status"] == 503
    assert 5 <= int(reply["headers"]["Retry-After"]) <= 15
    assert [(line["Shed"], line["priority"], line["Shedder"]) for line in lines] == [
        (1, "high", "default")
    ]


def test_bad_arguments_raise(make, memory):
    with pytest.raises(ValueError, match="priority must be"):
        make().admit("user", "urgent")
    with pytest.raises(ValueError, match="caller must be"):
        make().admit(None)
    with pytest.raises(ValueError, match="seconds must be"):
        make().record(float("nan"))
    with pytest.raises(ValueError, match="milliseconds"):
        Shedder("guard", tiers_ms=(0.5, 0.6, 1), client=memory)


def test_ten_thousand_busy_environments_stay_within_one_items_throughput(make, memory, clock):
    fleet, requests = [], 0
    for second in range(30):
        # Ten times as fast as Lambda adds environments to one function.
        fleet += [make() for _ in range(min(1000, 10_000 - len(fleet)))]
        for index, shedder in enumerate(fleet):
            clock.elapsed = second + index / len(fleet)
            shedder.admit("user")
            shedder.record(0.1)
            requests += 1
    assert max(memory.reads.values()) < 3000
    assert max(memory.writes.values()) < 1000
    assert memory.reads.total() + memory.writes.total() < requests / 3
