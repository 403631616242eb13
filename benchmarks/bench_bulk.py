"""A kill of 300 functions out of 10,000, `status` while they are open, and their restore."""

import signal
import statistics
import subprocess
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import pexpect

from benchmarks.harness import THROTTLECTL, Bench, Result, bench, ratio

FUNCTIONS, KILLED = 10_000, 300
LAMBDA_CALLS_PER_SECOND = 15
GROUP = ("--tag", "team=orders")


def run() -> list[Result]:
    with bench() as b, tempfile.TemporaryDirectory() as other_home:
        build = b.sandbox.build
        build.functions(FUNCTIONS - KILLED - 1)
        for name in build.functions(KILLED, "orders-", tags={"team": "orders"}):
            build.trigger(name, build.queue(f"{name}-jobs", backlog=500, oldest_seconds=60))
        build.function("worker", 20, environment={"TABLE": "orders"})
        build.trigger("worker", build.queue("jobs", backlog=500, oldest_seconds=60))
        teammate = replace(b, environment=b.sandbox.environment(Path(other_home)))

        after_answer = first_stop_after_the_answer(b)
        time.sleep(2)  # Lambda's rate limits refill.
        stopped = note_the_first_stop(b)
        started = time.perf_counter()
        kill = b.throttlectl("kill", *GROUP, "--yes")
        first = stopped[0] - started

        time.sleep(2)
        status = teammate.throttlectl("status", exits=(0, 4))
        pairs = [(one_kill(b, None), one_kill(b, teammate)) for _ in range(5)]
        idle, busy = (statistics.median(column) for column in zip(*pairs, strict=True))
        time.sleep(2)
        restore = teammate.throttlectl("restore", *GROUP, "--yes")

    job, call = f"kill {KILLED} of {FUNCTIONS:,}", KILLED / LAMBDA_CALLS_PER_SECOND
    return [
        within(f"{job}: the first is stopped", first, 4),
        within(f"{job}: the first is stopped, from the answer", after_answer, 1),
        ratio(job, kill.seconds, "floor of 3 calls each", 3 * call, 1.25),
        ratio(
            "their restore, by a teammate", restore.seconds, "floor of 2 calls each", 2 * call, 1.4
        ),
        within(f"status with those {KILLED} open", status.seconds, 6),
        ratio("one kill during that status", busy, "idle", idle, 1.2),
    ]


def within(job: str, seconds: float, most: float) -> Result:
    return Result(job, f"{seconds:.2f} s", goal=f"at most {most} s", met=seconds <= most)


def note_the_first_stop(b: Bench, reached: threading.Event | None = None) -> list[float]:
    """Returns a list that gains the time of each reservation as it lands."""
    times: list[float] = []

    def note(call) -> None:
        if call.operation == "PutFunctionConcurrency" and not call.error:
            times.append(time.perf_counter())
            if reached:
                reached.set()

    b.sandbox.faults.after_call = note
    return times


def first_stop_after_the_answer(b: Bench) -> float:
    """Interrupts the kill as soon as that is known, and restores what it had stopped."""
    # Started in the background, this process ignores Ctrl-C, and the kill would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    reached = threading.Event()
    stopped = note_the_first_stop(b, reached)
    terminal = pexpect.spawn(THROTTLECTL, ["kill", *GROUP], env=dict(b.environment), timeout=60)
    terminal.expect_exact("[y/N]")
    time.sleep(2)  # Someone reads the question.
    terminal.delaybeforesend = None
    answered = time.perf_counter()
    terminal.sendline("y")
    reached.wait(60)
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    b.throttlectl("restore", *GROUP, "--yes")
    return stopped[0] - answered


def one_kill(b: Bench, watcher: Bench | None) -> float:
    """With a `watcher`, it is timed while that person's `status` reads the open kills."""
    time.sleep(2)
    status = None
    if watcher:
        reads = b.sandbox.count("GetFunction")
        quiet = subprocess.DEVNULL
        status = subprocess.Popen(
            [THROTTLECTL, "status"], env=watcher.environment, stdout=quiet, stderr=quiet
        )
        while b.sandbox.count("GetFunction") < reads + 100 and status.poll() is None:
            time.sleep(0.02)
    seconds = b.throttlectl("kill", "worker", "--yes").seconds
    if status:
        status.wait()
    b.throttlectl("restore", "worker", "--yes")
    return seconds
