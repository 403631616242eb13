"""What a counter table is used by, which decides where its refusals show."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.counters import describe_table
from throttlectl.aws.metrics import Metric, list_metrics
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.guard import reporting, rows
from throttlectl.limits.shedding.view import Shedding, read_shedding
from throttlectl.limits.tenants.tables import CounterTable


@dataclass(frozen=True)
class TableUse:
    name: str
    shedders: Sequence[Shedding]
    refusals: Metric | None
    """None if its limiter refuses without leaving a trace in CloudWatch."""


def guard_refusals(table: str) -> Metric:
    return Metric(reporting.NAMESPACE, "Refused", "Sum", (("Table", table),))


def table_metric(table: str, name: str) -> Metric:
    return Metric("AWS/DynamoDB", name, "Sum", (("TableName", table),))


def failed_conditions(table: str) -> Metric:
    return table_metric(table, "ConditionalCheckFailedRequests")


def table_uses(account: Account, tables: Sequence[CounterTable]) -> dict[str, TableUse | Failure]:
    """Wait for each table's use, by its name."""
    facts = ask_for_tables(account, tables)
    return {name: fact.outcome() for name, fact in facts.items()}


def ask_for_tables(account: Account, tables: Sequence[CounterTable]) -> dict[str, Fact[TableUse]]:
    facts = {}
    for table in tables:
        counts_refusals = table.columns.counts_refusals if table.columns else None
        arguments = table.name, tuple(table.shedders), counts_refusals
        facts[table.name] = account.ask(f"table {table.name}", _read_use, *arguments)
    return facts


def _read_use(
    aws: Aws, table: str, shedder_names: Sequence[str], counts_refusals: bool | None
) -> TableUse:
    """`counts_refusals` is None for a table with no columns of its own in the config."""
    has_common_key = describe_table(aws, table).key_types == {rows.KEY: "S"}
    shedders = []
    if has_common_key:
        shedders = [found for name in shedder_names if (found := read_shedding(aws, table, name))]
    exact = guard_refusals(table)
    # Failed conditions count any handler's refusals, but a shedder's lost races too.
    if shedders or dict(exact.dimensions) in list_metrics(aws, exact.namespace, exact.name):
        return TableUse(table, shedders, exact)
    refuses_by_condition = has_common_key if counts_refusals is None else not counts_refusals
    return TableUse(table, shedders, failed_conditions(table) if refuses_by_condition else None)
