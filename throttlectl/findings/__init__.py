"""What is wrong with an account, and what to do about it, as data.

A rule (rules/) is a function from the account model to findings. A `Finding` (finding.py) says
what is wrong, and holds each `Remedy`: a command that can be printed or run. `audit` runs every
rule over a day, `status` runs those about now, and why/ follows the path of one request.
"""
