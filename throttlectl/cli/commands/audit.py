"""`audit`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import Exit, Failure, Refused, UsageError
from throttlectl.output.blocks import Format

if TYPE_CHECKING:
    from throttlectl.aws.session import Aws
    from throttlectl.findings.report import RegionReport
    from throttlectl.findings.section import AuditSection
    from throttlectl.limits.tenants.tables import CounterTable

app = new_app()

_MOST_REGIONS = 40

TableOption = Annotated[
    str | None,
    typer.Option(
        "--table", metavar="NAME", help="A counter table. Default: all those in throttlectl.yaml."
    ),
]


class FailOn(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"
    NEVER = "never"


class AuditFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    TSV = "tsv"
    MARKDOWN = "markdown"
    PROMETHEUS = "prometheus"


@command(
    app,
    "audit",
    "reads",
    "audit",
    "audit --quiet --regions us-east-1,eu-west-1",
    "audit --fail-on never -o prometheus",
)
def audit(
    run: Run,
    fail_on: Annotated[
        FailOn,
        typer.Option(
            metavar="SEVERITY", help="Exit 4 from this one up: info, warning, critical or never."
        ),
    ] = FailOn.WARNING,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only what makes it exit non-zero.")
    ] = False,
    regions: Annotated[
        list[str] | None,
        typer.Option("--regions", metavar="REGION,...", help="Audit these side by side."),
    ] = None,
    table: TableOption = None,
    config: ConfigOption = None,
    output: Annotated[
        AuditFormat,
        typer.Option(
            "--output", "-o", metavar="FORMAT", help="table, json, tsv, markdown or prometheus."
        ),
    ] = AuditFormat.TABLE,
) -> Exit | None:
    """Find limits that are about to bite, and what incidents have left behind. It only reads.

    Each finding comes with the command that fixes it. Exit codes: 0 nothing to report,
    4 findings, 5 something could not be read, 1 nothing could. Thresholds and waivers go in
    throttlectl.yaml.
    """
    from throttlectl.cli.views import audit_report
    from throttlectl.findings.report import RegionReport, noting_lost_tables
    from throttlectl.findings.section import read_audit_section

    settings, tables = read_audit_section(config), chosen_tables(table, config)
    results = _audit_each(run, _regions(run, regions), settings, tables)
    reports, failures = [], []
    for region, result in results.items():
        if isinstance(result, Failure):
            failures.append(result)
            reports.append(RegionReport.of_failure(region, result))
        else:
            reports.append(result)
    view = audit_report.AuditView(noting_lost_tables(reports), settings.playbooks, fail_on, quiet)
    if output is AuditFormat.PROMETHEUS:
        run.console.write(audit_report.prometheus(view))
    if len(failures) == len(results):
        raise failures[0]
    if output is not AuditFormat.PROMETHEUS:
        run.console.format = Format(output)
        audit_report.show(run.console, view)
    run.could_not_read(*view.problems)
    return Exit.FINDINGS if view.has_news and not run.incomplete else None


def chosen_tables(table: str | None, config: Path | None) -> "list[CounterTable]":
    """The one named, or else all that are configured."""
    from throttlectl.limits.tenants.tables import choose_table, configured_tables

    return configured_tables(config) if table is None else [choose_table(table, config)]


def _regions(run: Run, typed: list[str] | None) -> list[str]:
    from throttlectl.findings.section import check_region

    if typed is None:
        return []
    if run.options.region:
        raise UsageError("Give --region or --regions, not both.")
    names = " ".join(typed).replace(",", " ").split() or [""]
    try:
        regions = list(dict.fromkeys(map(check_region, names)))
    except ValueError as error:
        raise UsageError(f"Check --regions: {error}.") from None
    if len(regions) > _MOST_REGIONS:
        raise UsageError(f"Name at most {_MOST_REGIONS} regions.")
    return regions


def _audit_each(
    run: Run, regions: list[str], settings: "AuditSection", tables: "list[CounterTable]"
) -> "dict[str, RegionReport | Failure]":
    """With no regions, the one that is in force."""
    from throttlectl.account.model import Account
    from throttlectl.cli.sweeps import showing_sweeps
    from throttlectl.common.parallel import attempt, each
    from throttlectl.findings.report import audit_region

    def audit_one(aws: "Aws") -> "RegionReport":
        account = Account(aws)
        with showing_sweeps(run.console.activity, account):
            return audit_region(account, settings, tables)

    if not regions:
        aws = attempt(lambda: run.aws)
        if isinstance(aws, Failure):
            return {run.options.region or "": aws}
        return {aws.region: attempt(audit_one, aws)}
    results = each(lambda region: audit_one(run.connect(region)), regions, 8)
    # The wrong account is wrong everywhere.
    if refusal := next((result for result in results if isinstance(result, Refused)), None):
        raise refusal
    return dict(zip(regions, results, strict=True))
