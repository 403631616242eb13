"""Whether a teammate's open change is behind a limit. Nobody should lift a clamp unawares."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account import series
from throttlectl.account.model import Account
from throttlectl.aws.session import Aws
from throttlectl.changes.records import Change
from throttlectl.common.text import span
from throttlectl.findings import remedies
from throttlectl.findings.marks import changes_in_force
from throttlectl.findings.why.layer import Hint, Layer, State

_MOST_REASON_CHARACTERS = 60


def with_origins(account: Account, layers: Sequence[Layer], now: float) -> list[Layer]:
    """No verdict rests on the open changes, so a role that cannot read them only loses a hint."""
    judged = []
    for layer in layers:
        if layer.is_cause and layer.settings:
            judged.append(_with_origin(account.aws, layer, changes_in_force(account), now))
        else:
            judged.append(layer)
    return judged


def _with_origin(aws: Aws, layer: Layer, changes: Sequence[Change], now: float) -> Layer:
    change = next((each for each in reversed(changes) if _touches(each, layer)), None)
    if change is None:
        return layer
    reason = f": {change.reason[:_MOST_REASON_CHARACTERS]}" if change.reason else ""
    origin = (
        f"{change.person} ran `{change.action}` {span(now - change.at)} ago ({change.id}){reason}."
    )
    layer = replace(layer, details={**layer.details, "open_change": change.id})
    if layer.is_below_limit and change.at >= series.now_start(now):
        message = f"the figures are partly from before the {layer.name}'s limit was changed."
        wait = Hint(f"The load fits the new limit. Ask again in {series.NOW_MINUTES} minutes.")
        return replace(
            layer, state=State.UNKNOWN, message=message, evidence=[origin], remedies=[wait]
        )
    layer = replace(layer, evidence=[*layer.evidence, origin])
    if not layer.is_shut:
        return layer
    function = layer.subject if layer.name in ("function", "authorizer") else None
    return replace(layer, remedies=[remedies.take_back(aws, change, function)])


def _touches(change: Change, layer: Layer) -> bool:
    return any(
        all(getattr(entry.step.setting, name, None) == value for name, value in wanted.items())
        for entry in change.open_entries
        if not entry.covered_by
        for wanted in layer.settings
    )
