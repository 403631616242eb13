"""Find a usage plan as people name it: by name, id or ARN."""

import re
from collections.abc import Mapping, Sequence

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.api_keys import SHORTEST_VALUE
from throttlectl.aws.apis import Api
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import PlanStage, UsagePlan, list_plans
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.text import did_you_mean, listing
from throttlectl.limits.stages.names import find_api, split_stage


def find_plan(aws: Aws, typed: str, plans: Sequence[UsagePlan] | None = None) -> UsagePlan:
    """Among `plans` or, if none are given, among all as they are at this moment."""
    wanted = without_arn(aws, typed, "usageplans", "usage plan")
    plans = list_plans(aws) if plans is None else plans
    found = (
        [plan for plan in plans if plan.id == wanted]
        or [plan for plan in plans if plan.name == typed]
        or [plan for plan in plans if plan.name == wanted]
    )
    if len(found) > 1:
        raise Failure(
            f"{len(found)} usage plans are named {found[0].name}: "
            f"{listing((plan.id for plan in found), most=10)}. Give one's id. To compare them:",
            aws.command("plan list"),
        )
    if not found:
        raise NotFound(
            f"There is no usage plan {echo(wanted)} in {aws.region}."
            f"{did_you_mean(wanted, (plan.name for plan in plans))} See what there is:",
            aws.command("plan list"),
        )
    return found[0]


def find_plan_stage(aws: Aws, plan: UsagePlan, typed: str | None) -> tuple[Api, PlanStage]:
    """From API:STAGE, which may be left out if the plan covers one stage."""
    account = Account(aws)
    if typed is None and len(plan.stages) == 1:
        return find_api(account, plan.stages[0].api_id), plan.stages[0]
    if typed is not None:
        typed_api, name = split_stage(typed)
        api = find_api(account, typed_api)
        if stage := plan.stage(api.id, name):
            return api, stage
    if not plan.stages:
        raise NotFound(f"{plan.name} covers no stage.")
    names = api_names(account).or_else({})
    covered = listing((stage_label(stage, names) for stage in plan.stages), most=10)
    if typed is None:
        raise UsageError(f"{plan.name} covers {covered}. Choose one with --stage.")
    raise NotFound(f"{plan.name} covers {covered}, not {typed}.")


def api_names(account: Account) -> Fact[dict[str, str]]:
    """By id, which is all that a plan knows its APIs by."""
    return account.derive("the list of APIs", _api_names)


def names_if_readable(aws: Aws) -> dict[str, str]:
    """For a message, which can make do with ids."""
    return api_names(Account(aws)).or_else({})


def _api_names(account: Account) -> dict[str, str]:
    return {api.id: api.handle for api in account.gateway.apis().get()}


def stage_label(stage: PlanStage, names: Mapping[str, str]) -> str:
    return f"{names.get(stage.api_id, stage.api_id)}:{stage.stage}"


def without_arn(aws: Aws, typed: str, collection: str, noun: str) -> str:
    """The id in an ARN, or else the text without the spaces that come with a paste."""
    text = typed.strip()
    if not text:
        raise UsageError(f"The {noun}'s name is empty. Give its name or id.")
    if arn := re.fullmatch(rf"(arn:[\w-]+:apigateway:[\w-]*:\d*:)/{collection}/(\w+)", text):
        aws.check_arn(f"{arn[1]}/{collection}/{echo(arn[2], '...')}")
        return arn[2]
    return text


def could_be_a_key_value(text: str) -> bool:
    return len(text) >= SHORTEST_VALUE


def echo(typed: str, instead: str = "of that name or id") -> str:
    """For an error message: text that matched nothing may be a key's value, pasted by mistake."""
    return instead if could_be_a_key_value(typed) else typed
