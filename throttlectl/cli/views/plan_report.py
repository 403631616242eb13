"""Usage plans and their keys' usage, as tables and as JSON."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from throttlectl.aws.api_keys import ApiKey
from throttlectl.aws.usage_plans import UsagePlan
from throttlectl.common.errors import Failure, Note
from throttlectl.common.text import iso, listing, moment, span
from throttlectl.limits.plans.names import stage_label
from throttlectl.limits.plans.settings import stored
from throttlectl.limits.plans.usage import KeyUsage, current_period
from throttlectl.output.blocks import NOT_SET, UNKNOWN, Cell, Table, Value

LAG = "AWS's counts lag by minutes."


def plan_document(plan: UsagePlan, names: Mapping[str, str]) -> dict[str, Any]:
    return {
        "id": plan.id,
        "name": plan.name,
        "rate": plan.throttle and plan.throttle.rate,
        "burst": plan.throttle and plan.throttle.burst,
        "quota": stored(plan.quota),
        "stages": [
            {
                "api_id": stage.api_id,
                "api": names.get(stage.api_id),
                "stage": stage.stage,
                "methods": [{"method": m, **stored(own)} for m, own in stage.methods.items()],
            }
            for stage in plan.stages
        ],
    }


def plan_table(plans: Sequence[UsagePlan], names: Mapping[str, str], noun: str = "Name") -> Table:
    rows = [(plan.name, plan.id, *_limits(plan), _stages(plan, names)) for plan in plans]
    columns = (noun, "Id", "Rate", "Burst", "Quota", "Period", "Stages")
    return Table(columns, rows, "No usage plan.")


def method_table(plan: UsagePlan, names: Mapping[str, str]) -> Table:
    rows = [
        (stage_label(stage, names), method, own.rate, own.burst)
        for stage in plan.stages
        for method, own in stage.methods.items()
    ]
    return Table(("Stage", "Method", "Rate", "Burst"), rows, "No method has a limit of its own.")


def limits_table(plan: UsagePlan, names: Mapping[str, str]) -> Table:
    """For TSV, which is one table: the plan's row, then one for each method with a limit."""
    whole, methods = plan_table([plan], names), method_table(plan, names)
    rows = [(*row, None) for row in whole.rows] + [
        (plan.name, plan.id, rate, burst, None, None, stage, method)
        for stage, method, rate, burst in methods.rows
    ]
    return Table((*whole.columns, "Method"), rows)


def blocking_notes(plans: Sequence[UsagePlan]) -> list[Note]:
    shut = [plan.name for plan in plans if plan.throttle and plan.throttle.blocks_everything] + [
        f"{method} in {plan.name}"
        for plan in plans
        for stage in plan.stages
        for method, own in stage.methods.items()
        if own.blocks_everything
    ]
    text = f"Rate 0 with burst 0 is blocking everything for {listing(dict.fromkeys(shut))}."
    return [Note(text, tone="bad")] if shut else []


def usage_document(usage: KeyUsage | Failure) -> dict[str, Any]:
    if isinstance(usage, Failure):
        unknown = dict.fromkeys(("used", "today", "remaining", "resets_at", "runs_out_at"))
        return unknown | {"error": str(usage)}
    return {
        "used": usage.used,
        "today": usage.today,
        "remaining": usage.remaining,
        "resets_at": usage.resets_at and iso(usage.resets_at),
        "runs_out_at": usage.runs_out_at and iso(usage.runs_out_at),
    }


def usage_table(usages: Sequence[KeyUsage]) -> Table:
    rows = [(usage.key.name, usage.key.id, *_figures(usage)) for usage in usages]
    columns = ("Name", "Key id", "Used", "Today", "Remaining", "Outlook")
    return Table(columns, rows, "No key is in this plan.")


def key_usage_table(usages: Sequence[tuple[UsagePlan, KeyUsage | Failure]]) -> Table:
    rows = [
        (plan.name, *([UNKNOWN] * 4 if isinstance(usage, Failure) else _figures(usage)))
        for plan, usage in usages
    ]
    return Table(("Plan", "Used", "Today", "Remaining", "Outlook"), rows)


def whole_key_table(key: ApiKey, usages: Sequence[tuple[UsagePlan, KeyUsage | Failure]]) -> Table:
    """For TSV, which is one table: a row for each of the key's plans."""
    table, state = key_usage_table(usages), "enabled" if key.enabled else "disabled"
    rows = table.rows or [[None] * len(table.columns)]
    columns = ("Key", "Id", "State", *table.columns)
    return Table(columns, [(key.name, key.id, state, *row) for row in rows])


def period_text(plan: UsagePlan) -> str:
    if plan.quota is None:
        return f"{plan.name} has no quota, so AWS does not count its keys' requests."
    now = time.time()
    resets_at = current_period(plan.quota, now).resets_at
    return (
        f"{plan.name} gives each key {plan.quota}, and resets at about {moment(resets_at)} "
        f"(in {span(resets_at - now)})."
    )


def _figures(usage: KeyUsage) -> tuple[Value, ...]:
    if usage.used is None:
        return Cell(None, "not counted", "quiet"), None, None, _outlook(usage)
    return usage.used, usage.today, usage.remaining, _outlook(usage)


def _outlook(usage: KeyUsage) -> Value:
    if usage.enabled is False:
        return Cell("disabled", "disabled", "bad")
    if usage.exhausted:
        return Cell("exhausted", "exhausted", "bad")
    if usage.runs_out_at:
        return Cell("runs out", f"runs out in {span(usage.runs_out_at - time.time())}", "warning")
    return None if usage.remaining is None else "lasts"


def _limits(plan: UsagePlan) -> tuple[Value, ...]:
    throttle, quota = plan.throttle, plan.quota
    return (
        *((throttle.rate, throttle.burst) if throttle else (NOT_SET, NOT_SET)),
        *((quota.limit, quota.period.lower()) if quota else (NOT_SET, None)),
    )


def _stages(plan: UsagePlan, names: Mapping[str, str]) -> Value:
    labels = [stage_label(stage, names) for stage in plan.stages]
    return Cell(",".join(labels), listing(labels, most=3)) if labels else None
