"""What API Gateway's metrics say of a stage, its methods and the region's other APIs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from throttlectl.account import series
from throttlectl.account.model import Account
from throttlectl.account.series import Points, summed
from throttlectl.aws.apis import Api, Kind
from throttlectl.aws.metrics import Metric, Series
from throttlectl.limits.stages.view import MethodLimit, StageView, stage_metrics

Dimensions = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Traffic:
    requests: Points
    client_errors: Points
    server_errors: Points
    now: float
    is_own: bool
    """The figures are one method's alone, not the whole stage's."""

    @property
    def rate(self) -> float | None:
        return series.recent_rate(self.requests, self.now)

    @property
    def passed(self) -> float | None:
        """Requests a second that got no client error, so were throttled by nothing here."""
        return series.recent_rate(series.remainder(self.requests, [self.client_errors]), self.now)

    @property
    def refused(self) -> float:
        """Client errors a second."""
        return series.recent_rate(self.client_errors, self.now) or 0

    @property
    def total(self) -> float:
        return series.recent_total(self.requests, self.now) or 0


@dataclass(frozen=True)
class StageTraffic:
    whole: Traffic
    by_method: Mapping[str, Traffic]
    """Of the methods that have detailed metrics."""

    def of(self, method: str) -> Traffic:
        return self.by_method.get(method, self.whole)


@dataclass(frozen=True)
class RegionTraffic:
    whole: Traffic
    by_api: Mapping[str, float]
    """Requests a second by name, busiest first."""


def is_on(view: StageView, method: MethodLimit, *options: str) -> bool:
    """A method with an entry no longer follows the stage's default for anything."""
    entry = method.entries[0] if method.entries else view.stage.default
    return bool(entry and any(entry.options.get(option) for option in options))


def read_traffic(
    account: Account, view: StageView, methods: Sequence[MethodLimit], now: float
) -> StageTraffic:
    detailed = {
        method.name: _spellings(view.api.kind, method)
        for method in methods
        if is_on(view, method, "metricsEnabled", "DetailedMetricsEnabled")
    }
    groups = {
        extra: _metrics(view.api, view.stage.name, extra)
        for extra in [(), *(extra for spellings in detailed.values() for extra in spellings)]
    }
    wanted = (metric for group in groups.values() for part in group for metric in part)
    found = _read_now(account, wanted, now)

    def traffic(extra: Dimensions, is_own: bool) -> Traffic:
        requests, client, server = (summed(found[m] for m in part) for part in groups[extra])
        # MessageCount includes what is sent to clients.
        return Traffic(
            requests, client, server, now, is_own and view.api.kind is not Kind.WEBSOCKET
        )

    by_method = {}
    for name, spellings in detailed.items():
        readings = [traffic(extra, ("Method", "ANY") not in extra) for extra in spellings]
        # Where AWS's spelling is in doubt, no data does not mean no traffic.
        idle = readings[0] if len(readings) == 1 else None
        if own := next((each for each in readings if each.requests), idle):
            by_method[name] = own
    return StageTraffic(traffic((), len(view.methods) == 1), by_method)


def read_region_traffic(account: Account, now: float) -> RegionTraffic:
    """The account's limit is over all APIs, and AWS publishes no total."""
    # Each maps a metric to its API's name. With only its first dimension, it covers all stages.
    of_requests: dict[Metric, str] = {}
    of_errors: dict[Metric, str] = {}
    for api in account.gateway.apis().get():
        counts, errors, _ = _metrics(api, "", ())
        of_requests |= {replace(m, dimensions=m.dimensions[:1]): api.name for m in counts}
        of_errors |= {replace(m, dimensions=m.dimensions[:1]): api.name for m in errors}
    found = _read_now(account, [*of_requests, *of_errors], now)
    rates: dict[str, float] = {}
    for metric, name in of_requests.items():
        rates[name] = rates.get(name, 0) + (series.recent_rate(found[metric], now) or 0)
    requests = summed(found[metric] for metric in of_requests)
    client_errors = summed(found[metric] for metric in of_errors)
    busiest_first = dict(sorted(rates.items(), key=lambda pair: -pair[1]))
    return RegionTraffic(Traffic(requests, client_errors, {}, now, is_own=False), busiest_first)


def _read_now(account: Account, wanted: Iterable[Metric], now: float) -> dict[Metric, Series]:
    return account.series_between(wanted, series.now_start(now), series.query_end(now)).get()


def _metrics(api: Api, stage: str, extra: Dimensions) -> list[list[Metric]]:
    """Those that add up to the requests, the client errors and the server errors."""
    own = stage_metrics(api, stage)
    requests = [own.requests]
    if api.kind is Kind.WEBSOCKET:
        requests.append(replace(own.requests, name="ConnectCount"))
    return [
        [replace(metric, dimensions=metric.dimensions + extra) for metric in part]
        for part in (requests, [own.client_errors], [own.server_errors])
    ]


def _spellings(kind: Kind, method: MethodLimit) -> list[Dimensions]:
    """The dimensions under which a method's detailed metrics may be."""
    by_resource: list[Dimensions] = [
        (("Method", verb), ("Resource", path or verb))
        for verb, _, path in (
            name.partition(" ") for name in dict.fromkeys([method.name, method.deployed.name])
        )
    ]
    by_route: list[Dimensions] = [(("Route", method.name),)]
    return {Kind.REST: by_resource, Kind.HTTP: by_resource + by_route}.get(kind, by_route)
