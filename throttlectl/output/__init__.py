"""How anything reaches the screen. Nothing here knows about AWS.

A command describes its result as the `blocks` (tables, notes and laid-out lines), and `console`
prints them in the format that was asked for, using `tables`. `progress` shows slow work on stderr.
`live` and `live_parts` draw the full-screen view, and `prometheus` writes that text format.
"""
