"""What every row has in common: DynamoDB's wire format, the key and the TTL."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

Item = Mapping[str, Any]
"""An item as the low-level DynamoDB client returns it: `{"used": {"N": "3"}}`."""

KEY = "pk"
EXPIRES_AT = "expiresAt"
LIMIT = "limit"
TTL_GRACE_SECONDS = 60
MAX_KEY_BYTES = 2048


class RowError(ValueError):
    """A stored item has one of our keys but cannot be understood."""


def to_wire(values: Mapping[str, str | float | Decimal | None]) -> dict[str, Any]:
    """Wrap plain values for DynamoDB, leaving out those that are None."""
    return {
        name: {"S": value} if isinstance(value, str) else {"N": f"{Decimal(str(value)):f}"}
        for name, value in values.items()
        if value is not None
    }


def text(item: Item, name: str) -> str | None:
    return _typed(item, name, "S", "a string")


def number(item: Item, name: str) -> Decimal | None:
    value = _typed(item, name, "N", "a number")
    return None if value is None else Decimal(value)


def integer(item: Item, name: str) -> int | None:
    value = _typed(item, name, "N", "a number")
    if value is None:
        return None
    if value.isdigit():
        return int(value)  # Nearly every value is plain digits, and Decimal is slower.
    return int(Decimal(value))


def real(item: Item, name: str) -> float | None:
    value = number(item, name)
    return None if value is None else float(value)


def key_of(item: Item) -> str:
    return str(item.get(KEY, {}).get("S", ""))


def counter_key(tenant: str, operation: str, suffix: str) -> str:
    """Join a tenant's key, refusing what DynamoDB would refuse."""
    if not tenant or not operation:
        raise ValueError("tenant and operation must not be empty")
    key = f"{tenant}#{operation}#{suffix}"
    if len(key.encode()) > MAX_KEY_BYTES:
        raise ValueError(
            f"tenant and operation do not fit in a DynamoDB key of {MAX_KEY_BYTES} bytes; "
            "use a shorter id"
        )
    return key


def _typed(item: Item, name: str, kind: str, expected: str) -> str | None:
    if name not in item:
        return None
    if kind not in item[name]:
        raise RowError(f"{name} in row {key_of(item)!r} is not {expected}")
    return str(item[name][kind])
