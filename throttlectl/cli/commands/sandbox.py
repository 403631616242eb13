"""The `sandbox` command, which runs a shell or a command against the simulated account."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from throttlectl.cli.help import examples, new_app
from throttlectl.common.errors import Exit, Note
from throttlectl.output.console import Console

app = new_app()

_COMMAND_NOT_FOUND = 127
_PROMPT = "(sandbox) $ "


class Incident(StrEnum):
    RUNAWAY = "runaway"
    BACKLOG = "backlog"
    LOOP = "loop"
    FLOOD = "flood"
    HEALTHY = "healthy"


# For each incident: what is happening, and what to try after `status`.
_TOURS = {
    Incident.RUNAWAY: (
        "order-worker has run away",
        ("kill order-worker", "tail", "restore order-worker"),
    ),
    Incident.BACKLOG: (
        "order-worker has fallen hours behind its queue",
        ("trigger list", "trigger set order-worker --max-concurrency 100", "tail"),
    ),
    Incident.LOOP: (
        "thumbnails is invoking itself through S3",
        ("concurrency show thumbnails", "kill thumbnails", "tail"),
    ),
    Incident.FLOOD: (
        "one address is flooding the API shop",
        ("why shop prod --logs", "tail --stage shop:prod"),
    ),
    Incident.HEALTHY: ("all is busy and well", ("tail", "audit")),
}
_PROFILES = Note(
    "To rehearse signing in, add --profile sso, role or mfa. Any 6 digits but 000000 are an MFA "
    "code, once. `cat ~/.aws/config` shows the other profiles."
)


@app.command(
    epilog=examples(
        "sandbox",
        "sandbox --incident backlog -- throttlectl status",
        "sandbox -- sh rehearsal.sh",
        "sandbox --tls --profiles",
    ),
    context_settings={"allow_interspersed_args": False},
)
def sandbox(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="What to run. Default: a shell."),
    ] = None,
    incident: Annotated[
        Incident,
        typer.Option(
            metavar="NAME",
            help="runaway (the default), backlog, loop, flood or healthy.",
            show_default=False,
        ),
    ] = Incident.RUNAWAY,
    tls: Annotated[
        bool, typer.Option("--tls", help="Serve HTTPS, with AWS_CA_BUNDLE set to trust it.")
    ] = False,
    profiles: Annotated[
        bool,
        typer.Option("--profiles", help="Add sample SSO, role and MFA profiles, in a new HOME."),
    ] = False,
) -> None:
    """Rehearse on a simulated account in mid-incident.

    COMMAND gets dummy credentials, a loopback endpoint and a journal of its own. Its output and
    exit code pass through. Nothing is kept afterwards.
    """
    console = Console()
    try:
        from throttlectl.sandbox.incident import populate
        from throttlectl.sandbox.profiles import write_profiles
        from throttlectl.sandbox.server import Sandbox
    except ModuleNotFoundError as missing:
        text = f"Error: the sandbox needs {missing.name}. In a clone of throttlectl, run:"
        console.tell(Note(text, ("pip install '.[sandbox]'",), "bad"))
        raise typer.Exit(Exit.FAILED) from None
    with Sandbox(tls=tls) as server, tempfile.TemporaryDirectory(prefix="throttlectl-") as home:
        with console.activity.progress("Starting the sandbox"):
            populate(server, incident)
        environment = server.environment(Path(home))
        if profiles:
            environment |= write_profiles(Path(home), server.now())
        # COMMAND must find this very throttlectl, even if its environment is not on PATH.
        scripts = str(Path(sys.executable).parent)
        environment["PATH"] = os.pathsep.join([scripts, environment.get("PATH", os.defpath)])
        if not command:
            command = _open_shell(environment, incident)
            if profiles:
                console.tell(_PROFILES)
        code = _run(command, environment, console)
    raise typer.Exit(code)


def enter_shell() -> None:
    """For a script that is already inside a sandbox: become its shell."""
    environment = dict(os.environ)
    shell = _open_shell(environment, Incident.RUNAWAY)
    os.execvpe(shell[0], shell, environment)


def _open_shell(environment: dict[str, str], incident: Incident) -> list[str]:
    happening, tour = _TOURS[incident]
    welcome = (
        f"This is a sandbox: a simulated account with simulated traffic, where {happening}. "
        "Nothing here reaches AWS. Leave with `exit`. Try:"
    )
    Console().tell(Note(welcome, tuple(f"throttlectl {words}" for words in ("status", *tour))))
    environment["PS1"] = _PROMPT
    return _bare_shell()


def _bare_shell() -> list[str]:
    """A shell that skips its start-up files, which could bring real credentials back."""
    return ["bash", "--norc", "--noprofile"] if shutil.which("bash") else ["env", "-u", "ENV", "sh"]


def _run(command: list[str], environment: dict[str, str], console: Console) -> int:
    try:
        child = subprocess.Popen(command, env=environment)
    except OSError as error:
        console.tell(Note(f"Error: cannot run {command[0]}: {error.strerror}.", tone="bad"))
        return _COMMAND_NOT_FOUND
    # Ctrl-C reaches the child by itself, and the sandbox must outlive the child.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
    code = child.wait()
    # As in a shell, death by signal N is reported as 128 + N.
    return code if code >= 0 else 128 - code
