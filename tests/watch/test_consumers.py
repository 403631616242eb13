import time

from throttlectl.aws.alarms import list_alarms
from throttlectl.aws.functions import get_pool
from throttlectl.aws.metrics import lambda_metric
from throttlectl.findings.consumers import culprit, top_consumers


def test_the_runaway_is_the_culprit(incident, aws):
    pool = get_pool(aws)
    found = top_consumers(aws, pool, time.time())
    assert culprit(found.top, pool).name == found.top[0].name == "order-worker"
    assert found.unaccounted == 0


def test_a_runaway_that_is_not_listed_yet_is_found(sandbox, aws):
    sandbox.build.function("new")
    for dimensions, listed in (({}, True), ({"FunctionName": "new"}, False)):
        sandbox.build.metric("AWS/Lambda", "ConcurrentExecutions", dimensions, [900], listed=listed)
    found = top_consumers(aws, get_pool(aws), time.time())
    assert [(each.name, each.concurrent) for each in found.top] == [("new", 900)]


def test_alarms_of_every_kind_are_read(incident, aws):
    errors = {"Namespace": "AWS/Lambda", "MetricName": "Errors"}
    summed = {"Metric": errors, "Period": 300, "Stat": "Sum"}
    cloudwatch = incident.client("cloudwatch")
    cloudwatch.put_metric_alarm(
        AlarmName="math",
        Metrics=[
            {"Id": "e", "MetricStat": summed, "ReturnData": False},
            {"Id": "twice", "Expression": "e * 2"},
        ],
        EvaluationPeriods=1,
        ComparisonOperator="GreaterThanThreshold",
        Threshold=5,
    )
    alarms = {alarm.name: alarm for alarm in list_alarms(aws)}
    plain, math = alarms["checkout-throttles"], alarms["math"]
    assert plain.metrics == (lambda_metric("Throttles", "Sum", "checkout"),)
    assert (plain.is_firing, math.is_firing) == (True, False)
    assert math.metrics == (lambda_metric("Errors", "Sum"),)
    assert [alarm.name for alarm in list_alarms(aws, firing=True)] == ["checkout-throttles"]
