"""What `history` shows: the whole log, checked against AWS, in an order that can be undone."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import problems_of, reconcile
from throttlectl.changes.records import Change
from throttlectl.changes.sharing import Publisher, prune
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn


@dataclass(frozen=True)
class Gaps:
    problems: list[Failure]
    closed_problem: Failure | None
    """Why the team's closed changes are missing."""


def read_history(change_log: ChangeLog, recent: int, id_: str | None, with_closed: bool) -> Gaps:
    """Fill the log, and store what that finds out, for the whole team."""
    listing_closed = spawn(attempt, change_log.closed_records) if with_closed else None
    change_log.load(recent, [] if id_ is None else [id_])
    closed = listing_closed.result() if listing_closed else {}
    unreadable = [] if isinstance(closed, Failure) else change_log.take_in_closed(closed)
    reconcile(change_log)
    Publisher(change_log).sync()
    if isinstance(closed, Failure):
        return Gaps(problems_of(change_log), closed)
    attempt(prune, change_log.aws, closed)
    return Gaps(problems_of(change_log) + unreadable, None)


def choose(changes: Sequence[Change], since: float | None, most: int) -> list[Change]:
    """Newest first: all that need attention, and the recent ones among the `most` newest."""
    chosen = []
    for position, change in enumerate(reversed(in_stacking_order(changes))):
        is_recent = since is None or _last_touched(change) >= since
        if change.needs_attention or (is_recent and position < most):
            chosen.append(change)
    return chosen


def _last_touched(change: Change) -> float:
    closing = change.closing_event
    return max(change.at, closing.at) if closing and closing.at else change.at


def in_stacking_order(oldest_first: Sequence[Change]) -> list[Change]:
    """The same, except that a change always comes after any that it lies on top of.

    A command can start before a teammate's and write after it, or run on a clock that is slow.
    """
    under: dict[Change, list[Change]] = {change: [] for change in oldest_first}
    for change in oldest_first:
        for entry in change.entries:
            if entry.covered_by and entry.covered_by.change is not change:
                under[entry.covered_by.change].append(change)
    # A change waits until those under it are placed. A long stack would be too deep to recurse.
    ordered: dict[Change, None] = {}
    started: set[Change] = set()
    waiting = list(reversed(oldest_first))
    while waiting:
        change = waiting[-1]
        if change in started:
            ordered[waiting.pop()] = None
        else:
            started.add(change)
            waiting += [below for below in under[change] if below not in started]
    return list(ordered)
