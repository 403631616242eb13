"""The one way to change anything, and the record of what was changed.

A command builds a change set (change_set.py) out of settings (setting.py). The executor writes it
(executor.py, lanes.py, read_back.py), and adds what happens to the change log (log.py) as events
(events.py). The log is stored on this machine (journal.py) and in Parameter Store (sharing.py).
Comparing it with AWS (reconcile.py) tells which steps are still in force, and undo.py turns those
into the change set that takes them back. docs/architecture.md follows one change through all this.
"""
