"""Usage plans: their throttle, quota and per-method limits, and what their keys have used.

`names` finds the plan that the user means. `planning` builds the change sets, with a warning from
`exhaustion` when a quota would cut keys off, and `settings` reads and writes the values that they
change. `usage` reports each key's use of the current period, whose dates come from `periods`.
"""
