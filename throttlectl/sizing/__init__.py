"""Choosing limits: `size` works them out from what a dependency can take, and `simulate` tries
them against a pattern of traffic. Only duration.py reads from AWS; the rest is arithmetic.
"""
