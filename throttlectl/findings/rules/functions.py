"""Functions and their reservations."""

import math
from collections.abc import Iterator

from throttlectl.account.fleet import Reserved
from throttlectl.account.overview import Overview, look_at
from throttlectl.changes.events import State
from throttlectl.changes.records import Entry
from throttlectl.common.errors import Failure
from throttlectl.common.text import count, span
from throttlectl.findings import metrics, remedies
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.marks import kept_stop
from throttlectl.findings.metrics import CapUse
from throttlectl.findings.registry import checks
from throttlectl.findings.rules.wording import who_when_why
from throttlectl.findings.section import METRIC_SECONDS, Thresholds
from throttlectl.limits.alarms.needs import POOL
from throttlectl.limits.functions.settings import Reservation

_SMALLEST_IDLE_CAP = 20
# A cap below this is a lock more than a ceiling: being full is its ordinary state.
_SMALLEST_CEILING = 5
_FIRST_CAP = 10


@checks("function-stopped")
def function_stopped(evidence: Evidence) -> Iterator[Finding]:
    for name, row in evidence.functions.items():
        if row.reserved != 0:
            continue
        if kill := _kill_of(evidence, name):
            story = who_when_why(kill.change, evidence.now)
            if kill.state is State.KEPT:
                story += " The change was kept."
        elif evidence.has_every_change:
            story = "No change on record did it, so ask its owner first: "
            story += "the fix starts it with no cap."
        else:
            story = "Who is unknown, because some changes could not be read."
        message = f"{name} is stopped: its reservation is 0. {story}"
        yield Finding("function-stopped", "critical", name, message, _revive(evidence, name), 0)


@checks("events-dropped")
def events_dropped(evidence: Evidence) -> Iterator[Finding]:
    limits = evidence.thresholds
    dropped = metrics.dropped_events(evidence)
    dropped = {name: events for name, events in dropped.items() if events >= limits.dropped_events}
    if not dropped:
        return
    uses = metrics.cap_uses(evidence)
    throttled = [name for name, use in uses.items() if name in dropped and use.throttles]
    present = look_at(evidence.account, throttled, evidence.now)
    for name, events in dropped.items():
        row = evidence.functions.get(name or "")
        if row and row.reserved == 0:
            cause, fixes = "It is stopped.", _revive(evidence, row.function.name)
        elif row and name in throttled:
            caution, fixes = _relieve(evidence, present, row, uses[row.function.name])
            cause = f"It was throttled. {caution}"
        else:
            cause = "Errors or throttles outlasted Lambda's retries."
            named = [name] if row else []
            since, purpose = f"{limits.look_back // 60}m", "See its errors and throttles."
            fixes = [Remedy.of(evidence.aws, purpose, "tail", *named, once=True, since=since)]
        if row and row.function.dead_letter_arn:
            rescue = f"Replay them from {row.function.dead_letter_arn.rpartition(':')[2]}."
        else:
            rescue = "Those that reached no dead-letter queue or failure destination are lost."
        yield Finding(
            "events-dropped",
            "critical",
            name or POOL,
            f"{name or 'Functions that CloudWatch does not list yet'} dropped "
            f"{count(round(events), 'asynchronous event')} in the last {span(limits.look_back)}. "
            f"{cause} {rescue}",
            fixes,
            events,
        )


@checks("function-at-cap")
def function_at_cap(evidence: Evidence) -> Iterator[Finding]:
    uses = metrics.cap_uses(evidence)
    pressed = [name for name, use in uses.items() if _is_pressed(evidence, name, use)]
    if not pressed:
        return
    # A new cap is worked out from the last minutes, as `status` and `why` work it out.
    present = look_at(evidence.account, pressed, evidence.now)
    for name in pressed:
        row, use = evidence.functions[name], uses[name]
        cap = row.reserved or 0
        seen = []
        if use.throttles:
            seen.append(f"was throttled {count(round(use.throttles), 'time')}")
        if use.peak is not None:
            seen.append(f"peaked at {use.peak:,.0f}")
        message = (
            f"{name}, capped at {cap:,}, {' and '.join(seen)} in the last "
            f"{span(max(60, evidence.now - use.since))}."
        )
        if not _is_near(use, cap, evidence.thresholds):
            message += (
                " Unless the cap has been raised since, it met Lambda's other limit: 10 requests "
                "a second for each unit of the cap."
            )
        caution, fixes = _relieve(evidence, present, row, use)
        percent = None if use.peak is None else round(100 * use.peak / cap, 1)
        yield Finding("function-at-cap", "warning", name, f"{message} {caution}", fixes, percent)


@checks("function-uncapped")
def function_uncapped(evidence: Evidence) -> Iterator[Finding]:
    exposed = [name for name, row in evidence.functions.items() if _is_exposed(row)]
    for name, peak in metrics.peaks(evidence, exposed, evidence.now - METRIC_SECONDS).items():
        cap = max(_FIRST_CAP, _roomy(peak or 0, evidence.thresholds))
        yield Finding(
            "function-uncapped",
            "info",
            name,
            f"{name} has no cap and is in a VPC, so probably near a database that a surge "
            f"could swamp. It {_ran(peak)}.",
            [_first_cap(evidence, name, cap)],
            peak,
        )


@checks("reservation-idle")
def reservation_idle(evidence: Evidence) -> Iterator[Finding]:
    limits = evidence.thresholds
    caps = {name: row.reserved or 0 for name, row in evidence.functions.items()}
    large = [name for name, cap in caps.items() if cap >= _SMALLEST_IDLE_CAP]
    peaks = metrics.peaks(evidence, large, evidence.now - METRIC_SECONDS)
    quiet = [name for name in peaks if 100 * (peaks[name] or 0) <= limits.idle_peak * caps[name]]
    provisioned = evidence.sweep(
        quiet,
        lambda name: evidence.account.provisioned(name).get(),
        lambda name: f"the provisioned concurrency of {name}",
    )
    uses = metrics.cap_uses(evidence)
    for name, by_alias in provisioned:
        cap, peak = caps[name], peaks[name]
        enough = max(
            _FIRST_CAP,
            _roomy(peak or 0, limits),
            sum(each.requested for each in by_alias.values()) + 1,
            _queue_allowance(evidence, name),
        )
        is_unthrottled = name in uses and not uses[name].throttles
        if evidence.knows_triggers and is_unthrottled and 2 * enough <= cap:
            purpose = f"Lower {name}'s reservation to what it needs."
            yield Finding(
                "reservation-idle",
                "info",
                name,
                f"{name} reserves {cap:,}, and {_ran(peak)}. {cap - enough:,} could go back to "
                "the pool.",
                [Remedy.of(evidence.aws, purpose, "concurrency set", name, enough, keep=True)],
                cap - enough,
            )


def _is_pressed(evidence: Evidence, name: str, use: CapUse) -> bool:
    """Whether the function was throttled, or came near enough to its cap to be next."""
    if (use.throttles or 0) >= evidence.thresholds.throttles:
        return True
    cap = evidence.functions[name].reserved or 0
    if cap < _SMALLEST_CEILING or not _is_near(use, cap, evidence.thresholds):
        return False
    # Queues that are held within the cap fill it by design, and throttle nothing.
    is_paced = (use.peak or 0) <= _queue_allowance(evidence, name) <= cap
    return evidence.knows_triggers and not is_paced


def _is_near(use: CapUse, cap: int, limits: Thresholds) -> bool:
    return 100 * (use.peak or 0) >= limits.near_cap * cap


def _is_exposed(row: Reserved) -> bool:
    is_uncapped = row.reserved is None and not row.error
    return is_uncapped and row.function.in_vpc and not row.function.managed_instances


def _queue_allowance(evidence: Evidence, name: str) -> int:
    return sum(queue.max_concurrency or 0 for queue in evidence.polled_queues(name))


def _roomy(peak: float, limits: Thresholds) -> int:
    """A cap that leaves the peak well clear of being near it."""
    return math.ceil(peak * max(2, 125 / limits.near_cap))


def _ran(peak: float | None) -> str:
    ran = "has no data" if peak is None else f"peaked at {peak:,.0f}"
    return f"{ran} in the last {span(METRIC_SECONDS)}"


def _kill_of(evidence: Evidence, name: str) -> Entry | None:
    entry = evidence.cause_of(Reservation(name))
    return entry if entry and entry.step.after == 0 else kept_stop(evidence.account, name)


def _revive(evidence: Evidence, name: str) -> list[Remedy]:
    origin: Entry | Failure | None = _kill_of(evidence, name)
    if origin is None and not evidence.has_every_change:
        origin = Failure("Some changes could not be read.")
    return [remedies.for_stopped_function(evidence.aws, name, origin, keep=True)]


def _relieve(
    evidence: Evidence, present: Overview, row: Reserved, use: CapUse
) -> tuple[str, list[Remedy]]:
    """What to know before lifting a cap, and the commands that lift it."""
    name, cap = row.function.name, row.reserved or 0
    cause = evidence.cause_of(Reservation(name))
    least = _roomy(use.peak or 0, evidence.thresholds)
    fixes = remedies.for_function_at_cap(evidence.aws, present, name, cause, least=least, keep=True)
    if cause and remedies.is_brake(cause, cap):
        return f"{who_when_why(cause.change, evidence.now)} Lift it once that is over.", fixes
    if cap == 1:
        return "If it must never run twice at once, waive this instead.", fixes
    if evidence.pool and not evidence.pool.reservable:
        return "The account can reserve no more: lower another cap, or ask AWS for more.", fixes
    return "Check that what it calls can take more.", fixes


def _first_cap(evidence: Evidence, name: str, cap: int) -> Remedy:
    """Or, if the pool has no room for the cap, the request for a larger pool."""
    pool = evidence.pool
    if pool and cap > pool.reservable:
        least = 100 * (pool.reserved + pool.floor + cap) / evidence.thresholds.pool_warning
        return remedies.raise_account_limit(evidence.aws, pool, least)
    purpose = f"Cap {name} well above its peak."
    return Remedy.of(evidence.aws, purpose, "concurrency set", name, cap, keep=True)
