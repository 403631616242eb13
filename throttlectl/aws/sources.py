"""The queues and streams behind triggers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from throttlectl.aws.errors import AwsError, Missing
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_kinesis import KinesisClient
    from mypy_boto3_kinesis.type_defs import StreamDescriptionSummaryTypeDef
    from mypy_boto3_sqs import SQSClient

declare("sqs", "GetQueueAttributes", on=("arn:{partition}:sqs:{region}:{account}:*",))
declare(
    "kinesis",
    "DescribeStreamSummary",
    on=("arn:{partition}:kinesis:{region}:{account}:stream/*",),
    retry_codes=("LimitExceededException",),
)

LONGEST_QUEUE_RETENTION = 14 * 86400
_DYNAMODB_STREAM_SECONDS = 24 * 3600
_NO_SUCH_QUEUE = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist")


@dataclass(frozen=True)
class Queue:
    waiting: int
    in_flight: int
    """Messages received and not yet deleted. They return to the queue if their function fails."""
    retention: int


def queue_url(aws: Aws, arn: str) -> str:
    """The URL is built from the ARN, because asking AWS would cost a kill a round trip."""
    owner, name = arn.split(":")[4:6]
    return f"{_sqs(aws).meta.endpoint_url.rstrip('/')}/{owner}/{name}"


def get_queue(aws: Aws, arn: str) -> Queue:
    try:
        attributes = _sqs(aws).get_queue_attributes(
            QueueUrl=queue_url(aws, arn),
            AttributeNames=[
                "ApproximateNumberOfMessages",
                "ApproximateNumberOfMessagesNotVisible",
                "MessageRetentionPeriod",
            ],
        )["Attributes"]
    except AwsError as error:
        if error.code in _NO_SUCH_QUEUE:
            raise Missing(f"Queue {arn.rpartition(':')[2]} does not exist.") from None
        raise
    return Queue(
        int(attributes["ApproximateNumberOfMessages"]),
        int(attributes["ApproximateNumberOfMessagesNotVisible"]),
        int(attributes["MessageRetentionPeriod"]),
    )


def stream_arn(source_arn: str) -> str:
    """A Kinesis trigger may name one of the stream's consumers instead of the stream."""
    return source_arn.partition("/consumer/")[0]


def stream_retention(aws: Aws, arn: str) -> int:
    """Seconds for which a Kinesis or DynamoDB stream keeps a record."""
    if arn.split(":")[2] == "dynamodb":
        return _DYNAMODB_STREAM_SECONDS
    return _summary(aws, arn)["RetentionPeriodHours"] * 3600


def open_shards(aws: Aws, arn: str) -> int | None:
    """None for a DynamoDB stream, whose shards can only be counted by listing them all."""
    return _summary(aws, arn)["OpenShardCount"] if arn.split(":")[2] == "kinesis" else None


def _summary(aws: Aws, arn: str) -> "StreamDescriptionSummaryTypeDef":
    kinesis = cast("KinesisClient", aws.client("kinesis"))
    return kinesis.describe_stream_summary(StreamARN=stream_arn(arn))["StreamDescriptionSummary"]


def _sqs(aws: Aws) -> "SQSClient":
    return cast("SQSClient", aws.client("sqs"))
