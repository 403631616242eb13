"""A kill's first round of reads. It imports little, so that the rest loads while they are out."""

from collections.abc import Sequence

from throttlectl.account.async_events import AsyncEvents
from throttlectl.account.model import Account
from throttlectl.aws.connections import warm

EDGE_REGION = "us-east-1"
# Up to this many functions, every check goes out at once, needed or not, to save round trips.
# Beyond it, Lambda's 15 calls a second cost more than the round trips do.
EAGER_FUNCTIONS = 2


def start_survey(account: Account, names: Sequence[str]) -> None:
    account.aws.client("lambda")
    account.triggers()
    if len(names) <= EAGER_FUNCTIONS:
        for name in names:
            account.function(name)
            account.reservation(name)
            AsyncEvents(account, name).start_reading()
            account.async_settings(name)
            account.provisioned(name)
            if account.aws.region == EDGE_REGION:
                account.versions(name)
    account.pipes()
    # The second round reads each trigger's queue and its metrics, and then the change is shared.
    # Shaking hands now saves those calls two round trips. Few functions have over two queues.
    warm(account.aws, "sqs", connections=2)
    warm(account.aws, "cloudwatch", connections=2)
    warm(account.aws, "ssm")
