"""Set-up for audits, and running their fixes."""

import json
import shlex
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from botocore import xform_name

from throttlectl.guard import rows

HOUR, DAY = 3600, 86400


def found(cli, rule=None, options=""):
    result = cli(f"audit -o json {options}", exits=None)
    assert result.code in (0, 4), result.text
    return [finding for finding in result.json["findings"] if rule in (None, finding["rule"])]


def resources(cli, rule, options=""):
    return [finding["resource"] for finding in found(cli, rule, options)]


def mend(cli, rule, options=""):
    """Run the fix of each of the rule's findings, which must then be gone. Gives the findings."""
    findings = found(cli, rule, options)
    assert findings
    for fix in dict.fromkeys(finding["fix"] for finding in findings):
        if fix.startswith("throttlectl "):
            cli.paste(fix, answers=["y"])
        else:
            run_aws_cli(cli.sandbox, fix)
    assert found(cli, rule, options) == []
    assert cli("history --open -o json").json == [] or rule == "quota-running-out"
    return findings


def run_aws_cli(sandbox, line):
    """As the AWS CLI would, by the service's own model. A quota increase is granted at once."""
    program, service, operation, *words = shlex.split(line)
    options = dict(zip(words[::2], words[1::2], strict=True))
    assert (program, options.pop("--endpoint-url")) == ("aws", sandbox.endpoint)
    client = sandbox.client(service, options.pop("--region"))
    method = operation.replace("-", "_")
    model = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[method])
    parameters = json.loads(options.pop("--cli-input-json", "{}"))
    for name, shape in model.input_shape.members.items():
        if (text := options.pop(f"--{xform_name(name, '-')}", None)) is not None:
            listed = json.loads(text) if text.startswith("[") else [text]
            parameters[name] = listed if shape.type_name == "list" else text
    assert options == {}
    assert set(model.input_shape.required_members) <= set(parameters)
    if service == "service-quotas":
        assert (parameters["ServiceCode"], parameters["QuotaCode"]) == ("lambda", "L-B99A9384")
        sandbox.set_account_limit(int(parameters["DesiredValue"]))
    else:
        getattr(client, method)(**parameters)


def report(sandbox, name, value, function=None, ago=2 * HOUR, **options):
    dimensions = {"FunctionName": function} if function else {}
    sandbox.build.metric(
        "AWS/Lambda", name, dimensions, [value], ending_minutes_ago=ago // 60, **options
    )


@contextmanager
def earlier(seconds):
    """What happens inside happened that long ago, here and in the sandbox."""
    real = time.time
    with patch("time.time", lambda: real() - seconds):
        yield


def configure(text):
    Path("throttlectl.yaml").write_text(text)


def topic(sandbox, name="oncall", **attributes):
    return sandbox.client("sns").create_topic(Name=name, Attributes=attributes)["TopicArn"]


def alarm(sandbox, name, metric="Throttles", namespace="AWS/Lambda", on=None, **more):
    sandbox.client("cloudwatch").put_metric_alarm(
        AlarmName=name,
        Namespace=namespace,
        MetricName=metric,
        Dimensions=[{"Name": key, "Value": value} for key, value in (on or {}).items()],
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        ComparisonOperator="GreaterThanThreshold",
        **{"Threshold": 0, "AlarmActions": [topic(sandbox)]} | more,
    )


def alarms(sandbox):
    pages = sandbox.client("cloudwatch").get_paginator("describe_alarms").paginate()
    return {each["AlarmName"]: each for page in pages for each in page["MetricAlarms"]}


def shedder_reports(table, level, latency_ms):
    now = time.time()
    state = rows.ShedState(level, latency_ms, now, now, rows.DEFAULT_TIERS_MS)
    table.client.put_item(TableName=table.name, Item=state.to_item())
