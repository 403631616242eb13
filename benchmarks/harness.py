"""What the benchmarks share: the result row, and timing whole commands side by side."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from throttlectl.sandbox.server import Sandbox

ROUND_TRIP = 0.040
ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".bench"
THROTTLECTL = str(Path(sys.executable).with_name("throttlectl"))
AWS_CLI = os.environ.get("BENCH_AWS_CLI", str(TOOLS / "awscli/bin/aws"))

# Linux counts a child's peak memory from its parent's size, so a small process does the forking.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss, file=open(sys.argv[1], "w"), flush=True)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Result:
    job: str
    measured: str
    reference: str = ""
    goal: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    stdout: str
    code: int

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


@dataclass(frozen=True)
class Bench:
    sandbox: "Sandbox"
    environment: Mapping[str, str]

    def time(self, *command: str, exits: Sequence[int] = (0,)) -> Timing:
        with tempfile.NamedTemporaryFile("r") as report:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _MEASURE, report.name, *command],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            if done.returncode not in exits:
                raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stderr}")
            seconds, peak = report.read().split()
        per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
        return Timing(float(seconds), int(peak) / per_megabyte, done.stdout, done.returncode)

    def throttlectl(self, *arguments: str, exits: Sequence[int] = (0,)) -> Timing:
        return self.time(THROTTLECTL, *arguments, exits=exits)

    def aws(self, *arguments: str, exits: Sequence[int] = (0,)) -> Timing:
        return self.time(AWS_CLI, *arguments, exits=exits)


@contextmanager
def bench(*, tls: bool = False) -> Iterator[Bench]:
    """An empty sandbox at 40 ms a round trip, with AWS's rate limits on."""
    from throttlectl.sandbox.server import Sandbox

    # As an install does, even where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(ROOT / "throttlectl", quiet=1)
    with Sandbox(tls=tls) as sandbox, tempfile.TemporaryDirectory() as home:
        sandbox.faults.latency = ROUND_TRIP
        sandbox.faults.rate_limits = True
        environment = sandbox.environment(Path(home))
        if tls:
            # As on AWS, a handshake made for one service must be of no use to another.
            for service in ("CLOUDWATCH", "PIPES", "SQS", "SSM", "STS"):
                environment[f"AWS_ENDPOINT_URL_{service}"] = sandbox.add_endpoint()
        yield Bench(sandbox, environment)


def in_turn(*contenders: Callable[[], float], rounds: int) -> list[Sequence[float]]:
    """Run the contenders in turn, so that noise falls on all alike; the first round warms up."""
    samples = [[contender() for contender in contenders] for _ in range(rounds + 1)]
    return list(zip(*samples[1:], strict=True))


def medians(*contenders: Callable[[], float], rounds: int = 9) -> list[float]:
    return [statistics.median(samples) for samples in in_turn(*contenders, rounds=rounds)]


def ratio(job: str, seconds: float, peer: str, peer_seconds: float, at_most: float) -> Result:
    share = seconds / peer_seconds
    return Result(
        job,
        f"{seconds:.2f} s ({share:.2f}x)",
        f"{peer}: {peer_seconds:.2f} s",
        f"at most {at_most:.3g}x",
        share <= at_most,
    )


def memory(job: str, megabytes: float, under: int) -> Result:
    return Result(job, f"{megabytes:.0f} MB", goal=f"under {under} MB", met=megabytes < under)
