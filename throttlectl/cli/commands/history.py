"""`history`, `undo` and `keep`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import AcceptLoss, Force, command
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run, waivers
from throttlectl.common.errors import Exit, Failure, Note
from throttlectl.output.blocks import Format

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet


app = new_app()

_USUAL_ROWS = 20


@command(
    app,
    "history",
    "reads",
    "history",
    "history --open -o json",
    "history --since 12h -o markdown",
    "history k7m2qx9d",
)
def history(
    run: Run,
    id_: Annotated[str | None, typer.Argument(metavar="[ID]", help="A change's id.")] = None,
    only_open: Annotated[
        bool, typer.Option("--open", help="Only open changes, and kills that no longer hold.")
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Made or closed since: 12h, or 2027-01-04T09:00Z."),
    ] = None,
    rows: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10**6,
            metavar="N",
            help=f"How many, besides open ones. Default: {_USUAL_ROWS}, or all with --since.",
        ),
    ] = None,
) -> None:
    """List the team's changes, newest first, or show one step by step.

    It holds everyone's last 30 days, and this machine's older changes. Open ones are checked
    against AWS, and always shown.
    """
    from throttlectl.aws.errors import Denied
    from throttlectl.changes.history import choose, read_history
    from throttlectl.cli.views.history_report import change_document, change_table, details
    from throttlectl.common.text import parse_time

    start = None if since is None else parse_time(since)
    most = rows or (_USUAL_ROWS if since is None else 10**6)
    with_closed = id_ is None and not only_open
    with run.console.activity.progress("Reading the team's changes"):
        found = read_history(run.change_log, 0 if only_open else most, id_, with_closed)
    if id_ is not None:
        change = run.change_log.find(id_)
        run.show(change_document(change), *details(run, change))
    else:
        changes = choose(run.change_log.changes, start, 0 if only_open else most)
        empty = "No change is open." if only_open else "No change is on record."
        is_unsure = run.change_log.problems or found.closed_problem
        is_for_now = run.console.format is Format.TABLE and sys.stdout.isatty()
        table = change_table(changes, "None could be read." if is_unsure else empty, is_for_now)
        run.show([change_document(change) for change in changes], table)
    if found.closed_problem:
        text = f"Changes that were closed on other machines are not shown. {found.closed_problem}"
        if isinstance(found.closed_problem, Denied):
            run.console.tell(Note(text, tone="warning"))
        else:
            run.could_not_read(text)
    run.could_not_read(*found.problems)


@command(
    app,
    "undo",
    "writes",
    "undo",
    "undo k7m2qx9d --dry-run",
    "undo k7m2qx9d --force --yes",
)
def undo(
    run: Run,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Changes' ids, in any order.")
    ] = None,
    force: Force = False,
    accept_loss: AcceptLoss = False,
) -> "ChangeSet":
    """Take changes back.

    With no ID, that is your latest change here, if it is still open and under 12 hours old.
    A value that someone has changed since is left alone.
    """
    from throttlectl.changes.sharing import Publisher
    from throttlectl.changes.undo import latest_changes, plan_undo

    given = waivers(accept_loss=accept_loss, force=force)
    with run.console.activity.progress("Checking what would come back"):
        change_log = run.change_log.load(ids=ids or [])
        try:
            changes = [change_log.find(id_) for id_ in ids] if ids else latest_changes(change_log)
            change_set = plan_undo(change_log, changes, given)
        except Failure:
            if not run.options.dry_run:
                Publisher(change_log).sync()
            raise
    return change_set


@command(app, "keep", "reads", "keep k7m2qx9d", "keep k7m2qx9d --dry-run")
def keep(
    run: Run,
    id_: Annotated[str, typer.Argument(metavar="ID", help="A change's id.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be kept.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accepted; keep never asks.")] = False,
) -> Exit:
    """Close a change, and let its limits stay as they are now.

    It stops showing as open, and can still be undone by id. For a kill that a deploy has
    overridden, this accepts the deploy's value.
    """
    from throttlectl.changes.keep import keep_change
    from throttlectl.changes.sharing import Publisher
    from throttlectl.cli.views.change_report import history_denial
    from throttlectl.cli.views.history_report import change_document

    change_log = run.change_log.load(ids=[id_])
    change, publisher = change_log.find(id_), Publisher(change_log)
    problem = keep_change(change_log, publisher, change, dry_run)
    is_replaced = bool(change.replaced_entries) or change.state == "overtaken"
    text = f"{'Would keep' if dry_run else 'Kept'} {change.id} ({change.title})."
    if is_replaced:
        text += " What has replaced its values stays."
    undo_command = run.aws.command("undo", change.id, force=is_replaced)
    run.show(change_document(change), Note(f"{text} To undo it all the same:", (undo_command,)))
    run.console.tell(*history_denial(publisher.history_denial))
    if problem:
        run.could_not_read(f"Teammates still see it as open. Run this again. {problem}")
    return Exit.DONE
