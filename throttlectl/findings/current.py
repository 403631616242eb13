"""What is wrong at this moment: run every `@about_now` rule, as report.py does for an audit."""

from throttlectl.common.parallel import attempt, spawn
from throttlectl.findings.finding import RANK, Finding
from throttlectl.findings.present import Present

# Importing a module of rules adds them to NOW_RULES. Anyone may add a module here.
from throttlectl.findings.rules import (  # noqa: F401
    backlogs_now,
    now,
    runaways,
    stages_now,
)


def findings_now(present: Present) -> list[Finding]:
    """Worst first. Rules run side by side, so that one's reads do not wait for another's."""
    running = [spawn(_run_rule, rule, present) for rule in now.NOW_RULES]
    found = [finding for rule in running for finding in rule.result()]
    # An alarm is a symptom, so any other finding of its severity says more.
    return sorted(found, key=lambda each: (-RANK[each.severity], each.rule == "alarm-firing"))


def _run_rule(rule: now.NowRule, present: Present) -> list[Finding]:
    """A rule that meets a Failure keeps what it had found, and makes `status` incomplete."""
    found: list[Finding] = []
    if failure := attempt(lambda: found.extend(rule(present))):
        present.unread.append(failure)
    return found
