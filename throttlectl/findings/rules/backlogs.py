"""Work that waits. A backlog throttles nobody, and ends in lost data.

`status` and `audit` judge the same moment here, so each rule has one body and two ways in.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from throttlectl.account.backlogs import Backlogs, account_backlogs
from throttlectl.account.bottlenecks import Bottleneck, Cause, find_bottlenecks
from throttlectl.account.lag import Lag
from throttlectl.account.model import Account
from throttlectl.account.overview import look_at
from throttlectl.account.own_triggers import own_triggers
from throttlectl.account.unread import by_cause
from throttlectl.changes.records import Change
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy, Severity
from throttlectl.findings.marks import reservations_set
from throttlectl.findings.present import Present
from throttlectl.findings.registry import checks
from throttlectl.findings.remedies import backlogs as remedies
from throttlectl.findings.rules.now import about_now
from throttlectl.findings.rules.triggers import stream_expiring, subject_of

_CRITICAL_SHARE = 0.75
_SOON_SECONDS = 3600
# Finding a cause takes a call and six metrics, so `status` does it only for the worst.
_MOST_EXPLAINED_NOW = 10


@dataclass(frozen=True)
class _Judged:
    bottleneck: Bottleneck
    remedies: Sequence[Remedy]
    is_intended: bool
    """An open change holds it back."""

    @property
    def evidence(self) -> str:
        return f"{self.bottleneck.lag.in_words()} {self.bottleneck.in_words()}".strip()


@about_now
def polling_while_stopped_now(present: Present) -> Iterator[Finding]:
    return _polling_while_stopped(present.account, present.overview.stopped, present.changes)


@about_now
def backlogs_now(present: Present) -> Iterator[Finding]:
    account = present.account
    found = account_backlogs(account, present.overview.stopped).get()
    present.unread.extend(by_cause(found.unread))
    lags = [lag for lag in _worth_reporting(found) if not _is_abandoned(lag, present.changes)]
    for judged in _judge(account, lags[:_MOST_EXPLAINED_NOW], present.changes, keep=False):
        yield from _findings(account, judged)
    for lag in lags[_MOST_EXPLAINED_NOW:]:
        look = Remedy.of(present.aws, "See what holds it back.", "why", function=lag.function)
        is_intended = remedies.brake_on(present.changes, lag) is not None
        yield from _findings(account, _Judged(Bottleneck(lag, Cause.UNKNOWN), [look], is_intended))


@checks("polling-while-stopped")
def polling_while_stopped(evidence: Evidence) -> Iterator[Finding]:
    return _polling_while_stopped(evidence.account, _stopped(evidence), evidence.changes)


@checks("backlog-expiring")
def backlog_expiring(evidence: Evidence) -> Iterator[Finding]:
    lags = [lag for lag in _audited(evidence) if lag.is_expiring]
    if any(lag.trigger and lag.trigger.is_stream for lag in lags):
        told = {finding.subject for finding in stream_expiring(evidence)}
        lags = [lag for lag in lags if _subject(lag) not in told]
    for judged in _judge(evidence.account, lags, evidence.changes, keep=True):
        yield from _findings(evidence.account, judged)


@checks("trigger-behind")
def trigger_behind(evidence: Evidence) -> Iterator[Finding]:
    lags = [lag for lag in _audited(evidence) if not lag.is_expiring]
    for judged in _judge(evidence.account, lags, evidence.changes, keep=True):
        yield from _findings(evidence.account, judged)


def _audited(evidence: Evidence) -> list[Lag]:
    # Begun at once, so that the metrics are read during the sweep of functions.
    account_backlogs(evidence.account)
    found = account_backlogs(evidence.account, _stopped(evidence)).get()
    for what, why in found.unread:
        evidence.note_unread(what, why)
    lags = _worth_reporting(found)
    if not evidence.knows_functions:
        return lags
    return [lag for lag in lags if lag.function in evidence.functions]


def _stopped(evidence: Evidence) -> list[str]:
    return [name for name, row in evidence.functions.items() if row.reserved == 0]


def _worth_reporting(found: Backlogs) -> list[Lag]:
    """Nearest to loss first. Late events are left to the rules on throttles, until they expire."""
    lags = [
        lag
        for lag in found.lags
        if lag.is_expiring or (lag.is_behind and lag.trigger and lag.is_reading)
    ]
    return sorted(lags, key=lambda lag: -lag.life_used)


def _is_abandoned(lag: Lag, changes: Sequence[Change]) -> bool:
    """A stream that was left off longer ago than its records last is `audit`'s business."""
    is_stream = lag.trigger is not None and lag.trigger.is_stream
    is_long_off = is_stream and not lag.is_reading and lag.life_used > 1
    return is_long_off and remedies.brake_on(changes, lag) is None


def _judge(
    account: Account, lags: Sequence[Lag], changes: Sequence[Change], keep: bool
) -> Iterator[_Judged]:
    if not lags:
        return
    overview = look_at(account, sorted({lag.function for lag in lags}), account.now)
    for bottleneck in find_bottlenecks(account, overview, lags):
        name = bottleneck.lag.function
        if overview.function(name).gone:
            continue
        brake = remedies.brake_on(changes, bottleneck.lag)
        siblings = own_triggers(account, name).triggers
        fixes = remedies.for_backlog(account.aws, overview, bottleneck, siblings, brake, keep)
        yield _Judged(bottleneck, fixes, brake is not None)


def _findings(account: Account, judged: _Judged) -> Iterator[Finding]:
    lag = judged.bottleneck.lag
    severity: Severity = "warning"
    if lag.is_expiring:
        is_soon = lag.loses_data_at is not None and lag.loses_data_at <= lag.now + _SOON_SECONDS
        if is_soon or lag.life_used >= _CRITICAL_SHARE:
            severity = "critical"
        fixes = [*remedies.buy_time(account.aws, lag), *judged.remedies]
        used = round(100 * lag.life_used, 1)
        yield Finding("backlog-expiring", severity, _subject(lag), judged.evidence, fixes, used)
        return
    clears_soon = lag.drains_at is not None and lag.drains_at <= lag.now + _SOON_SECONDS
    if judged.is_intended or clears_soon:
        severity = "info"
    age = round(lag.oldest_seconds or 0)
    yield Finding("trigger-behind", severity, _subject(lag), judged.evidence, judged.remedies, age)


def _polling_while_stopped(
    account: Account, stopped: Collection[str], changes: Sequence[Change]
) -> Iterator[Finding]:
    """Triggers that could not be listed are named by the rules on backlogs."""
    if not stopped:
        return
    killed = reservations_set(changes)
    for trigger in own_triggers(account, None).triggers:
        name = trigger.function
        if trigger.is_queue and trigger.enabled and name in stopped:
            yield Finding(
                "polling-while-stopped",
                "critical",
                subject_of(trigger),
                f"{name} is stopped, but still polls queue {trigger.source}. Each message uses up "
                "its receives, and can be dead-lettered unprocessed.",
                [remedies.for_polling_while_stopped(account.aws, trigger, name in killed)],
            )


def _subject(lag: Lag) -> str:
    return subject_of(lag.trigger) if lag.trigger else lag.function
