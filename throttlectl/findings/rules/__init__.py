"""The rules, a module for each kind of resource.

A rule is a generator from `Evidence` to findings, marked with `@checks(ID)`. It changes nothing,
and makes no call of its own: every fact comes from the account model. A problem that `status` or
`why` can also report takes its remedy from remedies.py, so that all three give the same advice.

now.py has the rules that `status` runs. They take `Present`, which needs no sweep of the fleet.
"""
