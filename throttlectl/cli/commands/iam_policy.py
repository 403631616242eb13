"""The `iam-policy` command, which prints the policy that the declared AWS calls need."""

import json
import re
from typing import Annotated

import typer

from throttlectl.cli.command import account_id, command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run
from throttlectl.common.errors import UsageError
from throttlectl.common.text import listing

app = new_app()

_USUAL_TABLES = ("rate-limits", "node-rate-limiter-flexible")


@command(
    app,
    "iam-policy",
    "reads",
    "iam-policy --table rate-limits",
    "iam-policy --read-only --region us-east-1 --account 123456789012",
)
def iam_policy(
    run: Run,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Only what the reading commands need.")
    ] = False,
    tables: Annotated[
        list[str] | None,
        typer.Option(
            "--table",
            metavar="NAME",
            help="A counter table to cover. Repeatable. Default: those in throttlectl.yaml.",
        ),
    ] = None,
    account: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Narrow the policy to this account.", callback=account_id),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Print the least IAM policy for operating, or for reading, as JSON.

    It is built from the calls that the code declares, and asks AWS nothing. --region and
    --account narrow it.
    """
    from throttlectl.aws.policy import build_policy, partition_in_force
    from throttlectl.limits.tenants.tables import configured_tables

    region = run.options.region
    for option, values, pattern in (
        ("--table", tables or [], r"[\w.*-]{1,255}"),
        ("--region", [region] if region else [], r"[a-z0-9-]+"),
    ):
        for value in values:
            if not re.fullmatch(pattern, value, re.ASCII):
                raise UsageError(f"{option} {value!r} cannot be part of an ARN. Check it.")
    configured = [] if tables else [table.name for table in configured_tables(config)]
    covered = tables or configured or _USUAL_TABLES
    policy = build_policy(
        read_only=read_only,
        partition=partition_in_force(run.options.profile, region),
        region=region,
        account=account,
        tables=covered,
    )
    run.console.write(json.dumps(policy, indent=2))
    if not tables:
        which = "configured" if configured else "usual"
        run.console.tell(
            f"It covers the {which} tables: {listing(covered)}. For others, use --table."
        )
