"""The counter tables that throttlectl.yaml describes. With no file, nothing slow is imported."""

from dataclasses import replace
from pathlib import Path

from throttlectl.common.config_path import find_config
from throttlectl.common.errors import UsageError
from throttlectl.common.text import listing
from throttlectl.limits.tenants.description import CounterTable, check_table_name

__all__ = [
    "CounterTable",
    "check_table_name",
    "check_table_option",
    "choose_table",
    "configured_tables",
]


def configured_tables(config: Path | None = None) -> list[CounterTable]:
    return list(_read(config)[0].values())


def check_table_option(name: str | None) -> None:
    try:
        if name is not None:
            check_table_name(name)
    except ValueError as error:
        raise UsageError(f"Check --table: {error}.") from None


def choose_table(name: str | None, config: Path | None = None) -> CounterTable:
    """The table that --table names, configured or not; else the only one configured."""
    tables, unlisted = _read(config)
    if name is not None:
        check_table_option(name)
        return tables.get(name) or replace(unlisted, name=name)
    if not tables:
        raise UsageError(
            "Name the DynamoDB table with --table, or under tenants.tables in throttlectl.yaml."
        )
    if len(tables) > 1:
        raise UsageError(f"The tables {listing(tables)} are configured. Choose one with --table.")
    return next(iter(tables.values()))


def _read(config: Path | None) -> tuple[dict[str, CounterTable], CounterTable]:
    """The tables by name, and what applies to any other."""
    if not find_config(config):
        return {}, CounterTable("")
    # These bring in pydantic and PyYAML, which a command with no file should not wait for.
    from throttlectl.common.config import read_section
    from throttlectl.limits.tenants.section import TenantsSection

    section = read_section(config, "tenants", TenantsSection)
    return {name: section.table(name) for name in section.tables}, section.table("")
