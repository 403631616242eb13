"""`tenant` and `shed` steer the example handler while it runs in a process of its own."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.tenants.tables import WINDOW, CommonTable
from throttlectl.guard.refusals import REMEMBER_SECONDS

EXAMPLES = Path(__file__).parents[2] / "examples"
SERVE = """
import contextlib, json, sys
from handler import handler
for line in sys.stdin:
    with contextlib.redirect_stdout(sys.stderr):
        reply = handler(json.loads(line), None)
    print(reply["statusCode"], flush=True)
"""


@pytest.fixture
def start(cli, sandbox):
    CommonTable(sandbox)
    running = []

    def start_handler(algorithm="fixed_window", limit=2):
        settings = {
            "GUARD_TABLE": "limits",
            "GUARD_LIMIT": str(limit),
            "GUARD_WINDOW_SECONDS": str(WINDOW),
            "GUARD_ALGORITHM": algorithm,
            "GUARD_TIMEOUT_SECONDS": "30",
            "PYTHONPATH": str(EXAMPLES),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [sys.executable, "-c", SERVE], env=cli.environment | settings, **pipes
        )
        running.append(process)

        def request(route="POST /reports", tenant="acme"):
            context = {"authorizer": {"tenantId": tenant}}
            event = {"routeKey": route, "requestContext": context}
            print(json.dumps(event), file=process.stdin, flush=True)
            return int(process.stdout.readline())

        return request

    yield start_handler
    for process in running:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("algorithm", ["fixed_window", "token_bucket"])
def test_tenant_steers_a_running_handler(cli, start, algorithm):
    request = start(algorithm)
    assert [request() for _ in range(3)] == [200, 200, 429]
    (row,) = cli("tenant show acme --table limits -o json").json
    assert (row["used"], row["limit"], row["state"]) == (2, 2, "at limit")
    cli("tenant grant acme 1 --table limits -y")
    time.sleep(REMEMBER_SECONDS)
    assert [request() for _ in range(2)] == [200, 429]
    cli("tenant reset acme --table limits -y")
    cli("tenant block acme --table limits --for 1h -y")
    time.sleep(REMEMBER_SECONDS)
    assert [request(), request(tenant="globex")] == [429, 200]
    cli("undo -y")
    time.sleep(REMEMBER_SECONDS)
    assert [request() for _ in range(3)] == [200, 200, 429]


def test_shed_steers_a_running_handler(cli, start):
    request = start(limit=1000)

    def becomes(status):
        deadline = time.monotonic() + 30
        while request() != status:
            assert time.monotonic() < deadline
            time.sleep(0.25)

    assert request() == 200
    cli("shed set --table limits --share 100% -y")
    becomes(503)
    assert request("POST /payments") == 200
    assert cli("shed show --table limits -o json").json["shedding"]
    cli("shed off --table limits -y")
    becomes(200)
