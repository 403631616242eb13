"""The load shedders that `status` and `why` know of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each
from throttlectl.limits.shedding.view import Shedding, read_shedding
from throttlectl.limits.tenants.tables import (
    CounterTable,
    choose_table,
    configured_tables,
)


@dataclass(frozen=True)
class Shedders:
    tables: list[str] = field(default_factory=list)
    found: list[Shedding] = field(default_factory=list)
    problems: list[Failure] = field(default_factory=list)


def shedders_of(account: Account, table: str | None, config: Path | None) -> Fact[Shedders]:
    return account.ask("the load shedders", _read_shedders, table, config)


def _tables(table: str | None, config: Path | None) -> Sequence[CounterTable]:
    return configured_tables(config) if table is None else [choose_table(table, config)]


def _read_shedders(aws: Aws, table: str | None, config: Path | None) -> Shedders:
    """In `table`, or else in each configured one. A broken settings file spoils only this part."""
    tables = attempt(_tables, table, config)
    failures = []
    if isinstance(tables, Failure):
        failures.append(tables)
        tables = [] if table is None else [CounterTable(table)]
    wanted = [(each_table.name, name) for each_table in tables for name in each_table.shedders]
    results = each(lambda shedder: read_shedding(aws, *shedder), wanted)
    failures += [result for result in results if isinstance(result, Failure)]
    return Shedders(
        [each_table.name for each_table in tables],
        [result for result in results if isinstance(result, Shedding)],
        [Failure(f"Load shedding could not be read. {f}", *f.commands) for f in failures],
    )
