"""From the layers of a path to one answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from throttlectl.findings.why.layer import Layer, Name, NextStep, State

Certainty = Literal["measured", "likely", "unknown"]

_LIKELY_WEIGHT = 0.5


@dataclass(frozen=True)
class Verdict:
    layer: Name | None
    throttling: bool | None
    """None if the layers do not tell."""
    certainty: Certainty
    message: str
    evidence: Sequence[str] = ()
    remedies: Sequence[NextStep] = ()
    weight: float = 0
    """Roughly the share of requests that the cause turns away."""


def decide(layers: Sequence[Layer]) -> Verdict:
    """The cause that turns most away; else what is unknown; only then "nothing"."""
    if causes := _ranked_causes(layers):
        (weight, cause), *others = causes
        is_measured = cause.state is State.REFUSING
        also = [f"Also{_hedge(other)}: {other.message}" for _, other in others]
        return Verdict(
            cause.name,
            True,
            "measured" if is_measured else "likely",
            cause.message,
            [*cause.evidence, *also],
            cause.remedies,
            weight,
        )
    if unknown := [layer for layer in layers if layer.state is State.UNKNOWN]:
        # A layer that merely saw no request says less than any other.
        first = min(unknown, key=lambda layer: (layer.error is None, layer.is_idle))
        # That errors are unexplained goes without saying once a layer may explain them.
        unknown = [layer for layer in unknown if layer.name != "errors" or layer is first]
        more = dict.fromkeys(layer.message for layer in unknown if layer.message != first.message)
        return Verdict(
            None,
            None,
            "unknown",
            f"Cannot tell, because {first.message}",
            [*_evidence([first, *unknown]), *(f"Also, {message}" for message in list(more)[:2])],
            next((layer.remedies for layer in (first, *unknown) if layer.remedies), ()),
        )
    doubts = list(dict.fromkeys(layer.doubt for layer in layers if layer.doubt))
    return Verdict(
        None,
        False,
        "likely" if doubts else "measured",
        f"Nothing is throttling{', most likely' if doubts else ''}.",
        _evidence(layers),
        doubts,
    )


def _ranked_causes(layers: Sequence[Layer]) -> list[tuple[float, Layer]]:
    """A layer can refuse only what those before it let through. Ties go to the earlier."""
    reaching, weighed = 1.0, []
    for layer in layers:
        if layer.is_cause:
            share = layer.share * (1 if layer.state is State.REFUSING else _LIKELY_WEIGHT)
            weighed.append((reaching * share, layer))
            reaching *= 1 - share
    return sorted(weighed, key=lambda pair: -pair[0])


def _evidence(layers: Sequence[Layer]) -> list[str]:
    return list(dict.fromkeys(text for layer in layers for text in layer.evidence))


def _hedge(layer: Layer) -> str:
    return "" if layer.state is State.REFUSING else " likely"
