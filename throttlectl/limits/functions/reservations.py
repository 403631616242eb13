"""A reservation that is about to go on record as the value to come back to."""

from throttlectl.account.model import Account
from throttlectl.aws import functions
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt


def confirmed_reservation(account: Account, name: str, seconds: float) -> int | None:
    """Two calls give a reservation. If they disagree, one was stale, and a third read decides.

    The second is waited for no longer than `seconds`.
    """
    described = account.function(name)
    reserved = account.reservation(name).get()
    second = described.outcome_within(seconds)
    if isinstance(second, Failure) or second[1] == reserved:
        return reserved
    third = attempt(functions.get_reservation, account.aws, name)
    return reserved if isinstance(third, Failure) else third
