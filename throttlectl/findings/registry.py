"""Every rule: its id, its playbook, and whether it is about now.

The table is plain data, so that a command can name a rule without loading what the rules need.
Each audited rule's function, in rules/, attaches itself with `@checks`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Check = TypeVar("Check", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    playbook: str
    is_about_now: bool = False
    """`status` reports it, from the last five minutes: see rules/now.py."""
    is_audited: bool = True
    """`audit` reports it, over its look-back, and a waiver can name it."""


# In the order of a report. Waivers and dashboards hold these ids: never rename one.
RULES = {
    "function-stopped": Rule("forgotten-kill", is_about_now=True),
    "change-overridden": Rule("forgotten-kill", is_about_now=True),
    "stage-blocked": Rule("stage-blocked"),
    "events-dropped": Rule("lambda-throttles", is_about_now=True),
    "stream-expiring": Rule("forgotten-kill"),
    "backlog-expiring": Rule("queue-backlog", is_about_now=True),
    "polling-while-stopped": Rule("forgotten-kill", is_about_now=True),
    "trigger-behind": Rule("queue-backlog", is_about_now=True),
    "pool-claimed": Rule("pool-full", is_about_now=True),
    "recursive-loop": Rule("runaway-loop", is_about_now=True),
    "function-surging": Rule("runaway-loop", is_about_now=True),
    "pool-reserved": Rule("pool-full"),
    "function-at-cap": Rule("lambda-throttles", is_about_now=True),
    "trigger-over-cap": Rule("lambda-throttles"),
    "change-forgotten": Rule("forgotten-kill"),
    "dead-route-setting": Rule("nightly-audit"),
    "quota-running-out": Rule("quota-exhausted"),
    "shedder-overridden": Rule("overload", is_about_now=True),
    "shedding-now": Rule("overload", is_about_now=True),
    "alarm-useless": Rule("nightly-audit"),
    "stage-unlimited": Rule("api-flood"),
    "plan-unlimited": Rule("abusive-key"),
    "function-uncapped": Rule("runaway-function"),
    "alarm-missing": Rule("nightly-audit"),
    "batch-failures-unreported": Rule("nightly-audit"),
    "reservation-idle": Rule("pool-full"),
    "function-throttled": Rule("lambda-throttles", is_about_now=True, is_audited=False),
    "stage-refusing": Rule("api-flood", is_about_now=True, is_audited=False),
    "alarm-firing": Rule("lambda-throttles", is_about_now=True, is_audited=False),
}
AUDITED = [rule_id for rule_id, rule in RULES.items() if rule.is_audited]

CHECKS: dict[str, Callable[..., Any]] = {}
"""Each rule's function by its id, once its module has been imported."""


def checks(rule_id: str) -> Callable[[Check], Check]:
    """Mark a function from `Evidence` to findings as the rule with this id."""

    def attach(check: Check) -> Check:
        CHECKS[rule_id] = check
        return check

    if rule_id not in RULES:
        raise ValueError(f"Add {rule_id} to RULES in findings/registry.py.")
    return attach
