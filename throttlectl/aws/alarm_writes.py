"""Creating and deleting our own alarms."""

from contextlib import suppress

from throttlectl.aws.alarms import Definition
from throttlectl.aws.errors import Missing
from throttlectl.aws.metrics import cloudwatch_client
from throttlectl.aws.operations import declare
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws

PREFIX = "throttlectl-"
"""The name of every alarm that we write starts with this. The IAM policy allows no other."""

for _name in ("PutMetricAlarm", "DeleteAlarms"):
    declare(
        "cloudwatch",
        _name,
        on=(f"arn:{{partition}}:cloudwatch:{{region}}:{{account}}:alarm:{PREFIX}*",),
        writes=True,
        rates=(Rate(_name, 3, 3),),
    )


def put_alarm(aws: Aws, definition: Definition) -> None:
    cloudwatch_client(aws).put_metric_alarm(**definition)


def delete_alarm(aws: Aws, name: str) -> None:
    with suppress(Missing):
        cloudwatch_client(aws).delete_alarms(AlarmNames=[name])
