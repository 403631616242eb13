"""Remedies for a function that runs far more than it should, while nobody is throttled."""

from throttlectl.account.cap_bounds import CapBounds
from throttlectl.account.feeds import Feeds
from throttlectl.account.surges import Surge
from throttlectl.aws.functions import Pool
from throttlectl.aws.session import Aws
from throttlectl.findings.finding import Remedy
from throttlectl.findings.remedies.numbers import MARGIN, round_up
from throttlectl.findings.remedies.pool import below_usual, pace_queues

_SMALLEST_CAP = 5


def for_surge(
    aws: Aws, surge: Surge, bounds: CapBounds, pool: Pool | None, feeds: Feeds
) -> list[Remedy]:
    """A cap above its usual peak lets ordinary work through. But it fails callers that wait."""
    name = surge.name
    if feeds.has_waiting_callers or not feeds.is_whole:
        return [Remedy.of(aws, "See who is calling it.", "why", function=name)]
    cap = max(_SMALLEST_CAP, bounds.least, round_up(MARGIN * (bounds.usual_peak or 0)))
    brake = None
    if pool and cap < min(surge.running or 0, surge.reserved or pool.limit):
        if surge.reserved or cap <= pool.reservable:
            purpose = f"If that work is not wanted, cap {name}.{below_usual(cap, bounds)}"
            brake = Remedy.of(aws, purpose, "concurrency set", name, cap)
        else:
            brake = pace_queues(aws, name, cap, bounds)
    return [*([brake] if brake else []), *for_loop(aws, name)]


def for_loop(aws: Aws, name: str) -> list[Remedy]:
    return [
        Remedy.of(aws, f"See what feeds {name}.", "concurrency show", name),
        Remedy.of(aws, f"If {name} feeds itself, stop it until that is fixed.", "kill", name),
    ]
