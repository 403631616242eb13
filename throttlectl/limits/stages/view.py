"""One stage's limits, as a pure model. `loading` fills it from AWS."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Api, Entry, Kind, Method, Stage, Throttle
from throttlectl.aws.metrics import Metric
from throttlectl.limits.stages.keys import VERBS, key_of, method_of, throttled_as

Source = Literal["method", "stage", "account"]


@dataclass(frozen=True)
class Limit:
    """The throttle in force, and where it comes from."""

    throttle: Throttle
    source: Source
    """The account means that nothing is set below the account's limit."""
    uncertain: bool = False
    """AWS does not document what applies: an entry at -1 under a default, or two that differ."""

    @property
    def blocks_everything(self) -> bool:
        return self.throttle.blocks_everything


@dataclass(frozen=True)
class MethodLimit:
    name: str
    """What is throttled. For a REST API's ANY this is one verb, such as "GET /{proxy+}"."""
    deployed: Method
    limit: Limit
    entries: Sequence[Entry]
    """Its own. There are two if its key is there in both spellings."""

    @property
    def has_own_throttle(self) -> bool:
        return any(entry.throttle != NO_THROTTLE for entry in self.entries)


@dataclass(frozen=True)
class StageView:
    stage: Stage
    account: Throttle
    deployed: Sequence[Method] | None
    """None if they were not read, which leaves `methods` and `dead_entries` empty."""

    @property
    def api(self) -> Api:
        return self.stage.api

    @cached_property
    def default(self) -> Limit:
        """What each method with no entry gets. It is not a total for the stage."""
        own = self.stage.default.throttle if self.stage.default else NO_THROTTLE
        return self._limit(own.or_else(self.account), "stage")

    @cached_property
    def methods(self) -> list[MethodLimit]:
        names = {method.name for method in self.deployed or ()}
        limits = [
            MethodLimit(name, method, self.limit_of(name), self.entries_of(name))
            for method in self.deployed or ()
            for name in throttled_as(self.api.kind, method.name, names)
        ]
        return sorted(limits, key=lambda each: _by_path(each.name))

    @cached_property
    def dead_entries(self) -> list[Entry]:
        """Those that match no method. REST ignores them; v2 refuses every update over them."""
        if self.deployed is None:
            return []
        live = {method.name for method in self.methods}
        return [e for name, own in self._entries.items() if name not in live for e in own]

    def entries_of(self, method: str) -> Sequence[Entry]:
        return self._entries.get(method, ())

    def limit_of(self, method: str) -> Limit:
        entries = self.entries_of(method)
        if not entries:
            return self.default
        own = entries[0].throttle
        entries_differ = any(entry.throttle != own for entry in entries)
        is_partly_unset = self.api.kind is Kind.REST and min(own.rate, own.burst) < 0
        uncertain = entries_differ or (is_partly_unset and self.has_default)
        source = self.default.source if own == NO_THROTTLE else "method"
        return self._limit(own.or_else(self.default.throttle), source, uncertain)

    @property
    def has_default(self) -> bool:
        """False reads as "no limit of its own": unset, -1 or the account's own numbers."""
        return self.default.source == "stage"

    def name_of(self, entry: Entry) -> str:
        return method_of(self.api.kind, entry.key)

    @cached_property
    def _entries(self) -> dict[str, list[Entry]]:
        """By method, the escaped spelling first."""
        by_method: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.stage.entries.values():
            if entry.key != DEFAULT_KEY:
                name = self.name_of(entry)
                if entry.key == key_of(self.api.kind, name):
                    by_method[name].insert(0, entry)
                else:
                    by_method[name].append(entry)
        return dict(by_method)

    def _limit(self, throttle: Throttle, source: Source, uncertain: bool = False) -> Limit:
        capped = throttle.capped_by(self.account)
        return Limit(capped, "account" if capped == self.account else source, uncertain)


def _by_path(method: str) -> tuple[str, int]:
    verb, _, path = method.partition(" ")
    if not path:  # A route such as $default has no verb.
        return method, 0
    return path, VERBS.index(verb) if verb in VERBS else -1


@dataclass(frozen=True)
class StageMetrics:
    """API Gateway has no throttle metric: its 429s are among the client errors, and Lambda's
    throttles among the server errors."""

    requests: Metric
    client_errors: Metric
    server_errors: Metric


def stage_metrics(api: Api, stage: str) -> StageMetrics:
    if api.kind is Kind.REST:
        owner = ("ApiName", api.name.encode("ascii", "ignore").decode() or api.id)
    else:
        owner = ("ApiId", api.id)
    requests, client_errors, server_errors = {
        Kind.REST: ("Count", "4XXError", "5XXError"),
        Kind.HTTP: ("Count", "4xx", "5xx"),
        Kind.WEBSOCKET: ("MessageCount", "ClientError", "ExecutionError"),
    }[api.kind]

    def metric(name: str, statistic: str = "Sum") -> Metric:
        return Metric("AWS/ApiGateway", name, statistic, (owner, ("Stage", stage)))

    counted = metric(requests, "SampleCount" if api.kind is Kind.REST else "Sum")
    return StageMetrics(counted, metric(client_errors), metric(server_errors))
