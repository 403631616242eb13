"""Work that waits, as `status` reports it."""

from collections.abc import Iterator, Sequence

from throttlectl.account.backlogs import account_backlogs
from throttlectl.account.bottlenecks import Bottleneck, Cause
from throttlectl.account.lag import Lag
from throttlectl.account.unread import by_cause
from throttlectl.changes.records import Change
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.present import Present
from throttlectl.findings.remedies import backlogs as remedies
from throttlectl.findings.rules.backlogs_judging import (
    Judged,
    findings_of,
    judge,
    polled_while_stopped,
    worth_reporting,
)
from throttlectl.findings.rules.now import about_now

# Finding a cause takes a call and six metrics, so `status` does it only for the worst.
_MOST_EXPLAINED_NOW = 10


@about_now
def polling_while_stopped_now(present: Present) -> Iterator[Finding]:
    return polled_while_stopped(present.account, present.overview.stopped, present.changes)


@about_now
def backlogs_now(present: Present) -> Iterator[Finding]:
    account = present.account
    found = account_backlogs(account, present.overview.stopped).get()
    present.unread.extend(by_cause(found.unread))
    lags = [lag for lag in worth_reporting(found) if not _is_abandoned(lag, present.changes)]
    for judged in judge(account, lags[:_MOST_EXPLAINED_NOW], present.changes, keep=False):
        yield from findings_of(account, judged)
    for lag in lags[_MOST_EXPLAINED_NOW:]:
        look = Remedy.of(present.aws, "See what holds it back.", "why", function=lag.function)
        is_intended = remedies.brake_on(present.changes, lag) is not None
        yield from findings_of(account, Judged(Bottleneck(lag, Cause.UNKNOWN), [look], is_intended))


def _is_abandoned(lag: Lag, changes: Sequence[Change]) -> bool:
    """A stream that was left off longer ago than its records last is `audit`'s business."""
    is_stream = lag.trigger is not None and lag.trigger.is_stream
    is_long_off = is_stream and not lag.is_reading and lag.life_used > 1
    return is_long_off and remedies.brake_on(changes, lag) is None
