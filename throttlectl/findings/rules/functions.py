"""Functions and their reservations."""

import math
from collections.abc import Iterator, Mapping

from throttlectl.changes.events import State
from throttlectl.changes.records import Entry
from throttlectl.common.text import count, span
from throttlectl.findings.findings import Finding
from throttlectl.findings.rules.pool import ask_for_more
from throttlectl.findings.rules.wording import who_when_why
from throttlectl.findings.section import METRIC_SECONDS, AuditSection, Thresholds
from throttlectl.findings.snapshot import Snapshot
from throttlectl.limits.alarms.needs import POOL
from throttlectl.limits.functions.inventory import Reserved
from throttlectl.limits.functions.settings import Reservation

SMALLEST_IDLE_CAP = 20
# A cap below this is a lock more than a ceiling: being full is its ordinary state.
_SMALLEST_CEILING = 5
_FIRST_CAP = 10
_LOCK = "If it must never run twice at once, waive this instead."


def function_stopped(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for name, row in snapshot.functions.items():
        if row.reserved != 0:
            continue
        if kill := _kill_of(snapshot, name):
            kept = " The change was kept." if kill.state is State.KEPT else ""
            story = f"{who_when_why(kill.change, snapshot.now)}{kept}"
        else:
            cause = "No change on record did it" if snapshot.has_every_change else "Who is unknown"
            story = f"{cause}, so ask its owner first: the fix starts it with no cap."
        message = f"{name} is stopped: its reservation is 0. {story}"
        yield Finding("function-stopped", "critical", name, 0, message, _revive(snapshot, name))


def events_dropped(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    look_back = settings.thresholds.look_back
    for name, events in snapshot.dropped.items():
        if events < settings.thresholds.dropped_events:
            continue
        row, load = snapshot.functions.get(name or ""), snapshot.loads.get(name or "")
        if name and row and row.reserved == 0:
            cause, fix = "It is stopped.", _revive(snapshot, name)
        elif name and row and row.reserved and load and load.throttles:
            caution, fix = _relieve(snapshot, row, 2 * row.reserved, settings)
            cause = f"It was throttled. {caution}"
        else:
            cause = "Errors or throttles outlasted Lambda's retries."
            named = [name] if row else []
            fix = snapshot.aws.command("tail", *named, once=True, since=f"{look_back // 60}m")
        if row and row.function.dead_letter_arn:
            rescue = f"Replay them from {row.function.dead_letter_arn.rpartition(':')[2]}."
        else:
            rescue = "Those that reached no dead-letter queue or failure destination are lost."
        yield Finding(
            "events-dropped",
            "critical",
            name or POOL,
            events,
            f"{name or 'Functions that CloudWatch does not list yet'} dropped "
            f"{count(round(events), 'asynchronous event')} in the last {span(look_back)}. "
            f"{cause} {rescue}",
            fix,
        )


def function_at_cap(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    limits = settings.thresholds
    for name, load in snapshot.loads.items():
        row = snapshot.functions[name]
        cap, peak, throttles = row.reserved or 0, load.peak or 0, load.throttles or 0
        is_near = 100 * peak >= limits.near_cap * cap
        is_throttled = throttles >= limits.throttles
        # Queues that are held within the cap fill it by design, and throttle nothing.
        is_paced = not snapshot.knows_triggers or peak <= _queue_allowance(snapshot, name) <= cap
        if not (is_throttled or (is_near and cap >= _SMALLEST_CEILING and not is_paced)):
            continue
        facts = [f"was throttled {count(round(throttles), 'time')}"] if throttles else []
        facts += [] if load.peak is None else [f"peaked at {peak:,.0f}"]
        doubt = (
            ""
            if is_near
            else " Unless the cap has been raised since, it met Lambda's other limit: 10 requests "
            "a second for each unit of the cap."
        )
        caution, fix = _relieve(snapshot, row, max(2 * cap, _roomy(peak, limits)), settings)
        yield Finding(
            "function-at-cap",
            "warning",
            name,
            load.peak and round(100 * peak / cap, 1),
            f"{name}, capped at {cap:,}, {' and '.join(facts)} in the last "
            f"{span(max(60, snapshot.now - load.since))}.{doubt} {caution}",
            fix,
        )


def function_uncapped(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for name, row in snapshot.functions.items():
        if is_exposed(row) and name in snapshot.long_peaks:
            peak = snapshot.long_peaks[name]
            cap = max(_FIRST_CAP, _roomy(peak or 0, settings.thresholds))
            yield Finding(
                "function-uncapped",
                "info",
                name,
                peak,
                f"{name} has no cap and is in a VPC, so probably near a database that a surge "
                f"could swamp. It {_ran(peak)}.",
                _set_cap(snapshot, row, cap, settings),
            )


def reservation_idle(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for name, provisioned in snapshot.provisioned.items():
        row, peak = snapshot.functions[name], snapshot.long_peaks[name]
        cap, load = row.reserved or 0, snapshot.loads.get(name)
        enough = max(
            _FIRST_CAP,
            _roomy(peak or 0, settings.thresholds),
            provisioned + 1,
            _queue_allowance(snapshot, name),
        )
        if snapshot.knows_triggers and load and not load.throttles and 2 * enough <= cap:
            yield Finding(
                "reservation-idle",
                "info",
                name,
                cap - enough,
                f"{name} reserves {cap:,}, and {_ran(peak)}. {cap - enough:,} could go back to "
                "the pool.",
                _set_cap(snapshot, row, enough, settings),
            )


def is_exposed(row: Reserved) -> bool:
    is_uncapped = row.reserved is None and not row.error
    return is_uncapped and row.function.in_vpc and not row.function.managed_instances


def looks_idle(row: Reserved, peaks: Mapping[str, float | None], limits: Thresholds) -> bool:
    name, cap = row.function.name, row.reserved or 0
    if cap < SMALLEST_IDLE_CAP or name not in peaks:
        return False
    return 100 * (peaks[name] or 0) <= limits.idle_peak * cap


def _queue_allowance(snapshot: Snapshot, name: str) -> int:
    return sum(queue.max_concurrency or 0 for queue in snapshot.polled_queues(name))


def _roomy(peak: float, limits: Thresholds) -> int:
    """A cap that leaves the peak well clear of being near it."""
    return math.ceil(peak * max(2, 125 / limits.near_cap))


def _ran(peak: float | None) -> str:
    ran = "has no data" if peak is None else f"peaked at {peak:,.0f}"
    return f"{ran} in the last {span(METRIC_SECONDS)}"


def _kill_of(snapshot: Snapshot, name: str) -> Entry | None:
    entry = snapshot.cause_of(Reservation(name))
    return entry if entry and entry.step.after == 0 else None


def _revive(snapshot: Snapshot, name: str) -> str:
    kill = _kill_of(snapshot, name)
    if kill is None:
        return snapshot.aws.command("concurrency unset", name, keep=True)
    if kill.is_open and kill.change.stop:
        return snapshot.aws.command("restore", name)
    return snapshot.aws.command("undo", kill.change.id)


def _relieve(
    snapshot: Snapshot, row: Reserved, larger: int, settings: AuditSection
) -> tuple[str, str]:
    """What to know before lifting a cap, and the command that lifts it."""
    name, cap = row.function.name, row.reserved or 0
    entry = snapshot.cause_of(Reservation(name))
    if entry and entry.is_open and entry.step.after == cap:
        # A kept cap on top of an incident's brake would bury the value to go back to.
        story = f"{who_when_why(entry.change, snapshot.now)} Lift it once that is over."
        if entry.change.stop:
            return story, snapshot.aws.command("restore", name)
        if entry.step.before is None or entry.step.before > cap:
            return story, snapshot.aws.command("undo", entry.change.id)
    caution = _LOCK if cap == 1 else "Check that what it calls can take more."
    return caution, _set_cap(snapshot, row, larger, settings)


def _set_cap(snapshot: Snapshot, row: Reserved, cap: int, settings: AuditSection) -> str:
    """Or, if the pool has no room for it, the request for more."""
    pool, more = snapshot.pool, cap - (row.reserved or 0)
    if pool and more > pool.reservable:
        needed = 100 * (pool.reserved + pool.floor + more) / settings.thresholds.pool_warning
        return ask_for_more(snapshot, pool, needed)
    return snapshot.aws.command("concurrency set", row.function.name, cap, keep=True)
