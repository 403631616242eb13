"""Every stage's requests and 4XX in the last five minutes, from CloudWatch alone.

API Gateway allows an account few calls a second, so this is how to pick the stages worth reading.
"""

from dataclasses import dataclass

from throttlectl.account import series
from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.metrics import Metric, list_metrics
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws

_NAMESPACE = "AWS/ApiGateway"
_MOST_METHODS_READ = 100
_SUSPECT_SHARE = 0.1
_SUSPECT_RATE = 0.5
# For REST, HTTP and WebSocket APIs: the metric of client errors, and those that count requests.
_REQUESTS_BY_ERRORS = {
    "4XXError": [("Count", "SampleCount")],
    "4xx": [("Count", "Sum")],
    "ClientError": [("MessageCount", "Sum"), ("ConnectCount", "Sum")],
}


@dataclass(frozen=True)
class Load:
    """Requests a second, in the recent minute that had the most 4XX."""

    requests: float
    refused: float
    """All 4XX: API Gateway does not count its 429s apart."""

    @classmethod
    def of(cls, requests: series.Points, client_errors: series.Points) -> "Load":
        if not client_errors:
            return cls((series.peak(requests) or 0) / 60, 0)
        worst = max(client_errors, key=lambda at: (client_errors[at], requests.get(at, 0)))
        refused = client_errors[worst]
        return cls(max(requests.get(worst, 0), refused) / 60, refused / 60)

    @property
    def passed(self) -> float:
        return self.requests - self.refused

    @property
    def refused_share(self) -> float:
        return self.refused / self.requests if self.requests else 0

    @property
    def is_suspect(self) -> bool:
        """There are enough 4XX for the stage's limits to be worth reading."""
        return self.refused >= _SUSPECT_RATE and self.refused_share >= _SUSPECT_SHARE


@dataclass(frozen=True)
class StageLoad:
    client_errors: Metric
    load: Load

    @property
    def api(self) -> str:
        """A REST API's name, or another API's id."""
        return self.client_errors.dimensions[0][1]

    @property
    def stage(self) -> str:
        return self.client_errors.dimensions[1][1]


def stage_loads(account: Account, now: float) -> Fact[list[StageLoad]]:
    """The most 4XX first. CloudWatch lists a stage up to 15 minutes after its first request."""
    return account.derive("the stages' traffic", _read_stage_loads, now)


def _read_stage_loads(account: Account, now: float) -> list[StageLoad]:
    listings = [_listing(account, name) for name in _REQUESTS_BY_ERRORS]
    stages = [each for listing in listings for each in listing.get() if len(each.dimensions) == 2]
    loads = [StageLoad(errors, load) for errors, load in _loads(account, stages, now).items()]
    if any(each.load.is_suspect for each in loads):
        # Whoever judges a suspect needs these next, so they are begun now.
        with sweeping():
            account.gateway.apis()
            account.gateway.throttle()
    return sorted(loads, key=lambda each: -each.load.refused)


def method_loads(account: Account, stage: StageLoad, now: float) -> dict[str, Load]:
    """By name, such as "GET /search", for the stage's methods that have detailed metrics."""
    names = {}
    for metric in _listing(account, stage.client_errors.name).get():
        own = dict(metric.dimensions)
        if metric.dimensions[:2] == stage.client_errors.dimensions and "Resource" in own:
            names[metric] = f"{own.get('Method')} {own['Resource']}"
    loads = _loads(account, list(names)[:_MOST_METHODS_READ], now)
    return {names[metric]: load for metric, load in loads.items()}


def _loads(account: Account, client_errors: list[Metric], now: float) -> dict[Metric, Load]:
    requests_of = {errors: _requests(errors) for errors in client_errors}
    wanted = [*requests_of, *(metric for each in requests_of.values() for metric in each)]
    found = account.series_between(wanted, series.now_start(now), series.query_end(now)).get()
    return {
        errors: Load.of(series.summed(found[each] for each in requests), found[errors])
        for errors, requests in requests_of.items()
    }


def _listing(account: Account, name: str) -> Fact[list[Metric]]:
    return account.ask("the stages' metrics", _list_client_errors, name)


def _list_client_errors(aws: Aws, name: str) -> list[Metric]:
    """Of stages and of their methods. The first two dimensions are the API and the stage."""
    leading = ("ApiName" if name == "4XXError" else "ApiId", "Stage")
    listed = []
    for found in list_metrics(aws, _NAMESPACE, name, having=leading):
        first = [(key, found.pop(key)) for key in leading]
        listed.append(Metric(_NAMESPACE, name, "Sum", (*first, *found.items())))
    return listed


def _requests(client_errors: Metric) -> list[Metric]:
    return [
        Metric(_NAMESPACE, name, statistic, client_errors.dimensions)
        for name, statistic in _REQUESTS_BY_ERRORS[client_errors.name]
    ]
