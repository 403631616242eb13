"""The SNS topic that alarms notify. CloudWatch accepts one that can never be told."""

import re
from collections.abc import Iterable

from throttlectl.account.model import Account
from throttlectl.account.unread import Unread
from throttlectl.aws.alarms import Alarm
from throttlectl.aws.session import Aws
from throttlectl.aws.topic_policy import admits_alarms, admitting_alarms
from throttlectl.aws.topics import Topic, get_topic
from throttlectl.common.errors import Failure, Note, NotFound, Refused, UsageError
from throttlectl.common.parallel import attempt, each

_WORKERS = 4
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


def why_deaf(aws: Aws, arn: str, topic: Topic | None) -> str | None:
    """Why CloudWatch cannot publish to the topic, as words that follow "which"."""
    if topic is None:
        return "does not exist"
    if topic.has_aws_managed_key:
        return "is encrypted with the key alias/aws/sns"
    if topic.policy and not admits_alarms(topic.policy, arn, aws.account):
        return "has a policy that does not admit CloudWatch"
    return None


def deaf_topics(account: Account, alarms: Iterable[Alarm]) -> tuple[dict[str, str], list[Unread]]:
    """By ARN, why each topic that these alarms name cannot be told, and what could not be read.

    Another account's topic cannot be read, and is taken to work.
    """
    aws = account.aws
    named = {arn for alarm in alarms for arn in alarm.actions}
    arns = sorted(arn for arn in named if arn.split(":")[2:5] == ["sns", aws.region, aws.account])
    topics = each(lambda arn: account.topic(arn).get(), arns, _WORKERS)
    deaf, unread = {}, []
    for arn, topic in zip(arns, topics, strict=True):
        if isinstance(topic, Failure):
            unread.append((f"topic {arn.rpartition(':')[2]}", topic))
        elif reason := why_deaf(aws, arn, topic):
            deaf[arn] = reason
    return deaf, unread


def policy_fix(aws: Aws, arn: str, topic: Topic | None) -> dict[str, object] | None:
    """The options of `aws sns set-topic-attributes` that let alarms in, if that is all it takes."""
    if not (topic and topic.policy) or topic.has_aws_managed_key:
        return None
    account = aws.require_account()
    policy = admitting_alarms(topic.policy, arn, account)
    if not admits_alarms(policy, arn, account):
        return None
    return {"topic_arn": arn, "attribute_name": "Policy", "attribute_value": policy}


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
    if reason := why_deaf(aws, arn, topic):
        refusal = f"CloudWatch cannot publish to {name}, which {reason}. Choose another topic"
        if fix := policy_fix(aws, arn, topic):
            command = aws.aws_cli_command("sns set-topic-attributes", **fix)
            raise Refused(f"{refusal}, or add to its policy:", command)
        raise Refused(f"{refusal}.")
    unheard = Note(f"{name} has no confirmed subscriber, so nobody is told yet.", tone="warning")
    return arn, [] if topic.subscribers else [unheard]
