"""A load shedder, in words and as JSON."""

from typing import Any

from throttlectl.common.errors import Note, Tone
from throttlectl.common.text import iso
from throttlectl.limits.shedding.view import Shedding, exact_percent
from throttlectl.output.blocks import UNKNOWN, Block, Cell, Table

_TONES: dict[str, Tone] = {"shedding": "bad", "healthy": "good"}


def shedding_blocks(shedding: Shedding) -> list[Block]:
    source = "set by `shed set`" if shedding.policy.tiers_ms else "the handler's own"
    return [
        Note(shedding.summary, tone=_TONES.get(shedding.status, "warning")),
        "",
        _priorities(shedding),
        "",
        f"Shedder {shedding.name} in {shedding.table}. The tiers are {source}.",
    ]


def shedding_document(shedding: Shedding) -> dict[str, Any]:
    state = shedding.state
    return {
        "table": shedding.table,
        "name": shedding.name,
        "status": shedding.status,
        "shedding": shedding.is_shedding,
        "mode": shedding.policy.mode,
        "forced_share": shedding.policy.forced_share,
        "tiers_ms": shedding.tiers_ms,
        "shares": shedding.shares,
        "latency_ms": state.latency_ms if state and shedding.is_fresh else None,
        "measured_at": iso(state.updated_at) if state and state.updated_at else None,
    }


def _priorities(shedding: Shedding) -> Table:
    if shedding.tiers_ms:
        tiers = [Cell(ms, f"{ms:,} ms") for ms in shedding.tiers_ms]
    else:
        tiers = [UNKNOWN] * 3
    tiers.append(Cell(None, "never"))  # Critical traffic is never shed.
    rows = []
    for (priority, share), tier in zip(shedding.shares.items(), tiers, strict=True):
        rows.append(
            (priority, tier, Cell(share, exact_percent(share), "bad" if share else "plain"))
        )
    heading = "Would shed" if shedding.status == "observing" else "Shed"
    return Table(("Priority", "Tier", heading), rows)
