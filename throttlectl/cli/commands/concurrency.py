"""`concurrency`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from throttlectl.cli.command import AcceptLoss, command
from throttlectl.cli.commands.kill import stop
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run, waivers
from throttlectl.common.errors import Failure, Note
from throttlectl.common.text import count, listing
from throttlectl.output.blocks import NOT_SET, UNKNOWN, Block, Cell, Table

if TYPE_CHECKING:
    from throttlectl.account.pool_holders import Holders
    from throttlectl.aws.functions import Pool, Provisioning
    from throttlectl.changes.change_set import ChangeSet

app = new_app(
    "concurrency",
    "Lambda's reserved and provisioned concurrency.",
    "concurrency list",
    "concurrency set reports 40",
)

FunctionArgument = Annotated[str, typer.Argument(metavar="FUNCTION", help="A name or an ARN.")]
_LARGEST = 10**7

# Asking five functions for their provisioned concurrency takes a second.
_MOST_ASKED_WHILE_CALM = 10


@command(app, "list", "reads", "concurrency list", "concurrency list -o json")
def list_(run: Run) -> None:
    """Show every function's reservation, and what is left of the account's pool."""
    from throttlectl.account.fleet import fleet
    from throttlectl.account.model import Account
    from throttlectl.account.overview import look_at
    from throttlectl.account.pool_holders import pool_holders
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.common.parallel import spawn

    account = Account(run.aws)
    reading_pool = account.pool()
    reading_use = spawn(look_at, account, [], account.now)
    with showing_sweeps(run.console.activity, account, "Functions"):
        rows = fleet(account).get().values()
    pool = reading_pool.outcome()
    with run.console.activity.progress("Finding what holds the pool"):
        use = reading_use.result()
        most_asked = None if use.under_pressure else _MOST_ASKED_WHILE_CALM
        holders = pool_holders(account, use.held, most_asked)
    cells = [(r.function.name, UNKNOWN if r.error else _reservation_cell(r.reserved)) for r in rows]
    run.show(
        [
            _row(row.function.name, row.reserved, row.error) | _held_by(row.function.name, holders)
            for row in rows
        ],
        Table(("Name", "Reserved"), cells, "This region has no function."),
        *_pool_blocks(pool),
        *_holder_blocks(holders),
    )
    if unread := [row for row in rows if row.error]:
        names = listing(row.function.name for row in unread)
        run.could_not_read(f"{count(len(unread), 'reservation')} ({names}). {unread[0].error}")
    if isinstance(pool, Failure):
        run.could_not_read(pool)


@command(app, "show", "reads", "concurrency show order-worker")
def show(run: Run, function: FunctionArgument) -> None:
    """Show one function's reservation, provisioned concurrency, triggers, backlog and callers."""
    from throttlectl.account.backlogs import function_backlogs
    from throttlectl.account.function_names import explaining_absence, parse_function
    from throttlectl.account.model import Account
    from throttlectl.account.own_triggers import own_triggers
    from throttlectl.cli.views.caller_report import read_callers
    from throttlectl.cli.views.trigger_report import (
        backlog_notes,
        lag_document,
        report_unlisted_pipes,
        report_unread_backlogs,
        trigger_blocks,
        trigger_document,
    )

    account = Account(run.aws)
    name = parse_function(run.aws, function).name
    reading_pool, reading_provisioned = account.pool(), account.provisioned(name)
    reading_backlogs = function_backlogs(account, name)
    reading_callers = account.derive(f"the callers of {name}", read_callers, name)
    with explaining_absence(run.aws, name):
        reserved = account.reservation(name).get()
    pool, provisioned = reading_pool.outcome(), reading_provisioned.outcome()
    own = own_triggers(account, name)
    backlogs, callers = reading_backlogs.get(), reading_callers.get()
    problems = [part for part in (pool, provisioned, own.failure) if isinstance(part, Failure)]
    document = _row(name, reserved, problems[0] if problems else None)
    document |= {"provisioned": None, "provisioning": None}
    triggers = [trigger_document(trigger, backlogs) for trigger in own.triggers]
    document["triggers"] = None if own.failure else triggers
    events = next((lag for lag in backlogs.lags if lag.trigger is None), None)
    document["async_events"] = lag_document(events)
    document["callers"] = None if callers.failures else callers.document()
    by_qualifier: Cell | str | None = UNKNOWN
    failures: list[Note] = []
    if not isinstance(provisioned, Failure):
        document["provisioned"] = {key: each.requested for key, each in provisioned.items()}
        document["provisioning"] = {key: asdict(each) for key, each in provisioned.items()}
        by_qualifier = ", ".join(_provisioning(*item) for item in provisioned.items()) or None
        failures = [
            Note(
                f"Provisioning {key} failed: {each.reason or 'AWS gave no reason'}. To try again:",
                (run.aws.command("concurrency provision", f"{name}:{key}", each.requested),),
                "warning",
            )
            for key, each in provisioned.items()
            if each.has_failed
        ]
    run.show(
        document,
        Table(
            ("Name", "Reserved", "Provisioned"), [(name, _reservation_cell(reserved), by_qualifier)]
        ),
        *failures,
        *(
            ["", *trigger_blocks(own.triggers, backlogs)]
            if own.triggers
            else backlog_notes(backlogs)
        ),
        *callers.blocks(),
        *_pool_blocks(pool),
    )
    run.could_not_read(*problems)
    if not own.failure:
        report_unread_backlogs(run, backlogs)
    if callers.failures:
        run.console.tell(Note(f"It may have other callers. {callers.failures[0]}", tone="warning"))
    report_unlisted_pipes(run, own.pipes_failure)


@command(
    app,
    "set",
    "writes",
    "concurrency set reports 40 --reason 'month end'",
    "concurrency set thumbnails 1 --yes",
)
def set_(
    run: Run,
    function: FunctionArgument,
    reserved: Annotated[
        int, typer.Argument(min=0, max=_LARGEST, metavar="N", help="The cap. 0 is a kill.")
    ],
    accept_loss: AcceptLoss = False,
) -> "ChangeSet":
    """Reserve concurrency, which is both a guarantee and a cap.

    SQS triggers' maximum concurrency is lowered to stay within it, and comes back up with it.
    """
    if reserved == 0:
        return stop(run, [function], accept_loss)
    return _reserve(run, function, reserved, accept_loss)


@command(app, "unset", "writes", "concurrency unset reports")
def unset(run: Run, function: FunctionArgument) -> "ChangeSet":
    """Remove a reservation, so that the function shares the account's pool."""
    return _reserve(run, function, None)


@command(
    app,
    "provision",
    "writes",
    "concurrency provision billing:live 8",
    "concurrency provision billing:live 0",
)
def provision(
    run: Run,
    function: Annotated[
        str, typer.Argument(metavar="FUNCTION:ALIAS", help="An alias or a version.")
    ],
    amount: Annotated[
        int, typer.Argument(min=0, max=_LARGEST, metavar="N", help="How many. 0 removes it.")
    ],
) -> "ChangeSet":
    """Keep execution environments warm for an alias or a version."""
    from throttlectl.account.function_names import parse_function
    from throttlectl.account.model import Account
    from throttlectl.limits.functions.concurrency import plan_provisioned

    return plan_provisioned(Account(run.aws), parse_function(run.aws, function), amount)


def _reservation_cell(reserved: int | None) -> Cell:
    if reserved is None:
        return NOT_SET
    return Cell(0, "0 (stopped)", "bad") if reserved == 0 else Cell(reserved, f"{reserved:,}")


def _provisioning(qualifier: str, provisioning: "Provisioning") -> str:
    requested = f"{provisioning.requested} on {qualifier}"
    if provisioning.status in (None, "READY"):
        return requested
    state = "failed" if provisioning.has_failed else "in progress"
    allocated = "unknown" if provisioning.allocated is None else provisioning.allocated
    return f"{requested} ({state}, {allocated} allocated)"


def _reserve(run: Run, function: str, cap: int | None, accept_loss: bool = False) -> "ChangeSet":
    from throttlectl.account.function_names import parse_function
    from throttlectl.limits.functions.concurrency import plan_reservation

    name = parse_function(run.aws, function)
    with run.console.activity.progress("Checking what would change"):
        return plan_reservation(run.change_log, name, cap, waivers(accept_loss=accept_loss))


def _row(name: str, reserved: int | None, error: Failure | None) -> dict[str, Any]:
    return {"name": name, "reserved": reserved} | ({"error": str(error)} if error else {})


def _held_by(name: str, holders: "Holders") -> dict[str, Any]:
    own = {each.qualifier: each.amount for each in holders.provisioned if each.function == name}
    return {"provisioned": own} if own else {}


def _holder_blocks(holders: "Holders") -> list[Block]:
    """Only what the table of reservations does not show."""
    if not (holders.provisioned or holders.unexplained):
        return []
    return [Note(f"{holders.sentence} {holders.problem or ''}".strip(), tone="warning")]


def _pool_blocks(pool: "Pool | Failure") -> list[Block]:
    if isinstance(pool, Failure):
        return ["", "The account's pool is unknown."]
    return [
        "",
        f"Pool: limit {pool.limit:,}, reserved {pool.reserved:,}, can still reserve "
        f"{pool.reservable:,} (AWS keeps {pool.floor:,} unreserved).",
    ]
