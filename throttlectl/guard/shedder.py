"""Load shedding: when a dependency slows down, refuse some requests early so the rest succeed."""

from __future__ import annotations

import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random, SystemRandom
from typing import TYPE_CHECKING, Any

from .control import WINDOW_SECONDS, LatencyReport
from .fleet import Fleet
from .measuring import Job, Measurement, is_cancellation, is_timeout
from .reporting import Log, metric_line, problem, write_line
from .rows import shed
from .table import GuardTable, off_the_loop

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

# The wait is random, so that refused clients do not all return in the same second.
_RETRY_AFTER_SECONDS = (5, 15)
# One environment's report must not fill the fleet's whole memory of calls.
_MAX_SAMPLES = 10


@dataclass(frozen=True)
class Admission:
    allowed: bool
    priority: shed.Priority
    share: float
    """The share of this priority's callers being shed, from 0 to 1."""
    would_shed: bool = False
    """True for a refusal, and for what would be one if the shedder were not only observing."""
    retry_after: int | None = None

    def response(self) -> dict[str, Any]:
        """The API Gateway 503 for a refusal."""
        if self.allowed:
            raise ValueError("this request was allowed; call response() only for a refusal")
        detail = f"The service is overloaded. Try again in {self.retry_after} s."
        return problem(503, "Service Unavailable", detail, {"Retry-After": str(self.retry_after)})


class Shedder:
    """Make one per dependency when the module loads. Ask `admit`, then `measure` the call.

    Functions that use the same table and `name` share their state and their policy.
    """

    def __init__(
        self,
        table_name: str,
        name: str = shed.DEFAULT_SHEDDER,
        *,
        tiers_ms: shed.Tiers = shed.DEFAULT_TIERS_MS,
        client: DynamoDBClient | None = None,
        log: Log = write_line,
        clock: Callable[[], float] = time.time,
        random: Random | None = None,
    ) -> None:
        shed.check_tiers(tiers_ms)
        self._name = name
        self._own_tiers_ms = tiers_ms
        self._dimensions = {"Table": table_name, "Shedder": name}
        self._log = log
        self._clock = clock
        # The system's randomness is used, because environments restored from one snapshot would
        # share any seed.
        self._random = random or SystemRandom()
        self._fleet = Fleet(GuardTable(table_name, client), name, self._random, self._count_error)
        self._samples: deque[tuple[float, shed.Call]] = deque(maxlen=_MAX_SAMPLES)
        self._requests = dict.fromkeys(shed.PRIORITIES, 0)
        self._warm = False
        self._lock = threading.Lock()

    def admit(self, caller: str, priority: shed.Priority = "normal") -> Admission:
        """Decide on one request. `caller` is any stable id: a user, a session, an address."""
        _check_request(caller, priority)
        now = self._clock()
        if self._fleet.take_turn_to_read(now):
            self._fleet.refresh(now)
        return self._decide(caller, priority, now)

    async def admit_async(self, caller: str, priority: shed.Priority = "normal") -> Admission:
        """`admit` for a coroutine. When the table must be read, a worker thread does it."""
        _check_request(caller, priority)
        now = self._clock()
        if self._fleet.take_turn_to_read(now):
            await off_the_loop(partial(self._fleet.refresh, now))
        return self._decide(caller, priority, now)

    def measure(self) -> Measurement:
        """Time a dependency call: `with`, `async with` or a decorator. Exceptions pass through."""
        return Measurement(self._clock, self._finish_call)

    def record(self, seconds: float, *, timed_out: bool = False) -> None:
        """Take in one dependency call's latency, for code that cannot use `measure`."""
        if write := self._take_in(seconds, timed_out=timed_out):
            write()

    async def record_async(self, seconds: float, *, timed_out: bool = False) -> None:
        """`record` for a coroutine."""
        if write := self._take_in(seconds, timed_out=timed_out):
            await off_the_loop(write)

    def _decide(self, caller: str, priority: shed.Priority, now: float) -> Admission:
        self._requests[priority] += 1
        policy = self._fleet.policy
        share = shed.shed_share(policy, self._fleet.state, priority, now)
        if not share or self._rank(caller) >= share:
            return Admission(True, priority, share)
        observing = policy.mode == "observe"
        metric = "WouldShed" if observing else "Shed"
        self._log(metric_line([metric], self._dimensions, now, priority=priority, share=share))
        wait = None if observing else self._random.randint(*_RETRY_AFTER_SECONDS)
        return Admission(observing, priority, share, would_shed=True, retry_after=wait)

    def _finish_call(self, seconds: float, error: BaseException | None) -> Job | None:
        slow = seconds * 1000 >= self._tiers_ms[0]
        if error is None:
            return self._take_in(seconds, timed_out=False)
        if is_cancellation(error):
            # A client that hangs up cancels a call too, so a quick one is not taken for a timeout.
            return self._take_in(seconds, timed_out=slow)
        if isinstance(error, Exception) and (slow or is_timeout(error)):
            return self._take_in(seconds, timed_out=is_timeout(error))
        return None  # A quick failure is no sign of health.

    def _take_in(self, seconds: float, *, timed_out: bool) -> Job | None:
        """Keep a call's latency. Returns the write that reports it, if one is due."""
        if not 0 <= seconds < float("inf"):
            raise ValueError(f"seconds must be a finite number, 0 or more; got {seconds!r}")
        now, tiers_ms = self._clock(), self._tiers_ms
        latency_ms = max(seconds * 1000, 2 * tiers_ms[-1]) if timed_out else seconds * 1000
        state = self._fleet.state
        is_news = (state.latency_ms or 0) < tiers_ms[-1] <= latency_ms
        more_can_be_shed = state.level < len(shed.SHEDDABLE)
        if is_news or (timed_out and more_can_be_shed):
            self._fleet.read_soon()
        with self._lock:
            # An environment's first call opens connections, so it proves speed but not slowness.
            is_first_call = not self._warm
            self._warm = True
            if is_first_call and latency_ms >= tiers_ms[0]:
                return None
            self._samples.append((now, shed.Call(round(latency_ms), timed_out)))
            if not self._fleet.take_turn_to_report(now):
                return None
            calls = tuple(call for at, call in self._samples if now - at <= WINDOW_SECONDS)
            requests = tuple(self._requests.values())
            self._samples.clear()
            self._requests = dict.fromkeys(shed.PRIORITIES, 0)
        policy = self._fleet.policy
        forced_share = policy.forced_share if policy.mode == "enforce" else None
        report = LatencyReport(calls, requests, forced_share)
        return partial(self._fleet.report, report, tiers_ms, now)

    @property
    def _tiers_ms(self) -> shed.Tiers:
        return self._fleet.policy.tiers_ms or self._own_tiers_ms

    def _rank(self, caller: str) -> float:
        """The caller's place from 0 to 1, the same in every environment. Low ranks go first."""
        text = f"{self._name}#{caller}".encode(errors="surrogatepass")
        return int.from_bytes(hashlib.blake2b(text, digest_size=6).digest()) / 2**48

    def _count_error(self, error: Exception) -> None:
        self._log(metric_line(["ShedderErrors"], self._dimensions, self._clock(), error=str(error)))


def _check_request(caller: str, priority: shed.Priority) -> None:
    if priority not in shed.PRIORITIES:
        raise ValueError(f"priority must be {', '.join(shed.PRIORITIES)}; got {priority!r}")
    if not isinstance(caller, str) or not caller:
        raise ValueError(f"caller must be a string that is not empty; got {caller!r}")
