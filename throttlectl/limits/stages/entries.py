"""How to change an entry's throttle without disturbing its caching, logging and metrics.

The form in which the change log stores a throttle is here too.
"""

from typing_extensions import TypedDict

from throttlectl.aws.apis import DEFAULT_KEY, UNSET, Entry, Kind, Options, Stage, Throttle

# AWS fills in these options when nobody has chosen any.
REST_BLANKS: Options = {
    "metricsEnabled": False,
    "loggingLevel": "OFF",
    "dataTraceEnabled": False,
    "cachingEnabled": False,
    "cacheTtlInSeconds": 300,
    "cacheDataEncrypted": False,
    "requireAuthorizationForCacheControl": True,
    "unauthorizedCacheControlHeaderStrategy": "SUCCEED_WITH_RESPONSE_HEADER",
}
V2_BLANKS: Options = {
    "DetailedMetricsEnabled": False,
    "LoggingLevel": "OFF",
    "DataTraceEnabled": False,
}


class Numbers(TypedDict):
    rate: float | None
    burst: int | None


Value = Numbers | None
"""None is no entry at all. An entry with no throttle has None for both numbers."""


def stored(throttle: Throttle) -> Numbers:
    rate, burst = float(throttle.rate), throttle.burst
    return {"rate": None if rate < 0 else rate, "burst": None if burst < 0 else burst}


def value_of(entry: Entry | None) -> Value:
    return stored(entry.throttle) if entry else None


def throttle_of(value: Value) -> Throttle:
    rate, burst = (value["rate"], value["burst"]) if value else (None, None)
    return Throttle(UNSET if rate is None else rate, UNSET if burst is None else burst)


def inherited_options(stage: Stage, key: str) -> Options:
    """What applies to a method that has no entry."""
    options = dict(stage.default.options) if stage.default and key != DEFAULT_KEY else {}
    if escapes_stage_cache(stage, key):
        options["cachingEnabled"] = False
    return options


def escapes_stage_cache(stage: Stage, key: str) -> bool:
    """Whether a new entry for this key must have its caching turned off.

    A stage's cache serves only GET. But a new entry for any verb starts as a copy of the default,
    and would begin to cache that verb.
    """
    caches = bool(stage.default and stage.default.options.get("cachingEnabled"))
    return caches and stage.api.kind is Kind.REST and not key.endswith(("/GET", DEFAULT_KEY))


def alike(one: Options, other: Options) -> bool:
    """Whether two sets of options are the same, once AWS's defaults are filled in."""
    blanks = REST_BLANKS | V2_BLANKS
    return blanks | one == blanks | other


def is_only_a_throttle(stage: Stage, entry: Entry) -> bool:
    """Whether removing the entry would change nothing but the throttle."""
    return alike(entry.options, inherited_options(stage, entry.key))


def needs_rebuilding(key: str, value: Value) -> bool:
    """On a v2 stage, whether a route can reach this value only by losing its entry first."""
    return key != DEFAULT_KEY and value is not None and None in value.values()
