"""Which functions the open changes touch."""

from collections.abc import Sequence

from throttlectl.changes.records import Change
from throttlectl.limits.functions.settings import Reservation


def changed_functions(changes: Sequence[Change]) -> list[str]:
    """Newest change first."""
    settings = (entry.step.setting for change in changes[::-1] for entry in change.open_entries)
    names = (getattr(setting, "function", None) for setting in settings)
    return list(dict.fromkeys(name for name in names if name))


def killed_functions(changes: Sequence[Change]) -> list[str]:
    """Newest change first."""
    names = (
        entry.step.setting.function
        for change in changes[::-1]
        for entry in change.open_entries
        if isinstance(entry.step.setting, Reservation)
        and entry.step.after == 0
        and not entry.covered_by
    )
    return list(dict.fromkeys(names))
