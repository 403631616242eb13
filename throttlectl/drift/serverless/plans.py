"""The usage plans of a serverless.yml."""

import re
from dataclasses import dataclass

from throttlectl.aws.apis import Throttle
from throttlectl.aws.usage_plans import Quota
from throttlectl.drift.differences import UNKNOWN, Unknown
from throttlectl.drift.serverless.functions import event_places
from throttlectl.drift.serverless.place import Count, Place, Rate

_LIMITS = ("throttle", "quota")


@dataclass(frozen=True)
class DeployedPlan:
    label: str | None
    """None for the only plan."""
    throttle: Throttle | Unknown | None
    quota: Quota | Unknown | None

    def name(self, service: str, stage: str) -> str:
        return "-".join(filter(None, [service, self.label, stage]))


def read_plans(root: Place) -> list[DeployedPlan]:
    """Misplaced limits are reported, and still compared: they are what the author meant."""
    provider = root["provider"]
    place = provider["apiGateway"]["usagePlan"]
    if "usagePlan" in provider.keys:
        if not re.match(r"[\^~= ]*[12]\b", str(root["frameworkVersion"].value)):
            provider["usagePlan"].idle("Since version 3 it goes under provider.apiGateway.")
        place = place or provider["usagePlan"]
    if _has_only_an_http_api(root):
        if place:
            place.idle("Usage plans are for REST APIs, and these events are httpApi, not http.")
        return []
    if not place.known():
        return []
    if isinstance(place.value, list):
        return [plan for item in place.items() if (plan := _listed_plan(item))]
    if not (place or provider["apiGateway"]["apiKeys"]):
        return []
    for key in place.keys:
        if set(place[key].keys) & set(_LIMITS):
            place[key].idle(f"Named plans go in a list: write `- {key}:`.")
        elif key not in _LIMITS:
            place[key].idle("A usage plan takes throttle and quota.")
    return [DeployedPlan(None, _throttle(place["throttle"]), _quota(place["quota"]))]


def _has_only_an_http_api(root: Place) -> bool:
    """The framework makes usage plans only along with a REST API."""
    events = event_places(root)
    kinds = {kind for event in events for kind in event.keys}
    may_be_more = root["stepFunctions"] or any(event.is_variable for event in events)
    return "httpApi" in kinds and "http" not in kinds and not may_be_more


def _listed_plan(item: Place) -> DeployedPlan | None:
    if not item.known():
        return None
    if not item.keys:
        raise item.wrong("should be a plan's name with its limits under it")
    label, *beside = item.keys
    body = item[label]
    if not body.known_key():
        return None
    if label in (*_LIMITS, "name") and not set(body.keys) & set(_LIMITS):
        body.idle(
            f"It is taken as the name of an unlimited usage plan, {label!r}. Start the item with "
            "the plan's name, such as `- free:`, and indent throttle and quota under that."
        )
        return None
    body.allow_only(*_LIMITS)
    throttle, quota = (body[key] for key in _LIMITS)
    for key in beside:
        if key in _LIMITS:
            outcome = f"has no {key}" if throttle or quota else "is unlimited"
            item[key].idle(
                f"It is level with the plan's name, so usage plan {label} {outcome} when "
                f"deployed. Indent it under `{label}:`."
            )
        else:
            item[key].idle(f"Each plan is an item of its own: write `- {key}:`.")
    return DeployedPlan(
        None if label == "default" else label,
        _throttle(throttle or item["throttle"]),
        _quota(quota or item["quota"]),
    )


def _throttle(place: Place) -> Throttle | Unknown | None:
    if not place.known():
        return UNKNOWN
    place.allow_only("rateLimit", "burstLimit")
    rate, burst = place["rateLimit"].read(Rate), place["burstLimit"].read(Count)
    if rate is None and burst is None:
        return None
    if rate is None or burst is None:
        place.doubt("gives only one of rateLimit and burstLimit")
        return UNKNOWN
    if isinstance(rate, Unknown) or isinstance(burst, Unknown):
        return UNKNOWN
    if rate < 0:
        raise place["rateLimit"].wrong("should be 0 or more")
    return Throttle(rate, burst)


def _quota(place: Place) -> Quota | Unknown | None:
    if not place.known():
        return UNKNOWN
    place.allow_only("limit", "period", "offset")
    limit, offset = place["limit"].read(Count), place["offset"].read(Count)
    if limit is None and not place["period"]:
        return None
    if limit is None or not place["period"]:
        place.doubt("gives only one of limit and period")
        return UNKNOWN
    period = place["period"].text()
    if period is None or isinstance(limit, Unknown) or isinstance(offset, Unknown):
        return UNKNOWN
    if period.upper() not in ("DAY", "WEEK", "MONTH"):
        raise place["period"].wrong("should be DAY, WEEK or MONTH")
    return Quota(limit, period.upper(), offset or 0)
