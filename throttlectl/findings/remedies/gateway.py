"""Remedies for stages, usage plans and keys."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from throttlectl.aws.quotas import API_GATEWAY_RATE
from throttlectl.aws.session import Aws
from throttlectl.changes.records import Change
from throttlectl.findings.finding import Remedy
from throttlectl.findings.remedies.changes import take_back
from throttlectl.findings.remedies.numbers import MARGIN, request_quota, round_up

if TYPE_CHECKING:
    from throttlectl.aws.apis import Stage, Throttle
    from throttlectl.aws.usage_plans import Counts, UsagePlan
    from throttlectl.limits.plans.usage import KeyUsage

_LEAST_REOPENING_RATE = 10


def larger_throttle(old: "Throttle", load: float) -> "Throttle":
    """One that admits the load with room to spare, and twice the burst."""
    rate = MARGIN * max(load, old.rate)
    if old.is_shut:
        rate = max(rate, _LEAST_REOPENING_RATE)
    return type(old)(round_up(rate), 2 * max(round_up(rate), old.burst))


def for_limiting_stage(aws: Aws, stage: "Stage", method: str | None, to: "Throttle") -> Remedy:
    """With no method, the stage's default is raised. Get `to` from `larger_throttle`."""
    purpose = "If the traffic is wanted, and the backend can take it, allow more."
    names = stage.api.handle, stage.name
    return Remedy.of(aws, purpose, "stage set", *names, method=method, **to.as_options)


def for_blocked_stage(
    aws: Aws, stage: "Stage", method: str | None, cause: Change | None = None, keep: bool = False
) -> Remedy:
    """With no method, it is the stage's default that is 0. `cause` is the change that set it."""
    if cause:
        return take_back(aws, cause)
    names = stage.api.handle, stage.name
    purpose = "If the 0 is a mistake, remove it."
    return Remedy.of(aws, purpose, "stage unset", *names, method=method, keep=keep)


def for_limiting_plan(
    aws: Aws, plan: "UsagePlan", where: Mapping[str, str], to: "Throttle"
) -> Remedy:
    """`where` is the stage and method, if the throttle is one method's, and else empty."""
    purpose = f"Raise it for every key in {plan.name} (`key move` changes one key)."
    return Remedy.of(aws, purpose, "plan set", plan.id, **where, **to.as_options)


def watch_stage(aws: Aws, stage: "Stage", purpose: str) -> Remedy:
    return Remedy.of(aws, purpose, "tail", stage=str(stage))


def for_flooding_key(aws: Aws, key_id: str, label: str) -> list[Remedy]:
    look = f"See {label}'s plan and use. `key move` to a tighter plan slows it alone."
    return [
        Remedy.of(aws, look, "key show", key_id),
        Remedy.of(aws, f"If {label}'s traffic is not wanted, block it.", "key disable", key_id),
    ]


def for_flooding_address(aws: Aws, stage: "Stage", address: str) -> list[Remedy]:
    """Only WAF can refuse one address. Its ACL is left to a person: an update replaces it whole."""
    if stage.api.kind != "REST":
        purpose = (
            f"WAF does not attach to this kind of API. Block {address} in a CloudFront "
            "distribution in front of it, or in its authorizer, and watch the stage."
        )
        return [watch_stage(aws, stage, purpose)]
    acl = f"the web ACL {stage.web_acl}" if stage.web_acl else "a web ACL on the stage"
    version, bits = ("IPV6", 128) if ":" in address else ("IPV4", 32)
    block = Remedy.of_aws_cli(
        aws,
        f"Unless it is your own proxy, put the address in a set, and block that set in {acl}.",
        "wafv2 create-ip-set",
        name="flood-" + address.replace(".", "-").replace(":", "-"),
        scope="REGIONAL",
        ip_address_version=version,
        addresses=f"{address}/{bits}",
    )
    return [block]


def for_waf_blocks(aws: Aws, stage: "Stage") -> Remedy:
    if not (stage.web_acl_arn and ":wafv2:" in stage.web_acl_arn):
        return watch_stage(aws, stage, "Read the ACL's rules in WAF, and watch the stage.")
    purpose = "If wanted clients are among them, find the rule that blocks them."
    acl_id = stage.web_acl_arn.rpartition("/")[2]
    options = {"name": stage.web_acl, "scope": "REGIONAL", "id": acl_id}
    return Remedy.of_aws_cli(aws, purpose, "wafv2 get-web-acl", **options)


def for_full_gateway(aws: Aws, to: "Throttle") -> Remedy:
    return request_quota(aws, API_GATEWAY_RATE, int(to.rate))


def for_spent_quota(
    aws: Aws, plan: "UsagePlan", usage: "KeyUsage", counts: "Counts", now: float
) -> Remedy:
    grant = lasting_grant(plan, usage, counts, now)
    name = usage.key.label
    purpose = f"If its traffic is wanted, give {name} {grant:,} more, to last until the reset."
    if plan.quota and grant > plan.quota.limit:
        purpose += " That is more than its whole quota, so rule out a bug or a leak first."
    return Remedy.of(aws, purpose, "key grant", usage.key.id, grant, plan=plan.id)


def lasting_grant(plan: "UsagePlan", usage: "KeyUsage", counts: "Counts", now: float) -> int:
    """The smallest round grant that lasts until the reset, at the key's pace so far."""
    # `status` never needs these, and every import delays it.
    from throttlectl.aws.usage_plans import MOST_REQUESTS, Counts
    from throttlectl.limits.plans.usage import usage_of

    left = usage.remaining or 0
    for power in range(1, 9):
        for digit in (1, 2, 5):
            grant: int = digit * 10**power
            granted = Counts(counts.daily, left + grant)
            if not usage_of(usage.key, plan.quota, granted, now).will_run_out:
                return grant
    return MOST_REQUESTS - left
