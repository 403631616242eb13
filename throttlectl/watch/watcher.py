"""Builds frame after frame.

What goes stale at once is read for every frame: the pool, and the series and reservations of the
rows. The rest keeps its own pace. The search scans other functions on a budget, and the open
changes and backlogs are read in the background, with a rest between reads.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from throttlectl.account import series
from throttlectl.account.activity import MetricGroup, read_activity
from throttlectl.account.background import Background
from throttlectl.account.backlogs import account_backlogs
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview, aws_clock
from throttlectl.account.readings import THROTTLES, Window
from throttlectl.account.search import DEFAULT_MOST, OF_THE_ACCOUNT, FunctionSearch, Marks
from throttlectl.aws.metrics import DOLLARS_PER_METRIC
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.changes.reconcile import open_changes
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn
from throttlectl.findings.marks import marks_of
from throttlectl.watch.backlog_watch import BacklogWatch
from throttlectl.watch.frame import Frame

DEFAULT_ROWS = DEFAULT_MOST
DEFAULT_INTERVAL = 10

# How long a frame waits for a slow read, which a later frame can show instead.
_PATIENCE_SECONDS = 1.0


@dataclass(frozen=True)
class Watch:
    """What the user asked to see."""

    named: Sequence[str] = ()
    stages: Mapping[str, MetricGroup] = field(default_factory=dict)
    minutes: int = series.NOW_MINUTES
    rows: int = DEFAULT_ROWS
    interval: float | None = None
    """Seconds between refreshes. None for a single frame."""


class Watcher:
    def __init__(self, aws: Aws, watch: Watch, clock: Callable[[], float] | None = None) -> None:
        self.clock = clock or aws_clock(aws)
        self._account = Account(aws)
        self._watch = watch
        self._patience = None if watch.interval is None else _PATIENCE_SECONDS
        self._search = FunctionSearch(self._account, watch.named, watch.rows, self._patience)
        self._reading_changes = Background[tuple[list[Change], list[Failure]]]()
        self._backlogs = BacklogWatch(self._account)
        self._stopped: Sequence[str] = ()
        self._changes: list[Change] | None = None
        self._change_problems: list[Failure] = []

    def refresh(self) -> Frame:
        """Whatever can be read. Raises only if neither CloudWatch nor Lambda answers."""
        self._account.refresh()
        window, stages = Window(self.clock(), self._watch.minutes), self._watch.stages
        self._reading_changes.start(window.now, self._read_changes)
        self._backlogs.start(window.now, self._stopped)
        reading_stages = spawn(read_activity, self._account, window, (), (), [*stages.values()])
        overview = self._search.look(window, self._collect_marks)
        self._stopped = overview.stopped
        if self._patience is None:
            # No later frame will look at the streams of the functions just found to be stopped.
            self._backlogs.latest = account_backlogs(self._account, overview.stopped).get()
        of_stages = reading_stages.result()
        if of_stages.error and not overview.metrics_error:
            problems = [of_stages.error, *overview.problems]
            overview = replace(overview, metrics_error=of_stages.error, problems=problems)
        return Frame.of(
            overview,
            self._changes,
            self._change_problems,
            self._backlogs.collect(0),
            named=self._watch.named,
            stages=dict(zip(stages, of_stages.others, strict=True)),
            last_minutes=self._read_last_minutes(overview),
            dollars_per_hour=self._hourly_requests(overview) * DOLLARS_PER_METRIC,
        )

    def start_afresh(self) -> None:
        """Call this after an outage, so that the outage's errors do not outlast it."""
        self._reading_changes.forget()
        self._backlogs.start_afresh()

    def _read_changes(self) -> tuple[list[Change], list[Failure]]:
        # Someone is waiting for the first read. The later ones can give way to a kill.
        with nullcontext() if self._changes is None else sweeping():
            return open_changes(self._account.aws)

    def _collect_marks(self) -> Marks:
        if read := self._reading_changes.collect(self._patience):
            self._changes, self._change_problems = read
        backlogs = self._backlogs.collect(self._patience if self._backlogs.latest is None else 0)
        return replace(marks_of(self._changes or ()), behind=backlogs.behind if backlogs else ())

    def _read_last_minutes(self, overview: Overview) -> series.Points:
        """A long period does not show how old its newest data is, so that takes one more read."""
        window, metric = overview.window, OF_THE_ACCOUNT[THROTTLES]
        if window.period == 60 or overview.metrics_error:
            return {}
        start, end = series.now_start(window.now), series.query_end(window.now)
        found = self._account.series_between([metric], start, end).outcome()
        return {} if isinstance(found, Failure) else found[metric]

    def _hourly_requests(self, overview: Overview) -> float:
        """What this frame asked for, and each scan that is still called for, at their pace."""
        interval = self._watch.interval or DEFAULT_INTERVAL
        each_frame = len(overview.totals.by_metric)
        each_frame += sum(len(function.readings.by_metric) for function in overview.functions)
        each_frame += sum(len(group) for group in self._watch.stages.values())
        if overview.window.period > 60:
            each_frame += 1
        scans = self._search.hourly_scan_requests(overview, interval)
        return each_frame * 3600 / interval + scans + self._backlogs.hourly_requests
