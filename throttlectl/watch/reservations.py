"""The rows' reservations, and which functions are stopped, without sweeping a large fleet."""

from collections.abc import Sequence

from throttlectl.aws.functions import Pool
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each
from throttlectl.limits.functions.inventory import read_reservation, sweep_reservations

SMALL_ACCOUNT = 50  # one page of ListFunctions, and one burst of GetFunction
_SWEEP_SECONDS = 60

Reserved = int | None | Failure


class Reservations:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self.swept: dict[str, Reserved] = {}
        """Every function of a small account; none of a large one."""
        self._swept_at = 0.0

    def sweep_if_small(self, pool: Pool | Failure, now: float) -> Failure | None:
        """Finds functions that someone stopped by other means, and that nothing calls."""
        if isinstance(pool, Failure):
            return None
        if pool.function_count > SMALL_ACCOUNT:
            self.swept = {}
        elif now - self._swept_at >= _SWEEP_SECONDS:
            if isinstance(rows := attempt(sweep_reservations, self._aws), Failure):
                return rows
            self.swept = {row.function.name: row.error or row.reserved for row in rows}
            self._swept_at = now
        return None

    def read(self, names: Sequence[str], now: float) -> list[Reserved]:
        def read_one(name: str) -> Reserved:
            if self._swept_at == now and name in self.swept:
                return self.swept[name]
            with sweeping():
                return read_reservation(self._aws, name)

        return each(read_one, names, 24)
