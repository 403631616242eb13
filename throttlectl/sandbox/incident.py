"""A small shop's stack in mid-incident: `order-worker` has run away with the unreserved pool.

Each sibling module named `incident_*` adds its own part, through its own `populate(sandbox)`.
The other incidents are in scenes.py.
"""

import importlib
import pkgutil
from contextlib import suppress

import throttlectl.sandbox
from throttlectl.sandbox.builder import Builder
from throttlectl.sandbox.call import AwsError, Call
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.scenes import SCENES
from throttlectl.sandbox.server import Sandbox
from throttlectl.sandbox.services.metrics import Metrics, minute_of
from throttlectl.sandbox.traffic import Traffic, Workload

_WORKLOADS = {
    "order-worker": Workload(4, 150, seconds=8, error_share=0.3, invoked="by triggers"),
    "checkout": Workload(160, seconds=0.25, error_share=0.001),
    "search": Workload(120, seconds=0.12),
    "reports": Workload(5, 13, seconds=2),
    "thumbnails": Workload(3, seconds=1.5, invoked="asynchronously"),
    "mailer": Workload(2, seconds=0.4, invoked="asynchronously"),
    "ledger-sync": Workload(1, seconds=0.8, invoked="by triggers"),
    "billing": Workload(30, seconds=0.6),
}
_ALARM = "checkout-throttles"


def populate(sandbox: Sandbox, incident: str = "runaway") -> None:
    """Fill an empty sandbox's default region, and start its traffic."""
    if incident == "runaway":
        _populate_runaway(sandbox)
    else:
        SCENES[incident](sandbox)


def _populate_runaway(sandbox: Sandbox) -> None:
    sandbox.set_account_limit(1000)
    _build_functions(sandbox.build)
    with sandbox.region() as region:
        receipts = region.call("sns", "CreateTopic", Name="receipts")["TopicArn"]
        sandbox.build.caller("mailer", "sns.amazonaws.com", source_arn=receipts)
        region.state(Traffic).workloads |= _WORKLOADS
    for module in pkgutil.iter_modules(throttlectl.sandbox.__path__):
        if module.name.startswith("incident_"):
            importlib.import_module(f"throttlectl.sandbox.{module.name}").populate(sandbox)
    with sandbox.region() as region:
        region.state(Traffic).begin(region)
        _add_alarm(region)


def _build_functions(build: Builder) -> None:
    database = {"DATABASE_URL": "postgres://shop:sample-password@db.invalid/shop"}

    build.function("order-worker", tags={"team": "orders"}, environment=database)
    build.alias("order-worker", "live")
    build.trigger("order-worker", build.queue("orders", backlog=48_210, oldest_seconds=1140))
    build.trigger(
        "order-worker:live", build.queue("orders-priority", backlog=1_340, oldest_seconds=420)
    )

    build.function("checkout", tags={"team": "orders"}, environment=database)
    build.function("search", tags={"team": "catalog"})
    build.function("reports", 20, tags={"team": "finance"})

    build.function("thumbnails", tags={"team": "catalog"})
    build.caller("thumbnails", "s3.amazonaws.com", source_arn="arn:aws:s3:::shop-uploads")

    build.function("mailer", tags={"team": "growth"}, dead_letter="mailer-dead-letters")

    build.function("ledger-sync", tags={"team": "finance"}, vpc=True)
    build.trigger("ledger-sync", build.stream("ledger"))

    build.function("billing", 50, tags={"team": "finance"})
    build.alias("billing", "live")
    build.provision("billing", "live", 10)

    build.stack("shop-prod", ["order-worker", "checkout", "search", "reports", "billing"])


def _add_alarm(region: Region) -> None:
    """An alarm on checkout's throttles. moto evaluates no alarm, so its state is set from here."""
    region.call(
        "cloudwatch",
        "PutMetricAlarm",
        AlarmName=_ALARM,
        AlarmDescription="Customers cannot check out.",
        Namespace="AWS/Lambda",
        MetricName="Throttles",
        Dimensions=[{"Name": "FunctionName", "Value": "checkout"}],
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        ComparisonOperator="GreaterThanThreshold",
        Threshold=0,
        TreatMissingData="notBreaching",
        AlarmActions=[region.call("sns", "CreateTopic", Name="oncall")["TopicArn"]],
    )
    throttles = region.state(Metrics).series(
        "AWS/Lambda", "Throttles", {"FunctionName": "checkout"}
    )
    state = None

    def evaluate(call: Call | None = None) -> None:
        nonlocal state
        if call and call.service != "cloudwatch":
            return
        samples = throttles.minutes.get(minute_of(region.now()) - 60, [])
        count = sum(sample.total for sample in samples)
        due = "ALARM" if count else "OK"
        if state != due:
            state = due
            with suppress(AwsError):  # The user may have deleted the alarm.
                region.call(
                    "cloudwatch",
                    "SetAlarmState",
                    AlarmName=_ALARM,
                    StateValue=state,
                    StateReason=f"{count:.0f} throttles in the last minute.",
                )

    evaluate()
    region.observers.append(evaluate)
