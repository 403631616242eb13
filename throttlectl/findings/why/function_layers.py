"""A function's own cap, or the account's pool: which one is throttling it, if either."""

import math
from dataclasses import replace

from throttlectl.account import series
from throttlectl.account.readings import THROTTLES
from throttlectl.aws.errors import Missing
from throttlectl.aws.functions import Pool
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, Note
from throttlectl.common.text import count, listing, percent, span
from throttlectl.findings.consumers import BUSY_SHARE, FULL_SHARE
from throttlectl.findings.why import function_relief as relief
from throttlectl.findings.why.function_facts import INVOCATIONS, FunctionFacts, LambdaFacts
from throttlectl.findings.why.layer import LATELY, Figures, Layer, State, per_second, unreadable

_CALLS_A_SECOND_FOR_EACH = 10
"""Lambda also limits calls a second, to ten times the concurrency."""
_SCALING_STEP = 1000
"""Lambda gives one function at most this many more executions every ten seconds."""


def function_layers(aws: Aws, facts: LambdaFacts, function: FunctionFacts) -> list[Layer]:
    name, reserved = function.name, function.reserved
    if isinstance(reserved, Missing):
        return [Layer("function", State.UNKNOWN, f"the function {name} does not exist.", name)]
    no_metrics = facts.metrics_error and unreadable(
        "function", "Lambda's metrics", facts.metrics_error, name
    )
    if reserved == 0:
        layers = [_stopped(aws, function), _own_share(name)]
    elif no_metrics and not function.throttles:
        layers = [no_metrics]
    elif isinstance(reserved, Failure):
        layers = [_cap_unknown(function, reserved)]
    elif reserved is None:
        layers = _uncapped(aws, facts, function)
    else:
        layers = [_capped(aws, facts, function, reserved), _own_share(name)]
    details = {
        "reserved": None if isinstance(reserved, Failure) else reserved,
        "concurrent": function.running,
        "throttles": function.readings.total(THROTTLES),
        "duration_seconds": function.seconds,
    }
    setting = {"kind": "functions.reserved", "function": name}
    error = (no_metrics or layers[0]).error
    return [replace(layers[0], settings=[setting], details=details, error=error), *layers[1:]]


def _own_share(name: str) -> Layer:
    return Layer("pool", State.SKIPPED, f"{name} has a reservation, so it does not use the pool.")


def _stopped(aws: Aws, function: FunctionFacts) -> Layer:
    name = function.name
    start = Note("If that is a mistake, start it:", (aws.command("concurrency unset", name),))
    return Layer(
        "function",
        State.REFUSING,
        f"{name} is stopped: its reserved concurrency is 0.",
        name,
        Figures("0 (stopped)", 0, function.asked),
        share=1,
        evidence=[_throttled(function)] if function.throttles else [],
        relief=[start],
        is_shut=True,
    )


def _cap_unknown(function: FunctionFacts, error: Failure) -> Layer:
    layer = unreadable("function", f"{function.name}'s cap", error, function.name)
    if not function.throttles:
        return layer
    message = f"Lambda is throttling {function.name}, by its own cap or by the pool."
    evidence = [_throttled(function)]
    return replace(
        layer, state=State.LIKELY, message=message, share=function.share, evidence=evidence
    )


def _capped(aws: Aws, facts: LambdaFacts, function: FunctionFacts, cap: int) -> Layer:
    name, running, seconds = function.name, function.running, function.seconds
    figures = _figures(function, cap, f"cap {cap:,}", running, cap)
    if not function.throttles:
        return _calm(function, figures)
    evidence = [_throttled(function)]
    at_cap = (running or 0) >= FULL_SHARE * cap
    most_calls = _CALLS_A_SECOND_FOR_EACH * cap
    at_rate = (function.readings.level(INVOCATIONS) or 0) / 60 >= FULL_SHARE * most_calls
    has_room = running is not None and not (at_cap or at_rate)
    if at_cap:
        message = f"{name} is at its own cap of {cap:,}."
        if seconds:
            pace = per_second(figures.limit or 0)
            evidence.append(f"At {_duration(seconds)} a call, that cap carries about {pace}.")
    elif at_rate:
        message = f"{name}'s cap of {cap:,} allows only {per_second(most_calls)}."
        evidence.append("Lambda allows ten calls a second for each one reserved, however short.")
    else:
        message = f"{name} is throttled by its own cap of {cap:,}."
        if has_room:
            evidence.append(
                f"It was seen running only {running:,.0f} at once: the spikes are brief, the cap "
                "was just raised, or provisioned concurrency holds part of it for another alias."
            )
    return Layer(
        "function",
        State.LIKELY if has_room else State.REFUSING,
        message,
        name,
        figures,
        function.share,
        evidence,
        relief.raise_cap(aws, facts, function, cap, _needed(function)),
        is_below_limit=has_room,
    )


def _uncapped(aws: Aws, facts: LambdaFacts, function: FunctionFacts) -> list[Layer]:
    name, pool, free = function.name, facts.pool, facts.pool_free
    if function.throttles and free is None:
        free = facts.pool_free_by_users
    own = _calm(function, Figures("no cap", None, function.asked))
    shared = _pool(function, pool, free)
    if not function.throttles:
        return [own, replace(shared, state=own.state, message=own.message, is_idle=own.is_idle)]
    own = Layer("function", State.OK, f"{name} has no cap of its own.", name, own.figures)
    refusing = replace(
        shared, state=State.REFUSING, share=function.share, evidence=[_throttled(function)]
    )
    message = f"{name} has no cap, so the account's pool is throttling it."
    look = Note("See who is using it:", (aws.command("status"),))
    likely = replace(refusing, state=State.LIKELY, message=message, relief=[look])
    if isinstance(pool, Failure):
        return [own, likely]
    if free is None:
        return [own, _naming_users(likely, facts)]
    if free <= (1 - FULL_SHARE) * pool.unreserved:
        message = f"The account's pool of {pool.unreserved:,} is full, so {name} is throttled."
        notes = relief.free_the_pool(aws, facts, pool, function, _needed(function))
        return [own, _naming_users(replace(refusing, message=message, relief=notes), facts)]
    most_calls = _CALLS_A_SECOND_FOR_EACH * pool.limit
    if (calls := (facts.account.level(INVOCATIONS) or 0) / 60) >= FULL_SHARE * most_calls:
        message = (
            f"The account's concurrency of {pool.limit:,} allows only {per_second(most_calls)}."
        )
        figures = Figures(per_second(most_calls), most_calls, calls)
        notes = [relief.ask_for_more(aws, pool)]
        return [own, replace(refusing, message=message, figures=figures, relief=notes)]
    # Only the account's own gauge can clear the pool, and it can miss a brief spike.
    if facts.pool_free is None or free <= (1 - BUSY_SHARE) * pool.unreserved:
        notes = relief.free_the_pool(aws, facts, pool, function, _needed(function))
        return [own, _naming_users(replace(likely, relief=notes), facts)]
    return [_throttled_with_room(aws, function, own), shared]


def _pool(function: FunctionFacts, pool: Pool | Failure, free: float | None) -> Layer:
    if isinstance(pool, Failure):
        return unreadable("pool", "the account's pool", pool)
    its_part = None if free is None else free + (function.running or 0)
    in_use = None if free is None else pool.unreserved - free
    figures = _figures(function, its_part, f"pool {pool.unreserved:,}", in_use, pool.unreserved)
    details = {"size": pool.unreserved, "in_use": in_use, "account_limit": pool.limit}
    message = f"The pool is not throttling {function.name}."
    return Layer("pool", State.OK, message, "unreserved", figures, details=details)


def _throttled_with_room(aws: Aws, function: FunctionFacts, own: Layer) -> Layer:
    name = function.name
    if (function.running or 0) >= FULL_SHARE * _SCALING_STEP:
        message = f"{name} is spiking faster than Lambda scales it."
        reason = "It has no cap, and the pool has room."
    else:
        message = f"Lambda throttled {name}, though it has no cap and the pool has room."
        reason = "A cap was just removed, or the pool filled too briefly to show."
    return replace(
        own,
        state=State.LIKELY,
        message=message,
        share=function.share,
        evidence=[_throttled(function), reason],
        relief=[Note("That should pass by itself. Watch it:", (aws.command("tail", name),))],
        is_below_limit=True,
    )


def _naming_users(layer: Layer, facts: LambdaFacts) -> Layer:
    found = facts.consumers
    if isinstance(found, Failure):
        return replace(layer, error=Failure(f"The pool's users could not be read. {found}"))
    users = [each for each in found.top if each.reserved is None]
    names = [f"{each.name} ({each.concurrent:,.0f})" for each in users[:3]]
    names += [f"functions not yet listed ({found.unaccounted:,.0f})"] if found.unaccounted else []
    listed = [{"name": each.name, "concurrent": round(each.concurrent)} for each in users]
    return replace(
        layer,
        evidence=[*([f"Using it: {listing(names)}."] if names else []), *layer.evidence],
        details={**layer.details, "consumers": listed},
    )


def _calm(function: FunctionFacts, figures: Figures) -> Layer:
    name, readings = function.name, function.readings
    evidence = []
    if last := series.last_happened(readings[THROTTLES]):
        evidence = [
            f"{name} was last throttled {span((readings.window.now - last) // 60 * 60)} ago."
        ]
    if function.asked is None and not (function.running and figures.headroom != 0):
        message = f"Lambda has reported no call to {name} {LATELY}."
        return Layer(
            "function", State.UNKNOWN, message, name, figures, evidence=evidence, is_idle=True
        )
    message = f"{name} was not throttled {LATELY}."
    return Layer("function", State.OK, message, name, figures, evidence=evidence)


def _figures(
    function: FunctionFacts, slots: float | None, label: str, running: float | None, size: int
) -> Figures:
    """In requests a second, by Little's law, if the function's duration is known."""
    if slots is None or not function.seconds:
        return Figures(f"{size:,} at once", size, running, "executions")
    limit = slots * min(
        1 / function.seconds, _CALLS_A_SECOND_FOR_EACH if slots == size else math.inf
    )
    return Figures(f"{per_second(limit)} ({label})", limit, function.asked)


def _needed(function: FunctionFacts) -> float | None:
    """The concurrency that would serve every call."""
    if not (function.asked and function.seconds):
        return None
    return function.asked * max(function.seconds, 1 / _CALLS_A_SECOND_FOR_EACH)


def _throttled(function: FunctionFacts) -> str:
    if not function.readings.has(THROTTLES):
        calls = count(function.throttles, "call")
        return f"The access log shows {calls} that Lambda throttled {LATELY}."
    share = f" ({percent(function.share)})" if function.has_run else ""
    return f"Lambda throttled {count(function.throttles, 'call')}{share} {LATELY}."


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
