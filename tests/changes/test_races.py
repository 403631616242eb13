"""Two people changing the same function at once. The teammate is a process of their own."""

import threading

import pytest

from tests.driver import shared_records, suggestions

RESERVE = "PutFunctionConcurrency"


@pytest.fixture
def stall(sandbox):
    """Start a command and hold its write at AWS's door. Gives the function that lets it in."""
    gate = threading.Event()

    def start(who, line):
        arrived = threading.Event()

        def hold(call):
            if call.operation == RESERVE and not arrived.is_set():
                arrived.set()
                gate.wait(30)

        sandbox.faults.before_call = hold
        process = who.start(f"{line} --yes")
        assert arrived.wait(30)
        while not shared_records(sandbox):
            assert process.poll() is None

        def finish():
            gate.set()
            process.communicate()
            return process.returncode

        return finish

    yield start
    gate.set()


def during(sandbox, operation, who, line):
    """Run a whole command just before the next such call lands."""

    def run(call):
        if call.operation == operation:
            sandbox.faults.before_call = None
            who.start(f"{line} --yes").communicate()

    sandbox.faults.before_call = run


def test_the_loser_of_a_race_is_not_told_that_it_is_put_back(
    cli, teammate, sandbox, build, stall, deploy, state
):
    build.function("f", 20)
    finish = stall(teammate, "kill f")
    winner = cli("concurrency set f 5 --yes -o json").json["id"]
    finish()
    deploy("f", 5)  # as if the two writes had landed the other way round
    refusal = teammate("undo --yes", exits=3).err
    assert winner in refusal
    teammate.paste(suggestions(refusal)[0], "--yes")
    teammate("restore f --yes")
    assert (state(), shared_records(sandbox)) == ({"f": 20}, {})


def test_of_two_kills_at_once_one_stays_open(cli, teammate, sandbox, build, stall, state):
    build.function("f", 20)
    finish = stall(teammate, "kill f")
    cli("kill f --yes")
    finish()
    assert [change["state"] for change in cli("history -o json").json] == ["open", "overtaken"]
    cli("restore f --yes")
    assert (state(), shared_records(sandbox)) == ({"f": 20}, {})


def test_a_restore_that_comes_before_a_kill_has_landed_does_not_lose_its_record(
    cli, teammate, build, stall, state
):
    build.function("f", 20)
    finish = stall(teammate, "kill f")
    cli("restore f --yes")
    threading.Event().wait(0.6)
    assert (finish(), state()) == (0, {"f": 0})
    cli("restore f --yes")
    assert state() == {"f": 20}


def test_a_kill_that_lands_while_a_restore_asks_stays_on_record(
    cli, teammate, worker, stall, state
):
    start = state()
    finish = stall(teammate, "kill worker")
    result = cli("restore worker", answers=[lambda: finish() or "y"], exits=1)
    assert "was still running kill worker" in result.err
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}
    cli("restore worker --yes")
    assert state() == start


def test_a_restore_left_at_its_question_does_not_outvote_a_newer_kill(
    cli, teammate, build, deploy, state
):
    build.function("f", 20)
    cli("kill f --yes")

    def meanwhile():
        teammate("restore f --yes")
        deploy("f", 35)
        teammate("kill f --yes")
        return "y"

    assert "after the preview" in cli("restore f", answers=[meanwhile], exits=3).err
    cli("restore f --yes")
    assert state() == {"f": 35}


def test_a_gentle_return_left_at_its_question_does_not_revive_a_new_kill(
    cli, teammate, build, state
):
    build.function("f", 20)
    cli("kill f --yes")
    cli("restore f --to 4 --yes")
    cli("restore f --to 10", answers=[lambda: teammate("kill f --yes") and "y"], exits=3)
    assert state() == {"f": 0}


def test_a_kill_in_the_middle_of_history_does_not_pass_for_a_deploy(
    cli, teammate, sandbox, build, state
):
    build.function("f", 20)
    cli("concurrency set f 5 --yes")
    during(sandbox, "GetFunctionConcurrency", teammate, "kill f")
    assert [change["state"] for change in cli("history -o json").json] == ["open", "open"]
    cli("restore f --yes")
    teammate("history")
    assert len({name.split("/")[2] for name in shared_records(sandbox)}) == 1


def test_a_change_that_cannot_be_read_does_not_pass_for_a_deploy(
    cli, teammate, sandbox, worker, state
):
    start = state()
    cli("kill worker --yes")
    teammate("restore worker --to 4 --yes")
    sandbox.faults.inject("error", service="ssm")
    assert cli("history -o json", exits=5).json[0]["state"] == "unknown"
    sandbox.faults.clear()
    cli("history")
    teammate("restore worker --yes")
    assert state() == start


@pytest.mark.parametrize(
    "lines",
    [
        ("concurrency set worker 5", "concurrency set worker 8"),
        ("concurrency set worker 5", "kill worker"),
        ("trigger pause worker", "kill worker"),
    ],
)
def test_whoever_wins_the_starting_state_stays_in_reach(
    cli, teammate, sandbox, worker, state, lines
):
    start = state()
    sandbox.faults.latency = 0.1
    runs = [who.start(f"{line} --yes") for who, line in zip((cli, teammate), lines, strict=True)]
    for run in runs:
        assert "has a bug" not in run.communicate()[1]
    sandbox.faults.clear()
    for _ in runs:
        for change in cli("history --open -o json").json:
            cli(f"undo {change['id']} --yes --accept-loss", exits=None)
    assert state() == start
