import pytest

from throttlectl.guard import Limiter, rows

START = 1_800_000_000
KEY = f"acme#reports:create#{START}"


@pytest.fixture
def consume(table, wiring):
    limiter = Limiter(table.name, **wiring)
    return lambda limit=2: limiter.consume("acme", "reports:create", limit=limit)


def test_each_request_is_one_write_on_the_common_row(consume, table, sandbox, clock):
    clock.elapsed = 1234.5
    assert [consume().reset_at for _ in range(3)] == [START + 3600] * 3
    assert [call.operation for call in sandbox.calls] == ["UpdateItem"] * 3
    assert table.get(KEY) == {
        "pk": {"S": KEY},
        "used": {"N": "2"},
        "expiresAt": {"N": str(START + 3660)},
        "limit": {"N": "2"},
        "tenant": {"S": "acme"},
        "operation": {"S": "reports:create"},
    }


def test_carries_on_from_another_handlers_count(consume, table):
    table.put(rows.to_wire({"pk": KEY, "used": 1, "expiresAt": START + 3660}))
    assert [consume().allowed for _ in range(2)] == [True, False]


@pytest.mark.parametrize("limit", [0, 2])
def test_a_grant_written_ahead_adds_to_the_limit(consume, table, limit):
    table.change(KEY, "ADD used :n", -3)
    decisions = [consume(limit) for _ in range(7)]
    assert [d.remaining for d in decisions if d.allowed] == list(reversed(range(limit + 3)))


def test_a_block_refuses_and_its_undo_keeps_the_count(consume, table, clock):
    consume()
    table.change(KEY, "ADD used :n", rows.BLOCK_AMOUNT)
    blocked = consume()
    assert (blocked.reason, blocked.remaining, blocked.retry_after) == ("blocked", 0, 3600)
    table.change(KEY, "ADD used :n", -rows.BLOCK_AMOUNT)
    clock.elapsed = 1
    assert [consume().allowed for _ in range(2)] == [True, False]


@pytest.mark.parametrize("stored", [{}, {"limit": 100}])
def test_a_refusal_corrects_the_stored_limit_once(consume, table, sandbox, clock, stored):
    table.put(rows.to_wire({"pk": KEY, "used": 80, **stored}))
    for clock.elapsed in range(3):
        assert not consume(60).allowed
    row = rows.parse_window(table.get(KEY))
    assert (row.used, row.limit, sandbox.count("UpdateItem")) == (80, 60, 4)


def test_a_damaged_row_fails_open_and_is_named(consume, table, lines):
    table.put(rows.to_wire({"pk": KEY, "used": 9, "limit": "many"}))
    assert consume().reason == "table_error"
    assert KEY in lines[0]["error"]
