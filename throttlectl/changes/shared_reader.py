"""Reading a shared record, which anyone with Parameter Store access could have written.

Apart from shared.py because pydantic is slow to import, and a kill only writes.
"""

import base64
import json
import re
import zlib
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from throttlectl.changes.records import Change, Entry, load_step
from throttlectl.changes.shared import FORMAT_VERSION, parameter_name
from throttlectl.common.errors import Failure

_MOST_JSON_BYTES = 1_000_000
_Id = Annotated[str, Field(pattern=r"^[a-z0-9-]{4,64}$")]
_Time = Annotated[float, Field(ge=0, lt=2**37)]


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
    undoes: Annotated[list[str], Field(max_length=0)]


class _Step(_Strict):
    id: _Id
    kind: str
    address: dict[str, Any]
    before: Any
    after: Any
    mode: str
    expires_at: _Time | None
    reversible: bool
    undoes: Annotated[list[str], Field(max_length=0)]


class _Record(_Strict):
    change: _Header
    part: Annotated[int, Field(ge=0, lt=2**31)]
    steps: Annotated[list[_Step], Field(min_length=1)]


def decode(name: str, value: str, account: str, region: str) -> Change:
    """One part, as a change that holds only that part's entries."""
    version, _, packed = value.partition(":")
    if re.fullmatch(r"[0-9]{1,9}", version) and int(version) > FORMAT_VERSION:
        raise Failure(f"The shared record {name} is from a newer throttlectl. Upgrade to use it.")
    try:
        if version != str(FORMAT_VERSION):
            raise ValueError("it has no format version")
        change = _parse(packed)
        if parameter_name(change.entries[0]) != name:
            raise ValueError("it belongs under another name")
        if change.account not in (account, None) or change.region != region:
            raise ValueError("it describes another account or region")
    except KeyError as kind:
        raise Failure(
            f"The shared record {name} has a setting that this release does not know ({kind}). "
            "Upgrade to use it."
        ) from None
    except (ValueError, RecursionError, zlib.error) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise Failure(
            f"The shared record {name} is malformed ({cause}), so it was ignored. "
            "Delete that parameter if nobody needs it."
        ) from None
    change.account = account
    return change


def _parse(packed: str) -> Change:
    text = zlib.decompressobj().decompress(base64.b64decode(packed), _MOST_JSON_BYTES)
    record = _Record.model_validate(json.loads(text))
    change = Change(**record.change.model_dump())
    for stored in record.steps:
        step = load_step(stored.model_dump(), build=_validate)
        for value in (step.before, step.after):
            _validate(step.setting.value_type, value)
            if not step.setting.accepts(value):
                raise ValueError(f"{step.setting.label} cannot be {value}")
        entry = Entry(change, step, part=record.part, shared=True)
        if not entry.is_open:
            raise ValueError("it is not an open change")
        change.entries.append(entry)
    return change


def _validate(shape: Any, value: object) -> Any:
    return _adapter(shape).validate_json(json.dumps(value), strict=True)


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
