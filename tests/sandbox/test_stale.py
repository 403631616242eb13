import pytest

from throttlectl.aws import functions


@pytest.fixture
def reserve(sandbox):
    sandbox.build.function("f", 1)
    sandbox.build.function("other", 1)
    sandbox.remember_writes()
    client = sandbox.client("lambda")
    return lambda name, value: client.put_function_concurrency(
        FunctionName=name, ReservedConcurrentExecutions=value
    )


def test_one_read_misses_the_last_write_to_its_own_resource(sandbox, aws, reserve):
    reserve("f", 2)
    reserve("f", 3)
    reserve("other", 9)
    sandbox.faults.inject("stale", "GetFunctionConcurrency", times=1)
    assert [functions.get_reservation(aws, "f") for _ in range(2)] == [2, 3]


def test_what_was_never_written_is_read_as_it_is(sandbox, aws, reserve):
    reserve("other", 9)
    sandbox.faults.inject("stale", "GetFunctionConcurrency")
    assert functions.get_reservation(aws, "f") == 1


def test_an_alarm_that_moto_holds_can_be_read_stale(sandbox, aws):
    sandbox.remember_writes()
    alarm = {"AlarmName": "a", "MetricName": "m", "Namespace": "n", "Statistic": "Sum"}
    alarm |= {"Period": 60, "EvaluationPeriods": 1, "ComparisonOperator": "GreaterThanThreshold"}
    for threshold in (1, 2):
        sandbox.client("cloudwatch").put_metric_alarm(**alarm, Threshold=threshold)
    sandbox.faults.inject("stale", "DescribeAlarms", times=1)
    client = aws.client("cloudwatch")
    reads = [type(client).describe_alarms(client)["MetricAlarms"] for _ in range(2)]
    assert [alarms[0]["Threshold"] for alarms in reads] == [1, 2]
