"""A trigger's maximum concurrency, pollers or shards: limits that delay work, and refuse none."""

from dataclasses import replace

from throttlectl.account.backlogs import function_backlogs
from throttlectl.account.bottlenecks import Bottleneck, Cause, find_bottlenecks
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview
from throttlectl.account.own_triggers import own_triggers
from throttlectl.common.text import iso
from throttlectl.findings.marks import changes_in_force
from throttlectl.findings.remedies import backlogs as remedies
from throttlectl.findings.why.layer import Figures, Layer, State, unreadable

# Waiting work is not turned away, so any limit that does turn work away ranks higher.
_SHARE = 0.001


def trigger_layers(account: Account, overview: Overview, name: str) -> list[Layer]:
    """One for each queue and stream, and one for asynchronous events if they are late."""
    found = function_backlogs(account, name).get()
    lags = [lag for lag in found.lags if lag.trigger or lag.is_behind]
    layers = [_layer(account, overview, each) for each in find_bottlenecks(account, overview, lags)]
    # The function's own layer already says so if CloudWatch cannot be read at all.
    if not overview.metrics_error:
        layers += [unreadable("trigger", what, why, name) for what, why in found.unread]
    for what, why in found.refused:
        layers.append(Layer("trigger", State.SKIPPED, f"This role cannot read {what}. {why}", name))
    return layers


def _layer(account: Account, overview: Overview, bottleneck: Bottleneck) -> Layer:
    lag, ceiling = bottleneck.lag, bottleneck.ceiling
    figures = Figures(load=overview.function(lag.function).running, unit="executions")
    if ceiling and ceiling.executions:
        limit_text = f"{ceiling.cause} {ceiling.executions:,}"
        if ceiling.cause is not Cause.MAXIMUM:
            limit_text = f"{ceiling.executions:,} by {ceiling.cause}"
        figures = replace(figures, limit_text=limit_text, limit=ceiling.executions)
    details = {
        "waiting": lag.waiting,
        "oldest_seconds": lag.oldest_seconds and round(lag.oldest_seconds),
        "loses_data_at": lag.loses_data_at and iso(lag.loses_data_at),
    }
    subject = lag.trigger.source if lag.trigger else lag.function
    layer = Layer("trigger", State.OK, lag.in_words(), subject, figures, details=details)
    if not (lag.is_behind or lag.is_expiring):
        return layer

    brake = remedies.brake_on(changes_in_force(account), lag)
    siblings = own_triggers(account, lag.function).triggers
    fixes = remedies.for_backlog(account.aws, overview, bottleneck, siblings, brake)
    if lag.is_expiring:
        fixes = [*remedies.buy_time(account.aws, lag), *fixes]
    if bottleneck.cause in (Cause.STOPPED, Cause.THROTTLED):
        # The function's layer is the cause, and this is what it leads to.
        return replace(layer, state=State.LIKELY, remedies=fixes)
    is_measured = bottleneck.cause is Cause.PAUSED or (bottleneck.is_at_ceiling and figures.limit)
    because = bottleneck.in_words() or "No limit of its trigger's is seen to be full."
    return replace(
        layer,
        state=State.REFUSING if is_measured else State.LIKELY,
        message=f"{lag.function} is behind on {lag.source}. {because}",
        share=_SHARE,
        evidence=[lag.in_words()],
        remedies=fixes,
    )
