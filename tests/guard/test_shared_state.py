"""The shedder against DynamoDB."""

from random import Random

import pytest

from throttlectl.guard import Shedder, rows
from throttlectl.guard.table import GuardTable, TableError


@pytest.fixture
def make(table, wiring):
    return lambda name="default": Shedder(table.name, name, random=Random(1), **wiring)


@pytest.fixture
def serve(clock):
    def run(shedder, latency):
        for _ in range(12):
            clock.elapsed += 0.5
            shedder.admit("user", "low")
            shedder.record(latency)

    return run


def stored_state(table):
    return rows.parse_state(table.get(rows.state_key()))


def test_environments_share_state_by_name(make, serve, table):
    serve(make(), 3)
    state = stored_state(table)
    assert (state.latency_ms, state.tiers_ms) == (3000, rows.DEFAULT_TIERS_MS)
    assert make().admit("user", "low").share == min(1, state.level) > 0
    assert make("other").admit("user", "low").share == 0


def test_a_policy_takes_effect_within_seconds_and_sampling_leaves_it_alone(make, serve, table):
    shedder = make()
    serve(shedder, 0.3)
    assert shedder.admit("user", "low").share == 0
    policy = rows.ShedPolicy(tiers_ms=(100, 200, 250))
    table.put(policy.to_item())
    serve(shedder, 0.3)
    serve(shedder, 0.3)
    assert shedder.admit("user", "low").share > 0
    assert rows.parse_policy(table.get(rows.policy_key())) == policy


def test_observing_refuses_nobody(make, table, lines):
    table.put(rows.ShedPolicy("observe", forced_share=1).to_item())
    admission = make().admit("user")
    assert (admission.allowed, admission.would_shed) == (True, True)
    assert [(line["WouldShed"], "Shed" in line) for line in lines] == [(1, False)]


def test_off_refuses_nobody_and_writes_nothing(make, serve, table, sandbox, lines):
    table.put(rows.ShedPolicy("off", forced_share=1).to_item())
    serve(make(), 3)
    assert {call.operation for call in sandbox.calls} == {"BatchGetItem"}
    assert lines == []


def test_a_policy_from_a_later_release_refuses_nobody(make, table, lines):
    table.put(rows.ShedPolicy(forced_share=1).to_item() | rows.to_wire({"version": 2}))
    assert make().admit("user").allowed
    assert "upgrade" in lines[0]["error"]


def test_an_outage_keeps_the_last_policy_and_costs_few_calls(make, serve, table, sandbox, lines):
    table.put(rows.ShedPolicy(forced_share=1).to_item())
    shedder = make()
    serve(shedder, 0.1)
    sandbox.calls.clear()
    sandbox.faults.inject("error")
    serve(shedder, 0.1)
    assert not shedder.admit("user").allowed
    assert 2 <= len(sandbox.calls) == sum("ShedderErrors" in line for line in lines) <= 3
    assert make().admit("user").allowed


def test_a_partial_read_does_not_pass_for_a_missing_policy(new_client, monkeypatch):
    client = new_client()
    partial = {"Responses": {"guard": []}, "UnprocessedKeys": {"guard": {"Keys": [{}]}}}
    monkeypatch.setattr(client, "batch_get_item", lambda **request: partial)
    with pytest.raises(TableError, match="UnprocessedKeys"):
        GuardTable("guard", client).read(rows.policy_key())


def test_one_report_is_taken_in_each_slot(make, table, clock):
    for elapsed, revision in [(100, 1), (100.05, 1), (100.2, 2), (0, 3)]:
        clock.elapsed = elapsed  # The last one: a clock far ahead must not hold the slot.
        make().record(0.1)
        assert stored_state(table).revision == revision


def test_a_slow_reporter_does_not_overwrite_newer_state(make, table, sandbox):
    newer = rows.ShedState(level=2, revision=5)

    def overtake(call):
        sandbox.faults.after_call = None
        table.put(newer.to_item())

    sandbox.faults.after_call = overtake
    make().record(0.1)
    assert stored_state(table) == newer
