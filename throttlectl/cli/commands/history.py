"""`history`, `undo` and `keep`."""

from typing import Annotated

import typer

from throttlectl.cli.command import AcceptLoss, Force, command
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run, waivers
from throttlectl.common.errors import Exit, Failure, Note

app = new_app()

ChangeId = Annotated[str | None, typer.Argument(metavar="[ID]", help="A change's id.")]


@command(app, "history", "reads", "history", "history --open -o json", "history k7m2qx9d")
def history(
    run: Run,
    id_: ChangeId = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only open changes.")] = False,
    rows: Annotated[
        int,
        typer.Option(min=1, max=10**6, metavar="N", help="How many to show, besides open ones."),
    ] = 20,
) -> None:
    """List changes, newest first, or show one step by step.

    It holds this machine's changes and everyone's open ones, checked against AWS.
    """
    from throttlectl.changes.reconcile import problems_of, reconcile
    from throttlectl.cli.views.history_report import change_document, change_table, details

    change_log = run.change_log.load(rows, [] if id_ is None else [id_])
    reconcile(change_log)
    change_log.sync()
    if id_ is not None:
        change = change_log.find(id_)
        run.show(change_document(change), *details(run, change))
    else:
        changes = [
            change
            for position, change in enumerate(reversed(change_log.changes))
            if change.open_entries or (position < rows and not only_open)
        ]
        empty = "No change is open." if only_open else "No change is on record."
        table = change_table(changes, "None could be read." if change_log.problems else empty)
        run.show([change_document(change) for change in changes], table)
    run.could_not_read(*problems_of(change_log))


@command(app, "undo", "writes", "undo", "undo k7m2qx9d --dry-run", "undo k7m2qx9d --force --yes")
def undo(
    run: Run, id_: ChangeId = None, force: Force = False, accept_loss: AcceptLoss = False
) -> Exit:
    """Take a change back.

    With no ID, that is your latest change here, if it is still open and under 12 hours old.
    A value that someone has changed since is left alone.
    """
    from throttlectl.changes.undo import latest_change, plan_undo

    with run.console.activity.progress("Checking what would come back"):
        change_log = run.change_log.load(ids=[] if id_ is None else [id_])
        try:
            change = latest_change(change_log) if id_ is None else change_log.find(id_)
            change_set = plan_undo(
                change_log, change, waivers(accept_loss=accept_loss, force=force)
            )
        except Failure:
            if not run.options.dry_run:
                change_log.sync()
            raise
    return run.apply(change_set)


@command(app, "keep", "reads", "keep k7m2qx9d", "keep k7m2qx9d --dry-run")
def keep(
    run: Run,
    id_: Annotated[str, typer.Argument(metavar="ID", help="A change's id.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be kept.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accepted; keep never asks.")] = False,
) -> Exit:
    """Close a change that is meant to stay. No limit is touched.

    It stops showing as open, and its shared record is removed. This machine can still undo it
    by id.
    """
    from throttlectl.changes.keep import keep_change
    from throttlectl.cli.views.history_report import change_document

    change_log = run.change_log.load(ids=[id_])
    change = change_log.find(id_)
    problem = keep_change(change_log, change, dry_run)
    undo_command = run.aws.command("undo", change.id)
    text = f"{'Would keep' if dry_run else 'Kept'} {change.id} ({change.title})."
    run.show(
        change_document(change), Note(f"{text} This machine can still undo it:", (undo_command,))
    )
    if problem:
        run.could_not_read(f"Teammates still see it as open. Run this again. {problem}")
    return Exit.DONE
