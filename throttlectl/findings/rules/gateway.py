"""API Gateway's stages, usage plans and keys."""

from collections.abc import Iterator

from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Kind, Throttle
from throttlectl.aws.usage_plans import MOST_REQUESTS, Counts
from throttlectl.changes.events import State
from throttlectl.common.text import moment
from throttlectl.findings.findings import Finding
from throttlectl.findings.rules.wording import who_when_why
from throttlectl.findings.section import AuditSection
from throttlectl.findings.snapshot import KeyAtRisk, Snapshot
from throttlectl.limits.inventory import known
from throttlectl.limits.plans.usage import usage_of
from throttlectl.limits.stages.entries import throttle_of
from throttlectl.limits.stages.settings import EntryThrottle
from throttlectl.limits.stages.view import StageView

_LEAST_ACCOUNT_RATE = 2500


def stage_blocked(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for view in snapshot.inventory.stages:
        # A default of 0 that every method overrides turns nobody away.
        followed = not view.methods or any(m.limit.source != "method" for m in view.methods)
        if followed and view.default.throttle.is_shut:
            yield _blocked(snapshot, view, None, DEFAULT_KEY, view.default.throttle)
        for method in view.methods:
            if method.limit.source == "method" and (own := method.entries[0].throttle).is_shut:
                yield _blocked(snapshot, view, method.name, method.entries[0].key, own)


def dead_route_setting(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for view in snapshot.inventory.stages:
        is_rest = view.api.kind is Kind.REST
        dead = {
            view.name_of(entry): entry
            for entry in view.dead_entries
            if not is_rest or entry.throttle not in (NO_THROTTLE, view.account)
        }
        for name, entry in dead.items():
            harm = (
                f"Its throttle ({entry.throttle}) limits nothing."
                if is_rest
                else "AWS refuses every update and deploy of the stage until they are removed."
            )
            yield Finding(
                "dead-route-setting",
                "warning",
                f"{view.stage} {name}",
                None,
                f"{view.stage} has settings for {name}, which match nothing that it serves. {harm}",
                _stage_command(snapshot, "unset", view, method=name),
            )


def stage_unlimited(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for view in snapshot.inventory.stages:
        followed = not view.methods or any(m.limit.source == "account" for m in view.methods)
        if followed and not view.has_default:
            half = Throttle(view.account.rate / 2, view.account.burst // 2).as_options
            yield Finding(
                "stage-unlimited",
                "info",
                str(view.stage),
                view.account.rate,
                f"{view.stage} has no limit below the account's ({view.account}), so a flood on "
                "it throttles every API. The fix allows half; your backend may need less.",
                _stage_command(snapshot, "set", view, **half),
            )


def plan_unlimited(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    account = snapshot.inventory.account_throttle
    rate = (account.rate if isinstance(account, Throttle) else _LEAST_ACCOUNT_RATE) / 10
    for plan in known(snapshot.inventory.plans):
        if not (plan.throttle or plan.quota or any(stage.methods for stage in plan.stages)):
            yield Finding(
                "plan-unlimited",
                "info",
                plan.name,
                None,
                f"The usage plan {plan.name} has no throttle and no quota. If serverless.yml "
                "gives it some, they may be indented level with the plan's name: "
                "`throttlectl diff serverless.yml` shows where.",
                snapshot.aws.command("plan set", plan.id, rate=f"{rate:.10g}", keep=True),
            )


def quota_running_out(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for key in snapshot.keys_at_risk:
        plan, usage = key.plan, key.usage
        used, remaining = usage.used or 0, usage.remaining or 0
        percent = 100 * used / (used + remaining) if remaining else 100
        if percent < settings.thresholds.quota_used:
            continue
        fate = (
            f"has {remaining:,} left, which at its pace ends at about {moment(usage.runs_out_at)}"
            if usage.runs_out_at
            else "is being refused"
        )
        grant = _enough(key, snapshot.now)
        yield Finding(
            "quota-running-out",
            "warning",
            f"{plan.name}/{usage.key.label}",
            round(percent, 1),
            f"Key {usage.key.label} has used {used:,} of {plan.name}'s {plan.quota} and {fate}. "
            f"The quota resets at about {moment(usage.resets_at or 0)}. To last at this pace it "
            f"needs up to {grant:,} more: grant that only if its traffic is wanted.",
            snapshot.aws.command("key grant", usage.key.id, grant, plan=plan.id),
        )


def _enough(key: KeyAtRisk, now: float) -> int:
    """The smallest round grant that lasts until the reset."""
    left = key.usage.remaining or 0
    for grant in (digit * 10**power for power in range(1, 9) for digit in (1, 2, 5)):
        granted = Counts(key.counts.daily, left + grant)
        if not usage_of(key.usage.key, key.plan.quota, granted, now).will_run_out:
            return int(grant)
    return MOST_REQUESTS - left


def _blocked(
    snapshot: Snapshot, view: StageView, method: str | None, key: str, throttle: Throttle
) -> Finding:
    where = view.api.id, view.stage.name, key
    cause = next(
        (
            snapshot.cause_of(setting)
            for setting in snapshot.latest_entries
            if isinstance(setting, EntryThrottle)
            and (setting.api_id, setting.stage, setting.key) == where
        ),
        None,
    )
    if (
        cause
        and (cause.is_open or cause.state is State.KEPT)
        and throttle_of(cause.step.after) == throttle
    ):
        story = who_when_why(cause.change, snapshot.now)
        fix = snapshot.aws.command("undo", cause.change.id)
    else:
        story = "0 does not mean unlimited."
        if view.api.kind is not Kind.REST:
            story += " Terraform and Pulumi write it when a throttle is left out."
        fix = _stage_command(snapshot, "unset", view, method=method)
    resource = f"{view.stage} {method}" if method else str(view.stage)
    scope = "" if method or not view.methods else " to methods with no limit of their own"
    message = f"{resource} has {throttle}, so it answers 429 to every request{scope}. {story}"
    return Finding("stage-blocked", "critical", resource, throttle.rate, message, fix)


def _stage_command(snapshot: Snapshot, verb: str, view: StageView, **options: object) -> str:
    names = view.api.handle, view.stage.name
    return snapshot.aws.command(f"stage {verb}", *names, **options, keep=True)
