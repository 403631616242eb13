"""The one place where the command, and the number in it, are chosen for each problem.

`status`, `why` and `audit` all come here, so they cannot disagree. Nothing here calls AWS. Where
a function gives several remedies, the best is first.

`keep` is for `audit`, whose fixes are meant to last: it adds --keep, so that the change does not
stay open. During an incident a change should stay open, for someone to undo afterwards.
"""

from throttlectl.findings.remedies.changes import take_back, wait_for_figures
from throttlectl.findings.remedies.functions import (
    for_function_at_cap,
    for_stopped_function,
    for_trigger_over_cap,
    is_brake,
    raise_account_limit,
)
from throttlectl.findings.remedies.gateway import (
    for_blocked_stage,
    for_flooding_address,
    for_flooding_key,
    for_full_gateway,
    for_limiting_plan,
    for_limiting_stage,
    for_spent_quota,
    for_waf_blocks,
    larger_throttle,
    lasting_grant,
    watch_stage,
)
from throttlectl.findings.remedies.handler import (
    for_blocked_tenant,
    for_overridden_shedder,
    for_shedding,
    for_tenant_at_limit,
)
from throttlectl.findings.remedies.numbers import round_up
from throttlectl.findings.remedies.pool import for_full_pool

__all__ = [
    "for_blocked_stage",
    "for_blocked_tenant",
    "for_flooding_address",
    "for_flooding_key",
    "for_full_gateway",
    "for_full_pool",
    "for_function_at_cap",
    "for_limiting_plan",
    "for_limiting_stage",
    "for_overridden_shedder",
    "for_shedding",
    "for_spent_quota",
    "for_stopped_function",
    "for_tenant_at_limit",
    "for_trigger_over_cap",
    "for_waf_blocks",
    "is_brake",
    "larger_throttle",
    "lasting_grant",
    "raise_account_limit",
    "round_up",
    "take_back",
    "wait_for_figures",
    "watch_stage",
]
