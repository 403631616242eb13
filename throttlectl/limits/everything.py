"""Read a whole region's limits into the account model, for the commands that look at them all."""

from typing import Any

from throttlectl.account.fact import Fact
from throttlectl.account.fleet import fleet
from throttlectl.account.model import Account
from throttlectl.account.unread import Unread
from throttlectl.aws.pacing import sweeping
from throttlectl.common.errors import Failure
from throttlectl.limits.stages.loading import all_stages


def ask_for_limits(account: Account, *, triggers_and_plans: bool = True) -> dict[str, Fact[Any]]:
    """Start every read. Lambda and API Gateway have separate rate limits, so they overlap."""
    # Clients are made one at a time, and the sweep of functions is what takes longest.
    account.aws.client("lambda")
    facts: dict[str, Fact[Any]] = {
        "the account's pool": account.pool(),
        "the functions": fleet(account),
        "the account's throttle": account.gateway.throttle(),
        "the APIs": all_stages(account),
    }
    if triggers_and_plans:
        with sweeping():
            facts["the triggers"] = account.triggers()
        facts["the usage plans"] = account.gateway.plans()
    return facts


def read_limits(account: Account, *, triggers_and_plans: bool = True) -> list[Unread]:
    """Wait for every limit, and give what could not be read. Raises only if nothing could."""
    facts = ask_for_limits(account, triggers_and_plans=triggers_and_plans)
    outcomes = {what: fact.outcome() for what, fact in facts.items()}
    unread = [(what, why) for what, why in outcomes.items() if isinstance(why, Failure)]
    if len(unread) == len(facts):
        raise unread[0][1]
    for name, function in fleet(account).or_else({}).items():
        if function.error:
            unread.append((f"function {name}", function.error))
    for row in all_stages(account).or_else([]):
        if row.error:
            unread.append((f"API {row.api.name}", row.error))
    return unread
