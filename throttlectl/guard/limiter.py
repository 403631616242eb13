"""Per-tenant limits, counted in DynamoDB."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from .counters import TenantQuota, count_in_bucket, count_in_window, key_of_bucket, key_of_window
from .decision import Decision, Reason
from .outage import Breaker
from .refusals import RecentRefusals, Refusal, SeenBlocks
from .reporting import Log, metric_line, write_line
from .rows import RowError
from .table import GuardTable, TableError, off_the_loop

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Algorithm = Literal["fixed_window", "token_bucket"]

_ALGORITHMS = {
    "fixed_window": (key_of_window, count_in_window),
    "token_bucket": (key_of_bucket, count_in_bucket),
}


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
        self._key_of, self._count = _ALGORITHMS[algorithm]
        self._table = GuardTable(table_name, client)
        self._fail_open = fail_open
        self._on_decision = on_decision
        self._log = log
        self._clock = clock
        self._breaker = Breaker(clock)
        self._refusals = RecentRefusals(on_repeats=self._count_in_metrics)
        self._blocks = SeenBlocks()

    def consume(
        self, tenant: str, operation: str, limit: int = 60, window_seconds: int = 3600
    ) -> Decision:
        """Count one request. Raises ValueError for a bad argument, and never for the table."""
        quota, now = TenantQuota(tenant, operation, limit, window_seconds), self._clock()
        decision = self._refusals.repeat(quota, now) or self._decide(quota, now)
        if self._on_decision:
            try:
                self._on_decision(decision)
            except Exception as error:
                # The request is already counted, so failing it would charge for nothing.
                self._emit(["CallbackErrors"], decision, repr(error))
        return decision

    async def consume_async(
        self, tenant: str, operation: str, limit: int = 60, window_seconds: int = 3600
    ) -> Decision:
        """`consume` for a coroutine. It runs in a worker thread, and so does `on_decision`."""
        return await off_the_loop(partial(self.consume, tenant, operation, limit, window_seconds))

    def _decide(self, quota: TenantQuota, now: float) -> Decision:
        try:
            decision, retry_at = self._ask_table(quota, now)
        except (TableError, RowError) as error:
            decision, retry_at = self._without_table(quota, now, error)
        if decision.allowed:
            self._refusals.forget(quota)
        else:
            self._refusals.remember(quota, Refusal(decision, retry_at))
        self._count_in_metrics(decision, 1)
        return decision

    def _ask_table(self, quota: TenantQuota, now: float) -> tuple[Decision, float]:
        """The decision, and when a refusal ends."""
        # Making the key checks the names, and that must happen while the table is failing too.
        key = self._key_of(quota, now)
        with self._breaker.attempt():
            count = self._count(self._table, key, quota, now)
        reason: Reason = "within_limit"
        wait = None
        if not count.allowed:
            reason = "blocked" if count.blocked else "over_limit"
            wait = max(1, math.ceil(count.retry_at - now))
        reset_at = math.ceil(count.reset_at)
        decision = Decision(
            count.allowed, reason, *_asked(quota, now), count.remaining, reset_at, wait
        )
        self._blocks.learn(quota, Refusal(decision, count.retry_at) if count.blocked else None)
        return decision, count.retry_at

    def _without_table(
        self, quota: TenantQuota, now: float, error: Exception
    ) -> tuple[Decision, float]:
        if block := self._blocks.in_force(quota, now):
            decision = replace(block.repeated_at(now), limit=quota.limit, error=str(error))
            return decision, block.retry_at
        reason: Reason
        if isinstance(error, TableError) and error.hot_row:
            allowed, reason = False, "hot_row"
        elif quota.limit == 0:
            # A limit of 0 refuses everything, and that is known without the table.
            allowed, reason = False, "over_limit"
        else:
            allowed, reason = self._fail_open, "table_error"
        wait = None if allowed else 1
        decision = Decision(
            allowed, reason, *_asked(quota, now), retry_after=wait, error=str(error)
        )
        return decision, now + 1

    def _count_in_metrics(self, decision: Decision, times: int) -> None:
        metrics = [] if decision.allowed else ["Refused"]
        if decision.error:
            metrics.append("LimiterErrors")
        if metrics:
            self._emit(metrics, decision, decision.error, times)

    def _emit(
        self, metrics: list[str], decision: Decision, error: str | None, times: int = 1
    ) -> None:
        self._log(
            metric_line(
                metrics,
                {"Table": self._table.name},
                decision.decided_at,
                times,
                tenant=decision.tenant,
                operation=decision.operation,
                limit=decision.limit,
                allowed=decision.allowed,
                reason=decision.reason,
                error=error,
            )
        )


def _asked(quota: TenantQuota, now: float) -> tuple[str, str, int, int, float]:
    return quota.tenant, quota.operation, quota.limit, quota.window_seconds, now
