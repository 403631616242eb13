"""Which functions get a row. Each costs five metrics a refresh, so their number is bounded."""

from collections.abc import Iterable, Mapping, Sequence

from throttlectl.account.readings import CONCURRENCY, DROPPED, THROTTLES
from throttlectl.account.scan import Scan
from throttlectl.watch.frame import Row

_SURE_PLACES = 3


def choose_rows(
    rows: Sequence[Row],
    scans: Mapping[str, Scan],
    *,
    named: Sequence[str],
    marked: Sequence[str],
    idle: Iterable[str],
    most: int,
) -> list[str]:
    """From the present rows and what `scans` have just found.

    The top consumers and the `marked` (stopped, or with an open change) have places of their
    own, so that hundreds of victims cannot crowd out the culprit.
    """

    def ranked(metric: str) -> tuple[list[str], list[str]]:
        """Those that have it now, and those that had it earlier."""
        found = scans.get(metric)
        ranks = {
            name: (found.recent.get(name, 0), found.earlier.get(name, 0))
            for name in (found.ranked() if found else ())
            if found
        }
        ranks |= {row.name: row.readings.rank(metric) for row in rows}
        order = sorted(ranks, key=lambda name: ranks[name], reverse=True)
        return [n for n in order if ranks[n][0]], [n for n in order if ranks[n][1]]

    busy, was_busy = ranked(CONCURRENCY)
    if named:
        return list(dict.fromkeys([*named, *busy[: 2 * _SURE_PLACES]]))
    throttling, throttled = ranked(THROTTLES)
    dropping, dropped = ranked(DROPPED)
    by_priority = [
        *throttling[:1],
        *busy[: 2 * _SURE_PLACES],
        *marked[: max(1, most // 4)],
        *dropping[:_SURE_PLACES],
        *throttling,
        *dropping,
        *marked,
        *throttled,
        *dropped,
        *busy,
        *was_busy,
        *idle,
    ]
    return list(dict.fromkeys(by_priority))[:most]
