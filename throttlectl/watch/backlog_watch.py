"""The backlogs of a long command: read in the background, and less often the more they cost."""

from collections.abc import Collection
from contextlib import nullcontext

from throttlectl.account.background import Background
from throttlectl.account.backlogs import SWEEP_SECONDS, Backlogs, account_backlogs
from throttlectl.account.model import Account
from throttlectl.aws.pacing import sweeping

_METRICS_AN_HOUR = 12_000


class BacklogWatch:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._reading = Background[Backlogs]()
        self._started_at = float("-inf")
        self._stopped: frozenset[str] = frozenset()
        self.latest: Backlogs | None = None
        """None until the first read has ended."""

    @property
    def hourly_requests(self) -> float:
        return self.latest.metrics_read * 3600 / self._pause if self.latest else 0

    def start(self, now: float, stopped: Collection[str]) -> None:
        """A stopped function's stream looks calm, so news of one calls for a new read."""
        if now - self._started_at < self._pause and self._stopped.issuperset(stopped):
            return
        if self._reading.start(now, lambda: self._read(stopped)):
            self._started_at, self._stopped = now, frozenset(stopped)

    def collect(self, patience: float | None) -> Backlogs | None:
        self.latest = self._reading.collect(patience) or self.latest
        return self.latest

    def start_afresh(self) -> None:
        self._reading.forget()
        if self.latest and self.latest.unread:
            self._started_at = float("-inf")

    @property
    def _pause(self) -> float:
        billed = self.latest.metrics_read if self.latest else 0
        return max(SWEEP_SECONDS, billed * 3600 / _METRICS_AN_HOUR)

    def _read(self, stopped: Collection[str]) -> Backlogs:
        # Someone is waiting for the first read. The later ones can give way to a kill.
        with nullcontext() if self.latest is None else sweeping():
            return account_backlogs(self._account, stopped).get()
