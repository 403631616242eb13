"""Change sets for one API key: switch it, grant it requests, or move it to another plan."""

from collections.abc import Sequence
from functools import partial

from throttlectl.aws.api_keys import ApiKey
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import MOST_REQUESTS, UsagePlan, list_plans
from throttlectl.changes.change_set import ACCEPT_LOSS, FORCE, ChangeSet, Hazard
from throttlectl.changes.events import Kind, State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.common.errors import Failure, Refused, UsageError
from throttlectl.common.parallel import attempt, spawn
from throttlectl.common.text import count, listing, moment
from throttlectl.limits.keys.names import find_key
from throttlectl.limits.keys.settings import (
    KeySwitch,
    Membership,
    Remainder,
    amount,
    balance,
    is_unseen,
    shifted,
)
from throttlectl.limits.plans.names import find_plan, names_if_readable, stage_label
from throttlectl.limits.plans.settings import TAKES_MINUTES
from throttlectl.limits.plans.usage import key_usage


def plan_switch(aws: Aws, typed: str, enabled: bool) -> ChangeSet:
    key = find_key(aws, typed)
    change_set = ChangeSet("key enable" if enabled else "key disable", key.label)
    setting = KeySwitch(key.id, key.label)
    if step := change_set.add(setting, key.enabled, enabled):
        setting.explain(step, change_set)
    else:
        change_set.note(f"{key.label} is {setting.show(enabled)} already.")
    return change_set


def plan_grant(
    change_log: ChangeLog,
    typed: str,
    requests: int,
    typed_plan: str | None,
    waivers: frozenset[str],
) -> ChangeSet:
    aws = change_log.aws
    loading = spawn(attempt, change_log.load)
    key = find_key(aws, typed)
    plan = one_plan(aws, key, list_plans(aws, key.id), typed_plan)
    usage = key_usage(aws, plan, key)
    before = balance(usage, plan)
    if before["remaining"] + requests > MOST_REQUESTS:
        raise Refused(
            f"{key.label} has {before['remaining']:,} left, and AWS counts to {MOST_REQUESTS:,}. "
            "Grant fewer."
        )
    change_set = ChangeSet("key grant", f"{key.label} {requests:,}", waivers=waivers)
    setting = Remainder(key.id, key.label, plan.id, plan.name)
    change_set.add(setting, before, shifted(before, requests), expires_at=usage.resets_at)
    change_set.note(
        f"The grant ends when the quota resets, at about {moment(usage.resets_at or 0)}. "
        "The plan and its other keys are untouched."
    )
    loading.result()
    _review_earlier_grants(change_log, setting, change_set)
    _warn_if_disabled(aws, key, change_set)
    change_set.afterwards(TAKES_MINUTES)
    return change_set


def plan_move(
    aws: Aws, typed: str, typed_target: str, typed_source: str | None, waivers: frozenset[str]
) -> ChangeSet:
    finding = spawn(find_plan, aws, typed_target)
    key = find_key(aws, typed)
    plans, target = list_plans(aws, key.id), finding.result()
    is_in_target = any(plan.id == target.id for plan in plans)
    sources = _plans_to_leave(aws, key, plans, target, typed_source)
    rivals = [plan for plan in sources if plan.shares_a_stage(target)]
    change_set = ChangeSet("key move", f"{key.label} to {target.name}", waivers=waivers)
    member = partial(Membership, key.id, key.label)
    origin = next((plan.id for plan in rivals + sources), None)
    joining = member(target.id, target.name, origin, bool(rivals))
    # AWS allows a key one plan for each stage, so rivals must be left first. Others are left last.
    for plan in rivals:
        change_set.add(member(plan.id, plan.name, target.id, rivals=True), True, False)
    change_set.add(joining, is_in_target, True)
    for plan in (plan for plan in sources if plan not in rivals):
        change_set.add(member(plan.id, plan.name, target.id), True, False)
    if not change_set.steps:
        change_set.note(f"{key.label} is in {target.name} already.")
        return change_set
    for plan in [*sources, target]:
        change_set.note(
            f"{plan.name}: {plan.throttle or 'no throttle'}, "
            f"{f'quota {plan.quota}' if plan.quota else 'no quota'}."
        )
    if rivals:
        change_set.note(
            "A key can be in only one plan for a stage, so it leaves before it joins, and may get "
            "403s meanwhile. If it cannot join, it is put back."
        )
    _guard_lost_stages(aws, joining, sources, target, change_set)
    _warn_if_disabled(aws, key, change_set)
    change_set.afterwards(TAKES_MINUTES)
    return change_set


def one_plan(aws: Aws, key: ApiKey, plans: Sequence[UsagePlan], typed: str | None) -> UsagePlan:
    """The one of the key's `plans` that the user means."""
    names = listing((plan.name for plan in plans), most=10)
    if not plans:
        raise Failure(
            f"{key.label} is in no usage plan. `key move KEY PLAN` puts it in one of these:",
            aws.command("plan list"),
        )
    if typed is None:
        if len(plans) > 1:
            raise UsageError(f"{key.label} is in several plans: {names}. Choose with --plan.")
        return plans[0]
    if isinstance(plan := attempt(find_plan, aws, typed, plans), UsagePlan):
        return plan
    raise Failure(f"{key.label} is not in {find_plan(aws, typed).name}. It is in {names}.")


def _plans_to_leave(
    aws: Aws, key: ApiKey, plans: list[UsagePlan], target: UsagePlan, typed: str | None
) -> list[UsagePlan]:
    others = [plan for plan in plans if plan.id != target.id]
    rivals = [plan for plan in others if plan.shares_a_stage(target)]
    if typed is None and (rivals or not others or len(others) < len(plans)):
        return rivals
    source = one_plan(aws, key, plans, typed)
    if blocking := [plan.name for plan in rivals if plan is not source]:
        raise Refused(
            f"{key.label} is also in {listing(blocking)}, and cannot be in {target.name} for the "
            "same stage. Leave out --plan to leave every plan that is in the way."
        )
    return [source] if source in others else []


def _guard_lost_stages(
    aws: Aws,
    joining: Membership,
    sources: list[UsagePlan],
    target: UsagePlan,
    change_set: ChangeSet,
) -> None:
    lost = [s for plan in sources for s in plan.stages if not target.stage(s.api_id, s.stage)]
    if lost:
        names = names_if_readable(aws)
        stages = listing(stage_label(s, names) for s in lost)
        change_set.hold(
            Hazard(
                joining.lane,
                f"{target.name} does not cover {stages}, so {joining.key} would get 403 Forbidden "
                "there.",
                f"Lock {joining.key} out of {stages}?",
                ACCEPT_LOSS,
            )
        )


def _review_earlier_grants(
    change_log: ChangeLog, setting: Remainder, change_set: ChangeSet
) -> None:
    """Running a grant again after it ended in doubt must not double it."""
    earlier = [e for e in change_log.entries if e.step.setting == setting and e.is_open]
    in_doubt = [e for e in earlier if e.change.mine and e.state is State.PENDING]
    reconcile(change_log, earlier)
    for entry in earlier:
        change = entry.change
        if entry in in_doubt and entry.in_flight:
            # Or the new grant would later pass for the one that never landed.
            change_log.note([entry], change_log.event(Kind.ABANDONED))
        if not entry.is_in_force:
            continue
        granted = f"{count(amount(entry.step), 'request')} at {moment(change.at)} ({change.id})"
        if entry in in_doubt:
            verdict = "did land" if entry.state is State.OPEN else "may have landed"
            message = f"Your grant of {granted} {verdict}, though its run could not tell."
            change_set.hold(Hazard(setting.lane, message, "Grant again, on top of it?", FORCE))
        elif entry.live and is_unseen(entry.step, entry.live):
            message = (
                f"AWS's figures do not show {change.person}'s grant of {granted} yet, so this one "
                "would replace it. They lag by minutes."
            )
            change_set.hold(Hazard(setting.lane, message, "Grant now all the same?", FORCE))
        else:
            change_set.warn(f"This comes on top of {change.person}'s grant of {granted}.")


def _warn_if_disabled(aws: Aws, key: ApiKey, change_set: ChangeSet) -> None:
    if not key.enabled:
        change_set.warn(
            f"{key.label} is disabled, so it is refused all the same. To enable it:",
            aws.command("key enable", key.id),
        )
