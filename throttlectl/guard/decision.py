"""The limiter's answer to one request, and the reply that a refused client gets."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from .reporting import problem

Reason = Literal["within_limit", "over_limit", "blocked", "hot_row", "table_error"]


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
