"""The change log: every step and event that this machine's journal and the team's records hold.

Reading only ever adds. Whatever either store knows of a step is joined into one entry.
"""

import getpass
import json
import re
import socket
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from throttlectl.aws import parameters
from throttlectl.aws.calls import answer_within
from throttlectl.aws.errors import Denied
from throttlectl.aws.parameters import CLOSED_ROOT, OPEN_ROOT, Parameter
from throttlectl.aws.session import Aws
from throttlectl.changes.events import Event, Kind
from throttlectl.changes.journal import Journal, JournalError
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.reopening import never_shared, reopenings
from throttlectl.changes.shared_format import change_id_in
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.common.text import did_you_mean

SHARING_SECONDS = 3.0


class ChangeLog:
    """Neither store can stop the other: what went wrong is kept in the `*_problem` fields."""

    def __init__(self, aws: Aws, journal: Journal | None = None) -> None:
        self.aws = aws
        self.journal = journal or Journal()
        self.journal_problem: JournalError | None = None
        self.reading_problem: Failure | None = None
        self.unreadable_records: dict[str, Failure] = {}
        self.open_records: dict[str, set[str]] = defaultdict(set)
        """By change, the names of its records that were read or written under the open root."""
        self.unarchived: set[str] = set()
        """The changes to which this run has added an event that the closed records lack."""
        self._changes: dict[str, Change] = {}
        self._lock = threading.RLock()

    @property
    def changes(self) -> list[Change]:
        """Oldest first."""
        return sorted(self._changes.copy().values(), key=lambda change: change.at)

    @property
    def entries(self) -> list[Entry]:
        return [entry for change in self.changes for entry in change.entries]

    @property
    def problems(self) -> list[Failure]:
        """Why an open change might be missing from `changes`."""
        found = [self.journal_problem, self.reading_problem, *self.unreadable_records.values()]
        return [problem for problem in found if problem]

    @property
    def may_miss_changes(self) -> bool:
        """Teammates may have open changes that could not be read."""
        return bool(self.reading_problem or self.unreadable_records)

    def load(self, recent: int = 0, ids: Sequence[str] = ()) -> "ChangeLog":
        """Read what is open, this machine's `recent` latest changes, and `ids`."""
        self.aws.identify()
        spawn(self.aws.client, "ssm")
        # The journal is read first: a step that it calls shared is then already in the listing.
        self._load_journal(recent, ids)
        self._load_open_records()
        self._reopen_under_late_steps()
        self.load_closed([id_ for id_ in ids if not self.open_records.get(id_)])
        return self

    def load_closed(self, ids: Iterable[str]) -> None:
        """Learn who closed these changes, if anyone has and the role may read that."""
        paths = [f"{CLOSED_ROOT}/{id_}" for id_ in set(ids) if re.fullmatch(r"[a-z0-9-]+", id_)]
        with answer_within(SHARING_SECONDS):
            found = each(lambda path: parameters.list_parameters(self.aws, path), paths)
        for records in found:
            if not isinstance(records, Failure):
                self.take_in_closed(records)

    def closed_records(self) -> dict[str, Parameter]:
        """All that the team has closed lately, for `take_in_closed`."""
        with answer_within(SHARING_SECONDS):
            return parameters.list_parameters(self.aws, CLOSED_ROOT)

    def load_past(self, recent: int) -> "ChangeLog":
        """Read this machine's `recent` latest changes, and the closed ones if the role may."""
        self._load_journal(recent, ())
        closed = attempt(self.closed_records)
        if not isinstance(closed, Failure):
            self.take_in_closed(closed)
        return self

    def take_in_closed(self, records: Mapping[str, Parameter]) -> list[Failure]:
        """Returns why any of them could not be read. That hides no open change."""
        if records:
            self._load_journal(0, [change_id_in(name) for name in records])
        decoded = [self._decode(name, record) for name, record in records.items()]
        for change in decoded:
            if isinstance(change, Change):
                self._join(change)
        return [failure for failure in decoded if isinstance(failure, Failure)]

    def find(self, id_: str) -> Change:
        if id_ in self._changes:
            return self._changes[id_]
        raise self.not_on_record(
            f"There is no change {id_} in this account and region."
            f"{did_you_mean(id_, self._changes)}"
        )

    def not_on_record(self, message: str) -> NotFound:
        doubts = "".join(f" {problem}" for problem in self.problems)
        return NotFound(f"{message}{doubts} See what there is:", self.aws.command("history"))

    def is_verified(self, entry: Entry) -> bool:
        """False if someone else may have closed it, or it may be another account's."""
        if not entry.shared:
            return entry.change.account is not None
        return not self.reading_problem and entry.record not in self.unreadable_records

    def unreadable_parts(self, change_id: str) -> dict[str, Failure]:
        records = self.unreadable_records.items()
        return {name: why for name, why in records if change_id_in(name) == change_id}

    def add(self, change: Change) -> None:
        self._changes[change.id] = change

    def event(self, kind: Kind) -> Event:
        """One that this run's user causes, now."""
        identity = self.aws.identity
        return Event(kind, round(self.aws.now(), 3), identity.arn if identity else local_user())

    def note(self, entries: Iterable[Entry], event: Event) -> None:
        """Add the event to each of these entries that has none of its kind."""
        with self._lock:
            for entry in entries:
                if not entry.event(event.kind):
                    entry.events |= {event}
                    if event.kind is not Kind.VANISHED:
                        self.unarchived.add(entry.change.id)

    def note_observed(self, entry: Entry, kind: Kind, at: float | None = None) -> None:
        """Add an event that this run found out about, and did not cause."""
        seen = json.dumps(entry.live, sort_keys=True) if kind is Kind.REPLACED else None
        self.note([entry], Event(kind, at or round(self.aws.now(), 3), None, seen))

    def entries_of(self, step_ids: Iterable[str]) -> list[Entry]:
        wanted = set(step_ids)
        return [entry for entry in self.entries if entry.step.id in wanted] if wanted else []

    def save(self) -> bool:
        """Write the journal, and say whether that worked."""
        try:
            with self._lock:
                self.journal.save(self.entries)
        except JournalError as error:
            self.journal_problem = error
            return False
        return True

    def _load_journal(self, recent: int, ids: Sequence[str]) -> None:
        account = self.aws.require_account()
        try:
            with self._lock:
                for change in self.journal.load(account, self.aws.region, recent, ids):
                    self._join(change, from_journal=True)
        except JournalError as error:
            self.journal_problem = error

    def _load_open_records(self) -> None:
        expected = [entry for entry in self.entries if entry.shared]
        try:
            with answer_within(SHARING_SECONDS):
                records = parameters.list_parameters(self.aws, OPEN_ROOT)
                records |= self._look_again(expected, records)
        except Failure as failure:
            self.reading_problem = Failure(
                f"Changes made or closed on other machines could not be read. {failure}"
            )
            return
        if records:
            # Another run on this machine may have recorded more since the journal was read.
            self._load_journal(0, sorted({change_id_in(name) for name in records}))
        published: dict[Entry, frozenset[Event]] = defaultdict(frozenset)
        for name, record in sorted(records.items(), key=lambda item: item[1].written_at):
            change = self._decode(name, record)
            if isinstance(change, Failure):
                self.unreadable_records[name] = change
                continue
            self.open_records[change.id].add(name)
            for ours, theirs in self._join(change):
                published[ours] |= theirs.events
                ours.change.account = change.account
                if ours.record not in self.unreadable_records:
                    ours.record, ours.published = name, published[ours]
        self._note_missing([entry for entry in expected if entry not in published])

    def _reopen_under_late_steps(self) -> None:
        late = never_shared(self.entries)
        if not late or self.reading_problem:
            return
        closed = attempt(self.closed_records)
        if not isinstance(closed, Failure):
            self.take_in_closed(closed)
        with self._lock:
            for entry in self.entries:
                entry.events |= reopenings(entry, late, self.journal.events_of(entry))

    def _look_again(
        self, expected: list[Entry], listed: Mapping[str, Parameter]
    ) -> dict[str, Parameter]:
        """A listing can lag a write, so a record is asked for by name before it counts as gone."""
        names = {entry.record for entry in expected if entry.record and entry.is_in_play}
        try:
            return parameters.get_parameters(self.aws, sorted(names - listed.keys()))
        except Denied:
            return {}

    def _note_missing(self, entries: list[Entry]) -> None:
        """These were among the open records, and are no longer."""
        missing = []
        for entry in entries:
            if entry.change.account is None:
                # It was closed, or shared in another account. Either way it is not ours to touch.
                self._changes.pop(entry.change.id, None)
            elif entry.record not in self.unreadable_records:
                self.open_records[entry.change.id].discard(entry.record or "")
                entry.record, entry.published = None, frozenset()
                missing.append(entry)
        self.load_closed(entry.change.id for entry in missing if entry.is_in_play)
        for entry in missing:
            # Someone may have given up on a step just before it landed. Then it is still open.
            if entry.is_in_play and not entry.event(Kind.ABANDONED):
                self.note([entry], Event(Kind.VANISHED, None, None))

    def _decode(self, name: str, record: Parameter) -> Change | Failure:
        from throttlectl.changes.shared_reader import decode

        return attempt(decode, name, record.value, self.aws.require_account(), self.aws.region)

    def _join(self, found: Change, from_journal: bool = False) -> list[tuple[Entry, Entry]]:
        """Add what `found` knows. Returns our entry for each of its own, in pairs."""
        theirs, found.entries = found.entries, []
        pairs = []
        with self._lock:
            change = self._changes.setdefault(found.id, found)
            ours = {entry.step.id: entry for entry in change.entries}
            for entry in theirs:
                if entry.step.id in ours:
                    ours[entry.step.id].events |= entry.events
                elif from_journal or not change.mine:
                    # The journal has every step that this machine made, so any other is forged.
                    entry.change = change
                    ours[entry.step.id] = entry
                    change.entries.append(entry)
                else:
                    continue
                pairs.append((ours[entry.step.id], entry))
        return pairs


def local_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    return f"{user}@{socket.gethostname()}"
