"""Writing the change log to Parameter Store, so that anyone can read it and undo from anywhere.

Parameter Store has no conditional write, so nobody rewrites a record that someone else wrote. News
goes into a new record, and readers join all of a change's records. Once no step of a change is in
play, the whole change is written under the closed root, and only then are its open records deleted.
"""

import time
import zlib
from dataclasses import dataclass

from throttlectl.aws import parameters
from throttlectl.aws.calls import answer_within
from throttlectl.aws.errors import Denied
from throttlectl.aws.parameters import CLOSED_ROOT, OPEN_ROOT, Parameter
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import new_id
from throttlectl.changes.events import Kind, State
from throttlectl.changes.log import SHARING_SECONDS, ChangeLog
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.shared_format import change_id_in, pack
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, each

CLOSED_SECONDS = 30 * 86400
# Parameter Store holds 10,000 standard parameters in a region, and most of those are not ours.
MOST_CLOSED_RECORDS = 2000
# A team that never runs `history` must not fill the store, so one closing in this many prunes.
_PRUNE_ONE_IN = 16
# A record this young is written over, so that a quick change leaves one and not two. An older one
# may have been read by someone who is about to delete it.
_REUSE_NAME_SECONDS = 2.0


@dataclass(frozen=True)
class _OwnRecord:
    entries: frozenset[Entry]
    written_at: float


class Publisher:
    def __init__(self, change_log: ChangeLog) -> None:
        self._log = change_log
        self._aws = change_log.aws
        self._own: dict[str, _OwnRecord] = {}
        self.archived: set[str] = set()
        self.history_denial: Denied | None = None
        """Set if a closed change's records were deleted, but the role could not keep a copy."""

    def sync(self) -> Failure | None:
        """Store everything that this run found out, here and in Parameter Store."""
        self._log.save()
        problem = self.publish(self._log.changes)
        self._log.save()
        return problem

    def publish(self, changes: list[Change], archiving: bool = True) -> Failure | None:
        """Bring Parameter Store up to date with these changes. Returns the first error, if any."""

        def publish_one(change: Change) -> None:
            if any(entry.is_in_play for entry in change.entries) or not archiving:
                self._add_open_records(change)
            else:
                self._archive(change)

        # A change made while STS was down may belong to another account.
        due = [c for c in changes if (c.account or c.is_new) and self._is_behind(c)]
        with answer_within(SHARING_SECONDS):
            results = each(publish_one, due, workers=3)
        return next((result for result in results if result), None)

    def prune_now_and_then(self) -> None:
        if any(zlib.crc32(id_.encode()) % _PRUNE_ONE_IN == 0 for id_ in self.archived):
            records = attempt(self._log.closed_records)
            if not isinstance(records, Failure):
                attempt(prune, self._aws, records)

    def _is_behind(self, change: Change) -> bool:
        if change.id in self._log.unarchived or self._log.open_records.get(change.id):
            return True
        return any(entry.is_in_play or entry.shared for entry in change.entries)

    def _add_open_records(self, change: Change) -> None:
        news = {
            entry: entry.events
            for entry in list(change.entries)
            if _belongs_in_open_records(entry)
            and entry.events != entry.published
            and entry.record not in self._log.unreadable_records
        }
        description = f"An open change. See: throttlectl history {change.id}"
        for entries, value in pack(news):
            name = self._name_for(change, frozenset(entries))
            # It counts as ours from now on: if the reply is lost, it must still be deleted later.
            self._log.open_records[change.id].add(name)
            self._own[name] = _OwnRecord(frozenset(entries), time.monotonic())
            parameters.put_parameter(self._aws, name, value, description)
            for entry in entries:
                entry.record, entry.published = name, news[entry]

    def _name_for(self, change: Change, entries: frozenset[Entry]) -> str:
        for name, own in self._own.copy().items():
            is_young = time.monotonic() - own.written_at < _REUSE_NAME_SECONDS
            if is_young and own.entries <= entries:
                return name
        return f"{OPEN_ROOT}/{change.id}/{new_id()}"

    def _archive(self, change: Change) -> None:
        log = self._log
        names = log.open_records[change.id] | {e.record for e in change.entries if e.record}
        names -= log.unreadable_records.keys()
        if not names and change.id not in log.unarchived:
            return
        try:
            self._add_closed_records(change)
        except Denied as denial:
            if names:
                self.history_denial = denial
        except Failure:
            if not names:
                return  # Only the team's history lacks it. Nobody takes it for open.
            # The open records stay until there is a copy, but they can say that it is closed.
            attempt(self._add_open_records, change)
            raise
        parameters.delete_parameters(self._aws, sorted(names))
        log.open_records[change.id] -= names
        for entry in change.entries:
            if entry.record in names:
                entry.record, entry.published = None, frozenset()

    def _add_closed_records(self, change: Change) -> None:
        description = f"A closed change. See: throttlectl history {change.id}"
        for _, value in pack({entry: entry.events for entry in change.entries}):
            name = f"{CLOSED_ROOT}/{change.id}/{new_id()}"
            parameters.put_parameter(self._aws, name, value, description)
        self._log.unarchived.discard(change.id)
        self.archived.add(change.id)


def _belongs_in_open_records(entry: Entry) -> bool:
    # A replaced step goes out even if it is closed, because a teammate may have to reopen it.
    was_replaced = entry.state_once_applied is State.OPEN and entry.event(Kind.REPLACED) is not None
    return entry.is_in_play or entry.shared or was_replaced


def prune(aws: Aws, closed: dict[str, Parameter]) -> None:
    """Delete the closed changes that are too old or too many. A change goes whole or not at all."""
    newest_first = sorted(closed, key=lambda name: closed[name].written_at, reverse=True)
    since = aws.now() - CLOSED_SECONDS
    staying = {
        change_id_in(name)
        for name in newest_first[:MOST_CLOSED_RECORDS]
        if closed[name].written_at >= since
    }
    with answer_within(SHARING_SECONDS):
        parameters.delete_parameters(aws, [n for n in closed if change_id_in(n) not in staying])
