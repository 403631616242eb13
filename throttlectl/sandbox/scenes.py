"""The incidents that throttle no function, and an account with nothing wrong.

Each is the same well-run shop, after two ordinary weeks, with one thing changed.
"""

from collections.abc import Callable, Sequence

from throttlectl.sandbox.api_builder import http_api, rest_api
from throttlectl.sandbox.flows import Batch, Events, Polled
from throttlectl.sandbox.gateway import Gateway, Route
from throttlectl.sandbox.incident_api import LOG_GROUP
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.server import Sandbox
from throttlectl.sandbox.services.functions import LATEST, Lambda, timestamp
from throttlectl.sandbox.traffic import DAY, INCIDENT_MINUTES, Traffic, Workload

_ORDINARY_DAYS = 15
_SECONDS_PER_CALL = {
    "checkout": 0.25,
    "search": 0.12,
    "order-worker": 0.5,
    "thumbnails": 0.6,
    "mailer": 0.4,
    "ledger-sync": 0.8,
    "nightly-export": 2.0,
    "weekly-invoices": 3.0,
}
_CUSTOMERS = [
    Route("POST /checkout", "checkout", Workload(20), source="198.51.100.10"),
    Route("GET /search", "search", Workload(30), source="198.51.100.11"),
]


def backlog(sandbox: Sandbox) -> None:
    """Orders arrive at 550 a second, and the trigger's maximum of 20 lets 400 be read."""
    _shop(sandbox, orders_rate=550)
    _begin(sandbox, minutes_ago=270)


def loop(sandbox: Sandbox) -> None:
    """Since a deploy, `thumbnails` writes to the bucket that invokes it."""
    _shop(sandbox, loop_rate=500)
    _begin(sandbox, just_deployed="thumbnails")


def flood(sandbox: Sandbox) -> None:
    """One address sends `GET /search` far more than the method's limit."""
    _shop(
        sandbox,
        strangers=[Route("GET /search", "search", Workload(0, 1950), source="203.0.113.66")],
    )
    _begin(sandbox)


def healthy(sandbox: Sandbox) -> None:
    """Both batches are running, a burst of orders is draining, and a scanner gets only 4XX."""
    scanner = Route("GET /admin", None, Workload(25), key="guessed", source="192.0.2.99")
    _shop(sandbox, strangers=[scanner], orders_burst=150_000)
    for name in ("nightly-export", "weekly-invoices"):
        sandbox.build.function(name, tags={"team": "finance"})
    with sandbox.region() as region:
        batches = [Batch("nightly-export", 60, every_days=1), Batch("weekly-invoices", 50, 7)]
        region.state(Traffic).sources += batches
    _begin(sandbox)


SCENES: dict[str, Callable[[Sandbox], None]] = {
    scene.__name__: scene for scene in (backlog, loop, flood, healthy)
}


def _shop(
    sandbox: Sandbox,
    *,
    orders_rate: float | None = None,
    orders_burst: int = 0,
    loop_rate: float = 0,
    strangers: Sequence[Route] = (),
) -> None:
    build = sandbox.build
    sandbox.set_account_limit(1000)
    build.function("checkout", tags={"team": "orders"})
    build.function("search", tags={"team": "catalog"})

    build.function("order-worker", tags={"team": "orders"})
    orders = build.trigger("order-worker", build.queue("orders", retention=DAY), max_concurrency=20)
    build.function("ledger-sync", tags={"team": "finance"})
    ledger = build.trigger("ledger-sync", build.stream("ledger"))

    build.function("thumbnails", tags={"team": "catalog"}, dead_letter="thumbnails-dead-letters")
    build.caller("thumbnails", "s3.amazonaws.com", source_arn="arn:aws:s3:::shop-uploads")
    build.function("mailer", tags={"team": "growth"}, dead_letter="mailer-dead-letters")

    shop = rest_api(
        sandbox,
        "shop",
        {"POST /checkout": "checkout", "GET /search": "search", "GET /admin": None},
        default=(1000, 500),
        throttles={"GET /search": (80, 160)},
        key_required=["GET /admin"],
        log_group=LOG_GROUP,
    )
    storefront = http_api(sandbox, "storefront", ["GET /products"], default=(500, 1000))
    with sandbox.region() as region:
        receipts = region.call("sns", "CreateTopic", Name="receipts")["TopicArn"]
        build.caller("mailer", "sns.amazonaws.com", source_arn=receipts)
        traffic = region.state(Traffic)
        for name, seconds in _SECONDS_PER_CALL.items():
            traffic.workloads[name] = Workload(seconds=seconds)
        traffic.sources += [
            Gateway(shop, "prod", [*_CUSTOMERS, *strangers]),
            Gateway(storefront, "$default", [Route("GET /products", None, Workload(40))]),
            Polled(orders, 300, orders_rate, burst=orders_burst),
            Polled(ledger, 60),
            Events("thumbnails", 5 / 60, loop_rate),
            Events("mailer", 2),
        ]


def _begin(
    sandbox: Sandbox, minutes_ago: int = INCIDENT_MINUTES, just_deployed: str | None = None
) -> None:
    with sandbox.region() as region:
        traffic = region.state(Traffic)
        traffic.begin(region, minutes_ago, _ORDINARY_DAYS)
        for name in region.state(Lambda).functions:
            _deploy(region, name, traffic.onset - (_ORDINARY_DAYS + 1) * DAY)
        if just_deployed:
            _deploy(region, just_deployed, traffic.onset - 60)


def _deploy(region: Region, function: str, at: float) -> None:
    config = region.state(Lambda).functions[function].versions[LATEST]
    config |= {"LastModified": timestamp(at), "MemorySize": 1024, "Timeout": 10}
