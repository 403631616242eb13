"""Each layer is the verdict once, and its command, pasted, ends the throttling."""

import shlex
import time

import pytest
from botocore.session import Session

from tests.why.scene import DETAILED, LOG_GROUP, METHOD, NOTHING
from throttlectl.guard import rows
from throttlectl.sandbox import api_builder, incident_tenants
from throttlectl.sandbox.traffic import Workload

TABLE = ("--table", incident_tenants.TABLE)


def test_m1_blames_the_functions_cap_and_not_the_stage(scene):
    scene.api(reserved=50, default=(1000, 500)).replies(6000, client=0, server=900)
    scene.function(ConcurrentExecutions=50, Throttles=900)
    assert scene.ask() == ("function", "measured")
    assert "orders is at its own cap of 50" in scene.verdict["message"]
    assert scene.layers["stage"]["state"] == "ok"
    assert "Clients get 5XX for these, not 429." in scene.verdict["evidence"]
    assert scene.verdict["commands"][0].startswith("throttlectl concurrency set orders 100 ")


def test_a_cap_becomes_requests_a_second(scene):
    scene.api(reserved=10).run(40, seconds=0.5)
    assert scene.ask() == ("function", "measured")
    layer = scene.layers["function"]
    assert (layer["limit"], layer["unit"], layer["headroom"]) == (20, "requests/s", 0)
    assert layer["load"] == pytest.approx(40, rel=0.1)
    scene.relieve()
    assert scene.ask() == NOTHING


@pytest.mark.parametrize("which", [0, 1], ids=["cap the hog", "reserve a share"])
def test_a_full_pool_names_its_users(scene, which):
    scene.api().sandbox.build.function("hog")
    scene.run(100, others={"hog": Workload(300, seconds=8)})
    assert scene.ask() == ("pool", "measured")
    assert [user["name"] for user in scene.layers["pool"]["consumers"]] == ["hog", "orders"]
    assert scene.verdict["evidence"][0].startswith("Using it: hog (")
    scene.relieve(which)
    assert scene.ask() == NOTHING


def test_a_disabled_key(scene):
    scene.keyed().plans.key("acme", scene.plan, enabled=False)
    scene.run(keys={"acme": 5})
    assert scene.ask("--key", "acme") == ("key", "measured")
    assert "403" in scene.verdict["message"]
    scene.relieve()
    assert scene.ask("--key", "acme") == NOTHING


def test_a_key_in_no_plan(scene):
    scene.keyed().plans.key("acme")
    scene.run(keys={"acme": 5})
    assert scene.ask("--key", "acme") == ("key", "measured")
    scene.relieve()
    assert scene.ask("--key", "acme") == NOTHING


def test_a_key_whose_plan_is_for_another_stage_keeps_that_plan(scene):
    key = scene.keyed().plans.key("acme", scene.plans.plan("elsewhere"))
    scene.run(keys={"acme": 5})
    assert scene.ask("--key", "acme") == ("key", "measured")
    service, operation, given = aws_cli_call(scene.verdict["commands"][0])
    assert given.pop("query") == "id"  # or the AWS CLI would print the key's value
    assert given == {"usagePlanId": scene.plan, "keyId": key, "keyType": "API_KEY"}
    getattr(scene.sandbox.client(service), operation)(**given)
    assert scene.ask("--key", "acme") == NOTHING


@pytest.mark.parametrize(
    ("options", "certainty"),
    [(["--key", "acme"], "measured"), (["--logs"], "measured"), ([], "likely")],
)
def test_an_exhausted_quota(scene, options, certainty):
    scene.keyed((100, 200), 1000, log_group=LOG_GROUP)
    scene.plans.key("acme", scene.plan, used=1000)
    scene.plans.key("globex", scene.plan, used=10)
    scene.run(keys={"acme": 8, "globex": 3})
    assert scene.ask(*options) == ("quota", certainty)
    assert "acme" in scene.verdict["message"]
    assert (scene.layers["quota"]["limit"], scene.layers["quota"]["load"]) == (1000, 1000)
    scene.relieve()
    assert scene.ask(*options) == NOTHING


@pytest.mark.parametrize("methods", [None, {METHOD: (5, 10)}], ids=["plan", "its method"])
@pytest.mark.parametrize(
    ("options", "certainty"),
    [
        (["--key", "acme"], "likely"),
        (["--key", "acme", "--logs"], "measured"),
        (["--logs"], "measured"),
    ],
)
def test_a_plans_rate(scene, methods, options, certainty):
    scene.keyed(
        (500, 500) if methods else (5, 10), methods=methods, default=(100, 200), log_group=LOG_GROUP
    )
    scene.plans.key("acme", scene.plan, used=50_000)
    scene.run(keys={"acme": 20}, health=5)
    if "--logs" not in options:  # With so many 4XX, the log would be read unasked.
        scene.sandbox.faults.inject("deny", "FilterLogEvents")
    assert scene.ask(*options) == ("plan", certainty)
    scene.relieve()
    assert scene.ask(*options) == NOTHING


@pytest.mark.parametrize(
    ("layer", "limits"),
    [("method", {"throttles": {METHOD: (10, 20)}}), ("stage", {"default": (10, 20)})],
)
@pytest.mark.parametrize(
    ("settings", "options", "certainty"),
    [(None, [], "likely"), (DETAILED, [], "likely"), (None, ["--logs"], "measured")],
    ids=["stage-wide metrics", "detailed metrics", "logs"],
)
def test_a_stages_throttle(scene, layer, limits, settings, options, certainty):
    scene.api(settings=settings, log_group=options and LOG_GROUP, **limits).run(40, health=4)
    assert scene.ask(*options) == (layer, certainty)
    assert scene.layers[layer]["load"] == pytest.approx(40, rel=0.15)
    assert scene.ask(*options, about="shop prod") == (layer, certainty)
    assert scene.answer["subject"] == METHOD
    scene.relieve()
    assert scene.ask(*options) == NOTHING


def test_a_stage_at_zero_is_measured_even_with_no_metrics(scene):
    scene.api(default=(0, 0))
    assert scene.ask() == ("stage", "measured")
    scene.run(40, health=4)
    scene.ask()
    scene.relieve()
    assert scene.ask(about="shop prod") == NOTHING


def test_the_accounts_rate(scene):
    scene.api(methods={METHOD: "orders"}).run(400, health=0, seconds=0.01)
    api_builder.set_account_throttle(scene.sandbox, 200, 100)
    assert scene.ask() == ("account", "likely")
    service, operation, given = aws_cli_call(scene.verdict["commands"][0])
    assert (service, operation) == ("service-quotas", "request_service_quota_increase")
    assert (given["ServiceCode"], given["QuotaCode"]) == ("apigateway", "L-8A5B8E43")
    api_builder.set_account_throttle(scene.sandbox, float(given["DesiredValue"]), 100)
    assert scene.ask() == NOTHING


def test_a_small_accounts_pool(scene):
    scene.sandbox.set_account_limit(10)
    scene.api().run(40, seconds=1)
    assert scene.ask() == ("pool", "measured")
    *_, given = aws_cli_call(scene.verdict["commands"][-1])
    assert (given["ServiceCode"], given["QuotaCode"]) == ("lambda", "L-B99A9384")
    scene.sandbox.set_account_limit(int(given["DesiredValue"]))
    assert scene.ask() == NOTHING


def test_the_shedder(scene):
    incident_tenants.populate(scene.sandbox)
    scene.api().run(10)
    assert scene.ask(*TABLE) == ("shedder", "measured")
    assert "540 ms" in scene.verdict["evidence"][0]
    scene.relieve(1)
    assert scene.ask(*TABLE) == NOTHING


def test_a_forced_share(scene):
    incident_tenants.populate(scene.sandbox)
    scene.cli("shed set --share 30% --tiers 900,1000,2000 --yes", *TABLE)
    scene.api().run(10)
    assert scene.ask(*TABLE) == ("shedder", "measured")
    scene.relieve()
    assert scene.ask(*TABLE) == NOTHING


@pytest.fixture
def counters(scene):
    """acme has used 60 in a window too long to turn during a test."""
    incident_tenants.populate(scene.sandbox)
    scene.cli("shed off --yes --keep", *TABLE)
    window = 10 * 86_400
    start = int(time.time()) // window * window
    row = {"pk": f"wayne#orders#{start}", "used": 60, "expiresAt": start + window + 60}
    scene.sandbox.client("dynamodb").put_item(TableName=TABLE[1], Item=rows.to_wire(row))
    scene.api().run(10)
    return (*TABLE, "--tenant", "wayne")


@pytest.mark.parametrize("about", [f"shop prod --method '{METHOD}'", "--function orders"])
def test_a_tenant_at_its_limit(scene, counters, about):
    assert scene.ask(*counters, "--limit", "60", about=about) == ("tenant", "measured")
    scene.relieve()
    assert scene.ask(*counters, "--limit", "60", about=about) == NOTHING


@pytest.mark.parametrize("kept", [[], ["--keep"]])
def test_a_blocked_tenant(scene, counters, kept):
    scene.cli("tenant block wayne --operation orders --yes", *TABLE, *kept)
    assert scene.ask(*counters, "--limit", "100") == ("tenant", "measured")
    scene.relieve()
    assert scene.ask(*counters, "--limit", "100") == NOTHING


def test_a_counter_with_no_limit_is_not_taken_for_healthy(scene, counters):
    assert scene.ask(*counters) == (None, "unknown")
    assert "--limit" in scene.verdict["advice"][0]


@pytest.mark.parametrize(
    ("change", "layer", "back"),
    [
        ("kill orders", "function", "restore orders"),
        ("stage clamp shop prod --rate 0 --burst 0", "stage", "undo"),
        ("key disable acme", "key", "undo"),
        ("plan set basic --rate 0 --burst 0", "plan", "undo"),
    ],
)
def test_what_a_teammate_shut_is_taken_back_and_not_overwritten(
    scene, teammate, change, layer, back
):
    scene.keyed((100, 100), reserved=20).plans.key("acme", scene.plan)
    scene.run(keys={"acme": 5})
    teammate(f"{change} --yes --reason 'bad deploy'")
    assert scene.ask("--key", "acme") == (layer, "measured")
    assert any(e.startswith("teammate") and "bad deploy" in e for e in scene.verdict["evidence"])
    assert scene.verdict["commands"][0].startswith(f"throttlectl {back} ")
    scene.relieve()
    assert scene.ask("--key", "acme") == NOTHING


def test_a_function_stopped_by_someone_unknown(scene):
    scene.api(reserved=0).run(10)
    assert scene.ask() == ("function", "measured")
    scene.relieve()
    assert scene.ask() == NOTHING


def aws_cli_call(command):
    """The service, boto3's name for the operation, and its parameters, checked by the model."""
    program, service, operation, *words = shlex.split(command)
    model = Session().get_service_model(service)
    shape = model.operation_model(operation.title().replace("-", "")).input_shape
    names = {name.lower(): name for name in [*shape.members, "query"]}
    flags = dict(zip(words[::2], words[1::2], strict=True))
    assert (program, flags.pop("--region")) == ("aws", "us-east-1")
    del flags["--endpoint-url"]
    given = {names[flag.replace("-", "")]: value for flag, value in flags.items()}
    assert set(shape.required_members) <= given.keys()
    return service, operation.replace("-", "_"), given
