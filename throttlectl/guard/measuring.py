"""Timing a dependency call: as a `with` block, an `async with` block or a decorator."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .table import off_the_loop

Function = TypeVar("Function", bound=Callable[..., Any])
Job = Callable[[], object]
Finish = Callable[[float, BaseException | None], Job | None]
"""Takes a call's seconds and its error, and returns the write to the table if one is due."""


class Measurement:
    def __init__(self, clock: Callable[[], float], finish: Finish) -> None:
        self._clock = clock
        self._finish = finish
        self._started = 0.0

    def __enter__(self) -> None:
        self._started = self._clock()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if write := self._stop(error):
            write()

    async def __aenter__(self) -> None:
        self._started = self._clock()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if write := self._stop(error):
            await off_the_loop(write)

    def __call__(self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ValueError(
                f"{function!r} is a generator, so each call would be measured as 0 s; "
                "put `with shedder.measure():` around the dependency call inside it"
            )

        # Calls may overlap, so each gets a measurement of its own.
        @functools.wraps(function)
        def timed(*args: Any, **options: Any) -> Any:
            with Measurement(self._clock, self._finish):
                return function(*args, **options)

        @functools.wraps(function)
        async def timed_async(*args: Any, **options: Any) -> Any:
            async with Measurement(self._clock, self._finish):
                return await function(*args, **options)

        return cast(Function, timed_async if inspect.iscoroutinefunction(function) else timed)

    def _stop(self, error: BaseException | None) -> Job | None:
        return self._finish(max(0.0, self._clock() - self._started), error)


def is_timeout(error: BaseException) -> bool:
    """HTTP and database clients share no timeout class, but they agree on the word."""
    return any(
        "Timeout" in kind.__name__
        for link in (error, error.__cause__ or error.__context__)
        for kind in type(link).__mro__
    )


def is_cancellation(error: BaseException) -> bool:
    """A deadline outside the measured block, such as `asyncio.timeout`, arrives as one of these."""
    return type(error).__name__ == "CancelledError"
