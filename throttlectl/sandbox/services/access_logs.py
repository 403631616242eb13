"""Access logs, written in the stage's own format. moto takes no regular expression as a filter."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend

_MOST_EVENTS = 10_000
_VARIABLE = re.compile(r"\$context\.(\w+(?:\.\w+)*)")


@dataclass(frozen=True)
class RepeatedLine:
    """One line, logged `times` times at even intervals."""

    line: str
    times: int
    start: float
    seconds: float

    def events(self, start: float, end: float) -> Iterator[tuple[int, str]]:
        gap = self.seconds / self.times
        for index in range(max(0, int((start - self.start) / gap)), self.times):
            at = self.start + (index + 0.5) * gap
            if at > end:
                return
            if at >= start:
                yield int(at * 1000), self.line


@dataclass
class LogGroup:
    runs: list[RepeatedLine] = field(default_factory=list)
    sources: list[Callable[[], Iterable[RepeatedLine]]] = field(default_factory=list)
    """Each gives the lines of some simulated traffic, which are worked out afresh on every read."""


class LogGroups(dict[str, LogGroup]):
    """A region's log groups, by name."""


def log_line(format_: str, context: Mapping[str, object]) -> str:
    """`context` is by variable, such as "error.responseType". AWS logs the rest as "-"."""
    return _VARIABLE.sub(lambda variable: str(context.get(variable[1], "-")), format_)


@mend("logs", "FilterLogEvents")
def filter_log_events(call: Call, region: Region) -> Json:
    params = call.params
    if (group := region.state(LogGroups).get(params["logGroupName"])) is None:
        raise AwsError("ResourceNotFoundException", "The specified log group does not exist.")
    pattern = params.get("filterPattern", "%%")
    if not re.fullmatch(r"%[\w:#=@/;,^$?\[\]{}|\\*+.-]*%", pattern):
        raise AwsError("InvalidParameterException", "The sandbox filters only by %regex%.")
    span = params.get("startTime", 0) / 1000, params.get("endTime", region.now() * 1000) / 1000
    runs = list(group.runs)
    for source in group.sources:
        runs += source()
    matching = (run for run in runs if run.times and re.search(pattern[1:-1], run.line))
    in_time_order = heapq.merge(*(run.events(*span) for run in matching))
    skip = int(params.get("nextToken", 0))
    size = min(params.get("limit", _MOST_EVENTS), _MOST_EVENTS)
    # One event more than the page holds tells whether there is a next page.
    found = list(islice(in_time_order, skip, skip + size + 1))
    reply: Json = {"events": [{"timestamp": at, "message": line} for at, line in found[:size]]}
    if len(found) > size:
        reply["nextToken"] = str(skip + size)
    return reply
