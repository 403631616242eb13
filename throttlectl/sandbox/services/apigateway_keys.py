"""API keys, their plans and their usage. Secret values come back exactly where AWS returns them."""

from datetime import date, timedelta

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.quota_calendar import first_day_of_period, utc_day
from throttlectl.sandbox.region import Region, mend
from throttlectl.sandbox.services.apigateway_plans import Meter, Plans, not_found, stages_of
from throttlectl.sandbox.services.apigateway_stages import bad_request, paged

_MOST_PLANS = 10
_MOST_DAYS = 90


@mend("apigateway", "CreateApiKey")
def create_api_key(call: Call, region: Region) -> Json:
    state = region.state(Plans)
    key = {"id": state.new_id(), "value": state.new_value(), "enabled": False, **call.params}
    if len(key["value"]) < 20:
        raise bad_request("API Key value should be at least 20 characters")
    state.keys[key["id"]] = key
    return key


@mend("apigateway", "GetApiKey")
def get_api_key(call: Call, region: Region) -> Json:
    return _shown(region.state(Plans).key(call.params["apiKey"]), call.params.get("includeValue"))


@mend("apigateway", "GetApiKeys")
def get_api_keys(call: Call, region: Region) -> Json:
    reply = paged(_named(list(region.state(Plans).keys.values()), call), call)
    return reply | {"items": [_shown(k, call.params.get("includeValues")) for k in reply["items"]]}


@mend("apigateway", "UpdateApiKey")
def update_api_key(call: Call, region: Region) -> Json:
    key = region.state(Plans).key(call.params["apiKey"])
    for operation in call.params.get("patchOperations", []):
        name, value = operation["path"][1:], operation.get("value")
        if name not in ("enabled", "name", "description", "customerId"):
            raise bad_request(f"Invalid patch path '{operation['path']}'")
        key[name] = value == "true" if name == "enabled" else value
    return _shown(key, with_value=False)


@mend("apigateway", "DeleteApiKey")
def delete_api_key(call: Call, region: Region) -> Json:
    state, id_ = region.state(Plans), call.params["apiKey"]
    for plan in state.plans_of(id_):
        del state.members[plan["id"]][id_]
    del state.keys[id_]
    return {}


@mend("apigateway", "CreateUsagePlanKey")
def create_usage_plan_key(call: Call, region: Region) -> Json:
    state, key_id = region.state(Plans), call.params["keyId"]
    plan, others = state.plan(call.params["usagePlanId"]), state.plans_of(key_id)
    if plan in others:
        raise AwsError("ConflictException", "API Key already exists in the usage plan", 409)
    for stage in stages_of(plan):
        if any(stage in stages_of(other) for other in others):
            raise AwsError(
                "ConflictException",
                f"Usage Plan {plan['id']} cannot be added because API Key {key_id} cannot "
                f"reference multiple Usage Plans with the same API Stage: {stage}",
                409,
            )
    if len(others) >= _MOST_PLANS:
        raise bad_request(f"An API Key can be in {_MOST_PLANS} usage plans at most")
    state.members[plan["id"]][key_id] = None
    return _as_member(state.key(key_id))


@mend("apigateway", "GetUsagePlanKey")
def get_usage_plan_key(call: Call, region: Region) -> Json:
    state, key_id = region.state(Plans), call.params["keyId"]
    if state.plan(call.params["usagePlanId"]) not in state.plans_of(key_id):
        raise not_found("Invalid API Key identifier specified")
    return _as_member(state.key(key_id))


@mend("apigateway", "GetUsagePlanKeys")
def get_usage_plan_keys(call: Call, region: Region) -> Json:
    state, plan_id = region.state(Plans), call.params["usagePlanId"]
    ids = state.members[plan_id] if plan_id in state.plans else ()
    reply = paged(_named([state.keys[id_] for id_ in ids], call), call)
    return reply | {"items": [_as_member(key) for key in reply["items"]]}


@mend("apigateway", "DeleteUsagePlanKey")
def delete_usage_plan_key(call: Call, region: Region) -> Json:
    key_id = get_usage_plan_key(call, region)["id"]
    del region.state(Plans).members[call.params["usagePlanId"]][key_id]
    return {}


@mend("apigateway", "GetUsage")
def get_usage(call: Call, region: Region) -> Json:
    state, params = region.state(Plans), call.params
    plan = state.plan(params["usagePlanId"])
    first, last = date.fromisoformat(params["startDate"]), date.fromisoformat(params["endDate"])
    if not 0 <= (last - first).days <= _MOST_DAYS:
        raise bad_request(f"The end date must be 0 to {_MOST_DAYS} days after the start date")
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    meters = []
    for id_, meter in state.meters[plan["id"]].items():
        is_asked_for = params.get("keyId", id_) == id_
        # As on AWS, keys with nothing to report are left out.
        if is_asked_for and any(meter.used[day] or meter.granted[day] for day in days):
            meters.append((id_, meter))
    reply = paged(meters, call)
    items = {}
    for id_, meter in reply["items"]:
        items[id_] = [_used_and_remaining(plan, meter, day) for day in days]
    return params | {"position": None} | reply | {"items": items}


@mend("apigateway", "UpdateUsage")
def update_usage(call: Call, region: Region) -> Json:
    state, today = region.state(Plans), utc_day(region.now())
    plan, key_id = state.plan(call.params["usagePlanId"]), get_usage_plan_key(call, region)["id"]
    if "quota" not in plan:
        raise bad_request("The usage plan has no quota")
    meter = state.meters[plan["id"]][key_id]
    for operation in call.params["patchOperations"]:
        value = operation.get("value", "")
        if (operation["op"], operation["path"]) != ("replace", "/remaining") or not value.isdigit():
            raise bad_request("Invalid patch. Must be: replace /remaining with a whole number")
        meter.granted[today] += int(value) - _balance(plan["quota"], meter, today)
    dates = dict.fromkeys(("startDate", "endDate"), today.isoformat())
    return {
        "usagePlanId": plan["id"],
        **dates,
        "items": {key_id: [_used_and_remaining(plan, meter, today)]},
    }


def _used_and_remaining(plan: Json, meter: Meter, day: date) -> list[int]:
    if "quota" not in plan:  # AWS lists a key that had traffic, but counts none of it.
        return [0, 0]
    return [meter.used[day], max(0, _balance(plan["quota"], meter, day))]


def _balance(quota: Json, meter: Meter, day: date) -> int:
    first = first_day_of_period(day, quota["period"], quota["offset"])
    granted = sum(n for on, n in meter.granted.items() if first <= on <= day)
    used = sum(n for on, n in meter.used.items() if first <= on <= day)
    return int(quota["limit"]) + granted - used


def _named(keys: list[Json], call: Call) -> list[Json]:
    return [key for key in keys if key.get("name", "").startswith(call.params.get("nameQuery", ""))]


def _shown(key: Json, with_value: bool | None) -> Json:
    return {name: value for name, value in key.items() if with_value or name != "value"}


def _as_member(key: Json) -> Json:
    return {"type": "API_KEY"} | {n: key[n] for n in ("id", "name", "value") if n in key}
