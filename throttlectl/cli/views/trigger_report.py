"""Triggers, as a table and as JSON."""

from collections.abc import Sequence
from typing import Any

from throttlectl.account.backlogs import Backlogs
from throttlectl.account.lag import Lag
from throttlectl.account.unread import by_cause
from throttlectl.aws import pipes
from throttlectl.aws.triggers import Trigger
from throttlectl.cli.run import Run
from throttlectl.common.errors import Failure, Note, Tone
from throttlectl.common.text import iso, span
from throttlectl.output.blocks import UNKNOWN, Block, Cell, Table, Value

_STATES = {"Disabled": "paused", "Disabling": "pausing"}


def trigger_document(trigger: Trigger, backlogs: Backlogs) -> dict[str, Any]:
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
        "max_pollers": trigger.max_pollers,
        **lag_document(backlogs.of_trigger(trigger)),
    }


def lag_document(lag: Lag | None) -> dict[str, Any]:
    """Whatever is not known is null."""
    return {
        "waiting": lag and lag.waiting,
        "oldest_seconds": lag and lag.oldest_seconds and round(lag.oldest_seconds),
        "trend": lag and lag.trend,
        "drains_at": lag and lag.drains_at and iso(lag.drains_at),
        "loses_data_at": lag and lag.loses_data_at and iso(lag.loses_data_at),
    }


def trigger_blocks(triggers: Sequence[Trigger], backlogs: Backlogs) -> list[Block]:
    """The table, and under it a sentence on each backlog."""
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
            *_backlog_cells(trigger, backlogs),
        )
        for trigger in triggers
    ]
    columns = ("Function", "Type", "Source", "State", "Max concurrency", "Waiting", "Oldest")
    return [Table(columns, rows, "No trigger."), *backlog_notes(backlogs)]


def backlog_notes(backlogs: Backlogs) -> list[Block]:
    late = [lag for lag in backlogs.lags if lag.is_behind or lag.is_expiring]
    notes = [Note(lag.in_words(), tone="bad" if lag.is_expiring else "warning") for lag in late]
    return ["", *notes] if notes else []


def _backlog_cells(trigger: Trigger, backlogs: Backlogs) -> tuple[Value, Value]:
    lag = backlogs.of_trigger(trigger)
    if lag is None:
        return UNKNOWN, UNKNOWN
    if lag.oldest_seconds is None:
        return lag.waiting, None
    tone: Tone = "warning" if lag.is_behind else "plain"
    return lag.waiting, Cell(round(lag.oldest_seconds), span(lag.oldest_seconds), tone)


def report_unread_backlogs(run: Run, backlogs: Backlogs) -> None:
    """The triggers are the answer, and it is whole without these, so the exit code stays."""
    for failure in by_cause([*backlogs.unread, *backlogs.refused]):
        run.console.tell(Note(failure.message, tone="warning"))


def report_unlisted_pipes(run: Run, failure: Failure | None) -> None:
    """A role or an endpoint that knows nothing of pipes still gets a whole answer on the rest."""
    if failure and pipes.is_off_limits(failure):
        run.console.tell(Note(f"Pipes were not checked. {failure}", tone="warning"))
    elif failure:
        run.could_not_read(f"Pipes could not be listed. {failure}")
