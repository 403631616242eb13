"""What one run of a command works with."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from throttlectl.cli.sign_in_terminal import SignInTerminal
from throttlectl.common.errors import Failure, Note
from throttlectl.output.blocks import Block, Format
from throttlectl.output.console import Console

if TYPE_CHECKING:
    from throttlectl.aws.credentials import SignIn
    from throttlectl.aws.session import Aws
    from throttlectl.changes.log import ChangeLog


@dataclass(frozen=True)
class Options:
    output: Format = Format.TABLE
    profile: str | None = None
    region: str | None = None
    account: str | None = None
    endpoint_url: str | None = None
    dry_run: bool = False
    yes: bool = False
    reason: str | None = None
    keep: bool = False


class Run:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.console = Console(options.output)
        self.console.activity = self._terminal = SignInTerminal(self.console)
        self._sign_in: SignIn | None = None
        self._connecting = threading.Lock()
        self.incomplete = False
        self.has_written = False

    @cached_property
    def aws(self) -> "Aws":
        return self.connect(self.options.region)

    @cached_property
    def change_log(self) -> "ChangeLog":
        from throttlectl.changes.log import ChangeLog

        return ChangeLog(self.aws)

    def connect(self, region: str | None) -> "Aws":
        from throttlectl.aws.credentials import SignIn
        from throttlectl.aws.pacing import Pacer
        from throttlectl.aws.session import Aws, Target

        options = self.options
        target = Target(options.profile, region, options.endpoint_url, options.account)
        with self._connecting:
            self._sign_in = self._sign_in or SignIn(self._terminal)
            aws = Aws(target, Pacer(self.console.activity.countdown), self._sign_in)
            # Any MFA code is asked for now, before the command starts to time its lookups.
            # A failure comes up again at the first call, and some commands need none.
            with suppress(Failure):
                aws.sign_in.ensure()
        aws.check_account()
        return aws

    def show(self, document: object, *blocks: Block) -> None:
        """Print the result, headed by the account and region if AWS was asked."""
        if "aws" in vars(self):
            scope = Note(self.aws.describe(), tone="quiet")
            blocks = (scope, *blocks)
            if self.console.format is Format.JSON:
                self.console.tell(scope)
        self.console.result(document, *blocks)

    def could_not_read(self, *problems: Failure | str) -> None:
        """Say what is missing from the result. The command then exits 5."""
        notes = [
            problem.note if isinstance(problem, Failure) else Note(problem) for problem in problems
        ]
        for note in dict.fromkeys(notes):
            self.incomplete = True
            self.console.tell(Note(f"Incomplete: {note.text}", note.commands, "warning"))


def waivers(*, accept_loss: bool = False, force: bool = False) -> frozenset[str]:
    given = {"--accept-loss": accept_loss, "--force": force}
    return frozenset(option for option, is_given in given.items() if is_given)
