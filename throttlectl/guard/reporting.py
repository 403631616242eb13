"""What the guard says: problem replies to clients, and embedded-metric lines to CloudWatch."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

NAMESPACE = "throttlectl"

Log = Callable[[str], object]


def write_line(line: str) -> None:
    # `logging` would add a prefix, which hides the metric from CloudWatch. A single write keeps
    # each line whole.
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def metric_line(
    metrics: list[str], dimensions: Mapping[str, str], now: float, times: int = 1, **fields: object
) -> str:
    """One embedded-metric line that adds `times` to each metric. Only `dimensions` are billed."""
    directive = {
        "Namespace": NAMESPACE,
        "Dimensions": [list(dimensions)],
        "Metrics": [{"Name": metric, "Unit": "Count"} for metric in metrics],
    }
    return json.dumps(
        {
            "_aws": {"Timestamp": int(now * 1000), "CloudWatchMetrics": [directive]},
            **dimensions,
            **dict.fromkeys(metrics, times),
            **{name: value for name, value in fields.items() if value is not None},
        },
        separators=(",", ":"),
    )


def problem(status: int, title: str, detail: str, headers: Mapping[str, str]) -> dict[str, Any]:
    """An API Gateway proxy reply with an RFC 9457 body."""
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return {
        "statusCode": status,
        "headers": {
            "Content-Type": "application/problem+json",
            "Cache-Control": "no-store",
            **headers,
        },
        "body": json.dumps(body),
    }
