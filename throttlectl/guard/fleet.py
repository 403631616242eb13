"""One environment's view of the shedder's shared items: cached reads and sampled writes.

Lambda freezes an environment between requests, so every call happens inside one.

One item takes 3,000 reads and 1,000 writes a second. With 10,000 busy environments:

- Reads: one per environment every 5 s on average, so 2,000 a second. One that meets an
  overload that its cached state does not answer reads early, which lasts until the state does.
- Writes: the fleet has one reporting slot every 0.1 s. An environment that finds it taken waits
  longer before it tries again, up to 30 s on average, so there are about 350 a second.
"""

from collections.abc import Callable
from random import Random

from .control import LatencyReport, advance
from .rows import Item, RowError, shed
from .table import GuardTable, TableError

SOONEST_READ_SECONDS = 1.0
SLOT_SECONDS = 0.1
MIN_WAIT_SECONDS = 0.25
MAX_WAIT_SECONDS = 30.0
WAIT_FACTOR = 4

_REPORT_TAKES_SECONDS = 1.0
_IDLE_SLOTS = 3
_MAX_CLOCK_SKEW_SECONDS = 5
_SLOT_IS_FREE = (
    "attribute_not_exists(#sampledAt) OR #sampledAt <= :slotAgo OR #sampledAt > :farAhead"
)


class Fleet:
    def __init__(
        self, table: GuardTable, name: str, random: Random, on_error: Callable[[Exception], None]
    ) -> None:
        self.policy = shed.ShedPolicy()
        self.state = shed.ShedState()
        self._table = table
        self._name = name
        self._policy_key = shed.policy_key(name)
        self._state_key = shed.state_key(name)
        self._random = random
        self._on_error = on_error
        self._read_at = self._read_due = self._report_due = float("-inf")
        self._wait = MIN_WAIT_SECONDS
        self._read_failed = False
        self._is_newcomer = True

    def take_turn_to_read(self, now: float) -> bool:
        """Whether to read now. Requests that come while that read is on its way get no turn."""
        # A thread may have read the clock just before the one that read the table did.
        if self._read_at - 1 <= now < self._read_due:
            return False
        self._is_newcomer = abs(now - self._read_at) > MAX_WAIT_SECONDS
        self._read_at, self._read_due = now, now + self._random.uniform(*shed.REFRESH_SECONDS)
        return True

    def refresh(self, now: float) -> None:
        """Read the policy and the state. A failure keeps the cached ones."""
        try:
            items = self._table.read(self._policy_key, self._state_key)
            self._adopt_policy(items.get(self._policy_key))
            self.state = shed.parse_state(items.get(self._state_key, {}))
        except (TableError, RowError) as error:
            self._on_error(error)
            self._read_failed = True
            return
        self._read_failed = False
        if self._is_newcomer and now - self.state.sampled_at < 1:
            # Others are reporting already, and a surge of newcomers must not all write at once.
            self._wait = MAX_WAIT_SECONDS
            self._report_due = now + self._random.uniform(0, MAX_WAIT_SECONDS)
        elif now - self.state.sampled_at > _IDLE_SLOTS * SLOT_SECONDS:
            # The fleet backed off in a surge, and now has too few calls to fill the slots.
            self._wait, self._report_due = MIN_WAIT_SECONDS, now

    def read_soon(self) -> None:
        """A call has contradicted the cached state, so the fleet has probably moved on."""
        if not self._read_failed and self.policy.mode != "off":
            self._read_due = min(self._read_due, self._read_at + SOONEST_READ_SECONDS)

    def take_turn_to_report(self, now: float) -> bool:
        """Whether to report now. Calls that end while that report is on its way get no turn."""
        if self.policy.mode == "off" or now < self._report_due:
            return False
        self._report_due = now + _REPORT_TAKES_SECONDS
        return True

    def report(self, report: LatencyReport, tiers_ms: shed.Tiers, now: float) -> None:
        """Try to fold a report into the shared state, and choose when to try next."""
        try:
            won = self._publish(report, tiers_ms, now)
        except (TableError, RowError) as error:
            self._on_error(error)
            self._wait = MAX_WAIT_SECONDS
        else:
            wait = self._wait / WAIT_FACTOR if won else self._wait * WAIT_FACTOR
            self._wait = min(MAX_WAIT_SECONDS, max(MIN_WAIT_SECONDS, wait))
        self._report_due = now + self._wait * self._random.uniform(0.5, 1.5)

    def _publish(self, report: LatencyReport, tiers_ms: shed.Tiers, now: float) -> bool:
        # Win or lose, this write returns the current state, which saves a consistent read.
        won, item = self._table.update(
            self._state_key,
            "SET #sampledAt = :now",
            _SLOT_IS_FREE,
            {"now": now, "slotAgo": now - SLOT_SECONDS, "farAhead": now + _MAX_CLOCK_SKEW_SECONDS},
        )
        self.state = shed.parse_state(item)
        if not won:
            return False
        state = advance(self.state, report, tiers_ms, now)
        if not self._table.replace(state.to_item(self._name), shed.REVISION, self.state.revision):
            return False
        self.state = state
        return True

    def _adopt_policy(self, item: Item | None) -> None:
        try:
            self.policy = shed.parse_policy(item) if item else shed.ShedPolicy()
        except RowError as error:
            # The unreadable policy may say "off", so refuse nobody on a guess.
            self.policy = shed.ShedPolicy(mode="observe")
            self._on_error(error)
