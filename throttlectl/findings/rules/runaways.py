"""Runaways that throttle nobody, and show only on the bill.

A surge is judged by the last five minutes, in `audit` too. Loops are audited over the look-back.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from throttlectl.account.cap_bounds import cap_bounds
from throttlectl.account.feeds import Feeds, feeds_of
from throttlectl.account.model import Account
from throttlectl.account.readings import INVOCATIONS
from throttlectl.account.runaways import RunawaySearch, find_loops
from throttlectl.account.scan import CHEAP_TO_LIST
from throttlectl.account.series import NOW_MINUTES, is_happening, now_start, query_end
from throttlectl.account.surges import Surge
from throttlectl.aws.metrics import lambda_metric
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn
from throttlectl.common.text import count, listing, span
from throttlectl.findings import remedies
from throttlectl.findings.finding import Finding, Remedy, Severity
from throttlectl.findings.marks import reservations_set
from throttlectl.findings.present import Present
from throttlectl.findings.registry import checks
from throttlectl.findings.remedies.runaways import for_loop, for_surge
from throttlectl.findings.rules.now import about_now

if TYPE_CHECKING:
    # It loads the parser of config files, which would slow `status`.
    from throttlectl.findings.evidence import Evidence

_CRITICAL_DOLLARS_AN_HOUR = 10
# What feeds a function takes several of the calls that a kill needs too.
_MOST_EXPLAINED = 3


@about_now
def runaways_now(present: Present) -> Iterator[Finding]:
    account, overview = present.account, present.overview
    found, now = overview.runaways, overview.window.now
    surges = list(_surges(account, found.surges, present.changes, now))
    loops = {name: drops for name, drops in found.loops.items() if name not in overview.stopped}
    for loop in _loops(account, loops, f"{NOW_MINUTES} minutes"):
        # A loop that also surges can be dated and sized, so it takes the surge's remedies.
        surge = found.surge_of(loop.subject)
        sized = next((each for each in surges if each.subject == loop.subject), None)
        if surge and sized:
            evidence = loop.evidence + _start_words(surge, now)
            yield replace(loop, evidence=evidence, remedies=sized.remedies)
        else:
            yield loop
    yield from surges


@checks("recursive-loop")
def recursive_loop(evidence: "Evidence") -> Iterator[Finding]:
    loops = find_loops(evidence.account, evidence.since, evidence.now)
    if None in loops and len(evidence.functions) <= CHEAP_TO_LIST:
        loops = find_loops(evidence.account, evidence.since, evidence.now, evidence.functions)
    yield from _loops(evidence.account, loops, span(evidence.thresholds.look_back))


@checks("function-surging")
def function_surging(evidence: "Evidence") -> Iterator[Finding]:
    account, now = evidence.account, evidence.now
    calls = lambda_metric(INVOCATIONS, "Sum")
    of_account = account.series_between([calls], now_start(now), query_end(now)).get()[calls]
    if not is_happening(of_account, now):
        return
    surges = RunawaySearch(account).surges_now(now)
    if isinstance(surges, Failure):
        raise surges
    if surges:
        yield from _surges(account, surges, evidence.changes, now)


def _loops(account: Account, loops: Mapping[str | None, float], lately: str) -> Iterator[Finding]:
    for place, name in enumerate(sorted(loops, key=lambda name: -loops[name])):
        evidence = (
            f"{name or 'A function that CloudWatch does not list yet'} is in a loop: Lambda "
            f"dropped {count(round(loops[name]), 'call')} to break it in the last {lately}."
        )
        if name is None:
            fixes = [Remedy.of(account.aws, "This finds it.", "tail")]
        else:
            fixes = for_loop(account.aws, name)
            if place < _MOST_EXPLAINED:
                evidence += f" {_feed_words(feeds_of(account, name))}"
        yield Finding("recursive-loop", "critical", name or "account", evidence, fixes, loops[name])


def _surges(
    account: Account, surges: Sequence[Surge], changes: Sequence[Change], now: float
) -> Iterator[Finding]:
    aws, caps_set = account.aws, reservations_set(changes)
    for place, surge in enumerate(each for each in surges if each.reserved != 0):
        name, evidence = surge.name, _surge_words(surge, now)
        severity: Severity = "warning"
        if surge.dollars_an_hour >= _CRITICAL_DOLLARS_AN_HOUR:
            severity = "critical"
        fixes = for_loop(aws, name)
        cause = caps_set.get(name)
        if cause and surge.reserved and remedies.is_brake(cause, surge.reserved):
            severity = "info"
            evidence += f" Change {cause.change.id} has capped it at {surge.reserved:,}."
        elif place < _MOST_EXPLAINED:
            reading_bounds = spawn(cap_bounds, account, name, now)
            feeds, pool = feeds_of(account, name), account.pool().outcome()
            evidence += f" {_feed_words(feeds)}"
            known_pool = None if isinstance(pool, Failure) else pool
            fixes = for_surge(aws, surge, reading_bounds.result(), known_pool, feeds)
        times = surge.times_usual and round(surge.times_usual, 1)
        yield Finding("function-surging", severity, name, evidence, fixes, times)


def _surge_words(surge: Surge, now: float) -> str:
    text = f"{surge.name} is called {surge.calls_a_minute:,.0f} times a minute, "
    if surge.times_usual:
        text += f"{surge.times_usual:,.0f} times its usual high, "
    else:
        text += "after none on earlier days, "
    text += f"for about ${surge.dollars_an_hour:,.2f} an hour."
    return text + _start_words(surge, now)


def _start_words(surge: Surge, now: float) -> str:
    """A sentence to append, with its leading space. Empty if the start is unknown."""
    if surge.began_at is None:
        return ""
    text = f" It began {span((now - surge.began_at) // 60 * 60)} ago"
    if surge.follows_a_deploy:
        return f"{text}, just after the function was modified."
    if surge.modified_at and surge.modified_at < surge.began_at:
        return f"{text}, with no deploy just before."
    return f"{text}."


def _feed_words(feeds: Feeds) -> str:
    if feeds.names:
        return f"It is fed by {listing(feeds.names, 3)}."
    if feeds.is_whole:
        return "No trigger or service feeds it, so something calls it with an IAM role."
    return "What feeds it could not be read."
