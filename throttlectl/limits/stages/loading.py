"""Read one stage, or sweep them all, into views."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.apis import DEFAULT_KEY, Api, Kind, Throttle
from throttlectl.aws.errors import Missing
from throttlectl.aws.outages import Outages
from throttlectl.aws.pacing import sweeping
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.parallel import each
from throttlectl.limits.stages.names import find_api, find_stage, split_stage, stage_in_arn
from throttlectl.limits.stages.view import StageView

_WORKERS = 8


@dataclass(frozen=True)
class ApiStages:
    api: Api
    stages: Sequence[StageView]
    error: Failure | None = None
    """If set, the API's stages are unknown rather than absent."""


def load_stage(
    account: Account, api: str, stage: str | None, *, rest_methods: bool = True
) -> StageView:
    """From names as they were typed. A REST stage's methods cost one more round trip."""
    if stage is None:
        api, stage = split_stage(api)
    if (named := stage_in_arn(api)) and named != stage.strip():
        raise UsageError(f"That ARN is for stage {named}, not {stage}. Give the API's name or id.")
    gateway = account.gateway
    ceiling = gateway.throttle()
    its_api = find_api(account, api)
    is_rest = its_api.kind is Kind.REST
    if not is_rest:
        gateway.methods(its_api)  # Routes belong to the API, so they need not wait for the stage.
    found = find_stage(account, its_api, stage)
    deployed = None
    if rest_methods or not is_rest:
        deployed = gateway.methods(its_api, found.deployment_id).get()
    return StageView(found, ceiling.get(), deployed)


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
