"""Everything that polls a source for a function: event source mappings, and pipes."""

from dataclasses import dataclass

from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure


@dataclass(frozen=True)
class OwnTriggers:
    triggers: list[Trigger]
    failure: Failure | None
    """Why the event source mappings are missing from `triggers`."""
    pipes_failure: Failure | None
    """Why the pipes are."""


def own_triggers(account: Account, function: str | None, in_a_hurry: bool = False) -> OwnTriggers:
    """Those on the function's aliases and versions too. With no function, the region's.

    Few accounts have pipes, so a brake that is `in_a_hurry` waits only briefly for their list.
    """
    listing_pipes = account.pipes()
    mappings = account.triggers().outcome()
    pipes = listing_pipes.outcome_within(LOOKUP_SECONDS) if in_a_hurry else listing_pipes.outcome()
    found: list[Trigger] = []
    for listed in (mappings, pipes):
        if not isinstance(listed, Failure):
            found += [trigger for trigger in listed if function in (None, trigger.function)]
    return OwnTriggers(
        found,
        mappings if isinstance(mappings, Failure) else None,
        pipes if isinstance(pipes, Failure) else None,
    )
