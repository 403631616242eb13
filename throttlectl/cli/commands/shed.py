"""The `shed` commands: see what a load shedder is doing, and change its policy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.commands.table_option import TableOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import NotFound, UsageError
from throttlectl.common.text import listing

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet


app = new_app(
    "shed",
    "Load shedding inside the handler.",
    "shed show --table rate-limits",
    "shed set --table rate-limits --share 30%",
)

Name = Annotated[
    str | None,
    typer.Option(
        "--name",
        metavar="NAME",
        help="The shedder's name. Default: the only one configured, or else `default`.",
    ),
]


@command(app, "show", "reads", "shed show --table rate-limits")
def show(
    run: Run, table: TableOption = None, name: Name = None, config: ConfigOption = None
) -> None:
    """Show what is being shed now, the latency behind it, and the policy in force."""
    from throttlectl.cli.views.shed_report import shedding_blocks, shedding_document
    from throttlectl.limits.shedding.view import read_shedding

    table, name = _table_and_shedder(table, name, config)
    shedding = read_shedding(run.aws, table, name)
    if shedding is None:
        raise NotFound(
            f"No shedder named {name} has used {table}. Check --table and --name against the "
            "handler's Shedder(...)."
        )
    run.show(shedding_document(shedding), *shedding_blocks(shedding))


@command(
    app,
    "set",
    "writes",
    "shed set --table rate-limits --tiers 300,400,800",
    "shed set --table rate-limits --share 30%",
    "shed set --table rate-limits --observe",
    "shed set --table rate-limits --enforce --share auto --tiers auto",
)
def set_(
    run: Run,
    tiers: Annotated[
        str | None,
        typer.Option(
            metavar="LOW,NORMAL,HIGH",
            help="The latency in ms from which each priority is shed; auto: the handler's own.",
        ),
    ] = None,
    share: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="Shed this share of all but critical traffic; auto: let latency decide.",
        ),
    ] = None,
    observe: Annotated[
        bool | None,
        typer.Option("--observe/--enforce", help="Only log what would be shed, or really shed."),
    ] = None,
    table: TableOption = None,
    name: Name = None,
    config: ConfigOption = None,
) -> "ChangeSet":
    """Change the tiers, force a share, or only observe. What you leave out stays as it is.

    It also turns a shedder that is off back on.
    """
    from throttlectl.limits.shedding.planning import parse_share, parse_tiers, plan_policy

    changes: dict[str, object] = {}
    if tiers is not None:
        changes["tiers_ms"] = parse_tiers(tiers)
    if share is not None:
        changes["forced_share"] = parse_share(share)
    if observe is not None:
        changes["mode"] = "observe" if observe else "enforce"
    if not changes:
        raise UsageError("Say what to set: --tiers, --share, --observe or --enforce.")
    table, name = _table_and_shedder(table, name, config)
    return plan_policy(run.aws, table, name, "set", **changes)


@command(app, "off", "writes", "shed off --table rate-limits --reason 'tiers are too tight'")
def off(
    run: Run, table: TableOption = None, name: Name = None, config: ConfigOption = None
) -> "ChangeSet":
    """Refuse nothing, and stop measuring. A forced share is dropped; tiers are kept."""
    from throttlectl.limits.shedding.planning import plan_policy

    table, name = _table_and_shedder(table, name, config)
    return plan_policy(run.aws, table, name, "off", mode="off", forced_share=None)


def _table_and_shedder(table: str | None, name: str | None, config: Path | None) -> tuple[str, str]:
    from throttlectl.guard.rows import DEFAULT_SHEDDER
    from throttlectl.limits.tenants.tables import choose_table

    chosen = choose_table(table, config)
    if name is not None:
        return chosen.name, name
    if len(chosen.shedders) > 1:
        raise UsageError(
            f"{chosen.name} has the shedders {listing(chosen.shedders)}. Choose one with --name."
        )
    return chosen.name, next(iter(chosen.shedders), DEFAULT_SHEDDER)
