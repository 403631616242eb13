import pytest

from tests.driver import suggestions
from throttlectl.account import model

S3, SNS = "s3.amazonaws.com", "sns.amazonaws.com"


@pytest.fixture
def thumbs(build):
    build.function("thumbs")
    build.caller("thumbs", S3)


def received(build, count, resource=None):
    dimensions = {"FunctionName": "f"} | ({"Resource": resource} if resource else {})
    build.metric("AWS/Lambda", "AsyncEventsReceived", dimensions, [count], ending_minutes_ago=200)


def test_a_loss_is_refused_with_the_waiver_and_a_gentler_brake(cli, thumbs, state):
    refusal = cli("kill thumbs --yes", exits=3).err
    assert "S3 invokes it" in refusal
    assert "--accept-loss" in refusal
    assert state()["thumbs"] is None
    cli.paste(suggestions(refusal)[0], "--yes")
    assert state()["thumbs"] == 1
    cli("concurrency set thumbs 0 --yes", exits=3)
    cli("kill thumbs --yes --accept-loss")
    assert state()["thumbs"] == 0


def test_with_a_dead_letter_queue_it_stops_and_restore_names_the_queue(cli, build):
    build.function("mailer", dead_letter="mailer-dlq")
    build.caller("mailer", SNS)
    cli("kill mailer --yes")
    assert "mailer-dlq" in cli("restore mailer --yes").out


@pytest.mark.parametrize(
    ("answers", "code"), [(["y", "y"], 0), (["y", "n"], 3), (["y", ""], 3), (["n"], 3)]
)
def test_a_terminal_asks_a_separate_question(cli, thumbs, state, answers, code):
    cli("kill thumbs", answers=answers, exits=code)
    assert state()["thumbs"] == (None if code else 0)


def test_a_function_with_nothing_to_lose_is_not_held_up_by_another(cli, thumbs, worker, state):
    at_the_question = []

    def think():
        at_the_question.append(state()["worker"])
        return "n"

    told = cli("kill thumbs worker", answers=["y", think], exits=5).err
    assert "Done so far: worker.\nStop thumbs" in told
    assert "Left running: thumbs" in told
    assert at_the_question == [0]
    assert state()["thumbs"] is None


def test_consent_given_late_joins_the_same_shared_change(cli, teammate, thumbs, worker, state):
    start = state()
    change = cli("kill thumbs worker -o json", answers=["y", "y"]).json
    teammate(f"undo {change['id']} --yes")
    assert state() == start


@pytest.mark.parametrize(
    ("invoked", "protected", "code"),
    [(None, None, 0), ("live", "live", 0), ("live", None, 3), (None, "live", 3)],
)
def test_a_destination_protects_only_its_own_qualifier(cli, build, invoked, protected, code):
    build.function("f")
    build.alias("f", "live")
    build.caller("f", S3, qualifier=invoked)
    build.destination("f", build.queue("failed"), qualifier=protected)
    cli("kill f --yes", exits=code)


@pytest.mark.parametrize(
    ("principal", "source", "code"),
    [
        ("apigateway.amazonaws.com", None, 0),
        ("222222222222", None, 0),
        ("some-new-service.amazonaws.com", None, 3),
        ("*", "arn:aws:sns:us-east-1:123456789012:topic", 3),
    ],
)
def test_only_callers_known_to_wait_for_the_answer_are_safe(cli, build, principal, source, code):
    build.function("f")
    build.caller("f", principal, source_arn=source)
    cli("kill f --yes", exits=code)


def test_callers_with_an_iam_role_show_in_the_metrics(cli, build):
    build.function("f")
    received(build, 40)
    assert "40 asynchronous events" in cli("kill f --yes", exits=3).err
    build.destination("f", build.queue("failed"))
    cli("kill f --yes")


@pytest.mark.parametrize(("resource", "code"), [("f:live", 0), ("f:1", 3), ("f", 3)])
def test_metrics_are_traced_to_their_qualifier(cli, build, resource, code):
    build.function("f")
    build.alias("f", "live")
    build.destination("f", build.queue("failed"), qualifier="live")
    received(build, 40)
    received(build, 40, resource)
    cli("kill f --yes", exits=code)


@pytest.mark.parametrize(
    "operation",
    ["GetFunction", "GetPolicy", "ListAliases", "GetMetricData", "ListEventSourceMappings"],
)
@pytest.mark.parametrize("fault", ["deny", "hang"])
def test_a_check_that_matters_and_fails_needs_consent(
    cli, sandbox, build, monkeypatch, operation, fault
):
    monkeypatch.setattr("throttlectl.limits.triggers.pausing._LISTING_ATTEMPTS", 1)
    if fault == "hang":
        monkeypatch.setattr(model, "PATIENCE_SECONDS", 1.5)
    build.function("f")
    sandbox.faults.inject(fault, operation)
    assert operation in cli("kill f --yes", exits=3).err


def test_a_check_that_does_not_matter_may_fail(cli, sandbox, build):
    build.function("mailer", dead_letter="dlq")
    build.function("plain")
    sandbox.faults.inject("deny", "ListFunctionEventInvokeConfigs")
    cli("kill plain --yes")
    sandbox.faults.inject("deny", "GetPolicy")
    cli("kill mailer --yes")


def test_our_own_pacing_does_not_count_as_silence(cli, sandbox, build, state):
    names = build.functions(14)
    sandbox.faults.rate_limits = True
    cli("kill --yes", *names)
    assert set(state().values()) == {0}


def test_a_cap_of_one_is_not_offered_where_aws_would_refuse_it(cli, sandbox, thumbs):
    sandbox.set_account_limit(10)
    assert suggestions(cli("kill thumbs --yes", exits=3).err) == []


def test_an_undo_to_zero_passes_the_same_guard(cli, thumbs, deploy, state):
    deploy("thumbs", 0)
    cli("concurrency set thumbs 5 --yes")
    assert "S3 invokes it" in cli("undo --yes", exits=3).err
    cli("undo --yes --accept-loss")
    assert state()["thumbs"] == 0


def test_no_queue_is_left_polling_a_stopped_function_without_consent(cli, worker, deploy):
    deploy("worker", 0)
    cli("concurrency set worker 20 --yes")
    assert "while it polls jobs" in cli("undo --yes", exits=3).err
    cli("kill worker --yes")
    assert "dead-lettered" in cli("trigger resume worker --yes", exits=3).err


@pytest.mark.parametrize(
    ("weighted", "published_with_queue", "code"),
    [(False, False, 3), (False, True, 0), (True, True, 3)],
)
def test_a_version_keeps_the_dead_letter_queue_it_was_published_with(
    cli, sandbox, build, weighted, published_with_queue, code
):
    client = sandbox.client("lambda")
    build.function("f")
    client.publish_version(FunctionName="f")
    client.update_function_configuration(
        FunctionName="f", DeadLetterConfig={"TargetArn": build.queue("dlq")}
    )
    client.publish_version(FunctionName="f")
    client.create_alias(
        FunctionName="f",
        Name="live",
        FunctionVersion="2" if published_with_queue else "1",
        RoutingConfig={"AdditionalVersionWeights": {"1": 0.1} if weighted else {}},
    )
    build.caller("f", S3)
    build.caller("f", SNS, qualifier="live")
    result = cli("kill f --yes", exits=code)
    assert ("SNS invokes its alias live" in result.err) == bool(code)
    assert "S3" not in result.err
