"""The rules for API Gateway, shedders and alarms, each from both sides and mended by its fix."""

import time
from datetime import UTC, datetime

import pytest

from tests.findings.scenes import (
    DAY,
    alarm,
    alarms,
    configure,
    earlier,
    found,
    mend,
    resources,
    shedder_reports,
    topic,
)
from tests.tenants.tables import CommonTable
from throttlectl.sandbox.api_builder import http_api, rest_api
from throttlectl.sandbox.plan_builder import PlanBuilder

GATEWAY = "AWS/ApiGateway"


@pytest.fixture
def cli(warm_cli):
    return warm_cli


@pytest.fixture
def noon_on_the_eleventh():
    """Ten and a half days into a month of thirty."""
    with earlier(time.time() - datetime(2026, 6, 11, 12, tzinfo=UTC).timestamp()):
        yield


def test_g2_only_the_stage_at_zero_is_critical(cli, sandbox):
    for name, default in (("a", (100, 100)), ("b", (0, 0)), ("c", None)):
        http_api(sandbox, name, default=default)
    cli("stage unset a '$default' --yes --keep")
    cli("stage set c '$default' --rate 50 --yes --keep")
    cli("audit --fail-on critical", exits=4)
    (finding,) = mend(cli, "stage-blocked")
    assert (finding["severity"], finding["resource"]) == ("critical", "b:$default")


def test_blocked_methods(cli, sandbox):
    throttles = {"GET /shut": (0, 0), "GET /slow": (0.1, 1), "GET /no-burst": (5, 0)}
    rest_api(sandbox, "shop", throttles, default=(100, 50), throttles=throttles)
    rest_api(sandbox, "listed", ["GET /a"], default=(0, 0), throttles={"GET /a": (5, 5)})
    blocked = [finding["resource"] for finding in mend(cli, "stage-blocked")]
    assert blocked == ["shop:prod GET /no-burst", "shop:prod GET /shut"]


@pytest.mark.parametrize("keep", ["", "--keep"])
def test_a_clamp_to_zero_is_undone_rather_than_unset(cli, sandbox, keep):
    rest_api(sandbox, "shop", ["GET /a", "GET /b"], default=(100, 50), throttles={"GET /a": (5, 5)})
    before = cli("stage show shop prod -o json").json
    cli(f"stage clamp shop prod --rate 0 --burst 0 --yes --reason attack {keep}")
    assert all("attack" in finding["message"] for finding in mend(cli, "stage-blocked"))
    assert cli("stage show shop prod -o json").json == before


def test_g3_three_ways_of_having_no_limit(cli, sandbox):
    defaults = {"bare": None, "mirror": (10000, 5000), "minus": (-1, -1), "real": (200, 100)}
    for name, default in defaults.items():
        rest_api(sandbox, name, default=default)
    cli("audit")
    unlimited = [finding["resource"] for finding in mend(cli, "stage-unlimited")]
    assert unlimited == ["bare:prod", "minus:prod", "mirror:prod"]


def test_dead_route_settings(cli, sandbox):
    http_api(sandbox, "http", ["GET /a"], throttles={"GET /a": (5, 5), "GET /it's-gone": (5, 5)})
    typos = dict.fromkeys(["POST /reprots", "ANY /{proxy+}", "*/GET", "POST /reports"], (5, 5))
    logged = {"GET /old": {"loggingLevel": "INFO"}, "POST /reprots": {"loggingLevel": "INFO"}}
    rest_api(sandbox, "rest", ["POST /reports", "ANY /{proxy+}"], throttles=typos, settings=logged)
    assert sorted(finding["resource"] for finding in mend(cli, "dead-route-setting")) == [
        "http:$default GET /it's-gone",
        "rest:prod ANY /{proxy+}",
        "rest:prod GET /*",
        "rest:prod POST /reprots",
    ]


def test_g8_an_unlimited_plan_points_at_misplaced_keys(cli, sandbox):
    plans = PlanBuilder(sandbox)
    plans.plan("free")
    plans.plan("throttled", (5, 5))
    plans.plan("metered", quota=100)
    (finding,) = mend(cli, "plan-unlimited")
    assert (finding["severity"], finding["resource"]) == ("info", "free")
    assert "throttlectl diff serverless.yml" in finding["message"]


@pytest.mark.usefixtures("noon_on_the_eleventh")
def test_quota_running_out(cli, sandbox):
    plans = PlanBuilder(sandbox)
    plan = plans.plan("starter", quota=10_000, stages=[f"{rest_api(sandbox, 'shop')}:prod"])
    for name, used in {"spent": 10_000, "half": 5000, "under-half": 4999, "idle": 0}.items():
        plans.key(name, plan, used=[used, *[0] * 10])
    plans.key("blocked", plan, used=10_000)
    cli("key disable blocked --yes --keep")
    findings = mend(cli, "quota-running-out")
    assert "needs up to 20,000 more" in str(findings)
    assert {f["resource"]: f["value"] for f in findings} == {
        "starter/spent": 100,
        "starter/half": 50,
    }
    assert not any(value in str(findings) for value in plans.values().values())


@pytest.mark.usefixtures("noon_on_the_eleventh")
def test_a_quota_that_will_last_is_no_finding_and_costs_one_call(cli, sandbox):
    plans = PlanBuilder(sandbox)
    plan = plans.plan("daily", quota=1000, period="DAY")
    plans.key("steady", plan, used=499)
    configure("audit: {thresholds: {quota_used: 0%}}")
    assert found(cli, "quota-running-out") == []
    assert [*map(sandbox.count, ("GetUsage", "GetUsagePlanKeys", "GetApiKeys"))] == [1, 0, 0]
    plans.key("eager", plan, used=510)
    assert resources(cli, "quota-running-out") == ["daily/eager"]


@pytest.mark.parametrize("steer", ["set --share 30%", "set --share 0%", "set --observe", "off"])
def test_a_shedder_left_overridden(cli, sandbox, steer):
    shedder_reports(CommonTable(sandbox), 0, 100)
    configure("tenants: {tables: {limits: }}")
    cli("shed set --tiers 300,400,800 --yes --keep")
    cli("audit")
    cli(f"shed {steer} --yes --keep")
    assert found(cli, "shedding-now") == []
    assert mend(cli, "shedder-overridden")[0]["resource"] == "limits/default"
    assert "300" in cli("shed show").out


def test_shedding_now(cli, sandbox):
    table = CommonTable(sandbox)
    shedder_reports(table, 0, 100)
    assert found(cli, "shedding-now", "--table limits") == []
    shedder_reports(table, 0.4, 540)
    (finding,) = found(cli, "shedding-now", "--table limits")
    assert finding["value"] == pytest.approx(40, abs=5)
    assert "540 ms" in cli.paste(finding["fix"]).out


@pytest.mark.usefixtures("noon_on_the_eleventh")
def test_a_change_that_ends_by_itself_is_not_forgotten(cli, sandbox):
    plans = PlanBuilder(sandbox)
    plans.key("acme", plans.plan("starter", quota=1000))
    with earlier(2 * DAY):
        cli("key grant acme 50 --yes")
    assert len(cli("history --open -o json").json) == 1
    assert found(cli, "change-forgotten") == []


def test_alarms_on_metrics_that_never_exist(cli, sandbox, build):
    build.function("worker")
    rest_api(sandbox, "shop")
    http = http_api(sandbox, "web")
    shop = {"ApiName": "shop", "Stage": "prod"}
    useless = {
        "-from a blog": ("ThrottledRequests", GATEWAY, shop),
        "file://rest-name": ("4XXError", GATEWAY, {"ApiId": http}),
        "no-stage": ("4XXError", GATEWAY, shop | {"Stage": "live"}),
        "no-function": ("Throttles", "AWS/Lambda", {"FunctionName": "wroker"}),
        "no-operation": ("ThrottledRequests", "AWS/DynamoDB", {"TableName": "t"}),
        "wrong-name": ("ThrottledRequests", "AWS/Lambda", {}),
    }
    sound = {
        "stage": ("4XXError", GATEWAY, shop),
        "method": ("4XXError", GATEWAY, shop | {"Method": "GET", "Resource": "/"}),
        "whole-api": ("4xx", GATEWAY, {"ApiId": http}),
        "function": ("Throttles", "AWS/Lambda", {"FunctionName": "worker"}),
        "managed": ("CPUThrottles", "AWS/Lambda", {"FunctionName": "worker"}),
        "edge": ("Throttles", "AWS/Lambda", {"FunctionName": "us-east-1.viewer"}),
        "table": ("ThrottledRequests", "AWS/DynamoDB", {"TableName": "t", "Operation": "Query"}),
    }
    for name, about in (useless | sound).items():
        alarm(sandbox, name, *about)
    assert [finding["resource"] for finding in mend(cli, "alarm-useless")] == sorted(useless)
    assert alarms(sandbox).keys() == sound.keys()


def test_alarms_that_tell_nobody(cli, sandbox):
    alarm(sandbox, "heard")
    alarm(sandbox, "muted", ActionsEnabled=False)
    alarm(sandbox, "mute", AlarmActions=[], AlarmDescription="It's $(mine)", Threshold=7)
    alarm(sandbox, "in a composite", AlarmActions=[])
    alarm(sandbox, "not about throttling", "CPUUtilization", "AWS/EC2", AlarmActions=[])
    composite(sandbox, "inner", 'ALARM("in a composite") OR ALARM(muted-too)', [])
    composite(sandbox, "outer", "ALARM(inner)", [topic(sandbox)])
    assert [finding["resource"] for finding in mend(cli, "alarm-useless")] == ["mute", "muted"]
    mended = alarms(sandbox)["mute"]
    assert (mended["AlarmDescription"], mended["Threshold"]) == ("It's $(mine)", 7)


def composite(sandbox, name, rule, actions):
    sandbox.client("cloudwatch").put_composite_alarm(
        AlarmName=name, AlarmRule=rule, AlarmActions=actions
    )


def test_alarm_missing(cli, sandbox, build):
    for name, cap in (("watched", 5), ("capped", 5), ("uncapped", None)):
        build.function(name, cap)
    rest_api(sandbox, "shop")
    CommonTable(sandbox)
    alarm(sandbox, "mine", on={"FunctionName": "watched"})
    missing = [finding["resource"] for finding in mend(cli, "alarm-missing", "--table limits")]
    assert missing == ["account", "account", "capped", "shop:prod", "limits", "limits"]
    assert found(cli, "alarm-useless") == []
    sandbox.set_account_limit(3000)
    assert "out of date" in mend(cli, "alarm-missing")[0]["message"]


def test_with_no_topic_in_sight_the_fix_says_what_to_fill_in(cli, sandbox):
    finding, _ = found(cli, "alarm-missing")
    assert "in place of TOPIC" in finding["message"]
    assert "There is no topic" in cli.paste(finding["fix"], "--yes", exits=1).err
    topic(sandbox, "pager")
    configure("audit: {alarms: {topic: pager}}")
    mend(cli, "alarm-missing")


def test_the_fix_for_a_missing_alarm_reads_the_same_settings(cli, sandbox, tmp_path):
    topic(sandbox)
    file = tmp_path / "my settings.yaml"
    file.write_text("audit: {alarms: {topic: oncall}, thresholds: {pool_warning: 60%}}")
    mend(cli, "alarm-missing", "--config 'my settings.yaml'")
    assert alarms(sandbox)["throttlectl-pool-account"]["Threshold"] == 600
