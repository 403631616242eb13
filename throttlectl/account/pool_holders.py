"""What holds the account's concurrency without running: reservations and provisioned concurrency.

No call lists provisioned concurrency for a region, and asking function by function takes a second
for each five. So that is done only for a claim that nothing else explains, and ends once it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.account.fleet import fleet
from throttlectl.account.model import Account
from throttlectl.account.scan import listed_functions
from throttlectl.aws.errors import Missing
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each
from throttlectl.common.text import listing

NOTICEABLE_SHARE = 0.05
"""A smaller part of the account's limit may be only a gap between two gauges."""
_AT_A_TIME = 5


@dataclass(frozen=True)
class Holder:
    function: str
    amount: int
    qualifier: str | None = None
    """The alias or version that has provisioned concurrency. None for a reservation."""

    def __str__(self) -> str:
        if self.qualifier:
            return f"{self.function}:{self.qualifier} ({self.amount:,} provisioned)"
        return f"{self.function} ({self.amount:,} reserved)"


@dataclass(frozen=True)
class Holders:
    largest_first: Sequence[Holder] = ()
    unexplained: int = 0
    """What is held by nothing that was found."""
    problem: Failure | None = None
    """If set, some holders may be missing."""
    is_cut_short: bool = False
    """Asking more functions might explain the rest."""

    @property
    def provisioned(self) -> list[Holder]:
        """Only on functions with no reservation: a reservation covers its own."""
        return [holder for holder in self.largest_first if holder.qualifier]

    @property
    def sentence(self) -> str:
        """Empty if nothing is held."""
        parts = [str(holder) for holder in self.largest_first]
        text = f"The pool is held by {listing(parts, 3)}." if parts else ""
        if self.unexplained:
            text += f" {self.unexplained:,} of the pool is held by something that was not found."
        if self.is_cut_short:
            text += " Not every function was asked for its provisioned concurrency."
        return text.strip()


def pool_holders(account: Account, held: float, most_asked: int | None = None) -> Holders:
    """Who holds this much, which is `Overview.held`. It reads every function's reservation.

    `most_asked` limits how many functions are asked for their provisioned concurrency.
    """
    return account.derive("what holds the pool", _find_holders, round(held), most_asked).get()


def _find_holders(account: Account, held: int, most_asked: int | None) -> Holders:
    pool, rows = account.pool().outcome(), fleet(account).outcome()
    if isinstance(pool, Failure):
        return Holders((), held, pool)
    if isinstance(rows, Failure):
        return Holders((), held, rows)
    found = [Holder(name, row.reserved) for name, row in rows.items() if row.reserved]
    problem = next((row.error for row in rows.values() if row.error), None)

    def unexplained() -> int:
        left = held - sum(holder.amount for holder in found)
        return left if left > NOTICEABLE_SHARE * pool.limit else 0

    is_cut_short = False
    # With a reservation unread, the claim is not unexplained, only unknown.
    if unexplained() and not problem:
        likely = account.ask("the list of metrics", _seen_provisioned).or_else(frozenset())
        names = [name for name, row in rows.items() if row.reserved is None]
        names.sort(key=lambda name: name not in likely)
        is_cut_short = names[:most_asked] != names
        names = names[:most_asked]
        while names and unexplained() and not problem:
            batch, names = names[:_AT_A_TIME], names[_AT_A_TIME:]
            with sweeping():
                answers = each(lambda name: _provisioned_on(account, name), batch)
            for answer in answers:
                if not isinstance(answer, Failure):
                    found += answer
                elif not isinstance(answer, Missing):
                    problem = answer
    found.sort(key=lambda holder: -holder.amount)
    return Holders(found, unexplained(), problem, is_cut_short and bool(unexplained()))


def _provisioned_on(account: Account, name: str) -> list[Holder]:
    by_qualifier = account.provisioned(name).get()
    return [
        Holder(name, provisioning.requested, qualifier)
        for qualifier, provisioning in by_qualifier.items()
        if not provisioning.has_failed
    ]


def _seen_provisioned(aws: Aws) -> frozenset[str]:
    """These are asked first. Concurrency that has never been used reports no metric."""
    return frozenset(listed_functions(aws, "ProvisionedConcurrentExecutions", 14 * 86400))
