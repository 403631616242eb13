"""HTTP and WebSocket APIs. moto can neither update a stage nor delete a route's settings."""

from dataclasses import dataclass, field

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page, unsupported
from throttlectl.sandbox.services.apigateway_stages import (
    AccountThrottle,
    bad_request,
    new_id,
    not_found,
)


@dataclass
class V2Api:
    config: Json
    routes: dict[str, Json] = field(default_factory=dict)
    """By route key."""
    integrations: dict[str, Json] = field(default_factory=dict)
    stages: dict[str, Json] = field(default_factory=dict)
    authorizers: dict[str, Json] = field(default_factory=dict)

    @property
    def fresh_settings(self) -> Json:
        """A new route's settings take nothing from the default."""
        if self.config["ProtocolType"] == "HTTP":
            return {"DetailedMetricsEnabled": False}
        return {"DetailedMetricsEnabled": False, "DataTraceEnabled": False, "LoggingLevel": "OFF"}


class V2Apis(dict[str, V2Api]):
    """A region's HTTP and WebSocket APIs, by id."""


mend("apigatewayv2", "*")(unsupported)


@mend("apigatewayv2", "CreateApi")
def create_api(call: Call, region: Region) -> Json:
    selection = {"ApiKeySelectionExpression": "$request.header.x-api-key"}
    config: Json = {"ApiId": new_id()} | selection | call.params
    region.state(V2Apis)[config["ApiId"]] = V2Api(config)
    return config


@mend("apigatewayv2", "GetApis")
def get_apis(call: Call, region: Region) -> Json:
    return _listing(call, [api.config for api in region.state(V2Apis).values()])


@mend("apigatewayv2", "GetApi")
def get_api(call: Call, region: Region) -> Json:
    return _api(call, region).config


@mend("apigatewayv2", "DeleteApi")
def delete_api(call: Call, region: Region) -> Json:
    del region.state(V2Apis)[_api(call, region).config["ApiId"]]
    return {}


@mend("apigatewayv2", "GetRoutes")
def get_routes(call: Call, region: Region) -> Json:
    return _listing(call, list(_api(call, region).routes.values()))


@mend("apigatewayv2", "GetAuthorizers")
def get_authorizers(call: Call, region: Region) -> Json:
    return _listing(call, list(_api(call, region).authorizers.values()))


@mend("apigatewayv2", "DeleteRoute")
def delete_route(call: Call, region: Region) -> Json:
    """The route's settings stay behind in every stage, as on AWS."""
    routes = _api(call, region).routes
    for key, route in routes.items():
        if route["RouteId"] == call.params["RouteId"]:
            del routes[key]
            return {}
    raise not_found("Route")


@mend("apigatewayv2", "GetIntegrations")
def get_integrations(call: Call, region: Region) -> Json:
    return _listing(call, list(_api(call, region).integrations.values()))


@mend("apigatewayv2", "GetIntegration")
def get_integration(call: Call, region: Region) -> Json:
    if integration := _api(call, region).integrations.get(call.params["IntegrationId"]):
        return integration
    raise not_found("Integration")


@mend("apigatewayv2", "GetStages")
def get_stages(call: Call, region: Region) -> Json:
    return _listing(call, list(_api(call, region).stages.values()))


@mend("apigatewayv2", "GetStage")
def get_stage(call: Call, region: Region) -> Json:
    if stage := _api(call, region).stages.get(call.params["StageName"]):
        return stage
    raise not_found("stage")


@mend("apigatewayv2", "DeleteStage")
def delete_stage(call: Call, region: Region) -> Json:
    del _api(call, region).stages[get_stage(call, region)["StageName"]]
    return {}


@mend("apigatewayv2", "UpdateStage")
def update_stage(call: Call, region: Region) -> Json:
    """AWS merges an update at every level, so nothing can be unset this way."""
    api, stage = _api(call, region), get_stage(call, region)
    default = call.params.get("DefaultRouteSettings", {})
    routes = call.params.get("RouteSettings", {})
    for key in [*routes, *stage["RouteSettings"]]:
        if key not in api.routes:
            message = f"Unable to find Route by key {key} within the provided RouteSettings"
            raise AwsError("NotFoundException", message, 404)
    for block in (default, *routes.values()):
        numbers = block.get("ThrottlingRateLimit", 0), block.get("ThrottlingBurstLimit", 0)
        region.state(AccountThrottle).check(*numbers, least=0)
        if block.keys() - {"ThrottlingRateLimit", "ThrottlingBurstLimit", *api.fresh_settings}:
            raise bad_request("Execution logs are not supported on protocolType HTTP")
    stage["DefaultRouteSettings"] |= default
    for key, block in routes.items():
        if block:
            stage["RouteSettings"].setdefault(key, api.fresh_settings).update(block)
    return stage


@mend("apigatewayv2", "DeleteRouteSettings")
def delete_route_settings(call: Call, region: Region) -> Json:
    if get_stage(call, region)["RouteSettings"].pop(call.params["RouteKey"], None) is None:
        raise not_found("route settings")
    return {}


def _api(call: Call, region: Region) -> V2Api:
    if api := region.state(V2Apis).get(call.params["ApiId"]):
        return api
    raise not_found("API")


def _listing(call: Call, items: list[Json]) -> Json:
    size = min(int(call.params.get("MaxResults", 25)), 500)
    found, token = page(items, call.params.get("NextToken"), size, "NextToken")
    return {"Items": found, **token}
