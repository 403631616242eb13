"""Runs a command as if its process were killed at one of its calls."""

import sqlite3
import threading
from contextlib import closing

from throttlectl.sandbox.call import Dropped


def run_and_die(cli, command, is_due, lands):
    """From the call that `is_due`, no other arrives, and the journal stays as it was.

    `lands` says whether that call itself arrives. Returns the result if the command outlived it.
    """
    faults, dead, lock = cli.sandbox.faults, threading.Event(), threading.Lock()
    remains = sqlite3.connect(":memory:", check_same_thread=False)

    def strike(call):
        with lock:
            if not dead.is_set() and is_due(call):
                dead.set()
                with closing(sqlite3.connect(cli.journal)) as journal:
                    journal.backup(remains)
        drop_if_dead(call)

    def drop_if_dead(_):
        if dead.is_set():
            raise Dropped

    cli.journal.parent.mkdir(parents=True, exist_ok=True)
    faults.before_call = drop_if_dead if lands else strike
    faults.after_call = strike if lands else None
    result = cli(command, exits=None)
    faults.clear()
    with closing(remains), closing(sqlite3.connect(cli.journal)) as journal:
        if dead.is_set():
            remains.backup(journal)
    return None if dead.is_set() else result
