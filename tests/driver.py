"""Runs throttlectl as a user would, in this process or in its own."""

import io
import json
import os
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from throttlectl.cli.app import root
from throttlectl.output.console import Console

THROTTLECTL = str(Path(sys.executable).with_name("throttlectl"))
Stream = io.StringIO


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.err + self.out

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    def __init__(self, sandbox, home, user="oncall"):
        self.sandbox = sandbox
        self.home = home
        self.user = user

    @property
    def journal(self):
        return self.home / "state" / "journal.sqlite3"

    @property
    def environment(self):
        environment = self.sandbox.environment(self.home)
        return environment | {"AWS_ACCESS_KEY_ID": self.user, "LOGNAME": self.user}

    def __call__(self, line, *words, exits=0, answers=None, env=None):
        """Run `line`, split as a shell would, then `words` as they are, and check the exit code.

        `exits=None` takes any. `answers` stands in for a terminal: each is typed in turn, and
        may be a function that runs while the question is up.
        """
        out, err = Stream(), Stream()
        environment = self.environment | {"THROTTLECTL_DEBUG": "1"} | (env or {})
        code = None
        with (
            patch.dict(
                os.environ, {k: v for k, v in environment.items() if v is not None}, clear=True
            ),
            patch.object(Console, "can_ask", answers is not None),
            patch.object(sys, "stdin", _Keyboard(answers or [])),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                root().main([*shlex.split(line), *map(str, words)], prog_name="throttlectl")
            except SystemExit as stop:
                code = stop.code
        result = Result(code, out.getvalue(), err.getvalue())
        assert exits is None or code == exits, f"{line} exited {code}:\n{result.text}"
        return result

    def paste(self, command, *words, **expectations):
        """Run a command that throttlectl suggested."""
        return self(command.strip().removeprefix("throttlectl "), *words, **expectations)

    def start(self, line, **options):
        """Start the installed command in a process of its own."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [THROTTLECTL, *shlex.split(line)], env=self.environment, text=True, **pipes | options
        )


class _Keyboard(io.StringIO):
    def __init__(self, answers):
        super().__init__()
        self._answers = iter(answers)

    def readline(self, *_):
        answer = next(self._answers, "")
        return f"{answer() if callable(answer) else answer}\n"


def suggestions(text):
    """The commands that some output suggests."""
    return [line.strip() for line in text.splitlines() if line.startswith("  throttlectl ")]


def shared_records(sandbox, root="/throttlectl"):
    paginator = sandbox.client("ssm").get_paginator("get_parameters_by_path")
    pages = paginator.paginate(Path=root, Recursive=True)
    return {item["Name"]: item["Value"] for page in pages for item in page["Parameters"]}
