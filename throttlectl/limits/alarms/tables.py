"""What a counter table is used by, which decides where its refusals show."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.aws.counters import describe_table
from throttlectl.aws.metrics import Metric, list_metrics
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each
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


def read_tables(aws: Aws, tables: Sequence[CounterTable]) -> dict[str, TableUse | Failure]:
    uses = each(lambda table: _read(aws, table), tables)
    return {table.name: use for table, use in zip(tables, uses, strict=True)}


def _read(aws: Aws, table: CounterTable) -> TableUse:
    has_common_key = describe_table(aws, table.name).key_types == {rows.KEY: "S"}
    names = table.shedders if has_common_key else ()
    shedders = [found for name in names if (found := read_shedding(aws, table.name, name))]
    exact = guard_refusals(table.name)
    # Failed conditions count any handler's refusals, but a shedder's lost races too.
    if shedders or dict(exact.dimensions) in list_metrics(aws, exact.namespace, exact.name):
        return TableUse(table.name, shedders, exact)
    by_condition = not table.columns.counts_refusals if table.columns else has_common_key
    return TableUse(table.name, shedders, failed_conditions(table.name) if by_condition else None)
