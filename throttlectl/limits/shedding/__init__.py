"""The operator's side of load shedding. The handler's side is `throttlectl.guard`.

`view` reads a shedder's policy and state, and says what it is doing. `planning` builds the change
sets for a new policy, and `settings` reads and writes the item that stores it.
"""
