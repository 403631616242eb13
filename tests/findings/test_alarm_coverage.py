"""Alarms on backlogs and on the whole account, and topics that CloudWatch cannot publish to."""

import json

import pytest

from tests.findings.scenes import DAY, alarm, alarms, mend, topic
from throttlectl.aws.topic_policy import admits_alarms

ACCOUNT = "123456789012"
ARN = f"arn:aws:sns:us-east-1:{ACCOUNT}:oncall"
CLOUDWATCH = {"Service": "cloudwatch.amazonaws.com"}


def policy(principal, action="SNS:Publish", **more):
    allow = {"Effect": "Allow", "Principal": principal, "Action": action, "Resource": ARN}
    return json.dumps({"Version": "2012-10-17", "Statement": [allow | more]})


def close_topic(sandbox):
    only_events = policy({"Service": "events.amazonaws.com"})
    sandbox.client("sns").set_topic_attributes(
        TopicArn=topic(sandbox), AttributeName="Policy", AttributeValue=only_events
    )


def coverage(cli, watch):
    rows = cli("alarms list -o json").json
    return {row["resource"]: row["coverage"] for row in rows if row["watch"] == watch}


def test_backlogs_and_the_accounts_share_get_alarms_that_also_clear(cli, sandbox, build):
    build.function("worker", 5)
    build.trigger("worker", build.queue("orders"))
    build.trigger("worker", build.stream("clicks"))
    build.trigger("worker", build.stream("views", 48))
    arn = topic(sandbox)
    cli("alarms apply account --topic oncall --yes")
    assert coverage(cli, "throttles") == {"worker": "missing"}
    cli("alarms apply --topic oncall --yes")
    made = alarms(sandbox)
    assert {name: each["Threshold"] for name, each in made.items()} == {
        "throttlectl-pool-account": 700,
        "throttlectl-throttled-share-account": 5,
        "throttlectl-throttles-worker": 1,
        "throttlectl-queue-age-orders": 2 * DAY,
        "throttlectl-stream-age-worker": 1000 * DAY / 2,
    }
    assert all(each["OKActions"] == [arn] for each in made.values())

    pager = topic(sandbox, "pager")
    cli("alarms apply --topic pager --yes")
    assert all(each["OKActions"] == [pager] for each in alarms(sandbox).values())


def test_an_alarm_that_would_fire_after_the_loss_is_outdated(cli, sandbox, build):
    build.function("worker")
    build.trigger("worker", build.queue("orders"))
    topic(sandbox)
    cli("alarms apply --topic oncall --yes")
    sqs = sandbox.client("sqs")
    url = sqs.get_queue_url(QueueName="orders")["QueueUrl"]
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"MessageRetentionPeriod": "3600"})
    assert coverage(cli, "queue-age") == {"orders": "outdated"}
    cli("alarms apply --topic oncall --yes")
    assert alarms(sandbox)["throttlectl-queue-age-orders"]["Threshold"] == 1800


def test_an_account_wide_alarm_covers_every_function(cli, sandbox, build):
    build.function("worker", 5)
    alarm(sandbox, "any throttle")
    assert coverage(cli, "throttles") == {"worker": "covered"}


@pytest.mark.parametrize(
    ("query", "covered"),
    [
        (
            'SELECT SUM(Throttles) FROM SCHEMA("AWS/Lambda", FunctionName) GROUP BY FunctionName',
            "ab",
        ),
        ("select max(Throttles) from \"AWS/Lambda\" where FunctionName != 'a' limit 5", "b"),
        ("SELECT SUM(Throttles) FROM \"AWS/Lambda\" WHERE tag.team = 'orders'", ""),
        ('SELECT SUM(Errors) FROM "AWS/Lambda"', ""),
    ],
)
def test_metrics_insights_cover_what_they_take_in(cli, sandbox, build, query, covered):
    build.function("a", 5)
    build.function("b", 5)
    sandbox.client("cloudwatch").put_metric_alarm(
        AlarmName="fleet",
        Metrics=[{"Id": "q", "Expression": query, "Period": 60}],
        EvaluationPeriods=1,
        ComparisonOperator="GreaterThanThreshold",
        Threshold=0,
        AlarmActions=[topic(sandbox)],
    )
    statuses = coverage(cli, "throttles")
    assert "".join(name for name in statuses if statuses[name] == "covered") == covered


def test_a_topic_that_admits_only_eventbridge_is_not_coverage(cli, sandbox, build):
    build.function("worker", 5)
    alarm(sandbox, "theirs", on={"FunctionName": "worker"})
    close_topic(sandbox)
    assert coverage(cli, "throttles") == {"worker": "missing"}
    assert "does not admit" in " ".join(
        cli("alarms apply --topic oncall --yes", exits=3).text.split()
    )
    assert list(alarms(sandbox)) == ["theirs"]
    mend(cli, "alarm-useless")
    assert coverage(cli, "throttles") == {"worker": "covered"}
    kept = sandbox.client("sns").get_topic_attributes(TopicArn=ARN)["Attributes"]["Policy"]
    assert "events.amazonaws.com" in kept


@pytest.mark.parametrize(
    ("text", "admits"),
    [
        (policy({"AWS": "*"}, Condition={"StringEquals": {"AWS:SourceOwner": ACCOUNT}}), True),
        (policy({"AWS": "*"}, Condition={"StringEquals": {"AWS:SourceOwner": "1" * 12}}), False),
        (policy("*", "sns:*", Condition={"ArnLike": {"aws:SourceArn": "arn:aws:s3:::b"}}), False),
        (
            policy(CLOUDWATCH, Condition={"ArnLike": {"aws:SourceArn": "arn:aws:cloudwatch:*"}}),
            True,
        ),
        (policy(CLOUDWATCH, "sns:Subscribe"), False),
        (policy(CLOUDWATCH, Effect="Deny"), False),
    ],
)
def test_which_policies_admit_alarms(text, admits):
    assert admits_alarms(text, ARN, ACCOUNT) is admits
