"""Keep a key's secret value, typed in the wrong place, out of usage errors and the history."""

import re
from dataclasses import replace
from typing import Any

from typer.core import TyperGroup
from typer.exceptions import TyperException

from throttlectl.cli.run import Run
from throttlectl.common.text import HIDDEN

# A value has 20 characters or more. Words and names that long are broken by spaces or hyphens.
_UNBROKEN = re.compile(r"[A-Za-z0-9]{20,}")
_LONG_WORD = re.compile(r"[^\s'\"()]{20,}")


class DiscreetGroup(TyperGroup):
    """Hides long words in usage errors, because Typer quotes any argument that it cannot parse."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except TyperException as error:
            error.message = _LONG_WORD.sub(HIDDEN, error.message)
            raise


def hide_in_reason(run: Run) -> None:
    """The reason is stored in the journal, and shared with the team."""
    if run.options.reason:
        run.options = replace(run.options, reason=_UNBROKEN.sub(HIDDEN, run.options.reason))
