"""Run AWS calls side by side. Work inherits the caller's pacing and deadline."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import ParamSpec, TypeVar

from throttlectl.common.errors import Failure

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


def spawn(work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
    """Start work that may be abandoned: its thread never holds up the exit."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def attempt(work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R | Failure:
    """The result, or the expected error in its place."""
    try:
        return work(*args, **kwargs)
    except Failure as failure:
        return failure


def each(work: Callable[[T], R], items: Iterable[T], workers: int = 16) -> list[R | Failure]:
    """`attempt` on every item, in order. Work starts while `items` is still being produced."""
    pool = ThreadPoolExecutor(workers)

    def guarded(item: T) -> R | Failure:
        return attempt(work, item)

    try:
        futures = [pool.submit(copy_context().run, guarded, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
