import subprocess
import sys
from pathlib import Path

import pytest

from tests.driver import suggestions
from tests.watch.scenes import claim, line_with, publish
from throttlectl.account.model import Account
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.present import read_present
from throttlectl.findings.rules import now


def next_command(cli, *words, **expectations):
    (command,) = suggestions(cli("status", *words, **expectations).out)
    return command.removeprefix("throttlectl ").partition(" --region")[0]


def test_it_leads_through_the_incident(cli, teammate, incident):
    text = cli("status").out
    assert "order-worker" in line_with(text, "Top users")
    assert "checkout-throttles" in line_with(text, "Alarms firing")
    assert next_command(cli) == "concurrency set order-worker 400"

    teammate("kill order-worker -y --reason", "retry storm")
    assert "by teammate: retry storm" in cli("status").out
    assert next_command(cli) == "concurrency set reports 40"

    cli("concurrency set reports 60 -y")
    assert next_command(cli) == "restore order-worker"


def test_just_after_a_kill_the_victims_are_not_blamed(cli, sandbox):
    for name in ("hog", "victim"):
        sandbox.build.function(name)
    publish(sandbox, "ConcurrentExecutions", {"hog": [990], "victim": [10]})
    publish(sandbox, "Throttles", {"victim": [500]})
    claim(sandbox, 1000)
    assert next_command(cli) == "concurrency set hog 400"
    cli("kill hog -y")
    assert next_command(cli) == "tail"


def test_a_busy_function_that_starves_nobody_is_not_for_killing(cli, sandbox):
    sandbox.build.function("hog")
    publish(sandbox, "ConcurrentExecutions", {"hog": [800]})
    claim(sandbox, 800)
    assert next_command(cli) == "concurrency show hog"


def test_a_pool_claimed_by_idle_reservations(cli, sandbox):
    sandbox.build.function("idle", 850)
    claim(sandbox, 850)
    assert next_command(cli) == "concurrency list"


def test_a_runaway_that_is_not_listed_is_not_blamed_on_its_victim(cli, sandbox):
    victim, hog, *_ = sandbox.build.functions(201)
    publish(sandbox, "ConcurrentExecutions", {hog: [990], victim: [10]}, unlisted=[hog])
    publish(sandbox, "Throttles", {victim: [500]})
    assert "990 running executions unaccounted for" in cli("status").out
    assert next_command(cli) == "tail"


def test_no_data_is_not_called_healthy(cli, sandbox):
    sandbox.build.function("api")
    publish(sandbox, "ConcurrentExecutions", {"api": [3]})
    assert "Lambda throttling: no data" in cli("status").out
    publish(sandbox, "Throttles", {"api": [0]})
    assert "Lambda throttling: none" in cli("status").out
    assert next_command(cli) == "plan list"


def test_each_unreadable_part_is_unknown_and_the_rest_is_shown(cli, incident):
    for operation in ("DescribeAlarms", "GetParametersByPath"):
        incident.faults.inject("deny", operation)
    result = cli("status", exits=5)
    assert {"Alarms firing: unknown.", "Open changes: unknown."} <= set(result.out.splitlines())
    assert "cloudwatch:DescribeAlarms" in result.err
    seen = cli("status -o json", exits=5).json
    assert (seen["alarms"], seen["open_changes"], seen["culprit"]) == (None, None, "order-worker")


def test_it_needs_only_the_read_only_policy(cli, incident):
    incident.faults.policy = cli("iam-policy --read-only").json
    assert cli("status --table rate-limits -o json").json["errors"] == []


def test_auto_scalings_alarms_are_left_out(cli, sandbox):
    cloudwatch = sandbox.client("cloudwatch")
    cloudwatch.put_metric_alarm(
        AlarmName="TargetTracking-low",
        Namespace="AWS/DynamoDB",
        MetricName="ConsumedReadCapacityUnits",
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        ComparisonOperator="LessThanThreshold",
        Threshold=5,
        AlarmActions=["arn:aws:autoscaling:us-east-1:123456789012:scalingPolicy:1:resource/x"],
    )
    cloudwatch.set_alarm_state(AlarmName="TargetTracking-low", StateValue="ALARM", StateReason="-")
    assert cli("status -o json").json["alarms"] == []


def test_shedding_shows_once_a_table_is_known(cli, incident):
    cli("concurrency set order-worker 50 -y --keep")
    cli("concurrency set reports 60 -y --keep")
    cli("shed set --table rate-limits --share 30% -y")
    assert "Load shedder" not in cli("status").out
    Path("throttlectl.yaml").write_text("tenants:\n  tables:\n    rate-limits: {}\n")
    assert "Shedding 30%" in line_with(cli("status").out, "Load shedder")
    assert next_command(cli) == "shed set --table rate-limits --name default --enforce --share auto"


def test_a_broken_settings_file_spoils_only_the_shedding_line(cli, incident):
    Path("throttlectl.yaml").write_text("tenants: [")
    result = cli("status", exits=5)
    assert "Load shedder: unknown." in result.out
    assert "throttlectl.yaml" in result.err
    assert "concurrency set order-worker" in result.out


def test_without_a_settings_file_no_parser_is_imported(cli, incident):
    command = [sys.executable, "-X", "importtime", "-m", "throttlectl", "status"]
    done = subprocess.run(command, env=cli.environment, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"botocore", "yaml", "pydantic"} == {"botocore"}


def test_a_reason_cannot_drive_the_terminal(cli, incident):
    cli("kill order-worker -y --reason", "\x1b[2J[bold]x")
    for command in ("status", "tail --once"):
        assert "\\x1b[2J[bold]x" in cli(command).out


@pytest.mark.parametrize(
    ("claimed", "command"), [(690, "why --function spiky"), (710, "concurrency set hog 300")]
)
def test_nobody_is_starved_while_the_pool_has_room(cli, sandbox, claimed, command):
    for name in ("hog", "spiky"):
        sandbox.build.function(name)
    publish(sandbox, "ConcurrentExecutions", {"hog": [claimed - 10], "spiky": [10]})
    publish(sandbox, "Throttles", {"spiky": [500]})
    claim(sandbox, claimed)
    assert next_command(cli) == command


def test_a_cap_just_raised_is_given_time(cli, sandbox):
    sandbox.build.function("reports", 20)
    publish(sandbox, "ConcurrentExecutions", {"reports": [20]})
    publish(sandbox, "Throttles", {"reports": [500]})
    assert next_command(cli) == "concurrency set reports 40"
    cli("concurrency set reports 60 -y")
    assert next_command(cli) == "tail"


def test_dropped_events_are_counted_beyond_the_rows(cli, sandbox):
    names = sandbox.build.functions(60)
    publish(sandbox, "AsyncEventsDropped", {name: [1 + at] for at, name in enumerate(names)})
    assert line_with(cli("status").out, "Dropped").endswith(
        f"1,830, in {names[59]}, {names[58]} and 58 other functions."
    )


def test_findings_are_shaped_as_audits(cli, incident):
    findings = cli("status -o json").json["findings"]
    assert [(each["rule"], each["severity"], each["resource"]) for each in findings] == [
        ("pool-claimed", "critical", "account"),
        ("function-at-cap", "warning", "reports"),
        ("trigger-behind", "warning", "order-worker/orders"),
        ("trigger-behind", "warning", "order-worker/orders-priority"),
        ("alarm-firing", "warning", "checkout-throttles"),
    ]
    assert findings[0].keys() >= cli("audit -o json", exits=4).json["findings"][0].keys()


def test_a_healthy_account_has_no_finding(cli, sandbox):
    sandbox.build.function("api", 100)
    publish(sandbox, "ConcurrentExecutions", {"api": [30]})
    publish(sandbox, "Throttles", {"api": [0]})
    claim(sandbox, 100)
    assert cli("status -o json").json["findings"] == []


def test_a_cap_set_on_purpose_does_not_hide_the_next_problem(cli, incident):
    cli("concurrency set order-worker 400 -y")
    assert next_command(cli) == "concurrency set reports 40"


def test_a_new_rule_needs_no_other_edit(cli, incident, monkeypatch):
    monkeypatch.setattr(now, "NOW_RULES", [])

    @now.about_now
    def new_rule(present):
        remedy = Remedy.of(present.aws, "Look.", "history")
        yield Finding("new-rule", "critical", "account", "Something is new.", [remedy])

    seen = cli("status -o json").json
    assert seen["findings"][0]["rule"] == "new-rule"
    assert cli("status").out.splitlines()[1] == "CRITICAL: Something is new."
    assert seen["next"] == {
        "reason": "Something is new. Look",
        "command": seen["findings"][0]["fix"],
    }


def test_rules_are_told_of_a_kill_that_a_deploy_overrode(cli, sandbox, aws):
    sandbox.build.function("worker", 20)
    cli("kill worker -y")
    sandbox.client("lambda").put_function_concurrency(
        FunctionName="worker", ReservedConcurrentExecutions=50
    )
    present = read_present(Account(aws))
    assert ([change.title for change in present.overridden], present.changes) == (
        ["kill worker"],
        [],
    )
