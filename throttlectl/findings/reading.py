"""Take a snapshot. Whatever need not wait for the sweep of functions is read beside it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import TypeVar

from throttlectl.account.scan import CHEAP_TO_LIST
from throttlectl.aws.alarms import list_alarms
from throttlectl.aws.api_keys import KeyName, list_plan_keys
from throttlectl.aws.functions import list_provisioned
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.aws.sources import record_lifetime
from throttlectl.aws.usage_plans import UsagePlan, get_counts, list_plans
from throttlectl.changes.events import State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import problems_of, reconcile
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.findings import metrics
from throttlectl.findings.rules.functions import SMALLEST_IDLE_CAP, is_exposed, looks_idle
from throttlectl.findings.section import METRIC_SECONDS, Thresholds
from throttlectl.findings.snapshot import KeyAtRisk, Snapshot
from throttlectl.limits.alarms.tables import TableUse, read_tables
from throttlectl.limits.functions.inventory import Reserved
from throttlectl.limits.functions.settings import Reservation
from throttlectl.limits.inventory import known, read_inventory
from throttlectl.limits.plans.periods import day_of
from throttlectl.limits.plans.usage import KeyUsage, current_period, usage_of, with_states
from throttlectl.limits.tenants.tables import CounterTable
from throttlectl.output.progress import Activity

T = TypeVar("T")
R = TypeVar("R")

_RECENT_CHANGES = 200
_WORKERS = 8


class _Gaps(list[tuple[str, Failure]]):
    """What could not be read, and why."""

    def take(self, what: str, reading: Future[R], otherwise: R) -> R:
        if isinstance(result := attempt(reading.result), Failure):
            self.append((what, result))
            return otherwise
        return result

    def sweep(
        self, work: Callable[[T], R], items: Sequence[T], what: Callable[[T], str]
    ) -> list[tuple[T, R]]:
        """Each item that could be read, with its result. One deleted meanwhile is no gap."""
        with sweeping():
            results = list(zip(items, each(work, items, _WORKERS), strict=True))
        self.extend(
            (what(item), result)
            for item, result in results
            if isinstance(result, Failure) and not isinstance(result, NotFound)
        )
        return [(item, result) for item, result in results if not isinstance(result, Failure)]


def take_snapshot(
    aws: Aws, thresholds: Thresholds, tables: Sequence[CounterTable], activity: Activity
) -> Snapshot:
    """Raises only if none of the account's limits could be read."""
    now, gaps = time.time(), _Gaps()
    since = now - thresholds.look_back
    aws.client("lambda")  # first, since the sweep of functions takes longest
    reading_inventory = spawn(read_inventory, aws, activity)
    reading_change_log = spawn(_read_change_log, aws)
    reading_alarms = spawn(list_alarms, aws)
    reading_claimed = spawn(metrics.read_claimed, aws, since, now)
    reading_dropped = spawn(metrics.read_dropped, aws, since, now)
    reading_tables = spawn(read_tables, aws, tables)
    reading_keys = spawn(_read_keys_at_risk, aws, gaps, now)

    inventory = reading_inventory.result()
    with activity.progress(f"Metrics and quotas in {aws.region}"):
        rows = known(inventory.functions)
        changes, doubts = reading_change_log.result()
        starts = _starts(rows, changes, since, now)
        reading_loads = spawn(metrics.read_loads, aws, starts, now)
        large = [r for r in rows if (r.reserved or 0) >= SMALLEST_IDLE_CAP or is_exposed(r)]
        reading_peaks = spawn(metrics.read_peaks, aws, _names(large), now - METRIC_SECONDS, now)
        dropped = gaps.take("dropped events", reading_dropped, {})
        suspects = _names(rows) if len(rows) <= CHEAP_TO_LIST else []
        tracing = spawn(metrics.trace_dropped, aws, dropped, suspects, since, now)
        lifetimes = gaps.sweep(
            lambda trigger: record_lifetime(aws, trigger),
            [trigger for trigger in known(inventory.triggers) if trigger.enabled is False],
            lambda trigger: f"the retention of stream {trigger.source}",
        )
        peaks = gaps.take("functions' peaks", reading_peaks, {})
        provisioned = gaps.sweep(
            lambda name: sum(list_provisioned(aws, name).values()),
            _names(row for row in large if looks_idle(row, peaks, thresholds)),
            lambda name: f"the provisioned concurrency of {name}",
        )
        uses = reading_tables.result()
        alarms = attempt(reading_alarms.result)
        gaps += [("the alarms", alarms)] if isinstance(alarms, Failure) else []
        gaps += [("changes on record", doubt) for doubt in doubts]
        absent = {name: use for name, use in uses.items() if isinstance(use, NotFound)}
        gaps += [
            (f"table {name}", use)
            for name, use in uses.items()
            if isinstance(use, Failure) and name not in absent
        ]
        return Snapshot(
            aws=aws,
            now=now,
            inventory=inventory,
            changes=changes,
            has_every_change=not doubts,
            alarms=None if isinstance(alarms, Failure) else alarms,
            tables=[use for use in uses.values() if isinstance(use, TableUse)],
            claimed=gaps.take("claimed concurrency", reading_claimed, None),
            loads=gaps.take("capped functions' metrics", reading_loads, {}),
            long_peaks=peaks,
            provisioned=dict(provisioned),
            dropped=gaps.take("dropped events", tracing, dropped),
            record_lifetimes={trigger.uuid: seconds for trigger, seconds in lifetimes if seconds},
            keys_at_risk=gaps.take("the usage plans", reading_keys, []),
            unread=[*inventory.unread, *sorted(gaps, key=lambda gap: gap[0])],
            absent_tables=absent,
        )


def _names(rows: Iterable[Reserved]) -> list[str]:
    return [row.function.name for row in rows]


def _read_change_log(aws: Aws) -> tuple[list[Change], list[Failure]]:
    change_log = ChangeLog(aws)
    if isinstance(failure := attempt(change_log.load, _RECENT_CHANGES), Failure):
        return [], [failure]
    with sweeping():
        reconcile(change_log)
    return change_log.changes, problems_of(change_log)


def _starts(
    rows: Sequence[Reserved], changes: Sequence[Change], since: float, now: float
) -> Mapping[str, float]:
    """When each capped function's metrics start to describe the cap that it has now."""
    changed_at = {
        entry.step.setting.function: min(now, change.at) + 60
        for change in changes
        for entry in change.entries
        if isinstance(entry.step.setting, Reservation) and entry.state is not State.NOT_APPLIED
    }
    capped = _names(row for row in rows if row.reserved)
    return {name: max(since, changed_at.get(name, since)) for name in capped}


def _read_keys_at_risk(aws: Aws, gaps: _Gaps, now: float) -> list[KeyAtRisk]:
    """A disabled key is not at risk: no grant would let it in."""
    plans = [plan for plan in list_plans(aws) if plan.quota]
    found = gaps.sweep(
        lambda plan: _keys_at_risk(aws, plan, now), plans, lambda p: f"the usage of plan {p.name}"
    )
    keys = [key for _, its_keys in found for key in its_keys]
    reading_states = spawn(with_states, aws, [key.usage for key in keys])
    states = gaps.take("which keys are disabled", reading_states, [])
    disabled = {usage.key.id for usage in states if usage.enabled is False}
    return [key for key in keys if key.usage.key.id not in disabled]


def _keys_at_risk(aws: Aws, plan: UsagePlan, now: float) -> list[KeyAtRisk]:
    counts = get_counts(aws, plan.id, current_period(plan.quota, now).first_day, day_of(now))

    def usage(key: KeyName) -> KeyUsage:
        return usage_of(key, plan.quota, counts[key.id], now)

    nameless = (usage(KeyName(id_, None)) for id_ in counts)
    risky = {each.key.id for each in nameless if each.exhausted or each.will_run_out}
    # Most plans have no such key, and then need no call for the names.
    named = list_plan_keys(aws, plan.id) if risky else ()
    return [KeyAtRisk(plan, usage(key), counts[key.id]) for key in named if key.id in risky]
