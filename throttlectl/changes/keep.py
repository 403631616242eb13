"""Close a change without touching AWS's limits."""

from throttlectl.aws.calls import require_writable
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.changes.records import Change, State
from throttlectl.common.errors import Failure


def keep_change(change_log: ChangeLog, change: Change, dry_run: bool) -> Failure | None:
    """Returns why its shared record could not be removed, if so."""
    reconcile(change_log, [entry for entry in change.entries if entry.is_open])
    if not change.open_entries and change.state != State.KEPT:
        raise Failure(
            f"{change.id} ({change.title}) is {change.state}, so there is nothing to keep."
        )
    if dry_run:
        return None
    require_writable()
    for entry in change.entries:
        if entry.is_open:
            entry.state = State.NOT_APPLIED if entry.in_flight else State.KEPT
    if not change_log.save():
        # Its shared record is then the only way back.
        raise Failure(f"Nothing was changed. {change_log.journal_problem}")
    problem = change_log.publish([change])
    if not problem:
        change_log.sync()
    return problem or next(iter(change_log.unreadable_parts(change.id).values()), None)
