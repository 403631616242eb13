"""How a module under `services/` mends an operation that moto lacks or gets wrong.

For example:

    @mend("lambda", "GetAccountSettings")
    def get_account_settings(call: Call, region: Region) -> Json:
        return {"AccountLimit": {"ConcurrentExecutions": region.state(Lambda).limit}}

A mend takes and returns members under their model names, or raises AwsError. It runs under the
sandbox's one lock, so it reaches other operations through `region`, never through a client.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, TypeVar

from throttlectl.sandbox import emulator
from throttlectl.sandbox.call import AwsError, Call, Json, arn

T = TypeVar("T")
Mend = Callable[[Call, "Region"], Json]

_mends: dict[tuple[str, str], Mend] = {}


def mend(service: str, *operations: str) -> Callable[[Mend], Mend]:
    """Answer these operations in moto's place. "*" stands for the service's unmended ones."""

    def register(handler: Mend) -> Mend:
        _mends.update({(service, operation): handler for operation in operations})
        return handler

    return register


def mend_for(call: Call) -> Mend | None:
    return _mends.get((call.service, call.operation)) or _mends.get((call.service, "*"))


def unsupported(call: Call, region: "Region") -> Json:
    """The mend for what remains of a service whose state moto does not hold."""
    raise AwsError("NotImplemented", f"The sandbox has no {call.service} {call.operation}")


def page(
    items: Sequence[T], token: str | None, size: int, token_name: str
) -> tuple[list[T], dict[str, str]]:
    """One page of `items`, and the reply member that leads to the next page, if there is one."""
    if token and not token.isdecimal():
        raise AwsError("ValidationException", f"Invalid {token_name}")
    start = int(token or 0)
    end = start + size
    return list(items[start:end]), {token_name: str(end)} if end < len(items) else {}


class Region:
    """Everything the sandbox holds for one region, besides moto's own state."""

    def __init__(self, name: str, now: Callable[[], float]) -> None:
        self.name = name
        self.now = now
        self.observers: list[Callable[[Call], None]] = []
        """Told of each client's call just before it runs, to bring simulated state up to date."""
        self._states: dict[type, Any] = {}

    def state(self, kind: type[T]) -> T:
        """This region's one instance of `kind`, made on first use and dropped by a reset."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: T = self._states[kind]
        return state

    def copy(self) -> "Region":
        """The services' state as it is now, without the simulated traffic."""
        copy = Region(self.name, self.now)
        of_services = {k: v for k, v in self._states.items() if ".services." in k.__module__}
        # The clock belongs to the sandbox, which must not be copied along with it.
        copy._states = deepcopy(of_services, {id(self): copy, id(self.now): self.now})
        return copy

    def arn(self, service: str, resource: str) -> str:
        return arn(service, self.name, resource)

    def forward(self, call: Call, **changed: Any) -> Json:
        """moto's answer to `call`, with the `changed` parameters replaced."""
        return emulator.ask(replace(call, params=call.params | changed))

    def moto(self, service: str, operation: str, /, **params: Any) -> Json:
        """moto's answer to any operation, bypassing its mend."""
        return emulator.ask(Call(service, operation, params, self.name))

    def call(self, service: str, operation: str, /, **params: Any) -> Json:
        """The sandbox's answer to any operation, mended or not, with no HTTP and no faults."""
        call = Call(service, operation, params, self.name)
        handler = mend_for(call)
        return handler(call, self) if handler else emulator.ask(call)
