"""What to know before suggesting a first cap for a function."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account.model import Account
from throttlectl.account.readings import CONCURRENCY
from throttlectl.account.usual import DAY, earlier_days, highs
from throttlectl.aws.triggers import LEAST_MAX_CONCURRENCY, Trigger
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt


@dataclass(frozen=True)
class CapBounds:
    usual_peak: float | None = None
    """Its highest concurrency on earlier days. None if it did not run, or that is unknown."""
    is_peak_unknown: bool = False
    provisioned: int = 0
    queues: Sequence[Trigger] = ()
    """Its polling SQS triggers that can have a maximum concurrency."""

    @property
    def least(self) -> int:
        """AWS refuses a cap below what is provisioned, and an equal one starves $LATEST."""
        return max(self.provisioned + 1, LEAST_MAX_CONCURRENCY * len(self.queues))


def cap_bounds(account: Account, name: str, now: float) -> CapBounds:
    """What cannot be read is left out: `concurrency set` checks it again before it writes."""
    provisioned, triggers = account.provisioned(name), account.triggers()
    peaks = attempt(highs, account, CONCURRENCY, [name], earlier_days(now), DAY)
    return CapBounds(
        usual_peak=None if isinstance(peaks, Failure) else peaks.get(name),
        is_peak_unknown=isinstance(peaks, Failure),
        provisioned=sum(each.requested for each in provisioned.or_else({}).values()),
        queues=[each for each in triggers.or_else([]) if each.function == name and _paces(each)],
    )


def _paces(trigger: Trigger) -> bool:
    return trigger.service == "sqs" and bool(trigger.enabled) and not trigger.provisioned_pollers
