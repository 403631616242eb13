"""`--config`, for the commands that read throttlectl.yaml."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The settings file. Default: throttlectl.yaml in the working folder, if it is there.",
    ),
]
