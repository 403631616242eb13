"""Who sends the requests that are refused. A limit is never raised for one client's flood."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from throttlectl.aws.access_logs import Refusal, Request

FLOOD_SHARE = 0.8
_FEWEST_REFUSALS = 20


@dataclass(frozen=True)
class Sender:
    kind: Literal["address", "key"]
    name: str
    """An address, or a key's id."""
    refused: int
    share: float
    """Of the refusals in the sample."""

    @property
    def is_flooding(self) -> bool:
        return self.share >= FLOOD_SHARE and self.refused >= _FEWEST_REFUSALS


def rank_senders(
    refusals: Mapping[Request, int], kinds: Collection[Refusal], methods: Collection[str]
) -> list[Sender]:
    """Most refused first. A key comes before an address that ties with it: it is the surer name."""
    keys: Counter[str] = Counter()
    addresses: Counter[str] = Counter()
    total = 0
    for request, times in refusals.items():
        if request.refusal in kinds and (request.method is None or request.method in methods):
            total += times
            if request.key_id:
                keys[request.key_id] += times
            if request.address:
                addresses[request.address] += times
    senders = [Sender("key", name, n, n / total) for name, n in keys.items()]
    senders += [Sender("address", name, n, n / total) for name, n in addresses.items()]
    return sorted(senders, key=lambda sender: -sender.refused)
