"""An audit's result, in each format."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from throttlectl.account.unread import by_cause, not_allowed_words, unread_json
from throttlectl.common.errors import Failure, Note, Tone
from throttlectl.common.text import count, iso, listing
from throttlectl.findings.document import finding_json
from throttlectl.findings.finding import RANK, Finding
from throttlectl.findings.registry import RULES
from throttlectl.findings.report import RegionReport
from throttlectl.limits.alarms.playbooks import playbook_link
from throttlectl.output.blocks import Block, Format, Table
from throttlectl.output.console import Console
from throttlectl.output.prometheus import Gauge, exposition

_TONES: dict[str, Tone] = {"critical": "bad", "warning": "warning", "info": "strong"}
_COLUMNS = ("region", "severity", "rule", "resource", "value", "message", "fix", "playbook")


@dataclass(frozen=True)
class AuditView:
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
        return playbook_link(self.playbooks, RULES[rule].playbook)

    def row(self, report: RegionReport, finding: Finding) -> dict[str, Any]:
        return finding_json(finding, report.region, self.playbooks)


def show(console: Console, view: AuditView) -> None:
    if view.quiet and not (view.has_news or view.problems):
        return
    audited = [report for report in view.reports if report.audited]
    if console.format in (Format.TABLE, Format.MARKDOWN):
        blocks: list[Block] = []
        for report in audited:
            if view.shown(report) or report.unread or not view.quiet:
                blocks += ["", *_section(view, report)]
        console.result(None, *blocks[1:])  # The first section needs no empty line above it.
        return
    document = _document(view)
    rows = [[row[column] for column in _COLUMNS] for row in document["findings"]]
    for report in audited:
        console.tell(_scope(report), _summary(report))
    console.result(document, Table(_COLUMNS, rows))


def prometheus(view: AuditView) -> str:
    """Whole, even with --quiet: a series that comes and goes is hard to alert on."""
    accounts = (report.audited.aws.account for report in view.reports if report.audited)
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
        if report.audited:
            waived.append((where, len(report.waived)))
        findings += [
            (where | {"severity": each.severity, "rule": each.rule, "resource": each.subject}, 1)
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


def _document(view: AuditView) -> dict[str, Any]:
    audited = [report.audited for report in view.reports if report.audited]
    return {
        "account": audited[0].aws.account,
        "regions": [report.region for report in view.reports],
        "at": iso(audited[0].at),
        "findings": [view.row(r, finding) for r in view.reports for finding in view.shown(r)],
        "waived": [
            view.row(report, finding) | {"reason": waiver.reason, "until": str(waiver.until)}
            for report in view.reports
            for finding, waiver in report.waived
        ],
        "unknown": [
            {"region": report.region} | each
            for report in view.reports
            for each in unread_json(report.unread)
        ],
        "not_allowed": [
            {"region": report.region} | each
            for report in view.reports
            for each in unread_json(report.not_allowed)
        ],
    }


def _section(view: AuditView, report: RegionReport) -> Iterator[Block]:
    yield _scope(report)
    minor = []
    for (severity, rule), group in groupby(view.shown(report), lambda f: (f.severity, f.rule)):
        findings = list(group)
        if severity == "info" and not view.is_news(findings[0]):
            minor.append(f"{rule}: {listing(dict.fromkeys(f.subject for f in findings), 3)}")
            continue
        yield ""
        yield Note(f"{severity.upper()} {rule}", tone=_TONES[severity])
        for fix, alike in groupby(findings, lambda finding: finding.remedies[0]):
            *others, last = (finding.evidence for finding in alike)
            yield from others
            yield Note(last, (str(fix),))
        yield Note(f"Playbook: {view.playbook(rule)}", tone="quiet")
    if minor:
        yield ""
        yield Note("INFO (--fail-on info shows each, with its fix)", tone="strong")
        yield from minor
    if report.waived and not view.quiet:
        yield ""
        yield Note("WAIVED", tone="strong")
        for waiver, alike_waived in groupby(report.waived, lambda pair: pair[1]):
            resources = listing((finding.subject for finding, _ in alike_waived), 3)
            yield f"{waiver.rule}: {resources}, until {waiver.until} ({waiver.reason})"
    yield ""
    yield _summary(report)


def _scope(report: RegionReport) -> Note:
    return Note(report.audited.aws.describe() if report.audited else report.region, tone="quiet")


def _summary(report: RegionReport) -> Note:
    counts = Counter[str](finding.severity for finding in report.findings)
    parts = [f"{counts[severity]:,} {severity}" for severity in reversed(RANK) if counts[severity]]
    text = "No findings"
    if parts:
        text = f"{count(len(report.findings), 'finding')}: {', '.join(parts)}"
    text += " in what could be read." if report.unread else "."
    # The top of a long report has scrolled away by now.
    if worst := dict.fromkeys(f.rule for f in report.findings if f.severity == "critical"):
        text += f" Start with {listing(worst)}."
    if report.waived:
        text += f" {len(report.waived):,} waived."
    if report.audited and not report.unread:
        text += (
            f" Checked {count(report.audited.functions, 'function')} and "
            f"{count(report.audited.stages, 'stage')}."
        )
    return Note(" ".join([text, *not_allowed_words(report.not_allowed)]))
