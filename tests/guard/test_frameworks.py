"""The Powertools and FastAPI examples, called as API Gateway calls them."""

import asyncio
import json
import runpy
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from throttlectl.guard import Limiter, rows

EXAMPLES = Path(__file__).parents[2] / "examples"
EVENT = {
    "httpMethod": "POST",
    "resource": "/reports",
    "path": "/reports",
    "headers": {},
    "requestContext": {"stage": "prod", "authorizer": {"tenantId": "acme", "userId": "ann"}},
}


@pytest.fixture(params=["powertools_handler.py", "fastapi_app.py"])
def post(request, table, aws_environment, monkeypatch, clock):
    monkeypatch.setenv("GUARD_TABLE", table.name)
    monkeypatch.setenv("GUARD_TIMEOUT_SECONDS", "30")
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    monkeypatch.setattr("throttlectl.guard.Limiter", partial(Limiter, clock=clock))

    def send():
        reply = handler(EVENT, None)
        headers = reply.get("headers") or {
            name: value for name, (value,) in reply["multiValueHeaders"].items()
        }
        lowered = {name.lower(): value for name, value in headers.items()}
        return reply["statusCode"], lowered, reply["body"]

    # Mangum runs the application on the thread's current loop.
    with closing(asyncio.new_event_loop()) as loop:
        asyncio.set_event_loop(loop)
        handler = runpy.run_path(str(EXAMPLES / request.param))["handler"]
        yield send
        asyncio.set_event_loop(None)


def test_a_tenant_over_its_limit_gets_a_real_429(post, table, clock):
    table.change(rows.window_key("acme", "reports:create", int(clock())), "ADD used :n", 59)
    status, headers, body = post()
    assert (status, headers["ratelimit-remaining"]) == (200, "0")
    assert json.loads(body) == {"done": "reports:create"}
    status, headers, body = post()
    assert (status, headers["retry-after"]) == (429, "3600")
    assert headers["content-type"] == "application/problem+json"
    assert json.loads(body)["title"] == "Too Many Requests"


def test_a_shed_request_gets_a_real_503(post, table):
    table.put(rows.ShedPolicy(forced_share=1).to_item())
    status, headers, body = post()
    assert status == json.loads(body)["status"] == 503
    assert 5 <= int(headers["retry-after"]) <= 15
