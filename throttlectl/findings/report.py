"""An audit: run every rule over a region, and apply the waivers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from throttlectl.account.model import Account
from throttlectl.account.unread import Unread
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import RANK, Finding
from throttlectl.findings.registry import AUDITED, CHECKS

# Importing a module of rules attaches them to the registry.
from throttlectl.findings.rules import (  # noqa: F401
    alarms,
    backlogs,
    functions,
    gateway,
    leftovers,
    pool,
    runaways,
    triggers,
)
from throttlectl.findings.section import AuditSection, Waiver
from throttlectl.limits.alarms.coverage import matches
from throttlectl.limits.everything import ask_for_limits, read_limits
from throttlectl.limits.plans.periods import day_of
from throttlectl.limits.tenants.tables import CounterTable


@dataclass(frozen=True)
class Audited:
    """What an audit looked at. It holds no facts, so a region's are freed when its audit ends."""

    aws: Aws
    at: float
    functions: int
    stages: int
    absent_tables: dict[str, Failure]


@dataclass(frozen=True)
class RegionReport:
    region: str
    findings: Sequence[Finding]
    """Worst first."""
    waived: Sequence[tuple[Finding, Waiver]]
    unread: Sequence[Unread]
    audited: Audited | None
    """None if the region could not be audited at all."""
    not_allowed: Sequence[Unread] = ()
    """What another account hides. It changes no exit code."""

    @classmethod
    def of_failure(cls, region: str, failure: Failure) -> "RegionReport":
        return cls(region, [], [], [("anything", failure)], None)


def audit_region(
    account: Account, settings: AuditSection, tables: Sequence[CounterTable]
) -> RegionReport:
    """Raises only if none of the region's limits could be read."""
    evidence = Evidence(account, settings, tables)
    ask_for_limits(account)
    # Each rule has a thread, so that what it reads does not wait for the sweep of functions.
    running = [spawn(_run_rule, rule_id, evidence) for rule_id in AUDITED]
    for what, why in read_limits(account):
        evidence.note_unread(what, why)
    found = [finding for rule in running for finding in rule.result()]
    found.sort(key=lambda finding: -RANK[finding.severity])
    standing, waived = _apply_waivers(found, evidence)
    sizes = len(evidence.functions), len(evidence.stages)
    audited = Audited(account.aws, account.now, *sizes, evidence.absent_tables)
    not_allowed = list(evidence.not_allowed.items())
    return RegionReport(account.aws.region, standing, waived, evidence.unread, audited, not_allowed)


def noting_lost_tables(reports: Sequence[RegionReport]) -> list[RegionReport]:
    """A configured table need only be in one region. One that is in none counts as unread."""
    absences = [report.audited.absent_tables for report in reports if report.audited]
    if not absences:
        return list(reports)
    lost = [
        (f"table {name}", failure)
        for name, failure in absences[0].items()
        if all(name in absent for absent in absences)
    ]
    first = next(report for report in reports if report.audited)
    noted = replace(first, unread=[*first.unread, *lost])
    return [noted if report is first else report for report in reports]


def _run_rule(rule_id: str, evidence: Evidence) -> list[Finding]:
    """A rule that meets a Failure keeps what it had found, and makes the audit incomplete."""
    found: list[Finding] = []
    if failure := attempt(found.extend, CHECKS[rule_id](evidence)):
        evidence.note_unread(f"what {rule_id} checks", failure)
    return found


def _apply_waivers(
    found: Sequence[Finding], evidence: Evidence
) -> tuple[list[Finding], list[tuple[Finding, Waiver]]]:
    standing, waived = [], []
    for finding in found:
        waivers = evidence.settings.waivers
        matching = [each for each in waivers if _covers(each, finding, evidence.aws.region)]
        waiver = max(matching, key=lambda waiver: waiver.until, default=None)
        if waiver is None:
            standing.append(finding)
        elif waiver.until >= day_of(evidence.now):
            waived.append((finding, waiver))
        else:
            lapsed = f"{finding.evidence} Its waiver ended on {waiver.until}."
            standing.append(replace(finding, evidence=lapsed))
    return standing, waived


def _covers(waiver: Waiver, finding: Finding, region: str) -> bool:
    is_here = waiver.rule == finding.rule and waiver.region in (None, region)
    return is_here and matches(waiver.resource, finding.subject)
