"""Triggers, as a table and as JSON."""

from collections.abc import Sequence
from typing import Any

from throttlectl.aws import pipes
from throttlectl.aws.triggers import Trigger
from throttlectl.cli.run import Run
from throttlectl.common.errors import Failure, Note
from throttlectl.output.blocks import Cell, Table

_STATES = {"Disabled": "paused", "Disabling": "pausing"}


def trigger_document(trigger: Trigger) -> dict[str, Any]:
    return {
        "id": trigger.uuid,
        "function": trigger.function,
        "qualifier": trigger.qualifier,
        "source": trigger.source,
        "source_arn": trigger.source_arn,
        "state": trigger.state,
        "enabled": trigger.enabled,
        "max_concurrency": trigger.max_concurrency,
        "topic": trigger.topic,
        "pipe": trigger.is_pipe,
    }


def trigger_table(triggers: Sequence[Trigger]) -> Table:
    rows = [
        (
            trigger.target,
            f"{trigger.service} pipe" if trigger.is_pipe else trigger.service,
            trigger.name,
            Cell(
                trigger.state,
                _STATES.get(trigger.state, trigger.state.lower()),
                "plain" if trigger.enabled else "warning",
            ),
            trigger.max_concurrency,
        )
        for trigger in triggers
    ]
    return Table(("Function", "Type", "Source", "State", "Max concurrency"), rows, "No trigger.")


def report_unlisted_pipes(run: Run, failure: Failure | None) -> None:
    """A role or an endpoint that knows nothing of pipes still gets a whole answer on the rest."""
    if failure and pipes.is_off_limits(failure):
        run.console.tell(Note(f"Pipes were not checked. {failure}", tone="warning"))
    elif failure:
        run.could_not_read(f"Pipes could not be listed. {failure}")
