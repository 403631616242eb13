"""How steps and their events are packed into Parameter Store's values.

A record holds some of one change's steps, each with all the events that its writer knew of, so it
stands alone. Its name is ROOT/CHANGE/RECORD. Its value is "VERSION:" and then base64 of zlib of
JSON, because Parameter Store refuses "{{...}}", which a reason may hold.
"""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence

from throttlectl.aws.parameters import MOST_VALUE_BYTES
from throttlectl.changes.events import Event
from throttlectl.changes.records import Entry
from throttlectl.changes.stored_steps import store_step

FORMAT_VERSION = 2
_MOST_STEPS_A_RECORD = 120

Events = Mapping[Entry, frozenset[Event]]


def change_id_in(name: str) -> str:
    return name.split("/")[2]


def pack(events: Events) -> Iterator[tuple[list[Entry], str]]:
    """Split one change's entries among as few values as hold them."""
    left = list(events)
    while left:
        size = min(len(left), _MOST_STEPS_A_RECORD)
        while len(value := _encode(left[:size], events)) > MOST_VALUE_BYTES and size > 1:
            size = min(size - 1, size * MOST_VALUE_BYTES // len(value)) or 1
        yield left[:size], value
        left = left[size:]


def _encode(entries: Sequence[Entry], events: Events) -> str:
    steps = []
    for entry in entries:
        in_order = sorted(events[entry], key=lambda event: event.at or 0)
        rows = [[event.kind, event.at, event.who, event.seen] for event in in_order]
        steps.append(store_step(entry.step) | {"events": rows})
    record = {"change": entries[0].change.header(), "steps": steps}
    packed = zlib.compress(json.dumps(record, separators=(",", ":")).encode())
    return f"{FORMAT_VERSION}:{base64.b64encode(packed).decode()}"
