"""REST APIs, deployments and stages. moto cannot remove a method's settings, copy the default
into a new entry, or say what a deployment serves."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from throttlectl.sandbox import wire
from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, mend_for, page, unsupported

_MOST_OPERATIONS = 80
_LEAVES = {
    "throttling/rateLimit": "throttlingRateLimit",
    "throttling/burstLimit": "throttlingBurstLimit",
    "metrics/enabled": "metricsEnabled",
    "logging/loglevel": "loggingLevel",
    "logging/dataTrace": "dataTraceEnabled",
    "caching/enabled": "cachingEnabled",
    "caching/ttlInSeconds": "cacheTtlInSeconds",
    "caching/dataEncrypted": "cacheDataEncrypted",
    "caching/requireAuthorizationForCacheControl": "requireAuthorizationForCacheControl",
    "caching/unauthorizedCacheControlHeaderStrategy": "unauthorizedCacheControlHeaderStrategy",
}
_FRESH_ENTRY = {
    "metricsEnabled": False,
    "dataTraceEnabled": False,
    "cachingEnabled": False,
    "cacheTtlInSeconds": 300,
    "cacheDataEncrypted": False,
    "requireAuthorizationForCacheControl": True,
    "unauthorizedCacheControlHeaderStrategy": "SUCCEED_WITH_RESPONSE_HEADER",
}


@dataclass
class AccountThrottle:
    rate: float = 10_000.0
    burst: int = 5_000

    def check(self, rate: float, burst: int, least: int) -> None:
        if not (least <= rate <= self.rate and least <= burst <= self.burst):
            raise bad_request("Throttling limits must be within the account's limits")


@dataclass
class RestApi:
    config: Json
    resources: dict[str, Json] = field(default_factory=dict)
    """Each path's methods, by verb: the editable definition."""
    deployments: dict[str, dict[str, Json]] = field(default_factory=dict)
    stages: dict[str, Json] = field(default_factory=dict)
    authorizers: dict[str, Json] = field(default_factory=dict)

    def deploy(self, stage: str | None) -> str:
        deployment = new_id(6)
        self.deployments[deployment] = deepcopy(self.resources)
        if stage:
            fresh = {"stageName": stage, "methodSettings": {}, "cacheClusterEnabled": False}
            self.stages.setdefault(stage, fresh)["deploymentId"] = deployment
        return deployment

    def resource_id(self, path: str) -> str:
        return f"r{list(self.resources).index(path):05}"


class RestApis(dict[str, RestApi]):
    """A region's REST APIs, by id."""


def new_id(length: int = 10) -> str:
    return f"a{uuid4().hex[: length - 1]}"


def bad_request(message: str) -> AwsError:
    return AwsError("BadRequestException", message)


def not_found(what: str) -> AwsError:
    return AwsError("NotFoundException", f"Invalid {what} identifier specified", 404)


def paged(items: Sequence[Any], call: Call) -> Json:
    size = min(call.params.get("limit") or 25, 500)
    found, more = page(items, call.params.get("position"), size, "position")
    return {"items": found, **more}


def fresh_entry(region: Region, settings: Json) -> Json:
    """What a method's entry starts as."""
    account = region.state(AccountThrottle)
    numbers = {"throttlingRateLimit": account.rate, "throttlingBurstLimit": account.burst}
    return dict(settings.get("*/*") or _FRESH_ENTRY | numbers)


@mend("apigateway", "GetAccount")
def get_account(call: Call, region: Region) -> Json:
    account = region.state(AccountThrottle)
    return {"throttleSettings": {"rateLimit": account.rate, "burstLimit": account.burst}}


@mend("apigateway", "GetRestApis")
def get_rest_apis(call: Call, region: Region) -> Json:
    return paged([api.config for api in region.state(RestApis).values()], call)


@mend("apigateway", "GetRestApi")
def get_rest_api(call: Call, region: Region) -> Json:
    return _api(call, region).config


@mend("apigateway", "DeleteRestApi")
def delete_rest_api(call: Call, region: Region) -> Json:
    del region.state(RestApis)[_api(call, region).config["id"]]
    return {}


@mend("apigateway", "GetResources")
def get_resources(call: Call, region: Region) -> Json:
    api, embeds = _api(call, region), "methods" in call.params.get("embed", [])
    items = []
    for path, methods in api.resources.items():
        item: Json = {"id": api.resource_id(path), "path": path}
        if methods:
            # Unless asked to embed the methods, AWS gives only their verbs.
            item["resourceMethods"] = dict(methods) if embeds else {verb: {} for verb in methods}
        items.append(item)
    return paged(items, call)


@mend("apigateway", "GetMethod")
def get_method(call: Call, region: Region) -> Json:
    api = _api(call, region)
    for path, methods in api.resources.items():
        verb = call.params["httpMethod"]
        if api.resource_id(path) == call.params["resourceId"] and verb in methods:
            return dict(methods[verb])
    raise not_found("Method")


@mend("apigateway", "GetIntegration")
def get_integration(call: Call, region: Region) -> Json:
    return dict(get_method(call, region)["methodIntegration"])


@mend("apigateway", "CreateDeployment")
def create_deployment(call: Call, region: Region) -> Json:
    return {"id": _api(call, region).deploy(call.params.get("stageName"))}


@mend("apigateway", "GetDeployment")
def get_deployment(call: Call, region: Region) -> Json:
    id_ = call.params["deploymentId"]
    if (resources := _api(call, region).deployments.get(id_)) is None:
        raise not_found("Deployment")
    # The reply's shape keeps only each method's authorization type and need for a key.
    summary = {path: methods for path, methods in resources.items() if methods}
    embeds = "apisummary" in call.params.get("embed", [])
    return {"id": id_} | ({"apiSummary": summary} if embeds else {})


@mend("apigateway", "GetStages")
def get_stages(call: Call, region: Region) -> Json:
    return {"item": list(_api(call, region).stages.values())}


@mend("apigateway", "GetStage")
def get_stage(call: Call, region: Region) -> Json:
    if stage := _api(call, region).stages.get(call.params["stageName"]):
        return stage
    raise not_found("stage")


@mend("apigateway", "DeleteStage")
def delete_stage(call: Call, region: Region) -> Json:
    del _api(call, region).stages[get_stage(call, region)["stageName"]]
    return {}


@mend("apigateway", "UpdateStage")
def update_stage(call: Call, region: Region) -> Json:
    stage, operations = get_stage(call, region), call.params.get("patchOperations", [])
    if len(operations) > _MOST_OPERATIONS:
        raise bad_request(f"At most {_MOST_OPERATIONS} patch operations are allowed")
    settings = deepcopy(stage["methodSettings"])
    for operation in operations:
        _patch(region, settings, operation)
    stage["methodSettings"] = settings
    return stage


def _patch(region: Region, settings: Json, operation: Json) -> None:
    path = operation["path"]
    match = re.fullmatch(rf"/([^/].*/(?:[A-Z]+|\*))(?:/({'|'.join(_LEAVES)}))?", path)
    if not match or operation["op"] != ("replace" if match[2] else "remove"):
        raise bad_request(f"Invalid method setting path: {path}. Must be one of: {list(_LEAVES)}")
    key, leaf = match.groups()
    if not leaf:
        if settings.pop(key, None) is None:
            raise bad_request(
                f"Cannot remove method setting {key} because there is no method setting for "
                "this method "
            )
        return
    entry = settings.setdefault(key, fresh_entry(region, settings))
    name, text = _LEAVES[leaf], operation["value"]
    kind = float if name == "throttlingRateLimit" else type(entry.get(name, ""))
    try:
        entry[name] = text.lower() == "true" if kind is bool else kind(text)
    except ValueError:
        raise bad_request(f"Invalid value {text} for {path}") from None
    if leaf.startswith("throttling/"):
        rate, burst = (entry[name], 0) if leaf.endswith("rateLimit") else (0, entry[name])
        region.state(AccountThrottle).check(rate, burst, least=-1)


def _api(call: Call, region: Region) -> RestApi:
    if api := region.state(RestApis).get(call.params["restApiId"]):
        return api
    raise not_found("API")


def _refuse_the_rest() -> None:
    """moto does not hold these APIs, so its answers about them would mislead."""
    model = wire.service_model("apigateway")
    for name in model.operation_names:
        is_ours = model.operation_model(name).http["requestUri"].startswith("/restapis")
        if is_ours and mend_for(Call("apigateway", name, {})) is None:
            mend("apigateway", name)(unsupported)


_refuse_the_rest()
