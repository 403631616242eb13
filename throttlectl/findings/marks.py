"""The open changes, and which functions they touch."""

from collections.abc import Sequence

from throttlectl.account.fact import Fact
from throttlectl.account.model import Account
from throttlectl.account.search import Marks
from throttlectl.aws.session import Aws
from throttlectl.changes.events import State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import changes_in_play
from throttlectl.changes.records import Change, Entry
from throttlectl.common.errors import Failure
from throttlectl.limits.functions.settings import Reservation

_RECENT_CHANGES = 200


def marks_of(changes: Sequence[Change]) -> Marks:
    """`changes` are oldest first."""
    changed = []
    for change in reversed(changes):
        for entry in change.open_entries:
            if name := getattr(entry.step.setting, "function", None):
                changed.append(name)
    killed = [name for name, entry in reservations_set(changes).items() if entry.step.after == 0]
    return Marks(list(dict.fromkeys(changed)), killed)


def reservations_set(changes: Sequence[Change]) -> dict[str, Entry]:
    """By function, the open step that set the reservation which it has now. Newest change first."""
    found: dict[str, Entry] = {}
    for change in reversed(changes):
        for entry in change.open_entries:
            setting = entry.step.setting
            if isinstance(setting, Reservation) and not entry.covered_by:
                found.setdefault(setting.function, entry)
    return found


def team_changes(account: Account) -> Fact[tuple[list[Change], list[Failure]]]:
    """The team's open or lately overridden changes, oldest first, and what may have hidden some."""
    return account.ask("the open changes", changes_in_play)


def changes_in_force(account: Account) -> list[Change]:
    """The open ones, oldest first, without any that could not be read."""
    changes, _ = team_changes(account).get()
    return [change for change in changes if change.open_entries]


def origin_of_stop(account: Account, name: str) -> Entry | Failure | None:
    """The open or kept step that reserved 0 for this function, or why that cannot be told."""
    changes, problems = team_changes(account).get()
    entry = reservations_set(changes).get(name)
    if entry and entry.step.after == 0:
        return entry
    return problems[0] if problems else kept_stop(account, name)


def kept_stop(account: Account, name: str) -> Entry | None:
    """The step that reserved 0, if it is the last on record for this function and was kept."""
    last = account.ask("the closed changes", _last_reservations).or_else({}).get(name)
    return last if last and last.state is State.KEPT and last.step.after == 0 else None


def _last_reservations(aws: Aws) -> dict[str, Entry]:
    entries = ChangeLog(aws).load_past(_RECENT_CHANGES).entries
    return {
        entry.step.lane: entry
        for entry in sorted(entries, key=lambda entry: entry.at)
        if isinstance(entry.step.setting, Reservation) and entry.state is not State.NOT_APPLIED
    }
