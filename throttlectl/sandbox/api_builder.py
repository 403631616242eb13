"""Terse set-up of APIs, each with one stage. Every builder returns the API's id.

`methods` is a list of names, or maps each to the function behind it: "checkout", "checkout:live",
"${stageVariables.fn}" or None. `default` and `throttles` hold (rate, burst). `settings` holds
an entry's other fields under AWS's names, by method, with "*" for the default. `authorizers` maps
a method to the function that authorizes it.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from throttlectl.sandbox.call import DEFAULT_REGION, Json
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.server import Sandbox
from throttlectl.sandbox.services.access_logs import LogGroup, LogGroups, RepeatedLine
from throttlectl.sandbox.services.apigateway_stages import (
    AccountThrottle,
    RestApi,
    RestApis,
    fresh_entry,
    new_id,
)
from throttlectl.sandbox.services.apigatewayv2 import V2Api, V2Apis

Methods = Iterable[str] | Mapping[str, str | None]
Numbers = tuple[float, int]

JSON_LOG_FORMAT = json.dumps(
    {
        "requestId": "$context.requestId",
        "ip": "$context.identity.sourceIp",
        "httpMethod": "$context.httpMethod",
        "resourcePath": "$context.resourcePath",
        "status": "$context.status",
        "responseType": "$context.error.responseType",
        "apiKeyId": "$context.identity.apiKeyId",
        "integrationStatus": "$context.integration.integrationStatus",
    }
)


def rest_api(
    sandbox: Sandbox,
    name: str,
    methods: Methods = ("GET /",),
    stage: str = "prod",
    *,
    default: Numbers | None = None,
    throttles: Mapping[str, Numbers] | None = None,
    settings: Mapping[str, Json] | None = None,
    key_required: Iterable[str] = (),
    variables: Mapping[str, str] | None = None,
    log_group: str | None = None,
    log_format: str = JSON_LOG_FORMAT,
    more_stages: Iterable[str] = (),
    authorizers: Mapping[str, str] | None = None,
    web_acl: str | None = None,
    region: str = DEFAULT_REGION,
) -> str:
    """Create a REST API, deployed to `stage`.

    A name with no space in `throttles` or `settings` is a raw key, such as "reports/POST".
    `more_stages` get no settings. The log group is named, but not created.
    """
    api = RestApi({"id": new_id(), "name": name, "apiKeySource": "HEADER"}, {"/": {}})
    keyed = set(key_required)
    with sandbox.region(region) as held:
        for method, function in _functions(methods).items():
            verb, _, path = method.partition(" ")
            integration = {"type": "MOCK"}
            if function:
                uri = _invocation_uri(held, function)
                integration = {"type": "AWS_PROXY", "httpMethod": "POST", "uri": uri}
            api.resources.setdefault(path, {})[verb] = {
                "httpMethod": verb,
                "authorizationType": "NONE",
                "apiKeyRequired": method in keyed,
                "methodIntegration": integration,
            }
            if authorizer := (authorizers or {}).get(method):
                uri = _invocation_uri(held, authorizer)
                api.authorizers[authorizer] = {"id": authorizer, "authorizerUri": uri}
                custom = {"authorizationType": "CUSTOM", "authorizerId": authorizer}
                api.resources[path][verb] |= custom
        for each in (stage, *more_stages):
            api.deploy(each)
        config = api.stages[stage]
        entries = config["methodSettings"]
        fields = ("throttlingRateLimit", "throttlingBurstLimit")
        for method, block in _blocks(default, throttles, settings, fields).items():
            entries[rest_key(method)] = fresh_entry(held, entries) | block
        if web_acl:
            config["webAclArn"] = held.arn("wafv2", f"regional/webacl/{web_acl}/{new_id()}")
        if variables:
            config["variables"] = dict(variables)
        if log_group:
            destination = held.arn("logs", f"log-group:{log_group}")
            config["accessLogSettings"] = {"destinationArn": destination, "format": log_format}
        held.state(RestApis)[api.config["id"]] = api
    return str(api.config["id"])


def http_api(
    sandbox: Sandbox,
    name: str,
    methods: Methods = ("$default",),
    stage: str = "$default",
    *,
    default: Numbers | None = None,
    throttles: Mapping[str, Numbers] | None = None,
    settings: Mapping[str, Json] | None = None,
    key_required: Iterable[str] = (),
    variables: Mapping[str, str] | None = None,
    log_group: str | None = None,
    log_format: str = JSON_LOG_FORMAT,
    authorizers: Mapping[str, str] | None = None,
    managed: bool = False,
    protocol: str = "HTTP",
    region: str = DEFAULT_REGION,
) -> str:
    """Create an HTTP API. A throttle for a route not in `methods` stands for a deleted route's."""
    keyed = set(key_required)
    with sandbox.region(region) as held:
        id_ = str(held.call("apigatewayv2", "CreateApi", Name=name, ProtocolType=protocol)["ApiId"])
        api = held.state(V2Apis)[id_]
        for key, function in _functions(methods).items():
            route = {"RouteId": new_id(7), "RouteKey": key, "ApiKeyRequired": key in keyed}
            api.routes[key] = route | (_integrate(held, api, function) if function else {})
            if authorizer := (authorizers or {}).get(key):
                uri = _invocation_uri(held, authorizer)
                api.authorizers[authorizer] = {"AuthorizerId": authorizer, "AuthorizerUri": uri}
                api.routes[key] |= {"AuthorizationType": "CUSTOM", "AuthorizerId": authorizer}
        fields = ("ThrottlingRateLimit", "ThrottlingBurstLimit")
        blocks = _blocks(default, throttles, settings, fields)
        config = api.stages[stage] = {
            "StageName": stage,
            "DeploymentId": new_id(6),
            "AutoDeploy": True,
            "ApiGatewayManaged": managed,
            "StageVariables": dict(variables or {}),
            "DefaultRouteSettings": api.fresh_settings | blocks.pop("*", {}),
            "RouteSettings": {key: api.fresh_settings | block for key, block in blocks.items()},
        }
        if log_group:
            destination = held.arn("logs", f"log-group:{log_group}")
            config["AccessLogSettings"] = {"DestinationArn": destination, "Format": log_format}
    return id_


def websocket_api(
    sandbox: Sandbox,
    name: str,
    methods: Methods = ("$connect", "$disconnect", "$default"),
    stage: str = "prod",
    **options: Any,
) -> str:
    """Create a WebSocket API. The options are those of `http_api`."""
    return http_api(sandbox, name, methods, stage, protocol="WEBSOCKET", **options)


def set_account_throttle(
    sandbox: Sandbox, rate: float, burst: int, region: str = DEFAULT_REGION
) -> None:
    with sandbox.region(region) as held:
        account = held.state(AccountThrottle)
        account.rate, account.burst = float(rate), burst


def log_lines(
    sandbox: Sandbox, group: str, lines: Mapping[str, int], region: str = DEFAULT_REGION
) -> None:
    """Log each line so many times a minute, over the last five. The group is made if need be."""
    with sandbox.region(region) as held:
        runs = held.state(LogGroups).setdefault(group, LogGroup()).runs
        runs += [
            RepeatedLine(line, 5 * times, held.now() - 300, 300) for line, times in lines.items()
        ]


def rest_key(method: str) -> str:
    verb, _, path = method.partition(" ")
    if not path:
        return "*/*" if method == "*" else method
    return f"{path.replace('~', '~0').replace('/', '~1')}/{verb}"


def _functions(methods: Methods) -> Mapping[str, str | None]:
    return methods if isinstance(methods, Mapping) else dict.fromkeys(methods)


def _blocks(
    default: Numbers | None,
    throttles: Mapping[str, Numbers] | None,
    settings: Mapping[str, Json] | None,
    fields: tuple[str, str],
) -> dict[str, Json]:
    """The settings of each method that has any, with the default ("*") first."""
    blocks: dict[str, Json] = {"*": {}}
    numbers = {"*": default} if default else {}
    numbers.update(throttles or {})
    rate_field, burst_field = fields
    for method, (rate, burst) in numbers.items():
        blocks[method] = {rate_field: float(rate), burst_field: burst}
    for method, others in (settings or {}).items():
        blocks[method] = blocks.get(method, {}) | others
    return {method: block for method, block in blocks.items() if block}


def _invocation_uri(region: Region, function: str) -> str:
    arn = region.arn("lambda", f"function:{function}")
    return f"arn:aws:apigateway:{region.name}:lambda:path/2015-03-31/functions/{arn}/invocations"


def _integrate(region: Region, api: V2Api, function: str) -> Json:
    id_, is_http = new_id(7), api.config["ProtocolType"] == "HTTP"
    plain = region.arn("lambda", f"function:{function}")
    api.integrations[id_] = {
        "IntegrationId": id_,
        "IntegrationType": "AWS_PROXY",
        "IntegrationUri": plain if is_http else _invocation_uri(region, function),
    }
    return {"Target": f"integrations/{id_}"}
