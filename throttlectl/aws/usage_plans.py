"""Usage plans, and what their keys have used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from throttlectl.aws.apigateway_client import (
    PAGE_SIZE,
    declare_gateway,
    rest_client,
)
from throttlectl.aws.apis import Throttle
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_apigateway.type_defs import PatchOperationTypeDef

    Patch = PatchOperationTypeDef

MOST_REQUESTS = 2**31 - 1
MOST_METHODS_IN_A_STAGE = 20

_UPDATE_RATE = Rate("UpdateUsagePlan", 1 / 20, 1)

declare_gateway(
    "GET", "GetUsagePlans", "GetUsagePlan", "GetUsage", on=("/usageplans", "/usageplans/*")
)
declare_gateway("PATCH", "UpdateUsagePlan", on=("/usageplans/*",), own_rate=_UPDATE_RATE)
# UpdateUsage sets an absolute number, so sending it again cannot double a grant.
declare_gateway("PATCH", "UpdateUsage", on=("/usageplans/*/keys/*/usage",))


@dataclass(frozen=True)
class Quota:
    limit: int
    period: str
    """DAY, WEEK or MONTH."""
    offset: int = 0

    def __str__(self) -> str:
        offset = f", offset {self.offset}" if self.offset else ""
        return f"{self.limit:,}/{self.period.lower()}{offset}"


@dataclass(frozen=True)
class PlanStage:
    api_id: str
    stage: str
    methods: Mapping[str, Throttle]
    """Per-key limits, by method as people write it: "POST /reports"."""

    @property
    def id(self) -> str:
        return f"{self.api_id}:{self.stage}"


@dataclass(frozen=True)
class UsagePlan:
    """A plan's limits apply to each key separately, summed over the plan's stages."""

    id: str
    name: str
    throttle: Throttle | None
    quota: Quota | None
    stages: tuple[PlanStage, ...]

    def stage(self, api_id: str, name: str) -> PlanStage | None:
        return next((s for s in self.stages if (s.api_id, s.stage) == (api_id, name)), None)

    def shares_a_stage(self, other: "UsagePlan") -> bool:
        return any(other.stage(stage.api_id, stage.stage) for stage in self.stages)


@dataclass(frozen=True)
class Counts:
    """What AWS has counted for one key. It lags by minutes."""

    daily: Sequence[int]
    """Requests on each day asked for, oldest first."""
    remaining: int
    """What was left of the quota on the last day. It means nothing if the plan has no quota."""


def list_plans(aws: Aws, key_id: str | None = None) -> list[UsagePlan]:
    """Every plan, or one key's, by name."""
    only: dict[str, Any] = {"keyId": key_id} if key_id else {}
    paginator = rest_client(aws).get_paginator("get_usage_plans")
    pages = paginator.paginate(PaginationConfig={"PageSize": PAGE_SIZE}, **only)
    plans = [_plan(item) for page in pages for item in page.get("items", ())]
    return sorted(plans, key=lambda plan: (plan.name, plan.id))


def get_plan(aws: Aws, plan_id: str) -> UsagePlan:
    return _plan(rest_client(aws).get_usage_plan(usagePlanId=plan_id))


def update_plan(aws: Aws, plan_id: str, patches: Sequence["Patch"]) -> None:
    rest_client(aws).update_usage_plan(usagePlanId=plan_id, patchOperations=patches)


def throttle_patches(old: Throttle | None, new: Throttle | None) -> list["Patch"]:
    return _patches("/throttle", _throttle_fields(new), adding=old is None)


def quota_patches(old: Quota | None, new: Quota | None) -> list["Patch"]:
    fields = {"limit": new.limit, "offset": new.offset, "period": new.period} if new else None
    return _patches("/quota", fields, adding=old is None)


def method_patches(stage_id: str, method: str, new: Throttle | None) -> list["Patch"]:
    verb, _, path = method.partition(" ")
    # Unlike a stage's, this path is not escaped.
    place = f"/apiStages/{stage_id}/throttle/{path}/{verb}"
    return _patches(place, _throttle_fields(new), adding=False)


def get_counts(
    aws: Aws, plan_id: str, first: date, last: date, key_id: str | None = None
) -> dict[str, Counts]:
    """Each key's counts, by key id. Keys with no traffic may be missing."""
    only: dict[str, Any] = {"keyId": key_id} if key_id else {}
    pages = (
        rest_client(aws)
        .get_paginator("get_usage")
        .paginate(
            usagePlanId=plan_id,
            startDate=first.isoformat(),
            endDate=last.isoformat(),
            PaginationConfig={"PageSize": PAGE_SIZE},
            **only,
        )
    )
    counts = {}
    for page in pages:
        # AWS gives each key one [used, remaining] pair for each day.
        for id_, days in page.get("items", {}).items():
            if days:
                counts[id_] = Counts(daily=[used for used, _ in days], remaining=days[-1][1])
    return counts


def set_remaining(aws: Aws, plan_id: str, key_id: str, remaining: int) -> bool:
    """Set what is left of this period's quota, and say whether AWS's reply shows it."""
    reply = rest_client(aws).update_usage(
        usagePlanId=plan_id,
        keyId=key_id,
        patchOperations=[{"op": "replace", "path": "/remaining", "value": str(remaining)}],
    )
    return any(days and days[-1][1] == remaining for days in reply.get("items", {}).values())


def _throttle_fields(throttle: Throttle | None) -> dict[str, object] | None:
    return {"rateLimit": throttle.rate, "burstLimit": throttle.burst} if throttle else None


def _patches(path: str, fields: Mapping[str, object] | None, adding: bool) -> list["Patch"]:
    if fields is None:
        return [{"op": "remove", "path": path}]
    return [
        {"op": "add" if adding else "replace", "path": f"{path}/{name}", "value": str(value)}
        for name, value in fields.items()
    ]


def _plan(item: Mapping[str, Any]) -> UsagePlan:
    throttle, quota = item.get("throttle"), item.get("quota")
    return UsagePlan(
        item["id"],
        item.get("name") or item["id"],
        _throttle(throttle) if throttle else None,
        Quota(quota.get("limit", 0), quota["period"], quota.get("offset", 0)) if quota else None,
        tuple(_stage(stage) for stage in item.get("apiStages", ())),
    )


def _stage(item: Mapping[str, Any]) -> PlanStage:
    methods = {}
    for key, throttle in sorted(item.get("throttle", {}).items()):
        path, _, verb = key.rpartition("/")
        methods[f"{verb} {path or '/'}"] = _throttle(throttle)
    return PlanStage(item["apiId"], item["stage"], methods)


def _throttle(item: Mapping[str, Any]) -> Throttle:
    return Throttle(item.get("rateLimit", 0.0), item.get("burstLimit", 0))
