"""moto holds the alarms. These mends add the refusals, paging and composites that moto lacks."""

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page

_SINGLE_METRIC = ("Namespace", "MetricName", "Dimensions", "Period", "Statistic", "Unit")
_MOST_NAMES = 100


class Composites(dict[str, Json]):
    """Composite alarms, by name. They stay OK, and cannot be deleted."""


@mend("cloudwatch", "PutMetricAlarm")
def put_metric_alarm(call: Call, region: Region) -> Json:
    params = call.params
    _require(len(params["AlarmName"]) <= 255, "AlarmName is longer than 255")
    _require(len(params.get("AlarmDescription", "")) <= 1024, "AlarmDescription is too long")
    for action in params.get("AlarmActions", ()):
        _require(action.count(":") >= 5, f"Invalid arn syntax: {action}")
        named = action.split(":")[3]
        _require(
            named in ("", region.name),
            f"Invalid region {named} specified. Only {region.name} is supported.",
        )
    if queries := params.get("Metrics"):
        _require(not params.keys() & _SINGLE_METRIC, "Metrics rules out a single metric's members")
        returned = sum(query.get("ReturnData", True) for query in queries)
        _require(
            returned == 1 or "ThresholdMetricId" in params,
            "Exactly one element of the metrics list should return data.",
        )
    return region.forward(call)


@mend("cloudwatch", "PutCompositeAlarm")
def put_composite_alarm(call: Call, region: Region) -> Json:
    region.state(Composites)[call.params["AlarmName"]] = call.params | {
        "AlarmArn": region.arn("cloudwatch", f"alarm:{call.params['AlarmName']}"),
        "StateValue": "OK",
    }
    return {}


@mend("cloudwatch", "DescribeAlarms")
def describe_alarms(call: Call, region: Region) -> Json:
    params = call.params
    _require(len(params.get("AlarmNames", ())) <= _MOST_NAMES, "AlarmNames has more than 100")
    found = region.forward(call)
    found["CompositeAlarms"] = [
        alarm
        for name, alarm in region.state(Composites).items()
        if name in params.get("AlarmNames", [name]) and params.get("StateValue", "OK") == "OK"
    ]
    alarms = [
        (kind, alarm)
        for kind in params.get("AlarmTypes") or ["MetricAlarm"]
        for alarm in found.get(f"{kind}s", ())
    ]
    shown, token = page(alarms, params.get("NextToken"), params.get("MaxRecords", 50), "NextToken")
    reply: Json = {"MetricAlarms": [], "CompositeAlarms": [], **token}
    for kind, alarm in shown:
        reply[f"{kind}s"].append(alarm)
    return reply


def _require(condition: object, message: str) -> None:
    if not condition:
        raise AwsError("ValidationError", message)
