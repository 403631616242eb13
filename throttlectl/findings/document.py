"""A finding as JSON. `audit` and `status` both print this shape, which only ever gains keys."""

from typing import Any

from throttlectl.findings.finding import Finding
from throttlectl.findings.registry import RULES
from throttlectl.limits.alarms.playbooks import playbook_link


def finding_json(finding: Finding, region: str, playbooks: str | None = None) -> dict[str, Any]:
    """`playbooks` is where the team keeps its own, from the `audit` section of the config."""
    rule = RULES.get(finding.rule)
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "resource": finding.subject,
        "value": finding.value,
        "message": finding.evidence,
        "fix": str(finding.remedies[0]) if finding.remedies else None,
        "remedies": [{"command": str(each), "purpose": each.purpose} for each in finding.remedies],
        "region": region,
        "playbook": playbook_link(playbooks, rule.playbook) if rule else None,
    }
