"""Errors that no layer accounts for. They are never an all-clear."""

from throttlectl.account import series
from throttlectl.account.activity import FunctionActivity
from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.account.readings import ERRORS, INVOCATIONS
from throttlectl.aws.access_logs import Refusal
from throttlectl.aws.metrics import Metric, Series, lambda_metric
from throttlectl.common.errors import Failure
from throttlectl.common.text import percent
from throttlectl.findings import remedies
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.layer import LATELY, Hint, Layer, NextStep, State, unreadable
from throttlectl.findings.why.route import NOTABLE_SHARE, TRACE_SHARE, Route

_REFUSED = (Refusal.THROTTLED, Refusal.QUOTA, Refusal.WAF, Refusal.HANDLER)
_MANY_CLIENT_ERRORS = 0.25
"""Scanners' 401s and 404s can make up less than this of a healthy API's replies."""


def unexplained_errors(route: Route) -> list[Layer]:
    """For a path on which no cause was found. Empty if it has no errors to speak of."""
    traffic = route.traffic
    if isinstance(traffic, Failure) or not traffic.total:
        return []
    whose = "its" if traffic.is_own else "the stage's"
    server = min(1, (route.failed or 0) / traffic.total)
    client = min(1, (series.recent_total(traffic.client_errors, traffic.now) or 0) / traffic.total)
    log = route.log
    if log and sum(log.share([kind], None, None) for kind in _REFUSED) >= client / 2:
        client = 0  # The log puts them down to a limit, on another method or another key.
    if server >= NOTABLE_SHARE:
        look = "The backend may be failing or timing out: read its logs, and watch the stage."
        step = remedies.watch_stage(route.aws, route.view.stage, look)
        return [_unknown(f"{percent(server)} of {whose} replies were 5XX", step)]
    # A log shows whether they are 429s. If they are, a layer has said so.
    if client >= _MANY_CLIENT_ERRORS and not (log and log.traffic):
        return [_unknown(f"{percent(client)} of {whose} replies were 4XX", route.how_to_settle)]
    for share, least, kind in ((server, TRACE_SHARE, "5XX"), (client, NOTABLE_SHARE, "4XX")):
        if share >= least:
            text = f"No limit explains the {percent(share)} of {whose} replies that were {kind}."
            return [Layer("errors", State.OK, text, "unexplained", doubt=Hint(text))]
    return []


def read_function_errors(account: Account, name: str, now: float) -> Fact[dict[Metric, Series]]:
    errors = lambda_metric(ERRORS, "Sum", name)
    return account.series_between([errors], series.now_start(now), series.query_end(now))


def unexplained_failures(account: Account, function: FunctionActivity, now: float) -> list[Layer]:
    """For a function that nothing throttles. Empty unless many of its calls fail."""
    name, calls = function.name, function.readings.total(INVOCATIONS)
    if not calls:
        return []
    found = read_function_errors(account, name, now).outcome()
    if isinstance(found, Failure):
        return [unreadable("errors", f"{name}'s errors", found)]
    [errors] = found.values()
    share = min(1, (series.recent_total(errors, now) or 0) / calls)
    if share < NOTABLE_SHARE:
        return []
    look = Remedy.of(account.aws, "Its own logs say why they fail. Watch it.", "tail", name)
    return [_unknown(f"{percent(share)} of {name}'s calls failed", look)]


def _unknown(errors: str, step: NextStep) -> Layer:
    message = f"{errors} {LATELY}, and no limit on this path explains them."
    return Layer("errors", State.UNKNOWN, message, "unexplained", remedies=[step])
