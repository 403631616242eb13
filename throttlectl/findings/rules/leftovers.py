"""What an incident leaves behind: open changes, and shedders that were steered by hand."""

from collections.abc import Iterator

from throttlectl.findings import remedies
from throttlectl.findings.evidence import Evidence
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.overrides import overridden_changes
from throttlectl.findings.registry import checks
from throttlectl.findings.rules.wording import who_when_why
from throttlectl.limits.shedding.view import Shedding, exact_percent


@checks("change-forgotten")
def change_forgotten(evidence: Evidence) -> Iterator[Finding]:
    # Newest first, which is the order in which they come off.
    for change in reversed(evidence.changes):
        age = evidence.now - change.at
        lasting = [entry for entry in change.open_entries if entry.step.expires_at is None]
        if not lasting or age <= evidence.thresholds.change_age:
            continue
        later = [entry.covered_by.change for entry in lasting if entry.covered_by]
        undo = f"undo it after {later[0].id}" if later else "undo it"
        yield Finding(
            "change-forgotten",
            "warning",
            change.id,
            f"{who_when_why(change, evidence.now)} It is still open: {undo}, or `keep` it.",
            [
                remedies.take_back(evidence.aws, change),
                Remedy.of(evidence.aws, "Or accept the change as permanent.", "keep", change.id),
            ],
            round(age),
        )


@checks("change-overridden")
def change_overridden(evidence: Evidence) -> Iterator[Finding]:
    return overridden_changes(evidence.aws, evidence.changes, evidence.now)


@checks("shedder-overridden")
def shedder_overridden(evidence: Evidence) -> Iterator[Finding]:
    for shedder in _shedders(evidence):
        mode, share = shedder.policy.mode, shedder.policy.forced_share
        if mode != "enforce":
            state = "is off" if mode == "off" else "only observes"
            harm = f"{state}, so nothing protects the dependency from overload"
        elif share is not None:
            harm = f"is forced to refuse {exact_percent(share)} of callers, whatever the latency"
        else:
            continue
        yield Finding(
            "shedder-overridden",
            "warning",
            f"{shedder.table}/{shedder.name}",
            f"Shedder {shedder.name} in {shedder.table} {harm}.",
            [remedies.for_overridden_shedder(evidence.aws, shedder, keep=True)],
            None if share is None else round(100 * share, 1),
        )


@checks("shedding-now")
def shedding_now(evidence: Evidence) -> Iterator[Finding]:
    for shedder in _shedders(evidence):
        if shedder.is_shedding and shedder.policy.forced_share is None:
            yield Finding(
                "shedding-now",
                "warning",
                f"{shedder.table}/{shedder.name}",
                f"Shedder {shedder.name} in {shedder.table}: {shedder.summary} It stops by itself "
                "once the dependency recovers.",
                remedies.for_shedding(evidence.aws, shedder),
                round(100 * max(shedder.shares.values()), 1),
            )


def _shedders(evidence: Evidence) -> list[Shedding]:
    return [shedder for table in evidence.tables for shedder in table.shedders]
