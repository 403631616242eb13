"""The conversation around a change: preview, question, progress and result."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from throttlectl.aws.calls import require_writable
from throttlectl.changes.change_set import ChangeSet, Hazard, Step
from throttlectl.changes.executor import Executor
from throttlectl.changes.interrupts import Hangups
from throttlectl.changes.outcome import Outcome, Status, rehearse
from throttlectl.cli.run import Run
from throttlectl.cli.views import change_report
from throttlectl.common.errors import Exit, Failure, Note, Refused
from throttlectl.common.text import count, listing
from throttlectl.output.blocks import Block, Format

# With more lanes than this behind one waiver, they get one question between them.
_MOST_SEPARATE_QUESTIONS = 3


def apply(run: Run, change_set: ChangeSet) -> Exit:
    options, console = run.options, run.console
    change_set.keep = change_set.keep or options.keep
    heading = change_report.heading(run.aws, change_set)
    if options.dry_run:
        outcome = rehearse(change_set)
        preview = change_report.preview(change_set, console.format)
        _report(run, outcome, [*heading, *preview, *change_report.rehearsal(outcome)])
        return outcome.exit_code
    require_writable()
    is_previewed = bool(change_set.steps or change_set.unplanned)
    asks = is_previewed and not options.yes
    if is_previewed:
        _tell(run, *heading, *change_report.preview(change_set, Format.TABLE))
        if asks:
            _confirm(run, change_set)
        _tell(run, "")
    run.has_written = True
    operator, hangups = _Operator(run, change_set), Hangups()
    with hangups.deferred():
        executor = Executor(run.change_log, change_set, operator, options.reason, hangups)
        outcome = executor.apply(preview_is_old=asks)
        # A log on a full disk, a closed terminal or Ctrl-C now must not cost the true exit code.
        with suppress(OSError, KeyboardInterrupt):
            _conclude(run, outcome, heading, is_previewed)
    return outcome.exit_code


def _tell(run: Run, *blocks: Block) -> None:
    """A log on a full disk must not stop a change."""
    with suppress(OSError):
        run.console.tell(*blocks)


def _conclude(run: Run, outcome: Outcome, heading: list[Block], is_previewed: bool) -> None:
    console, change_set = run.console, outcome.change_set
    with suppress(OSError):
        console.activity.clear()
    if not is_previewed:
        _tell(run, *heading, *change_report.few_of(change_set.notes))
        heading = []
    elif console.is_one_screen and console.format is Format.TABLE:
        heading = []
    with suppress(OSError):
        _report(run, outcome, [*heading, *change_report.result(outcome, console.format)])
    _tell(run, *change_report.trouble(run.change_log, outcome))
    if ending := change_report.way_back(run.change_log, outcome):
        if console.format is Format.JSON:
            console.tell(*ending)
        else:
            console.result(None, *ending)


def _report(run: Run, outcome: Outcome, blocks: list[Block]) -> None:
    document = change_report.document(run.change_log, outcome, run.options.dry_run)
    if run.console.format is Format.JSON and run.options.dry_run:
        run.console.tell(*blocks)
    run.console.result(document, *blocks)


def _confirm(run: Run, change_set: ChangeSet) -> None:
    if not run.console.can_ask:
        waivers = "".join(sorted({f" and {hazard.waiver}" for hazard in change_set.hazards}))
        raise Refused(
            f"There is no terminal to confirm in, so nothing was changed. Add --yes{waivers}."
        )
    question = change_set.question or f"Make {count(len(change_set.steps), 'change')}?"
    if not run.console.ask(question):
        raise Refused("Not confirmed, so nothing was changed.")


class _Operator:
    def __init__(self, run: Run, change_set: ChangeSet) -> None:
        self._run = run
        self._previewed = set(change_set.hazards)
        self._unplanned = len(change_set.unplanned)

    def consents_to(self, hazards: Sequence[Hazard], outcome: Outcome) -> list[Hazard]:
        console = self._run.console
        unseen = [hazard for hazard in hazards if hazard not in self._previewed]
        _tell(self._run, *change_report.warnings(unseen))
        if not console.can_ask:
            return []
        # Whoever hesitates here should know that the rest did not wait.
        console.tell(*change_report.so_far(outcome.work))
        by_waiver: dict[str, list[Hazard]] = defaultdict(list)
        for hazard in hazards:
            by_waiver[hazard.waiver].append(hazard)
        return [hazard for alike in by_waiver.values() for hazard in self._ask_about(alike)]

    def _ask_about(self, hazards: list[Hazard]) -> list[Hazard]:
        console = self._run.console
        lanes = list(dict.fromkeys(hazard.lane for hazard in hazards))
        if len(lanes) > _MOST_SEPARATE_QUESTIONS:
            console.tell(f"Held back, for reasons like those above: {listing(lanes, most=30)}.")
            question = f"Go ahead with all {len(lanes):,}, as {hazards[0].waiver} would?"
            return hazards if console.ask(question) else []
        granted, refused = [], set()
        for hazard in hazards:
            if hazard.lane not in refused and console.ask(hazard.question):
                granted.append(hazard)
            else:
                refused.add(hazard.lane)
        return granted

    def show_way_back(self, problem: Failure, steps: list[Step]) -> None:
        aws = self._run.aws
        commands = [step.setting.command(aws, step.before) for step in reversed(steps)]
        text = f"{problem} Going ahead without it. Save the way back:"
        _tell(self._run, Note(text, tuple(filter(None, commands)), "warning"))

    def watch(self, outcome: Outcome, done: Callable[[float], bool]) -> None:
        # Drawing fails once the terminal has closed, and the writes must go on all the same.
        with suppress(OSError), self._run.console.activity.progress("Writing") as task:
            while not done(0.1):
                work = list(outcome.work)
                lanes = {item.step.lane for item in work}
                waiting = {item.step.lane for item in work if item.status is Status.NOT_TRIED}
                task.done, task.total = len(lanes - waiting), max(len(lanes), self._unplanned)
                task.label = "Writing" if task.done < task.total else "Reading back"
