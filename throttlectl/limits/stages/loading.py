"""Read one stage, or sweep them all, into views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from throttlectl.aws import apis
from throttlectl.aws.apis import DEFAULT_KEY, Api, Kind, Stage, Throttle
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


def sweep_stages(
    aws: Aws,
    listed: Sequence[Api] | None = None,
    advance: Callable[[], None] = lambda: None,
    *,
    all_methods: bool = False,
    account: Throttle | None = None,
) -> list[ApiStages]:
    """Every stage of `listed`, or of the region. `advance` is called once an API.

    A stage with no entries has one limit for all its methods, so they are read only on request.
    """
    reading_account = spawn(lambda: account or apis.get_account_throttle(aws))
    listed = apis.list_apis(aws) if listed is None else listed
    ceiling = reading_account.result()
    outages = Outages(_WORKERS)

    def read(api: Api) -> ApiStages:
        with sweeping():
            views = outages.attempt(_views, aws, api, ceiling, all_methods)
        advance()
        return ApiStages(api, [], views) if isinstance(views, Failure) else ApiStages(api, views)

    return [row for row in each(read, listed, _WORKERS) if isinstance(row, ApiStages)]


def _views(aws: Aws, api: Api, account: Throttle, all_methods: bool) -> list[StageView]:
    methods_of = cache(partial(apis.list_methods, aws, api))

    def view(stage: Stage) -> StageView:
        if not (all_methods or stage.entries.keys() - {DEFAULT_KEY}):
            return StageView(stage, account, None)
        deployment = stage.deployment_id if api.kind is Kind.REST else None
        return StageView(stage, account, methods_of(deployment))

    try:
        stages = apis.list_stages(aws, api)
    except Missing:  # deleted since the listing
        return []
    return [view(stage) for stage in stages]
