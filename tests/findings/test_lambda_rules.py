"""Each rule from both sides of its threshold, and mended by its own fix."""

import pytest

from tests.findings.scenes import DAY, HOUR, configure, earlier, found, mend, report, resources

CONCURRENT = "ConcurrentExecutions"


@pytest.fixture
def cli(warm_cli):
    return warm_cli


def reserved(cli, name):
    return cli(f"concurrency show {name} -o json").json["reserved"]


def test_a_kill_is_reported_to_a_teammate_with_who_when_and_why(cli, teammate, build):
    build.function("worker", 20)
    build.trigger("worker", max_concurrency=5)
    build.function("slow", 1)
    cli("kill worker --yes --reason 'corrupting orders'")
    (finding,) = mend(teammate, "function-stopped")
    assert (finding["severity"], finding["resource"]) == ("critical", "worker")
    assert all(part in finding["message"] for part in ("oncall@", "UTC", "corrupting orders"))
    assert reserved(cli, "worker") == 20


def test_a_kept_kill_is_undone_by_id(cli, build):
    build.function("worker", 20)
    cli("kill worker --yes --keep")
    assert "was kept" in mend(cli, "function-stopped")[0]["message"]
    assert reserved(cli, "worker") == 20


def test_an_old_kill_is_not_blamed_for_someone_elses_zero(cli, sandbox, build):
    build.function("worker", 20)
    cli("kill worker --yes")
    cli("restore worker --yes")
    sandbox.client("lambda").put_function_concurrency(
        FunctionName="worker", ReservedConcurrentExecutions=0
    )
    assert "No change on record" in mend(cli, "function-stopped")[0]["message"]


@pytest.mark.parametrize(
    ("claimed", "severity"),
    [(699, None), (700, "warning"), (899, "warning"), (900, "critical"), (1000, "critical")],
)
def test_pool_claimed(cli, sandbox, claimed, severity):
    report(sandbox, "ClaimedAccountConcurrency", claimed)
    report(sandbox, "ClaimedAccountConcurrency", 1000, ago=DAY + HOUR)
    findings = (mend if severity else found)(cli, "pool-claimed")
    expected = [(severity, claimed / 10)] if severity else []
    assert [(finding["severity"], finding["value"]) for finding in findings] == expected


def test_reservations_are_claimed_with_no_metric_at_all(cli, build):
    build.function("hoarder", 700)
    assert mend(cli, "pool-claimed")[0]["value"] == 70


def test_pool_reserved(cli, build):
    build.function("a", 800)
    assert found(cli, "pool-reserved") == []
    build.function("b", 1)
    assert mend(cli, "pool-reserved")[0]["value"] == 99


def test_a_new_account_that_can_reserve_nothing_is_healthy(cli, sandbox, build):
    sandbox.set_account_limit(10)
    build.function("hello")
    cli("audit")


def test_function_at_cap(cli, sandbox, build):
    for name, cap, peak in [("near", 100, 80), ("clear", 100, 79), ("lock", 1, 1), ("q", 10, 10)]:
        build.function(name, cap)
        report(sandbox, CONCURRENT, peak, name)
        report(sandbox, "Throttles", 0, name)
    build.trigger("q", max_concurrency=10)
    assert [(f["resource"], f["value"]) for f in mend(cli, "function-at-cap")] == [("near", 80)]


def test_throttles_count_until_the_cap_is_raised(cli, sandbox, build):
    for name, throttles in (("few", 4), ("many", 5)):
        build.function(name, 20)
        report(sandbox, "Throttles", throttles, name)
    assert resources(cli, "function-at-cap") == ["few", "many"]
    configure("audit: {thresholds: {throttles: 5}}")
    assert [finding["resource"] for finding in mend(cli, "function-at-cap")] == ["many"]


@pytest.mark.parametrize(
    "brake", [["concurrency set worker 5"], ["kill worker", "restore worker --to 5"]]
)
def test_a_cap_from_an_incident_is_lifted_rather_than_doubled(cli, sandbox, build, brake):
    build.function("worker", 200)
    with earlier(3 * HOUR):
        for line in brake:
            cli(f"{line} --yes --reason 'protect the database'")
    report(sandbox, "Throttles", 900, "worker")
    for function in (None, "worker"):
        report(sandbox, "AsyncEventsDropped", 3, function)
    (dropped,) = found(cli, "events-dropped")
    (finding,) = mend(cli, "function-at-cap")
    assert "protect the database" in finding["message"]
    assert (dropped["fix"], reserved(cli, "worker")) == (finding["fix"], 200)


def test_a_cap_of_one_may_be_a_lock(cli, sandbox, build):
    build.function("cron", 1)
    report(sandbox, "Throttles", 1, "cron")
    assert "never run twice at once" in found(cli, "function-at-cap")[0]["message"]


def test_unread_triggers_are_not_taken_for_none(cli, sandbox, build):
    for name, peak in (("full", 100), ("idle", 1)):
        build.function(name, 100)
        build.trigger(name, max_concurrency=100)
        report(sandbox, CONCURRENT, peak, name)
    sandbox.faults.inject("deny", "ListEventSourceMappings")
    findings = cli("audit -o json", exits=5).json["findings"]
    assert {finding["rule"] for finding in findings} == {"alarm-missing"}


def test_throttles_during_a_kill_are_not_the_caps_fault(cli, sandbox, build):
    build.function("worker", 20)
    with earlier(3 * HOUR):
        cli("kill worker --yes")
    report(sandbox, "Throttles", 900, "worker", ago=2 * HOUR)
    with earlier(HOUR):
        cli("restore worker --yes")
    assert found(cli, "function-at-cap") == []
    report(sandbox, "Throttles", 7, "worker", ago=HOUR // 2)
    assert "throttled 7 times" in found(cli, "function-at-cap")[0]["message"]


def test_a_larger_cap_takes_only_what_the_pool_can_spare(cli, sandbox, build):
    build.function("big", 500)
    report(sandbox, CONCURRENT, 500, "big")
    assert "concurrency set big 900 " in found(cli, "function-at-cap")[0]["fix"]
    build.function("other", 400)
    commands = [each["command"] for each in found(cli, "function-at-cap")[0]["remedies"]]
    assert "request-service-quota-increase" in commands[-1]
    assert not any("concurrency set" in command for command in commands)


def test_events_dropped(cli, sandbox, build):
    build.function("mailer", dead_letter="mail-dlq")
    build.function("fine")
    for function in (None, "mailer", "fine"):
        report(sandbox, "AsyncEventsDropped", 0, function)
    report(sandbox, "AsyncEventsDropped", 50, "mailer", ago=DAY + HOUR)
    assert found(cli, "events-dropped") == []
    for function in (None, "mailer"):
        report(sandbox, "AsyncEventsDropped", 1, function)
    (finding,) = found(cli, "events-dropped")
    assert (finding["severity"], finding["resource"], finding["value"]) == ("critical", "mailer", 1)
    assert "Replay them from mail-dlq" in finding["message"]
    assert "mailer" in cli.paste(finding["fix"]).out


def test_the_fix_for_dropped_events_ends_their_cause(cli, sandbox, build):
    build.function("capped", 2)
    build.function("killed", 7)
    cli("kill killed --yes")
    report(sandbox, "Throttles", 30, "capped")
    report(sandbox, "AsyncEventsDropped", 12)
    report(sandbox, "AsyncEventsDropped", 5, "capped")
    report(sandbox, "AsyncEventsDropped", 4, "killed", listed=False)
    findings = found(cli, "events-dropped")
    assert {f["resource"]: f["value"] for f in findings} == {"capped": 5, "killed": 4, "account": 3}
    for finding in findings:
        cli.paste(finding["fix"], answers=["y"])
    assert (reserved(cli, "capped"), reserved(cli, "killed")) == (4, 7)


def test_stream_expiring(cli, build):
    build.function("sync")
    for name, retention, paused in [("late", 24, 12.1), ("early", 24, 11.9), ("long", 72, 35)]:
        with earlier(paused * HOUR):
            build.trigger("sync", build.stream(name, retention), enabled=False)
    with earlier(9 * DAY):
        build.trigger("sync", build.stream("read"))
        build.trigger("sync", build.queue("jobs"), enabled=False)
    (finding,) = mend(cli, "stream-expiring")
    assert (finding["severity"], finding["resource"]) == ("critical", "sync/late")


def test_a_killed_streams_pause_dates_from_the_kill(cli, sandbox, build):
    build.function("sync")
    uuid = build.trigger("sync", build.stream("ledger"))
    with earlier(25 * HOUR):
        cli("kill sync --yes")
    sandbox.client("lambda").update_event_source_mapping(UUID=uuid, BatchSize=50)
    (finding,) = mend(cli, "stream-expiring")
    assert "have been expiring since" in finding["message"]
    assert reserved(cli, "sync") is None


def test_trigger_over_cap(cli, build):
    cases = {
        "fits": (20, [10, 10]),
        "over": (20, [10, 11]),
        "unbounded": (20, [None]),
        "tiny": (3, [2, 2]),
        "uncapped": (None, [None]),
    }
    for name, (cap, maximums) in cases.items():
        build.function(name, cap)
        for maximum in maximums:
            build.trigger(name, max_concurrency=maximum)
    build.trigger("fits", enabled=False)
    findings = mend(cli, "trigger-over-cap")
    assert {f["resource"]: f["value"] for f in findings} == {
        "over": 21,
        "tiny": 4,
        "unbounded": None,
    }
    assert (reserved(cli, "over"), reserved(cli, "tiny")) == (20, 4)


def test_batch_failures_unreported(cli, sandbox, build):
    build.function("worker")
    for name, size in (("single", 1), ("batched", 2)):
        uuid = build.trigger("worker", build.queue(name))
        sandbox.client("lambda").update_event_source_mapping(UUID=uuid, BatchSize=size)
    assert [f["resource"] for f in mend(cli, "batch-failures-unreported")] == ["worker/batched"]


def test_function_uncapped(cli, sandbox, build):
    build.function("near-db", vpc=True)
    build.function("capped", 5, vpc=True)
    build.function("managed", vpc=True, managed=True)
    build.function("outside")
    report(sandbox, CONCURRENT, 30, "near-db", ago=9 * DAY)
    assert [finding["resource"] for finding in mend(cli, "function-uncapped")] == ["near-db"]
    assert reserved(cli, "near-db") == 60


def test_reservation_idle(cli, sandbox, build):
    for name, peak in (("idle", 25), ("weekly", 26), ("warm", 1), ("queued", 1)):
        build.function(name, 100)
        report(sandbox, CONCURRENT, peak, name, ago=13 * DAY)
    build.alias("warm", "live")
    build.provision("warm", "live", 30)
    build.trigger("queued", max_concurrency=100)
    findings = mend(cli, "reservation-idle")
    assert {finding["resource"]: finding["value"] for finding in findings} == {
        "idle": 50,
        "warm": 69,
    }


def test_change_forgotten(cli, teammate, build):
    for name, age in (("old", DAY + 120), ("recent", DAY - 120)):
        build.function(name, 20)
        with earlier(age):
            cli(f"concurrency set {name} 5 --yes --reason flood")
    (finding,) = found(teammate, "change-forgotten")
    assert all(part in finding["message"] for part in ("concurrency set old 5", "flood"))
    teammate.paste(finding["fix"], "--yes")
    assert (found(teammate, "change-forgotten"), reserved(cli, "old")) == ([], 20)


def test_stacked_changes_are_listed_in_the_order_that_undoes_them(cli, build):
    build.function("worker", 20)
    for cap, age in ((10, 3 * DAY), (5, 2 * DAY)):
        with earlier(age):
            cli(f"concurrency set worker {cap} --yes")
    assert len(mend(cli, "change-forgotten")) == 2
    assert reserved(cli, "worker") == 20
