"""Close a change without touching AWS's limits."""

from throttlectl.aws.calls import require_writable
from throttlectl.changes.events import Kind, State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.reconcile import reconcile
from throttlectl.changes.records import Change
from throttlectl.changes.sharing import Publisher
from throttlectl.common.errors import Failure


def keep_change(
    change_log: ChangeLog, publisher: Publisher, change: Change, dry_run: bool
) -> Failure | None:
    """Let the values stay as they are now. Returns why teammates still see it as open, if so."""
    in_play = [entry for entry in change.entries if entry.is_in_play]
    reconcile(change_log, in_play)
    is_closing = any(entry.is_in_force for entry in in_play) or change.replaced_entries
    is_half_closed = any(entry.shared for entry in change.entries) and not in_play
    if not (is_closing or is_half_closed or change.state == State.KEPT):
        raise Failure(
            f"{change.id} ({change.title}) is {change.state}, so there is nothing to keep."
        )
    if dry_run:
        return None
    require_writable()
    change_log.note(change.replaced_entries, change_log.event(Kind.DISMISSED))
    change_log.note([e for e in in_play if e.in_flight], change_log.event(Kind.ABANDONED))
    change_log.note([e for e in in_play if e.is_in_play], change_log.event(Kind.KEPT))
    if not change_log.save():
        # Its shared record may then be the only way back.
        raise Failure(f"Nothing was changed. {change_log.journal_problem}")
    problem = publisher.publish([change])
    if problem:
        change_log.save()
    else:
        publisher.sync()
        publisher.prune_now_and_then()
    return problem or next(iter(change_log.unreadable_parts(change.id).values()), None)
