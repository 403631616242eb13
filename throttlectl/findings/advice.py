"""The one command that `status` says to run next."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account.readings import THROTTLES
from throttlectl.aws.errors import Denied
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.present import Present


def advise(present: Present, findings: Sequence[Finding]) -> Remedy:
    """The worst finding's best remedy or, with no finding, where else to look.

    `findings` are worst first. The remedy's purpose is worded to stand alone.
    """
    aws, overview = present.aws, present.overview
    if isinstance(overview.metrics_error, Denied):
        return Remedy.of(
            aws, "Metrics are denied to this role. It needs this policy.", "iam-policy"
        )
    if overview.metrics_error:
        return Remedy.of(aws, "Metrics could not be read. This keeps trying.", "tail")
    for finding in findings:
        if finding.remedies:
            best = finding.remedies[0]
            return replace(best, purpose=f"{finding.evidence} {best.purpose}")
    if overview.problems or present.change_problems or present.unread:
        return Remedy.of(
            aws, "Nothing that could be read is throttling. This keeps trying.", "tail"
        )
    has_data = overview.totals.level(THROTTLES) is not None
    if present.changes:
        state = "Nothing is throttling." if has_data else "Lambda has no recent data here."
        purpose = f"{state} Undo or keep the open change."
        return Remedy.of(aws, purpose, "history", present.changes[-1].id)
    deleted = {function.name for function in overview.functions if function.gone}
    if behind := [name for name in present.backlogs.behind if name not in deleted]:
        purpose = f"Work is waiting for {behind[0]}. See where, and whether anything reads it."
        return Remedy.of(aws, purpose, "concurrency show", behind[0])
    if not has_data:
        purpose = "Lambda has no recent data here. Check the region, or look back."
        return Remedy.of(aws, purpose, "tail", since="3h")
    purpose = (
        "No function is throttling, and no stage's limit refuses many requests. "
        "If one client gets 429s, check its usage plan."
    )
    return Remedy.of(aws, purpose, "plan list")
