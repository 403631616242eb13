"""The APIs of a serverless.yml, and the throttles that its throttling plugin would write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from throttlectl.aws.apis import Throttle
from throttlectl.common.text import did_you_mean
from throttlectl.drift.differences import UNKNOWN, Unknown
from throttlectl.drift.serverless.functions import event_places
from throttlectl.drift.serverless.place import Burst, Place, Rate, Switch
from throttlectl.drift.serverless.resources import resource_groups, resources_with

PLUGIN = "serverless-api-gateway-throttling"
_OTHER_PLUGINS = re.compile(r"route-settings|serverless-api-stage")
_BLOCK = "apiGatewayThrottling"
_RATE, _BURST = "maxRequestsPerSecond", "maxConcurrentRequests"
_PLUGIN_DEFAULTS = (10_000.0, 5_000)
_MEANT = {"rateLimit": _RATE, "rate": _RATE, "burstLimit": _BURST, "burst": _BURST}
_VERBS_OF_ANY = ("DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT")
STAGE_ADVICE = f"A stage's throttle takes the plugin {PLUGIN}, and custom.{_BLOCK}."

_Numbers = tuple[float | Unknown, int | Unknown]


@dataclass
class DeployedApi:
    is_rest: bool
    name: str
    """For an API that other services share, the file gives its id instead."""
    stage: str
    default: Throttle | Unknown | None
    is_whole: bool
    """Whether the file shows all of the API's methods."""
    methods: dict[str, Throttle | Unknown | None] = field(default_factory=dict)
    unseen: list[Place] = field(default_factory=list)
    """Variables that may hide a throttle which the rest of the file does not show."""


def read_apis(root: Place, service: str | None, stage: str | None) -> list[DeployedApi]:
    events = event_places(root)
    endpoints = {kind: [e[kind] for e in events if kind in e.keys] for kind in ("http", "httpApi")}
    if not any(endpoints.values()):
        return []
    defaults = _plugin_defaults(root, [*endpoints["http"], *endpoints["httpApi"]])
    apis = []
    for kind, places in endpoints.items():
        if not places:
            continue
        methods = dict(pair for place in places for pair in _methods(place, kind, defaults))
        if api := _api(root, kind == "http", service, stage, defaults):
            api.methods = methods
            api.is_whole &= not any(place.is_variable for place in events)
            api.is_whole &= all(_routes(place, kind) for place in places)
            if defaults is None and not api.is_rest:
                # The framework has no key for it, so `resources` is the usual place.
                api.unseen = [group for group in resource_groups(root) if group.is_variable]
            apis.append(api)
    return apis


def _api(
    root: Place, is_rest: bool, service: str | None, stage: str | None, defaults: _Numbers | None
) -> DeployedApi | None:
    provider = root["provider"]
    settings = provider["apiGateway" if is_rest else "httpApi"]
    shared = settings["restApiId" if is_rest else "id"]
    if not settings.known() or (defaults is None and (shared or _throttled_otherwise(root))):
        return None
    named = shared or (provider["apiName"] if is_rest else settings["name"])
    service_first = settings["shouldStartNameWithService"].read(Switch)
    if named:
        name = named.text()
    elif service and stage and service_first is not UNKNOWN:
        name = f"{service}-{stage}" if service_first else f"{stage}-{service}"
    else:
        return None
    if not is_rest:
        stage = "$default"
    elif settings["stage"]:
        stage = settings["stage"].text()
    if not (name and stage):
        return None
    return DeployedApi(is_rest, name, stage, defaults and _throttle(defaults), not shared)


def _throttled_otherwise(root: Place) -> bool:
    """Something else sets a stage's throttle, so the file does not mean "none"."""
    by_hand = resources_with(root, "'Throttling")
    for resource in by_hand:
        resource.doubt("sets a stage's throttle in CloudFormation's own terms")
    others = [plugin for plugin in _plugins(root) if _OTHER_PLUGINS.search(str(plugin.value))]
    for plugin in others:
        plugin.doubt(f"is {plugin.value}, which sets a stage's throttle in its own terms")
    return bool(by_hand or others)


def _plugins(root: Place) -> list[Place]:
    plugins = root["plugins"]
    return list((plugins["modules"] if plugins.keys else plugins).items())


def _plugin_defaults(root: Place, endpoints: list[Place]) -> _Numbers | None:
    """None if the plugin does not run."""
    custom, listed = root["custom"], _plugins(root)
    is_listed = any(PLUGIN in str(plugin.value) for plugin in listed)
    block = custom[_BLOCK]
    for key in custom.keys:
        if not block and did_you_mean(key, [_BLOCK]) and "thrott" in key.lower()[3:]:
            custom[key].idle(f"Did you mean {_BLOCK}?")
    if block and not is_listed and not all(plugin.known() for plugin in listed):
        return UNKNOWN, UNKNOWN
    if block and is_listed:
        if not block.known():
            return UNKNOWN, UNKNOWN
        block.allow_only(_RATE, _BURST, instead=_MEANT)
        # The plugin takes a stage's 0 for "not given".
        for key in [key for key in (_RATE, _BURST) if block[key].read(Rate) == 0]:
            block[key].idle("The plugin replaces 0 with its default.")
        rate, burst = block[_RATE].read(Rate), block[_BURST].read(Burst)
        return rate or _PLUGIN_DEFAULTS[0], burst or _PLUGIN_DEFAULTS[1]
    advice = f"The plugin needs custom.{_BLOCK}." if is_listed else f"Add {PLUGIN} to plugins."
    if _BLOCK in custom.keys:
        block.idle(advice if block else "It is empty: indent its keys under it.")
    for endpoint in endpoints:
        if "throttling" in endpoint.keys:
            endpoint["throttling"].idle(advice)
    return None


def _methods(
    place: Place, kind: str, defaults: _Numbers | None
) -> Iterator[tuple[str, Throttle | Unknown | None]]:
    """The plugin writes an entry for every endpoint, with or without a block of its own."""
    place.flag_lookalikes(f"An endpoint takes `throttling`, with {_RATE}.", ["throttling"])
    own = place["throttling"] if place.keys else None
    if own:
        own.allow_only(_RATE, _BURST, "disabled", instead=_MEANT)
    if defaults is None:
        return
    throttle = _own_throttle(own, defaults) if own else _throttle(defaults)
    routes = _routes(place, kind)
    if not routes:
        parts = (place["method"], place["path"]) if place.keys else (place,)
        for part in parts:
            part.known()  # Reports the part if it is a variable.
    yield from ((route, throttle) for route in routes)


def _own_throttle(own: Place, defaults: _Numbers) -> Throttle | Unknown | None:
    disabled = own["disabled"].read(Switch)
    if disabled:
        return UNKNOWN if disabled is UNKNOWN else None
    rate, burst = own[_RATE].read(Rate), own[_BURST].read(Burst)
    if rate is None:
        rate = defaults[0]
    if burst is None:
        burst = defaults[1]
    return _throttle((rate, burst))


def _throttle(numbers: _Numbers) -> Throttle | Unknown | None:
    rate, burst = numbers
    if isinstance(rate, Unknown) or isinstance(burst, Unknown):
        return UNKNOWN
    return None if rate < 0 and burst < 0 else Throttle(rate, burst)


def _routes(place: Place, kind: str) -> list[str]:
    """As people write them, such as "POST /reports". Empty if that is unresolved."""
    if place.keys:
        words = [place["method"].value, place["path"].value]
    else:
        words = str(place.value or "").split()
    if any("${" in str(word) for word in words):
        return []
    if kind == "httpApi" and words[-1:] == ["*"]:
        return ["$default"]
    if len(words) != 2 or not words[0] or (words[1] is None and "path" not in place.keys):
        raise place.wrong("should give a method and a path, such as GET /orders")
    verb = str(words[0]).upper()
    path = "" if words[1] is None else str(words[1])
    if kind == "httpApi":
        return [f"{'ANY' if verb == '*' else verb} {path}"]
    verbs = _VERBS_OF_ANY if verb == "ANY" else [verb]
    return [f"{each} /{path.strip('/')}" for each in verbs]
