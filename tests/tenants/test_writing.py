import base64
import json
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.changes.test_stores import only_record
from tests.driver import shared_records
from tests.tenants.tables import SPAN, WINDOW, Table, window_start
from throttlectl.common.text import iso
from throttlectl.guard import Limiter, connect

KNOWN = f"--table limits --operation reports:create --window {SPAN}"


def meanwhile(work):
    """Say yes, after `work` has happened while the question was up."""
    return [lambda: (work(), "y")[1]]


def test_a_grant_admits_that_many_more_and_a_teammate_can_undo_it(cli, teammate, table):
    key = table.count("acme", 60)
    change = cli("tenant grant acme 10 --table limits -y -o json").json
    assert "The grant ends at" in change["notes"][0]
    assert table.admits("acme", 12) == 10
    teammate(f"undo {change['id']} -y")
    assert table.rows()[key] == {"used": 70, "expiresAt": window_start(1) + 60}
    cli(f"undo {change['id']} --force -y", exits=None)
    assert table.rows()[key]["used"] == 70


def test_a_grant_that_may_admit_fewer_says_how_many(cli, table):
    table.count("acme", 70)
    assert "this admits 5;" in cli("tenant grant acme 15 --table limits --limit 60 -y").err
    assert table.admits("acme", 7) == 5


def test_a_count_below_zero_is_explained(cli, table):
    table.count("acme", 1)
    cli("tenant grant acme 15 --table limits -y")
    assert "below zero" in cli("tenant show acme --table limits").out


def test_no_concurrent_increment_is_lost(cli, table):
    key = table.count("acme", 40)
    with ThreadPoolExecutor(2) as pool:
        traffic = [pool.submit(table.admits, "acme", 15, limit=1000) for _ in range(2)]
        cli("tenant grant acme 10 --table limits -y")
    assert table.rows()[key]["used"] == 30 + sum(each.result() for each in traffic) == 60
    cli("tenant reset acme --table limits", answers=meanwhile(lambda: table.consume("acme", 99)))
    assert table.rows()[key]["used"] == 1


def test_a_lost_reply_does_not_double_a_grant_or_its_undo(cli, table, sandbox):
    key = table.count("acme", 60)
    for line, used in (("tenant grant acme 10 --table limits -y", 50), ("undo -y", 60)):
        sandbox.faults.inject("lost_reply", "UpdateItem", times=1)
        cli(line)
        assert table.rows()[key]["used"] == used


def test_two_resets_at_once_do_not_double_the_limit(cli, teammate, table):
    key = table.count("acme", 60)
    line = "tenant reset acme --table limits"
    result = cli(line, answers=meanwhile(lambda: teammate(f"{line} -y")), exits=3)
    assert "Someone lowered it" in result.err
    assert table.rows()[key]["used"] == 0


@pytest.mark.parametrize("action", ["grant acme 5", "reset acme", "block acme"])
def test_a_window_that_ends_during_the_question_is_no_success(cli, table, skip_to, action):
    key = table.count("acme", 60)
    answers = meanwhile(lambda: skip_to(window_start(1) + 1))
    assert "window ended" in cli(f"tenant {action} --table limits", answers=answers, exits=3).err
    assert table.rows()[key]["used"] == 60


def test_a_long_block_survives_the_window_ending_during_the_question(cli, table, skip_to):
    table.count("acme", 1)
    answers = meanwhile(lambda: skip_to(window_start(1) + 1))
    cli(f"tenant block acme --table limits --for {SPAN}", answers=answers)
    assert not table.consume("acme")


def test_undo_leaves_a_later_window_alone(cli, table, skip_to):
    table.count("acme", 60)
    change = cli("tenant grant acme 10 --table limits -y -o json").json["id"]
    skip_to(window_start(1) + 1)
    before = table.rows()
    assert "ended by itself" in cli(f"undo {change} -y").text
    assert table.rows() == before
    assert shared_records(cli.sandbox) == {}


@pytest.mark.parametrize("place", ["--table limits", KNOWN])
def test_a_block_holds_under_any_limit_through_the_coming_windows(cli, table, place):
    table.count("acme", 7)
    cli(f"tenant block acme {place} --for 30d -y")
    admitted = [table.consume("acme", limit=10**9, offset=n) for n in range(5)]
    assert admitted == [False] * 4 + [True]
    assert all(row["expiresAt"] % WINDOW == 60 for row in table.rows().values())
    (row,) = cli(f"tenant show acme {place} -o json").json
    assert (row["state"], row["used"], row["resets_at"]) == ("blocked", 7, iso(window_start(4)))
    assert "000,000" not in cli("tenant list --table limits").out
    assert "Nothing to change" in cli(f"tenant block acme {place} --for 30d -y").out
    assert "is blocked" in cli(f"tenant grant acme 5 {place} -y", exits=3).err
    cli(f"tenant reset acme {place} -y")
    assert all(table.consume("acme", offset=n) for n in range(4))


def test_undoing_a_block_that_was_lifted_gives_nothing_away(cli, table):
    key = table.count("acme", 7)
    block = cli("tenant block acme --table limits -y -o json").json["id"]
    cli("tenant reset acme --table limits -y")
    cli(f"undo {block} -y")
    assert table.rows()[key]["used"] == 0


def test_a_block_covers_operations_that_the_tenant_has_yet_to_use(cli, table):
    table.count("acme", 1, offset=-1)
    table.count("globex", 1, "search")
    cli("tenant block acme --table limits -y")
    assert not table.consume("acme")
    assert not table.consume("acme", operation="search")
    assert table.consume("globex", operation="search")


@pytest.mark.parametrize("span", ["0s", "32d", "soon", "1d"])
def test_an_absurd_block_is_refused(cli, table, span):
    table.count("acme", 1, window=300)
    cli(f"tenant block acme --table limits --window 5m --for {span} -y", exits=2)
    assert cli.sandbox.count("UpdateItem") == 0


def test_a_tenant_with_no_row(cli, table):
    assert "Nothing to change" in cli(f"tenant reset a#b {KNOWN} -y").out
    assert table.rows() == {}
    assert "--window" in cli("tenant grant a#b 2 --table limits --operation x -y", exits=2).err
    assert (
        "Check its spelling" in cli(f"tenant grant a#b 2 {KNOWN} --algorithm fixed_window -y").err
    )
    assert table.admits("a#b", 6, limit=3) == 5
    (row,) = table.rows().values()
    assert row["expiresAt"] == window_start(1) + 60


def test_a_grant_far_past_the_limit_really_admits_that_many(cli, flexible):
    flexible.count("acme", 500)
    line = "tenant grant acme 3 --table flexible"
    assert "needs its limit" in cli(f"{line} -y", exits=2).err
    cli(f"{line} --limit 60", answers=meanwhile(lambda: flexible.admits("acme", 5)))
    assert flexible.admits("acme", 5) == 3


def test_a_first_use_block_ends_when_it_says_and_can_be_undone(cli, teammate, flexible):
    flexible.count("acme", 5)
    before = flexible.rows()["rlflx:acme"]
    change = cli("tenant block acme --table flexible --for 3h -y -o json").json["id"]
    assert not flexible.consume("acme", later=3 * 3600 - 60)
    teammate(f"undo {change} -y")
    assert flexible.rows()["rlflx:acme"] == before | {"points": 6}
    cli("tenant block acme --table flexible --for 3h -y")
    assert flexible.consume("acme", later=3 * 3600 + 2)


def test_a_first_use_block_with_no_window_running(cli, flexible):
    flexible.count("acme", 61, ends_in=-10)
    assert "Add --for" in cli("tenant block acme --table flexible -y", exits=2).err
    cli("tenant block acme --table flexible --for 1h -y")
    assert flexible.admits("acme", 2) == 0
    cli("undo -y")
    assert flexible.admits("acme", 4, limit=3) == 3


@pytest.mark.parametrize("action", ["block acme", "grant acme 5 --limit 60"])
def test_undo_leaves_a_row_that_the_library_has_rewritten(cli, flexible, action):
    flexible.count("acme", 60)
    cli(f"tenant {action} --table flexible -y")
    ends = int(time.time()) + 99
    flexible.update("rlflx:acme", "SET points = :n, expire = :e", "expire <> :e", n=61, e=ends)
    cli("undo -y")
    assert flexible.rows()["rlflx:acme"]["points"] == 61


def test_old_marks_do_not_pile_up_in_a_row_that_is_used_again(cli, flexible, skip_to):
    for _ in range(3):
        flexible.consume("acme")
        cli("tenant reset acme --table flexible -y")
        skip_to(time.time() + 3601)
    assert len(flexible.rows()["rlflx:acme"]) == 3


def test_a_key_with_no_prefix_and_a_row_with_no_end(cli, flexible):
    flexible.put(key="bad", points=61, expire=-1)
    assert "never resets" in cli("tenant block bad --table flexible --for 1h -y", exits=2).err
    cli("tenant reset bad --table flexible --limit 60 -y")
    row = flexible.rows()["bad"]
    assert (row["points"], row["expire"]) == (0, -1)


@pytest.fixture
def bucket(table, monkeypatch):
    # A remembered refusal would hide a change for a second.
    monkeypatch.setattr("throttlectl.guard.refusals.REMEMBER_SECONDS", 0)
    limiter = Limiter(
        "limits",
        algorithm="token_bucket",
        client=connect(30),
        log=lambda line: None,
        clock=lambda: time.time(),
    )
    return lambda most: sum(limiter.consume("a#b", "op", 4, 3600).allowed for _ in range(most))


def test_a_grant_is_not_swallowed_by_a_buckets_refill(cli, bucket, skip_to):
    assert bucket(5) == 4
    skip_to(time.time() + 3700)
    cli("tenant grant a#b 3 --table limits -y")
    assert bucket(9) == 7


def test_a_bucket_is_reset_blocked_and_freed(cli, bucket, skip_to):
    bucket(4)
    cli("tenant reset a#b --table limits -y")
    cli("tenant block a#b --table limits --for 5h -y")
    assert cli("tenant list --table limits -o json").json[0]["state"] == "blocked"
    skip_to(time.time() + 4 * 3600)
    assert bucket(1) == 0
    cli("undo -y")
    assert bucket(5) == 4


def test_a_configured_bucket_is_steered_before_its_first_request(cli, bucket, configure):
    configure("tables: {limits: {algorithm: token_bucket, window: 1h, limit: 4}}")
    cli("tenant block a#b --operation op -y")
    assert bucket(1) == 0
    cli("tenant reset a#b --operation op -y")
    cli("tenant grant a#b 2 --operation op -y")
    assert bucket(7) == 6


def forge(sandbox, change):
    """Edit the one shared record's step."""
    name, value = only_record(sandbox)
    record = json.loads(zlib.decompress(base64.b64decode(value[2:])))
    change(record["steps"][0])
    packed = base64.b64encode(zlib.compress(json.dumps(record).encode())).decode()
    sandbox.client("ssm").put_parameter(Name=name, Value=f"1:{packed}", Overwrite=True)
    return record["change"]["id"]


def test_a_forged_record_cannot_reach_another_item(cli, teammate, table, sandbox):
    accounts = Table(sandbox, "accounts", "pk")
    accounts.put(pk="mallory", balance=5)
    table.count("acme", 60)
    cli("tenant grant acme 10 --table limits -y")
    elsewhere = {"table": "accounts", "row": '{"pk":{"S":"mallory"}}', "count": "balance"}
    change = forge(sandbox, lambda step: step["address"].update(elsewhere))
    teammate(f"undo {change} --force -y", exits=None)
    assert accounts.rows() == {"mallory": {"balance": 5}}


def test_a_forged_record_chooses_neither_attribute_nor_amount(cli, teammate, table, sandbox):
    key = table.count("acme", 60, limit=60)
    cli("tenant grant acme 10 --table limits -y")

    def inflate(step):
        step["address"]["count"], step["before"] = "limit", 10**6

    teammate(f"undo {forge(sandbox, inflate)} -y")
    assert table.rows()[key] == {"used": 60, "limit": 60, "expiresAt": window_start(1) + 60}


@pytest.mark.parametrize("address", [{"row": "[]"}, {"row": "{"}, {"table": "a/b"}, {"ends": 1e99}])
def test_a_malformed_address_is_reported(cli, teammate, table, sandbox, address):
    table.count("acme", 60)
    cli("tenant grant acme 10 --table limits -y")
    forge(sandbox, lambda step: step["address"].update(address))
    assert "malformed" in teammate("history", exits=5).err


def test_a_partial_scan_changes_nothing(cli, table, sandbox):
    table.count("acme", 60)
    table.count("odd", "many")
    sandbox.faults.inject("error", "Scan", when=lambda call: call.params["Segment"] == 3)
    cli("tenant block acme --table limits -y", exits=1)
    assert sandbox.count("UpdateItem") == 0
    sandbox.faults.clear()
    cli("tenant block acme --table limits -y")
