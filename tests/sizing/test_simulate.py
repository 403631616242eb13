from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from throttlectl.sizing.simulation import Allowance, OfferedTraffic, Simulation, Spike


def simulate(cli, options):
    return cli(f"simulate {options} -o json", env={"AWS_REGION": None}).json


def test_a_full_bucket_passes_its_burst_and_refills_at_the_rate(cli):
    result = simulate(cli, "--rate 10 --burst 20 --spike 21")
    assert (result["passed"], result["throttled"]) == (20, 1)
    assert [row["tokens"] for row in result["rows"]] == [10, 20, 20]


@pytest.mark.parametrize(("later", "passed"), [("0.1s", 21), ("99ms", 20)])
def test_one_more_passes_a_tenth_of_a_second_later(cli, later, passed):
    assert simulate(cli, f"--rate 10 --burst 20 --spike 20 --spike 2@{later}")["passed"] == passed


def test_the_table_says_that_it_is_a_model(cli):
    out = cli("simulate --rate 10 --steady 20").out
    assert "Of 200 requests in 10s, 81 would get a 429 (40.5%)." in out
    assert "A model, not a measurement" in out


def test_a_quota_runs_out_and_comes_back(cli):
    result = simulate(cli, "--rate 10 --quota 1000 --steady 2 --for 2d")
    assert (result["passed"], result["throttled"], result["over_quota"]) == (2000, 0, 343_600)
    assert result["quota_ran_out_at"] == 499.5


def test_says_when_a_quota_would_run_out_after_the_run(cli):
    assert "runs out after 1h." in cli("simulate --rate 10 --quota 7200 --steady 2").out
    assert "lasts the day" in cli("simulate --rate 10 --quota 200000 --steady 2").out


def test_a_spread_spike_adds_to_steady_traffic(cli):
    rows = simulate(cli, "--rate 50 --steady 30 --spike 600@3s --spike-for 2s --for 6s")["rows"]
    assert [row["offered"] for row in rows] == [30, 30, 30, 330, 330, 30]
    assert [row["passed"] for row in rows] == [30, 30, 30, 149, 50, 30]


def test_trillions_of_requests_are_no_more_work(cli):
    result = simulate(cli, "--rate 1000 --steady 1000000 --for 90d")
    assert result["passed"] == pytest.approx(1000 * 90 * 86_400 + 2000, abs=2)


def test_zero_refuses_everything(cli):
    assert simulate(cli, "--rate 0 --steady 5")["passed"] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rate 10", "Describe the traffic"),
        ("--rate inf --steady 1", "plain digits"),
        ("--rate 10 --burst 0 --steady 1", "or neither"),
        ("--rate 10 --spike 1.5", "whole number"),
        ("--rate 10 --spike 5@20s --for 10s", "Lengthen --for"),
        ("--rate 10 --spike 5@3", "with its unit"),
        ("--rate 10 --steady 1 --for 1d --step 1s", "1,000 rows"),
        ("--rate 10 --steady 1 --for 91d", "at most 90d"),
        ("--rate 10 --spike 1@90d --spike-for 90d", "must end within 90d"),
        ("--rate 10 --steady 1 --period month", "Give --quota"),
        ("--rate 1 --burst 1 --steady 1000 --for 1h", "Shorten --for"),
    ],
)
def test_bad_input_is_refused(cli, options, cause):
    assert cause in cli(f"simulate {options}", exits=2).err


paces = st.fractions("1/4", 40, max_denominator=4)


@given(
    paces,
    st.integers(1, 30),
    st.none() | st.integers(0, 100),
    paces,
    st.lists(st.tuples(st.integers(1, 40), st.fractions(0, 4, max_denominator=10)), max_size=3),
    st.fractions("1/2", 5, max_denominator=2),
)
def test_agrees_with_offering_each_request_in_turn(rate, burst, quota, steady, spikes, step):
    times = [index / steady for index in range(200) if index / steady < 5]
    times += [at for requests, at in spikes for _ in range(requests)]
    tokens, last, passed, over_quota = Fraction(burst), 0, 0, 0
    for at in sorted(times):
        tokens, last = min(burst, tokens + (at - last) * rate), at
        if passed == quota:
            over_quota += 1
        elif tokens >= 1:
            tokens, passed = tokens - 1, passed + 1

    traffic = OfferedTraffic(
        steady, tuple(Spike(n, at, Fraction(0)) for n, at in spikes), Fraction(5)
    )
    rows = Simulation(Allowance(rate, burst, quota, "day"), traffic, step).rows

    assert sum(row.offered for row in rows) == len(times)
    assert sum(row.passed for row in rows) == passed
    assert sum(row.over_quota for row in rows) == over_quota
