"""What a request meets before any of API Gateway's limits: WAF, and then a Lambda authorizer."""

from collections.abc import Sequence
from dataclasses import replace

from throttlectl.account.overview import Overview
from throttlectl.aws.access_logs import Refusal
from throttlectl.aws.integrations import Integration
from throttlectl.common.errors import Failure
from throttlectl.common.text import count, percent
from throttlectl.findings import remedies
from throttlectl.findings.why.backend import as_clients_see_it, local_function, out_of_reach
from throttlectl.findings.why.function_layers import FunctionOnPath, function_layers
from throttlectl.findings.why.layer import LATELY, Figures, Layer, State, unreadable
from throttlectl.findings.why.route import NOTABLE_SHARE, Route


def waf_layers(route: Route) -> list[Layer]:
    """Empty for a stage with no web ACL. No metric that is read here counts WAF's blocks."""
    stage, log, method = route.view.stage, route.log, route.method.name
    blocked = log.may_have_refused([Refusal.WAF], method, route.named_key) if log else 0
    if not (stage.web_acl or blocked):
        return []
    layer = Layer("waf", State.OK, "WAF is not blocking.", stage.web_acl, Figures("web ACL"))
    if not (log and log.names_types):
        message = "Only an access log with response types shows WAF's blocks."
        return [replace(layer, state=State.SKIPPED, message=message)]
    if not blocked:
        return [layer]
    share = log.share([Refusal.WAF], method, route.named_key)
    share = share or log.share([Refusal.WAF], None, route.named_key)
    evidence = [f"The access log shows {count(blocked, 'request')} that WAF blocked {LATELY}."]
    if share < NOTABLE_SHARE and log.traffic:
        # Every public API has scanners, and blocking them is the ACL's everyday work.
        return [replace(layer, message="WAF blocks few requests.", evidence=evidence)]
    senders = log.senders([method], [Refusal.WAF])
    if top := next((sender for sender in senders if sender.kind == "address"), None):
        evidence.append(f"{top.name} sent {percent(top.share)} of them.")
    evidence.append("WAF comes before every limit of API Gateway's, so raising one would not help.")
    acl = f", by the web ACL {stage.web_acl}" if stage.web_acl else ""
    refusing = replace(
        layer,
        state=State.REFUSING,
        message=f"WAF is blocking requests{acl}.",
        share=share,
        evidence=evidence,
        remedies=[remedies.for_waf_blocks(route.aws, stage)],
    )
    return [refusing]


def with_web_acl_mentioned(route: Route, layers: Sequence[Layer]) -> list[Layer]:
    """Unless the log rules WAF out, it may be behind any 4XX whose cause is not measured."""
    acl, seen = route.view.stage.web_acl, route.throttled
    if not (acl and seen and seen.is_notable) or (route.log and route.log.names_types):
        return list(layers)
    mention = f"The web ACL {acl} is attached: WAF's blocks are 4XX too, and can be 429s."
    return [
        replace(layer, evidence=[*layer.evidence, mention])
        if layer.name == "waf" or layer.state in (State.LIKELY, State.UNKNOWN)
        else layer
        for layer in layers
    ]


def authorizer_layers(
    route: Route, authorizer: Integration | Failure | None, overview: Overview | None
) -> list[Layer]:
    """Empty for a method with no Lambda authorizer."""
    if authorizer is None:
        return []
    if isinstance(authorizer, Failure):
        return [unreadable("authorizer", "the method's authorizer", authorizer)]
    name = local_function(route.aws, authorizer)
    if not (overview and name):
        # A throttled authorizer fails requests, so without 5XX there is nothing to ask about.
        state = State.SKIPPED if route.failed == 0 else State.UNKNOWN
        return [replace(out_of_reach(route.aws, authorizer), name="authorizer", state=state)]
    function = FunctionOnPath(route.account, overview, overview.function(name))
    own, *others = function_layers(function)
    if cause := next((layer for layer in (own, *others) if layer.is_cause), None):
        message = f"The authorizer {name} is failing requests. {cause.message}"
        own = as_clients_see_it(route, replace(cause, message=message), function)
    elif own.is_idle:
        # API Gateway caches an authorizer's answers, so a busy API may seldom call it.
        own = replace(own, state=State.OK, is_idle=False)
    return [replace(own, name="authorizer", subject=name)]
