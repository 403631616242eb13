"""This machine's copy of the change log: SQLite, private to the user, written before AWS is.

Format 2 is format 1 with a table of events. A step stored in format 1 has a state and no events,
so its events are worked out from that state as it is read.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from throttlectl.aws.parameters import OPEN_ROOT
from throttlectl.changes.events import Event, Kind, State
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.stored_steps import load_step, store_step
from throttlectl.common.errors import Failure

FORMAT_VERSION = 2
_LOCK_WAIT_SECONDS = 1.0

_EVENTS_TABLE = """
TABLE IF NOT EXISTS events (
    change_id TEXT NOT NULL, step_id TEXT NOT NULL, event TEXT NOT NULL,
    PRIMARY KEY (change_id, step_id, event)
)
"""
# `state` only picks out the steps to load: it is 'pending' or 'open' while a step is unsettled.
# `part` is the end of the name of the step's shared record.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS changes (
    id TEXT PRIMARY KEY, account TEXT, region TEXT NOT NULL, at REAL NOT NULL,
    mine INTEGER NOT NULL, header TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS changes_by_time ON changes (region, at);
CREATE TABLE IF NOT EXISTS steps (
    change_id TEXT NOT NULL REFERENCES changes, id TEXT NOT NULL, step TEXT NOT NULL,
    state TEXT NOT NULL, part INTEGER NOT NULL, shared INTEGER NOT NULL,
    PRIMARY KEY (change_id, id)
);
CREATE INDEX IF NOT EXISTS steps_in_play ON steps (change_id)
    WHERE state IN ('pending', 'open') OR shared;
CREATE {_EVENTS_TABLE};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SELECT_STEPS = """
WITH here AS NOT MATERIALIZED (
    SELECT * FROM changes WHERE region = :region AND (account = :account OR account IS NULL)
)
SELECT header, mine, step, state, part, shared
FROM here JOIN steps ON change_id = here.id
WHERE here.id IN (
    SELECT change_id FROM steps WHERE state IN ('pending', 'open') OR shared
    UNION SELECT id FROM (SELECT id FROM here ORDER BY at DESC LIMIT :recent)
    UNION SELECT id FROM (SELECT id FROM here WHERE mine ORDER BY at DESC LIMIT 1)
    UNION SELECT value FROM json_each(:ids)
)
ORDER BY steps.rowid
"""
_SELECT_EVENTS = """
SELECT change_id, step_id, event FROM events WHERE change_id IN (SELECT value FROM json_each(?))
"""
_EVENTS_OF_FORMAT_1 = {
    "pending": (),
    "open": (Kind.APPLIED,),
    "done": (Kind.APPLIED,),
    "kept": (Kind.APPLIED, Kind.KEPT),
    "not-applied": (Kind.ABANDONED,),
    "undone": (Kind.APPLIED, Kind.UNDONE),
    "overtaken": (Kind.APPLIED, Kind.DISMISSED),
    "closed-elsewhere": (Kind.APPLIED, Kind.VANISHED),
    "expired": (Kind.APPLIED, Kind.EXPIRED),
    "gone": (Kind.APPLIED, Kind.GONE),
}


class JournalError(Failure):
    pass


def state_folder() -> Path:
    if chosen := os.environ.get("THROTTLECTL_STATE_DIR"):
        return Path(chosen)
    return Path(
        os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "throttlectl"
    )


class Journal:
    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or state_folder()) / "journal.sqlite3"
        # Only what this run changed is written back, so two runs do not undo each other's news.
        self._stored: dict[tuple[str, str], tuple[frozenset[Event], str | None]] = {}

    def load(self, account: str, region: str, recent: int, ids: Sequence[str]) -> list[Change]:
        """Every change still in play, the `recent` latest, the user's own latest, and `ids`."""
        if not os.path.exists(self.path):
            return []
        query = {"account": account, "region": region, "recent": recent, "ids": json.dumps(ids)}
        with self._connect(writing=False) as database:
            rows = database.execute(_SELECT_STEPS, query).fetchall()
            headers = dict.fromkeys(row[:2] for row in rows)
            changes = {text: Change(**json.loads(text), mine=bool(mine)) for text, mine in headers}
            events = _read_events(database, [change.id for change in changes.values()])
            for header, _, stored_step, state, part, shared in rows:
                change, step = changes[header], load_step(json.loads(stored_step))
                key = (change.id, step.id)
                own = frozenset(events.get(key) or _events_of_format_1(change, state))
                record = f"{OPEN_ROOT}/{change.id}/{part}" if shared else None
                # Until the shared records have been read, teammates are taken to know what we do.
                change.entries.append(
                    Entry(change, step, own, record, own if shared else frozenset())
                )
                self._stored.setdefault(key, (own, record))
        return list(changes.values())

    def events_of(self, entry: Entry) -> frozenset[Event]:
        """Those that this run has read from the journal or written to it."""
        events, _ = self._stored.get(_key(entry), (frozenset(), None))
        return events

    def has_sharing_to_do(self, account: str, region: str, besides: str) -> bool:
        """Whether an earlier run left Parameter Store behind."""
        with self._connect(writing=False) as database:
            found = database.execute(
                "SELECT 1 FROM steps JOIN changes ON changes.id = change_id"
                " WHERE (state IN ('pending', 'open') OR shared)"
                " AND (state IN ('pending', 'open')) != shared"
                " AND account = ? AND region = ? AND change_id != ?",
                (account, region, besides),
            )
            return found.fetchone() is not None

    def save(self, entries: Iterable[Entry]) -> None:
        """Add what is new about these entries: all of it, or nothing."""
        news = {
            entry: (entry.events, entry.record)
            for entry in entries
            if self._stored.get(_key(entry)) != (entry.events, entry.record)
        }
        if not news:
            return
        with self._connect(writing=True) as database:
            for change in dict.fromkeys(entry.change for entry in news):
                _write_change(database, change)
            for entry, (events, record) in news.items():
                _write_step(database, entry, events, record)
        self._stored |= {_key(entry): stored for entry, stored in news.items()}

    @contextmanager
    def _connect(self, writing: bool) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            with (
                closing(sqlite3.connect(self.path, timeout=_LOCK_WAIT_SECONDS)) as database,
                database,
            ):
                self._prepare(database, writing)
                yield database
        except (OSError, sqlite3.DatabaseError, ValueError, KeyError, TypeError) as error:
            # SQLITE_ERROR is about what is in the file, such as a missing table.
            if isinstance(error, OSError) or (
                isinstance(error, sqlite3.OperationalError)
                and error.sqlite_errorcode != sqlite3.SQLITE_ERROR
            ):
                raise JournalError(
                    f"The journal {self.path} cannot be used ({error}). Free the disk or the lock, "
                    "or set THROTTLECTL_STATE_DIR to a folder that you can write."
                ) from None
            raise JournalError(
                f"The journal {self.path} is damaged ({error}). Move it aside: "
                "changes that were shared come back from Parameter Store."
            ) from None

    def _prepare(self, database: sqlite3.Connection, writing: bool) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise JournalError(
                f"The journal {self.path} has format {version}, from a newer throttlectl. Upgrade."
            )
        if version == 0 or (version == 1 and writing):
            database.executescript(_SCHEMA)
        elif version == 1:
            # Reading must work on a full disk, so the file is upgraded only by a write.
            database.executescript(f"PRAGMA temp_store = MEMORY; CREATE TEMP {_EVENTS_TABLE};")


def _key(entry: Entry) -> tuple[str, str]:
    return entry.change.id, entry.step.id


def _read_events(
    database: sqlite3.Connection, change_ids: list[str]
) -> dict[tuple[str, str], list[Event]]:
    events = defaultdict(list)
    for change_id, step_id, text in database.execute(_SELECT_EVENTS, (json.dumps(change_ids),)):
        kind, *rest = json.loads(text)
        events[change_id, step_id].append(Event(Kind(kind), *rest))
    return events


def _events_of_format_1(change: Change, state: str) -> list[Event]:
    later = [Event(kind, None, None) for kind in _EVENTS_OF_FORMAT_1[state]]
    return [Event(Kind.PLANNED, change.at, change.identity or change.who), *later]


def _write_change(database: sqlite3.Connection, change: Change) -> None:
    header = json.dumps(change.header())
    database.execute(
        "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET account = excluded.account, header = excluded.header"
        " WHERE account IS NULL",
        (change.id, change.account, change.region, change.at, change.mine, header),
    )


def _write_step(
    database: sqlite3.Connection, entry: Entry, events: frozenset[Event], record: str | None
) -> None:
    state = entry.state
    if entry.is_unsettled and state is not State.PENDING:
        state = State.OPEN
    part = record.rpartition("/")[2] if record else 0
    database.execute(
        "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET state = excluded.state, part = excluded.part, shared = excluded.shared",
        (*_key(entry), json.dumps(store_step(entry.step)), state, part, record is not None),
    )
    database.executemany(
        "INSERT OR IGNORE INTO events VALUES (?, ?, ?)",
        [(*_key(entry), json.dumps([e.kind, e.at, e.who, e.seen])) for e in events],
    )
