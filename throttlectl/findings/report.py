"""Run the rules over each region's snapshot, and apply the waivers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from throttlectl.common.errors import Failure
from throttlectl.findings.findings import RANK, Finding
from throttlectl.findings.rules import alarms, functions, gateway, leftovers, pool, triggers
from throttlectl.findings.section import AuditSection, Waiver
from throttlectl.findings.snapshot import Snapshot
from throttlectl.limits.alarms.survey import matches
from throttlectl.limits.plans.periods import day_of

RULES: Sequence[Callable[[Snapshot, AuditSection], Iterable[Finding]]] = (
    functions.function_stopped,
    gateway.stage_blocked,
    functions.events_dropped,
    triggers.stream_expiring,
    pool.pool_claimed,
    pool.pool_reserved,
    functions.function_at_cap,
    triggers.trigger_over_cap,
    leftovers.change_forgotten,
    gateway.dead_route_setting,
    gateway.quota_running_out,
    leftovers.shedder_overridden,
    leftovers.shedding_now,
    alarms.alarm_useless,
    gateway.stage_unlimited,
    gateway.plan_unlimited,
    functions.function_uncapped,
    alarms.alarm_missing,
    triggers.batch_failures_unreported,
    functions.reservation_idle,
)
"""In the order of a report."""


@dataclass(frozen=True)
class RegionReport:
    region: str
    findings: Sequence[Finding]
    """Worst first."""
    waived: Sequence[tuple[Finding, Waiver]]
    unread: Sequence[tuple[str, Failure]]
    snapshot: Snapshot | None
    """None if the region could not be audited at all."""


def judge(
    snapshots: Mapping[str, Snapshot | Failure], settings: AuditSection
) -> list[RegionReport]:
    read = [each for each in snapshots.values() if isinstance(each, Snapshot)]
    # A configured table need only be in one of the regions.
    nowhere = [
        (f"table {name}", failure)
        for name, failure in (read[0].absent_tables if read else {}).items()
        if all(name in each.absent_tables for each in read)
    ]
    return [
        RegionReport(region, [], [], [("anything", each)], None)
        if isinstance(each, Failure)
        else _judge(each, settings, nowhere if each is read[0] else [])
        for region, each in snapshots.items()
    ]


def _judge(
    snapshot: Snapshot, settings: AuditSection, absent: Sequence[tuple[str, Failure]]
) -> RegionReport:
    region = snapshot.aws.region
    found = [finding for rule in RULES for finding in rule(snapshot, settings)]
    found.sort(key=lambda finding: -RANK[finding.severity])
    standing, waived = [], []
    for finding in found:
        matching = [waiver for waiver in settings.waivers if _covers(waiver, finding, region)]
        waiver = max(matching, key=lambda waiver: waiver.until, default=None)
        if waiver is None:
            standing.append(finding)
        elif waiver.until >= day_of(snapshot.now):
            waived.append((finding, waiver))
        else:
            message = f"{finding.message} Its waiver ended on {waiver.until}."
            standing.append(replace(finding, message=message))
    unread = {(what, str(why)): (what, why) for what, why in (*snapshot.unread, *absent)}
    return RegionReport(region, standing, waived, list(unread.values()), snapshot)


def _covers(waiver: Waiver, finding: Finding, region: str) -> bool:
    is_here = waiver.rule == finding.rule and waiver.region in (None, region)
    return is_here and matches(waiver.resource, finding.resource)
