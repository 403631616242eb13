"""Who sends a function asynchronous events, and where Lambda puts those that it cannot run.

At a reservation of 0, Lambda does not retry such an event. It goes to the invoked qualifier's
failure destination and to the invoked version's dead-letter queue, and with neither it is dropped.
A published version keeps the dead-letter queue that it was published with, or the lack of one.
"""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.aws.errors import Missing
from throttlectl.aws.invokers import FUNCTION_URL, LATEST, AsyncSettings, Invoker
from throttlectl.aws.lambda_client import split_function_arn
from throttlectl.aws.metrics import Metric, Series, lambda_metric
from throttlectl.common.errors import Failure
from throttlectl.common.text import count, span

# Long enough to catch a nightly job.
RECENT_HOURS = 24
_HOUR = 3600
# The total and the counts by qualifier are read moments apart, so they can differ by this share.
_COUNTING_ERROR = 0.02

# Callers that wait for the answer, and so see the throttle. Any other service counts as a risk.
_SYNCHRONOUS = {
    FUNCTION_URL,
    "alexa-appkit",
    "alexa-connectedhome",
    "apigateway",
    "appconfig",
    "appsync",
    "bedrock",
    "cloudfront",
    "cognito-idp",
    "connect",
    "edgelambda",
    "elasticloadbalancing",
    "execute-api",
    "firehose",
    "lex",
    "lexv2",
    "replicator.lambda",
    "secretsmanager",
    "sqs",
    "states",
    "transfer",
    "vpc-lattice",
}
_SERVICE_NAMES = {"s3": "S3", "sns": "SNS", "events": "EventBridge", "logs": "CloudWatch Logs"}


@dataclass
class Protection:
    """What becomes of one qualifier's events when Lambda gives up on them."""

    qualifier: str
    settings: AsyncSettings | None
    """None if they could not be read."""
    keepers: list[str] = field(default_factory=list)
    """The ARNs that keep every such event. Empty if nothing is known to."""
    faults: list[str] = field(default_factory=list)
    """Why a configured queue or destination keeps nothing."""
    doubts: list[Failure] = field(default_factory=list)
    """Checks that failed, and might have found a keeper."""


@dataclass
class Senders:
    evidence: dict[str, list[str]] = field(default_factory=dict)
    """By qualifier, phrases that say how we know that it gets asynchronous events."""
    unchecked: dict[str | None, Failure] = field(default_factory=dict)
    """Qualifiers whose senders could not be checked. None stands for all that we do not know of."""
    services: list[Invoker] = field(default_factory=list)
    """All that the resource policies name, those that wait for an answer too."""


def is_asynchronous(invoker: Invoker) -> bool:
    return invoker.service not in _SYNCHRONOUS


class AsyncEvents:
    """One function's. Each method waits only for the facts that its answer needs."""

    def __init__(self, account: Account, name: str, also_stopping: Collection[str] = ()) -> None:
        self._account = account
        self._also_stopping = also_stopping
        self._name = name
        self._received = lambda_metric("AsyncEventsReceived", "Sum", name)
        self._queue_errors = lambda_metric("DeadLetterErrors", "Sum", name)
        self._destination_errors = lambda_metric("DestinationDeliveryFailures", "Sum", name)

    def start_reading(self) -> None:
        self._account.aliases(self._name)
        self._account.invokers(self._name)
        self._metrics()

    def senders(self) -> Senders:
        """Resource policies name services. Callers with an IAM role show only in the metrics."""
        self.start_reading()
        senders = Senders()
        aliases = self._account.aliases(self._name).outcome()
        if isinstance(aliases, Failure):
            senders.unchecked[None] = aliases
            aliases = {}
        qualifiers = [LATEST, *aliases]
        # A service may be bound to a version by its number. Those in use have an alias, as a rule.
        in_use = [version for versions in aliases.values() for version in versions]
        self._add_services(senders, list(dict.fromkeys(qualifiers + in_use)))
        try:
            self._add_counted_events(senders, qualifiers)
        except Failure as failure:
            senders.unchecked.setdefault(None, failure)
        return senders

    def protection(self, qualifier: str) -> Protection:
        by_qualifier = self._account.async_settings(self._name)
        protection = Protection(qualifier, None)
        self._add_dead_letter_queues(protection)
        configured = by_qualifier.outcome()
        if isinstance(configured, Failure):
            protection.doubts.append(configured)
            return protection
        protection.settings = configured.get(qualifier, AsyncSettings())
        if arn := protection.settings.destination:
            role = "failure destination"
            if self._works(arn, role, self._destination_errors, protection):
                protection.keepers.append(arn)
        return protection

    def _metrics(self) -> Fact[dict[Metric, Series]]:
        wanted = (self._received, self._queue_errors, self._destination_errors)
        return self._account.series(wanted, RECENT_HOURS * _HOUR, period=_HOUR)

    def _add_services(self, senders: Senders, qualifiers: list[str]) -> None:
        policies = {each: self._account.invokers(self._name, each) for each in qualifiers}
        for qualifier, policy in policies.items():
            invokers = policy.outcome()
            if isinstance(invokers, Failure):
                senders.unchecked[qualifier] = invokers
                continue
            kind = "version" if qualifier.isdigit() else "alias"
            target = "it" if qualifier == LATEST else f"its {kind} {qualifier}"
            senders.services += invokers
            for invoker in invokers:
                if is_asynchronous(invoker):
                    service = invoker.service.partition(".")[0]  # Some name their region too.
                    phrase = f"{_SERVICE_NAMES.get(service, service)} invokes {target}"
                    senders.evidence.setdefault(qualifier, []).append(f"{phrase} asynchronously")

    def _add_counted_events(self, senders: Senders, qualifiers: list[str]) -> None:
        series = self._metrics().get()
        # An event that could not be delivered was received too, even if that count is missing.
        total = max(sum(points.values()) for points in series.values())
        if not total:
            return
        counts = self._events_by_qualifier(qualifiers)
        if sum(counts.values()) < total:
            # Someone may invoke a published version by its number.
            counts |= self._events_by_qualifier(self._account.versions(self._name).get())
        untraced = total - sum(counts.values())
        if untraced < total * _COUNTING_ERROR:
            untraced = 0
        for qualifier, events in counts.items():
            # Events that no qualifier accounts for may have gone to $LATEST or to any alias.
            if not events and qualifier in qualifiers:
                events = untraced
            if events > 0 and qualifier not in senders.evidence:
                received = count(round(events), "asynchronous event")
                phrase = f"it received {received} in the last {RECENT_HOURS} hours"
                senders.evidence[qualifier] = [phrase]

    def _events_by_qualifier(self, qualifiers: Iterable[str]) -> dict[str, float]:
        resources = {f"{self._name}:{qualifier}": qualifier for qualifier in qualifiers}
        if LATEST in resources.values():
            resources[self._name] = LATEST
        metrics = {
            lambda_metric("AsyncEventsReceived", "Sum", self._name, resource): qualifier
            for resource, qualifier in resources.items()
        }
        series = self._account.series(tuple(metrics), RECENT_HOURS * _HOUR, period=_HOUR).get()
        counts = dict.fromkeys(metrics.values(), 0.0)
        for metric, qualifier in metrics.items():
            counts[qualifier] += sum(series[metric].values())
        return counts

    def _add_dead_letter_queues(self, protection: Protection) -> None:
        """An alias can split its traffic between two versions, and then each needs a queue."""
        qualifier = protection.qualifier
        try:
            versions = [qualifier]
            if qualifier != LATEST:
                versions = self._account.aliases(self._name).get().get(qualifier, versions)
            described = [self._account.function(self._name, version) for version in versions]
            arns = list(dict.fromkeys(each.get()[0].dead_letter_arn for each in described))
        except Failure as failure:
            protection.doubts.append(failure)
            return
        role = "dead-letter queue"
        working = [a for a in arns if a and self._works(a, role, self._queue_errors, protection)]
        if len(working) == len(arns):
            protection.keepers += working

    def _works(self, arn: str, role: str, errors: Metric, protection: Protection) -> bool:
        try:
            fault = self._fault_of(arn) or self._delivery_fault(errors)
        except Failure as failure:
            protection.doubts.append(failure)
            return False
        if fault:
            protection.faults.append(f"its {role} {arn.rpartition(':')[2]} {fault}")
        return not fault

    def _fault_of(self, arn: str) -> str | None:
        """None also for what we cannot inspect: a bucket, a bus, or anything from elsewhere."""
        account = self._account
        service, region, owner = arn.split(":")[2:5]
        if region != account.aws.region or owner != account.aws.require_account():
            return None
        try:
            if service == "sqs" and (retention := account.queue(arn).get().retention) <= _HOUR:
                return f"keeps messages for only {span(retention)}"
            if service == "lambda":
                function = split_function_arn(arn)[0]
                if function in self._also_stopping or account.reservation(function).get() == 0:
                    return "is stopped too"
        except Missing:
            return "no longer exists"
        if service == "sns":
            topic = account.topic(arn).get()
            if topic is None:
                return "no longer exists"
            if not topic.subscribers:
                return "has no subscriber"
        return None

    def _delivery_fault(self, errors: Metric) -> str | None:
        # The periods are whole hours that count back from when they were read, moments ago.
        # So any that starts under two hours ago, less a margin, lies within the last hour.
        since = time.time() - 1.5 * _HOUR
        points = self._metrics().get()[errors]
        failed = sum(value for started, value in points.items() if started >= since)
        return f"missed {count(round(failed), 'event')} in the last hour" if failed else None
