import pytest

from throttlectl.account.backlogs import account_backlogs, function_backlogs
from throttlectl.account.model import Account

HOUR, DAY = 3600, 86400


def queue(build, depths, oldest, name="orders"):
    build.function(f"{name}-worker")
    build.trigger(f"{name}-worker", build.queue(name, depths[-1], oldest_seconds=oldest))
    build.metric("AWS/SQS", "ApproximateNumberOfMessagesVisible", {"QueueName": name}, depths)


@pytest.mark.parametrize(
    ("depths", "trend", "drains_in", "loses_in"),
    [
        ([6000, 12000, 18000], "growing", None, 4 * DAY - HOUR),
        ([18000, 18000, 18000], "steady", None, 4 * DAY - HOUR),
        ([18000, 12000, 6000], "draining", 60, None),
        ([18000], None, None, 4 * DAY - HOUR),
    ],
)
def test_a_queue_drains_or_expires(sandbox, aws, depths, trend, drains_in, loses_in):
    queue(sandbox.build, depths, HOUR)
    found = account_backlogs(Account(aws)).get()
    (lag,) = found.lags
    assert (found.behind, lag.waiting, lag.trend) == (["orders-worker"], depths[-1], trend)
    assert (lag.drains_at and lag.drains_at - lag.now) == pytest.approx(drains_in)
    assert (lag.loses_data_at and lag.loses_data_at - lag.now) == pytest.approx(loses_in, abs=120)


def test_a_calm_queue_costs_one_metric(sandbox, aws):
    for name in "abc":
        queue(sandbox.build, [500], 2, name)
    found = account_backlogs(Account(aws)).get()
    assert (found.lags, found.unread, found.metrics_read) == ([], [], 3 + 1)
    assert function_backlogs(Account(aws), "a-worker").get().of("a-worker").waiting == 500


def test_one_message_that_is_being_retried_is_no_backlog(sandbox, aws):
    queue(sandbox.build, [1], HOUR)
    assert account_backlogs(Account(aws)).get().behind == []


def test_a_stream_that_has_gone_quiet_is_not_behind(sandbox, aws):
    build = sandbox.build
    build.function("reader")
    build.trigger("reader", build.stream("clicks"))
    on = {"FunctionName": "reader"}
    build.metric("AWS/Lambda", "IteratorAge", on, [40_000], ending_minutes_ago=12)
    assert account_backlogs(Account(aws)).get().behind == []
    assert account_backlogs(Account(aws), stopped=["reader"]).get().behind == ["reader"]


def test_a_late_metric_does_not_age_a_queue_that_is_being_read(sandbox, aws):
    build = sandbox.build
    build.function("worker")
    build.trigger("worker", build.queue("brief", 500, retention=120))
    age = "ApproximateAgeOfOldestMessage"
    build.metric("AWS/SQS", age, {"QueueName": "brief"}, [2], ending_minutes_ago=3)
    (lag,) = function_backlogs(Account(aws), "worker").get().lags
    assert (lag.oldest_seconds, lag.is_expiring) == (2, False)
