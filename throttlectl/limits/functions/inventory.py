"""Every function's reservation. No call gives them in bulk, so this is a paced sweep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from throttlectl.aws import functions
from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.functions import Function
from throttlectl.aws.outages import Outages
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each

_WORKERS = 24


@dataclass(frozen=True, slots=True)
class Reserved:
    function: Function
    reserved: int | None
    error: Failure | None = None
    """If set, the reservation is unknown rather than absent."""


def sweep_reservations(
    aws: Aws, listed: Iterable[Function] | None = None, advance: Callable[[], None] = lambda: None
) -> list[Reserved]:
    """By name, for `listed` or the whole region. Reading starts while the listing goes on."""
    outages = Outages(2 * _WORKERS)

    def read(function: Function) -> Reserved:
        with sweeping():
            reserved = outages.attempt(read_reservation, aws, function.name)
        advance()
        if isinstance(reserved, Missing):
            raise reserved
        if isinstance(reserved, Failure):
            return Reserved(function, None, reserved)
        return Reserved(function, reserved)

    rows = each(read, functions.list_functions(aws) if listed is None else listed, _WORKERS)
    present = [row for row in rows if isinstance(row, Reserved)]
    return sorted(present, key=lambda row: row.function.name)


def read_reservation(aws: Aws, name: str) -> int | None:
    try:
        return functions.get_function(aws, name)[1]
    except Denied:  # GetFunction also downloads code, so many roles lack it
        return functions.get_reservation(aws, name)
