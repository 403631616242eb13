"""Reading a shared record, which anyone with Parameter Store access could have written.

This is apart from shared_format.py because pydantic is slow to import, and a kill only writes.
A record of format 1 has no events: it says only that its steps were planned.
"""

import base64
import json
import re
import zlib
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from throttlectl.aws.parameters import OPEN_ROOT
from throttlectl.changes.change_set import Step
from throttlectl.changes.events import Event, Kind, State
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.shared_format import FORMAT_VERSION, change_id_in
from throttlectl.changes.stored_steps import load_step
from throttlectl.common.errors import Failure

_MOST_JSON_BYTES = 1_000_000
_Id = Annotated[str, Field(pattern=r"^[a-z0-9-]{4,64}$")]
_Time = Annotated[float, Field(ge=0, lt=2**37)]
# JSON has no tuples and no enumerations, so those two are let in from a list and from text.
_Event = Annotated[
    tuple[Annotated[Kind, Field(strict=False)], _Time | None, str | None, str | None],
    Field(strict=False),
]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Header(_Strict):
    id: _Id
    action: str
    subject: str
    at: _Time
    who: str
    identity: str | None
    reason: str | None
    account: str | None
    region: str
    stop: bool
    keep: bool
    undoes: list[_Id]


class _Easing(_Strict):
    step: _Id
    original: Any


class _Step(_Strict):
    id: _Id
    kind: str
    address: dict[str, Any]
    before: Any
    after: Any
    mode: str
    expires_at: _Time | None
    reversible: bool
    undoes: list[_Id]
    eases: _Easing | None = None
    events: list[_Event] = []


class _Record(_Strict):
    change: _Header
    part: int | None = None
    """Only in format 1."""
    steps: Annotated[list[_Step], Field(min_length=1)]


def decode(name: str, value: str, account: str, region: str) -> Change:
    """One record, as a change that holds only that record's entries."""
    version, _, packed = value.partition(":")
    is_numbered = re.fullmatch(r"[1-9][0-9]{0,8}", version)
    if is_numbered and int(version) > FORMAT_VERSION:
        raise Failure(f"The shared record {name} is from a newer throttlectl. Upgrade to use it.")
    try:
        if not is_numbered:
            raise ValueError("it has no format version")
        change = _parse(packed, name if name.startswith(f"{OPEN_ROOT}/") else None)
        if change.id != change_id_in(name) or name.count("/") != 3:
            raise ValueError("it belongs under another name")
        if change.account not in (account, None) or change.region != region:
            raise ValueError("it describes another account or region")
    except (ValueError, RecursionError, zlib.error) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise Failure(
            f"The shared record {name} is malformed ({cause}), so it was ignored. "
            "Delete that parameter if nobody needs it."
        ) from None
    change.account = account
    return change


def _parse(packed: str, open_name: str | None) -> Change:
    text = zlib.decompressobj().decompress(base64.b64decode(packed), _MOST_JSON_BYTES)
    record = _Record.model_validate(json.loads(text))
    change = Change(**record.change.model_dump())
    planned = Event(Kind.PLANNED, change.at, change.identity or change.who)
    for stored in record.steps:
        step = load_step(stored.model_dump(), build=_validate)
        events = frozenset(Event(*row) for row in stored.events) or frozenset([planned])
        if not any(event.kind is Kind.PLANNED for event in events):
            raise ValueError("a step was never planned")
        entry = Entry(change, step, events, open_name, events if open_name else frozenset())
        if open_name and (entry.state_once_applied is not State.OPEN or step.undoes):
            raise ValueError("it is not an open change")
        if not _has_acceptable_values(step):
            if open_name:
                raise ValueError(f"{step.setting.label} cannot be {step.before} or {step.after}")
            # In a closed record it is worth showing, but it must never be written.
            entry.step = replace(step, reversible=False)
        change.entries.append(entry)
    return change


def _has_acceptable_values(step: Step) -> bool:
    """Raises ValueError for a value of the wrong type."""
    values = [step.before, step.after] + ([step.eases.original] if step.eases else [])
    for value in values:
        _validate(step.setting.value_type, value)
    return all(map(step.setting.accepts, values))


def _validate(shape: Any, value: object) -> Any:
    return _adapter(shape).validate_json(json.dumps(value), strict=True)


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
