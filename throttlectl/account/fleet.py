"""Many functions' reservations. No call gives them in bulk, so these are paced sweeps."""

from collections.abc import Iterable
from dataclasses import dataclass

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws import functions
from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.functions import Function
from throttlectl.aws.outages import Outages
from throttlectl.aws.pacing import sweeping
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each

SMALL_ACCOUNT = 50
"""Up to this many functions, a sweep is one page of ListFunctions and one burst of GetFunction."""
_WORKERS = 24


@dataclass(frozen=True, slots=True)
class Reserved:
    """A function with its reservation."""

    function: Function
    reserved: int | None
    error: Failure | None = None
    """If set, the reservation is unknown rather than absent."""


def fleet(account: Account) -> Fact[dict[str, Reserved]]:
    """Every function of the region, in order of name. It takes a second for each 90."""
    return account.derive("the functions' reservations", _sweep_region)


def sweep(account: Account, listed: Iterable[Function]) -> dict[str, Reserved]:
    """These functions in order of name, without any that has been deleted since it was listed."""
    outages = Outages(2 * _WORKERS)

    def read(function: Function) -> Reserved | None:
        with sweeping():
            reserved = outages.attempt(reservation_of, account, function.name)
        account.on_swept("functions")
        if isinstance(reserved, Missing):
            return None
        if isinstance(reserved, Failure):
            return Reserved(function, None, reserved)
        return Reserved(function, reserved)

    rows = [row for row in each(read, listed, _WORKERS) if isinstance(row, Reserved)]
    return {row.function.name: row for row in sorted(rows, key=lambda row: row.function.name)}


def reservations(account: Account, names: Iterable[str]) -> dict[str, int | Failure | None]:
    """Each one's reservation, or why it is unknown: `Missing` if there is no such function."""
    names = list(names)
    outages = Outages(2 * _WORKERS)
    with sweeping():
        found = each(lambda name: outages.attempt(reservation_of, account, name), names, _WORKERS)
    return dict(zip(names, found, strict=True))


def reservation_of(account: Account, name: str) -> int | None:
    """Wait for one reservation. The read is the one behind `account.function(name)`, which AWS
    allows 100 times a second; `account.reservation(name)` draws on the 15 that a kill needs."""
    about = f"the reservation of {name}"
    try:
        return account.ask_and_wait(about, functions.get_function, name)[1]
    except Denied:  # GetFunction also gives out the code, so many roles lack it.
        return account.ask_and_wait(about, functions.get_reservation, name)


def _sweep_region(account: Account) -> dict[str, Reserved]:
    with sweeping():
        return sweep(account, account.each_function())
