"""Backlogs, as `status` and `tail` show them."""

import pytest

from tests.watch.scenes import line_with, publish, row
from throttlectl.common.text import parse_time
from throttlectl.watch.watcher import Watch, Watcher

HOUR = 3600
BOTH = pytest.mark.parametrize("command", ["status", "tail --once"])


def behind_on_a_queue(sandbox, name, oldest_seconds, **trigger):
    sandbox.build.function(name)
    queue = sandbox.build.queue("jobs", backlog=2_400_000, oldest_seconds=oldest_seconds)
    sandbox.build.trigger(name, queue, **trigger)
    age = [oldest_seconds] * 3
    sandbox.build.metric("AWS/SQS", "ApproximateAgeOfOldestMessage", {"QueueName": "jobs"}, age)


def seconds_left(document, name):
    return parse_time(row(document, name)["loses_data_at"]) - parse_time(document["at"])


@BOTH
def test_a_queue_that_backs_up_with_no_throttle(cli, sandbox, command):
    behind_on_a_queue(sandbox, "consumer", 2 * HOUR, max_concurrency=10)
    others = sandbox.build.functions(60)
    publish(sandbox, "ConcurrentExecutions", {"consumer": [10], **{name: [12] for name in others}})
    document = cli(f"{command} -o json").json
    seen = row(document, "consumer")
    assert (seen["state"], seen["waiting"]) == ("behind", 2_400_000)
    assert seen["oldest_seconds"] == pytest.approx(2 * HOUR, abs=300)
    assert seconds_left(document, "consumer") == pytest.approx(94 * HOUR, abs=300)
    assert "consumer (2,400,000 waiting, oldest 2h" in line_with(cli(command).out, "Behind")


@BOTH
def test_a_stream_and_events_that_are_about_to_expire(cli, sandbox, command):
    for name in ("reader", "mailer"):
        sandbox.build.function(name)
    sandbox.build.trigger("reader", sandbox.build.stream("ledger"))
    publish(sandbox, "IteratorAge", {"reader": [23 * HOUR * 1000] * 3})
    publish(sandbox, "AsyncEventAge", {"mailer": [(6 * HOUR - 600) * 1000] * 3})
    document = cli(f"{command} -o json").json
    for name, left in (("reader", HOUR), ("mailer", 600)):
        assert (row(document, name)["state"], row(document, name)["waiting"]) == ("behind", None)
        assert seconds_left(document, name) == pytest.approx(left, abs=120)


@BOTH
def test_a_backlog_that_cannot_be_read_is_not_passed_over(cli, sandbox, command):
    behind_on_a_queue(sandbox, "consumer", 2 * HOUR)
    sandbox.faults.inject("deny", "GetQueueAttributes")
    assert "Could not read the backlog of jobs." in cli(command, exits=5).err


@pytest.mark.parametrize("command", ["status", "tail --once", "audit --fail-on never"])
def test_a_stream_that_another_account_hides_is_named(cli, sandbox, command):
    sandbox.build.function("reader")
    sandbox.build.trigger("reader", "arn:aws:kinesis:us-east-1:210987654321:stream/theirs")
    publish(sandbox, "IteratorAge", {"reader": [23 * HOUR * 1000] * 3})
    sandbox.faults.inject("deny", "DescribeStreamSummary")
    assert "Not allowed to check the backlog of theirs." in cli(command).out
    (unchecked,) = cli(f"{command} -o json").json["not_allowed"]
    assert unchecked["resource"] == "the backlog of theirs"


def test_a_hidden_stream_is_still_seen_to_be_behind(cli, sandbox):
    sandbox.build.function("reader")
    sandbox.build.trigger("reader", "arn:aws:kinesis:us-east-1:210987654321:stream/theirs")
    publish(sandbox, "IteratorAge", {"reader": [23 * HOUR * 1000] * 3})
    sandbox.faults.inject("deny", "DescribeStreamSummary")
    document = cli("status -o json").json
    assert row(document, "reader")["state"] == "behind"
    assert "Items last at least 1d" in document["findings"][0]["message"]


def test_status_leads_to_a_backlog_that_is_no_finding(cli, sandbox):
    behind_on_a_queue(sandbox, "consumer", 2 * HOUR, enabled=False)
    document = cli("status -o json").json
    assert document["findings"] == []
    assert document["next"]["command"].startswith("throttlectl concurrency show consumer ")
    sandbox.client("lambda").delete_function(FunctionName="consumer")
    assert "consumer" not in cli("status -o json").json["next"]["command"]


def test_a_queue_that_has_been_paused_for_most_of_its_life(cli, sandbox):
    behind_on_a_queue(sandbox, "consumer", int(3.9 * 24 * HOUR), enabled=False)
    document = cli("status -o json").json
    (finding,) = document["findings"]
    assert (finding["rule"], finding["severity"]) == ("backlog-expiring", "critical")
    assert "The trigger is paused." in finding["message"]
    assert seconds_left(document, "consumer") == pytest.approx(2.4 * HOUR, abs=300)


def test_status_leads_with_a_backlog(cli, sandbox):
    behind_on_a_queue(sandbox, "consumer", 2 * HOUR)
    assert cli("status").out.splitlines()[1].startswith("WARNING: consumer has 2,400,000 messages")


def test_tail_notices_a_backlog_that_begins_later(sandbox, aws):
    watcher = Watcher(aws, Watch(), sandbox.now)
    assert watcher.refresh().rows == []
    sandbox.advance(70)
    behind_on_a_queue(sandbox, "consumer", HOUR)
    assert [each.name for each in watcher.refresh().rows] == ["consumer"]
