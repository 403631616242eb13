"""The layers behind a method, held against what the API itself saw."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account import series
from throttlectl.account.overview import Overview
from throttlectl.account.readings import THROTTLES
from throttlectl.aws.access_logs import Refusal
from throttlectl.aws.apis import Kind
from throttlectl.aws.integrations import Integration
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.text import argument_list, command_line, count
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.function_layers import FunctionOnPath, function_layers
from throttlectl.findings.why.layer import LATELY, Hint, Layer, State, unreadable
from throttlectl.findings.why.route import Route
from throttlectl.findings.why.traffic import Traffic


class _RemedyInAnotherPlace(Remedy):
    """Its own options name the account and region, so it is not pinned to this session's."""

    def __str__(self) -> str:
        return command_line(f"throttlectl {self.words}", self.arguments, self.options)

    def argument_list(self) -> list[str]:
        return [*self.words.split(), *argument_list(self.arguments, self.options)]


def local_function(aws: Aws, integration: Integration | Failure) -> str | None:
    """A function elsewhere must not be taken for its namesake here."""
    if isinstance(integration, Failure) or integration.region != aws.region:
        return None
    return integration.function if aws.account in (None, integration.account) else None


def backend_layers(
    route: Route, integration: Integration | Failure, overview: Overview | None
) -> list[Layer]:
    if isinstance(integration, Failure):
        return [unreadable("function", "the method's integration", integration)]
    if not integration.is_lambda:
        return [Layer("function", State.SKIPPED, "No Lambda function is behind it.")]
    if not (overview and (name := local_function(route.aws, integration))):
        return [out_of_reach(route.aws, integration)]
    logged = route.log.refused([Refusal.LAMBDA], route.method.name, None) if route.log else 0
    own = logged if route.log_tells_it_apart else 0
    function = FunctionOnPath(route.account, overview, overview.function(name), own)
    layers = function_layers(function)
    # Only a proxy integration is sure to show a throttle among the API's server errors.
    is_visible = integration.is_proxy and route.view.api.kind is not Kind.WEBSOCKET
    failed = route.failed if is_visible else None

    def judge(layer: Layer) -> Layer:
        if layer.is_cause:
            return as_clients_see_it(route, layer, function) if is_visible else layer
        if layer.is_idle and route.rate and not (failed or logged):
            return _cleared_by_the_api(layer, name, is_sure=failed == 0)
        if layer.name == "function" and layer.state is State.OK and not function.throttles:
            return _with_unexplained_failures(route, layer, failed, logged)
        return layer

    return [judge(layer) for layer in layers]


def handler_layers_in_view(
    route: Route, gateway: Sequence[Layer], shedder: Layer, tenant: Layer
) -> Sequence[Layer]:
    if shedder.state is State.LIKELY and route.failed == 0:
        message = "a shedder is shedding, but this API shows no 503: it may serve another."
        shedder = replace(shedder, state=State.UNKNOWN, message=message, remedies=())
    # A 429 of no type is the backend's if no limit of API Gateway's can have sent it.
    kinds, log = [Refusal.HANDLER], route.log
    gateway_is_clear = all(each.state in (State.OK, State.SKIPPED) for each in gateway)
    if route.log_tells_it_apart and gateway_is_clear:
        kinds.append(Refusal.UNTYPED)
    which = kinds, route.method.name, route.named_key
    if log and tenant.state in (State.SKIPPED, State.OK) and (answered := log.refused(*which)):
        evidence = [f"The access log shows {count(answered, 'reply', 'replies')} of 429."]
        if tenant.state is State.OK:
            doubt = Hint(f"{evidence[0]} They are the backend's, perhaps to another tenant.")
            return shedder, replace(tenant, doubt=doubt)
        tenant = Layer(
            "tenant",
            State.LIKELY,
            "The backend itself is answering 429, as a tenant's counter would.",
            share=log.share(*which),
            evidence=evidence,
            remedies=[
                Hint("Ask again with --tenant and --table. `tenant list` shows who is refused.")
            ],
        )
    return shedder, tenant


def as_clients_see_it(route: Route, cause: Layer, function: FunctionOnPath) -> Layer:
    traffic, share = route.traffic, cause.share
    if not (isinstance(traffic, Failure) or cause.is_shut or function.logged_throttles):
        if _spares_the_api(traffic, function):
            text = f"{function.name} is throttled, but only for other callers: no 5XX shows here."
            doubt = Remedy.of(route.aws, text, "why", function=function.name)
            return replace(
                cause, state=State.OK, message=text, evidence=(), remedies=(), doubt=doubt
            )
        if traffic.is_own and route.failed:  # the function's share may be mostly other callers'
            share = min(share, route.failed / max(1, traffic.total))
    evidence = [*cause.evidence, "Clients get 5XX for these, not 429."]
    return replace(cause, evidence=evidence, share=share)


def _spares_the_api(traffic: Traffic, function: FunctionOnPath) -> bool:
    """The two services' metrics lag apart, so only a minute that both have settled counts."""
    throttles, failures = function.activity.readings[THROTTLES], traffic.server_errors
    settled = range(series.now_start(traffic.now), series.partial_start(traffic.now), 60)
    is_compared = any(throttles.get(minute) and minute in failures for minute in settled)
    return is_compared and not series.is_happening(failures, traffic.now)


def _cleared_by_the_api(layer: Layer, name: str, is_sure: bool) -> Layer:
    """A throttled function would have reported its throttles, and failed the API's requests."""
    doubt = None if is_sure else Hint(f"Lambda shows no call to {name} yet, throttled or not.")
    message = f"No request shows that {name} was throttled."
    return replace(layer, state=State.OK, message=message, is_idle=False, doubt=doubt)


def _with_unexplained_failures(
    route: Route, layer: Layer, failed: float | None, logged: int
) -> Layer:
    if logged:
        message = "the access log shows Lambda's throttles, but not on which method."
        look = Remedy.of(route.aws, "See which function is throttled.", "status")
        return replace(layer, state=State.UNKNOWN, message=message, remedies=[look])
    if not failed:
        return layer
    text = f"{count(round(failed), '5XX reply', '5XX replies')} {LATELY}"
    return replace(
        layer, evidence=[*layer.evidence, f"{layer.subject}'s limits did not cause {text}."]
    )


def out_of_reach(aws: Aws, integration: Integration) -> Layer:
    name = integration.function
    if name is None:
        return Layer("function", State.UNKNOWN, "the stage's variables name no function for it.")
    # This profile's credentials are no use in another account.
    profile = aws.profile if aws.account == integration.account else None
    place = {"region": integration.region, "account": integration.account, "profile": profile}
    options = {"function": name, **place, "endpoint_url": aws.target.endpoint_url}
    ask = _RemedyInAnotherPlace(aws, "Ask there.", "why", (), options)
    message = f"{name} is in account {integration.account}, {integration.region}."
    return Layer("function", State.UNKNOWN, message, name, remedies=[ask])
