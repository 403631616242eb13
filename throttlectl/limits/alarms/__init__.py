"""The CloudWatch alarms that tell someone when a limit bites.

needs.py says which alarms an account should have, coverage.py which existing alarm meets each
need, and planning.py turns the gaps into a change set.
"""
