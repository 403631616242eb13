"""Copies of a region from before each write, from which a stale read is answered."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from throttlectl.sandbox import emulator
from throttlectl.sandbox.call import ACCOUNT, AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend_for

_READING_VERBS = ("Get", "List", "Describe", "BatchGet", "Filter", "Query", "Scan")
# The settings that moto holds: by service, the attribute of its backend that has them.
_HELD_BY_MOTO = {"cloudwatch": "alarms", "dynamodb": "tables"}


def is_read(call: Call) -> bool:
    return call.operation.startswith(_READING_VERBS)


@dataclass(frozen=True)
class _Copy:
    region: Region
    held_by_moto: Any


class Past:
    """Use it under the sandbox's lock."""

    def __init__(self) -> None:
        self._copies: dict[tuple[str, str], list[_Copy]] = {}

    def remember(self, write: Call, region: Region) -> None:
        held = None
        if attribute := _HELD_BY_MOTO.get(write.service):
            held = deepcopy(getattr(_backend(write), attribute))
        copies = self._copies.setdefault((write.region, write.service), [])
        copies.append(_Copy(region.copy(), held))

    def answer(self, read: Call, region: Region) -> Json | None:
        """The last answer that differed from today's. None if there was none.

        It raises that answer if it was an error.
        """
        if not is_read(read) or _is_consistent(read):
            return None
        today = _outcome(read, region)
        for copy in reversed(self._copies.get((read.region, read.service), [])):
            with _moto_holding(read, copy.held_by_moto):
                if _outcome(read, copy.region) != today:
                    return _handler(read)(read, copy.region)
        return None


def _is_consistent(read: Call) -> bool:
    """DynamoDB promises the latest value to a read that asks for it."""
    requests = [read.params, *read.params.get("RequestItems", {}).values()]
    return any(request.get("ConsistentRead") for request in requests)


def _handler(read: Call) -> Callable[[Call, Region], Json]:
    return mend_for(read) or (lambda call, _: emulator.ask(call))


def _outcome(read: Call, region: Region) -> Json | str:
    try:
        answer = _handler(read)(read, region)
    except AwsError as error:
        return error.code
    return {name: value for name, value in answer.items() if name != "ResponseMetadata"}


def _backend(call: Call) -> Any:
    from moto.backends import get_backend

    service: Any = call.service
    return get_backend(service)[ACCOUNT][call.region]


@contextmanager
def _moto_holding(call: Call, held: Any) -> Iterator[None]:
    if held is None:
        yield
        return
    backend, attribute = _backend(call), _HELD_BY_MOTO[call.service]
    today = getattr(backend, attribute)
    setattr(backend, attribute, held)
    try:
        yield
    finally:
        setattr(backend, attribute, today)
