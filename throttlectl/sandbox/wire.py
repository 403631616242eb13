"""HTTP requests to calls, and results to HTTP replies, by botocore's service models."""

import gzip
import json
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote
from xml.sax.saxutils import escape

from botocore.loaders import Loader
from botocore.model import OperationModel, ServiceModel

from throttlectl.sandbox.call import CONTAINER, CONTAINER_PATH, DEFAULT_REGION, AwsError, Call, Json

_SCOPE = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
_SERVICE_BY_SIGNING_NAME = {"monitoring": "cloudwatch", "tagging": "resourcegroupstaggingapi"}
# Only these spell members differently on the wire; skipping the rest keeps listings fast.
_RENAMING_SERVICES = {"apigateway", "apigatewayv2"}
# Sign-in calls have no signature to name their service, so their path does.
_UNSIGNED_SERVICES = {"/federation/credentials": "sso", "/token": "sso-oidc", "/v1/token": "signin"}
_REQUEST_ID = "00000000-0000-4000-8000-000000000000"
_loader = Loader()


@dataclass
class Request:
    method: str
    target: str
    """The path and query, still percent-encoded."""
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes


@dataclass
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes


@cache
def service_model(service: str) -> ServiceModel:
    return ServiceModel(_loader.load_service_model(service, "service-2"), service)


def operation_model(call: Call) -> OperationModel:
    return service_model(call.service).operation_model(call.operation)


def protocol(service: str) -> str:
    model = service_model(service)
    # CloudWatch offers several protocols, of which botocore picks JSON.
    return "json" if "json" in model.metadata.get("protocols", ()) else model.protocol


def parse(request: Request) -> Call:
    scope = _SCOPE.search(request.headers.get("authorization", ""))
    path, _, query = request.target.partition("?")
    if scope:
        access_key, region, signing_name = scope.groups()
    elif path == CONTAINER_PATH:
        token = request.headers.get("authorization", "")
        return Call(CONTAINER, "GetCredentials", {}, method="GET", path=path, token=token)
    else:
        access_key, region, signing_name = "", DEFAULT_REGION, _unsigned_service(path, request.body)
    service = _SERVICE_BY_SIGNING_NAME.get(signing_name, signing_name)
    if service == "apigateway" and path.startswith("/v2/"):
        service = "apigatewayv2"
    body = request.body
    if request.headers.get("content-encoding") == "gzip":
        body = gzip.decompress(body)

    params: Json
    if target := request.headers.get("x-amz-target"):
        operation, params = target.rpartition(".")[2], json.loads(body or b"{}")
    elif protocol(service) == "query":
        params = dict(parse_qsl(body.decode(), keep_blank_values=True))
        operation = params.pop("Action")
        params.pop("Version", None)
    else:
        operation, params = _parse_rest(service, request.method, path, query, body)
    headers = request.headers
    token = headers.get("x-amz-security-token") or headers.get("x-amz-sso_bearer_token", "")
    method = request.method
    return Call(service, operation, params, region, access_key, method, unquote(path), token=token)


def _unsigned_service(path: str, body: bytes) -> str:
    if path in _UNSIGNED_SERVICES:
        return _UNSIGNED_SERVICES[path]
    if b"Action=AssumeRoleWithWebIdentity" in body.split(b"&"):
        return "sts"
    raise AwsError("MissingAuthenticationToken", "Missing Authentication Token", 403)


def success(call: Call, result: Json) -> Reply:
    if call.service == CONTAINER:
        return _reply(200, "application/json", json.dumps(result))
    model = operation_model(call)
    if protocol(call.service) == "query":
        document = {f"{call.operation}Response": {f"{call.operation}Result": result}}
        return _reply(200, "text/xml", _xml(document))
    if payload := model.output_shape and model.output_shape.serialization.get("payload"):
        result = result[payload]
    elif call.service in _RENAMING_SERVICES:
        result = _rename(model.output_shape, result, to_wire=True)
    status = int(model.http.get("responseCode", 200))
    body = "" if status == 204 else json.dumps(result, default=datetime.timestamp)
    return _reply(status, "application/json", body)


def failure(service: str | None, error: AwsError) -> Reply:
    if service == CONTAINER:
        return _reply(error.status, "text/plain", error.message)
    fault = "Sender" if error.status < 500 else "Receiver"
    if service and protocol(service) == "query":
        detail = {"Type": fault, "Code": error.code, "Message": error.message}
        return _reply(error.status, "text/xml", _xml({"ErrorResponse": {"Error": detail}}))
    body = {"__type": error.code, "message": error.message, **error.members}
    reply = _reply(error.status, "application/json", json.dumps(body))
    reply.headers["x-amzn-ErrorType"] = error.code
    if service and "awsQueryCompatible" in service_model(service).metadata:
        reply.headers["x-amzn-query-error"] = f"{error.code};{fault}"
    return reply


def _reply(status: int, content_type: str, body: str) -> Reply:
    headers = {"Content-Type": content_type, "x-amzn-RequestId": _REQUEST_ID}
    return Reply(status, headers, body.encode())


def _xml(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{_xml(item)}</{name}>" for name, item in value.items())
    if isinstance(value, list):
        return "".join(f"<member>{_xml(item)}</member>" for item in value)
    return escape(str(value))


@dataclass
class _OperationPath:
    operation: OperationModel
    pattern: re.Pattern[str]
    labels: list[str]
    required_query: set[tuple[str, str]]


@cache
def _routes(service: str, method: str) -> list[_OperationPath]:
    """The service's routes for one verb, the most specific first."""
    model = service_model(service)
    routes = []
    for name in model.operation_names:
        operation = model.operation_model(name)
        if operation.http["method"] != method:
            continue
        path, _, query = operation.http["requestUri"].partition("?")
        pattern = re.sub(r"\{[^}]+\+\}", "(.+)", path.rstrip("/"))
        pattern = re.sub(r"\{[^}]+\}", "([^/]+)", pattern)
        labels = re.findall(r"\{([^}+]+)", path)
        required = set(parse_qsl(query, keep_blank_values=True))
        routes.append(_OperationPath(operation, re.compile(pattern + "/?"), labels, required))
    return sorted(routes, key=lambda route: (-len(route.required_query), len(route.labels)))


def _parse_rest(service: str, method: str, path: str, query: str, body: bytes) -> tuple[str, Json]:
    pairs = set(parse_qsl(query, keep_blank_values=True))
    for route in _routes(service, method):
        if (match := route.pattern.fullmatch(path)) and route.required_query <= pairs:
            break
    else:
        raise AwsError("UnknownOperationException", f"No operation at {method} {path}", 404)

    shape: Any = route.operation.input_shape
    if shape is None:
        return route.operation.name, {}
    params: Json = {}
    if body and "payload" in shape.serialization:
        params[shape.serialization["payload"]] = body
    elif body:
        params = _rename(shape, json.loads(body), to_wire=False)
    labels = zip(route.labels, match.groups(), strict=True)
    located = {
        "uri": {label: [unquote(text)] for label, text in labels},
        "querystring": parse_qs(query, keep_blank_values=True),
    }
    for name, member in shape.members.items():
        place = located.get(member.serialization.get("location"), {})
        if texts := place.get(member.serialization.get("name", name)):
            params[name] = _typed(member.type_name, texts)
    return route.operation.name, params


def _typed(type_name: str, texts: list[str]) -> Any:
    if type_name == "list":
        return texts
    if type_name in ("integer", "long"):
        return int(texts[0])
    return texts[0] == "true" if type_name == "boolean" else texts[0]


def _rename(shape: Any, value: Any, *, to_wire: bool) -> Any:
    """Translate between model names and wire names, leaving out what the model does not know."""
    if shape is None or value is None:
        return value
    if shape.type_name == "list":
        return [_rename(shape.member, item, to_wire=to_wire) for item in value]
    if shape.type_name == "map":
        return {key: _rename(shape.value, item, to_wire=to_wire) for key, item in value.items()}
    if shape.type_name != "structure" or shape.is_document_type:
        return value
    renamed = {}
    for name, member in shape.members.items():
        wire_name = member.serialization.get("name", name)
        old, new = (name, wire_name) if to_wire else (wire_name, name)
        if old in value:
            renamed[new] = _rename(member, value[old], to_wire=to_wire)
    return renamed
