"""Every command that writes, and its undo, with a fault at each AWS call in turn.

Afterwards the exit code must be true, `history` must tell what happened, and `undo` must reach
the starting state.

With FULL_DRILL=1, as in CI, each call meets every kind of fault. Otherwise it meets one, chosen
by a fixed seed.
"""

import os
import random
import shutil
from collections import Counter
from itertools import groupby

import pytest

from tests.death import run_and_die
from tests.driver import shared_records
from tests.worlds import WORLDS
from throttlectl.aws.operations import OPERATIONS

CASES = [
    pytest.param(world, lines, id=f"{name}: {'; '.join(lines)}")
    for name, world in WORLDS.items()
    for lines in ([drill] if isinstance(drill, str) else drill for drill in world.DRILLS)
]


class Drill:
    def __init__(self, cli, world, lines, way_back="undo {id}"):
        self.way_back = way_back
        self.cli, self.sandbox, self.world = cli, cli.sandbox, world
        *self.prelude, self.line = lines

    def prepare(self, undoing):
        """Build the account afresh, and give the command under test."""
        self.sandbox.reset()
        shutil.rmtree(self.cli.home, ignore_errors=True)
        self.world.build(self.sandbox)
        self.sandbox.remember_writes()
        self.start = self.snapshot()
        for line in self.prelude:
            self.cli(f"{line} --yes")
        self.earlier = {change["id"] for change in self.history()} if self.prelude else set()
        command = f"{self.line} --yes"
        if undoing:
            command = f"{self.way_back} --yes".format(**self.cli(f"{command} -o json").json)
        self.before = self.snapshot()
        self.sandbox.calls.clear()
        return command

    def snapshot(self):
        return self.world.snapshot(self.sandbox)

    def history(self):
        return self.cli("history -o json").json

    def faults(self, undoing):
        """From a clean run: what it should reach, and each (fault, operation, occurrence)."""
        self.cli(self.prepare(undoing))
        calls, self.goal = list(self.sandbox.calls), self.snapshot()
        assert (self.goal == self.before) == self.way_back.startswith("keep")
        seen, has_written = Counter(), False
        for call in calls:
            writes = OPERATIONS[call.service, call.operation].writes
            has_written |= writes
            seen[call.operation] += 1
            kinds = ["deny", "throttle", "error"]
            kinds += ["lost_reply", "death before", "death after"] if writes else ["stale"]
            kinds += ["death before"] if has_written and not writes else []
            yield from ((kind, call.operation, seen[call.operation]) for kind in kinds)

    def run(self, undoing, kind, operation, occurrence):
        command = self.prepare(undoing)

        def is_due(call):
            return call.operation == operation and self.sandbox.count(operation) >= occurrence

        if kind.startswith("death"):
            run_and_die(self.cli, command, is_due, lands=kind == "death after")
        else:
            times = {"throttle": 2, "lost_reply": 1, "stale": 1}.get(kind)
            self.sandbox.faults.inject(kind, when=is_due, times=times)
            result = self.cli(command, exits=None)
            self.sandbox.faults.clear()
            self.check_result(result)
            assert result.code == 0 or kind != "throttle", result.text
        self.check_history(undoing)
        self.check_undo()

    def check_result(self, result):
        goal = self.goal
        if "Pipes were not checked" in result.text and "feed" in goal:
            # A role from 0.1 may not list pipes. It keeps its exit codes, and is told what it left.
            goal = goal | {"feed": self.before["feed"]}
        allowed = {0: goal, 1: self.before, 3: self.before, 5: self.snapshot()}
        assert self.snapshot() == allowed[result.code], result.text

    def check_history(self, undoing):
        states = {c["state"] for c in self.history() if c["id"] not in self.earlier}
        if self.snapshot() != self.start and (undoing or self.snapshot() != self.before):
            assert states & {"open", "kept", "unknown"} or self.earlier, states

    def check_undo(self):
        for change in self.history():
            if not change["undoes"] and change["state"] != "undone":
                exits = 0 if change["state"] in ("open", "kept") else None
                self.cli(f"undo {change['id']} --yes --accept-loss", exits=exits)
        assert self.snapshot() == self.start
        assert self.cli("history --open -o json").json == []
        assert shared_records(self.sandbox) == {}


class RestoreDrill(Drill):
    def check_undo(self):
        """Running it again finishes the job."""
        self.cli(f"{self.way_back} --yes", exits=None)
        assert self.snapshot() == self.start
        assert self.cli("history --open -o json").json == []
        assert shared_records(self.sandbox) == {}


class KeepDrill(Drill):
    def check_result(self, result):
        assert self.snapshot() == self.before
        assert bool(shared_records(self.sandbox)) == bool(result.code), result.text
        assert self.history()[0]["state"] == ("open" if result.code == 1 else "kept"), result.text


@pytest.mark.parametrize("undoing", [False, True], ids=["change", "undo"])
@pytest.mark.parametrize(("world", "lines"), CASES)
def test_a_fault_at_every_call(warm_cli, world, lines, undoing):
    run_drill(Drill(warm_cli, world, lines), undoing)


@pytest.mark.parametrize(
    ("lines", "restore"),
    [
        (["kill worker"], "restore worker"),
        (["kill billing plain"], "restore billing plain"),
        (["kill worker", "restore worker --to 5"], "restore worker"),
    ],
    ids=["triggers", "provisioned", "after --to"],
)
def test_a_fault_at_every_call_of_a_restore(warm_cli, lines, restore):
    run_drill(RestoreDrill(warm_cli, WORLDS["functions"], lines, restore), undoing=True)


def test_a_fault_at_every_call_of_keep(warm_cli):
    run_drill(KeepDrill(warm_cli, WORLDS["functions"], ["kill worker"], "keep {id}"), undoing=True)


def run_drill(drill, undoing):
    faults = sorted(drill.faults(undoing), key=lambda fault: (fault[1:], fault[0]))
    if not os.environ.get("FULL_DRILL"):
        seeded = random.Random(f"{drill.line} {undoing}")
        faults = [seeded.choice([*same]) for _, same in groupby(faults, lambda fault: fault[1:])]
    for fault in faults:
        try:
            drill.run(undoing, *fault)
        except AssertionError as error:
            error.add_note(f"Fault: {fault}")
            raise
