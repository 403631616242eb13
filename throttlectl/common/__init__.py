"""What every other package uses. Nothing here imports from the rest of throttlectl.

`errors` has the exit codes and the errors that lead to them, and `text` the shared wording and
quoting. `parallel` runs calls side by side, and `waiting` records what they are waiting for.
`config_path` finds throttlectl.yaml and `config` reads a section of it, through `yaml_file`, which
validates the values that `yaml_tree` parses. `bucket` is a model of a token bucket.
"""
