"""moto, called in process as a WSGI application. Its state is global to the process."""

import sys
from functools import cache
from typing import Any
from urllib.parse import urlencode

from botocore.awsrequest import HeadersDict
from botocore.parsers import create_parser
from botocore.serialize import create_serializer

from throttlectl.sandbox import wire
from throttlectl.sandbox.call import ACCOUNT, AwsError, Call, Json


@cache
def _dispatcher() -> Any:
    # moto is slow to import, and many runs need only mended operations.
    from moto.core.config import default_user_config
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

    default_user_config["lambda"] = {"use_docker": False}
    default_user_config["batch"] = {"use_docker": False}
    return DomainDispatcherApplication(create_backend_app)


def _environ(request: wire.Request) -> Any:
    from werkzeug.test import EnvironBuilder

    return EnvironBuilder(
        request.target,
        base_url=f"http://{request.headers.get('host', '127.0.0.1')}",
        method=request.method,
        # Naming the account spares moto a slow look-up of the access key in IAM.
        headers=[*request.headers.items(), ("x-moto-account-id", ACCOUNT)],
        data=request.body,
    ).get_environ()


def load(request: wire.Request) -> None:
    """Import the request's service, which can take a second, without running the request."""
    _dispatcher().get_application(_environ(request))


def send(request: wire.Request) -> wire.Reply:
    from werkzeug.test import run_wsgi_app

    chunks, status, headers = run_wsgi_app(_dispatcher(), _environ(request), buffered=True)
    kept = {name: value for name, value in headers if name.lower() != "content-length"}
    return wire.Reply(int(status.split()[0]), kept, b"".join(chunks))


def ask(call: Call) -> Json:
    """moto's answer to a call, as boto3 would return it. Its refusal is raised as AwsError."""
    protocol = wire.protocol(call.service)
    reply = send(_request(call, protocol))
    response = {
        "status_code": reply.status,
        "headers": HeadersDict(reply.headers),
        "body": reply.body,
    }
    shape: Any = wire.operation_model(call).output_shape
    result: Json = create_parser(protocol).parse(response, shape)
    if reply.status >= 300:
        error = result["Error"]
        # SQS and CloudWatch have two names for an error; boto3 picks its exception by this one.
        members = {"__type": error.get("QueryErrorCode") or error["Code"]}
        raise AwsError(error["Code"], error["Message"], reply.status, **members)
    result.pop("ResponseMetadata", None)
    return result


def reset() -> None:
    if backends := sys.modules.get("moto.core.base_backend"):
        from moto.core.model_instances import reset_model_data

        backends.BackendDict.reset()
        reset_model_data()


def _request(call: Call, protocol: str) -> wire.Request:
    serializer = create_serializer(protocol, include_validation=False)
    parts = serializer.serialize_to_request(call.params, wire.operation_model(call))
    body = parts["body"]
    if isinstance(body, dict):
        body = urlencode(body).encode()
    target = parts["url_path"]
    if query := urlencode(parts["query_string"], doseq=True):
        target += ("&" if "?" in target else "?") + query
    headers = {name.lower(): value for name, value in parts["headers"].items()}
    scope = f"20000101/{call.region}/{wire.service_model(call.service).signing_name}"
    headers["authorization"] = f"AWS4-HMAC-SHA256 Credential=sandbox/{scope}/aws4_request, "
    return wire.Request(parts["method"], target, headers, body)
