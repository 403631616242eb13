"""Latency, AWS's control-plane rate limits, denials and injected failures."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Literal, get_args

from throttlectl.sandbox import iam
from throttlectl.sandbox.bucket import SimulatedBucket
from throttlectl.sandbox.call import AwsError, Call, Json

Kind = Literal["deny", "throttle", "error", "conflict", "expired", "lost_reply", "hang", "stale"]

# (rate, burst) by operation. Lambda's "*" is shared by its operations that have no entry;
# API Gateway's is drawn on by every call, v2's included.
_RATE_LIMITS: dict[str, dict[str, tuple[float, int]]] = {
    "lambda": {"GetFunction": (100, 100), "GetPolicy": (15, 15), "*": (15, 15)},
    "apigateway": {
        "*": (10, 40),
        "GetResources": (5 / 2, 5),
        "CreateDeployment": (1 / 5, 1),
        "UpdateAccount": (1 / 20, 1),
        "UpdateUsagePlan": (1 / 20, 1),
    },
    "cloudwatch": {
        "GetMetricData": (50, 50),
        "GetMetricStatistics": (400, 400),
        "ListMetrics": (25, 25),
        "DescribeAlarms": (9, 9),
        "DescribeAlarmsForMetric": (9, 9),
        "PutMetricAlarm": (3, 3),
        "DeleteAlarms": (3, 3),
        "EnableAlarmActions": (3, 3),
        "DisableAlarmActions": (3, 3),
    },
    "ssm": {"PutParameter": (3, 3)},
}
_THROTTLE_ERRORS = {
    "apigateway": ("TooManyRequestsException", "Too Many Requests", 429),
    "apigatewayv2": ("TooManyRequestsException", "Too Many Requests", 429),
    "lambda": ("TooManyRequestsException", "Rate exceeded", 429),
    "cloudformation": ("Throttling", "Rate exceeded", 400),
    "cloudwatch": ("Throttling", "Rate exceeded", 400),
    "kinesis": ("LimitExceededException", "Rate exceeded", 400),
    "resourcegroupstaggingapi": ("ThrottledException", "Rate exceeded", 400),
    "sns": ("Throttling", "Rate exceeded", 400),
    "sqs": ("RequestThrottled", "Request is throttled.", 403),
    "sts": ("Throttling", "Rate exceeded", 400),
}
_SERVER_ERRORS = {
    "dynamodb": "InternalServerError",
    "lambda": "ServiceException",
    "ssm": "InternalServerError",
}


@dataclass
class Fault:
    kind: Kind
    operation: str | None
    service: str | None
    times: int | None
    when: Callable[[Call], bool] | None
    seconds: float
    hits: int = 0

    def applies_to(self, call: Call) -> bool:
        return (
            (self.times is None or self.hits < self.times)
            and self.operation in (None, call.operation)
            and self.service in (None, call.service)
            and (self.when is None or self.when(call))
        )


class Faults:
    """What goes wrong for clients. The sandbox's own set-up clients are spared."""

    latency: float
    """Seconds added to each round trip."""
    rate_limits: bool
    throttled: int
    """How many calls the rate limits have refused."""
    policy: Json | None
    """An IAM policy document; any call that it does not allow is denied."""
    before_call: Callable[[Call], object] | None
    """Runs as a call arrives. The call still lands, unless this raises Dropped or AwsError."""
    after_call: Callable[[Call], object] | None
    """Runs once a call has landed or been refused, before its reply goes out."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._cleared = threading.Event()
        self.clear()

    def clear(self) -> None:
        """Back to a faultless AWS. Calls that are hanging are dropped without landing."""
        with self._lock:
            self.latency = 0.0
            self.rate_limits = False
            self.throttled = 0
            self.policy = self.before_call = self.after_call = None
            self._injected: list[Fault] = []
            self._buckets: dict[tuple[str, str, str], SimulatedBucket] = {}
            self._cleared.set()
            self._cleared = threading.Event()

    def inject(
        self,
        kind: Kind,
        operation: str | None = None,
        *,
        service: str | None = None,
        times: int | None = None,
        when: Callable[[Call], bool] | None = None,
        seconds: float = 30.0,
    ) -> Fault:
        """Make the next `times` matching calls fail (None: all). `seconds` is a hang's length."""
        if kind not in get_args(Kind):
            raise ValueError(f"unknown fault {kind!r}; choose from {', '.join(get_args(Kind))}")
        fault = Fault(kind, operation, service, times, when, seconds)
        with self._lock:
            self._injected.append(fault)
        return fault

    def draw(self, call: Call) -> Fault | None:
        """Use up one turn of the first injected fault that applies to the call."""
        with self._lock:
            fault = next((each for each in self._injected if each.applies_to(call)), None)
            if fault:
                fault.hits += 1
            return fault

    def wait(self, seconds: float) -> bool:
        """Sleep, and say whether the time ran out before the faults were cleared."""
        return not self._cleared.wait(seconds)

    def refuse(self, call: Call, fault: Fault | None) -> None:
        """Raise the error that the fault, the policy or a rate limit answers the call with."""
        if fault and (error := _error(fault.kind, call)):
            raise error
        iam.check(call)
        if self.rate_limits and not self._within_rate_limits(call):
            raise _throttle(call)

    def _within_rate_limits(self, call: Call) -> bool:
        service = call.service.removesuffix("v2")
        limits = _RATE_LIMITS.get(service, {})
        groups = [group for group in ("*", call.operation) if group in limits]
        if service == "lambda":
            groups = groups[-1:]
        with self._lock:
            now = monotonic()
            for group in groups:
                key = (call.region, service, group)
                if not self._buckets.setdefault(key, SimulatedBucket(*limits[group])).take(now):
                    self.throttled += 1
                    return False
        return True


def _throttle(call: Call) -> AwsError:
    default = ("ThrottlingException", "Rate exceeded", 400)
    return AwsError(*_THROTTLE_ERRORS.get(call.service, default))


def _error(kind: Kind, call: Call) -> AwsError | None:
    match kind:
        case "deny":
            return iam.denial(call, *iam.permissions(call)[0])
        case "throttle":
            return _throttle(call)
        case "error":
            code = _SERVER_ERRORS.get(call.service, "InternalFailure")
            return AwsError(code, "An internal error occurred.", 500)
        case "conflict":
            code = "ResourceConflictException" if call.service == "lambda" else "ConflictException"
            message = "Unable to complete operation due to concurrent modification."
            return AwsError(code, f"{message} Please try again later.", 409)
        case "expired":
            return expired(call)
    return None


def expired(call: Call) -> AwsError:
    bare = call.service in ("cloudformation", "cloudwatch", "sns", "sqs", "sts")
    code = "ExpiredToken" if bare else "ExpiredTokenException"
    return AwsError(code, "The security token included in the request is expired", 403)
