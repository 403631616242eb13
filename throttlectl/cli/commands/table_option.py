"""`--table`, for the commands that work on a handler's DynamoDB table."""

from typing import Annotated

import typer

TableOption = Annotated[
    str | None,
    typer.Option(
        "--table",
        metavar="NAME",
        help="The handler's DynamoDB table. Default: the only one in throttlectl.yaml.",
    ),
]
