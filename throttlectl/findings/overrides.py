"""A change whose value something else, such as a deploy, has replaced. `status` and `audit` both
report it, in the same words."""

from collections.abc import Iterable, Iterator

from throttlectl.aws.session import Aws
from throttlectl.changes.records import Change
from throttlectl.common.text import listing, span
from throttlectl.findings.finding import Finding, Remedy, Severity


def overridden_changes(aws: Aws, changes: Iterable[Change], now: float) -> Iterator[Finding]:
    for change in changes:
        replaced = change.replaced_entries
        if not replaced:
            continue
        made = f"{change.title}, by {change.person}, {span(now - change.at)} ago"
        values = listing(
            (
                f"{entry.step.setting} is {entry.step.setting.show(entry.live)}"
                for entry in replaced
            ),
            most=3,
        )
        evidence = f"Change {change.id} ({made}) no longer holds: {values}."
        accept = Remedy.of(aws, "If the new value is right, close the change.", "keep", change.id)

        severity: Severity = "info"
        remedies = [accept]
        if stopped := list(dict.fromkeys(entry.step.lane for entry in replaced if entry.is_stop)):
            # Anyone can write a record, so no command that stops something is offered for one.
            severity = "critical"
            evidence += " If it must stay stopped, kill it again."
            purpose = "If the cause is fixed, finish the restore. The new value stays."
            remedies = [Remedy.of(aws, purpose, "restore", *stopped)]
        elif any(entry.step.setting.stops(entry.step.after) for entry in replaced):
            severity = "warning"
        yield Finding("change-overridden", severity, change.id, evidence, remedies)
