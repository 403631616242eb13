"""From backlogs to findings, for both `status` and `audit`, which judge the same moment."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from throttlectl.account.backlogs import Backlogs
from throttlectl.account.bottlenecks import Bottleneck, find_bottlenecks
from throttlectl.account.lag import Lag
from throttlectl.account.model import Account
from throttlectl.account.overview import look_at
from throttlectl.account.own_triggers import own_triggers
from throttlectl.changes.records import Change
from throttlectl.findings.finding import Finding, Remedy, Severity
from throttlectl.findings.marks import reservations_set
from throttlectl.findings.remedies import backlogs as remedies
from throttlectl.findings.rules.wording import subject_of

_CRITICAL_SHARE = 0.75
_SOON_SECONDS = 3600


@dataclass(frozen=True)
class Judged:
    bottleneck: Bottleneck
    remedies: Sequence[Remedy]
    is_intended: bool
    """An open change holds it back."""

    @property
    def evidence(self) -> str:
        return f"{self.bottleneck.lag.in_words()} {self.bottleneck.in_words()}".strip()


def worth_reporting(found: Backlogs) -> list[Lag]:
    """Nearest to loss first. Late events are left to the rules on throttles, until they expire."""
    lags = [
        lag
        for lag in found.lags
        if lag.is_expiring or (lag.is_behind and lag.trigger and lag.is_reading)
    ]
    return sorted(lags, key=lambda lag: -lag.life_used)


def judge(
    account: Account, lags: Sequence[Lag], changes: Sequence[Change], keep: bool
) -> Iterator[Judged]:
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
        yield Judged(bottleneck, fixes, brake is not None)


def findings_of(account: Account, judged: Judged) -> Iterator[Finding]:
    lag = judged.bottleneck.lag
    severity: Severity = "warning"
    if lag.is_expiring:
        is_soon = lag.loses_data_at is not None and lag.loses_data_at <= lag.now + _SOON_SECONDS
        if is_soon or lag.life_used >= _CRITICAL_SHARE:
            severity = "critical"
        fixes = [*remedies.buy_time(account.aws, lag), *judged.remedies]
        used = round(100 * lag.life_used, 1)
        yield Finding(
            "backlog-expiring", severity, subject_of_lag(lag), judged.evidence, fixes, used
        )
        return
    clears_soon = lag.drains_at is not None and lag.drains_at <= lag.now + _SOON_SECONDS
    if judged.is_intended or clears_soon:
        severity = "info"
    age = round(lag.oldest_seconds or 0)
    yield Finding(
        "trigger-behind", severity, subject_of_lag(lag), judged.evidence, judged.remedies, age
    )


def polled_while_stopped(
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


def subject_of_lag(lag: Lag) -> str:
    return subject_of(lag.trigger) if lag.trigger else lag.function
