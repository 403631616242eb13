"""The guard on brakes. A brake is any change that stops or slows a function or its triggers.

`guard` works out what waits behind the function and when that starts to expire. It shows the
time, and asks for consent if the loss would begin within the hour or a check failed.
"""
