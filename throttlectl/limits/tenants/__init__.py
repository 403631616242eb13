"""Per-tenant counters in DynamoDB: reading them, and granting, resetting and blocking.

Handlers store counters in many ways. `description` says how one table stores them, and `layouts`
turns that table's rows into the one `counter.Counter`, with `key_templates` for their keys.
`tables` picks the table that a command is for, from the part of throttlectl.yaml that `section`
validates.

To read, `reader` fetches rows by key where it can, and otherwise through the budgeted `scan`, and
`survey` gathers what they show. `windows` works out a window's length where a row does not state
it.

To change, `planning` builds the change sets, for the counters that `targets` picks and that
`new_rows` shapes. Handlers keep writing meanwhile, so a change adjusts a row and never overwrites
it. `settings` has each kind of adjustment, `adjustment` the conditional write that they share, and
`marks` the note left in the row that makes a retry and an undo safe. `wording` reads and writes
times.
"""
