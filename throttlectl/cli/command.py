"""The decorator that gives every command the common options and one way of failing."""

import errno
import inspect
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from throttlectl.cli.help import examples as example_epilog
from throttlectl.cli.run import Options, Run
from throttlectl.common.errors import Exit, Failure, Note
from throttlectl.common.text import without_key_values
from throttlectl.output.blocks import Format

if TYPE_CHECKING:
    from throttlectl.changes.change_set import ChangeSet

Handler = Callable[..., "ChangeSet | Exit | None"]
Access = Literal["offline", "reads", "writes"]

_MOST_REASON_CHARACTERS = 500
_DISK_FULL = "The disk is full: free some space, or send the output elsewhere."
_NO_ACCESS = "Check the path and its permissions."
# Errors that come from the machine and not from a bug, and what to do about each.
_SYSTEM_FAULTS = {
    errno.ENOSPC: _DISK_FULL,
    errno.EDQUOT: _DISK_FULL,
    errno.EFBIG: "Raise `ulimit -f`, or send the output elsewhere.",
    errno.EIO: "Check the disk or the terminal that the output goes to.",
    errno.EACCES: _NO_ACCESS,
    errno.EPERM: _NO_ACCESS,
    errno.EROFS: _NO_ACCESS,
    errno.EMFILE: "Raise `ulimit -n`.",
    errno.ENFILE: "Close some programs.",
    errno.ENOMEM: "Free some memory.",
}


def account_id(typed: str | None) -> str | None:
    # AWS's console shows an id as 1234-5678-9012.
    digits = typed and typed.replace("-", "").strip()
    if digits is not None and not re.fullmatch(r"[0-9]{12}", digits):
        raise typer.BadParameter("an account id has 12 digits.")
    return digits


def _reason(typed: str | None) -> str | None:
    if typed and len(typed) > _MOST_REASON_CHARACTERS:
        raise typer.BadParameter(f"keep it to {_MOST_REASON_CHARACTERS} characters.")
    return typed and without_key_values(typed)


def _not_empty(typed: str | None) -> str | None:
    """An unset shell variable must not quietly mean the default account or region."""
    if typed is not None and not typed.strip():
        raise typer.BadParameter("it is empty. Give a value, or leave the option out.")
    return typed


def _text_option(
    flag: str, metavar: str, help_: str, check: Callable[..., Any] = _not_empty
) -> Any:
    return Annotated[
        str | None, typer.Option(flag, metavar=metavar, help=help_, callback=check)
    ], None


def _switch_option(*flags: str, help_: str) -> Any:
    return Annotated[bool, typer.Option(*flags, help=help_)], False


# Each of these tables maps a field of `Options` to its (annotation, default).
_OUTPUT = {
    "output": (
        Annotated[
            Format,
            typer.Option("--output", "-o", metavar="FORMAT", help="table, json, tsv or markdown."),
        ],
        Format.TABLE,
    )
}
_TARGET = {
    "profile": _text_option("--profile", "NAME", "The AWS profile."),
    "region": _text_option("--region", "REGION", "The AWS region."),
    "account": _text_option("--account", "ID", "Refuse to run in any other account.", account_id),
    "endpoint_url": _text_option("--endpoint-url", "URL", "Call this endpoint instead of AWS's."),
}
_WRITING = {
    "dry_run": _switch_option("--dry-run", help_="Show what would change, and change nothing."),
    "yes": _switch_option("--yes", "-y", help_="Do not ask. This never waives a guard."),
    "reason": _text_option(
        "--reason", "TEXT", "Why. The whole team can read it in the history.", _reason
    ),
    "keep": _switch_option("--keep", help_="The change is meant to stay: do not leave it open."),
}
_COMMON: dict[Access, dict[str, Any]] = {
    "offline": _OUTPUT,
    "reads": _OUTPUT | _TARGET,
    "writes": _WRITING | _OUTPUT | _TARGET,
}

AcceptLoss = Annotated[
    bool, typer.Option("--accept-loss", help="Go ahead even if events or messages may be lost.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Put back values that someone has changed since, too.")
]


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Let a negative number reach its argument's range check, not pass for an option.

        Unknown options are let through only when the numbers are the only unknown ones.
        """
        numbers = [word for word in args if re.fullmatch(r"-[0-9.]+", word)]
        flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        others = {word.partition("=")[0] for word in args if word.startswith("-")} - set(numbers)
        ctx.ignore_unknown_options = ctx.ignore_unknown_options or bool(numbers and others <= flags)
        return super().parse_args(ctx, args)


def command(
    app: typer.Typer, name: str, access: Access, *examples: str, **settings: Any
) -> Callable[[Handler], Handler]:
    """Register `handler(run, ...)`, which returns its exit code, or None for 0.

    A handler that writes returns a change set instead, which is then previewed, confirmed and
    applied. That is the only way in which a command changes a limit.

    A handler may redefine a common option by naming a parameter after it. A parameter whose type
    is a dataclass stands for its fields, so that commands can share a group of options.
    """

    def register(handler: Handler) -> Handler:
        declared = list(inspect.signature(handler).parameters.values())[1:]
        groups: dict[str, Any] = {}
        own: list[inspect.Parameter] = []
        for parameter in declared:
            annotation: Any = parameter.annotation
            if is_dataclass(parameter.annotation):
                groups[parameter.name] = annotation
                own += _fields(annotation)
            else:
                own.append(parameter)
        taken = {parameter.name for parameter in own}
        common = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for key, (kind, default) in _COMMON[access].items()
            if key not in taken
        ]

        def invoke(**values: Any) -> None:
            options = Options(
                **{parameter.name: values.pop(parameter.name) for parameter in common}
            )
            for key, group in groups.items():
                values[key] = group(*(values.pop(field.name) for field in _fields(group)))
            raise typer.Exit(_run(handler, Run(options), values))

        # Typer learns a command's help and options by inspecting the function that it is given.
        invoke.__doc__ = handler.__doc__
        invoke.__annotations__ = {p.name: p.annotation for p in own + common}
        vars(invoke)["__signature__"] = inspect.Signature(own + common)
        app.command(name, cls=_Command, epilog=example_epilog(*examples), **settings)(invoke)
        return handler

    return register


def _fields(group: type) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


def _run(handler: Handler, run: Run, values: dict[str, Any]) -> int:
    """Run the handler, and turn however it ends into a message and an exit code."""
    try:
        returned = handler(run, **values)
        if not isinstance(returned, Exit | None):
            from throttlectl.cli.writing import apply

            returned = apply(run, returned)
        if returned:
            return int(returned)
        return int(Exit.INCOMPLETE if run.incomplete else Exit.DONE)
    except Failure as failure:
        note, code = Note(f"Error: {failure}", failure.commands, "bad"), failure.exit_code
    except KeyboardInterrupt:
        note, code = Note("Interrupted.", tone="warning"), Exit.INTERRUPTED
    except Exception as error:
        advice = "Check `throttlectl history`." if run.has_written else "Nothing was changed."
        if isinstance(error, OSError) and error.errno in _SYSTEM_FAULTS:
            note = Note(f"Error: {_system_fault(error)} {advice}", tone="bad")
        elif os.environ.get("THROTTLECTL_DEBUG"):
            raise
        else:
            note = Note(
                f"Error: throttlectl has a bug ({type(error).__name__}: {str(error)[:200]}). "
                f"{advice} THROTTLECTL_DEBUG=1 shows the traceback to report.",
                tone="bad",
            )
        code = Exit.INCOMPLETE if run.has_written else Exit.FAILED
    with suppress(OSError):  # With stderr on a full disk, the exit code is all that can be told.
        run.console.activity.clear()
        run.console.tell(note)
    return int(code)


def _system_fault(error: OSError) -> str:
    cause = f"{error.strerror} ({error.filename})" if error.filename else error.strerror
    return f"{cause}. {_SYSTEM_FAULTS[error.errno or 0]}"
