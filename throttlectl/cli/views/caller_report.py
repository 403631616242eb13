"""Who calls a function, other than its triggers."""

from dataclasses import dataclass
from typing import Any

from throttlectl.account.async_events import AsyncEvents, is_asynchronous
from throttlectl.account.model import Account
from throttlectl.aws.invokers import LATEST, Invoker
from throttlectl.common.errors import Failure
from throttlectl.output.blocks import Block, Table


@dataclass(frozen=True)
class Callers:
    name: str
    services: list[Invoker]
    unnamed: list[str]
    """Qualifiers whose metrics show events from a caller that no policy names."""
    failures: list[Failure]

    def document(self) -> list[dict[str, Any]]:
        named = [(each.service, each.qualifier, is_asynchronous(each)) for each in self.services]
        unnamed = [(None, qualifier, True) for qualifier in self.unnamed]
        keys = ("service", "qualifier", "asynchronous")
        return [dict(zip(keys, row, strict=True)) for row in (*named, *unnamed)]

    def blocks(self) -> list[Block]:
        rows = [
            (
                caller["service"] or "an IAM role",
                self.name + ("" if caller["qualifier"] == LATEST else f":{caller['qualifier']}"),
                "asynchronously" if caller["asynchronous"] else "synchronously",
            )
            for caller in self.document()
        ]
        return ["", Table(("Caller", "Invokes", "How"), rows)] if rows else []


def read_callers(account: Account, name: str) -> Callers:
    """From the facts that a kill's guard reads, so the two cannot disagree."""
    senders = AsyncEvents(account, name).senders()
    services = list(dict.fromkeys(senders.services))
    named = {each.qualifier for each in services if is_asynchronous(each)}
    unnamed = [qualifier for qualifier in senders.evidence if qualifier not in named]
    return Callers(name, services, unnamed, list(senders.unchecked.values()))
