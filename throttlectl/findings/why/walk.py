"""Read everything on a request's path, in few rounds, and judge each layer."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from throttlectl.aws.api_keys import ApiKey, get_key, with_safe_name
from throttlectl.aws.apis import Kind, list_methods
from throttlectl.aws.errors import AwsError, Missing
from throttlectl.aws.integrations import Integration, list_integrations
from throttlectl.aws.session import Aws
from throttlectl.changes.reconcile import open_changes
from throttlectl.changes.records import Change
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.findings.shedders import read_shedders
from throttlectl.findings.why.backend import backend_layers, handler_layers_in_view, local_function
from throttlectl.findings.why.clients import Client, StagePlans, read_client
from throttlectl.findings.why.function_facts import LambdaFacts
from throttlectl.findings.why.function_layers import function_layers
from throttlectl.findings.why.handler_layers import shedder_layer, tenant_layer
from throttlectl.findings.why.key_layers import key_layers
from throttlectl.findings.why.layer import Layer, State
from throttlectl.findings.why.log_sample import LogSample, read_log_sample
from throttlectl.findings.why.origins import with_origin
from throttlectl.findings.why.route import Route
from throttlectl.findings.why.throttle_layers import throttle_layers
from throttlectl.findings.why.traffic import is_on, read_region_traffic, read_traffic
from throttlectl.findings.why.verdict import Verdict, decide
from throttlectl.limits.functions.names import no_such_function, parse_function
from throttlectl.limits.keys.names import find_key
from throttlectl.limits.stages.loading import load_stage
from throttlectl.limits.stages.names import find_method
from throttlectl.limits.stages.view import MethodLimit, StageView
from throttlectl.limits.tenants.reader import Survey
from throttlectl.watch.watcher import aws_clock

_MOST_KEYS_NAMED = 10


@dataclass(frozen=True)
class HandlerQuestion:
    """What to look at inside the handler."""

    table: str | None = None
    config: Path | None = None
    tenant: str | None = None
    read_tenant: Callable[[], Survey] | None = None
    tenant_options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Walk:
    """One path, judged."""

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
    walks: Sequence[Walk]
    """Worst first."""
    log: LogSample | None = None
    key_names: Mapping[str, str] = field(default_factory=dict)
    problems: Sequence[Failure] = ()
    remarks: Sequence[str] = ()


def why_function(aws: Aws, typed: str, handler: HandlerQuestion) -> Answer:
    name = parse_function(aws, typed).name
    inside = _Inside(aws, handler)
    now = aws_clock(aws)()
    facts = LambdaFacts(aws, [name], now)
    reserved = facts.functions[name].reserved
    if isinstance(reserved, Missing):
        raise no_such_function(aws, [name])
    if isinstance(reserved, Failure) and facts.metrics_error:
        raise facts.metrics_error
    layers = [*function_layers(aws, facts, facts.functions[name]), *inside.layers]
    return Answer(name, [Walk(name, inside.with_origins(layers, now))])


def why_stage(
    aws: Aws,
    api: str,
    stage: str,
    method: str | None,
    key: str | None,
    logs: bool,
    handler: HandlerQuestion,
) -> Answer:
    loading = spawn(load_stage, aws, api, stage, rest_methods=False)
    finding_key = None if key is None else spawn(attempt, find_key, aws, key)
    inside = _Inside(aws, handler)
    now = aws_clock(aws)()
    reading_region = spawn(attempt, read_region_traffic, aws, now)
    view = loading.result()
    if finding_key and view.api.kind is Kind.HTTP:
        raise UsageError(f"{view.api.handle} is an HTTP API, which has no keys. Leave out --key.")
    reading_integrations = spawn(attempt, list_integrations, aws, view.stage)
    reading_client = spawn(_named_client, aws, view, finding_key, key) if finding_key else None
    if view.deployed is None:
        view = StageView(
            view.stage, view.account, list_methods(aws, view.api, view.stage.deployment_id)
        )
    methods = _choose(view, method, by_key=key is not None, by_verb=logs)
    reading_traffic = spawn(attempt, read_traffic, aws, view, methods, now)
    reading_log = spawn(attempt, read_log_sample, aws, view, now) if logs else None

    found = reading_integrations.result()
    integrations = {each.name: _integration_of(view, each, found) for each in methods}
    functions = {name: local_function(aws, each) for name, each in integrations.items()}
    names = sorted(set(filter(None, functions.values())))
    facts = LambdaFacts(aws, names, now) if names else None

    sampled = reading_log and reading_log.result()
    log = sampled if isinstance(sampled, LogSample) else None
    keys = _logged_keys(aws, log)
    client = reading_client.result() if reading_client else _logged_client(aws, view, methods, log)
    traffic, plans = reading_traffic.result(), StagePlans(aws, view.stage)

    sharing = Counter(
        local_function(aws, _integration_of(view, one, found)) for one in view.methods
    )

    def route_of(one: MethodLimit) -> Route:
        function = facts and facts.functions.get(functions[one.name] or "")
        is_bound = function and function.has_run and not is_on(view, one, "cachingEnabled")
        return Route(
            aws=aws,
            view=view,
            method=one,
            traffic=traffic if isinstance(traffic, Failure) else traffic.of(one.name),
            stage_traffic=None if isinstance(traffic, Failure) else traffic.whole,
            region=reading_region.result(),
            client=client,
            plans=plans,
            log=log,
            passed=function.asked if function and is_bound else None,
            shares_function=sharing[functions[one.name]] > 1,
            was_named=method is not None,
        )

    walks = _judge(map(route_of, methods), integrations, facts, inside, now)
    title = f"{methods[0].name} on {view.stage}" if len(methods) == 1 else str(view.stage)
    remarks = []
    if key is not None and not methods[0].deployed.key_required:
        remarks.append(f"{title} needs no API key, so no usage plan applies.")
    if any(isinstance(one, Integration) and one.is_draft for one in integrations.values()):
        remarks.append(
            "AWS did not export the stage, so this follows the API as it is being edited. "
            "The stage may serve another function."
        )
    problems = [sampled] if isinstance(sampled, Failure) else []
    return Answer(title, walks, log, keys, problems, remarks)


class _Inside:
    """The reads that depend on no other, started at once."""

    def __init__(self, aws: Aws, question: HandlerQuestion) -> None:
        self._aws, self._question = aws, question
        self._shedders = spawn(read_shedders, aws, question.table, question.config)
        self._survey = question.read_tenant and spawn(attempt, question.read_tenant)

    @cached_property
    def layers(self) -> tuple[Layer, Layer]:
        aws, question = self._aws, self._question
        survey = self._survey.result() if self._survey else None
        return (
            shedder_layer(aws, self._shedders.result(), was_named=question.table is not None),
            tenant_layer(aws, question.tenant, survey, question.tenant_options),
        )

    def with_origins(self, layers: Sequence[Layer], now: float) -> list[Layer]:
        return [
            with_origin(self._aws, layer, self._changes, now)
            if layer.is_cause and layer.settings
            else layer
            for layer in layers
        ]

    @cached_property
    def _changes(self) -> list[Change]:
        """No verdict rests on them, so a role that cannot read them only loses a hint."""
        return open_changes(self._aws)[0]


def _judge(
    routes: Iterable[Route],
    integrations: Mapping[str, Integration | Failure],
    facts: LambdaFacts | None,
    inside: _Inside,
    now: float,
) -> list[Walk]:
    """Worst first."""
    walks, is_claimed = [], False
    # A method with figures of its own has the better claim to the stage's client errors.
    for route in sorted(routes, key=lambda route: route.is_unmeasured):
        gateway = key_layers(route)
        is_key = any(layer.is_cause and layer.share == 1 for layer in gateway)
        gateway += throttle_layers(route, is_key or (is_claimed and route.is_unmeasured))
        is_claimed |= not route.is_unmeasured and any(layer.is_cause for layer in gateway)
        layers = [
            *gateway,
            *backend_layers(route, integrations[route.method.name], facts),
            *handler_layers_in_view(route, gateway, *inside.layers),
        ]
        walks.append(Walk(route.method.name, inside.with_origins(layers, now), route.rate))
    return sorted(walks, key=_urgency)


def _choose(view: StageView, typed: str | None, by_key: bool, by_verb: bool) -> list[MethodLimit]:
    if not view.methods:
        raise NotFound(f"{view.stage} serves no method. Deploy it first.")
    name = None if typed is None else find_method(view.stage, view.deployed or (), typed)
    chosen = [one for one in view.methods if name in (None, one.name, one.deployed.name)]
    if by_key:
        chosen = [one for one in chosen if one.deployed.key_required] or chosen
    methods = []
    for deployed in dict.fromkeys(one.deployed for one in chosen):
        first, *rest = verbs = [one for one in chosen if one.deployed == deployed]
        # The verbs of an ANY are one path, unless some figure tells them apart.
        differ = by_verb or any(
            v.limit != first.limit or is_on(view, v, "metricsEnabled") for v in verbs
        )
        methods += [replace(first, name=deployed.name)] if rest and not differ else verbs
    return methods


def _integration_of(
    view: StageView, method: MethodLimit, found: Mapping[str, Integration] | Failure
) -> Integration | Failure:
    if isinstance(found, Failure):
        return found
    key = method.deployed.name if view.api.kind is Kind.REST else method.deployed.integration_id
    if key is None:
        return Integration(is_lambda=False)
    return found.get(key) or Failure(f"AWS did not list one for {method.name}. Try --function.")


def _named_client(
    aws: Aws, view: StageView, finding: Future[ApiKey | Failure], typed: str | None
) -> Client | Failure:
    key = finding.result()
    if isinstance(key, AwsError):
        return key
    if isinstance(key, Failure):  # misspelt or ambiguous
        raise key
    return attempt(read_client, aws, view.stage, key, typed)


def _logged_client(
    aws: Aws, view: StageView, methods: Sequence[MethodLimit], log: LogSample | None
) -> Client | None:
    key_id = log and log.most_refused_key([method.name for method in methods])
    if not key_id:
        return None
    client = attempt(lambda: read_client(aws, view.stage, _key(aws, key_id), typed=None))
    return client if isinstance(client, Client) and client.plan else None


def _logged_keys(aws: Aws, log: LogSample | None) -> dict[str, str]:
    ranked = sorted(log.refusals.items(), key=lambda pair: -pair[1]) if log else []
    ids = list(dict.fromkeys(request.key_id for request, _ in ranked if request.key_id))
    keys = each(lambda id_: _key(aws, id_), ids[:_MOST_KEYS_NAMED])
    return {key.id: key.label for key in keys if isinstance(key, ApiKey)}


def _key(aws: Aws, key_id: str) -> ApiKey:
    return with_safe_name(aws, get_key(aws, key_id))


def _urgency(walk: Walk) -> tuple[bool, float, bool, bool]:
    verdict = walk.verdict
    refused = verdict.weight * (walk.rate or 1)
    return not verdict.throttling, -refused, walk.is_idle, verdict.throttling is False
