"""A full pool: whatever holds it is named, and the advice is safe to paste."""

import pytest

from tests.watch.scenes import claim, publish

A_DAY = 24 * 60


def pool_finding(cli, command):
    findings = cli(f"{command} -o json", exits=None).json["findings"]
    return next(each for each in findings if each["rule"] == "pool-claimed")


def commands(finding):
    return [each["command"].partition(" --region")[0] for each in finding["remedies"]]


def starve(sandbox, victim, running):
    publish(sandbox, "ConcurrentExecutions", {name: [n] * 3 for name, n in running.items()})
    publish(sandbox, "Throttles", {victim: [60] * 3})
    publish(sandbox, "Invocations", {victim: [6000] * 3})


@pytest.fixture
def idle_provisioned(sandbox):
    for name in ("warm", "web"):
        sandbox.build.function(name)
    sandbox.build.alias("warm", "live")
    sandbox.build.provision("warm", "live", 900)
    starve(sandbox, "web", {"web": 100})
    claim(sandbox, 1000)


@pytest.mark.parametrize("command", ["status", "audit"])
def test_idle_provisioned_concurrency_is_named_and_its_victim_spared(
    cli, idle_provisioned, command
):
    finding = pool_finding(cli, command)
    assert "warm:live (900 provisioned)" in finding["message"]
    assert commands(finding)[0] == "throttlectl concurrency provision warm:live 450"
    assert not any("web" in each for each in commands(finding))


def test_the_list_of_reservations_names_it_too(cli, idle_provisioned):
    assert "warm:live (900 provisioned)" in cli("concurrency list").out
    assert cli("concurrency list -o json").json == [
        {"name": "warm", "reserved": None, "provisioned": {"live": 900}},
        {"name": "web", "reserved": None},
    ]


def test_the_list_does_not_ask_every_function_while_the_pool_has_room(cli, sandbox):
    """For a few minutes, the gauge still counts a reservation that has been removed."""
    sandbox.build.functions(30)
    claim(sandbox, 200)
    assert "Not every function was asked" in cli("concurrency list").out
    assert sandbox.count("ListProvisionedConcurrencyConfigs") == 10


def test_in_a_large_account_status_gives_the_gap_and_points_to_why(cli, sandbox, idle_provisioned):
    sandbox.build.functions(60)
    finding = pool_finding(cli, "status")
    assert "900 of the pool" in finding["message"]
    assert commands(finding)[0] == "throttlectl why --function web"
    assert sandbox.count("ListProvisionedConcurrencyConfigs") == 0


def test_a_claim_that_the_pools_size_does_not_show_is_told(cli, sandbox):
    sandbox.build.function("web")
    starve(sandbox, "web", {"web": 100})
    claim(sandbox, 1000)
    assert "900 of the pool is held by" in pool_finding(cli, "status")["message"]


def test_reservations_that_explain_the_claim_need_no_sweep(cli, sandbox):
    sandbox.build.function("idle", 900)
    sandbox.build.function("web")
    starve(sandbox, "web", {"web": 100})
    claim(sandbox, 1000)
    assert "idle (900 reserved)" in pool_finding(cli, "status")["message"]
    assert sandbox.count("ListProvisionedConcurrencyConfigs") == 0


def test_an_edge_replica_that_fills_the_pool_is_named(cli, sandbox):
    sandbox.build.function("web")
    starve(sandbox, "web", {"web": 50, "us-east-1.rewrite": 950})
    claim(sandbox, 1000)
    assert "us-east-1.rewrite runs 950" in pool_finding(cli, "status")["message"]


@pytest.fixture
def night(sandbox):
    for name in ("hog", "checkout"):
        sandbox.build.function(name)
    starve(sandbox, "checkout", {"hog": 958, "checkout": 42})
    claim(sandbox, 1000)


def test_a_victims_reservation_is_sized_on_its_peak_and_called_a_cap(cli, sandbox, night):
    publish(sandbox, "ConcurrentExecutions", {"checkout": [400]}, ending_minutes_ago=A_DAY // 2)
    remedies = pool_finding(cli, "status")["remedies"]
    (offer,) = [each for each in remedies if "checkout" in each["command"]]
    assert "concurrency set checkout 520 " in offer["command"]
    assert "also a cap" in offer["purpose"]


def test_a_cap_below_the_usual_peak_says_so_and_usual_work_is_not_killed(cli, sandbox, night):
    publish(sandbox, "ConcurrentExecutions", {"hog": [980]}, ending_minutes_ago=3 * A_DAY)
    finding = pool_finding(cli, "status")
    assert "below its usual peak of 980" in finding["remedies"][0]["purpose"]
    assert "throttlectl kill hog" not in commands(finding)


def test_the_cap_is_never_below_what_is_provisioned(cli, sandbox):
    sandbox.set_account_limit(3000)
    for name in ("hog", "web"):
        sandbox.build.function(name)
    sandbox.build.alias("hog", "live")
    sandbox.build.provision("hog", "live", 1200)
    starve(sandbox, "web", {"hog": 2950, "web": 50})
    claim(sandbox, 3000)
    assert commands(pool_finding(cli, "status"))[0] == "throttlectl concurrency set hog 1201"


@pytest.mark.parametrize("command", ["status", "audit"])
def test_where_nothing_can_be_reserved_the_queue_is_slowed(cli, sandbox, command):
    sandbox.set_account_limit(10)
    for name in ("consumer", "api"):
        sandbox.build.function(name)
    sandbox.build.trigger("consumer", sandbox.build.queue("jobs"))
    starve(sandbox, "api", {"consumer": 9, "api": 1})
    claim(sandbox, 10)
    offered = commands(pool_finding(cli, command))
    assert offered[0] == "throttlectl trigger set consumer --max-concurrency 4"
    assert not any("concurrency set" in each for each in offered)
    cli("trigger set consumer --max-concurrency 4 --yes")


@pytest.mark.parametrize(
    ("change", "running"),
    [("concurrency unset a", {"a": 958, "web": 42}), ("concurrency set a 900", {"web": 100})],
)
def test_an_open_change_that_is_the_cause_is_offered_for_undoing(cli, sandbox, change, running):
    sandbox.build.function("a", 50)
    sandbox.build.function("web")
    cli(f"{change} --yes")
    starve(sandbox, "web", running)
    claim(sandbox, 1000)
    (open_change,) = cli("status -o json").json["open_changes"]
    assert commands(pool_finding(cli, "status"))[0] == f"throttlectl undo {open_change['id']}"


@pytest.mark.parametrize(
    ("line", "warns"), [("checkout 300", True), ("checkout 40", False), ("hog 400", False)]
)
def test_taking_more_from_a_full_pool_is_warned_of(cli, night, line, warns):
    result = cli(f"concurrency set {line} --dry-run")
    assert ("more from the pool" in result.out + result.err) == warns
