"""API Gateway's stages, usage plans and keys."""

from collections.abc import Iterator
from dataclasses import dataclass

from throttlectl.aws.api_keys import KeyName
from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Kind, Throttle
from throttlectl.aws.usage_plans import Counts, UsagePlan
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt
from throttlectl.common.text import moment
from throttlectl.findings import remedies
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.registry import checks
from throttlectl.findings.rules.wording import who_when_why
from throttlectl.limits.plans.periods import day_of
from throttlectl.limits.plans.usage import KeyUsage, current_period, usage_of, with_states
from throttlectl.limits.stages.entries import throttle_of
from throttlectl.limits.stages.entry_settings import EntryThrottle
from throttlectl.limits.stages.view import StageView

_LEAST_ACCOUNT_RATE = 2500


@dataclass(frozen=True)
class _KeyAtRisk:
    plan: UsagePlan
    usage: KeyUsage
    counts: Counts


@checks("stage-blocked")
def stage_blocked(evidence: Evidence) -> Iterator[Finding]:
    for view in evidence.stages:
        # A default of 0 that every method overrides turns nobody away.
        followed = not view.methods or any(m.limit.source != "method" for m in view.methods)
        if followed and view.default.throttle.is_shut:
            yield _blocked(evidence, view, None, DEFAULT_KEY, view.default.throttle)
        for method in view.methods:
            if method.limit.source == "method" and (own := method.entries[0].throttle).is_shut:
                yield _blocked(evidence, view, method.name, method.entries[0].key, own)


@checks("dead-route-setting")
def dead_route_setting(evidence: Evidence) -> Iterator[Finding]:
    for view in evidence.stages:
        is_rest = view.api.kind is Kind.REST
        dead = {
            view.name_of(entry): entry
            for entry in view.dead_entries
            if not is_rest or entry.throttle not in (NO_THROTTLE, view.account)
        }
        for name, entry in dead.items():
            if is_rest:
                harm = f"Its throttle ({entry.throttle}) limits nothing."
            else:
                harm = "AWS refuses every update and deploy of the stage until they are removed."
            yield Finding(
                "dead-route-setting",
                "warning",
                f"{view.stage} {name}",
                f"{view.stage} has settings for {name}, which match nothing that it serves. {harm}",
                [_on_stage(evidence, "Remove the settings.", "stage unset", view, method=name)],
            )


@checks("stage-unlimited")
def stage_unlimited(evidence: Evidence) -> Iterator[Finding]:
    for view in evidence.stages:
        followed = not view.methods or any(m.limit.source == "account" for m in view.methods)
        if followed and not view.has_default:
            half = Throttle(view.account.rate / 2, view.account.burst // 2).as_options
            purpose = "Allow the stage half of the account's limit."
            yield Finding(
                "stage-unlimited",
                "info",
                str(view.stage),
                f"{view.stage} has no limit below the account's ({view.account}), so a flood on "
                "it throttles every API. The fix allows half; your backend may need less.",
                [_on_stage(evidence, purpose, "stage set", view, **half)],
                view.account.rate,
            )


@checks("plan-unlimited")
def plan_unlimited(evidence: Evidence) -> Iterator[Finding]:
    ceiling = evidence.known("the account's throttle", evidence.account.gateway.throttle())
    tenth = (ceiling.rate if ceiling else _LEAST_ACCOUNT_RATE) / 10
    purpose = "Allow each key a tenth of the account's rate."
    for plan in evidence.plans:
        if plan.throttle or plan.quota or any(stage.methods for stage in plan.stages):
            continue
        fix = Remedy.of(evidence.aws, purpose, "plan set", plan.id, rate=f"{tenth:.10g}", keep=True)
        yield Finding(
            "plan-unlimited",
            "info",
            plan.name,
            f"The usage plan {plan.name} has no throttle and no quota. If serverless.yml "
            "gives it some, they may be indented level with the plan's name: "
            "`throttlectl diff serverless.yml` shows where.",
            [fix],
        )


@checks("quota-running-out")
def quota_running_out(evidence: Evidence) -> Iterator[Finding]:
    for key in _enabled_keys_at_risk(evidence):
        plan, usage = key.plan, key.usage
        used, remaining = usage.used or 0, usage.remaining or 0
        percent = 100 * used / (used + remaining) if remaining else 100
        if percent < evidence.thresholds.quota_used:
            continue
        fate = "is being refused"
        if usage.runs_out_at:
            ends = moment(usage.runs_out_at)
            fate = f"has {remaining:,} left, which at its pace ends at about {ends}"
        grant = remedies.lasting_grant(plan, usage, key.counts, evidence.now)
        yield Finding(
            "quota-running-out",
            "warning",
            f"{plan.name}/{usage.key.label}",
            f"Key {usage.key.label} has used {used:,} of {plan.name}'s {plan.quota} and {fate}. "
            f"The quota resets at about {moment(usage.resets_at or 0)}. To last at this pace it "
            f"needs up to {grant:,} more: grant that only if its traffic is wanted.",
            [remedies.for_spent_quota(evidence.aws, plan, usage, key.counts, evidence.now)],
            round(percent, 1),
        )


def _enabled_keys_at_risk(evidence: Evidence) -> list[_KeyAtRisk]:
    """A disabled key is left out: no grant would let it in."""
    by_plan = evidence.sweep(
        [plan for plan in evidence.plans if plan.quota],
        lambda plan: _keys_at_risk(evidence, plan),
        lambda plan: f"the usage of plan {plan.name}",
    )
    keys = [key for _, its_keys in by_plan for key in its_keys]
    states = attempt(with_states, evidence.aws, [key.usage for key in keys])
    if isinstance(states, Failure):
        evidence.note_unread("which keys are disabled", states)
        return keys
    disabled = {usage.key.id for usage in states if usage.enabled is False}
    return [key for key in keys if key.usage.key.id not in disabled]


def _keys_at_risk(evidence: Evidence, plan: UsagePlan) -> list[_KeyAtRisk]:
    gateway, now = evidence.account.gateway, evidence.now
    counts = gateway.counts(plan.id, current_period(plan.quota, now).first_day, day_of(now)).get()

    def usage(key: KeyName) -> KeyUsage:
        return usage_of(key, plan.quota, counts[key.id], now)

    nameless = (usage(KeyName(key_id, None)) for key_id in counts)
    risky = {each.key.id for each in nameless if each.exhausted or each.will_run_out}
    if not risky:
        return []  # Most plans end here, and so need no call for their keys' names.
    named = gateway.plan_keys(plan.id).get()
    return [_KeyAtRisk(plan, usage(key), counts[key.id]) for key in named if key.id in risky]


def _blocked(
    evidence: Evidence, view: StageView, method: str | None, key: str, throttle: Throttle
) -> Finding:
    cause = _change_that_set(evidence, view, key, throttle)
    if cause:
        story = who_when_why(cause, evidence.now)
    else:
        story = "0 does not mean unlimited."
        if view.api.kind is not Kind.REST:
            story += " Terraform and Pulumi write it when a throttle is left out."
    subject = f"{view.stage} {method}" if method else str(view.stage)
    scope = "" if method or not view.methods else " to methods with no limit of their own"
    message = f"{subject} has {throttle}, so it answers 429 to every request{scope}. {story}"
    fix = remedies.for_blocked_stage(evidence.aws, view.stage, method, cause, keep=True)
    return Finding("stage-blocked", "critical", subject, message, [fix], throttle.rate)


def _change_that_set(
    evidence: Evidence, view: StageView, key: str, throttle: Throttle
) -> Change | None:
    address = view.api.id, view.stage.name, key
    for setting in evidence.latest_entries:
        if not isinstance(setting, EntryThrottle):
            continue
        if (setting.api_id, setting.stage, setting.key) == address:
            cause = evidence.cause_of(setting)
            if cause and throttle_of(cause.step.after) == throttle:
                return cause.change
    return None


def _on_stage(
    evidence: Evidence, purpose: str, words: str, view: StageView, **options: object
) -> Remedy:
    names = view.api.handle, view.stage.name
    return Remedy.of(evidence.aws, purpose, words, *names, **options, keep=True)
