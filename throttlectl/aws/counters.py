"""DynamoDB, which holds tenants' counters and the shedder's items. Items stay in wire format."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from throttlectl.aws.calls import backoff
from throttlectl.aws.errors import AwsError, Missing, Throttled
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws
from throttlectl.common.errors import NotFound
from throttlectl.guard.rows import Item, to_wire

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

_TABLE = ("arn:{partition}:dynamodb:{region}:{account}:table/{table}",)
declare("dynamodb", "DescribeTable", "BatchGetItem", "Scan", on=_TABLE)
# Updates are repeatable because each is conditional on not having landed already.
declare(
    "dynamodb",
    "UpdateItem",
    "PutItem",
    "DeleteItem",
    on=_TABLE,
    writes=True,
    retry_codes=("TransactionConflictException",),
)

_KEYS_A_BATCH = 100
_BATCH_ATTEMPTS = 8


@dataclass(frozen=True)
class TableFacts:
    key_types: Mapping[str, str]
    """The type (S, N or B) of each key attribute, the partition key first."""
    read_capacity: int | None
    """Provisioned read units a second, or an on-demand table's maximum; None if it has none."""


@dataclass(frozen=True)
class Page:
    items: Sequence[Item]
    next_key: Item | None
    """Where the scan goes on, or None at its end. An empty page may have a next key too."""
    read_units: float


@dataclass
class Update:
    """One conditional UpdateItem. In `assign`, None removes the attribute."""

    add: dict[str, Decimal] = field(default_factory=dict)
    assign: dict[str, str | Decimal | None] = field(default_factory=dict)
    require: list[tuple[str, str, str | Decimal | None]] = field(default_factory=list)
    """Conditions, as (attribute, comparison, value). A value of None requires absence."""


def describe_table(aws: Aws, table: str) -> TableFacts:
    with _naming_missing_table(aws, table):
        described = _client(aws).describe_table(TableName=table)["Table"]
    types = {a["AttributeName"]: a["AttributeType"] for a in described["AttributeDefinitions"]}
    keys = sorted(described["KeySchema"], key=lambda key: key["KeyType"])
    provisioned = described.get("ProvisionedThroughput", {}).get("ReadCapacityUnits", 0)
    most = described.get("OnDemandThroughput", {}).get("MaxReadRequestUnits", -1)
    return TableFacts(
        {key["AttributeName"]: types[key["AttributeName"]] for key in keys},
        provisioned or max(most, 0) or None,
    )


def get_items(aws: Aws, table: str, keys: Sequence[Item]) -> list[Item | None]:
    """The item for each key, read consistently; None where there is none."""
    # BatchGetItem refuses a request that names one key twice.
    wanted = list({_identity(key, key): key for key in keys}.values())
    found = {
        _identity(item, keys[0]): item
        for start in range(0, len(wanted), _KEYS_A_BATCH)
        for item in _get_batch(aws, table, wanted[start : start + _KEYS_A_BATCH])
    }
    return [found.get(_identity(key, key)) for key in keys]


def scan_page(
    aws: Aws, table: str, segment: int, segments: int, rows: int, after: Item | None
) -> Page:
    client = _client(aws)
    client.meta.events.register("before-parse.dynamodb.Scan", _take_items, unique_id=__name__)
    start: dict[str, Any] = {"ExclusiveStartKey": after} if after else {}
    with _naming_missing_table(aws, table):
        reply = client.scan(
            TableName=table,
            Segment=segment,
            TotalSegments=segments,
            Limit=rows,
            ReturnConsumedCapacity="TOTAL",
            **start,
        )
    units = reply.get("ConsumedCapacity", {}).get("CapacityUnits", 0.5)
    return Page(reply.get("Items", []), reply.get("LastEvaluatedKey"), units)


def update_item(aws: Aws, table: str, key: Item, update: Update) -> bool:
    """False if a requirement did not hold, which an earlier attempt's landing may have caused."""
    names: dict[str, str] = {}
    values: dict[str, str | Decimal] = {}

    # Names and values travel as placeholders, so no user's text is ever read as an expression.
    def name(attribute: str) -> str:
        return names.setdefault(attribute, f"#n{len(names)}")

    def value(plain: str | Decimal) -> str:
        values[placeholder := f":v{len(values)}"] = plain
        return placeholder

    clauses: dict[str, list[str]] = {"SET": [], "ADD": [], "REMOVE": []}
    for attribute, assigned in update.assign.items():
        if assigned is None:
            clauses["REMOVE"].append(name(attribute))
        else:
            clauses["SET"].append(f"{name(attribute)} = {value(assigned)}")
    for attribute, amount in update.add.items():
        clauses["ADD"].append(f"{name(attribute)} {value(amount)}")
    expression = " ".join(f"{verb} {', '.join(terms)}" for verb, terms in clauses.items() if terms)

    conditions = []
    for attribute, comparison, required in update.require:
        if required is None:
            conditions.append(f"attribute_not_exists({name(attribute)})")
        else:
            conditions.append(f"{name(attribute)} {comparison} {value(required)}")

    try:
        with _naming_missing_table(aws, table):
            _client(aws).update_item(
                TableName=table,
                Key=key,
                UpdateExpression=expression,
                ConditionExpression=" AND ".join(conditions),
                ExpressionAttributeNames={alias: attribute for attribute, alias in names.items()},
                ExpressionAttributeValues=to_wire(values),
            )
    except AwsError as error:
        if error.code != "ConditionalCheckFailedException":
            raise
        return False
    return True


def put_item(aws: Aws, table: str, item: Item) -> None:
    with _naming_missing_table(aws, table):
        _client(aws).put_item(TableName=table, Item=item)


def delete_item(aws: Aws, table: str, key: Item) -> None:
    with _naming_missing_table(aws, table):
        _client(aws).delete_item(TableName=table, Key=key)


def _get_batch(aws: Aws, table: str, keys: Sequence[Item]) -> list[Item]:
    items: list[Item] = []
    request: Any = {table: {"Keys": keys, "ConsistentRead": True}}
    for attempt in range(_BATCH_ATTEMPTS):
        with _naming_missing_table(aws, table):
            reply = _client(aws).batch_get_item(RequestItems=request)
        items += reply.get("Responses", {}).get(table, [])
        if not (request := reply.get("UnprocessedKeys")):
            return items
        time.sleep(backoff(attempt))
    raise Throttled(f"AWS kept throttling reads of {table}. Wait a moment and try again.")


def _identity(item: Item, key: Item) -> str:
    """The item's values for the attributes of `key`, as text that a dict can be keyed by."""
    return json.dumps([item[name] for name in sorted(key)])


def _take_items(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object
) -> None:
    """Take a scan's items straight from the reply's JSON, before botocore parses it.

    botocore would walk every attribute only to return it unchanged, which costs most of a scan's
    CPU time.
    """
    if response_dict["status_code"] == 200 and b'"Items"' in response_dict["body"]:
        reply = json.loads(response_dict["body"])
        customized_response_dict["Items"] = reply.pop("Items")
        response_dict["body"] = json.dumps(reply).encode()


@contextmanager
def _naming_missing_table(aws: Aws, table: str) -> Iterator[None]:
    """DynamoDB's own "not found" does not say which table is missing."""
    try:
        yield
    except Missing:
        raise NotFound(
            f"There is no table {table} in {aws.region}. Check its name and the region:",
            aws.aws_cli_command("dynamodb list-tables"),
        ) from None


def _client(aws: Aws) -> "DynamoDBClient":
    return cast("DynamoDBClient", aws.client("dynamodb"))
