"""Which functions a search follows. Each costs five metrics a look, so their number is bounded."""

from collections.abc import Iterable, Mapping, Sequence

from throttlectl.account.activity import FunctionActivity
from throttlectl.account.readings import CONCURRENCY, DROPPED, THROTTLES
from throttlectl.account.scan import Scan

_SURE_PLACES = 3


def choose_functions(
    followed: Sequence[FunctionActivity],
    scans: Mapping[str, Scan],
    *,
    named: Sequence[str],
    marked: Sequence[str],
    flagged: Sequence[str],
    idle: Iterable[str],
    most: int,
) -> list[str]:
    """From those followed so far, and what `scans` have just found.

    The top consumers, the `marked` (stopped, or with an open change) and the `flagged` (looping,
    surging or behind) have places of their own, so that hundreds of victims cannot crowd them out.
    """

    def ranked(metric: str) -> tuple[list[str], list[str]]:
        """The functions that show the metric now, and those that showed it earlier."""
        ranks = {}
        if found := scans.get(metric):
            for name in found.ranked():
                ranks[name] = found.recent.get(name, 0), found.earlier.get(name, 0)
        ranks |= {function.name: function.readings.rank(metric) for function in followed}
        order = sorted(ranks, key=lambda name: ranks[name], reverse=True)
        return [n for n in order if ranks[n][0]], [n for n in order if ranks[n][1]]

    busy, was_busy = ranked(CONCURRENCY)
    if named:
        return list(dict.fromkeys([*named, *busy[: 2 * _SURE_PLACES]]))
    throttling, throttled = ranked(THROTTLES)
    dropping, dropped = ranked(DROPPED)
    by_priority = [
        *throttling[:1],
        *flagged[:_SURE_PLACES],
        *busy[: 2 * _SURE_PLACES],
        *marked[: max(1, most // 4)],
        *dropping[:_SURE_PLACES],
        *throttling,
        *dropping,
        *flagged,
        *marked,
        *throttled,
        *dropped,
        *busy,
        *was_busy,
        *idle,
    ]
    return list(dict.fromkeys(by_priority))[:most]
