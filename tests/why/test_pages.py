"""Pages as people paste them: from elsewhere, oddly named, or wrapped once more."""

import json

import pytest

from tests.findings.scenes import alarm
from throttlectl.sandbox.incident import populate

NAME = "orders-throttled"


@pytest.fixture
def stopped(scene):
    scene.api(reserved=0)
    alarm(scene.sandbox, NAME, on={"FunctionName": "orders"})
    return scene


def sns(account="123456789012", region="US East (N. Virginia)"):
    return json.dumps({"AlarmName": NAME, "AWSAccountId": account, "Region": region})


def event(account="123456789012", region="us-east-1"):
    return json.dumps({"account": account, "region": region, "detail": {"alarmName": NAME}})


@pytest.mark.parametrize(
    ("page", "said"),
    [
        (f'ALARM: "{NAME}" in EU (Ireland)', "--region eu-west-1"),
        (sns(region="Asia Pacific (Tokyo)"), "--region ap-northeast-1"),
        (sns(region="US\xa0West\xa0(N.\xa0California)"), "--region us-west-1"),
        (sns(account="999999999999"), "account 999999999999"),
        (event(region="us-west-2"), "--region us-west-2"),
        (event(account="999999999999"), "account 999999999999"),
    ],
)
def test_a_page_with_no_arn_is_not_taken_for_its_namesake(stopped, page, said):
    assert said in " ".join(stopped.cli("why", page, exits=3).err.split())


@pytest.mark.parametrize(
    "page", [sns(), event(), sns(region="Atlantis"), json.dumps(sns()), "\ufeff" + sns()]
)
def test_a_page_from_here_is_followed(stopped, page):
    assert stopped.ask(page, about="") == ("function", "measured")


@pytest.mark.parametrize("name", ["shop: throttles high", "shop:throttles"])
def test_an_alarm_whose_name_starts_with_an_apis(stopped, name):
    assert "has no stage" in stopped.cli("why", name, exits=1).err
    alarm(stopped.sandbox, name, on={"FunctionName": "orders"})
    stopped.ask(name, about="")
    assert stopped.answer["subject"] == "orders"


def test_an_alarms_name_stays_text(stopped):
    name = "[red]$(reboot)[/red]"
    alarm(stopped.sandbox, name, on={"FunctionName": "orders"})
    assert f"The alarm {name} " in stopped.cli("why", name).out
    assert "\x1b" not in stopped.cli("why", '{"AlarmName": "\\u001b[2J"}', exits=1).text


def test_a_backlog_is_followed_to_its_trigger(scene):
    populate(scene.sandbox, "backlog")
    assert scene.ask(about="") == ("trigger", "measured")
    assert "trigger set order-worker" in scene.verdict["commands"][0]


@pytest.mark.parametrize("about", ["--function orders", "", "orders"])
def test_a_loop_at_its_cap_gets_no_higher_cap(scene, about):
    scene.sandbox.build.function("orders", 5)
    for name in ("orders", None):
        scene.function(
            name,
            Invocations=600,
            Throttles=600,
            ConcurrentExecutions=5,
            RecursiveInvocationsDropped=100,
        )
    assert scene.ask(about=about) == ("function", "measured")
    assert "is in a loop" in scene.verdict["evidence"][0]
    assert not any("concurrency set" in command for command in scene.verdict["commands"])


def test_a_key_gets_no_all_clear_over_a_stage_that_was_not_read(scene):
    scene.api(key_required=["POST /orders"], more_stages=["beta"])
    stages = [f"{scene.api_id}:prod", f"{scene.api_id}:beta"]
    scene.plans.key("acme", scene.plans.plan("basic", stages=stages))
    scene.run(keys={"acme": 5})
    scene.sandbox.faults.inject("deny", "GetStage", when=lambda call: "beta" in str(call.params))
    assert scene.ask(about="--key acme", exits=5) == (None, "unknown")
