import signal
import threading

import pytest

from tests.driver import shared_records, suggestions
from throttlectl.limits.triggers import settings as trigger_settings
from throttlectl.sandbox.services.functions import invalid

ARN = "arn:aws:lambda:us-east-1:123456789012:function:worker"
PAUSE, RESERVE = "UpdateEventSourceMapping", "PutFunctionConcurrency"


def test_pauses_triggers_before_the_zero_and_resumes_them_after_the_cap(cli, worker, state, writes):
    killed = cli("kill worker --yes")
    assert state() == {"worker": 0, "jobs": ("Disabled", 20)}
    assert "account 123456789012, us-east-1" in killed.out
    assert "Running invocations finish" in killed.out
    assert "Terraform" in killed.out

    restored = cli.paste(suggestions(killed.out)[-1], "--yes")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}
    assert writes() == [PAUSE, RESERVE, RESERVE, PAUSE]
    assert "about 1,200 messages" in restored.err


def test_reaches_triggers_on_aliases_and_leaves_disabled_ones_off(cli, build, worker, state):
    build.alias("worker", "live")
    build.trigger("worker", build.queue("retired"), enabled=False)
    build.trigger("worker:live", build.queue("urgent"))
    build.function("worker-2")
    build.trigger("worker-2", build.queue("other"))
    start = state()
    cli("kill worker --yes")
    assert [state()[queue][0] for queue in ("jobs", "urgent", "other")] == [
        "Disabled",
        "Disabled",
        "Enabled",
    ]
    cli("restore worker --yes")
    assert state() == start


@pytest.mark.parametrize(
    "typed", [ARN, "123456789012:function:worker", f"{ARN}:live", "worker:live"]
)
def test_takes_arns_and_says_that_an_alias_means_the_whole_function(cli, worker, state, typed):
    result = cli("kill --yes", typed)
    assert state()["worker"] == 0
    assert ("stops all of worker" in result.err) == typed.endswith(":live")


@pytest.mark.parametrize(
    "typed",
    [
        ARN.replace("us-east-1", "eu-west-1"),
        ARN.replace("123456789012", "999999999999"),
        "999999999999:function:worker",
    ],
)
def test_an_arn_from_elsewhere_never_stops_its_namesake(cli, worker, writes, typed):
    assert typed.split(":function")[0][-12:] in cli("kill --yes", typed, exits=3).err
    assert writes() == []


def test_an_arn_is_refused_while_the_account_is_unknown(cli, sandbox, worker, writes):
    sandbox.faults.inject("error", "GetCallerIdentity")
    sandbox.faults.inject("deny", "GetFunction")
    cli("kill --yes --accept-loss", ARN, exits=1)
    assert writes() == []


def test_with_sts_down_an_arn_is_checked_against_the_functions_own(cli, sandbox, worker, state):
    sandbox.faults.inject("error", "GetCallerIdentity")
    cli("kill --yes", ARN.replace("123456789012", "999999999999"), exits=3)
    assert state()["worker"] == 20
    cli("kill --yes", ARN)
    assert state()["worker"] == 0


def test_a_typo_among_the_names_stops_nothing(cli, worker, writes):
    assert "Did you mean worker?" in cli("kill worker wroker --yes", exits=1).err
    assert writes() == []


def test_by_name_it_never_lists_the_accounts_functions(cli, sandbox, worker):
    cli("kill worker --yes")
    assert sandbox.count("ListFunctions") == 0


def test_by_tag_and_stack(cli, build, state):
    for name, team in [("a", "orders"), ("b", "orders"), ("c", "search"), ("d", "orders")]:
        build.function(name, tags={"team": team})
    build.stack("inner", ["b"])
    build.stack("shop", ["a", "c"], nested=["inner"])
    cli("kill --tag team=orders --stack shop --yes")
    assert state() == {"a": 0, "b": 0, "c": None, "d": None}
    cli("kill --tag team=orders --yes")
    cli("restore --stack shop --yes")
    assert state() == {"a": None, "b": None, "c": None, "d": 0}


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("", 2, "Name the functions"),
        ("''", 2, "not a function"),
        ("'work*'", 2, "not a function"),
        ("--tag team", 2, "KEY=VALUE"),
        ("--tag team=nobody", 1, "No function"),
        ("--stack ''", 2, "empty"),
        ("--stack nothing", 1, "nothing"),
    ],
)
def test_bad_choices_change_nothing(cli, worker, writes, arguments, code, cause):
    assert cause in cli(f"kill {arguments} --yes", exits=code).err
    assert writes() == []


def test_a_trigger_that_will_not_pause_does_not_stop_the_kill(cli, sandbox, worker, state):
    sandbox.faults.inject("deny", PAUSE)
    assert "lambda:UpdateEventSourceMapping" in cli("kill worker --yes", exits=5).err
    assert state() == {"worker": 0, "jobs": ("Enabled", 20)}


def test_a_pause_that_failed_is_tried_again_after_the_zero(cli, sandbox, worker, state, writes):
    sandbox.faults.inject("deny", PAUSE, times=1)
    cli("kill worker --yes")
    assert writes() == [PAUSE, RESERVE, PAUSE]
    assert state()["jobs"][0] == "Disabled"


def test_the_zero_does_not_wait_for_a_pause_that_hangs(cli, sandbox, worker):
    zero_sent, released = threading.Event(), []

    def hold_the_pause(call):
        if call.operation == RESERVE:
            zero_sent.set()
        elif call.operation == PAUSE:
            released.append(zero_sent.wait(6))

    sandbox.faults.before_call = hold_the_pause
    cli("kill worker --yes")
    assert released == [True]


@pytest.mark.parametrize("enabled", [True, False])
def test_a_trigger_caught_updating_is_restored_to_what_it_was(cli, sandbox, build, state, enabled):
    build.function("worker")
    uuid = build.trigger("worker", build.queue("jobs"), enabled=enabled)
    start = state()
    sandbox.set_trigger_transition(60)
    sandbox.client("lambda").update_event_source_mapping(UUID=uuid, BatchSize=5)
    sandbox.set_trigger_transition(0)
    sandbox.faults.after_call = lambda call: (
        call.operation == "GetEventSourceMapping" and sandbox.advance(60)
    )
    cli("kill worker --yes")
    assert state()["jobs"][0] == "Disabled"
    cli("restore worker --yes")
    assert state() == start


def test_a_trigger_stuck_in_transition_is_reported(cli, sandbox, worker, state, monkeypatch):
    monkeypatch.setattr(trigger_settings, "_TRANSITION_SECONDS", 0.1)
    sandbox.set_trigger_transition(600)
    sandbox.client("lambda").update_event_source_mapping(UUID=worker, BatchSize=5)
    assert "still Updating" in cli("kill worker --yes", exits=5).err
    assert state()["worker"] == 0


def test_says_when_a_streams_records_expire(cli, build):
    build.function("reader")
    build.trigger("reader", build.stream("ledger", retention_hours=48))
    assert "stream ledger last 2d" in cli("kill reader --dry-run").out


@pytest.mark.parametrize("refuses_zero", [True, False])
def test_provisioned_concurrency_goes_only_if_aws_insists(cli, sandbox, build, state, refuses_zero):
    build.function("billing", 50)
    build.alias("billing", "live")
    build.provision("billing", "live", 10)
    sandbox.set_zero_refused(refuses_zero)
    assert "only if AWS refuses" in cli("kill billing --yes").err
    assert state() == ({"billing": 0} if refuses_zero else {"billing": 0, "billing:live": 10})
    cli("restore billing --yes")
    assert state() == {"billing": 50, "billing:live": 10}
    assert shared_records(sandbox) == {}


def test_managed_instances_are_declined_with_the_command_that_stops_them(cli, build, worker, state):
    build.function("managed", managed=True)
    assert "aws lambda put-function-scaling-config" in cli("kill managed --yes", exits=3).err
    cli("kill managed worker --yes --accept-loss", exits=5)
    assert (state()["managed"], state()["worker"]) == (None, 0)


def test_says_what_may_keep_running(cli, build):
    build.function("saga", durable=True)
    build.function("edge")
    build.alias("edge", "live")
    build.caller("edge", "replicator.lambda.amazonaws.com", qualifier="1")
    assert "durable function" in cli("kill saga --yes").err
    result = cli("kill edge --yes")
    assert "replicas keep running" in result.err
    assert "stopped in us-east-1 only" in result.out
    assert "replicas keep running" in cli("kill edge --yes").err


@pytest.mark.parametrize("fault", ["deny", "hang"])
def test_an_edge_check_that_fails_is_not_taken_for_a_no(cli, sandbox, build, fault):
    build.function("f")
    sandbox.faults.inject(fault, "ListVersionsByFunction")
    assert "Lambda@Edge could not be checked" in cli("kill f --yes").out


def test_a_kill_waits_for_no_read_that_it_can_do_without(cli, sandbox, build, monkeypatch):
    monkeypatch.setattr("throttlectl.limits.functions.stopping.LOOKUP_SECONDS", 0.1)
    build.function("f", 20)
    for _ in range(51):
        sandbox.client("lambda").publish_version(FunctionName="f")
    stopped, waited = threading.Event(), []

    def stall(call):
        if call.operation == RESERVE:
            stopped.set()
        elif call.operation == "GetFunctionConcurrency" or "Marker" in call.params:
            waited.append(stopped.wait(10))

    sandbox.faults.before_call = stall
    assert cli("kill f --yes -o json").json["steps"][0]["before"] == 20
    assert all(waited)


def test_the_zero_waits_for_aws_to_release_provisioned_concurrency(cli, sandbox, build, state):
    build.function("billing", 50)
    build.alias("billing", "live")
    build.provision("billing", "live", 10)

    def still_held(call):
        if call.operation == RESERVE and sandbox.count(RESERVE) < 10:
            raise invalid("0 should not be lower than function's total provisioned concurrency")

    sandbox.faults.before_call = still_held
    cli("kill billing --yes")
    assert state() == {"billing": 0}


def test_a_zero_that_does_not_read_back_is_not_reported_as_a_stop(cli, sandbox, worker, deploy):
    sandbox.faults.after_call = lambda call: call.operation == RESERVE and deploy("worker", 7)
    result = cli("kill worker --yes", exits=5)
    assert "reads back as 7" in result.err
    assert "is stopped" not in result.out


def test_a_second_kill_writes_and_records_nothing(cli, worker, writes):
    cli("kill worker --yes")
    assert "already stopped" in cli("kill worker --yes").err
    assert writes() == [PAUSE, RESERVE]
    assert len(cli("history -o json").json) == 1


def test_a_break_glass_role_can_kill_and_restore(cli, sandbox, worker, state):
    actions = [f"lambda:{verb}FunctionConcurrency" for verb in ("Get", "Put", "Delete")]
    sandbox.faults.policy = {"Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]}
    cli("kill worker --yes", exits=3)
    result = cli("kill worker --yes --accept-loss")
    assert state()["worker"] == 0
    assert "only this machine can undo" in result.err
    assert "none is paused" in result.err
    cli("restore worker --yes")
    assert state()["worker"] == 20


def test_sts_being_down_stops_a_kill_only_with_account(cli, sandbox, worker, state):
    sandbox.faults.inject("error", "GetCallerIdentity")
    cli("kill worker --yes --account 123456789012", exits=1)
    assert state()["worker"] == 20
    assert "account 123456789012" in cli("kill worker --yes").out
    cli("restore worker --yes")
    assert state()["worker"] == 20


def test_variables_and_code_urls_never_leave_the_adapter(cli, sandbox, build):
    build.function("worker", environment={"PASSWORD": "hunter2"})
    location = sandbox.client("lambda").get_function(FunctionName="worker")["Code"]["Location"]
    lines = ["concurrency list", "concurrency show worker", "kill worker --yes", "history"]
    seen = "".join(
        cli(f"{line} -o {format_}").text for line in lines for format_ in ("json", "table")
    )
    seen += cli.journal.read_text(errors="replace")
    assert "hunter2" not in seen
    assert location not in seen


@pytest.mark.parametrize(
    ("operation", "code", "reserved"), [("GetFunction", 130, 20), (RESERVE, 5, 0)]
)
def test_ctrl_c_twice_exits_by_what_was_written(
    cli, sandbox, worker, state, operation, code, reserved
):
    reached, over = threading.Event(), threading.Event()
    sandbox.faults.after_call = lambda call: (
        call.operation == operation and (reached.set() or over.wait(30))
    )
    process = cli.start("kill worker --yes")
    assert reached.wait(30)
    for _ in range(2):
        process.send_signal(signal.SIGINT)
        over.wait(0.3)
    out, err = process.communicate()
    over.set()
    assert (process.returncode, state()["worker"]) == (code, reserved)
    assert "Traceback" not in err
    assert ("throttlectl restore worker" in out) == (code == 5)


def test_a_refused_zero_is_spelled_out_beside_the_pauses_that_worked(cli, sandbox, worker):
    sandbox.faults.inject("deny", RESERVE)
    assert "Not known to be stopped: worker" in cli("kill worker --yes", exits=5).err


def test_a_zero_whose_first_try_used_up_the_time_is_sent_again(
    cli, sandbox, worker, state, monkeypatch
):
    monkeypatch.setattr("throttlectl.aws.calls._FAULT_SECONDS", 0)
    sandbox.faults.inject("error", RESERVE, times=1)
    cli("kill worker --yes")
    assert state()["worker"] == 0
