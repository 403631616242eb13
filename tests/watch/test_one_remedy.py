"""For one incident, every command and the playbooks give one remedy for one problem."""

import pytest

from tests.test_playbooks import FOLDER, commands


def bare(command):
    """Without what says where it runs, why, and whether the change is to stay open."""
    for ending in (" --region", " --reason", " --dry-run", " --keep"):
        command = command.partition(ending)[0]
    return command.removeprefix("throttlectl ")


def fix_of(cli, command, rule, resource):
    findings = cli(f"{command} -o json", exits=None).json["findings"]
    (found,) = [each for each in findings if (each["rule"], each["resource"]) == (rule, resource)]
    return bare(found["fix"])


def why_says(cli, about):
    return bare(cli(f"why {about} -o json").json["verdict"]["commands"][0])


def playbooks_say(start):
    lines = [line for page in FOLDER.glob("*.md") for line, _ in commands(page)]
    return {bare(line) for line in lines if bare(line).startswith(start)}


def first_mitigation(name):
    mitigation = (FOLDER / f"{name}.md").read_text().partition("## Mitigation")[2]
    return bare(mitigation.partition("```sh\n")[2].splitlines()[0])


def test_a_full_pool(cli, incident):
    said = {
        bare(cli("status -o json").json["next"]["command"]),
        fix_of(cli, "status", "pool-claimed", "account"),
        fix_of(cli, "audit", "pool-claimed", "account"),
        why_says(cli, "--function checkout"),
        why_says(cli, "--function order-worker"),
        why_says(cli, "shop prod"),
        first_mitigation("pool-full"),
        first_mitigation("runaway-function"),
        *playbooks_say("concurrency set order-worker"),
    }
    assert said == {"concurrency set order-worker 400"}


def test_a_function_at_its_cap(cli, incident):
    said = {
        fix_of(cli, "status", "function-at-cap", "reports"),
        fix_of(cli, "audit", "function-at-cap", "reports"),
        why_says(cli, "--function reports"),
        first_mitigation("lambda-throttles"),
    }
    assert said == {"concurrency set reports 40"}


@pytest.mark.parametrize("is_on_record", [True, False])
def test_a_stopped_function(cli, incident, is_on_record):
    if is_on_record:
        cli("kill search --yes")
    else:
        incident.client("lambda").put_function_concurrency(
            FunctionName="search", ReservedConcurrentExecutions=0
        )
    said = {
        fix_of(cli, "status", "function-stopped", "search"),
        fix_of(cli, "audit", "function-stopped", "search"),
        why_says(cli, "--function search"),
    }
    assert said == {"restore search" if is_on_record else "concurrency unset search"}


def test_a_blocked_stage(cli, incident):
    api = incident.client("apigateway").get_rest_apis()["items"][0]["id"]
    zeros = [
        {"op": "replace", "path": f"/~1search/GET/throttling/{name}", "value": "0"}
        for name in ("rateLimit", "burstLimit")
    ]
    incident.client("apigateway").update_stage(
        restApiId=api, stageName="prod", patchOperations=zeros
    )
    said = {
        fix_of(cli, "audit", "stage-blocked", "shop:prod GET /search"),
        why_says(cli, "shop prod --method 'GET /search'"),
        first_mitigation("stage-blocked"),
    }
    assert said == {"stage unset shop prod --method 'GET /search'"}


def test_a_spent_quota(cli, incident):
    said = why_says(cli, "shop prod --key acme")
    assert said.startswith("key grant ")
    assert fix_of(cli, "audit", "quota-running-out", "starter/acme") == said
