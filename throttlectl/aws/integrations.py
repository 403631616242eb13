"""Each method's function and authorizer. Stage variables and backends' URLs are dropped here."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from throttlectl.aws.apigateway_client import PAGE_SIZE, declare_gateway, rest_client
from throttlectl.aws.apis import Kind, Stage, editable_methods, v2_items
from throttlectl.aws.errors import AwsError, BadCredentials, Denied, Unreachable
from throttlectl.aws.session import Aws

declare_gateway("GET", "GetExport", "GetAuthorizers", on=("/restapis/*",))
declare_gateway("GET", "GetIntegrations", "GetAuthorizers", on=("/apis/*",), service="apigatewayv2")

_VARIABLE = re.compile(r"\$\{stageVariables\.(\w+)\}")
_FUNCTION = re.compile(
    r"arn:[a-z-]+:lambda:(?P<region>[a-z0-9-]+):(?P<account>\d{12}):function:"
    r"(?P<name>[\w.-]+)(?::[\w$.-]+)?(?=/|$)",
    re.ASCII,
)
_ANY = "x-amazon-apigateway-any-method"
_AUTHORIZER = "x-amazon-apigateway-authorizer"
_INTEGRATION = "x-amazon-apigateway-integration"


@dataclass(frozen=True)
class Integration:
    is_lambda: bool
    function: str | None = None
    """None for a Lambda integration means that the stage's variables name no function."""
    region: str | None = None
    account: str | None = None
    is_proxy: bool = False
    """Only with a proxy integration is the function's failure sure to reach the client as a 5xx."""
    is_draft: bool = False
    """From the API's editable definition, because the deployed one could not be read."""
    authorizer: "Integration | None" = None
    """A REST method's Lambda authorizer. A v2 route names its own by `authorizer_id`."""


def list_integrations(aws: Aws, stage: Stage) -> dict[str, Integration]:
    """By a REST method's name, or by a v2 route's `integration_id`."""
    if stage.api.kind is not Kind.REST:
        return {
            item["IntegrationId"]: _integration(
                item.get("IntegrationType", ""), item.get("IntegrationUri", ""), stage.variables
            )
            for item in v2_items(aws, "get_integrations", ApiId=stage.api.id)
        }
    try:
        if deployed := _deployed(aws, stage):
            return deployed
    except (Denied, BadCredentials, Unreachable):
        raise
    except AwsError:
        pass  # An export renders the whole API, so it can fail where a plain read does not.
    return _drafts(aws, stage)


def list_authorizers(aws: Aws, stage: Stage) -> dict[str, Integration]:
    """The API's Lambda authorizers by id, as they are being edited."""
    if stage.api.kind is Kind.REST:
        paginator = rest_client(aws).get_paginator("get_authorizers")
        pages = paginator.paginate(restApiId=stage.api.id, PaginationConfig={"PageSize": PAGE_SIZE})
        uris = {a["id"]: a.get("authorizerUri") for page in pages for a in page.get("items", ())}
    else:
        items = v2_items(aws, "get_authorizers", ApiId=stage.api.id)
        uris = {item["AuthorizerId"]: item.get("AuthorizerUri") for item in items}
    return _authorizers(uris, stage)


def _authorizers(uris: Mapping[str, str | None], stage: Stage) -> dict[str, Integration]:
    """Cognito and JWT authorizers have no URI, and no function."""
    return {name: _integration("AWS", uri, stage.variables) for name, uri in uris.items() if uri}


def _drafts(aws: Aws, stage: Stage) -> dict[str, Integration]:
    drafts, methods = {}, editable_methods(aws, stage.api)
    has_authorizers = any(method.get("authorizerId") for method in methods.values())
    authorizers = list_authorizers(aws, stage) if has_authorizers else {}
    for name, method in methods.items():
        if found := method.get("methodIntegration"):
            draft = _integration(found.get("type", ""), found.get("uri", ""), stage.variables)
            authorizer = authorizers.get(method.get("authorizerId", ""))
            drafts[name] = replace(draft, is_draft=True, authorizer=authorizer)
    return drafts


def _deployed(aws: Aws, stage: Stage) -> dict[str, Integration]:
    """Only an export shows the integrations that a REST stage serves."""
    export = rest_client(aws).get_export(
        restApiId=stage.api.id,
        stageName=stage.name,
        exportType="swagger",
        parameters={"extensions": "integrations,authorizers"},
        accepts="application/json",
    )
    document = json.load(export["body"])
    uris = {
        name: scheme.get(_AUTHORIZER, {}).get("authorizerUri")
        for name, scheme in document.get("securityDefinitions", {}).items()
    }
    authorizers, deployed = _authorizers(uris, stage), {}
    for path, verbs in document.get("paths", {}).items():
        for verb, operation in verbs.items():
            # Beside its verbs, a path may hold other members, such as a list of parameters.
            if isinstance(operation, dict) and (found := operation.get(_INTEGRATION)):
                method = "ANY" if verb == _ANY else verb.upper()
                own = _integration(found.get("type", ""), found.get("uri", ""), stage.variables)
                schemes = (name for needed in operation.get("security", ()) for name in needed)
                authorizer = next(filter(None, map(authorizers.get, schemes)), None)
                deployed[f"{method} {path}"] = replace(own, authorizer=authorizer)
    return deployed


def _integration(type_: str, uri: str, variables: Mapping[str, str]) -> Integration:
    if not (type_.upper().startswith("AWS") and ":lambda:" in uri):
        return Integration(is_lambda=False)
    match = _FUNCTION.search(_VARIABLE.sub(lambda named: variables.get(named[1], "?"), uri))
    if not match:
        return Integration(is_lambda=True)
    is_proxy = type_.upper() == "AWS_PROXY"
    return Integration(True, match["name"], match["region"], match["account"], is_proxy)
