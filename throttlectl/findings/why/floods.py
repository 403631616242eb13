"""What to advise for a throttle that is full, which depends on who is filling it."""

from throttlectl.common.text import percent
from throttlectl.findings import remedies
from throttlectl.findings.why.buckets import Bucket
from throttlectl.findings.why.clients import Client
from throttlectl.findings.why.layer import Hint, NextStep
from throttlectl.findings.why.route import Route
from throttlectl.findings.why.senders import Sender

_FLOOD_TIMES = 10
"""A load of so many times the limit is no ordinary growth."""


def relief(route: Route, bucket: Bucket) -> tuple[list[str], list[NextStep]]:
    """Evidence on who sends the load, and the steps to take."""
    senders = route.log.senders([route.method.name]) if route.log else []
    is_far_over = bucket.fullness >= _FLOOD_TIMES
    if bucket.name == "plan":
        # A plan's bucket is one key's, so only the size of the load tells a flood from growth.
        if is_far_over and bucket.load.is_own and isinstance(route.client, Client):
            key = route.client.key
            evidence = f"{key.label} sends {bucket.fullness:,.0f} times what its plan allows."
            return [evidence], [*remedies.for_flooding_key(route.aws, key.id, key.label)]
        return [], [*bucket.remedies(route)]
    if senders and senders[0].is_flooding:
        return _for_one_client(route, senders[0])
    if senders and route.log and route.log.names_addresses:
        spread = f"No one client sent over {percent(senders[0].share)} of the refused requests."
        return [spread], [*bucket.remedies(route)]
    if is_far_over:
        return [], _for_unknown_senders(route)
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


def _for_unknown_senders(route: Route) -> list[NextStep]:
    keep = Hint(
        "So large a load may be one client's flood. Keep the limit until you know who sends it; "
        "if the traffic is wanted, `stage set` raises it."
    )
    watch = remedies.watch_stage(route.aws, route.view.stage, "Meanwhile, watch the stage.")
    if route.log and not route.log.names_addresses:
        return [keep, Hint("To tell, add $context.identity.sourceIp to the log's format."), watch]
    return [keep, watch]
