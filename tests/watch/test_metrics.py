import pytest

from throttlectl.aws.errors import AwsError
from throttlectl.aws.metrics import cloudwatch_client, lambda_metric, read_metrics
from throttlectl.sandbox.services import metrics

THROTTLES = lambda_metric("Throttles", "Sum")


def test_pages_are_merged(sandbox, aws, monkeypatch):
    monkeypatch.setattr(metrics, "_MAX_DATAPOINTS", 2)
    sandbox.build.metric("AWS/Lambda", "Throttles", {}, [1, 2, 3, 4, 5])
    found = read_metrics(aws, [THROTTLES], sandbox.now() - 600, sandbox.now() + 60)
    assert (list(found[THROTTLES].values()), sandbox.count("GetMetricData")) == ([1, 2, 3, 4, 5], 3)


@pytest.mark.parametrize("status", ["PartialData", "InternalError", "Forbidden"])
def test_an_unfinished_series_does_not_pass_for_a_whole_one(sandbox, aws, status):
    def spoil(parsed, **_):
        parsed["MetricDataResults"][0]["StatusCode"] = status
        parsed["Messages"] = [{"Code": "MaxMetricsExceeded", "Value": "Too many"}]

    cloudwatch_client(aws).meta.events.register("after-call.*.GetMetricData", spoil)
    with pytest.raises(AwsError, match=f"{status}: Too many"):
        read_metrics(aws, [THROTTLES], sandbox.now() - 600, sandbox.now())
