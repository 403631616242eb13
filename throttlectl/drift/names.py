"""An export names things as people do. AWS lets names repeat, and then the id goes with them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure
from throttlectl.common.text import listing

T = TypeVar("T")


class Named(Generic[T]):
    def __init__(self, items: Iterable[T], name_and_id: Callable[[T], tuple[str, str]]) -> None:
        self._namesakes: dict[str, dict[str, T]] = defaultdict(dict)
        self._in_full: dict[str, T] = {}
        for item in items:
            name, id_ = name_and_id(item)
            self._namesakes[name][id_] = self._in_full[f"{name} ({id_})"] = item
        by_key = {
            name if len(namesakes) == 1 else f"{name} ({id_})": item
            for name, namesakes in self._namesakes.items()
            for id_, item in namesakes.items()
        }
        self.by_key = dict(sorted(by_key.items()))
        self._asked_for: set[int] = set()

    def find(self, key: str) -> T | Failure | None:
        """None if it is gone, and a Failure if the name has since become ambiguous."""
        found = self.by_key.get(key, self._in_full.get(key))
        namesakes = self._namesakes.get(key, {})
        self._asked_for |= {id(item) for item in (found, *namesakes.values())}
        if found is None and namesakes:
            return Failure(f"{len(namesakes)} have that name: {listing(sorted(namesakes))}.")
        return found

    def others(self) -> dict[str, T]:
        """Those that `find` was never asked for."""
        return {key: item for key, item in self.by_key.items() if id(item) not in self._asked_for}


def triggers_by_target(triggers: Iterable[Trigger]) -> dict[str, Named[Trigger]]:
    """By "function" or "function:alias", and then by source."""
    grouped: dict[str, list[Trigger]] = defaultdict(list)
    for trigger in triggers:
        grouped[trigger.target].append(trigger)
    return {
        target: Named(grouped[target], lambda trigger: (trigger.source, trigger.uuid))
        for target in sorted(grouped)
    }
