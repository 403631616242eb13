"""The incident's per-tenant counters, in hour windows, and a shedder whose fleet is reporting."""

import time
from contextlib import suppress

from throttlectl.guard import rows
from throttlectl.sandbox.call import AwsError, Call
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.server import Sandbox

TABLE = "rate-limits"

_HOUR = 3600
_LATENCY_MS = 540
_USED = {
    ("acme", "reports:create"): 60,
    ("acme", "search:query"): 41,
    ("acme-eu", "reports:create"): 4100,
    ("globex", "reports:create"): 57,
    ("globex", "search:query"): 18,
    ("hooli", "search:query"): 2380,
    ("initech", "reports:create"): 12,
    ("umbrella", "reports:create"): 3,
}


def populate(sandbox: Sandbox) -> None:
    with sandbox.region() as region:
        region.call(
            "dynamodb",
            "CreateTable",
            TableName=TABLE,
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        region.call(
            "dynamodb",
            "UpdateTimeToLive",
            TableName=TABLE,
            TimeToLiveSpecification={"Enabled": True, "AttributeName": "expiresAt"},
        )
        filled = _window_start(region)
        # DynamoDB goes on returning expired rows for a day or two.
        _fill_window(region, filled - _HOUR)
        _fill_window(region, filled)

        def keep_current(call: Call) -> None:
            nonlocal filled
            if call.service != "dynamodb":
                return
            if filled < _window_start(region):
                filled = _window_start(region)
                _fill_window(region, filled)
            if call.operation == "BatchGetItem" and rows.state_key() in str(call.params):
                with suppress(AwsError, rows.RowError):
                    _report_latency(region)

        region.observers.append(keep_current)


def _report_latency(region: Region) -> None:
    """Stand in for the fleet. The dependency is a little slow, whatever is shed."""
    key = rows.to_wire({rows.KEY: rows.policy_key()})
    stored = region.call("dynamodb", "GetItem", TableName=TABLE, Key=key).get("Item")
    policy = rows.parse_policy(stored) if stored else rows.ShedPolicy()
    if policy.mode == "off":
        return
    tiers = policy.tiers_ms or rows.DEFAULT_TIERS_MS
    level = max(0.0, sum(tier <= _LATENCY_MS for tier in tiers) - 0.6)
    now = time.time()  # Clients judge freshness by the real clock, not by the sandbox's.
    state = rows.ShedState(level, _LATENCY_MS, now, now, tiers)
    region.call("dynamodb", "PutItem", TableName=TABLE, Item=state.to_item())


def _window_start(region: Region) -> int:
    return int(region.now() // _HOUR * _HOUR)


def _fill_window(region: Region, start: int) -> None:
    for (tenant, operation), used in _USED.items():
        # A row may be there already, from a block written ahead, or the table may be gone.
        with suppress(AwsError):
            region.call(
                "dynamodb",
                "PutItem",
                TableName=TABLE,
                Item={
                    "pk": {"S": f"{tenant}#{operation}#{start}"},
                    "used": {"N": str(used)},
                    "expiresAt": {"N": str(start + _HOUR + rows.TTL_GRACE_SECONDS)},
                },
                ConditionExpression="attribute_not_exists(pk)",
            )
