"""Per-tenant limits, counted in DynamoDB."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from .counters import TenantQuota, count_in_bucket, count_in_window
from .reporting import Log, metric_line, problem, write_line
from .rows import RowError
from .table import GuardTable, TableError

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Algorithm = Literal["fixed_window", "token_bucket"]
Reason = Literal["within_limit", "over_limit", "blocked", "hot_row", "table_error"]

_ALGORITHMS = {"fixed_window": count_in_window, "token_bucket": count_in_bucket}


@dataclass(frozen=True)
class Decision:
    allowed: bool
    reason: Reason
    tenant: str
    operation: str
    limit: int
    window_seconds: int
    decided_at: float
    remaining: int | None = None
    """None when the table did not answer."""
    reset_at: int | None = None
    """Epoch seconds at which the whole limit is back; None when the table did not answer."""
    retry_after: int | None = None
    """Seconds that a refused client should wait."""
    error: str | None = None
    """Why the table did not answer."""

    @property
    def headers(self) -> dict[str, str]:
        """Headers for any reply, refusal or not. They hold only numbers, never a caller's text."""
        headers = {
            "RateLimit-Limit": str(self.limit),
            "RateLimit-Policy": f"{self.limit};w={self.window_seconds}",
        }
        if self.remaining is not None and self.reset_at is not None:
            headers["RateLimit-Remaining"] = str(self.remaining)
            # On a refusal the two waits must agree, and a bucket has a token before it is full.
            wait = self.retry_after or max(0, math.ceil(self.reset_at - self.decided_at))
            headers["RateLimit-Reset"] = str(wait)
        if self.retry_after is not None:
            headers["Retry-After"] = str(self.retry_after)
        return headers

    def response(self) -> dict[str, Any]:
        """The API Gateway reply for a refusal: 429, or 503 if the fault is the table's."""
        if self.allowed:
            raise ValueError("this request was allowed; call response() only for a refusal")
        retry = f"Try again in {self.retry_after} s."
        if self.reason == "table_error":
            detail = f"The rate limit could not be checked. {retry}"
            return problem(503, "Service Unavailable", detail, self.headers)
        if self.reason == "blocked":
            cause = "are blocked for now"
        elif self.reason == "hot_row":
            cause = "are arriving too fast"
        else:
            cause = f"have reached the limit of {self.limit} per {self.window_seconds} s"
        detail = f"Requests for {self.operation} {cause}. {retry}"
        return problem(429, "Too Many Requests", detail, self.headers)


class Limiter:
    """Make one when the module loads, and call `consume` for each request.

    `on_decision` is called with every decision, for billing or analytics. With `fail_open=False`,
    requests are refused while the table cannot be used.
    """

    def __init__(
        self,
        table_name: str,
        *,
        algorithm: Algorithm = "fixed_window",
        fail_open: bool = True,
        on_decision: Callable[[Decision], object] | None = None,
        client: DynamoDBClient | None = None,
        log: Log = write_line,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if algorithm not in _ALGORITHMS:
            raise ValueError(f"algorithm must be {' or '.join(_ALGORITHMS)}; got {algorithm!r}")
        self._count = _ALGORITHMS[algorithm]
        self._table = GuardTable(table_name, client)
        self._fail_open = fail_open
        self._on_decision = on_decision
        self._log = log
        self._clock = clock

    def consume(
        self, tenant: str, operation: str, limit: int = 60, window_seconds: int = 3600
    ) -> Decision:
        """Count one request. Raises ValueError for a bad argument, and never for the table."""
        decision = self._decide(
            TenantQuota(tenant, operation, limit, window_seconds), self._clock()
        )
        metrics = [] if decision.allowed else ["Refused"]
        if decision.error:
            metrics.append("LimiterErrors")
        if metrics:
            self._emit(metrics, decision, decision.error)
        if self._on_decision:
            try:
                self._on_decision(decision)
            except Exception as error:
                # The request is already counted, so failing it would charge for nothing.
                self._emit(["CallbackErrors"], decision, repr(error))
        return decision

    def _decide(self, quota: TenantQuota, now: float) -> Decision:
        asked = quota.tenant, quota.operation, quota.limit, quota.window_seconds, now
        try:
            count = self._count(self._table, quota, now)
        except (TableError, RowError) as error:
            if isinstance(error, TableError) and error.hot_row:
                return Decision(False, "hot_row", *asked, retry_after=1, error=str(error))
            # A limit of 0 refuses everything, and that is known without the table.
            allowed = self._fail_open and quota.limit > 0
            reason: Reason = "table_error" if quota.limit > 0 else "over_limit"
            wait = None if allowed else 1
            return Decision(allowed, reason, *asked, retry_after=wait, error=str(error))
        if count.allowed:
            reason, wait = "within_limit", None
        else:
            reason = "blocked" if count.blocked else "over_limit"
            wait = max(1, math.ceil(count.retry_at - now))
        return Decision(
            count.allowed, reason, *asked, count.remaining, math.ceil(count.reset_at), wait
        )

    def _emit(self, metrics: list[str], decision: Decision, error: str | None) -> None:
        self._log(
            metric_line(
                metrics,
                {"Table": self._table.name},
                decision.decided_at,
                tenant=decision.tenant,
                operation=decision.operation,
                limit=decision.limit,
                allowed=decision.allowed,
                reason=decision.reason,
                error=error,
            )
        )
