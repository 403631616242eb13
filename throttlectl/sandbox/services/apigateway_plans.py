"""Usage plans. moto ignores per-method patches, refuses fractional rates and pages nothing."""

import copy
import random
import re
import string
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.quota_calendar import LARGEST_OFFSET
from throttlectl.sandbox.region import Region, mend
from throttlectl.sandbox.services.apigateway_stages import AccountThrottle, bad_request, paged
from throttlectl.sandbox.services.apigatewayv2 import V2Apis

_MOST_METHODS = 20
_LEAF = re.compile(r"/(throttle|quota)/(\w+)")
_METHOD = re.compile(r"/apiStages/([^/]+)/throttle/(/.*/[A-Z]+)(?:/(rateLimit|burstLimit))?")
_FIELDS: dict[str, dict[str, Any]] = {
    "throttle": {"rateLimit": float, "burstLimit": int},
    "quota": {"limit": int, "offset": int, "period": str},
}


@dataclass
class Meter:
    """One key's use of one plan, by day."""

    used: Counter[date] = field(default_factory=Counter)
    granted: Counter[date] = field(default_factory=Counter)


class Plans:
    """Plans and keys as AWS returns them, by id."""

    def __init__(self) -> None:
        self.plans: dict[str, Json] = {}
        self.keys: dict[str, Json] = {}
        self.members: dict[str, dict[str, None]] = defaultdict(dict)
        self.meters: dict[str, dict[str, Meter]] = defaultdict(lambda: defaultdict(Meter))
        # Seeded, so that the incident's ids are those in the playbooks.
        self._random = random.Random(7)

    def new_id(self) -> str:
        return "".join(self._random.choices(string.ascii_lowercase + string.digits, k=10))

    def new_value(self) -> str:
        return "".join(self._random.choices(string.ascii_letters + string.digits, k=40))

    def plan(self, id_: str) -> Json:
        if id_ not in self.plans:
            raise not_found("Invalid Usage Plan ID specified")
        return self.plans[id_]

    def key(self, id_: str) -> Json:
        if id_ not in self.keys:
            raise not_found("Invalid API Key identifier specified")
        return self.keys[id_]

    def plans_of(self, key_id: str) -> list[Json]:
        self.key(key_id)
        return [plan for id_, plan in self.plans.items() if key_id in self.members[id_]]


def not_found(message: str) -> AwsError:
    return AwsError("NotFoundException", message, 404)


def stages_of(plan: Json) -> dict[str, Json]:
    return {f"{stage['apiId']}:{stage['stage']}": stage for stage in plan["apiStages"]}


@mend("apigateway", "CreateUsagePlan")
def create_usage_plan(call: Call, region: Region) -> Json:
    state = region.state(Plans)
    plan = {"id": state.new_id()[:6], "apiStages": [], **copy.deepcopy(call.params)}
    return _store(plan, {"apiStages": []}, region)


@mend("apigateway", "GetUsagePlan")
def get_usage_plan(call: Call, region: Region) -> Json:
    return region.state(Plans).plan(call.params["usagePlanId"])


@mend("apigateway", "GetUsagePlans")
def get_usage_plans(call: Call, region: Region) -> Json:
    state, key_id = region.state(Plans), call.params.get("keyId")
    return paged(state.plans_of(key_id) if key_id else list(state.plans.values()), call)


@mend("apigateway", "DeleteUsagePlan")
def delete_usage_plan(call: Call, region: Region) -> Json:
    del region.state(Plans).plans[get_usage_plan(call, region)["id"]]
    return {}


@mend("apigateway", "UpdateUsagePlan")
def update_usage_plan(call: Call, region: Region) -> Json:
    old = get_usage_plan(call, region)
    plan = copy.deepcopy(old)
    for operation in call.params.get("patchOperations", []):
        try:
            _patch(plan, operation["op"], operation["path"], operation.get("value", ""))
        except (KeyError, ValueError):
            raise bad_request(f"Invalid patch path or value: {operation['path']}") from None
    return _store(plan, old, region)


def _patch(plan: Json, op: str, path: str, value: str) -> None:
    removing = op == "remove"
    if path in ("/name", "/description") and not removing:
        plan[path[1:]] = value
    elif path in ("/throttle", "/quota") and removing:
        plan.pop(path[1:], None)
    elif (leaf := _LEAF.fullmatch(path)) and not removing:
        section, name = leaf.groups()
        plan.setdefault(section, {})[name] = _FIELDS[section][name](value)
    elif path == "/apiStages" and removing:
        plan["apiStages"].remove(stages_of(plan)[value])
    elif path == "/apiStages":
        api_id, stage = value.split(":")
        plan["apiStages"].append({"apiId": api_id, "stage": stage})
    elif (whole := re.fullmatch(r"/apiStages/([^/]+)/throttle", path)) and removing:
        stages_of(plan)[whole[1]].pop("throttle", None)
    elif (method := _METHOD.fullmatch(path)) and removing != bool(method[3]):
        # A removal names a whole method, and any other patch names one of the method's numbers.
        stage_id, key, name = method.groups()
        methods = stages_of(plan)[stage_id].setdefault("throttle", {})
        if removing:
            del methods[key]
        else:
            methods.setdefault(key, {})[name] = _FIELDS["throttle"][name](value)
    else:
        raise KeyError(path)


def _store(plan: Json, old: Json, region: Region) -> Json:
    if "quota" in plan:
        _check_quota(plan["quota"])
    if "throttle" in plan:
        _check_throttle(plan["throttle"], region)
    for name, stage in stages_of(plan).items():
        known = stages_of(old).get(name)
        if known is None:
            _check_stage(stage["apiId"], stage["stage"], region)
        if not stage.get("throttle"):
            stage.pop("throttle", None)
        elif "throttle" not in plan:
            raise bad_request("Method throttling needs throttling on the usage plan")
        else:
            _check_methods(stage, (known or {}).get("throttle", {}), region)
    region.state(Plans).plans[plan["id"]] = plan
    return plan


def _check_stage(api_id: str, stage: str, region: Region) -> None:
    socket = region.state(V2Apis).get(api_id)
    if not (socket and socket.config["ProtocolType"] == "WEBSOCKET" and stage in socket.stages):
        region.call("apigateway", "GetStage", restApiId=api_id, stageName=stage)


def _check_quota(quota: Json) -> None:
    if quota.get("limit", 0) < 1 or quota.get("period") not in LARGEST_OFFSET:
        raise bad_request("Usage Plan quota needs a positive limit and a period")
    if not 0 <= quota.setdefault("offset", 0) <= LARGEST_OFFSET[quota["period"]]:
        raise bad_request(f"Usage Plan quota offset is out of range for {quota['period']}")


def _check_throttle(throttle: Json, region: Region) -> None:
    for name, kind in _FIELDS["throttle"].items():
        throttle[name] = kind(throttle.get(name, 0))
    region.state(AccountThrottle).check(throttle["rateLimit"], throttle["burstLimit"], least=0)


def _check_methods(stage: Json, known: Json, region: Region) -> None:
    if len(stage["throttle"]) > _MOST_METHODS:
        raise bad_request(f"A stage can have {_MOST_METHODS} method throttles in a usage plan")
    resources = region.call("apigateway", "GetResources", restApiId=stage["apiId"], limit=500)
    methods = {
        f"{resource['path']}/{verb}"
        for resource in resources["items"]
        for verb in resource.get("resourceMethods", ())
    }
    for method, throttle in stage["throttle"].items():
        if method not in methods and method not in known:
            raise not_found(f"Invalid method {{resourcePath,method}}: {method}")
        _check_throttle(throttle, region)
