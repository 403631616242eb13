"""Read everything on a request's path, in few rounds, and judge each layer."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from throttlectl.account.function_names import no_such_function, parse_function
from throttlectl.account.model import Account
from throttlectl.account.overview import Overview, aws_clock, look_at
from throttlectl.aws.api_keys import ApiKey, get_key, with_safe_name
from throttlectl.aws.apis import Kind
from throttlectl.aws.errors import AwsError
from throttlectl.aws.integrations import Integration, list_authorizers, list_integrations
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.findings.finding import Finding
from throttlectl.findings.shedders import shedders_of
from throttlectl.findings.why.backend import backend_layers, handler_layers_in_view, local_function
from throttlectl.findings.why.clients import Client, StagePlans, read_client
from throttlectl.findings.why.floods import with_flood_held_back
from throttlectl.findings.why.front_layers import (
    authorizer_layers,
    waf_layers,
    with_web_acl_mentioned,
)
from throttlectl.findings.why.function_layers import FunctionOnPath, function_layers
from throttlectl.findings.why.handler_layers import shedder_layer, tenant_layer
from throttlectl.findings.why.key_layers import key_layers
from throttlectl.findings.why.layer import Layer, State
from throttlectl.findings.why.log_sample import LogSample, log_obstacle, read_log_sample
from throttlectl.findings.why.methods import choose_methods
from throttlectl.findings.why.origins import with_origins
from throttlectl.findings.why.route import Route
from throttlectl.findings.why.throttle_layers import throttle_layers
from throttlectl.findings.why.traffic import StageTraffic, is_on, read_region_traffic, read_traffic
from throttlectl.findings.why.trigger_layers import trigger_layers
from throttlectl.findings.why.unexplained import (
    read_function_errors,
    unexplained_errors,
    unexplained_failures,
)
from throttlectl.findings.why.verdict import Verdict, decide
from throttlectl.limits.keys.names import find_key
from throttlectl.limits.stages.loading import load_stage
from throttlectl.limits.stages.view import MethodLimit, StageView
from throttlectl.limits.tenants.reader import Survey

_MOST_KEYS_NAMED = 10
_UNASKED_LOG_SECONDS = 12
_FLOOD_SHARE = 0.5
"""With this share of 4XX, no advice is safe without knowing who sends the requests."""


@dataclass(frozen=True)
class HandlerQuestion:
    """What to look at inside the handler."""

    table: str | None = None
    config: Path | None = None
    tenant: str | None = None
    read_tenant: Callable[[], Survey] | None = None
    tenant_options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class JudgedPath:
    """The limits that the requests to one method, or to one function, pass through."""

    name: str
    layers: Sequence[Layer]
    rate: float | None = None
    """Its requests a second, as near as is known."""

    @cached_property
    def verdict(self) -> Verdict:
        return decide(self.layers)

    @property
    def is_idle(self) -> bool:
        unknown = [layer for layer in self.layers if layer.state is State.UNKNOWN]
        return self.verdict.throttling is None and all(layer.is_idle for layer in unknown)


@dataclass(frozen=True)
class Answer:
    title: str
    paths: Sequence[JudgedPath]
    """Worst first."""
    log: LogSample | None = None
    key_names: Mapping[str, str] = field(default_factory=dict)
    problems: Sequence[Failure] = ()
    remarks: Sequence[str] = ()
    finding: Finding | None = None
    """The worst that `status` has: on the function asked about, or else on anything."""
    loop: Finding | None = None
    """The finding that this path's function is in a loop."""

    @property
    def verdict(self) -> Verdict:
        """A finding that is no throttle, such as a runaway, must not end in an all-clear."""
        on_path, finding = self.paths[0].verdict, self.finding
        if self.loop and on_path.layer == "function":
            # The cap is all that holds the loop back, so a higher one is never advised.
            evidence = [self.loop.evidence, *on_path.evidence]
            return replace(on_path, evidence=evidence, remedies=self.loop.remedies)
        if finding is None or on_path.throttling:
            return on_path
        unknown = [
            f"Also, {layer.message}"
            for layer in self.paths[0].layers
            if layer.name == "errors" and layer.state is State.UNKNOWN
        ]
        return Verdict(None, None, "measured", finding.evidence, unknown, finding.remedies)


def why_function(account: Account, typed: str, handler: HandlerQuestion) -> Answer:
    name = parse_function(account.aws, typed).name
    in_handler = HandlerReads(account, handler)
    now = aws_clock(account.aws)()
    read_function_errors(account, name, now)
    overview = look_at(account, [name], now)
    function = overview.function(name)
    if function.gone:
        raise no_such_function(account.aws, [name])
    if function.error and overview.metrics_error:
        raise overview.metrics_error
    layers = [*function_layers(FunctionOnPath(account, overview, function)), *in_handler.layers]
    layers += trigger_layers(account, overview, name)
    if not any(layer.is_cause for layer in layers):
        layers += unexplained_failures(account, function, now)
    return Answer(name, [JudgedPath(name, with_origins(account, layers, now))])


def why_stage(
    account: Account,
    api: str,
    stage: str,
    method: str | None,
    key: str | None,
    logs: bool,
    handler: HandlerQuestion,
) -> Answer:
    aws = account.aws
    # First, all that the typed names alone allow.
    loading = spawn(load_stage, account, api, stage, rest_methods=False)
    finding_key = None if key is None else spawn(attempt, find_key, aws, key)
    in_handler = HandlerReads(account, handler)
    now = aws_clock(aws)()
    reading_region = spawn(attempt, read_region_traffic, account, now)

    # Then what needs the stage: its methods, their traffic, and what is behind them.
    view = loading.result()
    if finding_key and view.api.kind is Kind.HTTP:
        raise UsageError(f"{view.api.handle} is an HTTP API, which has no keys. Leave out --key.")
    reading_integrations = spawn(attempt, list_integrations, aws, view.stage)
    reading_client = spawn(_named_client, account, view, finding_key, key) if finding_key else None
    if view.deployed is None:
        deployed = account.gateway.methods(view.api, view.stage.deployment_id).get()
        view = StageView(view.stage, view.account, deployed)
    methods = choose_methods(view, method, by_key=key is not None)
    reading_log = spawn(attempt, read_log_sample, aws, view, now) if logs else None
    has_authorizers = any(one.deployed.authorizer_id for one in view.methods)
    reading_authorizers = (
        spawn(attempt, list_authorizers, aws, view.stage) if has_authorizers else None
    )
    traffic = attempt(read_traffic, account, view, methods, now)
    sampled = reading_log.result() if reading_log else None
    if not logs and _refuses_most(traffic) and not log_obstacle(view):
        sampled = _unasked_log(aws, view, now)
    log = sampled if isinstance(sampled, LogSample) else None
    if log:
        methods = choose_methods(view, method, key is not None, log)
        traffic = attempt(read_traffic, account, view, methods, now)

    # Last, the functions behind those methods, and the keys that the log names.
    found = reading_integrations.result()
    integrations = {each.name: _integration_of(view, each, found) for each in methods}
    functions = {name: local_function(aws, each) for name, each in integrations.items()}
    by_id = reading_authorizers.result() if reading_authorizers else {}
    authorizers = {one.name: _authorizer_of(one, integrations[one.name], by_id) for one in methods}
    authorizing = [local_function(aws, each) for each in authorizers.values() if each]
    names = sorted(set(filter(None, [*functions.values(), *authorizing])))
    overview = look_at(account, names, now) if names else None

    keys = _logged_keys(account, log)
    if reading_client:
        client: Client | Failure | None = reading_client.result()
    else:
        client = _logged_client(account, view, methods, log)
    plans = StagePlans(account, view.stage)
    methods_served = Counter(
        local_function(aws, _integration_of(view, one, found)) for one in view.methods
    )

    def calls_passed(one: MethodLimit) -> float | None:
        """With a cache in front, a function's calls say nothing of the method's requests."""
        name = functions[one.name]
        if not (overview and name) or is_on(view, one, "cachingEnabled"):
            return None
        function = overview.function(name)
        return function.asked if function.has_run else None

    def route_of(one: MethodLimit) -> Route:
        return Route(
            account=account,
            view=view,
            method=one,
            traffic=traffic if isinstance(traffic, Failure) else traffic.of(one.name),
            stage_traffic=None if isinstance(traffic, Failure) else traffic.whole,
            region=reading_region.result(),
            client=client,
            plans=plans,
            log=log,
            passed=calls_passed(one),
            shares_function=methods_served[functions[one.name]] > 1,
            was_named=method is not None,
        )

    paths = _judge(map(route_of, methods), integrations, authorizers, overview, in_handler, now)
    title = f"{methods[0].name} on {view.stage}" if len(methods) == 1 else str(view.stage)
    remarks = []
    if key is not None and not methods[0].deployed.key_required:
        remarks.append(f"{title} needs no API key, but a plan limits the requests that carry one.")
    if any(isinstance(one, Integration) and one.is_draft for one in integrations.values()):
        remarks.append(
            "AWS did not export the stage, so this follows the API as it is being edited. "
            "The stage may serve another function."
        )
    problems = []
    if isinstance(sampled, Failure) and logs:
        problems.append(sampled)
    elif isinstance(sampled, Failure):
        reason = str(sampled).removesuffix(" Ask again without --logs.")
        remarks.append(f"The access log could not say who sends the requests. {reason}")
    return Answer(title, paths, log, keys, problems, remarks)


def _unasked_log(aws: Aws, view: StageView, now: float) -> LogSample | Failure:
    """The metrics have an answer already, which a slow log must not hold up."""
    try:
        return spawn(attempt, read_log_sample, aws, view, now).result(_UNASKED_LOG_SECONDS)
    except TimeoutError:
        return Failure(f"It was not read within {_UNASKED_LOG_SECONDS} s. --logs waits longer.")


def _refuses_most(traffic: StageTraffic | Failure) -> bool:
    if isinstance(traffic, Failure):
        return False
    figures = [traffic.whole, *traffic.by_method.values()]
    return any(each.rate and each.refused >= _FLOOD_SHARE * each.rate for each in figures)


class HandlerReads:
    """The shedder's and the tenant's reads. They depend on no other, so they start at once."""

    def __init__(self, account: Account, question: HandlerQuestion) -> None:
        self._aws, self._question = account.aws, question
        self._shedders = shedders_of(account, question.table, question.config)
        self._survey = question.read_tenant and spawn(attempt, question.read_tenant)

    @cached_property
    def layers(self) -> tuple[Layer, Layer]:
        aws, question = self._aws, self._question
        survey = self._survey.result() if self._survey else None
        return (
            shedder_layer(aws, self._shedders.get(), was_named=question.table is not None),
            tenant_layer(aws, question.tenant, survey, question.tenant_options),
        )


def _judge(
    routes: Iterable[Route],
    integrations: Mapping[str, Integration | Failure],
    authorizers: Mapping[str, Integration | Failure | None],
    overview: Overview | None,
    in_handler: HandlerReads,
    now: float,
) -> list[JudgedPath]:
    """Worst first."""
    judged: list[tuple[Route, list[Layer]]] = []
    # A method with figures of its own has the better claim to the stage's client errors. Such
    # methods are judged first, and once one is found refusing, the others are not blamed too.
    errors_are_claimed = False
    for route in sorted(routes, key=lambda route: route.is_unmeasured):
        gateway = key_layers(route)
        key_is_refused = any(layer.is_cause and layer.share == 1 for layer in gateway)
        is_explained = key_is_refused or (errors_are_claimed and route.is_unmeasured)
        gateway += throttle_layers(route, is_explained)
        if not route.is_unmeasured and any(layer.is_cause for layer in gateway):
            errors_are_claimed = True
        backend = backend_layers(route, integrations[route.method.name], overview)
        layers = [
            *waf_layers(route),
            *authorizer_layers(route, authorizers[route.method.name], overview),
            *gateway,
            *(with_flood_held_back(route, layer) for layer in backend),
            *handler_layers_in_view(route, gateway, *in_handler.layers),
        ]
        judged.append((route, with_origins(route.account, layers, now)))
    paths = []
    any_cause = any(layer.is_cause for _, layers in judged for layer in layers)
    for route, layers in judged:
        # One method's cause accounts for the stage's errors, but not for another method's own.
        has_own_figures = not isinstance(route.traffic, Failure) and route.traffic.is_own
        if not any(layer.is_cause for layer in layers) and (has_own_figures or not any_cause):
            layers += unexplained_errors(route)
        layers = with_web_acl_mentioned(route, layers)
        paths.append(JudgedPath(route.method.name, layers, route.rate))
    return sorted(paths, key=urgency)


def _integration_of(
    view: StageView, method: MethodLimit, found: Mapping[str, Integration] | Failure
) -> Integration | Failure:
    if isinstance(found, Failure):
        return found
    key = method.deployed.name if view.api.kind is Kind.REST else method.deployed.integration_id
    if key is None:
        return Integration(is_lambda=False)
    return found.get(key) or Failure(f"AWS did not list one for {method.name}. Try --function.")


def _authorizer_of(
    method: MethodLimit,
    integration: Integration | Failure,
    by_id: Mapping[str, Integration] | Failure,
) -> Integration | Failure | None:
    if id_ := method.deployed.authorizer_id:
        return by_id if isinstance(by_id, Failure) else by_id.get(id_)
    return None if isinstance(integration, Failure) else integration.authorizer


def _named_client(
    account: Account, view: StageView, finding: Future[ApiKey | Failure], typed: str | None
) -> Client | Failure:
    key = finding.result()
    if isinstance(key, AwsError):
        return key
    if isinstance(key, Failure):  # misspelt or ambiguous
        raise key
    return attempt(read_client, account, view.stage, key, typed)


def _logged_client(
    account: Account, view: StageView, methods: Sequence[MethodLimit], log: LogSample | None
) -> Client | None:
    key_id = log and log.most_refused_key([method.name for method in methods])
    if not key_id:
        return None
    client = attempt(lambda: read_client(account, view.stage, _key(account, key_id), typed=None))
    return client if isinstance(client, Client) and client.plan else None


def _logged_keys(account: Account, log: LogSample | None) -> dict[str, str]:
    ranked = sorted(log.refusals.items(), key=lambda pair: -pair[1]) if log else []
    ids = list(dict.fromkeys(request.key_id for request, _ in ranked if request.key_id))
    keys = each(lambda id_: _key(account, id_), ids[:_MOST_KEYS_NAMED])
    return {key.id: key.label for key in keys if isinstance(key, ApiKey)}


def _key(account: Account, key_id: str) -> ApiKey:
    return account.ask("an API key", _read_key, key_id).get()


def _read_key(aws: Aws, key_id: str) -> ApiKey:
    return with_safe_name(aws, get_key(aws, key_id))


def urgency(path: JudgedPath) -> tuple[bool, float, bool, bool]:
    verdict = path.verdict
    refused = verdict.weight * (1 if path.rate is None else path.rate)
    return not verdict.throttling, -refused, path.is_idle, verdict.throttling is False
