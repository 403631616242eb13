"""Stale reads, deaths and overlaps, each pinned to the one moment at which it does harm."""

import time
from unittest.mock import patch

import pytest

from tests.death import run_and_die
from tests.driver import shared_records
from throttlectl.aws.session import Aws

RESERVE, UPDATE = "PutFunctionConcurrency", "UpdateEventSourceMapping"


@pytest.fixture
def stale(sandbox):
    sandbox.remember_writes()
    return lambda operation: sandbox.faults.inject("stale", operation, times=1)


def change(who, line):
    return who(f"{line} --yes -o json").json["id"]


def undo_all(who):
    for listed in who("history --open -o json").json:
        who(f"undo {listed['id']} --yes --accept-loss --force")


def test_a_kill_pauses_a_trigger_that_a_stale_list_calls_paused(cli, worker, stale, state):
    cli("trigger pause worker --yes")
    cli("undo --yes")
    stale("ListEventSourceMappings")
    cli("kill worker --yes")
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}


@pytest.mark.parametrize("line", ["kill worker", "trigger pause worker"])
def test_a_stale_list_does_not_get_a_retired_trigger_resumed(
    cli, sandbox, build, stale, state, line
):
    build.function("worker", 20)
    build.trigger("worker", build.queue("jobs"), enabled=False)
    start = state()
    cli("trigger resume worker --yes")
    cli("undo --yes --accept-loss")
    stale("ListEventSourceMappings")
    cli(f"{line} --yes")
    undo_all(cli)
    assert state() == start


@pytest.mark.parametrize("line", ["restore f", "restore f --to 5", "undo"])
def test_a_stale_read_does_not_hide_a_deploy_from_an_undo(cli, build, deploy, stale, state, line):
    build.function("f", 37)
    cli("kill f --yes")
    deploy("f", 80)
    stale("GetFunctionConcurrency")
    cli(f"{line} --yes", exits=None)
    assert state() == {"f": 80}


def test_a_step_that_never_landed_does_not_slip_under_an_older_one(cli, worker, state):
    start = state()
    cli("kill worker --yes")
    run_and_die(cli, "restore worker --to 5 --yes", lambda call: call.operation == UPDATE, True)
    assert [c["action"] for c in cli("history --open -o json").json] == ["restore", "kill"]
    undo_all(cli)
    assert state() == start


def test_an_undo_does_not_make_a_dead_runs_step_look_applied(cli, teammate, build, state):
    build.function("f", 37)
    kill, eased = change(cli, "kill f"), change(cli, "restore f --to 8")
    run_and_die(teammate, "kill f --yes", lambda call: call.operation == RESERVE, lands=False)
    teammate("history")
    cli(f"undo {eased} --yes --accept-loss")
    cli(f"undo {kill} --yes")
    assert state() == {"f": 37}


def test_an_undo_does_not_close_a_kill_from_under_a_change_made_during_its_question(
    cli, teammate, sandbox, build, state
):
    build.function("f", 37)
    cli("kill f --yes")
    cli("undo", answers=[lambda: teammate("concurrency set f 37 --yes") and "y"], exits=3)
    undo_all(cli)
    assert (state(), shared_records(sandbox)) == ({"f": 37}, {})


def test_a_kill_does_not_pass_for_done_if_a_paused_trigger_is_resumed_during_its_question(
    cli, teammate, worker
):
    cli("trigger pause worker --yes")
    answers = [lambda: teammate("trigger resume worker --yes") and "y"]
    assert "became enabled" in cli("kill worker", answers=answers, exits=5).err


def test_a_stale_read_does_not_put_a_kill_on_record_for_a_function_at_0(
    cli, sandbox, build, deploy, stale
):
    build.function("f", 37)
    deploy("f", 0)
    read = "GetFunctionConcurrency"
    sandbox.faults.inject("stale", read, times=1, when=lambda _: sandbox.count(read) == 2)
    assert cli("kill f --yes -o json").json["steps"] == []


@pytest.mark.parametrize(
    ("unseen", "closing"),
    [
        ("concurrency set f 5", "kill f --yes"),
        ("concurrency set f 5", "restore f --yes"),
        ("concurrency set f 37", "undo --yes"),
    ],
)
def test_a_kill_that_was_closed_under_an_unshared_change_is_reopened(
    cli, teammate, sandbox, build, state, unseen, closing
):
    build.function("f", 37)
    kill = change(cli, "kill f")
    sandbox.faults.inject("deny", "PutParameter")
    change(teammate, unseen)
    sandbox.faults.clear()
    cli(closing)
    assert kill not in cli("history --open").out
    teammate("history --open")
    undo_all(cli)
    assert (state(), shared_records(sandbox)) == ({"f": 37}, {})


def test_a_switch_is_stacked_as_the_numbers_are_when_clocks_cannot_tell(cli, worker, state):
    start, moment = state(), time.time()
    lines = {"kill worker": 0.8, "restore worker --to 3": 0.9, "kill worker --accept-loss": 0}
    for line, ahead in lines.items():
        with patch.object(Aws, "now", return_value=moment + ahead):
            change(cli, line)
    undo_all(cli)
    assert state() == start


def test_two_changes_that_were_both_shared_late_still_stack(cli, teammate, sandbox, worker, state):
    start = state()
    sandbox.faults.inject("deny", "PutParameter")
    change(cli, "kill worker")
    change(teammate, "concurrency set worker 30")
    change(cli, "kill worker")
    sandbox.faults.clear()
    cli("history --open")
    teammate("history --open")
    undo_all(cli)
    assert state() == start
