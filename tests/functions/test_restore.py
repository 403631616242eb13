import signal

import pytest

from tests.driver import shared_records, suggestions


def test_each_function_gets_back_exactly_what_it_had(cli, build, state):
    build.function("a")
    build.function("b", 20)
    build.function("c", 0)
    cli("kill a b --yes")
    cli("kill a b --yes")
    result = cli("restore a b c --yes", exits=5)
    assert state() == {"a": None, "b": 20, "c": 0}
    cli.paste(suggestions(result.err)[0], "--yes")
    assert state()["c"] is None


def test_with_nothing_on_record_it_fails_and_says_what_it_sees(cli, worker):
    assert "It is running" in cli("restore worker --yes", exits=1).err
    assert "Did you mean worker?" in cli("restore wroker --yes", exits=1).err


def test_a_teammate_restores_one_function_out_of_a_bulk_kill(cli, teammate, sandbox, build, state):
    build.function("a", 5)
    build.function("b", 7)
    cli("kill a b --yes")
    teammate("restore b --yes")
    assert state() == {"a": 0, "b": 7}
    cli("undo --yes")
    assert state() == {"a": 5, "b": 7}
    assert shared_records(sandbox) == {}


def test_when_the_pool_was_taken_it_says_what_fits_and_can_be_run_again(cli, build, deploy, state):
    build.function("worker", 300)
    build.trigger("worker", build.queue("jobs"))
    cli("kill worker --yes")
    build.function("hog", 800)
    refusal = cli("restore worker --yes", exits=1).err
    assert "at most 100" in refusal
    assert "restore worker --to 100" in refusal
    assert state() == {"worker": 0, "hog": 800, "jobs": ("Disabled", None)}
    deploy("hog", 100)
    cli("restore worker --yes")
    assert state() == {"worker": 300, "hog": 100, "jobs": ("Enabled", None)}


def test_a_value_set_by_a_deploy_stays_and_the_trigger_is_resumed(
    cli, sandbox, worker, deploy, state
):
    cli("kill worker --yes")
    deploy("worker", 5)
    result = cli("restore worker --yes")
    assert state() == {"worker": 5, "jobs": ("Enabled", 20)}
    assert "changed it to 5" in result.err
    assert "paused -> enabled" in result.out
    assert shared_records(sandbox) == {}
    cli.paste(suggestions(result.err)[0], "--yes")
    assert state()["worker"] == 20


def test_a_kill_after_a_deploy_comes_back_to_the_deploys_value(cli, worker, deploy, state):
    cli("kill worker --yes")
    deploy("worker", 5)
    cli("kill worker --yes")
    cli("restore worker --yes")
    assert state() == {"worker": 5, "jobs": ("Enabled", 20)}


def test_it_undoes_only_the_kill_and_names_the_older_change(cli, worker, state):
    older = cli("concurrency set worker 5 --yes -o json").json["id"]
    cli("kill worker --yes")
    result = cli("restore worker --yes")
    assert state() == {"worker": 5, "jobs": ("Enabled", 5)}
    assert f"still open: {older}" in result.out


@pytest.mark.parametrize("attempt", ["undo", "undo {id}", "restore worker"])
def test_a_stale_journal_revives_nothing(cli, teammate, worker, deploy, state, attempt):
    id_ = cli("kill worker --yes -o json").json["id"]
    teammate("restore worker --yes")
    deploy("worker", 0)
    cli(f"{attempt.format(id=id_)} --yes", exits=1)
    assert state()["worker"] == 0


def test_a_stale_journal_does_not_outvote_a_newer_kill(cli, teammate, worker, deploy, state):
    cli("kill worker --yes")
    teammate("restore worker --yes")
    deploy("worker", 35)
    teammate("kill worker --yes")
    cli("restore worker --yes")
    assert state()["worker"] == 35


def test_a_journal_that_cannot_be_checked_needs_force(cli, sandbox, worker, state):
    cli("kill worker --yes")
    sandbox.faults.inject("error", service="ssm")
    assert "--force" in cli("restore worker --yes", exits=3).err
    cli("restore worker --yes --force")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}
    sandbox.faults.clear()
    cli("history")
    assert shared_records(sandbox) == {}


def test_coming_back_gently_keeps_the_original_on_record(cli, teammate, sandbox, worker, state):
    cli("kill worker --yes")
    cli("restore worker --to 21 --yes", exits=2)
    cli("restore worker --to 4 --yes")
    assert state() == {"worker": 4, "jobs": ("Enabled", 4)}
    cli("restore worker --to 10 --yes")
    assert state() == {"worker": 10, "jobs": ("Enabled", 10)}
    teammate("restore worker --yes")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}
    assert shared_records(sandbox) == {}


def test_undoing_a_gentle_return_pauses_the_triggers_again(cli, worker, state):
    kill = cli("kill worker --yes -o json").json["id"]
    killed = state()
    gentle = cli("restore worker --to 4 --yes -o json").json["id"]
    assert f"undo {gentle}" in cli(f"undo {kill} --yes", exits=3).err
    cli("undo --yes")
    assert state() == killed


def test_provisioned_concurrency_waits_for_a_cap_that_holds_it(cli, build, state):
    build.function("billing", 50)
    build.alias("billing", "live")
    build.provision("billing", "live", 10)
    cli("kill billing --yes")
    cli("restore billing --to 5 --yes")
    assert state() == {"billing": 5}
    cli("restore billing --yes")
    assert state() == {"billing": 50, "billing:live": 10}


def test_it_waits_out_a_triggers_transitions(cli, sandbox, worker, state):
    sandbox.set_trigger_transition(60)
    cli("kill worker --yes")
    assert state()["jobs"][0] == "Disabling"
    sandbox.faults.after_call = lambda call: (
        call.operation == "GetEventSourceMapping" and sandbox.advance(21)
    )
    cli("restore worker --yes")
    assert state()["jobs"][0] == "Enabled"


def test_a_deleted_trigger_is_reported_and_closed(cli, sandbox, worker, state):
    cli("kill worker --yes")
    sandbox.client("lambda").delete_event_source_mapping(UUID=worker)
    assert "no longer exists" in cli("restore worker --yes").err
    assert state() == {"worker": 20}
    assert cli("history --open -o json").json == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_it_works_after_the_kill_was_cut_off_between_a_write_and_its_reply(
    cli, sandbox, worker, state, number
):
    sandbox.faults.inject("hang", "GetFunctionConcurrency", when=lambda _: state()["worker"] == 0)
    sandbox.faults.after_call = lambda call: (
        call.operation == "PutFunctionConcurrency" and process.send_signal(number)
    )
    process = cli.start("kill worker --yes")
    out, err = process.communicate()
    sandbox.faults.clear()
    assert state()["worker"] == 0
    if number == signal.SIGINT:
        assert process.returncode == 5
        assert "throttlectl restore worker" in out
        assert "Traceback" not in err
    cli("restore worker --yes")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}


def test_two_people_killing_at_once_lose_nothing(cli, teammate, sandbox, worker, state):
    sandbox.faults.latency = 0.1
    runs = [who.start("kill worker --yes") for who in (cli, cli, teammate)]
    for run in runs:
        assert "Traceback" not in run.communicate()[1]
    sandbox.faults.clear()
    assert state()["worker"] == 0
    cli("restore worker --yes")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}
    assert shared_records(sandbox) == {}


def test_the_deploys_value_is_told_even_if_history_noticed_it_first(cli, worker, deploy, state):
    cli("kill worker --yes")
    deploy("worker", 5)
    cli("history")
    assert "changed it to 5" in cli("restore worker --yes").err
    assert state() == {"worker": 5, "jobs": ("Enabled", 20)}


def test_a_gentle_return_after_a_deploy_still_holds_the_queue_back(cli, worker, deploy, state):
    cli("kill worker --yes")
    deploy("worker", 50)
    assert "only fits its queues" in cli("restore worker --to 4 --yes").err
    assert state() == {"worker": 50, "jobs": ("Enabled", 4)}
    cli("restore worker --yes")
    assert state() == {"worker": 50, "jobs": ("Enabled", 20)}


def test_it_reaches_the_original_even_if_the_kill_was_closed_under_a_gentle_return(
    cli, worker, state
):
    kill = cli("kill worker --yes -o json").json["id"]
    cli("restore worker --to 4 --yes")
    cli(f"keep {kill}")
    cli("restore worker --yes")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}


@pytest.mark.parametrize("lines", [["--to 200"], ["--to 50", ""]])
def test_what_fits_is_offered_as_a_restore_so_the_original_stays_in_reach(
    cli, build, deploy, state, lines
):
    build.function("worker", 300)
    cli("kill worker --yes")
    build.function("hog", 800)
    for options in lines:
        result = cli(f"restore worker --yes {options}", exits=None)
    cli.paste(suggestions(result.err)[-1], "--yes")
    assert state()["worker"] == 100
    deploy("hog", 1)
    cli("restore worker --yes")
    assert state()["worker"] == 300
