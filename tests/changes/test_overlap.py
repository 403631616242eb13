"""The record stays true when people, deploys and stale reads overlap."""

import signal
import sqlite3
import threading
import time
from contextlib import closing
from unittest.mock import patch

import pytest

from tests.changes.test_stores import only_record, pack, unpack
from tests.driver import Cli, shared_records
from throttlectl.changes import freshness
from throttlectl.sandbox.services.functions import Lambda

RESERVE = "PutFunctionConcurrency"


@pytest.fixture
def third(cli, tmp_path):
    return Cli(cli.sandbox, tmp_path / "third", user="third")


def open_steps(who):
    changes = who("history --open -o json").json
    return [(step["before"], step["after"]) for change in changes for step in change["steps"]]


def read_once_as(sandbox, name, stale):
    """The next read of a reservation gives this value."""
    with sandbox.region() as region:
        function = region.state(Lambda).functions[name]
    true = function.reserved

    def before(call):
        if call.operation == "GetFunctionConcurrency":
            sandbox.faults.before_call, sandbox.faults.after_call = None, after
            function.reserved = stale

    def after(call):
        if call.operation == "GetFunctionConcurrency":
            sandbox.faults.after_call = None
            function.reserved = true

    sandbox.faults.before_call = before


def test_a_teammates_change_during_a_kills_question_stays_open(cli, teammate, build, worker, state):
    build.function("thumbs", 40)
    build.caller("thumbs", "s3.amazonaws.com")
    cli(
        "kill thumbs worker", answers=["y", lambda: teammate("concurrency set thumbs 1 -y") and "y"]
    )
    assert [c["action"] for c in cli("history -o json").json] == ["kill", "concurrency set"]
    cli("restore thumbs worker --yes")
    assert state()["thumbs"] == 1
    assert open_steps(teammate) == [(40, 1)]


@pytest.mark.parametrize("first", ["history", "restore f --yes"])
def test_one_stale_read_closes_nothing(cli, sandbox, build, state, first):
    build.function("f", 37)
    cli("kill f --yes")
    read_once_as(sandbox, "f", 37)
    cli(first)
    if first == "history":
        cli("restore f --yes")
    assert state() == {"f": 37}


def test_one_stale_read_does_not_make_a_kill_pass_for_done(cli, sandbox, build, state):
    build.function("f", 37)
    read_once_as(sandbox, "f", 0)
    cli("kill f --yes")
    assert state() == {"f": 0}


def test_one_stale_read_does_not_make_a_cap_pass_for_set(cli, sandbox, build, state):
    build.function("f", 37)
    sandbox.faults.inject("deny", "GetFunction")
    read_once_as(sandbox, "f", 5)
    assert "became 37" in cli("concurrency set f 5 --yes", exits=3).err


@pytest.mark.parametrize("slow_by", [0.9, 4, 200])
def test_a_slow_clock_loses_no_original(cli, teammate, worker, state, slow_by):
    start = state()
    cli("kill worker --yes")
    with patch("throttlectl.aws.session.time", wraps=time) as slow:
        slow.time = lambda: time.time() - slow_by
        teammate("restore worker --to 5 --yes")
    assert [c["action"] for c in cli("history -o json").json] == ["restore", "kill"]
    cli("restore worker --yes")
    assert state() == start


def test_a_kill_that_was_replaced_and_set_again_still_offers_the_original(
    cli, teammate, third, build, deploy, state
):
    build.function("f", 37)
    cli("kill f --yes")
    deploy("f", 2)
    teammate("history")
    deploy("f", 0)
    assert "it was 37" in third("restore f --yes", exits=3).err
    third("restore f", answers=["y", "y"])
    assert state() == {"f": 37}


@pytest.mark.parametrize("other", ["restore worker --to 4", "restore worker"])
@pytest.mark.parametrize("held", [RESERVE, "UpdateEventSourceMapping"])
def test_two_restores_at_once_leave_the_start_in_reach(
    cli, teammate, third, sandbox, worker, state, other, held
):
    start = state()
    cli("kill worker --yes")

    def overlap(call):
        if call.operation == held and call.access_key == "oncall":
            sandbox.faults.before_call = None
            teammate.start(f"{other} --yes").communicate()

    sandbox.faults.before_call = overlap
    cli("restore worker --to 4 --yes", exits=None)
    third("restore worker --yes")
    assert state() == start
    assert (open_steps(cli), shared_records(sandbox)) == ([], {})


def test_a_third_person_sees_who_killed_and_who_restored(cli, teammate, third, worker):
    cli("kill worker --yes --reason loop")
    teammate("restore worker --yes")
    restore, kill = third("history -o json").json
    assert (kill["identity"].split("/")[-1], kill["reason"]) == ("oncall", "loop")
    assert (kill["state"], kill["closed_by"]) == ("undone", restore["identity"])
    assert kill["at"] <= restore["at"] <= kill["closed_at"]
    assert "undone by teammate" in third("history").out


@pytest.mark.parametrize("revived", [37, 5])
@pytest.mark.parametrize("ending", ["restore f --yes", "keep {id}", "kill f --yes"])
def test_an_overridden_kill_stays_listed_until_it_is_dealt_with(
    cli, teammate, third, build, deploy, revived, ending
):
    build.function("f", 37)
    id_ = cli("kill f --yes -o json").json["id"]
    deploy("f", revived)
    for who in (teammate, cli, third):
        listed = who("history --open -o json").json
        assert [(change["id"], change["state"]) for change in listed] == [(id_, "overridden")]
    teammate(ending.format(id=id_))
    assert id_ not in cli("history --open").out


def test_a_deploy_during_a_long_kill_and_restore_keeps_its_values(
    cli, sandbox, build, deploy, state, monkeypatch
):
    monkeypatch.setattr(freshness, "FRESH_SECONDS", 0)
    names = build.functions(40, reserved=5, tags={"team": "x"})
    build.trigger(names[-2], build.queue("jobs"))

    def at_the_first_write(name, value):
        def deploy_now(call):
            if call.operation == RESERVE:
                sandbox.faults.before_call = None
                deploy(name, value)

        sandbox.faults.before_call = deploy_now

    at_the_first_write(names[-1], 80)
    cli("kill --yes", *names)
    at_the_first_write(names[-2], 60)
    assert "someone has just set" in cli("restore --tag team=x --yes").err
    expected = dict.fromkeys(names, 5) | {names[-1]: 80, names[-2]: 60, "jobs": ("Enabled", None)}
    assert (state(), shared_records(sandbox)) == (expected, {})


def test_with_yes_an_old_read_is_not_written_over(cli, sandbox, build, deploy, state, monkeypatch):
    monkeypatch.setattr(freshness, "FRESH_SECONDS", 0)
    build.function("f", 20)
    # The brake's check asks for this metric, once the reservation has been read.
    sandbox.faults.after_call = lambda call: "AsyncEventAge" in str(call.params) and deploy("f", 9)
    assert "changed it to 9" in cli("concurrency set f 5 --yes", exits=3).err
    assert state() == {"f": 9}


def test_a_group_restore_names_a_kill_that_was_never_shared(cli, teammate, sandbox, build, state):
    build.functions(3, tags={"team": "x"})
    cli("kill fn-00000 fn-00001 --yes")
    sandbox.faults.inject("deny", "PutParameter")
    assert cli("kill fn-00002 --yes -o json").json["shared"] is False
    sandbox.faults.clear()
    assert "on record: fn-00002" in teammate("restore --tag team=x --yes", exits=5).err
    assert list(state().values()) == [None, None, 0]


def signal_at(sandbox, operation, who, line, number, **options):
    """Run a command, and send it a signal as it makes that call."""
    started = threading.Event()

    def send(call):
        if call.operation == operation:
            sandbox.faults.before_call = None
            started.wait()
            process.send_signal(number)
            time.sleep(0.3)

    sandbox.faults.before_call = send
    process = who.start(line, **options)
    started.set()
    out, _ = process.communicate()
    return process.returncode, out


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_hangup_lets_a_kill_finish_and_be_reported(cli, sandbox, worker, state, number):
    code, out = signal_at(sandbox, "UpdateEventSourceMapping", cli, "kill worker --yes", number)
    assert (code, state()) == (0, {"worker": 0, "jobs": ("Disabled", 20)})
    assert "throttlectl restore worker" in out


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_hangup_does_not_strand_a_key_between_plans(cli, incident, number):
    line = "key move initech restricted --yes"
    code, out = signal_at(incident, "DeleteUsagePlanKey", cli, line, number)
    assert code == 0
    assert "not a member -> member  done" in out


def test_under_nohup_a_hangup_stays_ignored(cli, sandbox, worker, state):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    line = "kill worker --yes"
    code, _ = signal_at(sandbox, "GetFunction", cli, line, signal.SIGHUP, preexec_fn=nohup)
    assert (code, state()["worker"]) == (0, 0)


def test_ctrl_c_before_the_triggers_are_listed_says_that_they_still_poll(cli, sandbox, worker):
    sandbox.faults.inject("hang", "ListEventSourceMappings")
    process = cli.start("kill worker --yes --accept-loss")
    while "Waiting for" not in process.stderr.readline() or not sandbox.count(RESERVE):
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "may still be polling" in process.communicate()[1]
    assert process.returncode == 5


@pytest.mark.parametrize("is_kill", [False, True])
def test_a_record_written_by_hand_cannot_stop_a_function(
    cli, teammate, sandbox, build, deploy, state, is_kill
):
    build.function("checkout", 7)
    id_ = teammate("concurrency set checkout 50 --yes -o json").json["id"]
    name, value = only_record(sandbox)
    record = unpack(value)
    record["steps"][0]["before"] = 0
    record["change"] |= {"stop": is_kill, "at": time.time() - 9 * 86400}
    sandbox.client("ssm").put_parameter(Name=name, Value=pack(record), Overwrite=True)
    assert "--force" in cli(f"undo {id_} --yes --accept-loss", exits=3).err
    cli("restore checkout --yes", exits=1)
    assert state() == {"checkout": 50}
    cli(f"undo {id_} --yes --force")
    assert state() == {"checkout": 0}


def test_a_step_cannot_be_slipped_into_a_change_of_ones_own(cli, sandbox, build, state):
    build.function("f", 20)
    build.function("checkout", 50)
    id_ = cli("concurrency set f 5 --yes -o json").json["id"]
    record = unpack(only_record(sandbox)[1])
    forged = {"id": "forged23", "address": {"function": "checkout"}, "before": 0, "after": 50}
    record["steps"][0] |= forged
    name = f"/throttlectl/{id_}/more"
    sandbox.client("ssm").put_parameter(Name=name, Value=pack(record), Type="String")
    cli("undo --yes")
    assert state() == {"f": 20, "checkout": 50}


def test_many_open_kills_are_read_without_the_calls_that_a_kill_needs(
    cli, teammate, sandbox, build
):
    for name in build.functions(30, tags={"team": "x"}):
        build.trigger(name, f"arn:aws:sqs:us-east-1:123456789012:{name}")
    cli("kill --tag team=x --yes --accept-loss")
    sandbox.calls.clear()
    assert len(open_steps(teammate)) == 60
    shared_limit = [
        c for c in sandbox.calls if c.service == "lambda" and c.operation != "GetFunction"
    ]
    assert [call.operation for call in shared_limit] == ["ListEventSourceMappings"]


def test_a_step_of_an_unknown_kind_spoils_only_itself(cli, sandbox, build, worker, state):
    build.function("other", 9)
    sandbox.faults.inject("deny", "PutParameter")
    cli("kill worker other --yes")
    sandbox.faults.clear()
    with closing(sqlite3.connect(cli.journal)) as journal, journal:
        journal.execute("UPDATE steps SET step = replace(step, 'triggers.enabled', 'new.thing')")
    result = cli("history -o json", exits=5)
    assert "Upgrade" in result.err
    assert "damaged" not in result.err
    assert [bool(step["error"]) for step in result.json[0]["steps"]] == [True, False, False]
    cli("undo --yes --accept-loss", exits=5)
    assert (state()["worker"], state()["other"]) == (20, 9)


def test_undo_puts_several_ids_in_order(cli, teammate, sandbox, worker, state):
    start = state()
    lines = ["concurrency set worker 9", "concurrency set worker 4", "kill worker"]
    first, second, kill = (cli(f"{line} --yes -o json").json["id"] for line in lines)
    teammate(f"undo {first} {kill} {second} --yes")
    assert (state(), shared_records(sandbox)) == (start, {})


def test_a_mistyped_id_among_several_undoes_nothing(cli, worker, state):
    id_ = cli("kill worker --yes -o json").json["id"]
    cli(f"undo {id_} nonesuch --yes", exits=1)
    assert state()["worker"] == 0


def test_a_teammate_can_undo_a_kept_change_by_id(cli, teammate, worker, state):
    kept = cli("concurrency set worker 30 --yes --keep -o json").json
    assert kept["shared"] is True
    teammate(f"undo {kept['id']} --yes")
    assert state()["worker"] == 20
    assert cli(f"history {kept['id']} -o json").json["state"] == "undone"
