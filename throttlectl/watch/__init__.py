"""The frames of the live table, one after another, on a budget.

A `Frame` (frame.py) is the account's `Overview` with what only the table shows. A `Watcher` builds
each one, reading again only what has gone stale. A `Feed` keeps the last good frame through an
outage. Drawing a frame is the job of cli/views/.
"""
