import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drift.test_serverless_diff import SAMPLE
from throttlectl.aws.apis import Throttle
from throttlectl.aws.usage_plans import Quota
from throttlectl.common.errors import UsageError
from throttlectl.common.yaml_file import YamlFile
from throttlectl.common.yaml_tree import parse
from throttlectl.drift.differences import UNKNOWN
from throttlectl.drift.serverless.service import read_service

PLUGIN = "plugins: [serverless-api-gateway-throttling]\n"
THROTTLED = PLUGIN + "custom: {apiGatewayThrottling: {maxRequestsPerSecond: 8}}\n"
ROOT = "functions: {a: {events: [http: GET /]}}\n"


def read(text, stage="prod"):
    text = text if text.startswith("service") else f"service: shop\n{text}"
    return read_service(YamlFile("serverless.yml", parse(text.encode(), True)), stage)


def with_event(event):
    return f"functions:\n  a:\n    events:\n      - {event}\n"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("functions: {a: {}}", ["shop-dev-a"]),
        ("provider: {stage: qa}\nfunctions: {a: , b: {name: own}}", ["shop-qa-a", "own"]),
        (
            "service: {name: old}\nprovider: aws\nfunctions: [{no: {}}, {010: {}}]",
            ["old-dev-no", "old-dev-010"],
        ),
    ],
)
def test_function_names(text, names):
    assert [function.name for function in read(text, None).functions] == names


@pytest.mark.parametrize(
    ("body", "reserved", "provisioned"),
    [
        ("reservedConcurrency: 0, provisionedConcurrency: 0", 0, {}),
        ("reservedConcurrency: '12', provisionedConcurrency: 3", 12, {"provisioned": 3}),
        (
            "reservedConcurrency: ~, provisionedConcurrency: {executions: 3, alias: live}",
            None,
            {"live": 3},
        ),
    ],
)
def test_concurrency(body, reserved, provisioned):
    (function,) = read(f"functions: {{a: {{{body}}}}}").functions
    assert (function.reserved, function.provisioned) == (reserved, provisioned)


@pytest.mark.parametrize(
    ("scaling", "provisioned"),
    [
        ("true", UNKNOWN),
        ("{maximum: 9}", UNKNOWN),
        ("false", {"provisioned": 2}),
        ("{enabled: false}", {"provisioned": 2}),
    ],
)
def test_provisioned_concurrency_is_compared_unless_it_scales(scaling, provisioned):
    text = f"functions: {{a: {{provisionedConcurrency: 2, concurrencyAutoscaling: {scaling}}}}}"
    assert read(text).functions[0].provisioned == provisioned


@pytest.mark.parametrize(
    "properties",
    [
        "FunctionName: !Ref ApiLambdaFunction, ProvisionedConcurrencyConfig: {}",
        "ResourceId: 'function:shop-prod-api:provisioned', "
        "ScalableDimension: 'lambda:function:ProvisionedConcurrency'",
    ],
)
def test_provisioned_concurrency_in_resources_is_not_taken_for_none(properties):
    resources = f"resources: {{Resources: {{Warm: {{Properties: {{{properties}}}}}}}}}"
    service = read("functions: {api: {}, other: {}}\n" + resources)
    assert [function.provisioned for function in service.functions] == [UNKNOWN, {}]
    assert [remark.key for remark in service.remarks.unresolved] == ["resources.Resources.Warm"]


@pytest.mark.parametrize(
    "text",
    [
        "plugins: [serverless-apigateway-route-settings]",
        "resources: [extensions: {HttpApiStage: {Properties: "
        "{DefaultRouteSettings: {ThrottlingBurstLimit: 5}}}}]",
    ],
)
def test_a_throttle_set_by_other_means_is_not_taken_for_none(text):
    service = read(with_event("httpApi: GET /") + text)
    assert (service.apis, len(service.remarks.unresolved)) == ([], 1)


def test_an_http_api_deploys_no_usage_plan():
    assert read(with_event("httpApi: GET /") + "provider: {apiGateway: {apiKeys: [a]}}").plans == {}


def test_an_unresolved_stage_asks_for_the_option():
    (remark,) = read(SAMPLE, None).remarks.unresolved
    assert remark.message.endswith("Give --stage.")


def test_a_resource_extension_outranks_the_functions_own_reservation():
    extension = "{myDashfnLambdaFunction: {Properties: {ReservedConcurrentExecutions: 9}}}"
    text = f"functions: {{my-fn: {{}}}}\nresources: {{extensions: {extension.replace('my', 'My')}}}"
    assert read(text).functions[0].reserved == 9


@pytest.mark.parametrize(
    ("event", "name"),
    [
        ("sqs: arn:aws:sqs:us-east-1:1:jobs.fifo", "jobs.fifo"),
        ("sqs: arn:aws:sqs:${aws:region}:1:jobs-${sls:stage}", None),
        ("sqs: {arn: {'Fn::GetAtt': [Jobs, Arn]}}", "named"),
        ("sqs: {arn: !Join [':', [arn, aws, sqs, !Ref R, !Ref A, jobs]]}", "jobs"),
        ("sqs: {arn: !Sub 'arn:aws:sqs:${AWS::Region}:1:jobs'}", "jobs"),
        ("stream: arn:aws:dynamodb:r:1:table/users/stream/2027-01-01T00:00:00.000", "users"),
    ],
)
def test_source_names(event, name):
    resources = "resources: {Resources: {Jobs: {Properties: {QueueName: named}}}}"
    assert read(with_event(event) + resources).functions[0].sources[0].name == name


@pytest.mark.parametrize(
    ("provider", "name", "stage"),
    [
        ("{}", "prod-shop", "prod"),
        ("{apiName: own}", "own", "prod"),
        ("{apiGateway: {shouldStartNameWithService: true, stage: v1}}", "shop-prod", "v1"),
        ("{apiGateway: {restApiId: abc123}}", "abc123", "prod"),
    ],
)
def test_api_names(provider, name, stage):
    (api,) = read(f"{THROTTLED}{ROOT}provider: {provider}").apis
    assert (api.name, api.stage) == (name, stage)


@pytest.mark.parametrize(
    ("event", "methods"),
    [
        ("http: get users/{id}/", {"GET /users/{id}": Throttle(8, 5000)}),
        ("http: {method: get, path: '', throttling: {disabled: true}}", {"GET /": None}),
        (
            "http: {method: put, path: a, throttling: {maxConcurrentRequests: 2}}",
            {"PUT /a": Throttle(8, 2)},
        ),
        ("httpApi: '*'", {"$default": Throttle(8, 5000)}),
        ("httpApi: {method: '*', path: /a}", {"ANY /a": Throttle(8, 5000)}),
    ],
)
def test_what_the_plugin_writes(event, methods):
    assert read(THROTTLED + with_event(event)).apis[0].methods == methods


def test_any_is_throttled_verb_by_verb():
    assert len(read(THROTTLED + with_event("http: ANY /{proxy+}")).apis[0].methods) == 7


def test_one_plan_and_keys_alone():
    plan = "usagePlan: {quota: {limit: 5, period: WEEK, offset: 2}}"
    assert read(f"provider: {{apiGateway: {{{plan}}}}}").plans["shop-prod"].quota == Quota(
        5, "WEEK", 2
    )
    assert read("provider: {apiGateway: {apiKeys: [a]}}").plans["shop-prod"].throttle is None


@pytest.mark.parametrize(
    ("text", "key", "advice"),
    [
        ("provider: {apiGateway: {throttle: {rateLimit: 1}}}", "apiGateway.throttle", "plugin"),
        ("provider: {httpApi: {throttle: {}}}", "httpApi.throttle", "plugin"),
        ("provider: {reservedConcurrency: 5}", "reservedConcurrency", "each function"),
        ("provider: {usagePlan: {}}", "provider.usagePlan", "provider.apiGateway"),
        ("provider: {apiGateway: {usagePlans: []}}", "usagePlans", "Did you mean usagePlan"),
        ("provider: {apiGateway: {usagePlan: {free: {quota: {}}}}}", "free", "`- free:`"),
        ("provider: {apiGateway: {usagePlan: [quota: {limit: 1}]}}", "quota", "plan's name"),
        ("provider: {apiGateway: {usagePlan: , quota: {limit: 1}}}", "quota", "under usagePlan"),
        ("usagePlan: {quota: {limit: 1}}", "usagePlan", "under provider.apiGateway"),
        (
            with_event("httpApi: GET /") + "provider: {apiGateway: {usagePlan: {quota: {}}}}",
            "usagePlan",
            "REST APIs",
        ),
        ("functions: {a: {reservedConcurency: 5}}", "Concurency", "mean reservedConcurrency"),
        ("functions: {a: {rateLimit: 5}}", "rateLimit", "reservedConcurrency"),
        (with_event("sqs: {arn: x, maxConcurrency: 5}"), "maxConcurrency", "maximumConcurrency"),
        (with_event("{sqs: arn:a, maximumConcurrency: 5}"), "[0].maximumConcurrency", "Indent"),
        (with_event("http: {method: get, path: a, throttling: {}}"), "throttling", "plugins"),
        (
            PLUGIN + with_event("http: {method: get, path: a, throttling: {}}"),
            "throttling",
            "custom.",
        ),
        (THROTTLED.replace(PLUGIN, "") + ROOT, "apiGatewayThrottling", "plugins"),
        (THROTTLED.replace("ling:", "le:") + ROOT, "apiGatewayThrottle", "Did you mean"),
        (THROTTLED.replace("8", "0") + ROOT, "maxRequestsPerSecond", "default"),
        (
            THROTTLED + with_event("http: {method: get, path: a, throttling: {burstLimit: 2}}"),
            "throttling.burstLimit",
            "maxConcurrentRequests",
        ),
    ],
)
def test_keys_that_do_nothing(text, key, advice):
    (remark,) = read(text).remarks.idle
    assert remark.key.endswith(key)
    assert advice in remark.message


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("service: ${env:NAME}\nfunctions: {a: {}}", "service"),
        ("functions: ${file(functions.yml)}", "functions"),
        ("functions: ['${file(a.yml)}', {b: {}}]", "functions[0]"),
        ("functions: {a: '${file(a.yml)}'}", "functions.a"),
        ("functions: {a: {name: '${sls:stage}-a'}}", "functions.a.name"),
        ("functions: {a: {events: '${file(e.yml)}'}}", "functions.a.events"),
        (
            "functions: {a: {reservedConcurrency: !If [Prod, 1, 2]}}",
            "functions.a.reservedConcurrency",
        ),
        ("functions: {'${sls:stage}-a': {}}", "functions.${sls:stage}-a"),
        ("provider: ${file(provider.yml)}", "provider"),
        (
            "provider: {apiGateway: {usagePlan: '${self:custom.plan}'}}",
            "provider.apiGateway.usagePlan",
        ),
        (PLUGIN + ROOT + "custom: ${file(custom.yml)}", "custom"),
        (THROTTLED + with_event("http: GET ${self:custom.base}/a"), "functions.a.events[0].http"),
    ],
)
def test_variables_that_hide_a_limit_or_a_name(text, key):
    assert [remark.key for remark in read(text).remarks.unresolved] == [key]


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        ROOT + "custom: ${file(custom.yml)}\nresources: ['${file(r.yml)}']",
        ROOT + "custom: {throttle: 5, rateLimit: 3}\nplugins: ${file(p.yml)}",
        ROOT + "provider: {apiGateway: {restApiId: !ImportValue shared}}",
        with_event("http: {method: get, path: '${self:custom.base}/a'}"),
        "frameworkVersion: ^2.3\nprovider: {usagePlan: {}}",
    ],
)
def test_what_does_not_bear_on_limits_is_passed_over(text):
    remarks = read(text).remarks
    assert (remarks.idle, remarks.unresolved) == (set(), set())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "functions:\n  a:\n    reservedConcurrency: 1:30",
            "line 4: functions.a.reservedConcurrency",
        ),
        ("functions:\n  a:\n    reservedConcurrency: yes", "should be a whole number"),
        (
            "functions:\n  a:\n    events:\n      http: GET /",
            "line 4: functions.a.events should be a list",
        ),
        (THROTTLED + with_event("http: {path: a}"), "should give a method and a path"),
        ("provider: {name: google}", "should be aws"),
        ("service: \uff53hop", "line 1: service should be a name in ASCII"),
    ],
)
def test_mistakes(text, cause):
    with pytest.raises(UsageError) as raised:
        read(text)
    assert cause in raised.value.message


@settings(max_examples=300)
@given(
    st.randoms(use_true_random=False),
    st.sampled_from(["", "x", "5", "[]", "[1]", "{a: 1}", "${x}"]),
)
def test_any_value_anywhere_is_read_or_refused_with_its_line(random, replacement):
    data = parent = parse(SAMPLE.encode(), True)
    while True:
        key = random.choice(list(parent.lines))
        if not isinstance(parent[key], dict | list) or random.random() < 0.2:
            break
        parent = parent[key]
    parent[key] = parse(replacement.encode(), True)
    try:
        outcome = read_service(YamlFile("file", data), "prod").stage
    except UsageError as error:
        outcome = error.message.partition(" line ")[0]
    assert outcome in ("prod", "file,")
