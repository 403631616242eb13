"""Three people and a deploy pipeline overlap, on a bad day for clocks, reads and laptops.

Whatever happens, no original value is lost, no exit code lies, and undoing what `history --open`
lists, newest first, reaches the start, apart from what a deploy set or someone chose to keep.

MACHINE_EXAMPLES=500 hunts for longer, and MACHINE_SEED=N hunts elsewhere. A failure prints its
story, which is not shrunk: threads make no two runs quite alike.
"""

import itertools
import os
import shutil
import time
from contextlib import contextmanager
from unittest.mock import patch

from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.death import run_and_die
from tests.driver import Cli, shared_records
from throttlectl.aws.session import Aws
from throttlectl.sandbox.past import is_read
from throttlectl.sandbox.services.functions import Lambda

RESERVED, SWITCH, MAXIMUM = "functions.reserved", "triggers.enabled", "triggers.max-concurrency"
START = {
    ("worker", RESERVED): 20,
    ("worker", SWITCH): True,
    ("worker", MAXIMUM): 20,
    ("idle", RESERVED): None,
    ("idle", SWITCH): False,
    ("idle", MAXIMUM): None,
}
PEOPLE = ("ann", "bob", "cat")
# A deploy and a death each take this long; all else follows at once. They break the chain of values
# that orders steps, which leaves only AWS's clock, and that tells the time to the second.
GAP_SECONDS = 3

people = st.sampled_from(PEOPLE)
names = st.sampled_from(["worker", "worker", "idle"])
picks = st.integers(0, 5)
lines = st.one_of(
    st.builds("kill {}".format, names | st.just("worker idle")),
    st.builds("restore {}".format, names),
    st.builds("restore {} --to {}".format, names, st.sampled_from([3, 8])),
    st.builds("concurrency set {} {}".format, names, st.sampled_from([3, 5, 30])),
    st.builds("concurrency unset {}".format, names),
    st.builds("trigger {} {}".format, st.sampled_from(["pause", "resume"]), names),
)
troubles = st.one_of(
    st.sampled_from([("none", 0), ("sharing denied", 0)]),
    st.tuples(st.just("stale read"), st.integers(0, 7)),
    st.tuples(st.sampled_from(["death before", "death after"]), st.integers(0, 18)),
    st.tuples(st.sampled_from(["death before write", "death after write"]), st.integers(0, 4)),
)


class Team(RuleBasedStateMachine):
    def __init__(self, cli):
        super().__init__()
        self.sandbox = sandbox = cli.sandbox
        sandbox.reset()
        shutil.rmtree(cli.home, ignore_errors=True)
        self.machines = {name: Cli(sandbox, cli.home / name, name) for name in PEOPLE}
        sandbox.build.function("worker", 20)
        sandbox.build.trigger("worker", sandbox.build.queue("jobs"), max_concurrency=20)
        sandbox.build.function("idle")
        sandbox.build.trigger("idle", sandbox.build.queue("retired"), enabled=False)
        sandbox.remember_writes()
        self.skews = dict.fromkeys(PEOPLE, 0)
        self.seconds_skipped = 0
        self.story, self.ids = [], []
        self.unused_numbers = itertools.count(101)
        self.originals = dict(START)
        """What the start or the last deploy gave each setting."""
        self.overwritten = set()
        self.endings = {setting: {value} for setting, value in START.items()}
        """Where undoing everything may leave each setting."""
        self.has_failed = False

    @initialize(skews=st.tuples(*[st.sampled_from([0, -0.9, 0.9, -4, 200])] * len(PEOPLE)))
    def set_clocks(self, skews):
        self.skews = dict(zip(PEOPLE, skews, strict=True))
        self.story.append(f"clocks: {self.skews}")

    @rule(who=people, line=lines, trouble=troubles)
    def change(self, who, line, trouble):
        self.play(who, line, trouble)

    @rule(who=people, name=names, trouble=troubles)
    def kill(self, who, name, trouble):
        self.play(who, f"kill {name}", trouble)

    @precondition(lambda self: self.ids)
    @rule(who=people, chosen=st.lists(picks, min_size=1, max_size=3), trouble=troubles)
    def undo(self, who, chosen, trouble):
        self.play(who, f"undo {' '.join(map(self.recent_id, chosen))}", trouble)

    @rule(who=people, line=lines, other=people, edit=lines | names)
    def edit_during_the_question(self, who, line, other, edit):
        self.play(who, line, edit=(other, edit))

    @precondition(lambda self: self.ids)
    @rule(who=people, pick=picks, other=people, edit=lines | names)
    def edit_during_the_question_of_an_undo(self, who, pick, other, edit):
        self.play(who, f"undo {self.recent_id(pick)}", edit=(other, edit))

    @precondition(lambda self: self.ids)
    @rule(who=people, pick=picks, trouble=troubles)
    def keep(self, who, pick, trouble):
        id_, before = self.recent_id(pick), self.live()
        with self.telling_the_story():
            result = self.run(who, f"keep {id_} -o json", trouble)
            assert self.live() == before
            if result is None or result.code != 1:
                shown = self.run(who, f"history {id_} -o json")
                for step in shown.json["steps"] if shown.out else []:
                    if step["state"] == "kept":
                        self.endings[step["resource"], step["kind"]].add(step["after"])

    @rule(who=people, trouble=troubles)
    def history(self, who, trouble):
        before = self.live()
        with self.telling_the_story():
            self.run(who, "history -o json", trouble)
            assert self.live() == before

    @rule(name=names, reverts=st.booleans())
    def deploy(self, name, reverts):
        setting, client = (name, RESERVED), self.sandbox.client("lambda")
        if reverts:
            # Nobody can tell this from an undo by hand, or from a step that sets the same value.
            value = START[setting]
            self.endings[setting].add(value)
        else:
            value = next(self.unused_numbers)
            self.endings[setting] = {value}
        self.seconds_skipped += GAP_SECONDS
        self.story.append(f"a deploy reserves {value} for {name}")
        if value != self.live()[setting]:
            self.originals[setting] = value
        if value is None:
            client.delete_function_concurrency(FunctionName=name)
        else:
            client.put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=value)

    def teardown(self):
        if not self.has_failed:
            with self.telling_the_story():
                # A laptop that died before it could share has the only record, until it is back.
                for who in PEOPLE:
                    self.run(who, "history --open -o json")
                self.check_that_no_original_is_lost()
                self.undo_what_is_open(PEOPLE[len(self.story) % len(PEOPLE)])

    def check_that_no_original_is_lost(self):
        # A role that may not share keeps what it has closed in its own journal alone.
        changes = [c for who in PEOPLE for c in self.run(who, "history --rows 1000 -o json").json]
        steps = [step for change in changes for step in change["steps"]]
        on_record = {((step["resource"], step["kind"]), step["before"]) for step in steps}
        assert self.overwritten <= on_record

    def undo_what_is_open(self, who):
        is_undisturbed = not any("deploy" in line or "keep" in line for line in self.story)
        for change in self.run(who, "history --open -o json").json:
            line = f"undo {change['id']} --yes --accept-loss -o json"
            result = self.run(who, line, answers=itertools.repeat("y"))
            # Exit 1: a newer change's undo has closed this one too.
            assert result.code in (0, 1) or not is_undisturbed
        live = self.live()
        assert {s: value for s, value in live.items() if value not in self.endings[s]} == {}
        for other in PEOPLE:
            left = self.run(other, "history --open -o json").json
            assert {change["state"] for change in left} <= {"overridden"}
            assert not (left and is_undisturbed)
        # The record of a run that died before its write stays until that run is surely over.
        if is_undisturbed and not any("died" in line for line in self.story):
            assert shared_records(self.sandbox) == {}

    def play(self, who, line, trouble=("none", 0), edit=None):
        """Run a command that writes, and check that its exit code is true."""
        before = self.live()

        def edit_and_agree():
            other, other_line = edit
            self.story.append("while the question is up:")
            if " " in other_line:
                self.play(other, other_line)
            else:
                self.deploy(other_line, reverts=False)
            before.update(self.live())
            return "y"

        options = "-o json" if line.startswith("concurrency unset") else "--accept-loss -o json"
        with self.telling_the_story():
            if edit:
                answers = itertools.chain([edit_and_agree], itertools.repeat("y"))
                result = self.run(who, f"{line} {options}", answers=answers)
            else:
                result = self.run(who, f"{line} {options} --yes", trouble)
            after = self.live()
            for setting, original in self.originals.items():
                if before[setting] == original != after[setting]:
                    self.overwritten.add((setting, original))
            if result:
                self.check_exit_code(line, result, before, after)
            if result and result.out and result.json["undo"]:
                self.ids.append(result.json["id"])

    def check_exit_code(self, line, result, before, after):
        assert result.code in (0, 1, 2, 3, 5)
        if result.code in (1, 2, 3):
            assert after == before
        if result.code != 0:
            return
        for step in result.json["steps"]:
            if step["status"] == "applied":
                assert after[step["resource"], step["kind"]] == step["after"]
        match line.split():
            case ["kill", *killed]:
                assert all((after[n, RESERVED], after[n, SWITCH]) == (0, False) for n in killed)
            case ["restore", name, *_]:
                assert after[name, RESERVED] != 0
            case ["concurrency", "set", name, cap]:
                assert after[name, RESERVED] == int(cap)
            case ["concurrency", "unset", name]:
                assert after[name, RESERVED] is None
            case ["trigger", verb, name]:
                assert after[name, SWITCH] == (verb == "resume")

    def run(self, who, line, trouble=("none", 0), answers=None):
        """The result, or None if the command died."""
        (kind, position), cli, seen = trouble, self.machines[who], itertools.count()
        self.story.append(f"{who}: {line}" + ("" if kind == "none" else f"  [{kind} {position}]"))

        def is_due(call):
            if kind == "stale read":
                counts = is_read(call) and call.service in ("lambda", "ssm")
            else:
                counts = not (kind.endswith("write") and is_read(call))
            return counts and next(seen) == position

        pause = GAP_SECONDS if kind.startswith("death") else 0
        self.seconds_skipped += pause
        true_now = Aws.now
        with (
            patch("throttlectl.aws.session.time", wraps=time) as clock,
            patch.object(Aws, "now", lambda aws: true_now(aws) + self.seconds_skipped),
        ):
            clock.time = lambda: time.time() + self.skews[who]
            if kind.startswith("death"):
                result = run_and_die(cli, line, is_due, lands="after" in kind)
            else:
                if kind == "stale read":
                    self.sandbox.faults.inject("stale", when=is_due, times=1)
                if kind == "sharing denied":
                    self.sandbox.faults.inject("deny", "PutParameter")
                result = cli(line, exits=None, answers=answers)
                self.sandbox.faults.clear()
        self.seconds_skipped += pause
        self.story.append(f"    {summary(result)}; now {[*self.live().values()]}")
        return result

    def recent_id(self, pick):
        return self.ids[-1 - pick % len(self.ids)]

    def live(self):
        with self.sandbox.region() as region:
            functions = region.state(Lambda).functions
            mappings = region.call("lambda", "ListEventSourceMappings")["EventSourceMappings"]
        found = {}
        for mapping in mappings:
            name = mapping["FunctionArn"].rpartition(":")[2]
            found[name, RESERVED] = functions[name].reserved
            found[name, SWITCH] = mapping["State"] in ("Enabled", "Enabling")
            found[name, MAXIMUM] = mapping.get("ScalingConfig", {}).get("MaximumConcurrency")
        return {setting: found[setting] for setting in START}

    @contextmanager
    def telling_the_story(self):
        try:
            yield
        except Exception as error:
            if not self.has_failed:
                error.add_note("\n".join(self.story))
            self.has_failed = True
            raise


def summary(result):
    if result is None:
        return "died"
    if not result.out:
        return f"exit {result.code}: {result.err.strip()[-200:]}"
    told = []
    for change in result.json if isinstance(result.json, list) else [result.json]:
        steps = [
            f"{step['before']}>{step['after']} {step.get('status') or step['state']}"
            for step in change["steps"]
        ]
        told.append(" ".join([f"{change['id']} ({', '.join(steps)})", *change.get("problems", [])]))
    return f"exit {result.code}: {'; '.join(told)}"


def test_whatever_happens_the_start_stays_in_reach(warm_cli):
    def team():
        return Team(warm_cli)

    examples = int(os.environ.get("MACHINE_EXAMPLES", "25"))
    run_state_machine_as_test(
        seed(int(os.environ.get("MACHINE_SEED", "0")))(team),
        settings=settings(max_examples=examples, stateful_step_count=8, phases=[Phase.generate]),
    )
