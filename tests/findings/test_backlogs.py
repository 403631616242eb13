"""Queues, streams and asynchronous events that back up without throttling anybody."""

import shlex

import pytest

from tests.findings.scenes import DAY, HOUR, earlier, found

GROWING = [2_200_000, 2_300_000, 2_400_000]


def report(build, function, **series):
    for name, values in series.items():
        build.metric("AWS/Lambda", name, {"FunctionName": function}, values)


def consumer(build, depths=GROWING, oldest=3 * HOUR, reserved=None, running=10, **trigger):
    build.function("worker", reserved)
    queue = build.queue("orders", depths[-1], oldest_seconds=oldest)
    build.metric("AWS/SQS", "ApproximateNumberOfMessagesVisible", {"QueueName": "orders"}, depths)
    report(build, "worker", ConcurrentExecutions=[running] * 5, Invocations=[600] * 5)
    return build.trigger("worker", queue, **trigger)


def reader(build, behind, running=1):
    build.function("reader")
    report(build, "reader", IteratorAge=[1000 * age for age in behind])
    report(build, "reader", ConcurrentExecutions=[running] * 5, Invocations=[60] * 5)
    return build.trigger("reader", build.stream("clicks"))


def give_pollers(sandbox, uuid, most):
    config = {"MinimumPollers": 2, "MaximumPollers": most}
    sandbox.client("lambda").update_event_source_mapping(UUID=uuid, ProvisionedPollerConfig=config)


def now(cli, rule=None):
    findings = cli("status -o json", exits=None).json["findings"]
    return [each for each in findings if rule in (None, each["rule"])]


def serious(findings):
    return [each for each in findings if each["severity"] != "info"]


def option(command, name):
    words = shlex.split(command)
    return words[words.index(name) + 1]


@pytest.mark.parametrize("look", [now, found])
def test_a_consumer_at_its_triggers_maximum_is_behind(cli, build, look):
    consumer(build, max_concurrency=10)
    (finding,) = look(cli, "trigger-behind")
    assert (finding["severity"], finding["resource"]) == ("warning", "worker/orders")
    for words in ("2,400,000 messages", "3h", "growing", "expire at", "maximum concurrency of 10"):
        assert words in finding["message"]
    cli.paste(finding["fix"], answers=["y"])
    assert cli("trigger list -o json").json[0]["max_concurrency"] == 20


def test_why_names_the_maximum(cli, build):
    consumer(build, max_concurrency=10)
    text = " ".join(cli("why --function worker", exits=None).text.split())
    assert "The limit is its trigger's maximum concurrency of 10." in text
    assert "trigger set worker --max-concurrency 20" in text


@pytest.mark.parametrize(
    ("cap", "fix"),
    [(10, "concurrency set worker 20"), (15, "trigger set worker --max-concurrency 15")],
)
def test_a_maximum_is_never_raised_past_the_cap(cli, build, cap, fix):
    consumer(build, reserved=cap, max_concurrency=10)
    assert fix in found(cli, "trigger-behind")[0]["fix"]


def test_a_failing_consumer_is_not_told_to_run_more(cli, build):
    consumer(build, max_concurrency=10)
    report(build, "worker", Errors=[500] * 5)
    (finding,) = found(cli, "trigger-behind")
    assert "calls fail" in finding["message"]
    assert "tail worker" in finding["fix"]


def test_a_brake_that_someone_set_is_only_information(cli, build):
    consumer(build, max_concurrency=50)
    cli("trigger set worker --max-concurrency 10 --yes --accept-loss")
    (finding,) = found(cli, "trigger-behind")
    assert (finding["severity"], finding["fix"].split()[1]) == ("info", "undo")


def test_pollers_are_a_limit(cli, sandbox, build):
    give_pollers(sandbox, consumer(build, running=40), 4)
    (finding,) = found(cli, "trigger-behind")
    assert "4 pollers" in finding["message"]
    assert option(finding["fix"], "--provisioned-poller-config").endswith("MaximumPollers=8")


def test_shards_are_a_limit(cli, build):
    reader(build, [3000, 3030, 3060])
    (finding,) = found(cli, "trigger-behind")
    assert "1 shard, each read 1 batch at a time" in finding["message"]
    assert option(finding["fix"], "--parallelization-factor") == "2"


@pytest.mark.parametrize("look", [now, found])
def test_three_kinds_of_backlog_expire(cli, build, look):
    reader(build, [23 * HOUR] * 3)
    consumer(build, oldest=int(3.9 * DAY), enabled=False)
    build.function("mailer")
    report(build, "mailer", AsyncEventAge=[1000 * (6 * HOUR - 600)])
    build.metric("AWS/Lambda", "AsyncEventAge", {}, [1000 * (6 * HOUR - 600)])
    findings = look(cli, "backlog-expiring")
    assert {each["resource"]: each["severity"] for each in findings} == {
        "reader/clicks": "critical",
        "worker/orders": "critical",
        "mailer": "critical",
    }
    assert look(cli, "trigger-behind") == []


@pytest.mark.parametrize(("oldest", "count"), [(2 * DAY - HOUR, 0), (2 * DAY + HOUR, 1)])
def test_a_backlog_is_expiring_from_half_its_life(cli, build, oldest, count):
    consumer(build, oldest=oldest)
    assert len(found(cli, "backlog-expiring")) == count


def test_the_fix_buys_a_stream_time(cli, sandbox, build):
    reader(build, [23 * HOUR] * 3)
    fix = found(cli, "backlog-expiring")[0]["fix"]
    assert "increase-stream-retention-period" in fix
    assert option(fix, "--retention-period-hours") == "168"


def test_a_paused_stream_is_reported_once(cli, build):
    build.function("reader")
    with earlier(20 * HOUR):
        build.trigger("reader", build.stream("clicks"), enabled=False)
    assert [each["rule"] for each in serious(found(cli))] == ["stream-expiring"]
    assert [each["rule"] for each in serious(now(cli))] == ["backlog-expiring"]


@pytest.mark.parametrize("look", [now, found])
def test_a_deploy_enables_the_trigger_of_a_killed_function(cli, sandbox, build, look):
    uuid = consumer(build, depths=[5], oldest=1)
    cli("kill worker --yes")
    assert look(cli, "polling-while-stopped") == []
    sandbox.client("lambda").update_event_source_mapping(UUID=uuid, Enabled=True)
    (finding,) = look(cli, "polling-while-stopped")
    assert finding["severity"] == "critical"
    cli.paste(finding["fix"], answers=["y"])
    assert look(cli, "polling-while-stopped") == []
    cli("restore worker --yes")
    assert cli("trigger list -o json").json[0]["enabled"] is True


def test_pollers_that_ask_for_more_than_the_cap(cli, sandbox, build):
    uuid = consumer(build, depths=[0], oldest=0, reserved=20)
    give_pollers(sandbox, uuid, 200)
    (finding,) = found(cli, "trigger-over-cap")
    assert finding["value"] == 2000
    config = option(finding["fix"], "--provisioned-poller-config")
    assert config == "MinimumPollers=2,MaximumPollers=2"
    give_pollers(sandbox, uuid, 2)
    assert found(cli, "trigger-over-cap") == []


@pytest.mark.parametrize("look", [now, found])
@pytest.mark.parametrize(
    ("depths", "oldest"), [([4000, 6000, 9000], 45), ([900_000, 800_000, 700_000], 1200)]
)
def test_a_healthy_busy_account_raises_nothing(cli, build, look, depths, oldest):
    consumer(build, depths, oldest, max_concurrency=10)
    reader(build, [2, 40, 3])
    report(build, "reader", AsyncEventAge=[185_000])
    assert serious(look(cli)) == []


def test_lists_show_the_backlog_and_the_callers(cli, build):
    consumer(build, max_concurrency=10)
    build.caller("worker", "s3.amazonaws.com")
    build.caller("worker", "apigateway.amazonaws.com")
    (row,) = cli("trigger list -o json").json
    assert (row["waiting"], row["trend"]) == (2_400_000, "growing")
    assert row["oldest_seconds"] == pytest.approx(3 * HOUR, abs=120)
    shown = cli("concurrency show worker -o json").json
    assert shown["triggers"][0]["waiting"] == 2_400_000
    callers = {each["service"]: each["asynchronous"] for each in shown["callers"]}
    assert callers == {"s3": True, "apigateway": False}


def test_every_step_of_a_restore_shows_the_backlog_once(cli, build):
    consumer(build, reserved=40, max_concurrency=40)
    cli("kill worker --yes")
    for step in ("--to 5", "--to 10", ""):
        preview = cli(f"restore worker {step} --dry-run").text
        assert preview.count("2,400,000 messages") == 1, preview
        cli(f"restore worker {step} --yes")
