"""What to advise for a throttle that is full, which depends on who is filling it."""

from dataclasses import replace

from throttlectl.aws.access_logs import Refusal
from throttlectl.common.errors import Failure
from throttlectl.common.text import listing, percent
from throttlectl.findings import remedies
from throttlectl.findings.why.buckets import Bucket
from throttlectl.findings.why.clients import Client
from throttlectl.findings.why.layer import Hint, Layer, NextStep
from throttlectl.findings.why.route import Route
from throttlectl.findings.why.senders import FLOOD_SHARE, Sender

_FLOOD_TIMES = 10
"""A load of so many times the limit is no ordinary growth."""
_FEW_ADDRESSES = 3


def relief(route: Route, bucket: Bucket) -> tuple[list[str], list[NextStep]]:
    """Evidence on who sends the load, and the steps to take."""
    if bucket.name == "plan":
        return _for_plan(route, bucket)
    senders = route.log.senders([route.method.name]) if route.log else []
    if senders and senders[0].is_flooding:
        return _for_one_client(route, senders[0])
    is_far_over = bucket.fullness >= _FLOOD_TIMES
    few = [sender for sender in senders if sender.kind == "address"][:_FEW_ADDRESSES]
    share = sum(sender.share for sender in few)
    if is_far_over and share >= FLOOD_SHARE:
        names = listing(sender.name for sender in few)
        keep = "Keep the limit: a higher one would pass their flood to the backend."
        block = remedies.for_flooding_address(route.aws, route.view.stage, few[0].name)
        return [f"{names} sent {percent(share)} of the refused requests.", keep], [*block]
    if few:
        most = f"The busiest client sent {percent(senders[0].share)} of the refused requests."
        return [most], [*bucket.remedies(route)]
    if is_far_over:
        return [], _for_unknown_senders(route, "stage set")
    return [], [*bucket.remedies(route)]


def with_flood_held_back(route: Route, layer: Layer) -> Layer:
    """A flood that API Gateway lets through meets the function's cap, which is then no fault."""
    load, limit = layer.figures.load, layer.figures.limit
    is_far_over = load and limit and load >= _FLOOD_TIMES * limit
    is_at_cap = layer.name == "function" and layer.is_cause and not layer.is_shut
    if not (route.log and is_at_cap and is_far_over):
        return layer
    senders = route.log.senders([route.method.name], [Refusal.LAMBDA])
    if not (senders and senders[0].is_flooding):
        return layer
    evidence, steps = _for_one_client(route, senders[0])
    return replace(layer, evidence=[*layer.evidence, *evidence], remedies=steps)


def _for_plan(route: Route, bucket: Bucket) -> tuple[list[str], list[NextStep]]:
    """A plan's bucket is one key's, so only the size of the load tells a flood from growth."""
    client, traffic = route.client, route.traffic
    if bucket.load.is_own and isinstance(client, Client):
        if bucket.fullness < _FLOOD_TIMES:
            return [], [*bucket.remedies(route)]
        key = client.key
        evidence = f"{key.label} sends {bucket.fullness:,.0f} times what its plan allows."
        return [evidence], [*remedies.for_flooding_key(route.aws, key.id, key.label)]
    # The load counts every key's requests, so the refused ones are the closer measure.
    if not isinstance(traffic, Failure) and traffic.refused >= _FLOOD_TIMES * bucket.throttle.rate:
        return [], _for_unknown_senders(route, "plan set")
    return [], [*bucket.remedies(route)]


def _for_one_client(route: Route, sender: Sender) -> tuple[list[str], list[NextStep]]:
    if sender.kind == "key":
        client = route.client
        is_known = isinstance(client, Client) and client.key.id == sender.name
        label = client.key.label if isinstance(client, Client) and is_known else sender.name
        who, steps = f"One key, {label},", remedies.for_flooding_key(route.aws, sender.name, label)
    else:
        who = f"One address, {sender.name},"
        steps = remedies.for_flooding_address(route.aws, route.view.stage, sender.name)
    evidence = [
        f"{who} sent {percent(sender.share)} of the refused requests.",
        "Keep the limit: a higher one would pass that client's flood to the backend.",
    ]
    return evidence, [*steps]


def _for_unknown_senders(route: Route, raising: str) -> list[NextStep]:
    keep = Hint(
        "So large a load may be one client's flood. Keep the limit until you know who sends it; "
        f"if the traffic is wanted, `{raising}` raises it."
    )
    watch = remedies.watch_stage(route.aws, route.view.stage, "Meanwhile, watch the stage.")
    if route.log and not route.log.names_addresses:
        return [keep, Hint("To tell, add $context.identity.sourceIp to the log's format."), watch]
    return [keep, watch]
