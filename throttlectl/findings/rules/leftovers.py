"""What an incident leaves behind: open changes, and shedders that were steered by hand."""

from collections.abc import Iterator

from throttlectl.findings.findings import Finding
from throttlectl.findings.rules.wording import who_when_why
from throttlectl.findings.section import AuditSection
from throttlectl.findings.snapshot import Snapshot
from throttlectl.limits.shedding.view import Shedding, exact_percent


def change_forgotten(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    # Newest first, which is the order in which they come off.
    for change in reversed(snapshot.changes):
        age = snapshot.now - change.at
        lasting = [entry for entry in change.open_entries if entry.step.expires_at is None]
        if lasting and age > settings.thresholds.change_age:
            later = next((entry.covered_by.change for entry in lasting if entry.covered_by), None)
            yield Finding(
                "change-forgotten",
                "warning",
                change.id,
                round(age),
                f"{who_when_why(change, snapshot.now)} It is still open: undo it"
                f"{f' after {later.id}' if later else ''}, or `keep` it.",
                snapshot.aws.command("undo", change.id),
            )


def shedder_overridden(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for shedder in _shedders(snapshot):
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
            None if share is None else round(100 * share, 1),
            f"Shedder {shedder.name} in {shedder.table} {harm}.",
            _command(snapshot, "set", shedder, enforce=True, share="auto", keep=True),
        )


def shedding_now(snapshot: Snapshot, settings: AuditSection) -> Iterator[Finding]:
    for shedder in _shedders(snapshot):
        if shedder.is_shedding and shedder.policy.forced_share is None:
            yield Finding(
                "shedding-now",
                "warning",
                f"{shedder.table}/{shedder.name}",
                round(100 * max(shedder.shares.values()), 1),
                f"Shedder {shedder.name} in {shedder.table}: {shedder.summary} It stops by itself "
                "once the dependency recovers.",
                _command(snapshot, "show", shedder),
            )


def _shedders(snapshot: Snapshot) -> list[Shedding]:
    return [shedder for table in snapshot.tables for shedder in table.shedders]


def _command(snapshot: Snapshot, verb: str, shedder: Shedding, **options: object) -> str:
    return snapshot.aws.command(f"shed {verb}", table=shedder.table, name=shedder.name, **options)
