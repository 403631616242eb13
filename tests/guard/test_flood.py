"""The limiter under a flood of refusals, and with a table that keeps failing."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ReadTimeoutError

from throttlectl.guard import Limiter, refusals, rows
from throttlectl.sandbox.call import AwsError


@pytest.fixture(params=["fixed_window", "token_bucket"])
def algorithm(request):
    return request.param


@pytest.fixture
def make(algorithm, table, wiring):
    return lambda **options: Limiter(table.name, algorithm=algorithm, **wiring | options)


@pytest.fixture
def operator(algorithm, table, clock):
    """Steers acme's row for the first hour."""
    in_window = algorithm == "fixed_window"
    key = rows.window_key("acme", "x", int(clock())) if in_window else rows.bucket_key("acme", "x")

    class Operator:
        def grant(self, amount):
            change = ("ADD used :n", -amount) if in_window else ("ADD tokens :n", amount)
            table.change(key, *change)

        def block(self, on=True):
            if in_window:
                table.change(key, "SET used = :n", on * rows.BLOCK_AMOUNT)
            else:
                table.change(key, "SET blockedUntil = :n", on * (clock.START + 3600))

    return Operator()


def total(lines, metric="Refused"):
    return sum(line.get(metric, 0) for line in lines)


def refuse_with(code):
    def refuse(call):
        raise AwsError(code, "Not now")

    return refuse


def start_a_pause(limiter, sandbox):
    sandbox.faults.before_call = refuse_with("InternalServerError")
    for _ in range(3):
        limiter.consume("initech", "x")
    sandbox.faults.before_call = None
    assert limiter.consume("initech", "x").error == "InternalServerError"


def test_a_flood_costs_a_write_a_second_and_is_all_counted(make, sandbox, clock, lines):
    seen = []
    limiter = make(on_decision=seen.append)
    for request in range(505):
        clock.elapsed = request / 128
        limiter.consume("acme", "x", limit=5)
    assert [decision.allowed for decision in seen] == [True] * 5 + [False] * 500
    assert seen[-1].decided_at == clock()
    assert sandbox.count("UpdateItem") <= 10
    clock.elapsed += 1
    assert limiter.consume("globex", "x").allowed
    assert (total(lines), len(lines)) == (500, 8)
    assert {line["tenant"] for line in lines} == {"acme"}


def test_a_grant_shows_within_a_second(make, operator, clock):
    limiter = make()
    assert [limiter.consume("acme", "x", 1).allowed for _ in range(3)] == [True, False, False]
    operator.grant(1)
    clock.elapsed = 1
    assert [limiter.consume("acme", "x", 1).allowed for _ in range(2)] == [True, False]


def test_a_refusal_is_not_remembered_past_its_end_or_for_another_limit(make, clock):
    limiter = make()
    limiter.consume("acme", "x", 1, 60)
    clock.elapsed = 59.75
    assert not limiter.consume("acme", "x", 1, 60).allowed
    clock.elapsed = 60
    assert [limiter.consume("acme", "x", 1, 60).allowed for _ in range(2)] == [True, False]
    assert limiter.consume("acme", "y", 1, 60).allowed
    assert limiter.consume("acme", "x", 1, 60).retry_after == 60
    assert limiter.consume("acme", "x", 9, 60).limit == 9


def test_memory_is_bounded_and_forgetting_loses_no_count(make, sandbox, clock, lines, monkeypatch):
    monkeypatch.setattr(refusals, "MAX_REMEMBERED", 3)
    limiter = make()
    for tenant in "aaabbbcccddd":
        limiter.consume(tenant, "x", limit=0)
    sandbox.calls.clear()
    limiter.consume("b", "x", limit=0)
    assert sandbox.calls == []
    limiter.consume("a", "x", limit=0)
    assert sandbox.count("UpdateItem") == 1
    clock.elapsed = 1
    limiter.consume("e", "x")
    assert total(lines) == 14


def test_a_table_that_hangs_is_only_probed_and_then_used_again(
    make, sandbox, new_client, clock, lines, monkeypatch
):
    client, waited_at = new_client(), []

    def hang(**request):
        waited_at.append(clock.elapsed)
        raise ReadTimeoutError(endpoint_url=sandbox.endpoint)

    limiter = make(client=client)
    with monkeypatch.context() as outage:
        outage.setattr(client, "update_item", hang)
        for request in range(120):
            clock.elapsed = request / 4
            decision = limiter.consume(f"tenant-{request}", "x")
            assert (decision.allowed, decision.error) == (True, "ReadTimeoutError")
    assert waited_at == [0, 0.25, 0.5, 1.5, 3.5, 7.5, 15.5, 25.5]
    assert total(lines, "LimiterErrors") == 120
    clock.elapsed += 10
    assert [limiter.consume("acme", "x", 2).remaining for _ in range(2)] == [1, 0]


def test_a_seen_block_holds_through_an_outage_until_its_end(make, operator, sandbox, clock):
    limiter = make()
    operator.block()
    assert limiter.consume("acme", "x").reason == "blocked"
    sandbox.faults.inject("error")
    for clock.elapsed in (2, 4, 6, 6.5, 3599):
        decision = limiter.consume("acme", "x", limit=99)
        assert (decision.reason, decision.response()["statusCode"]) == ("blocked", 429)
        assert limiter.consume("globex", "x").allowed
    assert decision.retry_after == 1
    clock.elapsed = 3600
    assert limiter.consume("acme", "x").allowed


def test_a_block_that_was_lifted_does_not_come_back_in_an_outage(make, operator, sandbox, clock):
    limiter = make()
    operator.block()
    assert not limiter.consume("acme", "x").allowed
    operator.block(on=False)
    clock.elapsed = 1
    assert limiter.consume("acme", "x").allowed
    sandbox.faults.inject("error")
    assert limiter.consume("acme", "x").allowed


@pytest.mark.parametrize(
    "error",
    [
        AwsError("ValidationException", "An operand has an incorrect data type"),
        AwsError(
            "ThrottlingException",
            "Slow down",
            throttlingReasons=[{"reason": "TableWriteKeyRangeThroughputExceeded"}],
        ),
    ],
    ids=["damaged", "hot"],
)
def test_one_tenants_row_does_not_turn_off_the_others_limits(make, sandbox, clock, error):
    def refuse(call):
        raise error

    limiter = make()
    sandbox.faults.before_call = refuse
    for clock.elapsed in range(5):
        assert limiter.consume("acme", "x").error
    sandbox.faults.before_call = None
    assert limiter.consume("globex", "x", 5).remaining == 4


def test_a_table_that_throttles_some_writes_still_counts_the_rest(make, sandbox):
    limiter = make()
    sandbox.faults.before_call = refuse_with("ProvisionedThroughputExceededException")
    assert all(limiter.consume("acme", "x").error for _ in range(5))
    sandbox.faults.before_call = None
    assert limiter.consume("globex", "x", 5).remaining == 4


def test_a_probe_that_finds_a_damaged_row_ends_the_pause(make, table, sandbox, clock):
    for key in (rows.window_key("acme", "x", int(clock())), rows.bucket_key("acme", "x")):
        table.put(rows.to_wire({"pk": key, "used": 99, "limit": "many"}))
    limiter = make()
    start_a_pause(limiter, sandbox)
    clock.elapsed = 1
    assert "is not a number" in limiter.consume("acme", "x").error
    assert limiter.consume("globex", "x", 5).remaining == 4


@pytest.mark.parametrize("tenant", ["", "a" * 3000], ids=["empty", "long"])
def test_a_bad_name_raises_during_a_pause_too(make, sandbox, tenant):
    limiter = make()
    start_a_pause(limiter, sandbox)
    with pytest.raises(ValueError, match="tenant and operation"):
        limiter.consume(tenant, "x")


def test_repeats_before_a_freeze_are_counted_after_it_at_their_own_time(make, clock, lines):
    limiter = make()
    for _ in range(10):
        limiter.consume("acme", "x", limit=0)
    clock.elapsed = 900
    assert limiter.consume("globex", "x").allowed
    assert total(lines) == 10
    assert {line["_aws"]["Timestamp"] for line in lines} == {clock.START * 1000}


def test_a_flood_from_many_threads_is_exact_and_all_counted(make, clock, lines):
    seen = []
    limiter = make(on_decision=seen.append)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: limiter.consume("acme", "x", limit=5), range(505)))
    assert (len(seen), sum(decision.allowed for decision in seen)) == (505, 5)
    clock.elapsed = 1
    limiter.consume("globex", "x")
    assert total(lines) == 500
