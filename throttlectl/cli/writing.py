"""The conversation around a change: preview, question, progress and result."""

from collections.abc import Callable
from contextlib import suppress

from throttlectl.aws.calls import require_writable
from throttlectl.changes.change_set import ChangeSet, Hazard, Step
from throttlectl.changes.executor import Executor, Outcome, rehearse
from throttlectl.changes.lanes import Progress, Status
from throttlectl.cli.run import Run
from throttlectl.cli.views import change_report
from throttlectl.common.errors import Exit, Failure, Note, Refused
from throttlectl.common.text import count
from throttlectl.output.blocks import Block, Format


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
    asks = bool(change_set.steps) and not options.yes
    if change_set.steps:
        _tell(run, *heading, *change_report.preview(change_set, Format.TABLE))
        if asks:
            _confirm(run, change_set)
        _tell(run, "")
    run.has_written = True
    executor = Executor(run.change_log, change_set, _Operator(run), options.reason)
    outcome = executor.apply(preview_is_old=asks)
    # A log on a full disk, or Ctrl-C now, must not cost the true exit code.
    with suppress(OSError, KeyboardInterrupt):
        _conclude(run, outcome, heading)
    return outcome.exit_code


def _tell(run: Run, *blocks: Block) -> None:
    """A log on a full disk must not stop a change."""
    with suppress(OSError):
        run.console.tell(*blocks)


def _conclude(run: Run, outcome: Outcome, heading: list[Block]) -> None:
    console, change_set = run.console, outcome.change_set
    console.activity.clear()
    if not change_set.steps:
        _tell(run, *heading, *change_set.notes)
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
    if not run.console.ask(f"Make {count(len(change_set.steps), 'change')}?"):
        raise Refused("Not confirmed, so nothing was changed.")


class _Operator:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._untold: list[Progress] = []

    def consents_to(self, hazard: Hazard) -> bool:
        console = self._run.console
        if not console.can_ask:
            return False
        # Whoever hesitates here should know that the rest did not wait.
        console.tell(*change_report.so_far(self._untold))
        self._untold = []
        return console.ask(hazard.question)

    def show_way_back(self, problem: Failure, steps: list[Step]) -> None:
        aws = self._run.aws
        commands = [step.setting.command(aws, step.before) for step in reversed(steps)]
        text = f"{problem} Going ahead without it. Save the way back:"
        _tell(self._run, Note(text, tuple(filter(None, commands)), "warning"))

    def watch(self, work: list[Progress], done: Callable[[float], bool]) -> None:
        self._untold = self._untold + work
        label = "Writing and reading back" if work else "Finishing"
        with self._run.console.activity.progress(label, len(work)) as task:
            while not done(0.1):
                task.done = sum(i.status not in (Status.NOT_TRIED, Status.UNKNOWN) for i in work)
