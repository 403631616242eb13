"""`export` and `diff`."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from throttlectl.cli.command import command
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import Exit, Note, Refused, UsageError
from throttlectl.common.parallel import spawn
from throttlectl.common.text import command_line
from throttlectl.output.blocks import Format, Table, Value

if TYPE_CHECKING:
    from collections.abc import Sequence

    from throttlectl.changes.records import Change
    from throttlectl.cli.views.drift_report import DriftReport
    from throttlectl.common.yaml_file import YamlFile
    from throttlectl.drift.comparison import Comparison

app = new_app()


@command(app, "export", "reads", "export > limits.yaml", "export -o json")
def export(run: Run) -> None:
    """Write the limits in force as YAML, to keep in git and compare with `diff`."""
    from throttlectl.account.model import Account
    from throttlectl.account.unread import by_cause
    from throttlectl.changes.reconcile import open_changes
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.drift.comparison import in_transition
    from throttlectl.drift.export_format import export_document, export_yaml
    from throttlectl.drift.exporting import build_export
    from throttlectl.limits.everything import read_limits

    aws, account = run.aws, Account(run.aws)
    reading_changes = spawn(open_changes, aws)
    with showing_sweeps(run.console.activity, account):
        unread = read_limits(account)
    document = export_document(build_export(account))
    if run.console.format is Format.TABLE:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        run.console.tell(Note(aws.describe(), tone="quiet"))
        run.console.write(export_yaml(document))
    else:
        run.show(document, Table(("Key", "Value"), list(_leaves(document))))
    changes, problems = reading_changes.result()
    _mention(run, changes, "is still open, so the export holds what may be a stopgap.")
    for problem in problems:
        run.console.tell(Note(f"Open changes may be missing. {problem}", tone="warning"))
    changing = [trigger for trigger in account.triggers().or_else([]) if trigger.enabled is None]
    run.could_not_read(*by_cause(unread), *map(in_transition, changing))


@command(app, "diff", "reads", "diff limits.yaml", "diff serverless.yml --stage prod")
def diff(
    run: Run,
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="An export or a serverless.yml. - is standard input."),
    ],
    stage: Annotated[
        str | None,
        typer.Option(
            "--stage", "-s", metavar="NAME", help="As for `serverless deploy`. Default: the file's."
        ),
    ] = None,
) -> Exit:
    """Show where the account differs from a file, and the commands that would mend it.

    Exits 4 if it differs, and 5 if something could not be compared. Nothing is changed.
    """
    from throttlectl.common.yaml_file import read_yaml
    from throttlectl.drift.export_format import VERSION_KEY

    if stage is not None and not stage.strip():
        raise UsageError("--stage is empty. Give a stage, or leave the option out.")
    source = read_yaml(file, cloudformation=True)
    keys = source.data if isinstance(source.data, dict) else {}
    if VERSION_KEY in keys and stage is not None:
        raise UsageError(f"--stage is for a serverless.yml, and {source.name} is an export.")
    if VERSION_KEY in keys:
        comparison, report = _against_export(run, source)
    elif "service" in keys:
        comparison, report = _against_service(run, source, stage)
    else:
        state = "is empty" if source.data is None else f"has no `service` or `{VERSION_KEY}` key"
        raise UsageError(
            f"{source.name} {state}. Give a serverless.yml, or the output of `throttlectl export`."
        )
    run.show(report.document(), *report.blocks())
    if report.differences:
        _mention_causes(run, comparison)
    run.could_not_read(*comparison.problems, *map(report.located, report.unresolved))
    if report.has_variables:
        printing = command_line(
            "serverless print", (), {"stage": stage, "region": run.options.region}
        )
        piped = f"{printing} | {run.aws.command('diff -', stage=stage)}"
        run.console.tell(Note("Only the framework resolves variables. Pass its output:", [piped]))
    if run.incomplete:
        return Exit.INCOMPLETE
    return Exit.DONE if report.in_sync else Exit.FINDINGS


def _against_export(run: Run, source: "YamlFile") -> tuple["Comparison", "DriftReport"]:
    from throttlectl.account.model import Account
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.cli.views.drift_report import DriftReport
    from throttlectl.drift.against_export import AgainstExport
    from throttlectl.drift.export_format import read_export

    wanted = read_export(source)
    aws = run.aws = run.connect(run.options.region or wanted.region)
    if (account := aws.require_account()) != wanted.account and not run.options.account:
        raise Refused(
            f"{source.name} is from account {wanted.account}, and these credentials are for "
            f"{account}. Choose the right --profile, or compare the two with --account {account}."
        )
    comparison = AgainstExport(Account(aws))
    with showing_sweeps(run.console.activity, comparison.account):
        comparison.compare(wanted)
    advice = "If the account is right, export again."
    return comparison, DriftReport.of(comparison, source.name, source.name, advice)


def _against_service(
    run: Run, source: "YamlFile", stage: str | None
) -> tuple["Comparison", "DriftReport"]:
    from throttlectl.account.model import Account
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.cli.views.drift_report import DriftReport
    from throttlectl.drift.against_service import AgainstService
    from throttlectl.drift.serverless.service import read_service

    service = read_service(source, stage)
    aws = run.aws = run.connect(run.options.region or service.region)
    comparison = AgainstService(Account(aws))
    with showing_sweeps(
        run.console.activity, comparison.account, "Functions", total=len(service.functions)
    ):
        comparison.compare(service)
    subject = f"{source.name} at stage {service.stage}" if service.stage else source.name
    advice = "Check --stage and the region, or deploy."
    return comparison, DriftReport.of(comparison, source.name, subject, advice, service.remarks)


def _mention_causes(run: Run, comparison: "Comparison") -> None:
    """Somebody's mitigation must not be mended away unawares."""
    from throttlectl.changes.reconcile import open_changes

    changes, problems = open_changes(run.aws)
    related = [c for c in changes if comparison.touches(e.step.setting for e in c.open_entries)]
    _mention(run, related, "is still open, and may be the cause. Ask before you mend it.")
    for problem in problems:
        run.console.tell(Note(f"An open change may be the cause. {problem}", tone="warning"))


def _mention(run: Run, changes: "Sequence[Change]", predicate: str) -> None:
    for change in changes:
        text = f"Change {change.id} ({change.title}, by {change.who}) {predicate} To take it back:"
        run.console.tell(Note(text, [run.aws.command("undo", change.id)], "warning"))


def _leaves(tree: dict[str, Any], above: str = "") -> Iterator[tuple[str, Value]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", value
