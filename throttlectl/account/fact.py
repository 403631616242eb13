"""One read from AWS with its remembered answer, and the memory that holds them all."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar, cast

from throttlectl.aws.calls import answer_within
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.common.waiting import waiting_for

T = TypeVar("T")


class Fact(Generic[T]):
    """An answer that may still be on its way. A fleet has one for each function, so it is small."""

    __slots__ = ("_about", "_answer", "_arrival", "_error", "asked_at")

    def __init__(self, about: str) -> None:
        self.asked_at = time.time()
        self._about = about
        self._arrival: threading.Event | None = threading.Event()
        self._answer: T | None = None
        self._error: BaseException | None = None

    def get(self) -> T:
        """Wait for the answer. Raises the Failure that hid it."""
        if arrival := self._arrival:
            with waiting_for(self._about):
                arrival.wait()
        if self._error:
            # Python adds to a traceback at each raise, and one error may be raised many times.
            raise self._error.with_traceback(None) if self.has_failed else self._error
        return cast("T", self._answer)

    def outcome(self) -> T | Failure:
        """Wait for the answer, or for the reason why there is none."""
        return attempt(self.get)

    def or_else(self, fallback: T) -> T:
        """Wait for the answer. Only for a caller that reports the failure somewhere else."""
        answer = self.outcome()
        return fallback if isinstance(answer, Failure) else answer

    def outcome_within(self, seconds: float) -> T | Failure:
        """Like `outcome`, for a caller that can do without. The read itself goes on."""
        arrival = self._arrival
        if arrival and not arrival.wait(max(0, seconds)):
            return Failure(f"AWS was slow to give {self._about}.")
        return self.outcome()

    @property
    def has_failed(self) -> bool:
        """False while the read is under way."""
        return isinstance(self._error, Failure)

    def settle(self, read: Callable[..., T], *arguments: object) -> None:
        """Do the read, and wake all who wait for it. Only the fact's maker calls this, once."""
        try:
            self._answer = read(*arguments)
        except BaseException as error:
            self._error = error
        arrival, self._arrival = self._arrival, None
        if arrival:
            arrival.set()


class FactMemory:
    """The facts of one account and region, each under the read and arguments that gave it.

    A read takes its pacing from whoever asks first, so ask inside `sweeping()` for a scan.
    """

    def __init__(self, aws: Aws, patience: float) -> None:
        self.aws = aws
        self.now = time.time()
        """When this was made or last refreshed. Windows of time that are worked out from it are
        equal wherever they are asked for, so their metrics are read once."""
        self._patience = patience
        self._facts: dict[Hashable, Fact[Any]] = {}
        self._lock = threading.Lock()

    def ask(self, about: str, read: Callable[..., T], *arguments: Hashable) -> Fact[T]:
        """The answer to `read(aws, *arguments)`. `about` names it while someone waits for it."""
        fact, is_new = self._claim(about, (read, arguments))
        if is_new:
            self._start(fact, read, self.aws, *arguments)
        return fact

    def ask_and_wait(self, about: str, read: Callable[..., T], *arguments: Hashable) -> T:
        """Like `ask(...).get()`, but reads on the caller's thread. For the workers of a sweep."""
        fact: Fact[T]
        fact, is_new = self._claim(about, (read, arguments))
        if is_new:
            fact.settle(read, self.aws, *arguments)
        return fact.get()

    def derive(self, about: str, work: Callable[..., T], *arguments: Hashable) -> Fact[T]:
        """The answer to `work(account, *arguments)`, for a fact that is made of other facts."""
        fact, is_new = self._claim(about, (work, arguments))
        if is_new:
            spawn(fact.settle, work, self, *arguments)
        return fact

    def refresh(self, older_than: float = 0) -> None:
        """Begin a new frame: move `now`, and forget every failure and every fact past this age.

        Calling this for each frame is what keeps memory bounded. Whoever holds a forgotten fact
        keeps its answer, and the next to ask starts a new read.
        """
        with self._lock:
            self.now = time.time()
            for key, fact in list(self._facts.items()):
                if fact.has_failed or fact.asked_at <= self.now - older_than:
                    del self._facts[key]

    def _claim(self, about: str, key: Hashable) -> tuple[Fact[Any], bool]:
        """The fact under this key, and whether it is new. The caller must settle a new one."""
        with self._lock:
            if known := self._facts.get(key):
                return known, False
            self._facts[key] = Fact(about)
            return self._facts[key], True

    def _start(self, fact: Fact[T], read: Callable[..., T], *arguments: object) -> None:
        with answer_within(self._patience):
            spawn(fact.settle, read, *arguments)
