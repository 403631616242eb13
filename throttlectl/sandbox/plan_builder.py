"""Terse set-up of usage plans, API keys and their usage. Nothing here goes over HTTP."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from throttlectl.sandbox.call import DEFAULT_REGION, Json
from throttlectl.sandbox.quota_calendar import utc_day
from throttlectl.sandbox.server import Sandbox
from throttlectl.sandbox.services.apigateway_plans import Plans

Limit = tuple[float, int]
"""A rate and a burst."""


class PlanBuilder:
    def __init__(self, sandbox: Sandbox, region: str = DEFAULT_REGION) -> None:
        self._sandbox = sandbox
        self._region = region

    def plan(
        self,
        name: str,
        throttle: Limit | None = None,
        quota: int | None = None,
        period: str = "MONTH",
        offset: int = 0,
        *,
        stages: Sequence[str] = (),
        methods: Mapping[str, Limit] | None = None,
    ) -> str:
        """Create a plan and return its id.

        Each stage is "API_ID:STAGE", and gets the `methods`, such as {"POST /reports": (1, 2)}.
        """
        throttles = {}
        for method, limit in (methods or {}).items():
            verb, path = method.split()
            throttles[f"{path}/{verb}"] = _throttle(limit)
        plan: Json = {"apiStages": []}
        for stage_id in stages:
            api_id, stage = stage_id.split(":")
            plan["apiStages"].append({"apiId": api_id, "stage": stage, "throttle": dict(throttles)})
        if throttle:
            plan["throttle"] = _throttle(throttle)
        if quota:
            plan["quota"] = {"limit": quota, "period": period, "offset": offset}
        return str(self._call("CreateUsagePlan", name=name, **plan)["id"])

    def key(
        self,
        name: str | None,
        *plan_ids: str,
        used: int | Sequence[int] = 0,
        enabled: bool = True,
        value: str | None = None,
    ) -> str:
        """Create a key in these plans, with `used` in each, and return its id."""
        given = {field: text for field, text in (("name", name), ("value", value)) if text}
        key_id = str(self._call("CreateApiKey", enabled=enabled, **given)["id"])
        for plan_id in plan_ids:
            self._call("CreateUsagePlanKey", usagePlanId=plan_id, keyId=key_id, keyType="API_KEY")
            self.use(plan_id, key_id, used)
        return key_id

    def keys(
        self, count: int, *plan_ids: str, prefix: str = "key-", used: int | Sequence[int] = 0
    ) -> list[str]:
        """Create `key-00000` onwards, and return their ids."""
        return [self.key(f"{prefix}{index:05}", *plan_ids, used=used) for index in range(count)]

    def use(self, plan_id: str, key_id: str, used: int | Sequence[int]) -> None:
        """Count more requests: today's, or each day's, oldest first and ending today."""
        with self._sandbox.region(self._region) as region:
            meter, today = region.state(Plans).meters[plan_id][key_id], utc_day(region.now())
            for age, requests in enumerate(reversed([used] if isinstance(used, int) else used)):
                meter.used[today - timedelta(age)] += requests

    def values(self) -> dict[str, str]:
        """Every key's secret value, by id."""
        with self._sandbox.region(self._region) as region:
            return {id_: key["value"] for id_, key in region.state(Plans).keys.items()}

    def _call(self, operation: str, **params: object) -> Json:
        with self._sandbox.region(self._region) as region:
            return region.call("apigateway", operation, **params)


def _throttle(limit: Limit) -> Json:
    return {"rateLimit": limit[0], "burstLimit": limit[1]}
