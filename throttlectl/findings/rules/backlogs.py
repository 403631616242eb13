"""Work that waits, as `audit` reports it. A backlog throttles nobody, and ends in lost data."""

from collections.abc import Iterator

from throttlectl.account.backlogs import account_backlogs
from throttlectl.account.lag import Lag
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding
from throttlectl.findings.registry import checks
from throttlectl.findings.rules.backlogs_judging import (
    findings_of,
    judge,
    polled_while_stopped,
    subject_of_lag,
    worth_reporting,
)
from throttlectl.findings.rules.triggers import stream_expiring


@checks("polling-while-stopped")
def polling_while_stopped(evidence: Evidence) -> Iterator[Finding]:
    return polled_while_stopped(evidence.account, _stopped(evidence), evidence.changes)


@checks("backlog-expiring")
def backlog_expiring(evidence: Evidence) -> Iterator[Finding]:
    lags = [lag for lag in _audited(evidence) if lag.is_expiring]
    if any(lag.trigger and lag.trigger.is_stream for lag in lags):
        told = {finding.subject for finding in stream_expiring(evidence)}
        lags = [lag for lag in lags if subject_of_lag(lag) not in told]
    for judged in judge(evidence.account, lags, evidence.changes, keep=True):
        yield from findings_of(evidence.account, judged)


@checks("trigger-behind")
def trigger_behind(evidence: Evidence) -> Iterator[Finding]:
    lags = [lag for lag in _audited(evidence) if not lag.is_expiring]
    for judged in judge(evidence.account, lags, evidence.changes, keep=True):
        yield from findings_of(evidence.account, judged)


def _audited(evidence: Evidence) -> list[Lag]:
    # Begun at once, so that the metrics are read during the sweep of functions.
    account_backlogs(evidence.account)
    found = account_backlogs(evidence.account, _stopped(evidence)).get()
    for what, why in found.unread:
        evidence.note_unread(what, why)
    evidence.not_allowed.update(found.refused)
    lags = worth_reporting(found)
    if not evidence.knows_functions:
        return lags
    return [lag for lag in lags if lag.function in evidence.functions]


def _stopped(evidence: Evidence) -> list[str]:
    return [name for name, row in evidence.functions.items() if row.reserved == 0]
