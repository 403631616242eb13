"""API Gateway stages: the default throttle, and each method's or route's own.

AWS keeps a throttle in an entry, beside that method's caching, logging and metrics. `entries` has
the rules for changing one without the others, and `keys` turns a method's name into its entry's.

To read, `names` finds what the user means, and `loading` fills the model in `view`. To change,
`planning` builds the change sets, and `settings` reads and writes the entries, with `retries` for
when someone else is writing too. `undoing` fits an undo to the stage as it is now, and `advice`
holds what a change and an undo both have to say.
"""
