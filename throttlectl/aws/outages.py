"""A sweep that has lost AWS should say so soon, not wait out a timeout for every item."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from throttlectl.aws.errors import BadCredentials, Unreachable
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt

P = ParamSpec("P")
R = TypeVar("R")


class Outages:
    """Counts the reads in a row that could not reach AWS or sign in."""

    def __init__(self, most_in_a_row: int) -> None:
        self._most = most_in_a_row
        self._seen: list[Failure] = []

    def attempt(self, read: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R | Failure:
        """Like `parallel.attempt`, but after too many outages return the last without reading."""
        if len(seen := self._seen) >= self._most:
            return seen[-1]
        result = attempt(read, *args, **kwargs)
        if isinstance(result, Unreachable | BadCredentials):
            self._seen.append(result)
        elif not isinstance(result, Failure):
            self._seen = []
        return result
