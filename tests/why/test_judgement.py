"""Figures that invite the wrong verdict."""

from pathlib import Path

import pytest

from tests.why.scene import CANNOT_TELL, DETAILED, LOG_GROUP, METHOD, NOTHING, PROBABLY_NOTHING
from throttlectl.sandbox import api_builder, incident_tenants
from throttlectl.sandbox.traffic import Workload


def test_nothing_is_throttling(scene):
    scene.api(reserved=50, default=(100, 200)).run(10)
    assert scene.ask() == NOTHING
    assert (scene.verdict["message"], scene.verdict["throttling"]) == (
        "Nothing is throttling.",
        False,
    )
    assert scene.verdict["commands"] == []


def test_no_data_is_not_health(scene):
    scene.api(default=(100, 200))
    assert scene.ask() == CANNOT_TELL
    assert scene.verdict["message"].startswith("Cannot tell, because CloudWatch shows no request")
    assert scene.verdict["throttling"] is None
    assert [layer["load"] for layer in scene.answer["layers"] if layer["load"] is not None] == []
    assert scene.ask(about="--function orders") == CANNOT_TELL


def test_many_client_errors_at_a_low_load_need_the_log(scene):
    scene.api(default=(100, 50), log_group=LOG_GROUP).replies(600, client=300)
    scene.function(Invocations=300, Throttles=0)
    assert scene.ask() == CANNOT_TELL
    assert "--logs" in scene.verdict["commands"][0]
    line = '{"requestId": "a", "ip": "-", "httpMethod": "POST", "resourcePath": "/orders", '
    line += '"status": "404", "responseType": "-", "apiKeyId": "-", "integrationStatus": "200"}'
    api_builder.log_lines(scene.sandbox, LOG_GROUP, {line: 300})
    assert "Nothing is throttling, most" in scene.cli.paste(scene.verdict["commands"][0]).out


def test_a_few_client_errors_are_the_usual_404s(scene):
    scene.api(default=(100, 50)).replies(600, client=6)
    scene.function(Invocations=594, Throttles=0)
    assert scene.ask() == PROBABLY_NOTHING
    assert "keeps no access log" in scene.verdict["advice"][0]


def test_client_errors_that_the_burst_rules_out(scene):
    scene.api(default=(100, 500)).replies(400, client=300)
    scene.function(Invocations=100, Throttles=0)
    assert scene.ask() == CANNOT_TELL
    assert scene.layers["stage"]["state"] == "ok"


def test_the_stage_default_is_not_a_total(scene):
    scene.api(default=(50, 100)).run(30, health=30)
    assert scene.ask() == NOTHING


def test_another_methods_flood_is_not_blamed_on_this_one(scene):
    scene.api(default=(50, 100), log_group=LOG_GROUP).run(5, health=500)
    assert scene.ask()[0] is None
    assert scene.ask("--logs") == NOTHING
    assert scene.ask(about="shop prod") == ("stage", "measured")
    assert scene.answer["subject"] == "GET /health"


def test_a_tight_limit_on_a_quiet_method_is_not_blamed_for_the_stages_404s(scene):
    scene.api(default=(1000, 500), throttles={"GET /health": (2, 2)}).replies(18_000, client=1000)
    assert scene.ask(about="shop prod --method 'GET /health'") == CANNOT_TELL


def test_a_flood_that_the_plan_refuses_is_not_blamed_on_the_method(scene):
    scene.keyed((5, 10), default=(50, 100), settings=DETAILED).plans.key(
        "acme", scene.plan, used=9000
    )
    scene.run(keys={"acme": 200})
    assert scene.ask() == CANNOT_TELL
    assert "basic plan" in scene.verdict["message"]
    assert scene.ask("--key", "acme") == ("plan", "likely")


def test_the_tighter_of_two_overloaded_throttles_is_the_cause(scene):
    scene.keyed((20, 40), default=(5, 10), log_group=LOG_GROUP).plans.key(
        "acme", scene.plan, used=9000
    )
    scene.run(keys={"acme": 30}, health=1)
    assert scene.ask("--key", "acme", "--logs") == ("stage", "measured")
    scene.sandbox.faults.inject("deny", "FilterLogEvents")
    assert scene.ask("--key", "acme") == ("stage", "likely")


def test_another_keys_refusals_are_not_this_keys(scene):
    scene.keyed((10, 20), 100_000, log_group=LOG_GROUP)
    scene.plans.key("flood", scene.plan, used=50_000)
    scene.plans.key("acme", scene.plan, used=20)
    scene.run(keys={"flood": 60, "acme": 1}, health=1)
    assert scene.ask("--key", "acme", "--logs") == NOTHING
    scene.sandbox.faults.inject("deny", "FilterLogEvents")
    assert scene.ask("--key", "acme") == CANNOT_TELL


@pytest.mark.parametrize(("refused", "expected"), [(1_190_000, None), (600_000, "account")])
def test_another_apis_flood_fills_the_account_only_if_it_gets_through(scene, refused, expected):
    scene.api().replies(6000, client=3000)
    scene.function(Invocations=3000, Throttles=0)
    api_builder.rest_api(scene.sandbox, "noisy")
    scene.replies(1_200_000, client=refused, dimensions={"ApiName": "noisy"})
    assert scene.ask()[0] == expected
    assert not expected or "noisy (20,000/s)" in scene.verdict["evidence"][-1]


def test_a_full_bucket_with_no_429s_is_not_health(scene):
    scene.api(methods={METHOD: None}, default=(10, 20)).replies(600)
    assert scene.ask() == CANNOT_TELL


def test_a_flood_of_429s_outranks_a_stray_lambda_throttle(scene):
    scene.api(reserved=50, methods={METHOD: "orders"}, default=(10, 20)).replies(6000, 5400, 1)
    scene.function(Invocations=599, Throttles=1, ConcurrentExecutions=50)
    assert scene.ask() == ("stage", "likely")
    assert "Also: orders is at its own cap of 50." in scene.verdict["evidence"]


def test_throttles_of_other_callers_are_not_the_apis(scene):
    scene.api(reserved=50).replies(600)
    scene.function(Invocations=6000, Throttles=900, ConcurrentExecutions=50)
    assert scene.ask() == PROBABLY_NOTHING
    assert "only for other callers" in scene.verdict["advice"][0]
    assert "Measured cause: orders" in scene.cli.paste(scene.verdict["commands"][0]).out


def test_a_reserved_function_is_never_the_pools_victim(scene):
    scene.api(reserved=50).sandbox.build.function("hog")
    scene.run(10, others={"hog": Workload(300, seconds=8)})
    assert scene.ask() == NOTHING


def test_idle_reservations_do_not_make_the_pool_full(scene):
    scene.api().sandbox.build.function("idle", 900)
    scene.function(Invocations=600, Throttles=5, ConcurrentExecutions=5)
    scene.function(None, ClaimedAccountConcurrency=905, UnreservedConcurrentExecutions=5)
    assert scene.ask(about="--function orders") == ("function", "likely")
    assert scene.layers["pool"]["state"] == "ok"
    assert "spiking" not in scene.verdict["message"]  # Lambda scales by the thousand


def test_a_cap_also_limits_calls_a_second(scene):
    scene.api(reserved=5).function(
        Invocations=3000, Throttles=3000, ConcurrentExecutions=1, Duration=10
    )
    assert scene.ask(about="--function orders") == ("function", "measured")
    assert scene.layers["function"]["limit"] == 50
    assert "concurrency set orders 13 " in scene.verdict["commands"][0]


def test_a_cap_just_raised_is_not_raised_again(scene):
    scene.api(reserved=20).function(Invocations=600, Throttles=200, ConcurrentExecutions=20)
    scene.cli("concurrency set orders 40 --yes")
    assert scene.ask(about="--function orders") == CANNOT_TELL
    assert "from before" in scene.verdict["message"]
    assert scene.verdict["commands"] == []


def test_a_cap_is_raised_only_by_what_the_account_has(scene):
    scene.api(reserved=50).sandbox.build.function("other", 830)
    scene.run(400, seconds=1)
    scene.ask()
    assert "concurrency set orders 70 " in scene.verdict["commands"][0]
    scene.relieve()
    scene.ask()
    assert "concurrency list" in scene.verdict["commands"][0]


def test_throttles_that_have_ended_are_only_mentioned(scene):
    scene.api(reserved=20).function(Invocations=600, Throttles=0)
    scene.function(ago=12, Throttles=200)
    assert scene.ask(about="--function orders") == NOTHING
    assert "last throttled 1" in scene.verdict["evidence"][0]


def test_server_errors_that_no_limit_explains_are_no_all_clear(scene):
    scene.api(reserved=20).replies(600, server=200)
    scene.function(Invocations=400, Throttles=0)
    assert scene.ask() == CANNOT_TELL
    assert "33% of the stage's replies were 5XX" in scene.verdict["message"]


def test_a_configured_shedder_may_be_another_handlers(scene):
    incident_tenants.populate(scene.sandbox)
    Path("throttlectl.yaml").write_text("tenants:\n  tables:\n    rate-limits: {}\n")
    scene.api().replies(600)
    scene.function(Invocations=600, Throttles=0)
    assert scene.ask() == CANNOT_TELL
    scene.replies(600, server=100)
    assert scene.ask() == ("shedder", "likely")


def test_an_idle_method_does_not_hide_a_healthy_stage(scene):
    scene.sandbox.build.function("rare")
    scene.api(methods={METHOD: "orders", "GET /a": "rare"}).replies(600, server=1)
    scene.function(Invocations=600, Throttles=0)
    assert scene.ask(about="shop prod") == NOTHING
    assert [each["verdict"]["throttling"] for each in scene.answer["methods"]] == [False, None]


@pytest.mark.parametrize("operation", ["GetMetricData", "GetExport", "GetUsage", "GetApiKeys"])
def test_what_cannot_be_read_is_never_healthy(scene, operation):
    scene.keyed((100, 100), 1000).plans.key("acme", scene.plan)
    scene.run(keys={"acme": 5})
    scene.sandbox.faults.inject("deny", operation)
    assert scene.ask("--key", "acme", exits=5) == CANNOT_TELL
    assert any("Access denied" in layer.get("error", "") for layer in scene.answer["layers"])


def test_a_cause_is_still_named_when_something_else_cannot_be_read(scene):
    scene.api().sandbox.build.function("hog")
    scene.run(100, others={"hog": Workload(300, seconds=8)})
    scene.sandbox.faults.inject("deny", "ListMetrics")
    assert scene.ask(exits=5) == ("pool", "measured")


def test_one_function_behind_every_method_does_not_say_which_is_full(scene):
    scene.api(methods={METHOD: "orders", "GET /health": "orders"}, default=(10, 20))
    scene.run(40, health=1)
    assert scene.ask(about="shop prod") == ("stage", "likely")
    assert "/health" not in scene.verdict["message"] + scene.verdict["commands"][0]
    scene.relieve()
    assert scene.ask(about="shop prod") == NOTHING


def test_a_stage_that_cannot_be_exported_is_followed_as_it_is_being_edited(scene):
    scene.api(reserved=1).run(50)
    scene.sandbox.faults.inject("error", "GetExport")
    text = scene.cli("why shop prod --method", METHOD).out
    assert "Measured cause: orders" in text
    assert "as it is being edited" in text
