"""Simulated traffic through one stage: keys, quotas and throttles, then metrics and access logs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from throttlectl.sandbox.api_builder import rest_key
from throttlectl.sandbox.bucket import count_admitted
from throttlectl.sandbox.call import Json
from throttlectl.sandbox.quota_calendar import utc_day
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.services.access_logs import LogGroup, LogGroups, RepeatedLine, log_line
from throttlectl.sandbox.services.apigateway_plans import Plans, stages_of
from throttlectl.sandbox.services.apigateway_stages import AccountThrottle, RestApis
from throttlectl.sandbox.services.apigatewayv2 import V2Apis
from throttlectl.sandbox.services.metrics import Sample
from throttlectl.sandbox.traffic import Minute, Workload

_OUTCOMES: dict[str, Json] = {
    "served": {"status": 200, "integration.integrationStatus": 200},
    "forbidden": {"status": 403, "error.responseType": "INVALID_API_KEY"},
    "quota": {"status": 429, "error.responseType": "QUOTA_EXCEEDED"},
    "throttled": {"status": 429, "error.responseType": "THROTTLED"},
    "blocked": {"error.responseType": "WAF_FILTERED", "wafResponseCode": "WAF_BLOCK"},
    "failed": {
        "status": 500,
        "error.responseType": "INTEGRATION_FAILURE",
        "integration.error": "Rate Exceeded.",
        "integration.integrationStatus": 429,
    },
}


@dataclass(frozen=True)
class Route:
    """One client's requests to one method."""

    method: str
    function: str | None
    workload: Workload
    key: str | None = None
    """The name of the client's API key."""
    source: str | None = None
    """The client's address, as the access log gives it."""
    waf_status: int | None = None
    """If set, WAF blocks every one of these requests, and answers with this status."""


@dataclass
class Gateway:
    """One stage, as a source of traffic.

    A request meets WAF first, and then its key's usage plan, whether or not the method requires a
    key. There each route has its own buckets. It then meets the stage, where each method has one.
    """

    api_id: str
    stage: str
    routes: list[Route]
    _outcomes: dict[Route, Counter[str]] = field(default_factory=dict)
    _logged: dict[int, list[RepeatedLine]] = field(default_factory=dict)

    def offer(self, minute: Minute) -> None:
        routes = self.routes if self._config(minute.region) else []
        self._outcomes = {route: self._past_the_plan(minute, route) for route in routes}
        for method in {route.method for route in routes}:
            own = {r: outcomes for r, outcomes in self._outcomes.items() if r.method == method}
            arriving = sum(outcomes["served"] for outcomes in own.values())
            rate, burst = self._throttle(minute.region, method)
            admitted = count_admitted(arriving, minute.seconds, rate, burst)
            refused = 1 - admitted / max(1, arriving)
            for route, outcomes in own.items():
                _turn_away(outcomes, "throttled", refused)
                if route.function:
                    minute.demand(route.function, outcomes["served"])

    def report(self, minute: Minute) -> None:
        for route, outcomes in self._outcomes.items():
            _turn_away(outcomes, "failed", minute.throttled_share(route.function or ""))
        self._emit_metrics(minute)
        self._write_log(minute)

    def _past_the_plan(self, minute: Minute, route: Route) -> Counter[str]:
        rates = route.workload.calm_rate, route.workload.incident_rate
        sent = minute.requests(route.function or route.method, *rates)
        if route.waf_status:
            return Counter(blocked=sent)
        if route.key is None:
            return Counter(served=sent)
        region, stage = minute.region, f"{self.api_id}:{self.stage}"
        key = _key(region, route.key)
        plans = region.state(Plans).plans_of(key["id"]) if key.get("enabled") else []
        if (plan := next((each for each in plans if stage in stages_of(each)), None)) is None:
            is_required = self._requires_key(region, route.method)
            return Counter(forbidden=sent) if is_required else Counter(served=sent)
        if "quota" in plan and _remaining(region, plan, key) <= 0:
            return Counter(quota=sent)
        verb, _, path = route.method.partition(" ")
        own = stages_of(plan)[stage].get("throttle", {}).get(f"{path}/{verb}")
        passed = sent
        # A method's limit does not replace the plan's: a request must pass both.
        for limit in filter(None, (own, plan.get("throttle"))):
            passed = count_admitted(passed, minute.seconds, limit["rateLimit"], limit["burstLimit"])
        return Counter(served=passed, throttled=sent - passed)

    def _requires_key(self, region: Region, method: str) -> bool:
        if (api := region.state(RestApis).get(self.api_id)) is None:
            route = region.state(V2Apis)[self.api_id].routes.get(method, {})
            return bool(route.get("ApiKeyRequired"))
        verb, _, path = method.partition(" ")
        verbs = api.deployments[api.stages[self.stage]["deploymentId"]].get(path, {})
        return bool((verbs.get(verb) or verbs.get("ANY", {})).get("apiKeyRequired"))

    def _emit_metrics(self, minute: Minute) -> None:
        if api := minute.region.state(RestApis).get(self.api_id):
            owner, names = {"ApiName": api.config["name"]}, ("Count", "4XXError", "5XXError")
        else:
            owner, names = {"ApiId": self.api_id}, ("Count", "4xx", "5xx")
        staged = owner | {"Stage": self.stage}
        totals: dict[tuple[tuple[str, str], ...], Counter[str]] = defaultdict(Counter)
        for route, outcomes in self._outcomes.items():
            verb, _, path = route.method.partition(" ")
            entry = next(filter(None, self._blocks(minute.region, route.method)), {})
            is_detailed = entry.get("metricsEnabled") or entry.get("DetailedMetricsEnabled")
            detailed = [staged | {"Method": verb, "Resource": path or verb}] if is_detailed else []
            for dimensions in (owner, staged, *detailed):
                totals[tuple(dimensions.items())].update(outcomes)
        for pairs, outcomes in totals.items():
            sent, failed = outcomes.total(), outcomes["failed"]
            refused = sent - failed - outcomes["served"]
            for name, total in zip(names, (sent, refused, failed), strict=True):
                # Each request is one observation, of 0 or 1.
                sample = Sample(sent, total, int(total == sent), int(total > 0))
                minute.emit("AWS/ApiGateway", name, dict(pairs), sample)

    def _write_log(self, minute: Minute) -> None:
        config = self._config(minute.region) or {}
        settings = config.get("accessLogSettings") or config.get("AccessLogSettings") or {}
        # REST and v2 spell these names with different capitals.
        if not (log := {name.lower(): value for name, value in settings.items()}):
            return
        if not self._logged:
            name = log["destinationarn"].partition(":log-group:")[2]
            group = minute.region.state(LogGroups).setdefault(name, LogGroup())
            group.sources.append(lambda: (run for runs in self._logged.values() for run in runs))
        runs = self._logged[minute.start] = []
        for route, outcomes in self._outcomes.items():
            verb, _, path = route.method.partition(" ")
            context = {"httpMethod": verb, "resourcePath": path, "routeKey": route.method}
            if route.source:
                context["identity.sourceIp"] = route.source
            if route.waf_status:
                context["status"] = str(route.waf_status)
            if route.key and (key := _key(minute.region, route.key)):
                context |= {"identity.apiKeyId": key["id"], "identity.apiKey": key["value"]}
            for outcome, times in outcomes.items():
                line = log_line(log["format"], context | _OUTCOMES[outcome])
                runs.append(RepeatedLine(line, times, minute.start, minute.seconds))

    def _config(self, region: Region) -> Json | None:
        api = region.state(RestApis).get(self.api_id) or region.state(V2Apis).get(self.api_id)
        return api.stages.get(self.stage) if api else None

    def _blocks(self, region: Region, method: str) -> tuple[Json, Json]:
        """The method's own settings, and the stage's default."""
        config = self._config(region) or {}
        if (entries := config.get("methodSettings")) is not None:
            return entries.get(rest_key(method), {}), entries.get("*/*", {})
        return config["RouteSettings"].get(method, {}), config["DefaultRouteSettings"]

    def _throttle(self, region: Region, method: str) -> tuple[float, float]:
        blocks, account = self._blocks(region, method), region.state(AccountThrottle)

        def first_set(name: str, ceiling: float) -> float:
            """The method's own number, else the default's, but never more than the account's."""
            for block in blocks:
                value: Any = block.get(f"throttling{name}", block.get(f"Throttling{name}", -1))
                if value >= 0:
                    return float(min(ceiling, value))
            return float(ceiling)

        return (
            first_set("RateLimit", account.rate),
            first_set("BurstLimit", account.burst),
        )


def _turn_away(outcomes: Counter[str], outcome: str, share: float) -> None:
    """Turn away this share of what has been served so far."""
    moved = round(outcomes["served"] * share)
    outcomes.update({outcome: moved, "served": -moved})


def _key(region: Region, name: str) -> Json:
    return next((k for k in region.state(Plans).keys.values() if k.get("name") == name), {})


def _remaining(region: Region, plan: Json, key: Json) -> int:
    today = utc_day(region.now()).isoformat()
    asked = {"usagePlanId": plan["id"], "keyId": key["id"], "startDate": today, "endDate": today}
    days = region.call("apigateway", "GetUsage", **asked)["items"].get(key["id"])
    return int(days[-1][1] if days else plan["quota"]["limit"])
