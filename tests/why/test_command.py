"""The command on the sample incident: its screen, its JSON, its cost and its mistakes."""

import json
import shlex
import time
from pathlib import Path

import pexpect
import pyte
import pytest

from tests.driver import THROTTLECTL, suggestions
from tests.tenants.tables import Table
from throttlectl.sandbox import api_builder

FULLEST = (
    "why shop prod --method 'POST /reports' --key acme --table rate-limits --tenant acme --limit 60"
)
PATH = ["key", "quota", "plan", "method", "account", "function", "pool", "shedder", "tenant"]


@pytest.mark.parametrize(
    "line",
    ["why shop prod", "why shop prod --logs", "why shop prod --method 'GET /search'", FULLEST],
)
def test_it_fits_80_by_24(cli, incident, line):
    screen = pyte.Screen(80, 24)
    environment = cli.environment | {"TERM": "xterm", "COLUMNS": "80"}
    child = pexpect.spawn(THROTTLECTL, shlex.split(line), env=environment, dimensions=(24, 80))
    pyte.ByteStream(screen).feed(child.read())
    child.close()
    lines = [text.rstrip() for text in screen.display]
    assert child.exitstatus == 0
    assert lines[0].startswith("account 123456789012, us-east-1")
    table = [text for text in lines[2 : lines.index("")] if not text.startswith("And ")]
    assert all(text.endswith(("STATE", "ok", "REFUSING")) for text in table)
    assert any(text.startswith("Measured cause: ") for text in lines)
    assert any(text.startswith("  throttlectl ") for text in lines)


def test_json_has_every_layer_in_the_requests_order(cli, incident):
    incident.faults.policy = cli("iam-policy --read-only").json
    document = cli(f"{FULLEST} --logs -o json").json
    assert [layer["layer"] for layer in document["layers"]] == PATH
    assert document["verdict"]["layer"] == "quota"
    assert {"limit", "load", "headroom", "unit", "state"} <= document["layers"][0].keys()
    assert [call for call in incident.calls if call.error] == []


def test_a_whole_stage_is_ranked(cli, incident):
    methods = cli("why shop:prod -o json").json["methods"]
    assert [(each["method"], each["verdict"]["layer"]) for each in methods] == [
        ("POST /checkout", "pool"),
        ("GET /search", "pool"),
        ("POST /reports", "function"),
        ("GET /health", None),
    ]


def test_a_key_narrows_a_stage_to_the_methods_that_need_one(cli, incident):
    assert cli("why shop prod --key acme -o json").json["verdict"]["layer"] == "quota"
    assert "needs no API key" in cli("why shop prod --method 'GET /search' --key acme").out


def test_status_leads_to_relief_and_why_confirms_it(cli, incident):
    cli("kill order-worker --yes")
    [raising] = suggestions(cli("status").out)
    assert raising.startswith("throttlectl concurrency set reports 40 ")
    cli.paste(raising, "--yes")
    assert "Nothing is throttling." in cli("why shop prod").out


def test_a_large_stage_costs_no_more_api_gateway_calls(cli, sandbox):
    sandbox.build.function("fn")
    api_builder.rest_api(sandbox, "big", {f"GET /{n}": "fn" for n in range(200)})
    result = cli("why big prod")
    assert "And 194 more" in result.out
    assert len(sandbox.calls) < 20
    assert len(cli("why big prod -o tsv").out.splitlines()) == 201


@pytest.mark.parametrize(
    ("line", "exits", "said"),
    [
        ("''", 2, "is empty"),
        ("chekout", 1, "Did you mean checkout?"),
        ("checkout --logs", 1, "For a function, leave out"),
        ("--method 'GET /search'", 2, "needs an API"),
        ("shop prod --function checkout", 2, "--function stands alone"),
        ("--function checkout --logs", 2, "--function stands alone"),
        ("--function ''", 2, "is not a function"),
        ("--function chekout", 1, "Did you mean checkout?"),
        ("shpo prod", 1, "Did you mean shop?"),
        ("shop dev", 1, "It has prod"),
        ("shop prod --method 'POST /reprots'", 1, "Did you mean POST /reports?"),
        ("shop prod --method ''", 2, "The method is empty"),
        ("shop prod --key acmee", 1, "Did you mean acme?"),
        ("shop prod --key ''", 2, "is empty"),
        ("storefront '$default' --key acme", 2, "has no keys"),
        ("shop prod --tenant acme", 2, "--table"),
        ("shop prod --tenant '' --table rate-limits", 2, "empty"),
        ("shop prod --limit 60", 2, "Add --tenant"),
        ("shop prod --table nowhere", 5, "nowhere"),
    ],
)
def test_mistakes(cli, incident, line, exits, said):
    assert said in cli(f"why {line}", exits=exits).err


def test_a_clamps_429s_are_not_put_down_to_an_idle_keys_spent_quota(cli, incident):
    cli("stage clamp shop prod --rate 50 --yes")
    methods = cli("why shop prod -o json").json["methods"]
    assert "quota" not in [each["verdict"]["layer"] for each in methods]
    health = cli("why shop prod --method 'GET /health' -o json").json
    assert not health["verdict"]["throttling"]


def test_a_key_that_was_moved_to_a_slow_plan_says_so(cli, incident):
    cli("key move globex restricted --yes --reason scraping")
    verdict = cli("why shop prod --key globex --logs -o json").json["verdict"]
    assert verdict["layer"] == "plan"
    assert "ran `key move`" in verdict["evidence"][-1]


@pytest.mark.parametrize(
    "about",
    [
        "shop prod",
        "shop:prod --key acme --logs",
        "storefront '$default'",
        "--function order-worker",
    ],
)
def test_a_role_made_for_the_first_release_is_enough(cli, incident, about):
    policy = Path(__file__).parent.parent / "stored/0.1/iam-policy-read-only.json"
    expected = cli(f"why {about} -o json").json["verdict"]["layer"]
    incident.faults.policy = json.loads(policy.read_text())
    assert cli(f"why {about} -o json", exits=0).json["verdict"]["layer"] == expected


@pytest.mark.parametrize("tokens", [0, 3000])
def test_what_was_assumed_about_a_tenants_counter_is_said(cli, sandbox, tokens):
    Table(sandbox, "buckets", "id").put(id="U", milli=tokens, size=5000, at=int(time.time()) - 31)
    layout = {"type": "token-bucket", "key": {"id": "{tenant}"}, "count": "milli", "scale": 1000}
    table = {"window": "1h", "layout": layout | {"limit": "size", "last_refill": "at"}}
    Path("throttlectl.yaml").write_text(json.dumps({"tenants": {"tables": {"buckets": table}}}))
    is_assumed = "limit_scale" in cli("tenant show U").text
    assert is_assumed or tokens
    assert ("limit_scale" in cli("why --tenant U").out) == is_assumed
