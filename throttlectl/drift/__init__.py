"""Where an account differs from a file: `export` and `diff`.

exporting.py writes the account's limits in the format of export_format.py. Each kind of file has a
comparer (against_export.py, against_service.py) that pairs what the file wants with the account
model's facts. Both hand each pair to comparison.py, which decides whether the two differ and words
the command that would mend it.
"""
