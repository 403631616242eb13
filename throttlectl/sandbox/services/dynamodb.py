"""DynamoDB's reads. moto sorts the whole table for each page of a scan, reports one read unit for
any page, and takes a key of the wrong shape for a missing item."""

import bisect
import json
import math
import zlib
from typing import Any

from throttlectl.sandbox.call import ACCOUNT, AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend

_PAGE_BYTES = 2**20
_UNIT_BYTES = 4096
_PLAIN = {
    "TableName",
    "Segment",
    "TotalSegments",
    "Limit",
    "ExclusiveStartKey",
    "ReturnConsumedCapacity",
    "ConsistentRead",
}

Place = tuple[int, str, str]
"""A row's position in a scan: the hash of its partition key, then its key."""


class ScanOrders(dict[str, tuple[list[Any], list[Place], list[Any]]]):
    """By table: moto's keys as last seen, each row's place, and the keys in that order."""


def load_rows(region: Region, table: str, items: list[Json]) -> None:
    """Store many items in a table with no sort key, far faster than a call for each."""
    from moto.dynamodb.models.dynamo_type import DynamoType, Item

    stored = _table(region, table)
    for item in items:
        key = DynamoType(item[stored.hash_key_attr])
        stored.items[key] = Item(key, None, item)


@mend("dynamodb", "BatchGetItem")
def batch_get_item(call: Call, region: Region) -> Json:
    for name, request in call.params["RequestItems"].items():
        table = _table(region, name)
        types = {each["AttributeName"]: each["AttributeType"] for each in table.attr}
        schema = {key["AttributeName"]: [types[key["AttributeName"]]] for key in table.schema}
        for key in request["Keys"]:
            key_types = {attribute: list(value) for attribute, value in key.items()}
            if key_types != schema:
                raise AwsError(
                    "ValidationException", "The provided key element does not match the schema"
                )
    return region.forward(call)


@mend("dynamodb", "Scan")
def scan(call: Call, region: Region) -> Json:
    params = call.params
    if params.keys() - _PLAIN:
        return region.forward(call)
    table = _table(region, params["TableName"])
    places, keys = _order(region, table)
    segment, segments = params.get("Segment", 0), params.get("TotalSegments", 1)
    # Each segment covers an equal share of the 32-bit hashes.
    at = bisect.bisect_left(places, (2**32 * segment // segments,))
    end = bisect.bisect_left(places, (2**32 * (segment + 1) // segments,))
    if after := params.get("ExclusiveStartKey"):
        at = bisect.bisect_right(places, _place(table, after))
    items: list[Json] = []
    size, most = 0, params.get("Limit", math.inf)
    while at < end and len(items) < most and size < _PAGE_BYTES:
        row = table.get_item(*keys[at])
        items.append(row.to_json()["Attributes"])
        size, at = size + row.size(), at + 1
    reply: Json = {"Items": items, "Count": len(items), "ScannedCount": len(items)}
    # As on AWS, a full page leads to another even if that one is empty.
    if len(items) == most or size >= _PAGE_BYTES:
        reply["LastEvaluatedKey"] = {name: items[-1][name] for name in _key_names(table)}
    if params.get("ReturnConsumedCapacity", "NONE") != "NONE":
        units = max(1, math.ceil(size / _UNIT_BYTES)) / (1 if params.get("ConsistentRead") else 2)
        reply["ConsumedCapacity"] = {"TableName": table.name, "CapacityUnits": units}
    return reply


def _table(region: Region, name: str) -> Any:
    from moto.dynamodb.models import dynamodb_backends

    tables = dynamodb_backends[ACCOUNT][region.name].tables
    if name not in tables:
        raise AwsError("ResourceNotFoundException", "Requested resource not found")
    return tables[name]


def _order(region: Region, table: Any) -> tuple[list[Place], list[Any]]:
    """The rows' places and keys in scan order, sorted again only when rows have come or gone."""
    has_sort_key = bool(table.range_key_attr)
    seen: list[Any]
    if has_sort_key:
        seen = [(partition, sort) for partition, rows in table.items.items() for sort in rows]
    else:
        seen = list(table.items)
    orders = region.state(ScanOrders)
    if table.name not in orders or orders[table.name][0] != seen:
        keys = seen if has_sort_key else [(key,) for key, row in table.items.items() if row]
        placed = {}
        for key in keys:
            placed[_place_of([part.value for part in key])] = key
        places = sorted(placed)
        orders[table.name] = seen, places, [placed[place] for place in places]
    return orders[table.name][1:]


def _place(table: Any, key: Json) -> Place:
    return _place_of([next(iter(key[name].values())) for name in _key_names(table)])


def _key_names(table: Any) -> list[str]:
    return [name for name in (table.hash_key_attr, table.range_key_attr) if name]


def _place_of(values: list[Any]) -> Place:
    return zlib.crc32(str(values[0]).encode()), str(values[0]), json.dumps(values[1:])
