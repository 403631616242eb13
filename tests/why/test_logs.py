import json
import time

import pytest

from tests.why.scene import LOG_GROUP, METHOD, NOTHING
from throttlectl.aws import access_logs
from throttlectl.aws.access_logs import LogFormat, Refusal, Request
from throttlectl.aws.apis import Api, Kind, Stage
from throttlectl.sandbox.api_builder import JSON_LOG_FORMAT, log_lines
from throttlectl.sandbox.services.access_logs import log_line

CLF = (
    "$context.identity.sourceIp $context.identity.caller $context.identity.user "
    '[$context.requestTime] "$context.httpMethod $context.resourcePath $context.protocol" '
    "$context.status $context.responseLength $context.requestId"
)
CSV = (
    "$context.requestTime,$context.identity.userAgent,$context.httpMethod,$context.resourcePath,"
    "$context.status,$context.error.responseType,$context.identity.apiKeyId"
)
XML = (
    '<request id="$context.requestId"> <m>$context.httpMethod</m> <p>$context.resourcePath</p> '
    "<status>$context.status</status> <e>$context.error.message</e> </request>"
)
OWN_NAMES = (
    '{"code":$context.status,"why":$context.error.messageString,"route":"$context.routeKey"}\n'
)
REQUEST = {
    "identity.userAgent": "Mozilla/5.0 (KHTML, like Gecko) 429",
    "requestTime": "04/Jan/2027:10:00:00 +0000",
    "requestId": "c429af",
    "protocol": "HTTP/1.1",
    "httpMethod": "POST",
    "resourcePath": "/orders",
    "routeKey": METHOD,
    "status": 200,
}
THROTTLED = REQUEST | {
    "status": 429,
    "error.responseType": "THROTTLED",
    "error.message": "Too Many Requests",
    "error.messageString": ' "Too Many Requests"',
}


def parse(format_, context, kind=Kind.REST):
    reader = LogFormat(Stage(Api("a", "shop", kind), "prod", None, {}), format_)
    return reader.request(reader.read(log_line(format_, context)))


@pytest.mark.parametrize("format_", [JSON_LOG_FORMAT, CLF, CSV, XML, OWN_NAMES])
def test_a_line_is_read_by_the_stages_own_format(format_):
    refusal = Refusal.UNTYPED if format_ == CLF else Refusal.THROTTLED
    assert parse(format_, THROTTLED) == Request(METHOD, None, refusal)
    assert parse(format_, REQUEST) == Request(METHOD, None, None)


@pytest.mark.parametrize(
    ("context", "refusal"),
    [
        ({"status": 429, "error.responseType": "QUOTA_EXCEEDED"}, Refusal.QUOTA),
        ({"status": 503, "error.responseType": "THROTTLED"}, Refusal.THROTTLED),
        ({"status": 500, "integration.integrationStatus": 429}, Refusal.LAMBDA),
        ({"status": 429, "integration.integrationStatus": 200}, Refusal.HANDLER),
        ({"status": 403, "error.responseType": "INVALID_API_KEY"}, None),
    ],
)
def test_whose_refusal_it_is(context, refusal):
    assert parse(JSON_LOG_FORMAT, REQUEST | context).refusal is refusal


def test_a_line_that_nearly_fits_is_given_up_on():
    """Backtracking over 30 free fields would not end."""
    format_ = " ".join(f"$context.authorizer.f{n}" for n in range(30)) + " $context.status;"
    reader = LogFormat(Stage(Api("a", "shop", Kind.REST), "prod", None, {}), format_)
    assert reader.read("x " * 500) is None


def test_429s_are_counted_by_type_method_and_key(scene):
    scene.keyed((5, 10), 1000, log_group=LOG_GROUP)
    acme, globex = (
        scene.plans.key(n, scene.plan, used=u) for n, u in [("acme", 1000), ("globex", 1)]
    )
    lines = {
        log_line(JSON_LOG_FORMAT, REQUEST | context): times
        for context, times in [
            (THROTTLED | {"identity.apiKeyId": globex}, 12),
            (THROTTLED | {"identity.apiKeyId": acme, "error.responseType": "QUOTA_EXCEEDED"}, 120),
            ({"identity.apiKeyId": globex}, 60),
        ]
    }
    log_lines(scene.sandbox, LOG_GROUP, lines | {"429: not an access log's line": 1})
    assert scene.ask("--logs") == ("quota", "measured")
    logs, minutes = scene.answer["logs"], 4 + time.time() % 60 / 60
    assert [(row["type"], row["method"], row["key"]) for row in logs["refusals"]] == [
        ("quota", METHOD, "acme"),
        ("throttled", METHOD, "globex"),
    ]
    assert logs["refusals"][0]["count"] == pytest.approx(120 * minutes, rel=0.26)
    assert logs["complete"]
    assert logs["unreadable_lines"] >= 4


def test_bursts_under_the_rate_are_found_by_the_log(scene):
    scene.api(default=(100, 10), log_group=LOG_GROUP).replies(120, 60)
    lines = {log_line(JSON_LOG_FORMAT, context): 60 for context in (REQUEST, THROTTLED)}
    log_lines(scene.sandbox, LOG_GROUP, lines)
    assert scene.ask("--logs") == ("stage", "likely")
    assert scene.verdict["message"].startswith("Bursts overflow")
    assert "--burst 260" in scene.verdict["commands"][0]


def test_the_backends_own_429s_point_at_a_tenants_counter(scene):
    scene.api(default=(100, 10), log_group=LOG_GROUP).replies(120, 60)
    context = REQUEST | {"status": 429, "integration.integrationStatus": 200}
    log_lines(scene.sandbox, LOG_GROUP, {log_line(JSON_LOG_FORMAT, context): 60})
    assert scene.ask("--logs") == ("tenant", "likely")


def test_a_format_with_no_type_is_not_called_measured(scene):
    scene.api(default=(10, 20), log_group=LOG_GROUP, log_format=CLF).run(40, health=1)
    assert scene.ask("--logs") == ("stage", "likely")
    assert "$context.error.responseType" in scene.verdict["advice"][-1]


def test_another_stages_lines_in_the_same_group(scene):
    format_ = f"$context.stage {CSV}"
    scene.api(default=(100, 10), log_group=LOG_GROUP, log_format=format_).run(5)
    log_lines(scene.sandbox, LOG_GROUP, {log_line(format_, THROTTLED | {"stage": "dev"}): 60})
    assert scene.ask("--logs") == NOTHING


def test_a_flood_is_sampled(scene, monkeypatch):
    monkeypatch.setattr(access_logs, "MOST_LINES", 500)
    scene.api(default=(10, 20), log_group=LOG_GROUP).run(2000, health=1)
    assert scene.ask("--logs") == ("stage", "measured")
    assert scene.sandbox.count("FilterLogEvents") == 3
    assert scene.answer["logs"]["complete"] is False
    assert scene.layers["stage"]["load"] == pytest.approx(2000, rel=0.15)
    assert "at least 1,000 requests" in scene.verdict["evidence"][0]


@pytest.mark.parametrize(
    ("options", "lines", "cause"),
    [
        ({}, None, "keeps no access log"),
        ({"log_group": LOG_GROUP}, None, "does not exist"),
        ({"log_group": LOG_GROUP, "log_format": "$context.requestId"}, {}, "no $context.status"),
        ({"log_group": LOG_GROUP}, {"an older format 429": 9}, "fits the stage's log format"),
    ],
)
def test_a_log_that_cannot_be_read_leaves_the_rest(scene, options, lines, cause):
    scene.api(reserved=0, **options)
    if lines is not None:
        log_lines(scene.sandbox, LOG_GROUP, lines)
    assert scene.ask("--logs", exits=5) == ("function", "measured")
    assert cause in scene.answer["errors"][0]


@pytest.mark.parametrize("output", ["table", "json", "tsv", "markdown"])
def test_key_values_never_reach_output(scene, output):
    format_ = json.dumps(json.loads(JSON_LOG_FORMAT) | {"key": "$context.identity.apiKey"})
    value = "chosen-by-the-customer-0123456789"
    scene.keyed((1, 1), log_group=LOG_GROUP, log_format=format_)
    key = scene.plans.key(f"acme {value}", scene.plan, value=value)
    scene.run(keys={f"acme {value}": 10}, health=1)
    misplaced = THROTTLED | dict.fromkeys(["resourcePath", "identity.apiKeyId"], value)
    log_lines(scene.sandbox, LOG_GROUP, {log_line(format_, misplaced): 900, f"429 {value}": 5})
    for options, exits in [((), 0), (("--key", key), 0), (("--key", value), 1)]:
        result = scene.cli("why shop prod --logs -o", output, *options, exits=exits)
        assert value not in result.text
        assert exits or "acme [hidden]" in result.text.replace("\\", "")


@pytest.mark.parametrize("missing", ["identity.apiKeyId", "resourcePath"])
def test_a_429_logged_with_no_key_or_method_may_be_this_ones(scene, missing):
    key = scene.keyed(default=(100, 10), log_group=LOG_GROUP).plans.key("acme", scene.plan)
    scene.replies(120, 60)
    scene.function(Invocations=60, Throttles=0)
    served, refused = (each | {"identity.apiKeyId": key} for each in (REQUEST, THROTTLED))
    lines = {log_line(JSON_LOG_FORMAT, each): 60 for each in (served, refused | {missing: "-"})}
    log_lines(scene.sandbox, LOG_GROUP, lines)
    assert scene.ask("--key", "acme", "--logs") == (None, "unknown")
