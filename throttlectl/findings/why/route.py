"""Everything read about one method, and what it says of the requests that API Gateway refused."""

from dataclasses import dataclass
from functools import cached_property

from throttlectl.account import series
from throttlectl.account.model import Account
from throttlectl.aws.access_logs import Refusal
from throttlectl.aws.apis import Kind
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.text import count, listing, percent
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.clients import Client, StagePlans
from throttlectl.findings.why.layer import LATELY, Hint, NextStep
from throttlectl.findings.why.log_sample import LogSample, log_obstacle
from throttlectl.findings.why.traffic import RegionTraffic, Traffic
from throttlectl.limits.stages.view import MethodLimit, StageView

NOTABLE_SHARE = 0.05
"""Fewer client errors than this are the 404s and 401s that any API has."""
TRACE_SHARE = 0.01
"""Fewer than this are no reason to suspect a limit that nobody asked about."""
NO_TRAFFIC = f"CloudWatch shows no request {LATELY}. Its figures lag by 1 to 3 minutes."


@dataclass(frozen=True)
class SuspectReplies:
    """Replies that one kind of limit may have caused."""

    count: int
    share: float
    evidence: str
    is_certain: bool = False
    """The log names that kind of limit, for this very method and key."""
    is_logged: bool = False
    """The access log shows that they are 429s, and not other client errors."""

    @property
    def is_notable(self) -> bool:
        return bool(self.count) and (self.is_logged or self.share >= NOTABLE_SHARE)

    @property
    def is_trace(self) -> bool:
        return not self.is_logged and self.share < TRACE_SHARE


@dataclass(frozen=True)
class Route:
    account: Account
    view: StageView
    method: MethodLimit
    traffic: Traffic | Failure
    stage_traffic: Traffic | None
    region: RegionTraffic | Failure
    client: Client | Failure | None
    plans: StagePlans
    log: LogSample | None
    passed: float | None
    """Calls a second on its function: no fewer than the method lets through."""
    shares_function: bool
    was_named: bool

    @property
    def aws(self) -> Aws:
        return self.account.aws

    @property
    def named_key(self) -> str | None:
        client = self.client
        if isinstance(client, Client) and client.was_named:
            return client.key.id
        return None

    @property
    def stage_rate(self) -> float | None:
        return self.stage_traffic.rate if self.stage_traffic else None

    @property
    def is_keyed(self) -> bool:
        """Whether its requests may carry a key. A plan limits those even where none is required."""
        if self.method.deployed.key_required or self.client is not None:
            return True
        if self.view.api.kind is not Kind.REST or isinstance(self.traffic, Failure):
            return False
        if self.log and self.log.names_keys:
            return self.log.may_have_refused([Refusal.QUOTA], self.method.name, None) > 0
        # Where other methods require a key, the stage's 4XX are first put down to those.
        others_do = any(each.deployed.key_required for each in self.view.methods)
        if not self.traffic.refused or (others_do and not self.traffic.is_own):
            return False
        return isinstance(self.plans.plans, Failure) or bool(self.plans.plans)

    @property
    def is_absent_from_log(self) -> bool:
        """The log shows other methods' requests, and none of this one's."""
        return bool(self.log and self.log.methods and self.method.name not in self.log.methods)

    @property
    def rate(self) -> float | None:
        """Its requests a second, by the closest measure that there is."""
        if self.log and self.log.names_methods and (rate := self.log.rate(self.method.name, None)):
            return rate
        if self.is_absent_from_log:
            return 0
        if isinstance(self.traffic, Failure):
            return self.passed
        if self.traffic.is_own or not self.passed:
            return self.traffic.rate
        return self.passed + (self.traffic.rate or 0) - (self.traffic.passed or 0)

    @property
    def failed(self) -> float | None:
        """Its 5XX replies or, without detailed metrics, the stage's."""
        if isinstance(self.traffic, Failure):
            return None
        return series.recent_total(self.traffic.server_errors, self.traffic.now)

    @property
    def log_tells_it_apart(self) -> bool:
        return bool(self.log and (self.log.names_methods or len(self.view.methods) == 1))

    @property
    def is_unmeasured(self) -> bool:
        """Nothing measures this method's load apart from the whole stage's."""
        is_own = not isinstance(self.traffic, Failure) and self.traffic.is_own
        by_function = self.passed and not self.shares_function
        if self.is_absent_from_log:
            return not is_own
        return not (is_own or by_function or (self.log and self.log.names_methods))

    @property
    def another_may_be_full(self) -> bool:
        """The client errors are the whole stage's, and its load could fill another method."""
        if isinstance(self.traffic, Failure) or self.traffic.is_own:
            return False
        others = (each for each in self.view.methods if each.deployed != self.method.deployed)
        return any(each.limit.throttle.rate <= (self.traffic.rate or 0) for each in others)

    @cached_property
    def throttled(self) -> SuspectReplies | None:
        """None if nothing is known of its replies."""
        return self._suspects(Refusal.THROTTLED)

    @cached_property
    def over_quota(self) -> SuspectReplies | None:
        return self._suspects(Refusal.QUOTA)

    @property
    def how_to_settle(self) -> NextStep:
        """What would tell 429s from other client errors, or one type from another."""
        if self.log and self.log.lacks:
            return Hint(f"To tell, add {listing(self.log.lacks)} to the stage's log format.")
        if self.log:
            return Hint("The access log's sample does not settle it. Ask again in a minute.")
        if obstacle := log_obstacle(self.view):
            return Hint(f"Only an access log can tell. {obstacle}")
        stage = self.view.stage
        return Remedy.of(
            self.aws,
            "The access log can tell.",
            "why",
            stage.api.handle,
            stage.name,
            method=self.method.name,
            key=self.client.handle if self.named_key and isinstance(self.client, Client) else None,
            logs=True,
        )

    def _suspects(self, kind: Refusal) -> SuspectReplies | None:
        traffic = None if isinstance(self.traffic, Failure) else self.traffic
        errors = series.recent_total(traffic.client_errors, traffic.now) if traffic else None
        if self.log and (self.log.refusals or self.log.traffic):
            logged = self._logged(self.log, kind, traffic.total if traffic else 0)
            is_seen = self.log.rate(self.method.name, self.named_key)
            is_waf = self.log.may_have_refused([Refusal.WAF], self.method.name, None)
            if logged.count or self.log.is_whole or is_seen or is_waf or self.is_absent_from_log:
                return logged
        if not (traffic and traffic.total) or errors is None:
            return None
        share = min(1, errors / traffic.total)
        whose = "its" if traffic.is_own else "the stage's"
        return SuspectReplies(
            round(errors), share, f"{percent(share)} of {whose} replies were 4XX {LATELY}."
        )

    def _logged(self, log: LogSample, kind: Refusal, requests: float) -> SuspectReplies:
        of = self.method.name, self.named_key
        typed, kinds = log.refused([kind], *of), [kind, Refusal.UNTYPED]
        own = typed or log.refused(kinds, *of)
        number = own or log.may_have_refused(kinds, *of)
        names_key = log.names_keys or not self.named_key
        is_ours = own == number and self.log_tells_it_apart and names_key
        words = {Refusal.THROTTLED: "throttled", Refusal.QUOTA: "over quota"}[kind]
        return SuspectReplies(
            number,
            max(log.share(kinds, *of), min(1, number / requests) if requests else 0),
            f"The access log shows {'' if log.is_whole else 'at least '}"
            f"{count(number, 'request')} {words if typed else 'answered 429'} {LATELY}.",
            is_certain=bool(typed) and is_ours,
            is_logged=is_ours,
        )
