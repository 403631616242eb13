"""The command table. A command's module is imported only when that command runs."""

import importlib
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from throttlectl import __version__
from throttlectl.cli.help import examples, new_app

# The sections of `--help`. Each maps a command's name to its module in cli/commands and its
# summary. That module's `app` holds a command, or a group of commands, of that name.
SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "See": {
        "status": ("status", "What is throttling now, and what to run next."),
        "tail": ("tail", "A live table of throttles and concurrency."),
        "why": ("why", "Say which limit is turning requests away."),
    },
    "Stop, and put back": {
        "kill": ("kill", "Stop runaway functions safely."),
        "restore": ("kill", "Bring killed functions back exactly."),
        "history": ("history", "Your changes, and the team's open ones."),
        "undo": ("history", "Take a change back."),
        "keep": ("history", "Close a change that is meant to stay."),
    },
    "Limits": {
        "concurrency": ("concurrency", "Lambda's reserved and provisioned concurrency."),
        "trigger": ("trigger", "Lambda's queue and stream triggers."),
        "stage": ("stage", "API Gateway's stage and method throttles."),
        "plan": ("plan", "Usage plans and their quotas."),
        "key": ("key", "API keys."),
        "tenant": ("tenant", "Per-tenant counters in DynamoDB."),
        "shed": ("shed", "Load shedding inside the handler."),
    },
    "From cron": {
        "audit": ("audit", "Find limits that are about to bite."),
        "alarms": ("alarms", "Check and create the throttling alarms."),
        "export": ("drift", "Write the limits in force as YAML."),
        "diff": ("drift", "Compare the account with an export or serverless.yml."),
    },
    "Choose numbers": {
        "size": ("size", "Turn a dependency's capacity into limits."),
        "simulate": ("simulate", "Model what a limit would do to some traffic."),
    },
    "Set up": {
        "iam-policy": ("iam_policy", "Print the least IAM policy that throttlectl needs."),
        "sandbox": ("sandbox", "Rehearse on a simulated account in mid-incident."),
    },
}
COMMANDS = {name: row for section in SECTIONS.values() for name, row in section.items()}


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # These stand-ins import nothing, and are enough to suggest or complete a command's name.
        self.commands = {
            name: TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()
        }

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.commands[args[0]] = load_command(args[0])
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), row[1]) for name, row in section.items()])


def load_command(name: str) -> Any:
    app = importlib.import_module(f"throttlectl.cli.commands.{COMMANDS[name][0]}").app
    group = typer.main.get_group(app)
    return group if group.name == name else group.commands[name]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"throttlectl {__version__}")
        raise typer.Exit


def _throttlectl(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find the AWS serverless limit that bites, change it safely, and put it back exactly.

    Exit codes: 0 done, 1 failed with nothing changed, 2 bad usage, 3 refused with nothing
    changed, 4 findings or differences, 5 incomplete.
    """


def root() -> Any:
    app = new_app(summary=_throttlectl.__doc__, add_completion=True)
    app.callback(
        cls=_LazyGroup,
        epilog=examples("status", "kill order-worker", "restore order-worker", "sandbox"),
    )(_throttlectl)
    return typer.main.get_command(app)
