"""The figures of each incident, and how they answer a remedy."""

from datetime import datetime

import pytest

from throttlectl.aws.apis import Api, Kind
from throttlectl.aws.metrics import lambda_metric, queue_metric, read_metrics
from throttlectl.cli.commands.sandbox import Incident
from throttlectl.limits.stages.view import stage_metrics
from throttlectl.sandbox.incident import populate
from throttlectl.sandbox.scenes import SCENES

DAY = 86_400
DEPTH = queue_metric("ApproximateNumberOfMessagesVisible", "Maximum", "orders")
AGE = queue_metric("ApproximateAgeOfOldestMessage", "Maximum", "orders")
SENT = queue_metric("NumberOfMessagesSent", "Sum", "orders")
DELETED = queue_metric("NumberOfMessagesDeleted", "Sum", "orders")


@pytest.fixture
def read(aws, sandbox):
    """A metric's values in whole minutes, oldest first."""

    def values(metric, seconds=600, period=60):
        end = sandbox.now() // 60 * 60
        return list(read_metrics(aws, [metric], end - seconds, end, period)[metric].values())

    return values


def total(name, function=None):
    return lambda_metric(name, "Sum", function)


def test_the_command_offers_every_scene():
    assert set(Incident) == {"runaway", *SCENES}


def test_an_unknown_incident_lists_the_known_ones(cli):
    assert "backlog" in cli("sandbox --incident blacklog", exits=2).err


@pytest.mark.parametrize("scene", SCENES)
def test_no_function_is_throttled(scene, sandbox, read):
    populate(sandbox, scene)
    assert set(read(total("Throttles"), 14 * DAY, DAY)) == {0}


def test_the_backlog_grows_until_the_maximum_is_raised(sandbox, read):
    populate(sandbox, "backlog")
    depths = read(DEPTH)
    assert depths[-1] == pytest.approx(2_400_000, rel=0.05)
    assert depths == sorted(depths)
    assert read(AGE)[-1] == pytest.approx(depths[-1] / 550, rel=0.05)
    assert set(read(lambda_metric("ConcurrentExecutions", "Maximum", "order-worker"))) == {20}
    assert sum(read(SENT, DAY)) - sum(read(DELETED, DAY)) == pytest.approx(depths[-1], rel=0.01)

    client = sandbox.client("lambda")
    [trigger] = client.list_event_source_mappings(FunctionName="order-worker")[
        "EventSourceMappings"
    ]
    scaling = {"MaximumConcurrency": 100}
    client.update_event_source_mapping(UUID=trigger["UUID"], ScalingConfig=scaling)
    assert read(DEPTH)[-1] < depths[-1] - 200_000
    sandbox.advance(3600)
    assert (read(DEPTH)[-1], read(AGE)[-1]) == (0, 0)


def test_a_paused_stream_reports_no_age_and_then_its_lag(sandbox, read):
    populate(sandbox, "healthy")
    age, client = lambda_metric("IteratorAge", "Maximum", "ledger-sync"), sandbox.client("lambda")
    assert max(read(age)) < 61_000
    [trigger] = client.list_event_source_mappings(FunctionName="ledger-sync")["EventSourceMappings"]
    client.update_event_source_mapping(UUID=trigger["UUID"], Enabled=False)
    sandbox.advance(3600)
    assert read(age) == []
    client.update_event_source_mapping(UUID=trigger["UUID"], Enabled=True)
    assert read(age)[0] == pytest.approx(3_600_000, rel=0.1)


def test_the_loop_follows_a_deploy_and_two_ordinary_weeks(sandbox, read):
    populate(sandbox, "loop")
    calls = total("Invocations", "thumbnails")
    hours = read(calls, 14 * DAY, 3600)
    assert len(hours) == 14 * 24
    assert hours[:-1] == pytest.approx([300] * (len(hours) - 1), rel=0.1)
    assert read(calls)[-1] == pytest.approx(30_000, rel=0.1)
    assert read(total("AsyncEventsReceived", "thumbnails"))[-1] == pytest.approx(30_000, rel=0.1)
    assert read(total("RecursiveInvocationsDropped"))[-1] == pytest.approx(100, rel=0.1)
    config = sandbox.client("lambda").get_function_configuration(FunctionName="thumbnails")
    assert (
        20 * 60
        < sandbox.now() - datetime.fromisoformat(config["LastModified"]).timestamp()
        < 25 * 60
    )


def test_a_cap_makes_the_loops_events_wait_and_a_stop_ends_it(sandbox, read):
    populate(sandbox, "loop")
    reserve = sandbox.client("lambda").put_function_concurrency
    reserve(FunctionName="thumbnails", ReservedConcurrentExecutions=1)
    sandbox.advance(1800)
    assert read(total("Invocations", "thumbnails"))[-1] == 100
    assert read(lambda_metric("AsyncEventAge", "Maximum", "thumbnails"))[-1] > 1_800_000
    reserve(FunctionName="thumbnails", ReservedConcurrentExecutions=0)
    assert read(total("AsyncEventsReceived", "thumbnails"))[-1] == 5


def test_the_flood_is_nearly_all_refused(sandbox, read):
    populate(sandbox, "flood")
    metrics = stage_metrics(Api("", "shop", Kind.REST), "prod")
    requests, refused = read(metrics.requests)[-1], read(metrics.client_errors)[-1]
    assert requests / 60 == pytest.approx(2000, rel=0.1)
    assert refused / requests == pytest.approx(0.95, abs=0.01)


def test_the_healthy_account_has_run_its_batches_before_and_its_queue_drains(sandbox, read):
    populate(sandbox, "healthy")
    for function, runs in (("nightly-export", 14), ("weekly-invoices", 2)):
        calls = total("Invocations", function)
        assert len(read(calls, 14 * DAY - 3600, DAY)) == runs
        assert read(calls)[-1] > 2500
    depths = read(DEPTH)
    assert depths == sorted(depths, reverse=True)
    assert depths[-1] > 0
