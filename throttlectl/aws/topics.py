"""SNS topics, which alarms notify and which can take a function's failed events."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from throttlectl.aws.errors import Missing
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_sns import SNSClient

declare("sns", "GetTopicAttributes", on=("arn:{partition}:sns:{region}:{account}:*",))


@dataclass(frozen=True)
class Topic:
    subscribers: int
    has_aws_managed_key: bool
    """That key's policy cannot be changed, and does not let CloudWatch publish."""
    policy: str | None = None


def get_topic(aws: Aws, arn: str) -> Topic | None:
    """None if there is no such topic."""
    try:
        reply = cast("SNSClient", aws.client("sns")).get_topic_attributes(TopicArn=arn)
    except Missing:
        return None
    attributes = reply["Attributes"]
    return Topic(
        int(attributes.get("SubscriptionsConfirmed") or 0),
        attributes.get("KmsMasterKeyId", "").endswith("alias/aws/sns"),
        attributes.get("Policy") or None,
    )
