"""API keys: switching one off or on, granting it requests, and moving it to another plan.

`names` finds the key that the user means, `planning` builds the change sets, and `settings` reads
and writes the values that they change. Nothing here shows or stores a key's secret value.
"""
