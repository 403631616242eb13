"""One look at an account: what `tail` draws and `status` sums up. Nothing here calls AWS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from throttlectl.account import series
from throttlectl.account.activity import FunctionActivity
from throttlectl.account.backlogs import Backlogs
from throttlectl.account.lag import FunctionLag
from throttlectl.account.overview import Overview
from throttlectl.account.readings import THROTTLES, Readings
from throttlectl.account.unread import by_cause
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure
from throttlectl.findings.marks import marks_of


@dataclass(frozen=True)
class Frame(Overview):
    named: Sequence[str] = ()
    """The functions that the user asked for, if any."""
    stages: Mapping[str, Readings] = field(default_factory=dict)
    """By name. Each has the series "requests", "4xx" and "5xx"."""
    changes: Sequence[Change] | None = None
    """The open ones, oldest first. None until they have been read."""
    last_minutes: series.Points = field(default_factory=dict)
    """The account's throttles by the minute, if the window's periods are longer than that."""
    backlogs: Backlogs | None = None
    """None until they have been read."""
    dollars_per_hour: float = 0

    @classmethod
    def of(
        cls,
        overview: Overview,
        changes: Sequence[Change] | None,
        problems: Sequence[Failure],
        backlogs: Backlogs | None,
        **more: Any,
    ) -> Self:
        """`problems` are from reading what the frame adds. Any of them may have hidden a change."""
        shared = {name: getattr(overview, name) for name in Overview.__dataclass_fields__}
        # Without any metrics, that one failure says it all.
        unread = by_cause(backlogs.unread) if backlogs and not overview.metrics_error else []
        distinct = {str(problem): problem for problem in (*overview.problems, *problems, *unread)}
        shared["problems"] = list(distinct.values())
        known_changes = None if problems and not changes else changes
        return cls(**shared, changes=known_changes, backlogs=backlogs, **more)

    def lag_of(self, name: str) -> FunctionLag | None:
        """None if nothing is known to have waited long."""
        return self.backlogs.of(name) if self.backlogs else None

    @property
    def rows(self) -> list[FunctionActivity]:
        """Worst first. Beside named functions, the pool's top users are followed but get no row."""
        return [each for each in self.functions if each.name in self.named or not self.named]

    @cached_property
    def changed(self) -> frozenset[str]:
        """The functions that an open change touches."""
        return frozenset(marks_of(self.changes or ()).changed)

    @property
    def data_age(self) -> float | None:
        """Seconds since the newest minute with any data began."""
        all_points = [self.last_minutes, *self.totals.by_metric.values()]
        all_points += [function.readings[THROTTLES] for function in self.functions]
        return series.data_age(all_points, self.window.now)
