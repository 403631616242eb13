"""API Gateway's APIs, stages and methods, in one shape for REST, HTTP and WebSocket."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from throttlectl.aws.apigateway_client import (
    PAGE_SIZE,
    declare_gateway,
    rest_client,
    v2_client,
)
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws
from throttlectl.common.parallel import spawn

declare_gateway("GET", "GetAccount", on=("/account",))
declare_gateway(
    "GET",
    *("GetRestApis", "GetRestApi", "GetStages", "GetStage", "GetDeployment"),
    on=("/restapis", "/restapis/*"),
)
declare_gateway("GET", "GetResources", on=("/restapis/*",), own_rate=Rate("GetResources", 2.5, 5))
declare_gateway(
    "GET",
    *("GetApis", "GetApi", "GetStages", "GetStage", "GetRoutes"),
    on=("/apis", "/apis/*"),
    service="apigatewayv2",
)

DEFAULT_KEY = "*/*"
"""The key of a REST stage's default. It stands for a v2 stage's default block too."""
UNSET = -1
"""REST's way to say that an entry has no rate, or no burst. v2 leaves the field out."""

Options = dict[str, bool | int | str]


class Kind(StrEnum):
    REST = "REST"
    HTTP = "HTTP"
    WEBSOCKET = "WebSocket"


@dataclass(frozen=True)
class Throttle:
    rate: float
    burst: int

    @property
    def blocks_everything(self) -> bool:
        return self.rate == 0 and self.burst == 0

    @property
    def is_shut(self) -> bool:
        """A bucket that holds nothing, or never refills, is as shut as one at 0 and 0."""
        return 0 in (self.rate, self.burst)

    @property
    def as_options(self) -> dict[str, object]:
        """--rate and --burst, for a suggested command."""
        return {"rate": f"{self.rate:.15g}", "burst": self.burst}

    def or_else(self, fallback: "Throttle") -> "Throttle":
        """With each UNSET number taken from `fallback`."""
        return Throttle(
            fallback.rate if self.rate < 0 else self.rate,
            fallback.burst if self.burst < 0 else self.burst,
        )

    def capped_by(self, other: "Throttle") -> "Throttle":
        return Throttle(min(self.rate, other.rate), min(self.burst, other.burst))

    def __str__(self) -> str:
        rate, burst = ("not set" if n < 0 else f"{n:,.10g}" for n in (self.rate, self.burst))
        return f"rate {rate}, burst {burst}"


NO_THROTTLE = Throttle(UNSET, UNSET)


@dataclass(frozen=True)
class Api:
    id: str
    name: str
    kind: Kind
    has_namesake: bool = field(default=False, compare=False)
    """Another API has, or may have, the same name. Two such REST APIs share their metrics."""

    @property
    def handle(self) -> str:
        """What names this API, and no other, on a command line."""
        return self.id if self.has_namesake else self.name


@dataclass(frozen=True)
class Entry:
    """A stage's settings for one method or route, or its default."""

    key: str
    """The method or route as AWS spells it, or DEFAULT_KEY."""
    throttle: Throttle
    """Either number may be UNSET."""
    options: Options
    """The other settings (caching, logging, metrics), under AWS's names."""


@dataclass(frozen=True)
class AccessLog:
    destination_arn: str
    format: str

    @property
    def log_group(self) -> str | None:
        """None if the log goes to Firehose."""
        return self.destination_arn.partition(":log-group:")[2].removesuffix(":*") or None


@dataclass(frozen=True)
class Stage:
    api: Api
    name: str
    deployment_id: str | None
    entries: Mapping[str, Entry]
    """By key, the default (DEFAULT_KEY) included."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Stage variables may hold secrets: never show or store them."""
    access_log: AccessLog | None = None
    managed: bool = False
    """Made by quick create, and documented as not modifiable."""
    web_acl_arn: str | None = None
    """Only a REST stage can have one."""

    @property
    def web_acl(self) -> str | None:
        """The ACL's name. WAF Classic's ARN holds only an id."""
        return self.web_acl_arn and self.web_acl_arn.rpartition("webacl/")[2].partition("/")[0]

    @property
    def default(self) -> Entry | None:
        return self.entries.get(DEFAULT_KEY)

    def __str__(self) -> str:
        return f"{self.api.handle}:{self.name}"


@dataclass(frozen=True)
class Method:
    """A REST method or a v2 route."""

    name: str
    """Such as "POST /reports", "ANY /{proxy+}", "$default" or "sendMessage"."""
    key_required: bool = False
    integration_id: str | None = None
    """v2 only."""
    authorizer_id: str | None = None
    """v2 only, and only for a Lambda authorizer."""


def get_account_throttle(aws: Aws) -> Throttle:
    settings = rest_client(aws).get_account()["throttleSettings"]
    return Throttle(settings["rateLimit"], settings["burstLimit"])


def list_apis(aws: Aws) -> list[Api]:
    """The REST, HTTP and WebSocket APIs, sorted by name."""
    reading_v2 = spawn(list_v2_apis, aws)
    return marking_namesakes(list_rest_apis(aws) + reading_v2.result())


def list_rest_apis(aws: Aws) -> list[Api]:
    paginator = rest_client(aws).get_paginator("get_rest_apis")
    pages = paginator.paginate(PaginationConfig={"PageSize": PAGE_SIZE})
    return [_rest_api(item) for page in pages for item in page.get("items", [])]


def list_v2_apis(aws: Aws) -> list[Api]:
    return [_v2_api(item) for item in v2_items(aws, "get_apis")]


def marking_namesakes(apis: list[Api]) -> list[Api]:
    """Sort the APIs, and mark each one whose name is also another API's name or id."""
    uses: Counter[str] = Counter()
    for api in apis:
        uses.update({api.name, api.id})
    marked = [replace(api, has_namesake=uses[api.name] > 1) for api in apis]
    return sorted(marked, key=lambda api: (api.name, api.id))


def get_rest_api(aws: Aws, api_id: str) -> Api:
    return _rest_api(rest_client(aws).get_rest_api(restApiId=api_id))


def get_v2_api(aws: Aws, api_id: str) -> Api:
    return _v2_api(v2_client(aws).get_api(ApiId=api_id))


def list_stages(aws: Aws, api: Api) -> list[Stage]:
    if api.kind is Kind.REST:
        items = rest_client(aws).get_stages(restApiId=api.id).get("item", [])
        stages = [_rest_stage(api, item) for item in items]
    else:
        stages = [_v2_stage(api, item) for item in v2_items(aws, "get_stages", ApiId=api.id)]
    return sorted(stages, key=lambda stage: stage.name)


def get_stage(aws: Aws, api: Api, name: str) -> Stage:
    if api.kind is Kind.REST:
        return _rest_stage(api, rest_client(aws).get_stage(restApiId=api.id, stageName=name))
    return _v2_stage(api, v2_client(aws).get_stage(ApiId=api.id, StageName=name))


def list_methods(aws: Aws, api: Api, deployment_id: str | None) -> list[Method]:
    """REST: what that deployment serves. v2: the API's routes, whatever the deployment."""
    if api.kind is not Kind.REST:
        return [
            Method(
                route["RouteKey"],
                route.get("ApiKeyRequired", False),
                route.get("Target", "").partition("integrations/")[2] or None,
                route.get("AuthorizerId") if route.get("AuthorizationType") == "CUSTOM" else None,
            )
            for route in v2_items(aws, "get_routes", ApiId=api.id)
        ]
    if not deployment_id:
        return []
    deployment = rest_client(aws).get_deployment(
        restApiId=api.id, deploymentId=deployment_id, embed=["apisummary"]
    )
    methods: Mapping[str, Mapping[str, Any]] = {
        f"{verb} {path}": snapshot
        for path, verbs in deployment.get("apiSummary", {}).items()
        for verb, snapshot in verbs.items()
    }
    if not methods:
        # Every deployment has a method, so a missing summary does not mean that nothing is served.
        methods = editable_methods(aws, api)
    return [Method(name, method.get("apiKeyRequired", False)) for name, method in methods.items()]


def editable_methods(aws: Aws, api: Api) -> Mapping[str, Mapping[str, Any]]:
    """A REST API's methods by name, as they are being edited: a stage may serve older ones."""
    paginator = rest_client(aws).get_paginator("get_resources")
    pages = paginator.paginate(
        restApiId=api.id, embed=["methods"], PaginationConfig={"PageSize": PAGE_SIZE}
    )
    return {
        f"{verb} {resource['path']}": method
        for page in pages
        for resource in page.get("items", ())
        for verb, method in resource.get("resourceMethods", {}).items()
    }


def v2_items(aws: Aws, operation: str, **parameters: str) -> Iterable[Mapping[str, Any]]:
    paginator = aws.client("apigatewayv2").get_paginator(operation)
    pages = paginator.paginate(**parameters, PaginationConfig={"PageSize": PAGE_SIZE})
    return (item for page in pages for item in page.get("Items", []))


def _rest_api(item: Mapping[str, Any]) -> Api:
    name = item.get("name") or item["id"]
    return Api(item["id"], name, Kind.REST)


def _v2_api(item: Mapping[str, Any]) -> Api:
    kind = Kind.HTTP if item["ProtocolType"] == "HTTP" else Kind.WEBSOCKET
    return Api(item["ApiId"], item["Name"], kind)


def _rest_stage(api: Api, item: Mapping[str, Any]) -> Stage:
    log = item.get("accessLogSettings") or {}
    return Stage(
        api,
        item["stageName"],
        item.get("deploymentId"),
        {
            key: _entry(key, settings, "throttlingRateLimit", "throttlingBurstLimit")
            for key, settings in item.get("methodSettings", {}).items()
        },
        item.get("variables", {}),
        _access_log(log.get("destinationArn"), log.get("format")),
        web_acl_arn=item.get("webAclArn") or None,
    )


def _v2_stage(api: Api, item: Mapping[str, Any]) -> Stage:
    log = item.get("AccessLogSettings") or {}
    blocks = {DEFAULT_KEY: item.get("DefaultRouteSettings", {}), **item.get("RouteSettings", {})}
    # An HTTP API refuses these, so they must never be sent back to it.
    dropped = ("LoggingLevel", "DataTraceEnabled") if api.kind is Kind.HTTP else ()
    return Stage(
        api,
        item["StageName"],
        item.get("DeploymentId"),
        {
            key: _entry(key, settings, "ThrottlingRateLimit", "ThrottlingBurstLimit", *dropped)
            for key, settings in blocks.items()
        },
        item.get("StageVariables", {}),
        _access_log(log.get("DestinationArn"), log.get("Format")),
        item.get("ApiGatewayManaged", False),
    )


def _entry(key: str, settings: Mapping[str, Any], rate: str, burst: str, *dropped: str) -> Entry:
    options = {k: v for k, v in settings.items() if k not in (rate, burst, *dropped)}
    return Entry(key, Throttle(settings.get(rate, UNSET), settings.get(burst, UNSET)), options)


def _access_log(destination: str | None, format_: str | None) -> AccessLog | None:
    return AccessLog(destination, format_ or "") if destination else None
