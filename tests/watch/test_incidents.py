"""In each of the sandbox's incidents, `status` alone leads to the right command."""

import pytest

from throttlectl.sandbox.incident import populate


@pytest.mark.parametrize(
    ("scene", "rules", "command"),
    [
        ("backlog", {"trigger-behind"}, "trigger set order-worker"),
        ("loop", {"function-surging", "recursive-loop"}, "concurrency set "),
    ],
)
def test_it_leads_with_the_incident(cli, sandbox, scene, rules, command):
    populate(sandbox, scene)
    seen = cli("status -o json").json
    assert seen["findings"][0]["rule"] in rules
    assert seen["next"]["command"].startswith(f"throttlectl {command}")


def test_a_healthy_busy_account_raises_nothing(cli, sandbox):
    populate(sandbox, "healthy")
    findings = cli("status -o json").json["findings"]
    assert [each for each in findings if each["severity"] != "info"] == []
