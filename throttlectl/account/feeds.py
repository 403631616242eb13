"""What calls a function, in a few words each."""

from dataclasses import dataclass

from throttlectl.account.model import Account
from throttlectl.account.own_triggers import own_triggers
from throttlectl.aws.invokers import LATEST
from throttlectl.common.errors import Failure


@dataclass(frozen=True)
class Feeds:
    names: list[str]
    """Its polling triggers, and the services in its resource policies."""
    is_whole: bool
    serves_an_api: bool


def feeds_of(account: Account, name: str) -> Feeds:
    account.invokers(name)
    reading_aliases = account.aliases(name)
    own = own_triggers(account, name)
    policies = [account.invokers(name, each) for each in (LATEST, *reading_aliases.or_else({}))]
    services = [invoker.service for policy in policies for invoker in policy.or_else([])]
    names = [
        f"{'queue' if trigger.is_queue else 'stream'} {trigger.name}"
        for trigger in own.triggers
        if trigger.enabled is not False
    ]
    outcomes = [own.failure, reading_aliases.outcome(), *(each.outcome() for each in policies)]
    return Feeds(
        names=list(dict.fromkeys([*names, *map(_spelled, services)])),
        is_whole=not any(isinstance(outcome, Failure) for outcome in outcomes),
        serves_an_api=bool({"apigateway", "execute-api", "elasticloadbalancing"} & set(services)),
    )


def _spelled(service: str) -> str:
    """Short names, such as s3 and sns, are initials."""
    return service.upper() if len(service) <= 3 else service
