"""`tail`'s refreshing and drawing, on a clock read from stdin, so that a day takes minutes."""

import json
import os
import resource
import sys
from pathlib import Path

from rich.console import Console

from throttlectl.aws.pacing import Pacer, Rate
from throttlectl.aws.session import Aws, Target
from throttlectl.cli.views.tail_view import lay_out
from throttlectl.output.live import rich_text
from throttlectl.watch.feed import Feed
from throttlectl.watch.watcher import DEFAULT_INTERVAL, Watch, Watcher


class Unpaced(Pacer):
    def wait_turn(self, operation: str, rates: tuple[Rate, ...]) -> None:
        """The real clock hardly moves here."""


def peak_megabytes() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # Linux's ru_maxrss starts from the parent's size, which would hide any growth.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


def main(rows: int) -> None:
    if not os.environ.get("THROTTLECTL_SANDBOX"):
        sys.exit("This runs only in the sandbox: python -m benchmarks observe")
    aws, now, feed = Aws(Target(), Unpaced()), 0.0, None
    watcher = Watcher(aws, Watch(rows=rows, interval=DEFAULT_INTERVAL), lambda: now)
    console = Console(force_terminal=True)
    for line in sys.stdin:
        now = float(line)
        if feed is None:
            feed = Feed(aws, watcher, watcher.refresh())
        else:
            feed.advance()
        frame = feed.latest.frame
        if problem := feed.latest.failure or next(iter(frame.problems), None):
            raise problem
        with console.capture():
            console.print(rich_text(lay_out(feed.latest, now, 80, 24, DEFAULT_INTERVAL)))
        seen = {"dollars": frame.dollars_per_hour, "ranking": frame.under_pressure}
        print(json.dumps(seen | {"megabytes": peak_megabytes()}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
