"""What a rule reports."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["info", "warning", "critical"]
RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}

PLAYBOOKS = {
    "function-stopped": "forgotten-kill",
    "stage-blocked": "stage-blocked",
    "events-dropped": "lambda-throttles",
    "stream-expiring": "forgotten-kill",
    "pool-claimed": "pool-full",
    "pool-reserved": "pool-full",
    "function-at-cap": "lambda-throttles",
    "trigger-over-cap": "lambda-throttles",
    "change-forgotten": "forgotten-kill",
    "dead-route-setting": "nightly-audit",
    "quota-running-out": "quota-exhausted",
    "shedder-overridden": "overload",
    "shedding-now": "overload",
    "alarm-useless": "nightly-audit",
    "stage-unlimited": "api-flood",
    "plan-unlimited": "abusive-key",
    "function-uncapped": "runaway-function",
    "alarm-missing": "nightly-audit",
    "batch-failures-unreported": "nightly-audit",
    "reservation-idle": "pool-full",
}
"""By rule. Waivers and dashboards hold these ids: never rename one."""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    resource: str
    value: float | None
    """What was measured; None if the rule measures nothing, or there was no data."""
    message: str
    fix: str
