"""The incident's usage plans and keys: `acme` has used up its quota, and `initech` is flooding."""

import math
from calendar import monthrange
from datetime import UTC, datetime

from throttlectl.sandbox.call import Call
from throttlectl.sandbox.plan_builder import PlanBuilder
from throttlectl.sandbox.server import Sandbox

_STARTER_QUOTA = 100_000
_ENTERPRISE_QUOTA = 5_000_000
_FLOOD_SHARE = 0.9


def populate(sandbox: Sandbox) -> None:
    with sandbox.region() as region:
        apis = region.call("apigateway", "GetRestApis", limit=500)["items"]
    stages = [f"{api['id']}:prod" for api in apis if api["name"] == "shop"]
    build = PlanBuilder(sandbox)
    starter = build.plan("starter", (20, 40), _STARTER_QUOTA, stages=stages)
    enterprise = build.plan("enterprise", (200, 400), _ENTERPRISE_QUOTA, stages=stages)
    # For trying `key move`: slow enough to tame a client without blocking it.
    build.plan("restricted", (1, 2), stages=stages)
    acme, initech, umbrella = (build.key(n, starter) for n in ("acme", "initech", "umbrella"))
    globex, hooli = (build.key(name, enterprise) for name in ("globex", "hooli"))
    build.key("wayne", starter)
    build.key("vandelay", starter, enabled=False)
    filled = None

    def fill_the_month(call: Call | None = None) -> None:
        nonlocal filled
        now = datetime.fromtimestamp(sandbox.now(), UTC)
        month_start = datetime(now.year, now.month, 1, tzinfo=UTC)
        if month_start == filled:
            return
        filled, days = month_start, now.day
        build.use(starter, acme, _spread(_STARTER_QUOTA, days))
        # Less is left to initech the nearer the reset, so that it always runs out before then.
        month_seconds = monthrange(now.year, now.month)[1] * 86_400
        ahead = 1 - (now - month_start).total_seconds() / month_seconds
        used = _STARTER_QUOTA - math.ceil(_STARTER_QUOTA * ahead * 0.3)
        flood = round(used * _FLOOD_SHARE)
        build.use(starter, initech, flood)
        build.use(starter, initech, _spread(used - flood, days))
        build.use(starter, umbrella, [640] * days)
        build.use(enterprise, globex, [61_200] * days)
        build.use(enterprise, hooli, [18_450] * days)

    fill_the_month()
    with sandbox.region() as region:
        region.observers.append(fill_the_month)


def _spread(requests: int, days: int) -> list[int]:
    """Whole numbers that add up to `requests`, as even as they can be."""
    return [requests // days + (day < requests % days) for day in range(days)]
