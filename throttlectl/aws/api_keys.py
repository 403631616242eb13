"""API keys and their plans. Several replies hold a key's secret value, which stops here."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from throttlectl.aws.apigateway_client import (
    PAGE_SIZE,
    declare_gateway,
    rest_client,
)
from throttlectl.aws.session import Aws
from throttlectl.common.text import HIDDEN, without_key_values

SHORTEST_VALUE = 20

declare_gateway("GET", "GetApiKeys", "GetApiKey", on=("/apikeys", "/apikeys/*"))
declare_gateway("GET", "GetUsagePlanKeys", on=("/usageplans/*",))
declare_gateway("PATCH", "UpdateApiKey", on=("/apikeys/*",))
# A conflict on joining a plan is usually final: the key has a plan for that stage.
declare_gateway("POST", "CreateUsagePlanKey", on=("/usageplans/*/keys",), retry_conflicts=False)
declare_gateway("DELETE", "DeleteUsagePlanKey", on=("/usageplans/*/keys/*",))


@dataclass(frozen=True)
class KeyName:
    id: str
    name: str | None
    """Any text. Names are optional, and not unique."""

    @property
    def label(self) -> str:
        return self.name or self.id


@dataclass(frozen=True)
class ApiKey(KeyName):
    enabled: bool


def get_key(aws: Aws, key_id: str) -> ApiKey:
    return _key(rest_client(aws).get_api_key(apiKey=key_id))


def could_hold_a_value(name: str | None) -> bool:
    words = (name or "").split()
    return any(len(word) >= SHORTEST_VALUE and re.search(r"\d", word) for word in words)


def with_safe_name(aws: Aws, key: ApiKey) -> ApiKey:
    """The key, with its secret value hidden from its name.

    Only a comparison shows whether a name holds the value, so the value is fetched, but only for a
    name that looks as if it could.
    """
    if not could_hold_a_value(key.name):
        return key
    return _key(rest_client(aws).get_api_key(apiKey=key.id, includeValue=True))


def list_keys(aws: Aws, prefix: str = "") -> Iterator[ApiKey]:
    """The keys whose names start with `prefix`. Case matters."""
    only: dict[str, Any] = {"nameQuery": prefix} if prefix else {}
    paginator = rest_client(aws).get_paginator("get_api_keys")
    for page in paginator.paginate(PaginationConfig={"PageSize": PAGE_SIZE}, **only):
        yield from map(_key, page.get("items", ()))


def list_plan_keys(aws: Aws, plan_id: str) -> Iterator[KeyName]:
    """AWS does not say here whether a key is enabled, and gives no key for an unknown plan."""
    paginator = rest_client(aws).get_paginator("get_usage_plan_keys")
    for page in paginator.paginate(usagePlanId=plan_id, PaginationConfig={"PageSize": PAGE_SIZE}):
        yield from (KeyName(item["id"], _name(item)) for item in page.get("items", ()))


def set_enabled(aws: Aws, key_id: str, enabled: bool) -> None:
    rest_client(aws).update_api_key(
        apiKey=key_id,
        patchOperations=[{"op": "replace", "path": "/enabled", "value": str(enabled).lower()}],
    )


def join_plan(aws: Aws, plan_id: str, key_id: str) -> None:
    rest_client(aws).create_usage_plan_key(usagePlanId=plan_id, keyId=key_id, keyType="API_KEY")


def leave_plan(aws: Aws, plan_id: str, key_id: str) -> None:
    rest_client(aws).delete_usage_plan_key(usagePlanId=plan_id, keyId=key_id)


def _key(item: Mapping[str, Any]) -> ApiKey:
    return ApiKey(item["id"], _name(item), item.get("enabled", False))


def _name(item: Mapping[str, Any]) -> str | None:
    """The name with any secret hidden, because some keys are named after their own value."""
    name: str = item.get("name") or ""
    if value := item.get("value"):
        name = name.replace(value, HIDDEN)
    name = without_key_values(name)
    return None if name in ("", HIDDEN) else name
