"""Builds frames, at a cost that does not grow with the fleet.

Each refresh reads the account's own series and the rows' in one call. Other functions are
scanned only while the rows leave some of the account's throttles, drops or concurrency
unexplained. Reservations are read for the rows alone.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from throttlectl.account import series
from throttlectl.account.readings import CONCURRENCY, DROPPED, THROTTLES, Window
from throttlectl.account.scan import CHEAP_TO_LIST, Scan
from throttlectl.aws import functions
from throttlectl.aws.functions import Pool
from throttlectl.aws.metrics import DOLLARS_PER_METRIC
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.changes.reconcile import open_changes
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.findings.marks import changed_functions, killed_functions
from throttlectl.watch.background import Background
from throttlectl.watch.frame import Frame, Row, StageRow
from throttlectl.watch.reading import ACCOUNT, Group, read_data_age, read_rows
from throttlectl.watch.reservations import Reservations
from throttlectl.watch.scanner import Scanner
from throttlectl.watch.selection import choose_rows

DEFAULT_ROWS = 20
DEFAULT_INTERVAL = 10

# Metrics an hour, of which 100,000 cost $1. The default rows take 37,000 more.
_BUDGETS = {THROTTLES: 25_000, DROPPED: 10_000, CONCURRENCY: 6_000}
_RANKING_BUDGET = 60_000
_PATIENCE_SECONDS = 1.0


@dataclass(frozen=True)
class Watch:
    """What the user asked to see."""

    named: Sequence[str] = ()
    stages: Mapping[str, Group] = field(default_factory=dict)
    minutes: int = series.NOW_MINUTES
    rows: int = DEFAULT_ROWS
    interval: float | None = None
    """Seconds between refreshes; None for a single frame."""


def aws_clock(aws: Aws) -> Callable[[], float]:
    """The time by AWS's clock. By a fast one, the newest minutes would seem to have no data."""
    for service in ("cloudwatch", "lambda"):
        spawn(aws.client, service)  # made while STS answers
    error = aws.identity.clock_error if aws.identity else 0
    return lambda: time.time() + error


class Watcher:
    def __init__(self, aws: Aws, watch: Watch, clock: Callable[[], float] | None = None) -> None:
        self._aws, self._watch, self.clock = aws, watch, clock or aws_clock(aws)
        self._names = list(watch.named)
        self._pool: Pool | None = None
        self._is_first = True
        self._scanners = [
            Scanner(aws, metric, budget)
            for metric, budget in _BUDGETS.items()
            if metric == CONCURRENCY or not watch.named
        ]
        self._reading_changes = Background[tuple[list[Change], list[Failure]]]()
        self._changes: list[Change] | None = None
        self._change_problems: list[Failure] = []
        self._tracking_down = Background[dict[str, Scan] | Failure]()
        self._reservations = Reservations(aws)

    def refresh(self) -> Frame:
        """Whatever can be read. Raises only if neither CloudWatch nor Lambda answers."""
        window = Window(self.clock(), self._watch.minutes)
        self._reading_changes.start(window.now, self._read_changes)
        reading_pool = spawn(attempt, functions.get_pool, self._aws)
        sweeping_small = spawn(lambda: self._sweep_if_small(reading_pool.result(), window.now))
        frame = self._read(window)
        pool = reading_pool.result()
        if isinstance(pool, Failure) and frame.metrics_error:
            raise frame.metrics_error
        self._pool = self._pool if isinstance(pool, Failure) else pool
        frame = replace(frame, pool=self._pool)

        scans = self._scan(frame)
        problems = [pool, sweeping_small.result()]
        if read := self._reading_changes.collect(self._patience):
            self._changes, self._change_problems = read
        frame = self._choose(frame, scans)
        late = self._track_down(frame, scans)
        if late and not isinstance(late, Failure):
            frame = self._choose(frame, late)
        self._is_first = self._is_first and frame.metrics_error is not None
        return self._finish(frame, [*problems, late])

    def start_afresh(self) -> None:
        """After an outage, whose errors must not outlast it."""
        self._reading_changes.forget()

    @property
    def _patience(self) -> float | None:
        return None if self._watch.interval is None else _PATIENCE_SECONDS

    def _read_changes(self) -> tuple[list[Change], list[Failure]]:
        with nullcontext() if self._changes is None else sweeping():
            return open_changes(self._aws)

    def _sweep_if_small(self, pool: Pool | Failure, now: float) -> Failure | None:
        return None if self._watch.named else self._reservations.sweep_if_small(pool, now)

    def _read(self, window: Window) -> Frame:
        stages = self._watch.stages
        groups = [ACCOUNT, *stages.values()]
        reading = read_rows(self._aws, window, self._names, self._reservations.read, groups)
        account, *of_stages = reading.others
        return Frame(
            window,
            self._pool,
            account,
            reading.rows,
            self._watch.named,
            stages=[StageRow(*pair) for pair in zip(stages, of_stages, strict=True)],
            data_age=read_data_age(self._aws, account, reading.rows),
            metrics_error=reading.error,
        )

    def _scan(self, frame: Frame) -> dict[str, Scan]:
        if frame.metrics_error:
            return {}
        due = [s for s in self._wanted_scanners(frame) if s.is_due(frame.window.now)]
        running = {scanner.metric: spawn(scanner.scan_listed, frame.window) for scanner in due}
        return {metric: future.result() for metric, future in running.items()}

    def _wanted_scanners(self, frame: Frame) -> list[Scanner]:
        # Without the account's own series there is nothing to go by, so look anyway.
        blind = not frame.account[THROTTLES]
        wanted = []
        for scanner in self._scanners:
            metric = scanner.metric
            if metric == CONCURRENCY:
                pressed = frame.under_pressure
                scanner.metrics_per_hour = _RANKING_BUDGET if pressed else _BUDGETS[metric]
            looks_back = self._is_first and any(frame.account[metric].values())
            if blind or looks_back or scanner.unexplained(frame.account, frame.watched):
                wanted.append(scanner)
            elif not self._is_first:
                scanner.problem = None
        return wanted

    def _choose(self, frame: Frame, scans: Mapping[str, Scan]) -> Frame:
        changes = self._changes or []
        self._names = choose_rows(
            frame.watched,
            scans,
            named=self._watch.named,
            marked=list(dict.fromkeys([*self._stopped(frame), *changed_functions(changes)])),
            # A failed read must not lose the rows: finding them again takes a scan.
            idle=[*(self._names if frame.metrics_error else ()), *self._reservations.swept],
            most=self._watch.rows,
        )
        kept = [row for row in frame.watched if row.name in self._names]
        new = sorted(set(self._names) - {row.name for row in kept})
        added = read_rows(
            self._aws, frame.window, new, self._reservations.read, known_error=frame.metrics_error
        )
        return replace(frame, watched=kept + added.rows, metrics_error=added.error)

    def _stopped(self, frame: Frame) -> list[str]:
        """Of what is known about a function, its row is the newest."""
        known = dict.fromkeys(killed_functions(self._changes or []), True)
        known |= {name: True for name, value in self._reservations.swept.items() if value == 0}
        known |= {row.name: row.stopped for row in frame.watched if not row.error}
        return [name for name, stopped in known.items() if stopped]

    def _track_down(
        self, frame: Frame, scans: Mapping[str, Scan]
    ) -> dict[str, Scan] | Failure | None:
        """CloudWatch lists a new function's metrics late, so ask Lambda which functions exist."""
        lost = [
            scanner
            for scanner in self._scanners
            if scanner.metric in scans
            and scanner.elsewhere(frame.account, frame.watched).unaccounted
        ]
        cheap = self._pool is not None and self._pool.function_count <= CHEAP_TO_LIST

        def search() -> dict[str, Scan]:
            with nullcontext() if cheap else sweeping():
                names = [function.name for function in functions.list_functions(self._aws)]
            return {scanner.metric: scanner.scan_unlisted(names, frame.window) for scanner in lost}

        if lost and (cheap or self._watch.interval is not None):
            self._tracking_down.start(frame.window.now, lambda: attempt(search))
        return self._tracking_down.collect(self._patience if cheap else 0)

    def _finish(self, frame: Frame, maybe_problems: Sequence[object]) -> Frame:
        changed = changed_functions(self._changes or [])
        rows = [replace(row, changed=row.name in changed) for row in frame.watched]
        rows.sort(key=lambda row: row.name)
        rows.sort(key=Row.severity, reverse=True)
        problems = [
            frame.metrics_error,
            *maybe_problems,
            *(scanner.problem for scanner in self._scanners),
            *self._change_problems,
            *(row.error for row in rows),
        ]
        return replace(
            frame,
            watched=rows,
            elsewhere={s.metric: s.elsewhere(frame.account, rows) for s in self._scanners},
            changes=None if self._change_problems and not self._changes else self._changes,
            stopped=self._stopped(frame),
            dollars_per_hour=self._hourly_requests(frame) * DOLLARS_PER_METRIC,
            problems=list({str(p): p for p in problems if isinstance(p, Failure)}.values()),
        )

    def _hourly_requests(self, frame: Frame) -> float:
        """What this refresh asked for, and each scan that is still called for, at their pace."""
        interval = self._watch.interval or DEFAULT_INTERVAL
        read = [frame.account, *(row.readings for row in frame.watched)]
        read += [stage.readings for stage in frame.stages]
        each_refresh = sum(len(each.by_metric) for each in read) + (frame.window.period > 60)
        scanning = sum(s.hourly_requests(interval) for s in self._wanted_scanners(frame))
        return each_refresh * 3600 / interval + scanning
