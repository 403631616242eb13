"""An audit's result, in each format."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from throttlectl.common.errors import Failure, Note, Tone
from throttlectl.common.text import count, iso, listing
from throttlectl.findings.findings import PLAYBOOKS, RANK, Finding
from throttlectl.findings.report import RegionReport
from throttlectl.limits.alarms.playbooks import playbook_link
from throttlectl.limits.inventory import by_cause
from throttlectl.output.blocks import Block, Format, Table
from throttlectl.output.console import Console
from throttlectl.output.prometheus import Gauge, exposition

_TONES: dict[str, Tone] = {"critical": "bad", "warning": "warning", "info": "strong"}
_COLUMNS = ("region", "severity", "rule", "resource", "value", "message", "fix", "playbook")


@dataclass(frozen=True)
class View:
    reports: Sequence[RegionReport]
    playbooks: str | None
    fail_on: str
    quiet: bool

    def is_news(self, finding: Finding) -> bool:
        return RANK[finding.severity] >= RANK.get(self.fail_on, len(RANK))

    @property
    def has_news(self) -> bool:
        return any(self.is_news(finding) for each in self.reports for finding in each.findings)

    @property
    def problems(self) -> list[Failure]:
        return [
            Failure(f"{report.region}: {problem}") if len(self.reports) > 1 else problem
            for report in self.reports
            for problem in by_cause(report.unread)
        ]

    def shown(self, report: RegionReport) -> list[Finding]:
        return [finding for finding in report.findings if self.is_news(finding) or not self.quiet]

    def playbook(self, rule: str) -> str:
        return playbook_link(self.playbooks, PLAYBOOKS[rule])

    def row(self, report: RegionReport, finding: Finding) -> dict[str, Any]:
        return vars(finding) | {"region": report.region, "playbook": self.playbook(finding.rule)}


def show(console: Console, view: View) -> None:
    if view.quiet and not (view.has_news or view.problems):
        return
    audited = [report for report in view.reports if report.snapshot]
    if console.format in (Format.TABLE, Format.MARKDOWN):
        sections = [
            [*_section(view, r)] for r in audited if view.shown(r) or r.unread or not view.quiet
        ]
        console.result(None, *[block for section in sections for block in ("", *section)][1:])
        return
    document = _document(view)
    rows = [[row[column] for column in _COLUMNS] for row in document["findings"]]
    for report in audited:
        console.tell(_scope(report), _summary(report))
    console.result(document, Table(_COLUMNS, rows))


def prometheus(view: View) -> str:
    """Whole, even with --quiet: a series that comes and goes is hard to alert on."""
    accounts = (report.snapshot.aws.account for report in view.reports if report.snapshot)
    account = next(filter(None, accounts), "")
    complete, finished, totals, waived, findings = [], [], [], [], []
    for report in view.reports:
        where = {"account": account, "region": report.region}
        complete.append((where, int(not report.unread)))
        finished.append((where, int(time.time())))
        counts = Counter[str](finding.severity for finding in report.findings)
        # An incomplete audit cannot vouch for a 0.
        totals += [
            (where | {"severity": s}, counts[s]) for s in RANK if counts[s] or not report.unread
        ]
        waived += [(where, len(report.waived))] if report.snapshot else []
        findings += [
            (where | {"severity": each.severity, "rule": each.rule, "resource": each.resource}, 1)
            for each in report.findings
        ]
    gauges = (
        ("complete", "1 if everything could be read.", complete),
        ("timestamp_seconds", "When the audit ran.", finished),
        ("findings", "Findings that are not waived, by severity.", totals),
        ("waived", "Findings that are waived.", waived),
        ("finding", "Findings that are not waived, by rule and resource.", findings),
    )
    return exposition([Gauge(f"throttlectl_audit_{name}", text, s) for name, text, s in gauges])


def _document(view: View) -> dict[str, Any]:
    snapshots = [report.snapshot for report in view.reports if report.snapshot]
    return {
        "account": snapshots[0].aws.account,
        "regions": [report.region for report in view.reports],
        "at": iso(snapshots[0].now),
        "findings": [view.row(r, finding) for r in view.reports for finding in view.shown(r)],
        "waived": [
            view.row(report, finding) | {"reason": waiver.reason, "until": str(waiver.until)}
            for report in view.reports
            for finding, waiver in report.waived
        ],
        "unknown": [
            {"region": report.region, "resource": what, "error": str(why)}
            for report in view.reports
            for what, why in report.unread
        ],
    }


def _section(view: View, report: RegionReport) -> Iterator[Block]:
    yield _scope(report)
    minor = []
    for (severity, rule), group in groupby(view.shown(report), lambda f: (f.severity, f.rule)):
        findings = list(group)
        if severity == "info" and not view.is_news(findings[0]):
            minor.append(f"{rule}: {listing(dict.fromkeys(f.resource for f in findings), 3)}")
            continue
        yield ""
        yield Note(f"{severity.upper()} {rule}", tone=_TONES[severity])
        for fix, alike in groupby(findings, lambda finding: finding.fix):
            *others, last = (finding.message for finding in alike)
            yield from others
            yield Note(last, (fix,))
        yield Note(f"Playbook: {view.playbook(rule)}", tone="quiet")
    if minor:
        yield ""
        yield Note("INFO (--fail-on info shows each, with its fix)", tone="strong")
        yield from minor
    if report.waived and not view.quiet:
        yield ""
        yield Note("WAIVED", tone="strong")
        for waiver, alike_waived in groupby(report.waived, lambda pair: pair[1]):
            resources = listing((finding.resource for finding, _ in alike_waived), 3)
            yield f"{waiver.rule}: {resources}, until {waiver.until} ({waiver.reason})"
    yield ""
    yield _summary(report)


def _scope(report: RegionReport) -> Note:
    return Note(report.snapshot.aws.describe() if report.snapshot else report.region, tone="quiet")


def _summary(report: RegionReport) -> Note:
    counts = Counter[str](finding.severity for finding in report.findings)
    parts = [f"{counts[severity]:,} {severity}" for severity in reversed(RANK) if counts[severity]]
    text = (
        f"{count(len(report.findings), 'finding')}: {', '.join(parts)}" if parts else "No findings"
    )
    text += " in what could be read." if report.unread else "."
    # The top of a long report has scrolled away by now.
    if worst := dict.fromkeys(f.rule for f in report.findings if f.severity == "critical"):
        text += f" Start with {listing(worst)}."
    if report.waived:
        text += f" {len(report.waived):,} waived."
    if report.snapshot and not report.unread:
        inventory = report.snapshot.inventory
        text += (
            f" Checked {count(len(report.snapshot.functions), 'function')} and "
            f"{count(len(inventory.stages), 'stage')}."
        )
    return Note(text)
