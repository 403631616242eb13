"""`python -m tests.stored.record NAME` stores what today's code writes, for later releases to open.

Run it when a release adds a kind of setting or changes a format. Never edit an older folder.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from tests.driver import Cli, shared_records
from tests.worlds import WORLDS
from throttlectl.changes import recorder
from throttlectl.sandbox.server import Sandbox

# Needs only names, so a test can build the same functions again and restore them.
LAST_KILL = "kill billing plain --reason 'retry storm {{é}}'"


def record(sandbox, home):
    """The drills' changes, each made from its world's starting state, and then LAST_KILL."""
    shared, cli = {}, Cli(sandbox, home)
    drills = [(world, drill) for world in WORLDS.values() for drill in world.DRILLS]
    scenes = [(world, [drill] if isinstance(drill, str) else drill) for world, drill in drills]
    scenes.append((WORLDS["functions"], ["kill worker", "restore worker"]))
    for world, lines in [*scenes, (WORLDS["functions"], [LAST_KILL])]:
        sandbox.reset()
        world.build(sandbox)
        for line in lines:
            cli(f"{line} --yes")
        shared |= shared_records(sandbox, "/throttlectl-closed") | shared_records(sandbox)
    with closing(sqlite3.connect(cli.journal)) as journal:
        (version,) = journal.execute("PRAGMA user_version").fetchone()
        dump = "\n".join([*journal.iterdump(), f"PRAGMA user_version = {version};\n"])
    return {"journal.sql": dump, "shared.json": json.dumps(shared, indent=1) + "\n"}


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    with (
        Sandbox() as sandbox,
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, sandbox.environment(Path(home)), clear=True),
        patch.object(recorder, "local_user", lambda: "oncall@laptop"),
    ):
        files = record(sandbox, Path(home))
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
