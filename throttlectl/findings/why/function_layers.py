"""A function's own cap, or the account's pool: which one is throttling it, if either."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from throttlectl.account import series
from throttlectl.account.activity import CALLS_A_SECOND_FOR_EACH, FunctionActivity
from throttlectl.account.model import Account
from throttlectl.account.overview import BUSY_SHARE, FULL_SHARE, Overview
from throttlectl.account.pool_users import find_pool_users, pool_words
from throttlectl.account.readings import CONCURRENCY, INVOCATIONS, THROTTLES
from throttlectl.aws.functions import Pool
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt
from throttlectl.common.text import count, listing, percent, span
from throttlectl.findings import remedies
from throttlectl.findings.finding import Remedy
from throttlectl.findings.marks import changes_in_force, origin_of_stop, reservations_set
from throttlectl.findings.why.layer import LATELY, Figures, Layer, State, per_second, unreadable

_SCALING_STEP = 1000
"""Lambda gives one function at most this many more executions every ten seconds."""


@dataclass(frozen=True)
class FunctionOnPath:
    """The function that a request reaches, and where to learn more about it."""

    account: Account
    overview: Overview
    activity: FunctionActivity
    logged_throttles: int = 0
    """Counted in an access log, which is minutes ahead of the metrics."""

    @property
    def name(self) -> str:
        return self.activity.name

    @property
    def throttles(self) -> int:
        return round(self.activity.readings.total(THROTTLES) or self.logged_throttles)

    @property
    def share(self) -> float:
        served = self.activity.readings.total(INVOCATIONS)
        return series.throttled_share(self.throttles, served) or 0

    @cached_property
    def pool_users(self) -> Overview | Failure:
        """CloudWatch bills this by the function, so ask only when the pool may be the cause."""
        return attempt(find_pool_users, self.account, self.overview)


def function_layers(function: FunctionOnPath) -> list[Layer]:
    """The function's layer, and the pool's if anything is known of it."""
    name, activity = function.name, function.activity
    if activity.gone:
        return [Layer("function", State.UNKNOWN, f"the function {name} does not exist.", name)]
    no_metrics = None
    if error := function.overview.metrics_error:
        no_metrics = unreadable("function", "Lambda's metrics", error, name)

    if activity.stopped:
        layers = [_stopped(function), _pool_unused(name)]
    elif no_metrics and not function.throttles:
        layers = [no_metrics]
    elif activity.error:
        layers = [_cap_unknown(function, activity.error)]
    elif activity.reserved is None:
        layers = _uncapped(function)
    else:
        layers = [_capped(function, activity.reserved), _pool_unused(name)]
    details = {
        "reserved": activity.reserved,
        "concurrent": activity.running,
        "throttles": activity.readings.total(THROTTLES),
        "duration_seconds": activity.seconds,
    }
    setting = {"kind": "functions.reserved", "function": name}
    error = (no_metrics or layers[0]).error
    return [replace(layers[0], settings=[setting], details=details, error=error), *layers[1:]]


def _pool_unused(name: str) -> Layer:
    return Layer("pool", State.SKIPPED, f"{name} has a reservation, so it does not use the pool.")


def _stopped(function: FunctionOnPath) -> Layer:
    name = function.name
    return Layer(
        "function",
        State.REFUSING,
        f"{name} is stopped: its reserved concurrency is 0.",
        name,
        Figures("0 (stopped)", 0, function.activity.asked),
        share=1,
        evidence=[_throttled(function)] if function.throttles else [],
        remedies=[
            remedies.for_stopped_function(
                function.account.aws, name, origin_of_stop(function.account, name)
            )
        ],
        is_shut=True,
    )


def _cap_unknown(function: FunctionOnPath, error: Failure) -> Layer:
    layer = unreadable("function", f"{function.name}'s cap", error, function.name)
    if not function.throttles:
        return layer
    message = f"Lambda is throttling {function.name}, by its own cap or by the pool."
    evidence = [_throttled(function)]
    return replace(
        layer, state=State.LIKELY, message=message, share=function.share, evidence=evidence
    )


def _capped(function: FunctionOnPath, cap: int) -> Layer:
    name, activity = function.name, function.activity
    running, seconds = activity.running, activity.seconds
    figures = _figures(activity, cap, f"cap {cap:,}", running, cap)
    if not function.throttles:
        return _calm(activity, figures)
    evidence = [_throttled(function)]
    at_cap = (running or 0) >= FULL_SHARE * cap
    most_calls = CALLS_A_SECOND_FOR_EACH * cap
    at_rate = (activity.readings.level(INVOCATIONS) or 0) / 60 >= FULL_SHARE * most_calls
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
    cause = reservations_set(changes_in_force(function.account)).get(name)
    return Layer(
        "function",
        State.LIKELY if has_room else State.REFUSING,
        message,
        name,
        figures,
        function.share,
        evidence,
        remedies.for_function_at_cap(function.account.aws, function.overview, name, cause),
        is_below_limit=has_room,
    )


def _uncapped(function: FunctionOnPath) -> list[Layer]:
    name, aws, overview = function.name, function.account.aws, function.overview
    pool, free = function.account.pool().outcome(), overview.pool_free
    if function.throttles and free is None and isinstance(pool, Pool):
        free = _free_by_users(function, pool)
    own = _calm(function.activity, Figures("no cap", None, function.activity.asked))
    shared = _pool(function.activity, pool, free)
    if not function.throttles:
        return [own, replace(shared, state=own.state, message=own.message, is_idle=own.is_idle)]

    own = Layer("function", State.OK, f"{name} has no cap of its own.", name, own.figures)
    refusing = replace(
        shared, state=State.REFUSING, share=function.share, evidence=[_throttled(function)]
    )
    likely = replace(
        refusing,
        state=State.LIKELY,
        message=f"{name} has no cap, so the account's pool is throttling it.",
        remedies=[Remedy.of(aws, "See who is using the pool.", "status")],
    )
    if isinstance(pool, Failure):
        return [own, likely]
    if free is None:
        return [own, _naming_users(likely, function)]
    if free <= (1 - FULL_SHARE) * pool.unreserved:
        message = f"The account's pool of {pool.unreserved:,} is full, so {name} is throttled."
        return [own, _with_pool_remedies(replace(refusing, message=message), function)]
    most_calls = CALLS_A_SECOND_FOR_EACH * pool.limit
    calls = (overview.totals.level(INVOCATIONS) or 0) / 60
    if calls >= FULL_SHARE * most_calls:
        limit = per_second(most_calls)
        too_many_calls = replace(
            refusing,
            message=f"The account's concurrency of {pool.limit:,} allows only {limit}.",
            figures=Figures(limit, most_calls, calls),
            remedies=[remedies.raise_account_limit(aws, pool)],
        )
        return [own, too_many_calls]
    # Only the account's own gauge can clear the pool, and even that can miss a brief spike.
    if overview.pool_free is None or free <= (1 - BUSY_SHARE) * pool.unreserved:
        return [own, _with_pool_remedies(likely, function)]
    return [_throttled_with_room(function, own), shared]


def _free_by_users(function: FunctionOnPath, pool: Pool) -> float | None:
    """What the functions' own peaks leave of the pool, for want of the account's gauges."""
    users = function.pool_users
    if isinstance(users, Failure):
        return None
    used = sum(user.running or 0 for user in users.top_users if user.reserved is None)
    return max(0, pool.unreserved - used) if used else None


def _pool(function: FunctionActivity, pool: Pool | Failure, free: float | None) -> Layer:
    if isinstance(pool, Failure):
        return unreadable("pool", "the account's pool", pool)
    its_part = in_use = None
    if free is not None:
        its_part, in_use = free + (function.running or 0), pool.unreserved - free
    figures = _figures(function, its_part, f"pool {pool.unreserved:,}", in_use, pool.unreserved)
    details = {"size": pool.unreserved, "in_use": in_use, "account_limit": pool.limit}
    message = f"The pool is not throttling {function.name}."
    return Layer("pool", State.OK, message, "unreserved", figures, details=details)


def _throttled_with_room(function: FunctionOnPath, own: Layer) -> Layer:
    name, aws = function.name, function.account.aws
    if (function.activity.running or 0) >= FULL_SHARE * _SCALING_STEP:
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
        remedies=[Remedy.of(aws, "That should pass by itself. Watch it.", "tail", name)],
        is_below_limit=True,
    )


def _with_pool_remedies(layer: Layer, function: FunctionOnPath) -> Layer:
    users = function.pool_users
    known = function.overview if isinstance(users, Failure) else users
    found = remedies.for_full_pool(
        function.account.aws, known, function.activity, changes=changes_in_force(function.account)
    )
    return _naming_users(replace(layer, remedies=found), function)


def _naming_users(layer: Layer, function: FunctionOnPath) -> Layer:
    found = function.pool_users
    if isinstance(found, Failure):
        return replace(layer, error=Failure(f"The pool's users could not be read. {found}"))
    users = [user for user in found.top_users if user.reserved is None]
    names = [f"{user.name} ({user.running:,.0f})" for user in users[:3]]
    if unaccounted := found.beyond(CONCURRENCY).unaccounted:
        names.append(f"functions not yet listed ({unaccounted:,.0f})")
    evidence = [f"Using it: {listing(names)}."] if names else []
    if held_by := pool_words(found):
        evidence.insert(0, held_by)
    listed = [{"name": user.name, "concurrent": round(user.running or 0)} for user in users]
    return replace(
        layer,
        evidence=[*evidence, *layer.evidence],
        details={**layer.details, "consumers": listed},
    )


def _calm(function: FunctionActivity, figures: Figures) -> Layer:
    name, readings = function.name, function.readings
    evidence = []
    if last := series.last_happened(readings[THROTTLES]):
        whole_minutes = (readings.window.now - last) // 60
        evidence = [f"{name} was last throttled {span(60 * whole_minutes)} ago."]
    is_running_with_room = function.running and figures.headroom != 0
    if function.asked is None and not is_running_with_room:
        message = f"Lambda has reported no call to {name} {LATELY}."
        return Layer(
            "function", State.UNKNOWN, message, name, figures, evidence=evidence, is_idle=True
        )
    message = f"{name} was not throttled {LATELY}."
    return Layer("function", State.OK, message, name, figures, evidence=evidence)


def _figures(
    function: FunctionActivity, slots: float | None, label: str, running: float | None, size: int
) -> Figures:
    """For a function that may use `slots` of a limit of `size`, of which `running` are in use.

    The figures are in requests a second, by Little's law, if the function's duration is known.
    """
    if slots is None or not function.seconds:
        return Figures(f"{size:,} at once", size, running, "executions")
    # Lambda's limit on calls a second applies to the whole, not to one function's part of it.
    most_for_each = CALLS_A_SECOND_FOR_EACH if slots == size else math.inf
    limit = slots * min(1 / function.seconds, most_for_each)
    return Figures(f"{per_second(limit)} ({label})", limit, function.asked)


def _throttled(function: FunctionOnPath) -> str:
    calls = count(function.throttles, "call")
    if not function.activity.throttling:
        return f"The access log shows {calls} that Lambda throttled {LATELY}."
    share = f" ({percent(function.share)})" if function.activity.has_run else ""
    return f"Lambda throttled {calls}{share} {LATELY}."


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
