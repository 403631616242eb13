"""The functions of a serverless.yml: their concurrency, and their queues and streams."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from throttlectl.drift.differences import UNKNOWN, Unknown
from throttlectl.drift.serverless.place import Count, Place, Switch
from throttlectl.drift.serverless.resources import properties_of, resources_with

_ON_A_FUNCTION = "A function's limits are reservedConcurrency and provisionedConcurrency."
_NAME_PROPERTIES = ("QueueName", "TableName", "Name")


@dataclass(frozen=True)
class Source:
    """An `sqs` or `stream` event."""

    place: Place
    is_queue: bool
    name: str | None
    """None if the file does not tell."""
    logical_id: str | None
    enabled: bool | Unknown
    max_concurrency: int | Unknown | None

    def is_called(self, live_name: str) -> bool:
        if self.name is not None:
            return self.name == live_name
        # CloudFormation names it STACK-LOGICALID-RANDOM.
        return self.logical_id is not None and f"-{self.logical_id}-" in live_name


@dataclass(frozen=True)
class DeployedFunction:
    name: str
    reserved: int | Unknown | None
    provisioned: dict[str, int] | Unknown
    sources: list[Source]


def function_places(root: Place) -> Iterator[tuple[str, Place]]:
    """Each function's key and body, from a map or a list of maps. A variable has no key."""
    functions = root["functions"]
    groups = functions.items() if isinstance(functions.value, list) else [functions]
    for group in groups:
        if group.is_variable:
            yield "", group
        elif group and not isinstance(group.value, dict):
            raise group.wrong("should hold functions by name")
        for key in group.keys:
            yield key, group[key]


def event_places(root: Place) -> list[Place]:
    return [event for _, body in function_places(root) for event in body["events"].items()]


def read_functions(root: Place, prefix: str | None) -> list[DeployedFunction]:
    """Those whose names are resolved. `prefix` is SERVICE-STAGE."""
    by_hand = resources_with(root, "ProvisionedConcurrency")
    found = [_function(root, key, body, prefix, by_hand) for key, body in function_places(root)]
    return [function for function in found if function]


def _function(
    root: Place, key: str, body: Place, prefix: str | None, by_hand: list[Place]
) -> DeployedFunction | None:
    if not body.known():
        return None
    body.flag_lookalikes(
        _ON_A_FUNCTION, ("reservedConcurrency", "provisionedConcurrency", "concurrencyAutoscaling")
    )
    reserved = _override(root, key) or body["reservedConcurrency"]
    provisioned = _provisioned(body)
    for resource in by_hand:
        text = f"{resource.location[-1]} {resource.value}"
        if re.search(rf"\b{re.escape(_logical(key))}(Lambda|ProvConc)|-{re.escape(key)}:", text):
            resource.doubt("sets provisioned concurrency in CloudFormation's own terms")
            provisioned = UNKNOWN
    limits = reserved.read(Count), provisioned, list(_sources(root, body))
    if body["name"]:
        name = body["name"].text()
    else:
        name = f"{prefix}-{key}" if body.known_key() and prefix else None
    return DeployedFunction(name, *limits) if name else None


def _logical(key: str) -> str:
    """How the logical ids of a function's resources start."""
    spelt = key.replace("-", "Dash").replace("_", "Underscore")
    return spelt[:1].upper() + spelt[1:]


def _override(root: Place, key: str) -> Place | None:
    """A reservation set in the function's CloudFormation resource outranks its own key."""
    for properties in properties_of(root, f"{_logical(key)}LambdaFunction"):
        if properties["ReservedConcurrentExecutions"]:
            return properties["ReservedConcurrentExecutions"]
    return None


def _provisioned(body: Place) -> dict[str, int] | Unknown:
    # Under this plugin's key, the number moves with the load.
    scaling = body["concurrencyAutoscaling"]
    switch = scaling["enabled"] if scaling.keys else scaling
    if scaling and switch.read(Switch) is not False:
        return UNKNOWN
    place, alias = body["provisionedConcurrency"], "provisioned"
    if place.keys and not place.is_intrinsic:
        place.allow_only("executions", "alias")
        if place["alias"]:
            alias = place["alias"].text() or ""  # Empty if it is a variable.
        place = place["executions"]
    amount = place.read(Count)
    if isinstance(amount, Unknown) or not alias:
        return UNKNOWN
    return {alias: amount} if amount else {}


def _sources(root: Place, body: Place) -> Iterator[Source]:
    for event in body["events"].items():
        if not event.known():
            continue
        event.flag_lookalikes("Indent it further, to go inside the event.")
        for kind in [key for key in event.keys if key in ("sqs", "stream")]:
            place = event[kind]
            if place.is_variable and not place.value.startswith("arn:"):
                place.known()
            elif not place.keys or place.is_intrinsic:
                yield Source(place, kind == "sqs", *_identify(root, place.value), True, None)
            else:
                yield _long_form(root, place, kind == "sqs")


def _long_form(root: Place, place: Place, is_queue: bool) -> Source:
    limits = ["maximumConcurrency"] if is_queue else []
    place.flag_lookalikes(
        "Only an sqs event takes a limit, and its key is maximumConcurrency.", limits
    )
    enabled = place["enabled"].read(Switch)
    maximum = None
    if is_queue:
        maximum = place["maximumConcurrency"].read(Count) or None
    if isinstance(maximum, int) and not 2 <= maximum <= 1000:
        raise place["maximumConcurrency"].wrong("should be from 2 to 1000")
    identity = _identify(root, place["arn"].value)
    return Source(place, is_queue, *identity, True if enabled is None else enabled, maximum)


def _identify(root: Place, arn: Any) -> tuple[str | None, str | None]:
    """The queue's or stream's name and logical id, as far as the file tells."""
    match arn:
        case str():
            masked = re.sub(r"\$\{[^}]*\}+", "?", arn)
            found = re.search(r":(?:table|stream)/([^/]+)|:([^:/]+)$", masked)
            name = found and (found[1] or found[2])
            if name and "?" not in name:
                return name, None
        case {"Fn::Sub": str(text)}:
            return _identify(root, text)
        case {"Fn::Join": [str(glue), list(parts)]}:
            return _identify(root, glue.join(p if isinstance(p, str) else "?" for p in parts))
        case {"Fn::GetAtt": str(target) | [str(target), *_]}:
            logical_id = target.partition(".")[0]
            for properties in properties_of(root, logical_id):
                for name in map(properties.value.get, _NAME_PROPERTIES):
                    if isinstance(name, str) and "${" not in name:
                        return name, logical_id
            return None, logical_id
    return None, None
