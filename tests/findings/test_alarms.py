import pytest

from tests.driver import shared_records, suggestions
from tests.findings.scenes import alarm, alarms, configure, shedder_reports, topic
from tests.tenants.tables import CommonTable, Table
from throttlectl.aws.topics import Topic
from throttlectl.limits.alarms import topics
from throttlectl.limits.alarms.settings import AlarmSetting
from throttlectl.sandbox.api_builder import http_api, rest_api, websocket_api

SHARE = "throttlectl-throttled-share-account"
APPLY = "alarms apply --topic oncall --yes"


@pytest.fixture(autouse=True)
def oncall(sandbox):
    return topic(sandbox)


def coverage(cli, options=""):
    rows = cli(f"alarms list -o json {options}").json
    return {(row["resource"], row["watch"]): row["coverage"] for row in rows}


def watched(described):
    stats = [query["MetricStat"] for query in described["Metrics"] if "MetricStat" in query]
    return [
        (s["Metric"]["MetricName"], s["Stat"], *(d["Value"] for d in s["Metric"]["Dimensions"]))
        for s in stats
    ]


def test_apply_creates_what_is_missing_once_and_can_be_undone(cli, incident, oncall):
    incident.faults.policy = cli("iam-policy --table rate-limits").json
    before = alarms(incident).keys()
    assert set(coverage(cli, "--table rate-limits").values()) == {"missing"}
    (suggested,) = suggestions(cli("alarms list --table rate-limits").out)
    first = cli.paste(suggested, "--yes", "-o", "json").json
    assert "11 new alarms on 15 metrics: about $1.50 a month." in first["notes"]
    assert set(coverage(cli, "--table rate-limits").values()) == {"covered"}
    for name in alarms(incident).keys() - before:
        made = alarms(incident)[name]
        assert (made["AlarmActions"], made["TreatMissingData"]) == ([oncall], "notBreaching")
        assert "Playbook: playbooks/" in made["AlarmDescription"]
    assert cli.paste(suggested, "--yes", "-o", "json").json["steps"] == []
    assert incident.count("PutMetricAlarm") == 11
    assert [change["state"] for change in cli("history -o json").json] == ["kept"]
    assert shared_records(incident) == {}
    cli.paste(first["undo"], "--yes")
    assert alarms(incident).keys() == before


def test_each_kind_of_stage_is_watched_by_its_own_metrics(cli, sandbox):
    for _ in range(2):
        rest_api(sandbox, "café")
    http, socket = http_api(sandbox, "web"), websocket_api(sandbox, "chat")
    cli(APPLY)
    assert sorted(watched(each) for each in alarms(sandbox).values() if each.get("Metrics")) == [
        [("4XXError", "Sum", "caf", "prod"), ("Count", "SampleCount", "caf", "prod")],
        [("4xx", "Sum", http, "$default"), ("Count", "Sum", http, "$default")],
        [("ClientError", "Sum", socket, "prod"), ("MessageCount", "Sum", socket, "prod")],
        [("Throttles", "Sum"), ("Invocations", "Sum")],
    ]


def test_the_pools_threshold_follows_the_limit_and_hand_tuning_survives(cli, sandbox, build, aws):
    build.function("worker", 5)
    cli(APPLY)
    assert alarms(sandbox)["throttlectl-pool-account"]["Threshold"] == 700
    tuned = AlarmSetting("throttlectl-throttles-worker").read(aws) | {"Threshold": 50}
    sandbox.client("cloudwatch").put_metric_alarm(**tuned)
    sandbox.set_account_limit(3000)
    assert coverage(cli)["account", "pool"] == "outdated"
    pager = topic(sandbox, "pager")
    cli(f"alarms apply --topic {pager} --yes")
    assert {name: (a["Threshold"], a["AlarmActions"]) for name, a in alarms(sandbox).items()} == {
        "throttlectl-pool-account": (2100, [pager]),
        SHARE: (5, [pager]),
        "throttlectl-throttles-worker": (50, [pager]),
    }


def test_an_alarm_follows_an_api_that_was_made_again(cli, sandbox):
    old = http_api(sandbox, "web")
    cli(APPLY)
    sandbox.client("apigatewayv2").delete_api(ApiId=old)
    new = http_api(sandbox, "web")
    cli(APPLY)
    assert watched(alarms(sandbox)["throttlectl-4xx-web:$default"])[0][2] == new


def test_an_alarm_that_is_not_ours_is_never_written(cli, sandbox, build):
    for name in ("covered", "unheard", "taken"):
        build.function(name, 5)
    alarm(sandbox, "theirs", on={"FunctionName": "covered", "Resource": "covered:live"})
    alarm(sandbox, "no action", on={"FunctionName": "unheard"}, AlarmActions=[])
    alarm(sandbox, "throttlectl-throttles-taken", "Errors", on={"FunctionName": "taken"})
    before = alarms(sandbox)
    assert "throttlectl-throttles-taken is not throttlectl's" in cli(APPLY, exits=5).err
    after = alarms(sandbox)
    assert after.keys() - before == {
        "throttlectl-pool-account",
        SHARE,
        "throttlectl-throttles-unheard",
    }
    assert {name: after[name] for name in before} == before
    cli(APPLY, exits=3)


def test_one_made_while_the_question_is_up_is_not_overwritten(cli, sandbox):
    def someone_takes_the_name():
        alarm(sandbox, "throttlectl-pool-account", Threshold=3)
        return "y"

    cli("alarms apply --topic oncall", answers=[someone_takes_the_name], exits=3)
    assert alarms(sandbox)["throttlectl-pool-account"]["Threshold"] == 3


def test_undo_leaves_an_alarm_that_someone_has_taken_over(cli, sandbox):
    undo = cli(f"{APPLY} -o json").json["undo"]
    alarm(sandbox, "throttlectl-pool-account", Threshold=3)
    assert "left alone" in cli.paste(undo, "--yes", exits=5).err
    assert len(alarms(sandbox)) == 1


def test_a_muted_alarm_stays_muted(cli, sandbox, aws):
    cli(APPLY)
    muted = AlarmSetting("throttlectl-pool-account").read(aws) | {"ActionsEnabled": False}
    sandbox.client("cloudwatch").put_metric_alarm(**muted)
    assert coverage(cli) == {
        ("account", "pool"): "silent",
        ("account", "throttled-share"): "covered",
    }
    assert "They stay off" in cli(APPLY).err


def test_refusals_are_counted_where_the_limiter_leaves_them(cli, sandbox):
    CommonTable(sandbox, "node")
    CommonTable(sandbox, "guarded")
    sandbox.build.metric("throttlectl", "Refused", {"Table": "guarded"}, [1])
    shedder_reports(CommonTable(sandbox, "shedding"), 0, 100)
    Table(sandbox, "flexible", "key")
    configure(
        "tenants: {tables: {node: , guarded: , shedding: , flexible: }}\n"
        "audit: {alarms: {topic: oncall, refusals: 5}}"
    )
    assert "flexible leaves no metric" in cli("alarms apply --yes").err
    made = {name: each for name, each in alarms(sandbox).items() if "refusals" in name}
    assert {name: (watched(each)[0][0], each["Threshold"]) for name, each in made.items()} == {
        "throttlectl-refusals-node": ("ConditionalCheckFailedRequests", 5),
        "throttlectl-refusals-guarded": ("Refused", 5),
        "throttlectl-refusals-shedding": ("Refused", 5),
    }


def test_filled_alarms_have_room_for_minutes_that_arrive_late(cli, sandbox):
    CommonTable(sandbox)
    cli(f"{APPLY} --table limits")
    assert {name: each["EvaluationPeriods"] for name, each in alarms(sandbox).items()} == {
        "throttlectl-pool-account": 5,
        SHARE: 8,
        "throttlectl-refusals-limits": 8,
        "throttlectl-table-throttles-limits": 8,
    }


@pytest.mark.parametrize(
    ("published", "link"),
    [
        ("", "playbooks"),
        ("/home/ana/ops", "playbooks"),
        ("https://wiki.test/", "https://wiki.test"),
    ],
)
def test_a_description_holds_no_local_path(cli, sandbox, published, link):
    configure(f"audit:\n  playbooks: {published}")
    cli(APPLY)
    description = alarms(sandbox)["throttlectl-pool-account"]["AlarmDescription"]
    assert f"Playbook: {link}/pool-full.md" in description
    assert f"Playbooks: {published.rstrip('/') or '/'}" in cli("alarms list").out


def test_more_alarms_than_a_page_and_names_longer_than_aws_allows(cli, sandbox, build):
    build.functions(101, reserved=1)
    rest_api(sandbox, "x" * 300, more_stages=["test"])
    cli(APPLY)
    assert len(alarms(sandbox)) == 105
    assert set(coverage(cli).values()) == {"covered"}


def test_only_the_resources_named(cli, sandbox, build):
    build.function("worker", 5)
    rest_api(sandbox, "shop", more_stages=["dev"])
    assert "Did you mean worker" in cli(f"{APPLY} wroker", exits=1).err
    cli(f"{APPLY} '*:prod'")
    assert list(alarms(sandbox)) == ["throttlectl-4xx-shop:prod"]


def test_what_could_not_be_read_is_said_and_the_rest_is_covered(cli, sandbox, build):
    build.function("worker", 5)
    sandbox.faults.inject("deny", "GetRestApis")
    assert "Could not read the APIs" in cli(APPLY, exits=5).err
    assert len(alarms(sandbox)) == 3
    sandbox.faults.inject("deny", "DescribeAlarms")
    cli("alarms list", exits=1)


@pytest.mark.parametrize(
    ("option", "exits", "said"),
    [
        ("", 2, "--topic"),
        ("--topic ''", 2, "not an SNS topic"),
        ("--topic arn:aws:sqs:us-east-1:123456789012:oncall", 2, "not an SNS topic"),
        ("--topic oncall.fifo", 2, "FIFO"),
        ("--topic oncal", 1, "There is no topic"),
        ("--topic arn:aws:sns:eu-west-1:123456789012:oncall", 3, "cannot notify a topic in eu"),
        ("--topic locked", 3, "alias/aws/sns"),
    ],
)
def test_a_topic_that_could_never_be_told_is_refused(cli, sandbox, option, exits, said):
    topic(sandbox, "locked", KmsMasterKeyId="alias/aws/sns")
    assert said in cli(f"alarms apply --yes {option}", exits=exits).err
    assert alarms(sandbox) == {}


def test_doubts_about_the_topic_are_warnings(cli, sandbox, monkeypatch):
    assert "no confirmed subscriber" in cli(f"{APPLY} --dry-run").out
    sandbox.faults.inject("deny", "GetTopicAttributes")
    assert "could not be checked" in cli(f"{APPLY} --dry-run").out
    # moto counts no subscriber.
    monkeypatch.setattr(topics, "get_topic", lambda *_: Topic(1, False))
    assert "subscriber" not in cli(f"{APPLY} --dry-run").out


def test_a_shared_record_cannot_describe_an_alarm():
    assert not AlarmSetting("throttlectl-pool-account").accepts({"AlarmActions": ["arn:..."]})
