import time

from throttlectl.account.model import Account
from throttlectl.account.overview import look_at
from throttlectl.account.pool_users import find_pool_users
from throttlectl.aws.alarms import list_alarms
from throttlectl.aws.metrics import lambda_metric


def pool_users(aws):
    account = Account(aws)
    return find_pool_users(account, look_at(account, [], time.time()))


def test_the_runaway_is_the_culprit(incident, aws):
    found = pool_users(aws)
    assert found.culprit.name == found.top_users[0].name == "order-worker"
    assert found.beyond("ConcurrentExecutions").unaccounted == 0


def test_a_runaway_that_is_not_listed_yet_is_found(sandbox, aws):
    sandbox.build.function("new")
    for dimensions, listed in (({}, True), ({"FunctionName": "new"}, False)):
        sandbox.build.metric("AWS/Lambda", "ConcurrentExecutions", dimensions, [900], listed=listed)
    found = pool_users(aws)
    assert [(each.name, each.running) for each in found.top_users] == [("new", 900)]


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
