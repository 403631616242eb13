"""Surges and loops, which throttle nobody."""

import pytest

from tests.watch.scenes import publish, row
from throttlectl.watch.watcher import Watch, Watcher

A_DAY = 24 * 60


def found(cli, command, rule):
    findings = cli(f"{command} -o json", exits=None).json["findings"]
    return [each for each in findings if each["rule"] == rule]


def ran(sandbox, name, calls, days_ago, minutes=10):
    publish(sandbox, "Invocations", {name: [calls] * minutes}, ending_minutes_ago=days_ago * A_DAY)


def runs_now(sandbox, name, calls, running=50):
    publish(sandbox, "Invocations", {name: [5] * 10 + [calls] * 8})
    publish(sandbox, "Duration", {name: [100 * calls] * 8})
    publish(sandbox, "ConcurrentExecutions", {name: [running] * 8})
    publish(sandbox, "Throttles", {name: [0] * 8})


@pytest.fixture
def resize(sandbox):
    sandbox.build.function("resize")
    sandbox.build.caller("resize", "s3.amazonaws.com", source_arn="arn:aws:s3:::uploads")
    for days_ago in range(2, 14):
        ran(sandbox, "resize", 5, days_ago)


@pytest.mark.parametrize("command", ["status", "audit"])
def test_a_surge_is_told_with_its_size_cost_and_source(cli, sandbox, resize, command):
    runs_now(sandbox, "resize", 30_000)
    (finding,) = found(cli, command, "function-surging")
    assert (finding["severity"], finding["value"]) == ("warning", 6000)
    for words in ("6,000 times its usual", "$0.7", "fed by S3"):
        assert words in finding["message"]
    assert finding["fix"].startswith("throttlectl concurrency set resize 5 ")


def test_status_leads_with_a_surge_and_tail_marks_it(cli, sandbox, resize):
    runs_now(sandbox, "resize", 30_000)
    headline = cli("status").out.splitlines()[1]
    assert headline.startswith("WARNING: resize is called 30,000 times a minute")
    for command in ("status", "tail --once", "tail resize --once"):
        assert row(cli(f"{command} -o json").json, "resize")["state"] == "surge"
    assert "Surging: resize (6,000x its usual" in cli("tail --once").out


@pytest.mark.parametrize(("minutes", "words"), [(10, "just after"), (180, "no deploy just before")])
def test_it_says_whether_a_deploy_came_just_before(cli, sandbox, minutes, words):
    sandbox.advance(-60 * minutes)
    sandbox.build.function("resize")
    sandbox.advance(60 * minutes)
    ran(sandbox, "resize", 5, days_ago=3)
    runs_now(sandbox, "resize", 30_000)
    assert words in found(cli, "status", "function-surging")[0]["message"]


@pytest.mark.parametrize("days_ago", [1, 7], ids=["nightly", "weekly"])
def test_a_batch_raises_nothing(cli, sandbox, resize, days_ago):
    ran(sandbox, "resize", 30_000, days_ago, minutes=3)
    runs_now(sandbox, "resize", 30_000)
    assert cli("status -o json").json["findings"] == []
    assert found(cli, "audit", "function-surging") == []


def test_a_cheap_surge_raises_nothing(cli, sandbox, resize):
    runs_now(sandbox, "resize", 3000)
    assert cli("status -o json").json["findings"] == []


@pytest.mark.parametrize(("calls", "findings"), [(30_000, 0), (300_000, 1)])
def test_a_new_function_must_cost_more_to_count(cli, sandbox, resize, calls, findings):
    sandbox.build.function("launch")
    runs_now(sandbox, "launch", calls)
    assert len(found(cli, "status", "function-surging")) == findings


def test_a_surge_is_found_among_busier_functions(cli, sandbox, resize):
    others = sandbox.build.functions(55)
    runs_now(sandbox, "resize", 30_000, running=2)
    publish(sandbox, "ConcurrentExecutions", {name: [10] for name in others})
    assert row(cli("status -o json").json, "resize")["state"] == "surge"


def test_a_surge_that_was_capped_is_only_info(cli, sandbox, resize):
    runs_now(sandbox, "resize", 30_000)
    cli("concurrency set resize 5 --yes --accept-loss")
    assert found(cli, "status", "function-surging")[0]["severity"] == "info"


@pytest.mark.parametrize("service", ["apigateway", "cognito-idp"])
def test_a_function_whose_callers_wait_is_not_offered_a_cap(cli, sandbox, resize, service):
    sandbox.build.caller("resize", f"{service}.amazonaws.com")
    runs_now(sandbox, "resize", 30_000)
    assert found(cli, "status", "function-surging")[0]["fix"].startswith("throttlectl why ")


def test_a_function_with_a_public_url_is_not_offered_a_cap(cli, sandbox, resize):
    sandbox.client("lambda").add_permission(
        FunctionName="resize", StatementId="url", Action="lambda:InvokeFunctionUrl", Principal="*"
    )
    runs_now(sandbox, "resize", 30_000)
    (finding,) = found(cli, "status", "function-surging")
    assert "its function URL" in finding["message"]
    assert finding["fix"].startswith("throttlectl why ")


def test_a_function_whose_callers_are_unknown_is_not_offered_a_cap(cli, sandbox, resize):
    sandbox.faults.inject("deny", "GetPolicy")
    runs_now(sandbox, "resize", 30_000)
    assert found(cli, "status", "function-surging")[0]["fix"].startswith("throttlectl why ")


@pytest.mark.parametrize("unlisted", [(), ("resize",)])
def test_a_loop_that_lambda_detected(cli, sandbox, resize, unlisted):
    publish(sandbox, "RecursiveInvocationsDropped", {"resize": [100] * 3}, unlisted=unlisted)
    for command in ("status", "audit"):
        (finding,) = found(cli, command, "recursive-loop")
        assert (finding["resource"], finding["value"]) == ("resize", 300)
        assert "fed by S3" in finding["message"]
    assert row(cli("tail --once -o json").json, "resize")["state"] == "loop"


def test_tail_notices_a_surge_that_begins_later(sandbox, aws, resize):
    runs_now(sandbox, "resize", 5)
    watcher = Watcher(aws, Watch(interval=10), sandbox.now)
    assert watcher.refresh().runaways.names == []
    sandbox.advance(120)
    runs_now(sandbox, "resize", 30_000)
    assert watcher.refresh().runaways.names == ["resize"]
