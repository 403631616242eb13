"""Advice that would do harm if it were pasted, and all-clears that nothing supports."""

import pytest

from tests.findings.scenes import found


def report(sandbox, name, value, function=None):
    dimensions = {"FunctionName": function} if function else {}
    sandbox.build.metric("AWS/Lambda", name, dimensions, [value] * 5)


def called_while_stopped(sandbox, name):
    for function in (None, name):
        report(sandbox, "Throttles", 50, function)


def advice(cli, name):
    """What `status`, `why` and `audit` each say to run, up to the options."""
    commands = [
        cli("status -o json", exits=None).json["next"]["command"],
        cli(f"why --function {name} -o json", exits=None).json["verdict"]["commands"][0],
        next(
            finding["fix"]
            for finding in cli("audit -o json", exits=None).json["findings"]
            if (finding["rule"], finding["resource"]) == ("function-stopped", name)
        ),
    ]
    return {command.partition(" --")[0] for command in commands}


def test_with_the_record_unreadable_nobody_is_told_to_start_a_function(cli, teammate, sandbox):
    sandbox.build.function("w", 40)
    teammate("kill w --yes")
    called_while_stopped(sandbox, "w")
    sandbox.faults.inject("deny", service="ssm")
    assert advice(cli, "w") == {"throttlectl concurrency show w"}


def test_a_kept_kill_of_several_gives_one_function_its_own_cap_back(cli, teammate, sandbox):
    sandbox.build.function("w", 40)
    sandbox.build.function("x")
    teammate("kill w x --yes --keep")
    called_while_stopped(sandbox, "w")
    assert advice(cli, "w") == {"throttlectl concurrency set w 40"}


@pytest.fixture
def full_pool(sandbox):
    def fill(limit):
        sandbox.set_account_limit(limit)
        for name, running in (("hog", limit - 1), ("tiny", 1)):
            sandbox.build.function(name)
            report(sandbox, "ConcurrentExecutions", running, name)
        for name in ("ConcurrentExecutions", "ClaimedAccountConcurrency"):
            report(sandbox, name, limit)
        report(sandbox, "UnreservedConcurrentExecutions", limit)
        called_while_stopped(sandbox, "hog")

    return fill


def test_where_no_cap_fits_a_kill_is_not_the_first_advice(cli, full_pool):
    full_pool(10)
    assert " kill " not in cli("status -o json").json["next"]["command"]
    assert [" kill " in finding["fix"] for finding in found(cli, "pool-claimed")] == [False]


def test_stopping_a_small_function_does_not_hide_the_remedy_for_the_pool(cli, full_pool):
    full_pool(1000)
    cli("kill tiny --yes")
    assert "concurrency set hog" in cli("status -o json").json["next"]["command"]


def test_no_data_is_not_an_all_clear(cli, sandbox):
    sandbox.build.function("w")
    cli("concurrency set w 5 --yes")
    assert "no recent data" in cli("status -o json").json["next"]["reason"]


def test_throttles_of_a_function_that_is_not_here_are_a_finding(cli, sandbox):
    called_while_stopped(sandbox, "elsewhere")
    findings = cli("status -o json").json["findings"]
    assert [finding["rule"] for finding in findings] == ["function-throttled"]
