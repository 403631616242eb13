"""Plans as AWS applies them, WAF, authorizers, floods, and errors that nothing explains."""

import pytest

from tests.why.scene import CANNOT_TELL, LOG_GROUP, METHOD, NOTHING
from throttlectl.sandbox import api_builder
from throttlectl.sandbox.gateway import Gateway, Route
from throttlectl.sandbox.services.access_logs import log_line
from throttlectl.sandbox.traffic import Traffic, Workload

ALONE = {METHOD: "orders"}
ATTACKER = "203.0.113.7"
STAGE = "shop prod"


def send(scene, *routes):
    with scene.sandbox.region() as region:
        traffic = region.state(Traffic)
        traffic.workloads["orders"] = Workload(seconds=0.02)
        traffic.sources.append(Gateway(scene.api_id, "prod", list(routes)))
        traffic.begin(region)


def client(rate, method=METHOD, **who):
    return Route(method, "orders", Workload(rate), **who)


def raises_a_limit(scene):
    return any(" set " in command.split("--")[0] for command in scene.verdict["commands"])


@pytest.mark.parametrize("options", [[], ["--logs"], ["--key", "acme"]])
def test_a_spent_quota_on_a_method_that_requires_no_key(scene, options):
    scene.api(methods=ALONE, log_group=LOG_GROUP)
    plan = scene.plans.plan("basic", quota=1000, stages=[f"{scene.api_id}:prod"])
    scene.plans.key("acme", plan, used=1000)
    send(scene, client(4, key="acme"), client(20))
    assert scene.ask(*options)[0] == "quota"
    assert "key grant" in scene.verdict["commands"][0]


def test_a_disabled_key_gets_no_403_where_none_is_required(scene):
    scene.api(methods=ALONE).plans.key("acme", enabled=False)
    send(scene, client(4, key="acme"))
    assert scene.ask("--key", "acme") == NOTHING


def test_a_plans_throttle_holds_a_method_with_a_higher_limit(scene):
    scene.keyed((5, 10), methods={METHOD: (100, 200)}, log_group=LOG_GROUP)
    scene.plans.key("acme", scene.plan)
    send(scene, client(20, key="acme"))
    assert scene.ask("--key", "acme", "--logs") == ("plan", "measured")
    assert scene.layers["plan"]["limit"] == 5
    assert any(text.startswith("Both apply") for text in scene.verdict["evidence"])
    scene.relieve()
    assert scene.ask("--key", "acme", "--logs") == NOTHING


@pytest.mark.parametrize(("rate", "is_useless"), [(100, True), (2, False)])
def test_plan_set_says_when_a_method_limit_does_nothing(scene, rate, is_useless):
    scene.keyed((5, 10))
    line = f"plan set basic --method '{METHOD}' --rate {rate} --dry-run"
    assert ("does nothing" in scene.cli(line).out) == is_useless


def test_a_plan_with_no_quota_counts_nothing(scene):
    scene.keyed((5, 10)).plans.key("acme", scene.plan, used=500)
    assert "not counted" in scene.cli("plan usage basic").out
    assert scene.cli("key show acme -o json").json["plans"][0]["used"] is None


@pytest.mark.parametrize("status", [403, 429])
def test_wafs_blocks_are_not_the_stages(scene, status):
    scene.api(methods=ALONE, default=(20, 40), log_group=LOG_GROUP, web_acl="front")
    send(scene, client(90, source=ATTACKER, waf_status=status), client(10))
    assert scene.ask("--logs") == ("waf", "measured")
    assert scene.layers["stage"]["state"] == "ok"
    assert f"{ATTACKER} sent 100% of them." in scene.verdict["evidence"]
    [command] = scene.verdict["commands"]
    assert command.startswith("aws wafv2 get-web-acl --name front --scope REGIONAL --id ")


def test_waf_blocking_a_few_scanners_is_no_cause(scene):
    scene.api(methods=ALONE, log_group=LOG_GROUP, web_acl="front")
    send(scene, client(0.5, source=ATTACKER, waf_status=403), client(40))
    assert scene.ask("--logs") == NOTHING


@pytest.mark.parametrize("limits", [{}, {"default": (20, 40)}])
def test_with_no_log_a_web_acl_is_mentioned(scene, limits):
    scene.api(methods=ALONE, web_acl="front", **limits)
    send(scene, client(90, waf_status=429), client(10))
    assert scene.ask() == CANNOT_TELL
    assert any("web ACL front" in text for text in scene.verdict["evidence"])
    assert not raises_a_limit(scene)


@pytest.mark.parametrize("options", [[], ["--logs"]])
def test_a_flood_from_one_address_gets_no_higher_limit(scene, options):
    scene.api(default=(100, 200), log_group=LOG_GROUP)
    send(scene, client(1980, source=ATTACKER), client(20, source="198.51.100.2"))
    assert scene.ask(*options, about=STAGE) == ("stage", "measured")
    assert scene.answer["subject"] == METHOD
    top = scene.answer["logs"]["senders"][0]
    assert (top["address"], top["share"]) == (ATTACKER, pytest.approx(0.99, abs=0.01))
    [command] = scene.verdict["commands"]
    assert f"--addresses {ATTACKER}/32" in command


def test_a_flood_from_one_key_gets_no_higher_limit(scene):
    scene.keyed(default=(10, 20), log_group=LOG_GROUP)
    key = scene.plans.key("acme", scene.plan)
    send(scene, client(60, key="acme"))
    assert scene.ask(about=STAGE) == ("stage", "measured")
    assert not raises_a_limit(scene)
    assert scene.verdict["commands"][1].startswith(f"throttlectl key disable {key} ")


def test_a_key_far_over_its_plan_gets_no_higher_plan(scene):
    scene.keyed((2, 4), log_group=LOG_GROUP).plans.key("acme", scene.plan)
    send(scene, client(60, key="acme"))
    assert scene.ask(about=STAGE) == ("plan", "measured")
    assert not raises_a_limit(scene)


def test_many_clients_may_have_a_higher_limit(scene):
    scene.api(default=(5, 10), log_group=LOG_GROUP)
    send(scene, *(client(10, source=f"198.51.100.{n}") for n in range(10)))
    assert scene.ask(about=STAGE) == ("stage", "measured")
    scene.relieve()
    assert scene.ask(about=STAGE) == NOTHING


def test_a_flood_from_nobody_knows_whom_gets_no_higher_limit(scene):
    scene.api(methods=ALONE, default=(100, 200))
    send(scene, client(2000))
    assert scene.ask(about=STAGE) == ("stage", "likely")
    assert not raises_a_limit(scene)


def test_a_log_that_was_not_asked_for_cannot_change_the_exit_code(scene):
    scene.api(methods=ALONE, default=(100, 200), log_group=LOG_GROUP)
    send(scene, client(2000, source=ATTACKER))
    scene.sandbox.faults.inject("deny", "FilterLogEvents")
    assert scene.ask(about=STAGE, exits=0) == ("stage", "likely")
    assert "could not say who" in scene.answer["remarks"][0]


def test_only_an_address_is_taken_for_one(scene):
    scene.api(methods=ALONE, default=(10, 20), log_group=LOG_GROUP)
    send(scene, client(60, source="test-invoke-source-ip"))
    assert scene.ask("--logs") == ("stage", "measured")
    assert scene.answer["logs"]["senders"] == []


@pytest.mark.parametrize("kind", ["deployed", "draft", "http"])
def test_a_stopped_authorizer_is_named(scene, kind):
    scene.sandbox.build.function("auth", 5)
    if kind == "http":
        scene.sandbox.build.function("orders")
        api_builder.http_api(scene.sandbox, "shop", ALONE, "prod", authorizers={METHOD: "auth"})
    else:
        scene.api(authorizers={METHOD: "auth"}).replies(600, server=600)
    if kind == "draft":
        scene.sandbox.faults.inject("error", "GetExport")
    scene.cli("kill auth --yes")
    scene.sandbox.faults.policy = scene.cli("iam-policy --read-only").json
    assert scene.ask() == ("authorizer", "measured")
    assert scene.verdict["commands"][0].startswith("throttlectl restore auth ")


def test_an_authorizer_at_its_cap_is_named_and_an_idle_one_is_not(scene):
    scene.sandbox.build.function("auth", 5)
    scene.api(authorizers={METHOD: "auth"}).replies(600)
    scene.function(Invocations=600, Throttles=0)
    assert scene.ask() == NOTHING
    scene.replies(600, server=300)
    scene.function("auth", Invocations=300, Throttles=300, ConcurrentExecutions=5)
    assert scene.ask() == ("authorizer", "measured")
    assert "concurrency set auth" in scene.verdict["commands"][0]


@pytest.mark.parametrize("about", [STAGE, f"{STAGE} --method '{METHOD}'"])
def test_server_errors_from_a_direct_integration_are_no_all_clear(scene, about):
    scene.api(methods={METHOD: None, "GET /health": None}).replies(600, server=300)
    assert scene.ask(about=about) == CANNOT_TELL
    assert "50% of the stage's replies were 5XX" in scene.verdict["message"]


@pytest.mark.parametrize("options", [["--logs"], ["--method", "GET /users/42"]])
def test_a_catch_all_shows_the_method_that_has_the_traffic(scene, options):
    methods = {"ANY /": "orders", "ANY /{proxy+}": "orders"}
    scene.api(methods=methods, default=(30, 60), log_group=LOG_GROUP)
    send(scene, client(50, "GET /{proxy+}"))
    assert scene.ask(*options, about=STAGE)[0] == "stage"
    assert scene.answer["subject"] == "GET /{proxy+}"
    others = [each["verdict"]["throttling"] for each in scene.answer["methods"] or ()][1:]
    assert others in ([], [False])


def test_a_request_goes_to_the_most_specific_method(scene):
    scene.api(methods={"ANY /{proxy+}": None, "GET /users/{id}": None})
    scene.ask("--method", "GET /users/42", about=STAGE)
    assert scene.answer["subject"] == "GET /users/{id}"


def test_lambdas_throttles_are_known_by_their_error(scene):
    format_ = "$context.status $context.error.responseType $context.integration.error"
    scene.api(5, ALONE, log_group=LOG_GROUP, log_format=format_)
    failed = {"status": 500, "integration.error": "Rate Exceeded."}
    api_builder.log_lines(scene.sandbox, LOG_GROUP, {log_line(format_, failed): 60})
    assert scene.ask("--logs")[0] == "function"


def test_every_refusing_layer_is_in_the_verdict(cli, incident):
    line = "why shop prod --key acme --table rate-limits --tenant acme --limit 60 -o json"
    document = cli(line).json
    verdict = document["verdict"]
    refusing = [layer for layer in document["layers"] if layer["state"] == "refusing"]
    assert {"quota", "tenant"} < {layer["layer"] for layer in refusing}
    for layer in refusing:
        assert layer["message"] in " ".join([verdict["message"], *verdict["evidence"]])


def test_idle_provisioned_concurrency_that_holds_the_pool_is_named(scene):
    scene.sandbox.build.function("web")
    scene.sandbox.build.functions(60)
    scene.sandbox.build.function("warm")
    scene.sandbox.build.alias("warm", "live")
    scene.sandbox.build.provision("warm", "live", 900)
    scene.function("warm", ProvisionedConcurrentExecutions=0)
    scene.function("web", Invocations=6000, Throttles=3000, ConcurrentExecutions=100)
    scene.function(
        None,
        Invocations=6000,
        Throttles=3000,
        ConcurrentExecutions=100,
        UnreservedConcurrentExecutions=100,
        ClaimedAccountConcurrency=1000,
    )
    assert scene.ask(about="web") == ("pool", "measured")
    assert "warm:live (900 provisioned)" in scene.verdict["evidence"][0]
    assert scene.verdict["commands"][0].startswith("throttlectl concurrency provision warm:live ")
    assert not any("kill" in command for command in scene.verdict["commands"])


def test_a_flood_from_three_addresses_gets_no_higher_limit(scene):
    scene.api(default=(5, 10), log_group=LOG_GROUP)
    send(scene, *(client(30, source=f"198.51.100.{n}") for n in range(3)))
    assert scene.ask(about=STAGE) == ("stage", "measured")
    assert not raises_a_limit(scene)
    assert all(f"198.51.100.{n}" in " ".join(scene.verdict["evidence"]) for n in range(3))


def test_a_flood_on_a_plan_with_no_log_gets_no_higher_plan(scene):
    scene.keyed((2, 4)).plans.key("acme", scene.plan)
    send(scene, client(200, key="acme"))
    assert scene.ask("--key", "acme") == ("plan", "likely")
    assert not raises_a_limit(scene)


def test_a_flood_that_reaches_the_function_gets_no_higher_cap(scene):
    scene.api(1, ALONE, log_group=LOG_GROUP)
    send(scene, client(200, source=ATTACKER))
    assert scene.ask("--logs") == ("function", "measured")
    [command] = scene.verdict["commands"]
    assert f"--addresses {ATTACKER}/32" in command


def test_a_log_that_was_not_asked_for_is_not_waited_for(scene, monkeypatch):
    scene.api(methods=ALONE, default=(100, 200), log_group=LOG_GROUP)
    send(scene, client(2000, source=ATTACKER))
    scene.sandbox.faults.inject("hang", "FilterLogEvents")
    monkeypatch.setattr("throttlectl.findings.why.answer._UNASKED_LOG_SECONDS", 0.1)
    assert scene.ask(about=STAGE, exits=0) == ("stage", "likely")
    assert "--logs waits longer" in scene.answer["remarks"][0]
    assert not raises_a_limit(scene)


def test_a_log_that_was_not_asked_for_leaks_no_keys_value(scene):
    secret = "s3cr3tvalue0123456789abcdef"
    format_ = "$context.status $context.identity.apiKeyId $context.identity.sourceIp "
    format_ += "$context.httpMethod $context.resourcePath $context.identity.apiKey"
    scene.api(methods=ALONE, log_group=LOG_GROUP, log_format=format_).replies(600, client=500)
    line = f"429 {secret} {secret} POST /{secret} {secret}"
    api_builder.log_lines(scene.sandbox, LOG_GROUP, {line: 60, secret: 5})
    assert scene.cli(f"why {STAGE} -o json").json["logs"]["refusals"]
    for output in ("json", "table", "tsv"):
        assert secret not in scene.cli(f"why {STAGE} -o {output}").text
