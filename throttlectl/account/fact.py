"""One read from AWS that runs in the background, and its remembered answer."""

from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt
from throttlectl.common.waiting import waiting_for

T = TypeVar("T")


class Fact(Generic[T]):
    def __init__(self, about: str, reading: Future[T]) -> None:
        self._about = about
        self._reading = reading

    def get(self) -> T:
        """Wait for the answer. Raises the Failure that hid it."""
        with waiting_for(self._about):
            return self._reading.result()

    def outcome(self) -> T | Failure:
        """Wait for the answer, or for the reason why there is none."""
        return attempt(self.get)

    def outcome_within(self, seconds: float) -> T | Failure:
        """Like `outcome`, for a caller that can do without. The read itself goes on."""
        if wait([self._reading], max(0, seconds)).not_done:
            return Failure(f"AWS was slow to give {self._about}.")
        return self.outcome()
