"""What a real account gives: metrics that are late or missing, and a trickle of 404s."""

import pytest

from tests.why.scene import CANNOT_TELL, LOG_GROUP, METHOD, NOTHING, PROBABLY_NOTHING
from tests.why.test_logs import CLF, REQUEST
from throttlectl.sandbox.api_builder import JSON_LOG_FORMAT, log_lines
from throttlectl.sandbox.services.access_logs import log_line

ALONE = {METHOD: "orders"}
FUNCTION = "--function orders"
LAMBDA_THROTTLE = REQUEST | {"status": 500, "integration.integrationStatus": 429}


def log(scene, format_, *contexts):
    log_lines(scene.sandbox, LOG_GROUP, {log_line(format_, each): 60 for each in contexts})


@pytest.mark.parametrize("reserved", [None, 50])
@pytest.mark.parametrize(
    ("failed", "expected"), [(0, NOTHING), (None, PROBABLY_NOTHING), (200, CANNOT_TELL)]
)
def test_a_function_with_no_metrics_is_judged_by_its_api(scene, reserved, failed, expected):
    scene.api(reserved, default=(100, 200)).replies(600, server=failed, ago=2)
    assert scene.ask() == expected


@pytest.mark.parametrize(("count", "expected"), [(600, PROBABLY_NOTHING), (9000, CANNOT_TELL)])
def test_requests_with_no_count_of_client_errors(scene, count, expected):
    scene.api(methods=ALONE, default=(100, 200)).replies(count, client=None)
    assert scene.ask() == expected
    assert "no count of 4XX" in str(scene.verdict)


@pytest.mark.parametrize(("running", "expected"), [(2, NOTHING), (5, CANNOT_TELL)])
def test_concurrency_alone(scene, running, expected):
    scene.api(5).function(ConcurrentExecutions=running)
    assert scene.ask(about=FUNCTION) == expected


@pytest.mark.parametrize("about", [FUNCTION, "shop prod"])
def test_throttles_alone_measure_a_cap(scene, about):
    scene.api(50).function(ago=3, Throttles=900)
    assert scene.ask(about=about) == ("function", "measured")


def test_throttles_just_too_old_to_count_are_mentioned(scene):
    scene.api(50).function(ago=6, Throttles=900)
    assert scene.ask() == CANNOT_TELL
    assert "orders was last throttled" in scene.verdict["evidence"][0]


def test_an_apis_late_metrics_do_not_clear_its_function(scene):
    scene.api(50).replies(6000, ago=4)
    scene.sandbox.build.metric("AWS/Lambda", "Throttles", {"FunctionName": "orders"}, [900] * 4)
    assert scene.ask() == ("function", "measured")


def test_a_stopped_function_says_what_clients_get(scene):
    assert scene.api(0).ask() == ("function", "measured")
    assert scene.verdict["evidence"] == ["Clients get 5XX for these, not 429."]


@pytest.mark.parametrize(
    ("hog", "gauge", "certainty"),
    [(975, None, "measured"), (450, None, "likely"), (780, 800, "likely")],
)
def test_the_pools_users_are_named_without_a_full_gauge(scene, hog, gauge, certainty):
    scene.api().sandbox.build.function("hog")
    scene.function(Throttles=900, ConcurrentExecutions=20)
    scene.function("hog", ConcurrentExecutions=hog)
    scene.function(None, UnreservedConcurrentExecutions=gauge)
    assert scene.ask() == ("pool", certainty)
    assert scene.verdict["evidence"][0] == f"Using it: hog ({hog}) and orders (20)."
    assert "concurrency set hog " in scene.verdict["commands"][0]


def test_a_function_that_outruns_lambdas_scaling(scene):
    scene.sandbox.set_account_limit(10_000)
    scene.api().function(Throttles=900, ConcurrentExecutions=2000)
    scene.function(None, UnreservedConcurrentExecutions=2000)
    assert scene.ask(about=FUNCTION) == ("function", "likely")
    assert "spiking" in scene.verdict["message"]


@pytest.mark.parametrize(
    ("options", "count", "errors"),
    [
        ({"methods": ALONE, "default": (100, 200)}, 3600, 20),
        ({"default": (100, 200), "throttles": {"GET /health": (2, 2)}}, 3000, 10),
        ({"methods": {METHOD: "orders", "GET /a": "orders"}, "default": (100, 200)}, 6000, 10),
        ({}, 12_000, 1000),
    ],
    ids=["at 60%", "a tight method", "one function for all", "no throttle"],
)
def test_the_usual_404s_do_not_withhold_health(scene, options, count, errors):
    scene.api(**options).replies(count, errors)
    scene.function(Invocations=count - errors, Throttles=0)
    assert scene.ask() == PROBABLY_NOTHING
    assert scene.ask(about="shop prod") == PROBABLY_NOTHING


def test_a_trace_of_a_busy_stage_may_be_all_of_a_small_method(scene):
    scene.api(throttles={METHOD: (2, 2)}).replies(300_000, 1500)
    assert scene.ask() == CANNOT_TELL


def test_a_key_that_ran_out_and_went_quiet_is_only_mentioned(scene):
    scene.keyed((10, 20), 1000).plans.key("old", scene.plan, used=1000)
    scene.replies(1200, 3)
    assert scene.ask() == PROBABLY_NOTHING
    assert "no quota is left for old" in scene.verdict["advice"][0]
    assert "old" in scene.cli.paste(scene.verdict["commands"][0]).out
    assert scene.ask("--key", "old") == ("quota", "measured")


def test_many_client_errors_that_are_not_throttles_are_mentioned(scene):
    scene.api(default=(100, 500)).replies(400, 300)
    assert scene.ask() == CANNOT_TELL
    assert "75% of the stage's replies were 4XX" in scene.verdict["message"]


def test_a_flood_shorter_than_a_minute(scene):
    scene.api(methods=ALONE, default=(10, 20)).replies(3000, 2700)
    assert scene.ask() == ("stage", "likely")
    assert "The load is 50/s." in scene.verdict["evidence"]


def test_the_only_limit_that_the_stages_load_could_fill(scene):
    scene.api(default=(1000, 500), throttles={METHOD: (5, 10)}).replies(6000, 900, ago=2)
    assert scene.ask() == ("method", "likely")


@pytest.mark.parametrize(
    ("reserved", "expected"), [(5, ("function", "measured")), (None, ("pool", "likely"))]
)
def test_the_log_shows_lambdas_throttles_before_the_metrics_do(scene, reserved, expected):
    scene.api(reserved, log_group=LOG_GROUP).replies(60, ago=3)
    scene.function(ago=3, Invocations=60, Throttles=0)
    log(scene, JSON_LOG_FORMAT, REQUEST, LAMBDA_THROTTLE)
    assert scene.ask("--logs") == expected
    assert scene.verdict["evidence"][0].startswith("The access log shows")


def test_logged_lambda_throttles_on_an_unknown_method(scene):
    format_ = "$context.status $context.integration.integrationStatus"
    scene.api(5, log_group=LOG_GROUP, log_format=format_).function(Invocations=60, Throttles=0)
    log(scene, format_, REQUEST, LAMBDA_THROTTLE)
    assert scene.ask("--logs") == CANNOT_TELL


@pytest.mark.parametrize(("burst", "layer"), [(2, "stage"), (500, "tenant")])
def test_429s_of_no_type_at_a_low_load_are_somebodys(scene, burst, layer):
    scene.api(default=(10, burst), log_group=LOG_GROUP, log_format=CLF).replies(120, 60)
    log(scene, CLF, REQUEST, REQUEST | {"status": 429})
    assert scene.ask("--logs") == (layer, "likely")


@pytest.mark.parametrize(
    ("reserved", "denied", "expected"),
    [(0, "GetMetricData", ("function", "measured")), (None, "ListMetrics", ("pool", "likely"))],
)
def test_a_verdict_does_not_hide_what_could_not_be_read(scene, reserved, denied, expected):
    scene.api(reserved).function(Throttles=900)
    scene.sandbox.faults.inject("deny", denied)
    assert scene.ask(about=FUNCTION, exits=5) == expected
