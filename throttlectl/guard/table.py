"""The guard's DynamoDB calls: short timeouts, no retries, and one kind of error."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .rows import wire

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Answer = TypeVar("Answer")

DEFAULT_TIMEOUT_SECONDS = 0.5

# An operator's transaction holds a row for a few milliseconds, about one round trip.
_CONFLICT_ATTEMPTS = 4


def connect(timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS, **options: Any) -> DynamoDBClient:
    """A client that a Limiter and a Shedder can share. `options` go to `boto3.client`."""
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=timeout_seconds,
        read_timeout=timeout_seconds,
        retries={"mode": "standard", "total_max_attempts": 1},
        tcp_keepalive=True,
    )
    client: DynamoDBClient = boto3.client("dynamodb", config=config, **options)
    return client


async def off_the_loop(job: Callable[[], Answer]) -> Answer:
    """Run a job that calls the table in a worker thread, since boto3 blocks."""
    import asyncio  # Importing it takes longer than the whole guard, and few handlers need it.

    return await asyncio.to_thread(job)


class TableError(Exception):
    """A call failed. If it was a write, it may or may not have been applied."""

    def __init__(self, cause: str, *, hot_row: bool = False) -> None:
        super().__init__(cause)
        self.cause = cause
        self.hot_row = hot_row


class GuardTable:
    def __init__(self, name: str, client: DynamoDBClient | None = None) -> None:
        if not name:
            raise ValueError("the table's name is empty")
        self.name = name
        self._client = client or connect()
        retries = getattr(self._client.meta.config, "retries", None) or {}
        if retries.get("total_max_attempts") != 1:
            raise ValueError(
                "this client retries, which would count a request twice when a reply is lost; "
                "make one with throttlectl.guard.connect()"
            )

    def update(
        self, key: str, action: str, condition: str, values: dict[str, Any]
    ) -> tuple[bool, wire.Item]:
        """One conditional write: whether it applied, and the row as it now is (empty if absent).

        Write attribute `x` as `#x` and `values["x"]` as `:x`, with spaces between all terms.
        """
        terms = f"{action} {condition}".translate(str.maketrans("(),", "   ")).split()
        return self._write(
            self._client.update_item,
            Key=wire.to_wire({wire.KEY: key}),
            UpdateExpression=action,
            ConditionExpression=condition,
            ExpressionAttributeNames={term: term[1:] for term in terms if term[0] == "#"},
            ExpressionAttributeValues=wire.to_wire(
                {term: values[term[1:]] for term in terms if term[0] == ":"}
            ),
            ReturnValues="ALL_NEW",
        )

    def replace(self, item: wire.Item, attribute: str, expected: int) -> bool:
        """Store `item` unless somebody has moved `attribute` on from `expected`."""
        applied, _ = self._write(
            self._client.put_item,
            Item=item,
            ConditionExpression="attribute_not_exists(#it) OR #it = :expected",
            ExpressionAttributeNames={"#it": attribute},
            ExpressionAttributeValues=wire.to_wire({":expected": expected}),
        )
        return applied

    def read(self, *keys: str) -> dict[str, wire.Item]:
        """The items that exist, by key, in one call."""
        try:
            reply = self._client.batch_get_item(
                RequestItems={self.name: {"Keys": [wire.to_wire({wire.KEY: k}) for k in keys]}}
            )
        except _aws_errors() as error:
            raise _table_error(error) from error
        if reply.get("UnprocessedKeys"):
            # An item that was not read must not pass for one that does not exist.
            raise TableError("UnprocessedKeys")
        return {wire.key_of(item): item for items in reply["Responses"].values() for item in items}

    def _write(self, call: Any, **request: Any) -> tuple[bool, wire.Item]:
        for _ in range(_CONFLICT_ATTEMPTS):
            try:
                reply = call(
                    TableName=self.name, ReturnValuesOnConditionCheckFailure="ALL_OLD", **request
                )
            except _aws_errors() as error:
                failure = _table_error(error)
                if failure.cause == "ConditionalCheckFailedException":
                    return False, _reply(error).get("Item", {})
                # A conflict is the one failure that is brief and certainly wrote nothing.
                if failure.cause != "TransactionConflictException":
                    raise failure from error
            else:
                return True, reply.get("Attributes", {})
        raise failure


def _aws_errors() -> tuple[type[Exception], ...]:
    from botocore.exceptions import BotoCoreError, ClientError

    return BotoCoreError, ClientError


def _reply(error: Exception) -> dict[str, Any]:
    return getattr(error, "response", None) or {}


def _table_error(error: Exception) -> TableError:
    reply = _reply(error)
    # ThrottlingException spells the field with a small t, the other throttling errors with a T.
    reasons = reply.get("ThrottlingReasons") or reply.get("throttlingReasons") or ()
    return TableError(
        reply.get("Error", {}).get("Code") or type(error).__name__,
        hot_row=any(r.get("reason") == "TableWriteKeyRangeThroughputExceeded" for r in reasons),
    )
