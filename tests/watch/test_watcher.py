import time
from concurrent.futures import wait

import pytest

from tests.watch.scenes import claim, publish
from throttlectl.account.readings import THROTTLES
from throttlectl.aws.metrics import DOLLARS_PER_METRIC
from throttlectl.aws.session import Aws, Identity
from throttlectl.cli.views.frame_words import remainder_words
from throttlectl.common.errors import Failure, Refused
from throttlectl.watch.feed import Feed
from throttlectl.watch.watcher import Watch, Watcher

INTERVAL = 10


@pytest.fixture
def watcher(sandbox, aws):
    return Watcher(aws, Watch(interval=INTERVAL), sandbox.now)


def test_once_the_rows_explain_the_account_nothing_is_scanned(sandbox, watcher):
    names = sandbox.build.functions(100)
    publish(sandbox, "Throttles", {name: [30 if name == names[5] else 0] for name in names})
    assert [row.name for row in watcher.refresh().rows] == [names[5]]
    sandbox.calls.clear()
    sandbox.advance(120)
    frame = watcher.refresh()
    assert "Throttles" not in [call.params.get("MetricName") for call in list(sandbox.calls)]
    # Ten metrics for each frame. Each minute, one more for loops and one for old events.
    assert frame.dollars_per_hour == pytest.approx((10 * 360 + 2 * 60) * DOLLARS_PER_METRIC)

    publish(sandbox, "Throttles", {names[5]: [30], names[6]: [90]})
    assert [row.name for row in watcher.refresh().rows] == [names[6], names[5]]


def test_the_estimate_is_what_gets_requested_when_every_function_throttles(sandbox, watcher):
    names = sandbox.build.functions(300)
    for metric in ("Throttles", "ConcurrentExecutions"):
        publish(sandbox, metric, {name: [3] for name in names})
    claim(sandbox, 900)
    watcher.refresh()
    before, refreshes = sandbox.metrics_requested, 20
    for _ in range(refreshes):
        sandbox.advance(INTERVAL)
        frame = watcher.refresh()
    hourly = (sandbox.metrics_requested - before) * 360 / refreshes * DOLLARS_PER_METRIC
    assert hourly == pytest.approx(frame.dollars_per_hour, rel=0.2)
    assert hourly <= frame.dollars_per_hour < 2


def test_unaccounted_throttles_are_tracked_down_after_the_first_frame(sandbox, watcher):
    names = sandbox.build.functions(201)
    publish(sandbox, "Throttles", {names[0]: [0], names[1]: [70]}, unlisted=[names[1]])
    frame = watcher.refresh()
    assert frame.beyond(THROTTLES).unaccounted == 70
    deadline = time.monotonic() + 30
    while not frame.rows and time.monotonic() < deadline:
        frame = watcher.refresh()
    assert ([row.name for row in frame.rows], frame.beyond(THROTTLES).amount) == ([names[1]], 0)


def test_an_outage_keeps_the_frame_and_the_rows(sandbox, aws, watcher):
    names = sandbox.build.functions(300)
    publish(sandbox, "Throttles", {name: [int(name == names[0])] for name in names})
    first = watcher.refresh()
    feed = Feed(aws, watcher, first)
    sandbox.faults.inject("error", "GetMetricData")
    stale = feed.advance()
    assert stale.frame is first
    assert "HTTP 500" in str(stale.failure)
    sandbox.faults.clear()
    fresh = feed.advance()
    assert (fresh.failure, [row.name for row in fresh.frame.rows]) == (None, [names[0]])


def test_expired_credentials_are_read_again(incident, aws, watcher, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "old")
    aws.renew()
    feed = Feed(aws, watcher, watcher.refresh())
    incident.faults.inject("expired", when=lambda call: call.access_key == "old")
    assert "Sign in" in str(feed.advance().failure)
    assert feed.advance().failure
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "new")
    assert feed.advance().failure is None


def test_renewed_credentials_for_another_account_end_the_watch(incident, aws, watcher, monkeypatch):
    feed = Feed(aws, watcher, watcher.refresh())
    incident.faults.inject("expired")
    feed.advance()
    incident.faults.clear()
    monkeypatch.setattr(Aws, "_ask_sts", lambda _: Identity("210987654321", "arn", 0))
    with pytest.raises(Refused, match="210987654321"):
        feed.advance()


def test_the_account_is_checked_even_if_sts_fails_at_first(incident, aws, watcher, monkeypatch):
    feed = Feed(aws, watcher, watcher.refresh())
    incident.faults.inject("expired")
    feed.advance()
    incident.faults.clear()
    incident.faults.inject("deny", "GetCallerIdentity")
    assert isinstance(feed.advance().failure, Failure)
    monkeypatch.setattr(Aws, "_ask_sts", lambda _: Identity("210987654321", "arn", 0))
    with pytest.raises(Refused, match="210987654321"):
        feed.advance()


def test_an_outages_errors_end_with_it(incident, aws, watcher):
    feed = Feed(aws, watcher, watcher.refresh())
    incident.advance(60)
    incident.faults.inject("expired")
    assert feed.advance().failure
    wait([watcher._reading_changes._running])
    incident.faults.clear()
    assert feed.advance().frame.problems == []


def test_a_search_that_must_wait_says_how_long(sandbox, watcher):
    names = sandbox.build.functions(1000)
    publish(sandbox, "Throttles", {name: [int(name == names[0])] for name in names})
    watcher.refresh()
    sandbox.advance(INTERVAL)
    publish(sandbox, "Throttles", {names[1]: [70]})
    assert "next search in 2m" in remainder_words(watcher.refresh())[0]
    sandbox.advance(140)
    assert watcher.refresh().rows[0].name == names[1]
