import time

import pytest

from tests.driver import shared_records
from throttlectl.aws import usage_plans
from throttlectl.sandbox.call import Dropped


@pytest.fixture
def left(cli):
    return lambda name="acme": [
        p["remaining"] for p in cli(f"key show {name} -o json").json["plans"]
    ]


def test_a_grant_touches_one_key_and_not_the_plan(cli, shop, left):
    shop.key("idle", shop.starter)
    cli("key grant acme 300 -y")
    assert (left(), left("idle")) == ([300], [1000])
    cli("key grant idle 5 -y")
    assert left("idle") == [1005]
    assert cli.sandbox.count("UpdateUsagePlan") == 0


def test_traffic_during_the_question_is_not_given_back(cli, shop, left):
    key = shop.key("busy", shop.starter, used=100)
    cli("key grant busy 50", answers=[lambda: shop.use(shop.starter, key, 600) or "y"])
    assert left("busy") == [350]


def test_traffic_before_the_read_back_is_no_failure(cli, shop, left):
    cli.sandbox.faults.after_call = lambda call: (
        call.operation == "UpdateUsage" and shop.use(shop.starter, shop.acme, 300)
    )
    cli("key grant acme 300 -y")
    assert left() == [0]


def test_awss_reply_confirms_a_grant_that_reads_lag_behind(cli, shop, monkeypatch):
    stale = {shop.acme: usage_plans.Counts([1000], 0)}
    monkeypatch.setattr("throttlectl.limits.plans.usage.get_counts", lambda *_: stale)
    assert cli("key grant acme 300 -y -o json").json["steps"][0]["status"] == "applied"


@pytest.mark.parametrize(("used_since", "remaining"), [(0, 200), (150, 50), (350, 0), (500, 0)])
def test_undo_takes_back_the_grant_but_not_below_0(
    cli, teammate, shop, left, used_since, remaining
):
    key = shop.key("busy", shop.starter, used=800)
    undo = cli("key grant busy 300 -y -o json").json["undo"]
    shop.use(shop.starter, key, used_since)
    teammate.paste(undo, "-y", "--force")
    assert left("busy") == [remaining]
    assert cli("history --open -o json").json == []


def test_grants_add_up_and_are_undone_in_any_order(cli, teammate, shop, left):
    first = cli("key grant acme 100 -y -o json").json
    second = cli("key grant acme 30 -y -o json")
    assert first["id"] in second.err
    teammate.paste(first["undo"], "-y")
    assert left() == [30]
    teammate.paste(second.json["undo"], "-y", "--force")
    assert left() == [0]


@pytest.mark.parametrize("times", [1, None])
def test_a_lost_reply_does_not_double_it(cli, shop, left, times):
    cli.sandbox.faults.inject("lost_reply", "UpdateUsage", times=times)
    cli("key grant acme 300 -y")
    assert left() == [300]


def _grant_as_the_network_fails(cli, lands):
    def cut(call):
        if cli.sandbox.count("UpdateUsage") > lands or (
            cli.sandbox.count("UpdateUsage") and call.operation != "UpdateUsage"
        ):
            raise Dropped

    cli.sandbox.faults.inject("lost_reply", "UpdateUsage")
    cli.sandbox.faults.before_call = cut
    cli("key grant acme 300 -y", exits=5)
    cli.sandbox.faults.clear()


def test_running_it_again_after_doubt_does_not_double_it(cli, shop, left):
    _grant_as_the_network_fails(cli, lands=True)
    assert "did land" in cli("key grant acme 300 -y", exits=3).err
    assert left() == [300]
    cli("key grant acme 300 -y --force")
    assert left() == [600]


def test_running_it_again_finishes_one_that_never_landed(cli, shop, left):
    _grant_as_the_network_fails(cli, lands=False)
    again = cli("key grant acme 300 -y -o json").json
    assert left() == [300]
    assert [change["id"] for change in cli("history --open -o json").json] == [again["id"]]


def test_a_grant_ends_with_its_period(cli, shop, monkeypatch):
    id_ = cli("key grant acme 300 -y -o json").json["id"]
    later = time.time() + 32 * 86400
    monkeypatch.setattr("time.time", lambda: later)
    assert "ended by itself" in cli(f"undo {id_} -y").text
    assert cli.sandbox.count("UpdateUsage") == 1
    assert shared_records(cli.sandbox) == {}


def test_a_key_in_several_plans_needs_plan(cli, shop, left):
    shop.key("two", shop.starter, shop.plan("beta", quota=10, stages=[shop.beta]))
    assert "beta and starter. Choose with --plan" in cli("key grant two 5 -y", exits=2).err
    assert "not in gold" in cli("key grant two 5 --plan gold -y", exits=1).err
    cli("key grant two 5 --plan beta -y")
    assert left("two") == [15, 1000]


@pytest.mark.parametrize(
    ("arguments", "exits", "cause"),
    [
        ("acme 0", 2, "range"),
        ("acme -5", 2, "range"),
        ("acme 1.5", 2, "valid"),
        ("free 5", 1, "has no quota"),
        ("loose 5", 1, "in no usage plan"),
        ("idle 2147483647", 3, "Grant fewer"),
    ],
)
def test_a_grant_that_makes_no_sense_is_refused(cli, shop, arguments, exits, cause):
    shop.key("free", shop.plan("open"))
    shop.key("loose")
    shop.key("idle", shop.starter)
    assert cause in cli(f"key grant {arguments} -y", exits=exits).err
    assert cli.sandbox.count("UpdateUsage") == 0


def test_a_grant_that_reads_lag_behind_is_neither_replaced_nor_forgotten(cli, shop, left):
    cli("key grant acme 300 -y")
    with pytest.MonkeyPatch.context() as lagging:
        stale = {shop.acme: usage_plans.Counts([1000], 0)}
        lagging.setattr("throttlectl.limits.plans.usage.get_counts", lambda *_: stale)
        assert "would replace it" in cli("key grant acme 5 -y", exits=3).err
        assert "try again in a few minutes" in cli("undo -y", exits=3).err
    assert left() == [300]
    cli("undo -y")
    assert left() == [0]


def test_equal_grants_are_undone_oldest_first(cli, shop, left):
    for change in [cli("key grant acme 100 -y -o json").json for _ in range(2)]:
        cli.paste(change["undo"], "-y")
    assert left() == [0]
