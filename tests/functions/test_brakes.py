"""No brake loses data unasked: a kill, a lower cap, a pause, a lower maximum, or their undos."""

import time

import pytest

from tests.driver import suggestions
from throttlectl.common.text import moment

S3 = "s3.amazonaws.com"
HOUR, DAY = 3600, 86400


def prose(result):
    return " ".join(result.text.split())


def lambda_metric(build, name, values, **options):
    build.metric("AWS/Lambda", name, {"FunctionName": "f"}, values, **options)


def queue_traffic(build, sent, deleted, seconds_a_call):
    """Each call takes one message. The counts are for a minute."""
    build.metric("AWS/SQS", "NumberOfMessagesSent", {"QueueName": "jobs"}, [sent] * 5)
    build.metric("AWS/SQS", "NumberOfMessagesDeleted", {"QueueName": "jobs"}, [deleted] * 5)
    lambda_metric(build, "Invocations", [deleted] * 5)
    lambda_metric(build, "Duration", [seconds_a_call * 1000] * 5)


@pytest.fixture
def short_queue(build):
    build.function("f", 50)
    build.trigger("f", build.queue("jobs", backlog=30, retention=600, oldest_seconds=240))


@pytest.mark.parametrize("line", ["kill f", "trigger pause f"])
def test_a_queue_that_expires_within_the_hour_needs_consent(cli, short_queue, writes, line):
    before = time.time()
    told = prose(cli(f"{line} --yes", exits=3))
    assert any(f"expire at {moment(at + 360)}" in told for at in (before, time.time()))
    assert "MessageRetentionPeriod=1209600" in told
    assert writes() == []
    assert "loses data" in cli(f"{line} --yes --accept-loss").err


@pytest.mark.parametrize(("oldest", "code"), [(4 * DAY - HOUR + 60, 3), (4 * DAY - HOUR - 180, 0)])
def test_the_age_of_the_oldest_message_counts(cli, build, oldest, code):
    build.function("f")
    build.trigger("f", build.queue("jobs", backlog=5, oldest_seconds=oldest))
    assert "start to expire at" in cli("kill f --yes", exits=code).err


def test_an_age_that_is_not_reported_is_not_shown_as_zero(cli, worker):
    told = cli("kill worker --yes").err
    assert "of unknown age" in told
    assert "or sooner" in told


@pytest.mark.parametrize("operation", ["GetQueueAttributes", "GetMetricData"])
@pytest.mark.parametrize(
    "line",
    [
        "kill worker",
        "trigger pause worker",
        "concurrency set worker 5",
        "trigger set worker --max-concurrency 5",
    ],
)
def test_a_brake_whose_check_fails_does_not_pass(cli, sandbox, worker, writes, line, operation):
    sandbox.faults.inject("error", operation)
    assert "a check failed" in cli(f"{line} --yes", exits=3).err
    assert writes() == []
    cli(f"{line} --yes --accept-loss")


def test_another_accounts_queue_that_hides_itself_is_only_named(cli, sandbox, build):
    build.function("f")
    build.trigger("f", "arn:aws:sqs:us-east-1:222222222222:theirs")
    sandbox.faults.inject("deny", "GetQueueAttributes")
    assert "was not checked" in cli("kill f --yes").err


def test_a_stream_reader_that_is_behind_has_only_the_rest_left(cli, build):
    build.function("f")
    build.trigger("f", build.stream("ledger"))
    lambda_metric(build, "IteratorAge", [23 * HOUR * 1000])
    told = prose(cli("kill f --yes", exits=3))
    assert "f is 23h behind" in told
    assert "(in 1h)" in told
    assert "increase-stream-retention-period" in told


def test_a_maximum_record_age_shortens_a_streams_time(cli, sandbox, build):
    build.function("f")
    uuid = build.trigger("f", build.stream("ledger"))
    sandbox.client("lambda").update_event_source_mapping(UUID=uuid, MaximumRecordAgeInSeconds=300)
    assert "--maximum-record-age-in-seconds -1" in cli("trigger pause f --yes", exits=3).err


@pytest.mark.parametrize("line", ["concurrency set f {}", "trigger set f --max-concurrency {}"])
@pytest.mark.parametrize(("slots", "code"), [(11, 0), (5, 3)])
def test_a_cap_that_keeps_up_with_a_queue_loses_nothing(cli, build, short_queue, line, slots, code):
    queue_traffic(build, sent=600, deleted=600, seconds_a_call=1)
    told = cli(f"{line.format(slots)} --yes", exits=code).err
    assert ("would not keep up" in told) == bool(code)


def test_a_cap_that_falls_behind_slowly_shows_the_time_and_does_not_ask(cli, build):
    build.function("f")
    build.trigger("f", build.queue("jobs", backlog=10, oldest_seconds=0))
    queue_traffic(build, sent=600, deleted=600, seconds_a_call=1)
    assert "(in 8d)" in cli("concurrency set f 5 --yes").err


def test_a_cap_too_slow_for_what_already_waits_needs_consent(cli, build):
    build.function("f")
    build.trigger("f", build.queue("jobs", backlog=90_000, retention=HOUR, oldest_seconds=1800))
    queue_traffic(build, sent=0, deleted=6000, seconds_a_call=1)
    cli("concurrency set f 5 --yes", exits=3)
    cli("concurrency set f 100 --yes")


@pytest.mark.parametrize(("arrivals", "code"), [(30, 0), (300, 3)])
def test_the_cap_of_one_keeps_events_only_for_their_maximum_age(
    cli, sandbox, build, arrivals, code
):
    build.function("f")
    build.caller("f", S3)
    sandbox.client("lambda").put_function_event_invoke_config(
        FunctionName="f", MaximumEventAgeInSeconds=60
    )
    lambda_metric(build, "AsyncEventsReceived", [arrivals] * 5)
    lambda_metric(build, "Duration", [1000] * 5)
    refusal = cli("kill f --yes", exits=3).err
    assert "wait for up to 1m" in refusal
    told = cli.paste(suggestions(refusal)[0], "--yes", exits=code).err
    assert ("--maximum-event-age-in-seconds 21600" in told) == bool(code)


def test_events_that_outwait_a_cap_are_not_lost_if_a_destination_takes_them(cli, sandbox, build):
    build.function("f")
    sandbox.client("lambda").put_function_event_invoke_config(
        FunctionName="f",
        MaximumEventAgeInSeconds=60,
        DestinationConfig={"OnFailure": {"Destination": build.queue("failed")}},
    )
    lambda_metric(build, "AsyncEventsReceived", [300] * 5)
    cli("concurrency set f 1 --yes")


@pytest.mark.parametrize(
    ("brake", "release"),
    [
        ("trigger pause f", "trigger resume f"),
        ("trigger set f --max-concurrency 2", "trigger unset f"),
        ("concurrency set f 2", "concurrency unset f"),
    ],
)
def test_an_undo_that_amounts_to_a_brake_is_guarded(cli, build, short_queue, brake, release):
    queue_traffic(build, sent=600, deleted=600, seconds_a_call=1)
    cli(f"{brake} --yes --accept-loss")
    cli(f"{release} --yes")
    assert len(cli("undo --yes -o json", exits=3).json["held"]) == 1
    cli("undo --yes --accept-loss")


def test_a_restore_is_never_a_brake(cli, build, short_queue, state):
    queue_traffic(build, sent=600, deleted=600, seconds_a_call=1)
    cli("kill f --yes --accept-loss")
    for cap in (8, 2):
        cli(f"restore f --to {cap} --yes")
    assert state()["f"] == 2


def test_pausing_the_trigger_of_a_stopped_function_needs_no_consent(cli, short_queue, deploy):
    deploy("f", 0)
    assert "start to expire" in cli("trigger pause f --yes").err


def test_a_restore_says_when_messages_may_have_expired(cli, build, short_queue):
    cli("kill f --yes --accept-loss")
    build.metric("AWS/SQS", "ApproximateAgeOfOldestMessage", {"QueueName": "jobs"}, [598])
    assert "may have expired" in cli("restore f --yes").err


@pytest.mark.parametrize(("max_age", "code"), [(1800, 0), (60, 3)])
def test_a_past_burst_matters_only_if_it_would_outlast_the_events(
    cli, sandbox, build, max_age, code
):
    build.function("f")
    sandbox.client("lambda").put_function_event_invoke_config(
        FunctionName="f", MaximumEventAgeInSeconds=max_age
    )
    lambda_metric(build, "AsyncEventsReceived", [120], ending_minutes_ago=8)
    lambda_metric(build, "Duration", [3000], ending_minutes_ago=8)
    cli("concurrency set f 2 --yes", exits=code)


@pytest.mark.parametrize(
    ("line", "operation", "code"),
    [
        ("kill worker", "DescribePipe", 3),
        ("concurrency set worker 2", "ListPipes", 3),
        ("trigger pause worker", "ListPipes", 5),
    ],
)
def test_a_pipe_that_cannot_be_checked_does_not_pass_unseen(
    cli, sandbox, build, worker, line, operation, code
):
    build.pipe("feed", build.stream("ledger"), "worker")
    sandbox.faults.inject("error", operation)
    assert operation in cli(f"{line} --yes", exits=code).err
