"""The whole audit beside its floor, Cloud Custodian's one filter and an AWS CLI loop."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.bench_concurrency import GET_FUNCTION_PER_SECOND
from benchmarks.bench_kill import kill
from benchmarks.harness import THROTTLECTL, TOOLS, Bench, Result, Timing, bench, memory, ratio
from throttlectl.sandbox.api_builder import rest_api
from throttlectl.sandbox.plan_builder import PlanBuilder

FUNCTIONS, MANY_FUNCTIONS = 1000, 10_000
_CUSTODIAN = str(TOOLS / "c7n/bin/custodian")
_POLICY = {
    "name": "stopped",
    "resource": "aws.lambda",
    "filters": [{"type": "reserved-concurrency", "value": 0}],
}
_LOOP_SAMPLE = 20
_KILLS = 5


def run() -> list[Result]:
    with bench() as rig:
        names = populate(rig, FUNCTIONS)
        ours = audit(rig)
        custodian, loop = run_custodian(rig), cli_loop(rig, names)
        idle, busy = kills(rig)
    with bench() as rig:
        populate(rig, MANY_FUNCTIONS)
        large = audit(rig)
    job, large_job = (f"audit, {size:,} functions" for size in (FUNCTIONS, MANY_FUNCTIONS))
    scaled = ours.seconds * MANY_FUNCTIONS / FUNCTIONS
    return [
        ratio(job, ours.seconds, "floor", FUNCTIONS / GET_FUNCTION_PER_SECOND, 1.2),
        # Half of Custodian's time would be below the floor, so the floor is the goal that binds.
        ratio(job, ours.seconds, "Cloud Custodian, reserved-concurrency alone", custodian, 1.0),
        ratio(job, ours.seconds, f"AWS CLI loop, scaled from {_LOOP_SAMPLE} calls", loop, 0.5),
        ratio(large_job, large.seconds, f"ten times {FUNCTIONS:,}", scaled, 1.1),
        memory(large_job, large.megabytes, 200),
        ratio("kill during an audit", busy, "idle", idle, 1.2),
    ]


def populate(rig: Bench, functions: int) -> list[str]:
    """Of every hundred: five capped, five in a VPC, and two with a queue. One is stopped."""
    sandbox, build = rig.sandbox, rig.sandbox.build
    sandbox.set_account_limit(2 * functions)
    names = [f"fn-{index:05}" for index in range(functions - 2)]
    for index, name in enumerate(names):
        cap = 20 if index % 20 == 0 else None
        build.function(name, cap, vpc=index % 20 == 1)
        if cap:
            build.metric("AWS/Lambda", "ConcurrentExecutions", {"FunctionName": name}, [9] * 5)
        if index % 50 == 0:
            build.trigger(name, max_concurrency=10)
    build.function("stopped", 0)
    build.function("worker", 10, environment={"TABLE": "orders"})
    build.trigger("worker", max_concurrency=10)
    plans = PlanBuilder(sandbox)
    for index in range(10):
        stage = f"{rest_api(sandbox, f'api-{index}', default=(100, 50))}:prod"
        plans.keys(20, plans.plan(f"plan-{index}", (10, 20), 10**6, stages=[stage]), used=50)
    sandbox.client("cloudwatch").describe_alarms()  # loads moto, which is no part of the job
    return names


def audit(rig: Bench) -> Timing:
    timing = rig.throttlectl("audit", "-o", "json", exits=(4,))
    findings = timing.json["findings"]
    _require_the_stopped([f["resource"] for f in findings if f["severity"] != "info"])
    return timing


def run_custodian(rig: Bench) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (policy := Path(folder, "policy.json")).write_text(json.dumps({"policies": [_POLICY]}))
        options = ("--output-dir", folder, "--cache-period", "0")
        seconds = rig.time(_CUSTODIAN, "run", *options, str(policy)).seconds
        found = json.loads(Path(folder, _POLICY["name"], "resources.json").read_text())
    _require_the_stopped([function["FunctionName"] for function in found])
    return seconds


def cli_loop(rig: Bench, names: list[str]) -> float:
    listing = rig.aws("lambda", "list-functions", "--query", "Functions[].FunctionName").seconds
    calls = [
        rig.aws("lambda", "get-function-concurrency", "--function-name", name).seconds
        for name in names[:_LOOP_SAMPLE]
    ]
    return listing + statistics.median(calls) * FUNCTIONS


def kills(rig: Bench) -> tuple[float, float]:
    """A kill's median time with nothing else running, and in the middle of an audit."""
    idle, busy = [], []
    for _ in range(_KILLS):
        idle.append(kill(rig, "worker"))
        command = [THROTTLECTL, "audit", "--fail-on", "never"]
        with subprocess.Popen(command, env=rig.environment, stdout=subprocess.DEVNULL):
            time.sleep(2)
            busy.append(kill(rig, "worker"))
    return statistics.median(idle), statistics.median(busy)


def _require_the_stopped(found: list[str]) -> None:
    if found != ["stopped"]:
        raise RuntimeError(f"Expected only the stopped function, but found {found[:5]}")
