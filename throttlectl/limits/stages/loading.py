"""Read one stage, or sweep them all, into views."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws import apis
from throttlectl.aws.apis import DEFAULT_KEY, Api, Kind, Throttle
from throttlectl.aws.errors import Missing
from throttlectl.aws.outages import Outages
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.parallel import each, spawn
from throttlectl.limits.stages.names import find_api, find_stage, split_stage, stage_in_arn
from throttlectl.limits.stages.view import StageView

_WORKERS = 8


@dataclass(frozen=True)
class ApiStages:
    api: Api
    stages: Sequence[StageView]
    error: Failure | None = None
    """If set, the API's stages are unknown rather than absent."""


def load_stage(aws: Aws, api: str, stage: str | None, *, rest_methods: bool = True) -> StageView:
    """From names as they were typed. A REST stage's methods cost one more round trip."""
    if stage is None:
        api, stage = split_stage(api)
    if (named := stage_in_arn(api)) and named != stage.strip():
        raise UsageError(f"That ARN is for stage {named}, not {stage}. Give the API's name or id.")
    reading_account = spawn(apis.get_account_throttle, aws)
    its_api = find_api(aws, api)
    routes = None if its_api.kind is Kind.REST else spawn(apis.list_methods, aws, its_api, None)
    found = find_stage(aws, its_api, stage)
    deployed = routes.result() if routes else None
    if rest_methods and not routes:
        deployed = apis.list_methods(aws, its_api, found.deployment_id)
    return StageView(found, reading_account.result(), deployed)


def all_stages(account: Account, *, all_methods: bool = False) -> Fact[list[ApiStages]]:
    """Every stage of the region, read at a pace that leaves room for someone's clamp.

    A stage with no entries has one limit for all its methods, so they are read only on request.
    """
    return account.derive("the stages", _sweep, all_methods)


def _sweep(account: Account, all_methods: bool) -> list[ApiStages]:
    reading_ceiling = account.gateway.throttle()
    listed = account.gateway.apis().get()
    if not listed:
        return []
    ceiling = reading_ceiling.get()
    outages = Outages(_WORKERS)

    def read(api: Api) -> ApiStages:
        with sweeping():
            views = outages.attempt(_views, account, api, ceiling, all_methods)
        account.on_swept("APIs")
        if isinstance(views, Failure):
            return ApiStages(api, [], views)
        return ApiStages(api, views)

    return [row for row in each(read, listed, _WORKERS) if isinstance(row, ApiStages)]


def _views(account: Account, api: Api, ceiling: Throttle, all_methods: bool) -> list[StageView]:
    try:
        stages = account.gateway.stages(api).get()
    except Missing:  # The API has been deleted since it was listed.
        return []
    views = []
    for stage in stages:
        deployed = None
        if all_methods or stage.entries.keys() - {DEFAULT_KEY}:
            deployed = account.gateway.methods(api, stage.deployment_id).get()
        views.append(StageView(stage, ceiling, deployed))
    return views
