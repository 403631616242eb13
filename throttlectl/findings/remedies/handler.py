"""Remedies for the limits inside a handler: shedders and tenants."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from throttlectl.aws.session import Aws
from throttlectl.findings.finding import Remedy

if TYPE_CHECKING:
    from throttlectl.limits.shedding.view import Shedding
    from throttlectl.limits.tenants.counter import Counter


def for_shedding(aws: Aws, shedder: "Shedding") -> list[Remedy]:
    if shedder.policy.forced_share is not None:
        return [for_overridden_shedder(aws, shedder)]
    where = {"table": shedder.table, "name": shedder.name}
    look = "The shedder is protecting a slow dependency: mend that. See its latency."
    admit = "Or admit everyone regardless."
    return [
        Remedy.of(aws, look, "shed show", **where),
        Remedy.of(aws, admit, "shed set", observe=True, **where),
    ]


def for_overridden_shedder(aws: Aws, shedder: "Shedding", keep: bool = False) -> Remedy:
    purpose = "Once the overload is over, let latency decide again."
    where = {"table": shedder.table, "name": shedder.name}
    return Remedy.of(aws, purpose, "shed set", **where, enforce=True, share="auto", keep=keep)


def for_blocked_tenant(aws: Aws, counter: "Counter", options: Mapping[str, object]) -> Remedy:
    """`options` say which table and operation the counter is in."""
    return Remedy.of(aws, "Lift the block.", "tenant reset", counter.tenant, **options)


def for_tenant_at_limit(aws: Aws, counter: "Counter", options: Mapping[str, object]) -> Remedy:
    more = max(1, (counter.limit or 0) // 4)
    return Remedy.of(aws, f"Admit {more:,} more.", "tenant grant", counter.tenant, more, **options)
