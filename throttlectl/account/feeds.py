"""What calls a function, in a few words each."""

from dataclasses import dataclass

from throttlectl.account.async_events import is_asynchronous
from throttlectl.account.model import Account
from throttlectl.account.own_triggers import own_triggers
from throttlectl.aws.invokers import FUNCTION_URL, LATEST, Invoker
from throttlectl.common.errors import Failure

_SOURCE_NOUNS = {"s3": "S3 bucket", "sns": "SNS topic", "events": "EventBridge rule"}


@dataclass(frozen=True)
class Feeds:
    names: list[str]
    """Its polling triggers, and the services in its resource policies."""
    is_whole: bool
    has_waiting_callers: bool
    """Such as an API. A throttle is an error to them, where other work would only be late."""


def feeds_of(account: Account, name: str) -> Feeds:
    account.invokers(name)
    reading_aliases = account.aliases(name)
    own = own_triggers(account, name)
    policies = [account.invokers(name, each) for each in (LATEST, *reading_aliases.or_else({}))]
    invokers = [invoker for policy in policies for invoker in policy.or_else([])]
    names = [
        f"{'queue' if trigger.is_queue else 'stream'} {trigger.name}"
        for trigger in own.triggers
        if trigger.enabled is not False
    ]
    outcomes = [own.failure, reading_aliases.outcome(), *(each.outcome() for each in policies)]
    return Feeds(
        names=list(dict.fromkeys([*names, *map(_in_words, invokers)])),
        is_whole=not any(isinstance(outcome, Failure) for outcome in outcomes),
        has_waiting_callers=any(map(_waits, invokers)),
    )


def _waits(invoker: Invoker) -> bool:
    """A queue's poller waits for the answer too, but its messages stay in the queue."""
    return not is_asynchronous(invoker) and invoker.service != "sqs"


def _in_words(invoker: Invoker) -> str:
    service = invoker.service
    if service == FUNCTION_URL:
        return "its function URL"
    if invoker.source_arn and service in _SOURCE_NOUNS:
        source = invoker.source_arn.rpartition(":")[2].removeprefix("rule/")
        return f"{_SOURCE_NOUNS[service]} {source}"
    # Short names, such as s3 and sns, are initials.
    return service.upper() if len(service) <= 3 else service
