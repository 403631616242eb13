"""A kill finishes its job, on a slow link, under throttling, and against Auto Scaling."""

import json
import threading
from pathlib import Path

import pytest

from tests.driver import shared_records
from throttlectl.aws import calls
from throttlectl.sandbox.call import AwsError

LIST, RESERVE = "ListEventSourceMappings", "PutFunctionConcurrency"
RELEASED_POLICY = Path(__file__).parent.parent / "stored/0.1/iam-policy.json"


def hold_until_the_zero(sandbox, operation):
    """Returns a list that says, for each held call, whether the 0 went out before it landed."""
    stopped, outcomes = threading.Event(), []

    def hold(call):
        if call.operation == RESERVE:
            stopped.set()
        elif call.operation == operation:
            outcomes.append(stopped.wait(7))

    sandbox.faults.before_call = hold
    return outcomes


@pytest.fixture
def billing(build):
    build.function("billing", 50)
    build.alias("billing", "live")
    build.provision("billing", "live", 33)


@pytest.fixture
def piped(build):
    build.function("f", 20)
    build.pipe("feed", build.queue("jobs", backlog=3), "f")


def test_it_waits_for_a_throttled_list_and_says_what_for(cli, sandbox, worker, state, monkeypatch):
    monkeypatch.setattr(calls, "backoff", lambda _: 0.5)
    sandbox.faults.inject("throttle", LIST, times=6)
    assert "Waiting for the list of triggers" in cli("kill worker --yes").err
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}


def test_a_slow_link_is_not_a_failed_check(cli, sandbox, worker, state):
    sandbox.faults.latency = 2.5
    cli("kill worker --yes")
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}


def test_with_consent_the_zero_goes_first_and_the_triggers_follow(
    cli, teammate, sandbox, worker, state, writes
):
    held = hold_until_the_zero(sandbox, LIST)
    change = cli("kill worker --yes --accept-loss -o json").json
    assert held == [True]
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}
    teammate(f"undo {change['id']} --yes")
    assert writes()[-2:] == [RESERVE, "UpdateEventSourceMapping"]
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}


def test_a_list_that_failed_is_asked_for_again(cli, sandbox, worker, state):
    sandbox.faults.inject("error", LIST, times=4)
    cli("kill worker --yes --accept-loss")
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}


@pytest.mark.parametrize(
    ("fault", "operation"), [("error", LIST), ("deny", "UpdateEventSourceMapping")]
)
def test_a_trigger_left_polling_is_told_with_its_harm(cli, sandbox, worker, fault, operation):
    sandbox.faults.inject(fault, operation)
    assert "dead-lettered unprocessed" in cli("kill worker --yes --accept-loss", exits=5).err


def test_it_names_the_triggers_that_were_off_already(cli, build, worker):
    build.trigger("worker", build.queue("retired"), enabled=False)
    assert "restore: trigger retired" in cli("kill worker --yes").err


def test_a_pipe_is_stopped_and_started_like_any_trigger(cli, teammate, build, piped, state):
    build.pipe("retired", build.queue("old"), "f", running=False)
    start = state()
    assert "Queue jobs keeps messages" in cli("kill f --yes").err
    assert state() == {"f": 0, "feed": "STOPPED", "retired": "STOPPED"}
    teammate("restore f --yes")
    assert state() == start
    cli("trigger pause f --source feed --yes")
    assert [(t["pipe"], t["enabled"]) for t in cli("trigger list -o json").json] == [
        (True, False)
    ] * 2
    cli("trigger resume f --yes")
    assert state() == start


def test_a_pipes_queue_is_guarded_too(cli, build):
    build.function("f")
    build.pipe("feed", build.queue("jobs", retention=300), "f")
    cli("kill f --yes", exits=3)


def test_a_slow_list_of_pipes_does_not_hold_up_the_zero(cli, sandbox, piped, state):
    held = hold_until_the_zero(sandbox, "ListPipes")
    assert "Queue jobs keeps messages" in cli("kill f --yes").out
    assert held == [True]
    assert state() == {"f": 0, "feed": "STOPPED"}


def test_a_pipe_is_not_started_into_another_stopped_function(cli, build, state):
    build.function("f")
    build.function("g")
    build.pipe("feed", build.queue("jobs"), "g", enrichment="f")
    cli("kill f --yes")
    cli("kill g --yes")
    assert "g is stopped" in cli("restore f --yes", exits=3).err
    cli("restore f g --yes")
    assert state() == {"f": None, "g": None, "feed": "RUNNING"}


def test_it_waits_out_a_pipes_transitions(cli, sandbox, piped, state):
    sandbox.set_trigger_transition(60)
    cli("kill f --yes")
    sandbox.faults.after_call = lambda call: call.service == "pipes" and sandbox.advance(11)
    cli("restore f --yes")
    assert state() == {"f": 20, "feed": "RUNNING"}


def test_a_role_from_the_first_release_still_kills_and_restores(cli, incident, state):
    start = state()
    incident.faults.policy = json.loads(RELEASED_POLICY.read_text())
    names = "order-worker mailer ledger-sync billing"
    assert "pipes:ListPipes" in cli(f"kill {names} --yes").err
    assert {state()[name] for name in names.split()} == {0}
    cli(f"restore {names} --yes")
    for line in ("trigger list", "concurrency show billing", "trigger pause order-worker -y"):
        cli(line)
    cli("undo --yes")
    assert state() == start


def test_provisioned_concurrency_that_auto_scaling_puts_back_is_removed_again(
    cli, sandbox, build, billing, state
):
    def scale(call):
        is_first = sandbox.count(call.operation) == 1
        if call.operation == "DeleteProvisionedConcurrencyConfig" and is_first:
            build.provision("billing", "live", 5)

    sandbox.faults.after_call = scale
    cli("kill billing --yes")
    assert state() == {"billing": 0}
    cli("kill billing --yes")
    cli("restore billing --yes")
    assert state() == {"billing": 50, "billing:live": 33}


def test_provisioned_concurrency_that_was_not_known_in_time_is_still_cleared(
    cli, teammate, sandbox, billing, state
):
    hold_until_the_zero(sandbox, "ListProvisionedConcurrencyConfigs")
    change = cli("kill billing --yes -o json").json
    assert state() == {"billing": 0}
    teammate(f"undo {change['id']} --yes")
    assert state() == {"billing": 50, "billing:live": 33}
    assert shared_records(sandbox) == {}


def test_a_replaced_trigger_is_gone_even_when_aws_answers_403(cli, sandbox, build, worker, state):
    sandbox.faults.policy = cli("iam-policy").json
    cli("kill worker --yes")
    sandbox.client("lambda").delete_event_source_mapping(UUID=worker)
    build.trigger("worker", build.queue("jobs"))
    assert "no longer exists" in cli("restore worker --yes").err
    assert state()["worker"] == 20
    assert cli("history --open -o json").json == []


def test_a_slow_lookup_does_not_let_managed_instances_pass_for_stopped(cli, sandbox, build):
    build.function("managed", managed=True)
    hold_until_the_zero(sandbox, "GetFunction")
    result = cli("kill managed --yes --accept-loss", exits=5)
    assert "put-function-scaling-config" in result.err
    assert "is stopped" not in result.out


def test_a_slow_pause_does_not_hold_up_the_retry_of_a_blocked_zero(
    cli, sandbox, build, billing, state
):
    build.trigger("billing", build.queue("jobs"))
    landed, outcomes = threading.Event(), []

    def hold(call):
        is_first = sandbox.count(call.operation) == 1
        if call.operation == "UpdateEventSourceMapping":
            outcomes.append(landed.wait(7))
        elif call.operation == "ListProvisionedConcurrencyConfigs" and is_first:
            raise AwsError("AccessDeniedException", "Not now.", 403)

    sandbox.faults.before_call = hold
    sandbox.faults.after_call = lambda c: c.operation == RESERVE and not c.error and landed.set()
    cli("kill billing --yes")
    assert outcomes == [True]


def test_one_functions_slow_lookup_does_not_hold_up_anothers_question(cli, sandbox, build, worker):
    build.function("thumbs")
    build.caller("thumbs", "s3.amazonaws.com")
    asked, outcomes = threading.Event(), []
    sandbox.faults.before_call = lambda call: (
        call.operation == "ListPipes" and outcomes.append(asked.wait(7))
    )
    cli("kill worker thumbs", answers=["y", lambda: asked.set() or "y"])
    assert outcomes == [True]
