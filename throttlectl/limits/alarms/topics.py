"""The SNS topic that alarms notify. CloudWatch accepts one that can never be told."""

import re

from throttlectl.aws.session import Aws
from throttlectl.aws.topics import get_topic
from throttlectl.common.errors import Failure, Note, NotFound, Refused, UsageError
from throttlectl.common.parallel import attempt

_TOPIC = re.compile(r"(arn:[a-z-]+:sns:([a-z0-9-]+):[0-9]{12}:)?[\w-]{1,256}", re.ASCII)


def check_topic_name(typed: str) -> str:
    topic = typed.strip()
    if topic.endswith(".fifo"):
        raise ValueError("an alarm cannot notify a FIFO topic. Choose a standard one")
    if not _TOPIC.fullmatch(topic):
        raise ValueError(f"{typed!r} is not an SNS topic's name or ARN")
    return topic


def topic_arn(aws: Aws, topic: str) -> str:
    if topic.startswith("arn:"):
        return topic
    partition = aws.identity.arn.split(":")[1] if aws.identity else "aws"
    return f"arn:{partition}:sns:{aws.region}:{aws.require_account()}:{topic}"


def find_topic(aws: Aws, typed: str) -> tuple[str, list[Note]]:
    """Its ARN, and any doubts about it. It may be another account's."""
    try:
        arn = topic_arn(aws, check_topic_name(typed))
    except ValueError as error:
        raise UsageError(f"Check --topic: {error}.") from None
    region, _, name = arn.split(":")[3:]
    if region != aws.region:
        raise Refused(
            f"Alarms in {aws.region} cannot notify a topic in {region}. "
            f"Choose a topic in {aws.region}, or add --region {region}."
        )
    topic = attempt(get_topic, aws, arn)
    if topic is None:
        raise NotFound(
            f"There is no topic {arn}. See what there is:", aws.aws_cli_command("sns list-topics")
        )
    if isinstance(topic, Failure):
        return arn, [Note(f"The topic {name} could not be checked. {topic}", tone="warning")]
    if topic.has_aws_managed_key:
        raise Refused(
            f"CloudWatch cannot publish to {name}, which is encrypted with the key alias/aws/sns. "
            "Give it a key of your own that CloudWatch may use, or choose another topic."
        )
    unheard = Note(f"{name} has no confirmed subscriber, so nobody is told yet.", tone="warning")
    return arn, [] if topic.subscribers else [unheard]
