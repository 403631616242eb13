"""`alarms`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.audit import TableOption, chosen_tables
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import Failure, Note, UsageError
from throttlectl.common.text import count
from throttlectl.output.blocks import Block, Cell, Table, Value

if TYPE_CHECKING:
    from throttlectl.account.model import Account
    from throttlectl.changes.change_set import ChangeSet
    from throttlectl.limits.alarms.coverage import Coverage
    from throttlectl.limits.alarms.needs import Tuning
    from throttlectl.limits.tenants.tables import CounterTable

app = new_app(
    "alarms",
    "Check and create the throttling alarms.",
    "alarms list",
    "alarms apply --topic oncall",
)

Resources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[RESOURCE...]", help="Only these, as `alarms list` names them. * matches anything."
    ),
]


@command(app, "list", "reads", "alarms list", "alarms list 'shop:*' -o json")
def list_(
    run: Run, resources: Resources = None, table: TableOption = None, config: ConfigOption = None
) -> None:
    """Show what should have an alarm, and which alarm covers it.

    Your own alarms count, if they watch the right metric and tell someone.
    """
    from throttlectl.account.model import Account
    from throttlectl.findings.section import read_audit_section
    from throttlectl.limits.alarms.coverage import usual_topic
    from throttlectl.limits.alarms.playbooks import playbooks_folder
    from throttlectl.limits.alarms.topics import deaf_topics

    settings, tables = read_audit_section(config), chosen_tables(table, config)
    account = Account(run.aws)
    coverage, notes, problems = _read(run, account, tables, settings.tuning, resources or [])
    columns = ("Resource", "Watch", "Coverage", "Alarm", "State")
    blocks: list[Block] = [Table(columns, [_row(each) for each in coverage])]
    blocks += notes
    blocks += ["", Note(f"Playbooks: {playbooks_folder(settings.playbooks)}", tone="quiet")]
    if gaps := sum(each.status != "covered" for each in coverage):
        alarms = account.alarms().get()
        deaf, _ = deaf_topics(account, alarms)
        topic = settings.alarms.topic or usual_topic(alarms, deaf)
        fix = run.aws.command(
            "alarms apply",
            *resources or (),
            topic=topic or "TOPIC",
            table=table,
            config=settings.file,
        )
        how = "To close" if topic else "With your SNS topic in place of TOPIC, this closes"
        blocks += [Note(f"{how} {count(gaps, 'gap')}:", (fix,))]
    run.show([_document(each, settings.playbooks) for each in coverage], *blocks)
    run.could_not_read(*problems)


@command(
    app,
    "apply",
    "writes",
    "alarms apply --topic oncall --dry-run",
    "alarms apply account 'shop:*' --topic oncall",
    "alarms apply --topic arn:aws:sns:us-east-1:123456789012:oncall --table rate-limits",
)
def apply(
    run: Run,
    resources: Resources = None,
    topic: Annotated[
        str | None,
        typer.Option(
            "--topic",
            metavar="TOPIC",
            help="The SNS topic to notify, by name or ARN. Default: the one in throttlectl.yaml.",
        ),
    ] = None,
    table: TableOption = None,
    config: ConfigOption = None,
) -> "ChangeSet":
    """Create the missing alarms, and say what they cost.

    They watch the account's claimed concurrency and share of calls throttled, each capped
    function's throttles, the age of each queue's and stream's backlog, each stage's share of 4XX,
    and the counter table's refusals and throttles. The change is kept, and `undo ID` takes it
    back. An alarm that is not throttlectl's is never touched.
    """
    from throttlectl.account.model import Account
    from throttlectl.findings.section import read_audit_section
    from throttlectl.limits.alarms.planning import plan_alarms
    from throttlectl.limits.alarms.topics import find_topic

    settings, tables = read_audit_section(config), chosen_tables(table, config)
    if (topic := settings.alarms.topic if topic is None else topic) is None:
        raise UsageError(
            "Name the SNS topic to notify with --topic, or as audit.alarms.topic in "
            "throttlectl.yaml."
        )
    arn, doubts = find_topic(run.aws, topic)
    account = Account(run.aws)
    coverage, notes, problems = _read(run, account, tables, settings.tuning, resources or [])
    change_set = plan_alarms(coverage, arn, settings.tuning)
    change_set.notes += [*doubts, *notes]
    change_set.problems += problems
    return change_set


def _row(coverage: "Coverage") -> list[Value]:
    from throttlectl.limits.alarms.coverage import is_ours

    need, status, alarm = coverage.need, coverage.status, coverage.alarm
    shown = Cell(status, status, "good" if status == "covered" else "warning")
    if alarm is None:
        return [need.resource, need.kind, shown, None, None]
    text = "no data" if alarm.state == "INSUFFICIENT_DATA" else alarm.state
    state = Cell(alarm.state, text, "bad" if alarm.is_firing else "plain")
    # Our names only repeat the first two columns, and would not fit beside them.
    name = Cell(alarm.name, "throttlectl's" if is_ours(alarm) else alarm.name)
    return [need.resource, need.kind, shown, name, state]


def _document(coverage: "Coverage", playbooks: str | None) -> dict[str, Any]:
    from throttlectl.limits.alarms.coverage import is_ours
    from throttlectl.limits.alarms.playbooks import playbook_link

    need, alarm = coverage.need, coverage.alarm
    return {
        "resource": need.resource,
        "watch": need.kind,
        "coverage": coverage.status,
        "alarm": alarm and alarm.name,
        "ours": alarm and is_ours(alarm),
        "state": alarm and alarm.state,
        "playbook": playbook_link(playbooks, need.playbook),
    }


def _read(
    run: Run, account: "Account", tables: "list[CounterTable]", tuning: "Tuning", only: list[str]
) -> tuple["list[Coverage]", list[Note], list[Failure]]:
    """The coverage of what could be read, notes about it, and why the rest could not be."""
    from throttlectl.account.fleet import fleet
    from throttlectl.account.unread import by_cause
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.limits.alarms.coverage import coverage_of, only_for
    from throttlectl.limits.alarms.lifetimes import source_lifetimes
    from throttlectl.limits.alarms.needs import needs_of
    from throttlectl.limits.alarms.tables import ask_for_tables, table_uses
    from throttlectl.limits.alarms.topics import deaf_topics
    from throttlectl.limits.everything import read_limits
    from throttlectl.limits.stages.loading import all_stages

    alarms, reading_lifetimes = account.alarms(), source_lifetimes(account)
    ask_for_tables(account, tables)
    with showing_sweeps(run.console.activity, account):
        unread = read_limits(account, triggers_and_plans=False)
    uses, notes = [], []
    for name, use in table_uses(account, tables).items():
        if isinstance(use, Failure):
            unread.append((f"table {name}", use))
            continue
        uses.append(use)
        if use.refusals is None:
            text = f"The limiter on {name} leaves no metric of its refusals, so they have no alarm."
            notes.append(Note(text))
    pool = account.pool().outcome()
    lifetimes, unread_sources = reading_lifetimes.get()
    needs = needs_of(
        None if isinstance(pool, Failure) else pool,
        fleet(account).or_else({}),
        [view for row in all_stages(account).or_else([]) for view in row.stages],
        uses,
        lifetimes,
        tuning,
    )
    deaf, unread_topics = deaf_topics(account, alarms.get())
    for arn, reason in deaf.items():
        text = f"Alarms cannot notify the topic {arn.rpartition(':')[2]}, which {reason}."
        notes.append(Note(text, tone="warning"))
    problems = by_cause([*unread, *unread_sources, *unread_topics])
    return only_for(coverage_of(needs, alarms.get(), deaf), only, problems), notes, problems
