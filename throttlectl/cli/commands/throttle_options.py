"""What `stage`, `plan`, `size` and `simulate` agree on about a throttle's and a quota's options."""

from enum import StrEnum
from typing import Annotated

import typer

LEAST_RATE = 0.001
BURST_HELP = "Requests at once. Left out, it is at most twice the rate."

MethodOption = Annotated[
    str | None,
    typer.Option(
        "--method", "--route", metavar="METHOD", help="Only this one, such as 'POST /reports'."
    ),
]


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
