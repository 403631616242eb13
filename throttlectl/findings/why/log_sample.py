"""A bounded sample of a stage's access log: recent refusals, and a minute of all its traffic."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from throttlectl.account import series
from throttlectl.aws.access_logs import Lines, LogFormat, Refusal, Request, read_lines
from throttlectl.aws.errors import Missing
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import spawn
from throttlectl.findings.why.senders import Sender, rank_senders
from throttlectl.limits.stages.view import StageView

# Lines arrive late, so the newest would understate a rate.
_DELIVERY_SECONDS = 30
_TRAFFIC_SECONDS = 60
_BY_GATEWAY = (Refusal.THROTTLED, Refusal.QUOTA, Refusal.UNTYPED)


@dataclass(frozen=True)
class LogSample:
    """Methods are the stage's own names for them, or None."""

    refusals: Mapping[Request, int]
    traffic: Mapping[Request, int]
    traffic_seconds: float
    is_whole: bool
    """Every refusal that was logged was read."""
    unreadable: int
    names_methods: bool
    names_keys: bool
    lacks: Sequence[str]
    """The variables that the format would need to attribute every 429."""
    names_types: bool
    names_addresses: bool
    refusals_by_address: Mapping[Request, int]
    """The same as `refusals`, whose requests have had their addresses taken off."""

    @cached_property
    def methods(self) -> set[str]:
        """Those that have any line."""
        return {request.method for request in (*self.traffic, *self.refusals) if request.method}

    @cached_property
    def methods_with_keys(self) -> set[str]:
        return {each.method for each in self.refusals if each.method and each.key_id}

    def senders(
        self, methods: Collection[str], kinds: Collection[Refusal] = _BY_GATEWAY
    ) -> list[Sender]:
        return rank_senders(self.refusals_by_address, kinds, methods)

    def refused(self, kinds: Collection[Refusal], method: str | None, key_id: str | None) -> int:
        """None is any, and so is what the format does not name."""
        return sum(n for r, n in self._of(self.refusals, method, key_id) if r.refusal in kinds)

    def may_have_refused(self, kinds: Collection[Refusal], method: str, key_id: str | None) -> int:
        """A request that is turned away early may be logged with no method, or no key."""
        return sum(
            times
            for request, times in self.refusals.items()
            if request.refusal in kinds
            and request.method in (None, method)
            and (key_id is None or request.key_id in (None, key_id))
        )

    def share(self, kinds: Collection[Refusal], method: str | None, key_id: str | None) -> float:
        sent = self._of(self.traffic, method, key_id)
        return sum(n for r, n in sent if r.refusal in kinds) / max(1, sum(n for _, n in sent))

    def rate(self, method: str | None, key_id: str | None) -> float | None:
        """Requests a second that WAF let through."""
        lines = self._of(self.traffic, method, key_id)
        sent = sum(n for request, n in lines if request.refusal is not Refusal.WAF)
        return sent / max(0.1, self.traffic_seconds) if sent else None

    def passed(self, method: str | None, key_id: str | None) -> float:
        """Requests a second that API Gateway did not answer 429."""
        lines, refused = self._of(self.traffic, method, key_id), (*_BY_GATEWAY, Refusal.WAF)
        passed = sum(n for request, n in lines if request.refusal not in refused)
        return passed / max(0.1, self.traffic_seconds)

    def most_refused_key(self, methods: Collection[str]) -> str | None:
        by_key: Counter[str] = Counter()
        for request, times in self.refusals.items():
            by_gateway = request.refusal in _BY_GATEWAY
            if by_gateway and request.key_id and request.method in (None, *methods):
                by_key[request.key_id] += times
        return max(by_key, key=by_key.__getitem__, default=None)

    def _of(
        self, counts: Mapping[Request, int], method: str | None, key_id: str | None
    ) -> list[tuple[Request, int]]:
        return [
            (request, times)
            for request, times in counts.items()
            if (not (method and self.names_methods) or request.method == method)
            and (not (key_id and self.names_keys) or request.key_id == key_id)
        ]


def log_obstacle(view: StageView) -> str | None:
    """Why the stage's log cannot be read, if its settings alone say so."""
    log = view.stage.access_log
    if log is None:
        return f"{view.stage} keeps no access log."
    if log.log_group is None:
        return f"{view.stage} sends its access log to Firehose, where it cannot be read."
    if not {"status", "type"} & LogFormat(view.stage, log.format).fields:
        return f"The access log of {view.stage} has no $context.status."
    return None


def read_log_sample(aws: Aws, view: StageView, now: float) -> LogSample:
    log = view.stage.access_log
    if (obstacle := log_obstacle(view)) or not (log and log.log_group):
        raise Failure(f"{obstacle} Ask again without --logs.")
    group, format_ = log.log_group, LogFormat(view.stage, log.format)
    settled = now - _DELIVERY_SECONDS
    # Read apart, so that a flood of older refusals cannot crowd out the newest.
    split = settled - _TRAFFIC_SECONDS
    spans = [
        (split, settled, False),
        (series.now_start(now), split, True),
        (split, now + _DELIVERY_SECONDS, True),
    ]
    reading = [spawn(read_lines, aws, group, format_, *span) for span in spans]
    try:
        traffic, *refused = parts = [future.result() for future in reading]
    except Missing:
        raise Failure(f"The access log's group, {group}, does not exist.") from None
    unreadable = max(traffic.unreadable, sum(part.unreadable for part in refused))
    if unreadable and not any(part.requests for part in parts):
        raise Failure(f"No recent line in {group} fits the stage's log format. Was it changed?")
    refusals = {request: n for request, n in _counted(view, *refused).items() if request.refusal}
    return LogSample(
        _without_addresses(refusals),
        _without_addresses(_counted(view, traffic)),
        traffic.seconds,
        all(part.is_whole for part in refused),
        unreadable,
        format_.names_methods,
        format_.names_keys,
        format_.lacks,
        format_.names_types,
        format_.names_addresses,
        refusals,
    )


def _without_addresses(counts: Mapping[Request, int]) -> Counter[Request]:
    merged: Counter[Request] = Counter()
    for request, times in counts.items():
        merged[replace(request, address=None)] += times
    return merged


def _counted(view: StageView, *parts: Lines) -> Counter[Request]:
    names = {method.name for method in view.methods}
    counts: Counter[Request] = Counter()
    for request, times in Counter(each for part in parts for each in part.requests).items():
        method = request.method if request.method in names else None
        counts[replace(request, method=method)] += times
    return counts
