"""Reading settings' live values, in as few calls as AWS allows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from throttlectl.aws.session import Aws
from throttlectl.changes.setting import Setting
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each

# A read can lag a write that AWS has accepted. These are the pauses before looking again.
LOOK_AGAIN_PAUSES = (0.2, 0.6, 1.5)
# Up to this many settings of a kind are read one by one. A second look does so for many more,
# because the call for a single setting is the one that every emulator answers exactly.
FEW_SETTINGS = 4
FEW_SECOND_LOOKS = 20

Values = dict[Setting[Any], Any]


def read_all(aws: Aws, settings: Iterable[Setting[Any]], few: int = FEW_SETTINGS) -> Values:
    """Each setting's live value, or the Failure that hid it, in one round of calls.

    Where there are more than `few` of a kind, they are read in bulk if the kind has a way to.
    """
    by_kind: dict[str, list[Setting[Any]]] = defaultdict(list)
    for setting in dict.fromkeys(settings):
        by_kind[setting.kind].append(setting)
    batches: dict[Hashable, list[Setting[Any]]] = defaultdict(list)
    in_bulk = set()
    for kind, alike in by_kind.items():
        if alike[0].has_bulk_read and len(alike) > few:
            in_bulk.add(kind)
            batches[kind] = alike
        else:
            for setting in alike:
                batches[setting if setting.batch is None else setting.batch].append(setting)

    def read(batch: Sequence[Setting[Any]]) -> Sequence[Any]:
        cls = type(batch[0])
        return cls.read_bulk(aws, batch) if cls.kind in in_bulk else cls.read_batch(aws, batch)

    values: Values = {}
    for batch, found in zip(batches.values(), each(read, batches.values()), strict=True):
        for position, setting in enumerate(batch):
            values[setting] = found if isinstance(found, Failure) else found[position]
    return values
