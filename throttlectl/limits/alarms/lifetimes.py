"""How long an item lasts in each trigger's source, which sets the threshold of its alarm."""

from throttlectl.account.backlog import lifetime_of
from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.account.unread import Unread
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import each

Lifetimes = dict[Trigger, int]
_WORKERS = 4


def source_lifetimes(account: Account) -> Fact[tuple[Lifetimes, list[Unread]]]:
    """Another account's sources are left out, since this role may not see them."""
    return account.derive("queues and streams", _read)


def _read(account: Account) -> tuple[Lifetimes, list[Unread]]:
    def lifetime(trigger: Trigger) -> int:
        arn = trigger.source_arn or ""
        if trigger.is_queue:
            return account.queue(arn).get().retention
        return lifetime_of(trigger, account.stream_retention(arn).get())

    with sweeping():
        listed = account.triggers().outcome()
    if isinstance(listed, Failure):
        return {}, [("the triggers", listed)]
    ours = [trigger for trigger in listed if trigger.source_account == account.aws.account]
    ours = [trigger for trigger in ours if trigger.is_queue or trigger.is_stream]
    lifetimes, unread = {}, []
    for trigger, answer in zip(ours, each(lifetime, ours, _WORKERS), strict=True):
        if not isinstance(answer, Failure):
            lifetimes[trigger] = answer
        elif not isinstance(answer, NotFound):
            unread.append((f"the retention of {trigger.source}", answer))
    return lifetimes, unread
