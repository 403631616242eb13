"""`key`."""

from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.plan import MOST, PlanArgument, api_names_from
from throttlectl.cli.help import new_app
from throttlectl.cli.key_values import DiscreetGroup, hide_in_reason
from throttlectl.cli.run import Run, waivers
from throttlectl.common.errors import Failure, Note
from throttlectl.output.blocks import Block, Cell, Format, Table

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet


app = new_app(
    "key",
    "API keys, by name or id. Their secret values are never shown or stored.",
    "key show acme",
    "key grant acme 5000",
    "key move initech restricted",
)
app.info.cls = DiscreetGroup

KeyArgument = Annotated[
    str, typer.Argument(metavar="KEY", help="A name, an id or an ARN; not the secret value.")
]


@command(app, "show", "reads", "key show acme", "key show acme -o json")
def show(run: Run, key: KeyArgument) -> None:
    """Show a key's state, its plans, and its use of each."""
    from throttlectl.account.model import Account
    from throttlectl.cli.views import plan_report as report
    from throttlectl.common.parallel import each
    from throttlectl.limits.keys.names import find_key
    from throttlectl.limits.plans.names import api_names
    from throttlectl.limits.plans.usage import key_usage

    aws, account = run.aws, Account(run.aws)
    naming = api_names(account)
    found = find_key(aws, key)
    plans = account.gateway.plans(found.id).get()
    usages = list(zip(plans, each(lambda plan: key_usage(aws, plan, found), plans), strict=True))
    names = api_names_from(run, naming)
    documents = [
        report.plan_document(plan, names) | report.usage_document(usage) for plan, usage in usages
    ]
    state = "enabled" if found.enabled else Cell("disabled", "disabled", "bad")
    blocks: list[Block] = [Table(("Key", "Id", "State"), [(found.name, found.id, state)]), ""]
    if plans:
        blocks += [report.plan_table(plans, names, "Plan"), "", report.key_usage_table(usages), ""]
        blocks.append(" ".join([*map(report.period_text, plans), report.LAG]))
        blocks += report.blocking_notes(plans)
    else:
        text = "It is in no usage plan, so every method that requires a key refuses it."
        blocks.append(Note(text, tone="warning"))
    if run.console.format is Format.TSV:
        blocks[0] = report.whole_key_table(found, usages)
    run.show(
        {"key_id": found.id, "name": found.name, "enabled": found.enabled, "plans": documents},
        *blocks,
    )
    run.could_not_read(*(usage for _, usage in usages if isinstance(usage, Failure)))


@command(app, "disable", "writes", "key disable initech --reason 'flooding /reports'")
def disable(run: Run, key: KeyArgument) -> "ChangeSet":
    """Refuse a key with 403, in all its plans. It takes a few minutes to bite."""
    return _switch(run, key, enabled=False)


@command(app, "enable", "writes", "key enable vandelay")
def enable(run: Run, key: KeyArgument) -> "ChangeSet":
    """Accept a disabled key again."""
    return _switch(run, key, enabled=True)


@command(app, "grant", "writes", "key grant acme 5000", "key grant acme 5000 --plan starter")
def grant(
    run: Run,
    key: KeyArgument,
    requests: Annotated[
        int, typer.Argument(min=1, max=MOST, metavar="N", help="How many more requests.")
    ],
    plan: Annotated[
        str | None, typer.Option("--plan", metavar="PLAN", help="Which, if the key is in several.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if an earlier grant is in doubt.")
    ] = False,
) -> "ChangeSet":
    """Give one key N more requests this period.

    Its plan is untouched. An undo takes back N, or whatever is left if that is less.
    """
    from throttlectl.limits.keys.planning import plan_grant

    hide_in_reason(run)
    return plan_grant(run.change_log, key, requests, plan, waivers(force=force))


@command(app, "move", "writes", "key move initech restricted", "key move acme enterprise --keep")
def move(
    run: Run,
    key: KeyArgument,
    plan: PlanArgument,
    source: Annotated[
        str | None,
        typer.Option(
            "--plan", "--from", metavar="PLAN", help="The plan to leave, if the key is in several."
        ),
    ] = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go ahead even if the key loses a stage.")
    ] = False,
) -> "ChangeSet":
    """Move a key to another plan.

    This is how to slow one client without blocking it. If the key cannot join the new plan, it
    stays in the old one.
    """
    from throttlectl.limits.keys.planning import plan_move

    hide_in_reason(run)
    return plan_move(run.aws, key, plan, source, waivers(accept_loss=accept_loss))


def _switch(run: Run, key: str, enabled: bool) -> "ChangeSet":
    from throttlectl.limits.keys.planning import plan_switch

    hide_in_reason(run)
    return plan_switch(run.aws, key, enabled)
