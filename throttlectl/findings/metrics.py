"""The metrics that several rules share, each summed up in one number.

CloudWatch bills each metric read, so a function costs nothing unless it is capped, is in a VPC, or
has asynchronous events on a day when some were dropped. In every answer, None means no data.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.fact import Fact
from throttlectl.account.readings import CONCURRENCY, DROPPED, THROTTLES
from throttlectl.account.scan import CHEAP_TO_LIST, listed_functions
from throttlectl.aws.metrics import Metric, Series, lambda_metric
from throttlectl.aws.session import Aws
from throttlectl.changes.events import State
from throttlectl.findings.evidence import Evidence
from throttlectl.limits.alarms.needs import CLAIMED
from throttlectl.limits.functions.settings import Reservation

_DAY = 86400


@dataclass(frozen=True)
class CapUse:
    """How a capped function fared over the look-back."""

    peak: float | None
    throttles: float | None
    since: float
    """Later than the look-back's start if the cap is known to have changed since."""


def claimed_peak(evidence: Evidence) -> float | None:
    found = evidence.known("claimed concurrency", _ask(evidence, [CLAIMED], evidence.since))
    return series.peak(found[CLAIMED]) if found else None


def peaks(evidence: Evidence, names: Iterable[str], since: float) -> dict[str, float | None]:
    """Each function's highest concurrency. Empty if the metrics could not be read."""
    wanted = {name: _concurrency(name) for name in names}
    found = evidence.known("functions' peaks", _ask(evidence, wanted.values(), since))
    return {name: series.peak(found[metric]) for name, metric in wanted.items()} if found else {}


def cap_uses(evidence: Evidence) -> dict[str, CapUse]:
    """For every capped function whose metrics could be read."""
    starts = _cap_starts(evidence)
    by_start: dict[float, list[Metric]] = defaultdict(list)
    for name, since in starts.items():
        by_start[since] += [_concurrency(name), _throttles(name)]
    reads = [_ask(evidence, metrics, since) for since, metrics in by_start.items()]
    found: dict[Metric, Series] = {}
    for read in reads:
        found |= evidence.known("capped functions' metrics", read) or {}
    return {
        name: CapUse(
            series.peak(found[_concurrency(name)]), series.total(found[_throttles(name)]), since
        )
        for name, since in starts.items()
        if _throttles(name) in found
    }


def dropped_events(evidence: Evidence) -> dict[str | None, float]:
    """By function, and under None those that could be traced to no function."""
    of_account = lambda_metric(DROPPED, "Sum")
    found = evidence.known("dropped events", _ask(evidence, [of_account], evidence.since))
    if found is None:
        return {}
    whole = series.total(found[of_account])
    if whole == 0:
        return {}
    listing = evidence.account.ask("the list of metrics", _droppers, evidence.thresholds.look_back)
    traced = _dropped_by(evidence, evidence.known("dropped events", listing) or [])
    # CloudWatch lists a series up to 15 minutes late, so a small account is searched by name.
    if (whole or 0) > sum(traced.values()) and len(evidence.functions) <= CHEAP_TO_LIST:
        traced |= _dropped_by(evidence, evidence.functions)
    dropped: dict[str | None, float] = dict(traced.items())
    if (untraced := (whole or 0) - sum(traced.values())) > 0:
        dropped[None] = untraced
    return dropped


def _cap_starts(evidence: Evidence) -> Mapping[str, float]:
    """When each capped function's metrics start to describe the cap that it has now."""
    changed_at = {}
    for change in evidence.changes:
        for entry in change.entries:
            if isinstance(entry.step.setting, Reservation) and entry.state is not State.NOT_APPLIED:
                # The minute of the change has figures from both sides of it.
                changed_at[entry.step.setting.function] = min(evidence.now, change.at) + 60
    capped = [name for name, row in evidence.functions.items() if row.reserved]
    return {name: max(evidence.since, changed_at.get(name, 0)) for name in capped}


def _droppers(aws: Aws, look_back: float) -> list[str]:
    return list(listed_functions(aws, DROPPED, look_back))


def _dropped_by(evidence: Evidence, names: Iterable[str]) -> dict[str, float]:
    wanted = {lambda_metric(DROPPED, "Sum", name): name for name in names}
    found = evidence.known("dropped events", _ask(evidence, wanted, evidence.since)) or {}
    totals = {wanted[metric]: series.total(points) for metric, points in found.items()}
    return {name: events for name, events in totals.items() if events}


def _ask(evidence: Evidence, metrics: Iterable[Metric], since: float) -> Fact[dict[Metric, Series]]:
    """Periods of a day keep the replies small."""
    return evidence.account.series_between(metrics, since, series.query_end(evidence.now), _DAY)


def _concurrency(name: str) -> Metric:
    return lambda_metric(CONCURRENCY, "Maximum", name)


def _throttles(name: str) -> Metric:
    return lambda_metric(THROTTLES, "Sum", name)
