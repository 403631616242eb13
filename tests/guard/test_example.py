"""The example handler, its template, and the package that goes to Lambda."""

import ast
import importlib.util
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import cfnlint.api
import pytest

from throttlectl.guard import rows

ROOT = Path(__file__).parents[2]
TEN_YEARS = str(10 * 365 * 86_400)  # No window ends, and no token is earned, during a test.
BOTO3 = ["boto3", "botocore", "dateutil", "jmespath", "s3transfer", "six", "urllib3"]

# Waits for a line on stdin, so that processes can be started together.
INVOKE = """
import json, sys
from handler import handler
print("ready", flush=True)
event = json.loads(input())
print(json.dumps([handler(event, None)["statusCode"] for _ in range(int(sys.argv[1]))]))
"""


def event(route="POST /reports", tenant="acme"):
    method, resource = route.split()
    context = {"authorizer": {"tenantId": tenant, "userId": "ann"}}
    return {"httpMethod": method, "resource": resource, "requestContext": context}


@pytest.fixture
def settings(table):
    return {
        "GUARD_TABLE": table.name,
        "GUARD_LIMIT": "2",
        "GUARD_WINDOW_SECONDS": TEN_YEARS,
        "GUARD_TIMEOUT_SECONDS": "30",
    }


@pytest.fixture
def handler(settings, aws_environment, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    return runpy.run_path(str(ROOT / "examples/handler.py"))["handler"]


def run_together(environment, processes, requests, *flags):
    command = [sys.executable, *flags, "-c", INVOKE, str(requests)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    running = [subprocess.Popen(command, env=environment, **pipes) for _ in range(processes)]
    try:
        assert [process.stdout.readline() for process in running] == ["ready\n"] * processes
        for process in running:
            print(json.dumps(event()), file=process.stdin, flush=True)
        outputs = [process.communicate(timeout=120)[0] for process in running]
    finally:
        for process in running:
            process.kill()
    return [status for output in outputs for status in json.loads(output.splitlines()[-1])]


def test_rest_and_http_apis_share_a_limit(handler, capsys):
    context = {"authorizer": {"lambda": {"tenantId": "acme"}}}
    http_event = {"routeKey": "POST /reports", "requestContext": context}
    replies = [handler(each, None) for each in (event(), http_event, event())]
    assert [reply["statusCode"] for reply in replies] == [200, 200, 429]
    assert replies[0]["headers"]["RateLimit-Remaining"] == "1"
    assert json.loads(capsys.readouterr().out)["tenant"] == "acme"
    assert handler(event(tenant=None), None)["statusCode"] == 401
    assert handler(event("GET /nothing"), None)["statusCode"] == 404


def test_a_shed_request_does_not_use_up_the_limit(handler, table):
    table.put(rows.ShedPolicy(forced_share=1).to_item())
    assert handler(event(), None)["statusCode"] == 503
    assert handler(event("POST /payments"), None)["statusCode"] == 200
    counted = filter(None, map(rows.parse_window, table.client.scan(TableName="guard")["Items"]))
    assert [row.operation for row in counted] == ["payments:create"]


@pytest.mark.parametrize("algorithm", ["fixed_window", "token_bucket"])
def test_concurrent_processes_admit_exactly_the_limit(settings, aws_environment, algorithm):
    own = {"GUARD_LIMIT": "50", "GUARD_ALGORITHM": algorithm, "PYTHONPATH": str(ROOT / "examples")}
    statuses = run_together(aws_environment | settings | own, processes=4, requests=20)
    assert sorted(statuses) == [200] * 50 + [429] * 30


def test_the_documented_package_runs_with_only_boto3(settings, aws_environment, tmp_path):
    manual = (ROOT / "docs/guard.md").read_text()
    (recipe,) = re.findall(r"```sh\n(mkdir -p package.*?)```", manual, re.DOTALL)
    runtime = tmp_path / "runtime"
    runtime.mkdir()
    for name in ("throttlectl", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in BOTO3:
        origin = Path(importlib.util.find_spec(name).origin)
        source = origin.parent if origin.name == "__init__.py" else origin
        (runtime / source.name).symlink_to(source)
    subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, check=True)

    environment = aws_environment | settings | {"PYTHONPATH": f"{tmp_path}/package:{runtime}"}
    # -S hides every installed package, and -P the working folder.
    assert run_together(environment, 1, 3, "-S", "-P") == [200, 200, 429]


def test_the_guard_imports_only_the_standard_library_and_boto3():
    imported = set()
    for path in (ROOT / "throttlectl/guard").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                imported.add(node.module)
    outside = {name.split(".")[0] for name in imported} - sys.stdlib_module_names
    assert outside == {"boto3", "botocore", "mypy_boto3_dynamodb"}  # The last is for types only.


@pytest.mark.parametrize("slow", ["boto", "asyncio", "statistics"])
def test_importing_the_guard_loads_nothing_slow(slow):
    code = f"import sys, throttlectl.guard; print([m for m in sys.modules if {slow!r} in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_template_passes_cfn_lint():
    assert cfnlint.api.lint((ROOT / "examples/table.yaml").read_text()) == []


def test_the_templates_policy_is_all_that_a_handler_needs(handler, sandbox, capsys):
    actions = re.findall(r"dynamodb:\w+", (ROOT / "examples/table.yaml").read_text())
    sandbox.faults.policy = {"Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]}
    assert handler(event(), None)["statusCode"] == 200
    assert capsys.readouterr().out == ""
    assert {f"dynamodb:{call.operation}" for call in sandbox.calls} == set(actions)
