"""The local journal: SQLite, private to the user, written before AWS is."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from throttlectl.changes.records import Change, Entry, State, load_step, store_step
from throttlectl.common.errors import Failure

FORMAT_VERSION = 1
_LOCK_WAIT_SECONDS = 1.0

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
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_SELECT = """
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
        self._stored: dict[Entry, tuple[State, bool]] = {}

    def load(self, account: str, region: str, recent: int, ids: Sequence[str]) -> list[Change]:
        """Every change still in play, the `recent` latest, the user's own latest, and `ids`."""
        if not os.path.exists(self.path):
            return []
        query = {"account": account, "region": region, "recent": recent, "ids": json.dumps(ids)}
        changes: dict[str, Change] = {}
        with self._connect() as database:
            for header, mine, step, state, part, shared in database.execute(_SELECT, query):
                if header not in changes:
                    changes[header] = Change(**json.loads(header), mine=bool(mine))
                change = changes[header]
                entry = Entry(change, load_step(json.loads(step)), State(state), part, bool(shared))
                change.entries.append(entry)
                self._stored[entry] = (entry.state, entry.shared)
        return list(changes.values())

    def has_sharing_to_do(self, account: str, region: str, besides: str) -> bool:
        """Whether an earlier run left Parameter Store behind."""
        with self._connect() as database:
            found = database.execute(
                "SELECT 1 FROM steps JOIN changes ON changes.id = change_id"
                " WHERE (state IN ('pending', 'open') OR shared)"
                " AND (state IN ('pending', 'open')) != shared"
                " AND account = ? AND region = ? AND change_id != ?",
                (account, region, besides),
            )
            return found.fetchone() is not None

    def save(self, changes: Iterable[Change]) -> None:
        """All or nothing."""
        news = {
            entry: (entry.state, entry.shared)
            for change in changes
            for entry in change.entries
            if self._stored.get(entry) != (entry.state, entry.shared)
        }
        if not news:
            return
        with self._connect() as database:
            for entry, (state, shared) in news.items():
                key = (entry.change.id, entry.step.id)
                if entry not in self._stored:
                    _insert(database, entry)
                    continue
                database.execute(
                    "UPDATE changes SET account = ?, header = ? WHERE id = ? AND account IS NULL",
                    (entry.change.account, json.dumps(entry.change.header()), entry.change.id),
                )
                stored_state, stored_shared = self._stored[entry]
                where = "WHERE change_id = ? AND id = ?"
                if state != stored_state:
                    database.execute(f"UPDATE steps SET state = ? {where}", (state, *key))
                if shared != stored_shared:
                    database.execute(f"UPDATE steps SET shared = ? {where}", (shared, *key))
        self._stored |= news

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            with (
                closing(sqlite3.connect(self.path, timeout=_LOCK_WAIT_SECONDS)) as database,
                database,
            ):
                self._prepare(database)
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
                "open changes that were shared come back from Parameter Store."
            ) from None

    def _prepare(self, database: sqlite3.Connection) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise JournalError(
                f"The journal {self.path} has format {version}, from a newer throttlectl. Upgrade."
            )
        if version == 0:
            database.executescript(_SCHEMA)


def _insert(database: sqlite3.Connection, entry: Entry) -> None:
    change = entry.change
    database.execute(
        "INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?, ?)",
        (
            change.id,
            change.account,
            change.region,
            change.at,
            change.mine,
            json.dumps(change.header()),
        ),
    )
    step = json.dumps(store_step(entry.step))
    database.execute(
        "INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?, ?, ?)",
        (change.id, entry.step.id, step, entry.state, entry.part, entry.shared),
    )
