"""Prometheus's text format, as node_exporter's textfile collector reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from throttlectl.common.text import printable


@dataclass(frozen=True)
class Gauge:
    name: str
    help: str
    samples: Sequence[tuple[Mapping[str, str], float]]


def exposition(gauges: Sequence[Gauge]) -> str:
    """Samples with the same labels are added up: a repeat would spoil the whole file."""
    lines = []
    for gauge in gauges:
        totals: dict[str, float] = {}
        for labels, value in gauge.samples:
            pairs = ",".join(f'{name}="{_escaped(text)}"' for name, text in labels.items())
            totals[pairs] = totals.get(pairs, 0) + value
        lines += [f"# HELP {gauge.name} {gauge.help}", f"# TYPE {gauge.name} gauge"]
        lines += [f"{gauge.name}{{{pairs}}} {value:.15g}" for pairs, value in totals.items()]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')
