"""A queue or destination protects asynchronous events only if it is known to work."""

import pytest

S3 = "s3.amazonaws.com"


def lambda_metric(build, name, value, **options):
    build.metric("AWS/Lambda", name, {"FunctionName": "f"}, [value], **options)


def delete_queue(sandbox, name):
    sqs = sandbox.client("sqs")
    sqs.delete_queue(QueueUrl=sqs.get_queue_url(QueueName=name)["QueueUrl"])


@pytest.fixture
def protected(build):
    build.function("f", dead_letter="dlq")
    build.caller("f", S3)


def test_a_kill_names_where_events_now_go(cli, protected):
    assert "now go to arn:aws:sqs:us-east-1:123456789012:dlq" in cli("kill f --yes").out


@pytest.mark.parametrize("operation", ["ListAliases", "GetFunction"])
def test_an_alias_that_cannot_be_checked_is_not_taken_to_be_protected(
    cli, sandbox, build, operation
):
    build.function("f")
    build.alias("f", "live")
    build.caller("f", S3, qualifier="live")
    sandbox.client("lambda").update_function_configuration(
        FunctionName="f", DeadLetterConfig={"TargetArn": build.queue("dlq")}
    )
    sandbox.faults.inject(
        "error",
        operation,
        when=lambda call: operation == "ListAliases" or call.params["FunctionName"] == "f:1",
    )
    assert "a check failed" in cli("kill f --yes", exits=3).err


def test_a_deleted_queue_is_no_protection(cli, sandbox, build, protected):
    delete_queue(sandbox, "dlq")
    assert "dlq no longer exists" in cli("kill f --yes", exits=3).err
    cli("kill f --yes --accept-loss")
    lambda_metric(build, "AsyncEventsDropped", 12)
    lambda_metric(build, "DeadLetterErrors", 12)
    told = cli("restore f --yes").out
    assert "could not deliver 12" in told
    assert "went to" not in told


def test_a_queue_that_cannot_be_checked_is_no_protection(cli, sandbox, protected):
    sandbox.faults.inject("deny", "GetQueueAttributes")
    assert "sqs:GetQueueAttributes" in cli("kill f --yes", exits=3).err


def test_a_queue_that_soon_forgets_is_no_protection(cli, build):
    build.function("f")
    build.caller("f", S3)
    build.destination("f", build.queue("failed", retention=300))
    assert "for only 5m" in cli("kill f --yes", exits=3).err


def test_a_topic_that_nobody_hears_is_no_protection(cli, sandbox, build):
    build.function("f")
    build.caller("f", S3)
    build.destination("f", sandbox.client("sns").create_topic(Name="failed")["TopicArn"])
    assert "has no subscriber" in cli("kill f --yes", exits=3).err


@pytest.mark.parametrize(("minutes_ago", "code"), [(0, 3), (55, 3), (70, 0)])
def test_delivery_errors_in_the_last_hour_break_a_queue(cli, build, protected, minutes_ago, code):
    lambda_metric(build, "DeadLetterErrors", 2, ending_minutes_ago=minutes_ago)
    assert ("missed 2 events" in cli("kill f --yes", exits=code).err) == bool(code)


@pytest.mark.parametrize(
    "destination", ["arn:aws:sqs:us-east-1:222222222222:theirs", "arn:aws:s3:::failed-events"]
)
@pytest.mark.parametrize(("failures", "code"), [(0, 0), (1, 3)])
def test_what_cannot_be_inspected_is_judged_by_its_errors(cli, build, destination, failures, code):
    build.function("f")
    build.caller("f", S3)
    build.destination("f", destination)
    lambda_metric(build, "DestinationDeliveryFailures", failures)
    cli("kill f --yes", exits=code)


def test_a_version_invoked_by_number_needs_a_queue_of_its_own(cli, sandbox, build):
    build.function("f")
    client = sandbox.client("lambda")
    client.publish_version(FunctionName="f")
    client.update_function_configuration(
        FunctionName="f", DeadLetterConfig={"TargetArn": build.queue("dlq")}
    )
    lambda_metric(build, "AsyncEventsReceived", 7)
    build.metric("AWS/Lambda", "AsyncEventsReceived", {"FunctionName": "f", "Resource": "f:1"}, [7])
    assert "7 asynchronous events" in cli("kill f --yes", exits=3).err


@pytest.mark.parametrize("options", ["", "--to 2"])
def test_a_restore_reports_the_event_of_a_caller_that_no_check_could_see(cli, build, options):
    build.function("f")
    lambda_metric(build, "AsyncEventsDropped", 9, ending_minutes_ago=30)
    cli("kill f --yes")
    lambda_metric(build, "AsyncEventsDropped", 1)
    told = cli(f"restore f --yes {options}").out
    assert "missed 1 asynchronous event while" in told
    assert "They were dropped" in told


def test_a_restore_that_cannot_read_the_metrics_says_so(cli, sandbox, protected):
    cli("kill f --yes")
    sandbox.faults.inject("deny", "GetMetricData")
    assert "missed asynchronous events is unknown" in cli("restore f --yes").out


def test_a_destination_that_is_stopped_by_the_same_kill_is_no_protection(cli, build, state):
    build.function("f")
    build.caller("f", S3)
    build.destination("f", build.function("g"))
    assert "g is stopped too" in cli("kill f g --yes", exits=5).err
    assert state() == {"f": None, "g": 0}


def test_a_service_bound_to_an_aliased_version_is_seen(cli, build):
    build.function("f")
    build.alias("f", "live")
    build.caller("f", S3, qualifier="1")
    assert "S3 invokes its version 1" in cli("kill f --yes", exits=3).err
