"""`why` takes whatever the pager shows."""

import json
import subprocess

import pytest

from tests.findings.scenes import alarm
from tests.why.scene import METHOD
from throttlectl.common.errors import UsageError
from throttlectl.findings.why.alarm_message import PagedAlarm, alarm_in_message
from throttlectl.sandbox import api_builder

NAME = "prod: orders throttled"
ARN = f"arn:aws:cloudwatch:us-east-1:123456789012:alarm:{NAME}"
BARE = {"AlarmName": NAME, "AlarmArn": ARN, "NewStateValue": "ALARM"}
SNS = {"Type": "Notification", "Message": json.dumps(BARE)}
EVENT = {"source": "aws.cloudwatch", "resources": [ARN], "detail": {"alarmName": NAME}}


@pytest.fixture
def stopped(scene):
    scene.api(reserved=0)
    alarm(scene.sandbox, NAME, on={"FunctionName": "orders"})
    return scene


def subject(scene, *words):
    scene.ask(*words, about="")
    return scene.answer["subject"]


@pytest.mark.parametrize(
    "message",
    [
        BARE,
        SNS,
        EVENT,
        {"Records": [{"Sns": SNS}]},
        {"Records": [{"body": json.dumps(SNS)}]},
        {"Message": json.dumps(EVENT)},
        {"alarmArn": ARN, "alarmData": {"alarmName": NAME}},
        {"MetricAlarms": [BARE], "CompositeAlarms": []},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_alarm_is_found_in_any_wrapping(message, encoding):
    text = json.dumps(message, indent=2).replace("\n", "\r\n")
    assert alarm_in_message(text.encode(encoding)) == PagedAlarm(NAME, "us-east-1", "123456789012")


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (b"", "empty"),
        (b'{"AlarmName": "a', "not JSON"),
        (b"\xff\x80{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b" " * 2_000_000, "over 1 MB"),
        (b'{"Message": "hello", "AlarmName": 3}', "names no CloudWatch alarm"),
        (b'[{"AlarmName": "a"}, {"AlarmName": "b"}]', "several alarms: a and b"),
    ],
    ids=range(7),
)
def test_a_message_that_names_no_one_alarm(message, said):
    with pytest.raises(UsageError, match=said):
        alarm_in_message(message)


def test_every_way_to_name_a_function(stopped):
    stopped.sandbox.faults.policy = stopped.cli("iam-policy --read-only").json
    function = "arn:aws:lambda:us-east-1:123456789012:function:orders"
    email = f'ALARM: "{NAME}" in US East (N. Virginia)'
    for thing in (
        "orders",
        " orders\n",
        "orders:live",
        function,
        NAME,
        ARN,
        email,
        json.dumps(SNS),
    ):
        assert subject(stopped, thing) == "orders"
        assert stopped.verdict["layer"] == "function"


def test_json_on_standard_input(stopped):
    process = stopped.cli.start("why - -o json", stdin=subprocess.PIPE)
    out, _ = process.communicate(json.dumps(EVENT))
    assert (process.returncode, json.loads(out)["subject"]) == (0, "orders")


def test_every_way_to_name_a_stage(stopped):
    alarm(stopped.sandbox, "5xx", "5XXError", "AWS/ApiGateway", {"ApiName": "shop"})
    host = f"{stopped.api_id}.execute-api.us-east-1.amazonaws.com"
    arn = f"arn:aws:execute-api:us-east-1:123456789012:{stopped.api_id}/prod/POST/orders"
    for thing in ("shop", "shop:prod", f"https://{host}/prod/orders?a=b", host, arn, "5xx"):
        assert subject(stopped, thing) == METHOD


def test_the_url_of_a_default_stage(scene):
    api = api_builder.http_api(scene.sandbox, "v2")
    assert subject(scene, f"https://{api}.execute-api.us-east-1.amazonaws.com/a/b") == "$default"


def test_a_queues_alarm_leads_to_its_consumer(stopped):
    queue = stopped.sandbox.client("sqs").create_queue(QueueName="jobs")["QueueUrl"]
    arn = f"arn:aws:sqs:us-east-1:123456789012:{queue.rpartition('/')[2]}"
    lambda_ = stopped.sandbox.client("lambda")
    lambda_.create_event_source_mapping(FunctionName="orders", EventSourceArn=arn)
    alarm(stopped.sandbox, "old", "ApproximateAgeOfOldestMessage", "AWS/SQS", {"QueueName": "jobs"})
    assert subject(stopped, "old") == "orders"


def test_a_composite_leads_to_what_its_parts_watch(stopped):
    cloudwatch = stopped.sandbox.client("cloudwatch")
    cloudwatch.put_composite_alarm(AlarmName="page", AlarmRule=f'ALARM("{NAME}")')
    assert subject(stopped, "page") == "orders"


def test_an_ambiguous_name_lists_commands_that_work(stopped):
    api_builder.rest_api(stopped.sandbox, "orders", more_stages=["beta"])
    lines = stopped.cli("why orders", exits=2).err.splitlines()
    commands = [line for line in lines if line.startswith("  throttlectl why ")]
    assert len(commands) == 3
    for command in commands:
        stopped.cli.paste(command)


def test_what_is_elsewhere_is_not_taken_for_its_namesake(stopped):
    url = f"https://{stopped.api_id}.execute-api.eu-west-1.amazonaws.com/prod"
    for thing in (ARN.replace("us-east-1", "eu-west-1"), url):
        assert "--region eu-west-1" in stopped.cli("why", thing, exits=3).err


def test_another_url_is_not_repeated(stopped):
    assert "hunter2" not in stopped.cli("why https://api.example.com/?t=hunter2", exits=2).text


def test_a_lookup_that_is_denied_is_not_an_absence(stopped):
    stopped.sandbox.faults.inject("deny", "DescribeAlarms")
    assert "Access denied" in stopped.cli("why", NAME, exits=1).err
    assert subject(stopped, "orders") == "orders"
    assert "whether an alarm" in stopped.answer["remarks"][0]


def test_only_a_key_or_a_tenant(scene, incident):
    assert scene.ask(about="--key acme") == ("quota", "measured")
    assert scene.ask(about="--tenant acme --table rate-limits --limit 60") == ("tenant", "measured")
    scene.plans.key("stray")
    assert scene.ask(about="--key stray") == ("key", "measured")


def test_with_nothing_it_explains_what_status_leads_with(scene, incident):
    status = scene.cli("status -o json").json
    assert scene.ask(about="") == ("pool", "measured")
    assert scene.answer["finding"]["rule"] == status["findings"][0]["rule"]
    assert scene.verdict["commands"][0] == status["next"]["command"]
    alarm(incident, "any throttle")
    assert scene.ask("any throttle", about="") == ("pool", "measured")


def test_a_function_whose_calls_fail_gets_no_all_clear(scene):
    scene.sandbox.build.function("orders")
    scene.function(Invocations=600, Throttles=0, Errors=300)
    assert scene.ask(about="--function orders") == (None, "unknown")
    assert "50% of orders's calls failed" in scene.verdict["message"]


@pytest.mark.parametrize("about", ["", "orders"])
def test_a_finding_that_is_no_throttle_is_not_an_all_clear(scene, about):
    scene.sandbox.build.function("orders")
    for name in ("orders", None):
        scene.function(name, Invocations=600, Throttles=0, AsyncEventsDropped=50)
    scene.ask(about=about)
    assert scene.verdict["throttling"] is None
    assert "dropp" in scene.verdict["message"]


def test_an_account_with_no_finding(scene):
    scene.ask(about="")
    assert (scene.verdict["throttling"], scene.answer["finding"]) == (False, None)
    scene.sandbox.faults.inject("deny", "DescribeAlarms")
    scene.ask(about="", exits=5)
    assert scene.verdict["throttling"] is None
