"""Event source mappings, which users know as triggers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.lambda_client import MAPPINGS, SHARED_RATE, lambda_client, split_function_arn
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt

declare("lambda", "ListEventSourceMappings", rates=SHARED_RATE)
declare("lambda", "GetEventSourceMapping", on=MAPPINGS, rates=SHARED_RATE)
declare("lambda", "UpdateEventSourceMapping", on=MAPPINGS, writes=True, rates=SHARED_RATE)

LEAST_MAX_CONCURRENCY = 2
MOST_MAX_CONCURRENCY = 1000
CALLS_FOR_EACH_POLLER = 10
"""A provisioned SQS poller drives up to this many invocations at once."""
LEAST_POLLERS = 2
MOST_POLLERS = 10_000
MOST_BATCHES_PER_SHARD = 10
_DEFAULT_MAX_POLLERS = 200


@dataclass(frozen=True)
class Trigger:
    uuid: str
    function: str
    qualifier: str | None
    source_arn: str | None
    """None for self-managed Kafka."""
    state: str
    max_concurrency: int | None
    provisioned_pollers: bool
    max_record_age_seconds: int | None
    batch_size: int | None
    reports_batch_failures: bool
    modified_at: float | None
    topic: str | None = None
    """What the trigger reads within its source: a Kafka topic, a broker's queue or a collection."""
    is_pipe: bool = False
    """True for an EventBridge Pipe, whose `uuid` is the pipe's name."""
    max_pollers: int | None = None
    """The most provisioned pollers that it may have. None if it has none."""
    min_pollers: int | None = None
    batches_per_shard: int = 1
    """A stream's parallelization factor."""
    batching_seconds: int = 0
    """How long it may hold items back to fill a batch."""

    @property
    def is_queue(self) -> bool:
        return self.service == "sqs"

    @property
    def most_at_once(self) -> int | None:
        """The executions that a queue's maximum or its pollers allow. None if it has neither."""
        if self.is_queue and self.max_pollers:
            return self.max_pollers * CALLS_FOR_EACH_POLLER
        return self.max_concurrency

    @property
    def is_stream(self) -> bool:
        return self.service in ("kinesis", "dynamodb")

    @property
    def target(self) -> str:
        """The function, with the alias or version that it is bound to."""
        return f"{self.function}:{self.qualifier}" if self.qualifier else self.function

    @property
    def service(self) -> str:
        return self.source_arn.split(":")[2] if self.source_arn else "kafka"

    @property
    def source(self) -> str:
        """The queue, stream or table by name."""
        resource = self.source_arn.split(":", 5)[5] if self.source_arn else "self-managed"
        return resource.split("/")[1] if "/" in resource else resource

    @property
    def name(self) -> str:
        """The source, with the topic that tells apart two triggers on one cluster."""
        return f"{self.source}/{self.topic}" if self.topic else self.source

    @property
    def source_account(self) -> str | None:
        return self.source_arn.split(":")[4] if self.source_arn else None

    def is_known_as(self, typed: str) -> bool:
        return typed in (self.name, self.source, self.topic, self.source_arn, self.uuid)

    @property
    def enabled(self) -> bool | None:
        """Whether the trigger is on, or turning on. None while its state does not tell."""
        if self.state in ("Creating", "Updating"):
            return None
        return self.state in ("Enabled", "Enabling")

    @property
    def settled(self) -> bool:
        return self.state in ("Enabled", "Disabled")


def list_triggers(aws: Aws) -> list[Trigger]:
    """Every trigger in the region. AWS's filter by name would miss aliases and versions."""
    paginator = lambda_client(aws).get_paginator("list_event_source_mappings")
    return [
        _trigger(aws, mapping)
        for page in paginator.paginate(PaginationConfig={"PageSize": 100})
        for mapping in page["EventSourceMappings"]
        if mapping["State"] != "Deleting"
    ]


def get_trigger(aws: Aws, uuid: str) -> Trigger:
    try:
        return _trigger(aws, lambda_client(aws).get_event_source_mapping(UUID=uuid))
    except Denied as denial:
        # Lambda authorises a deleted mapping against "*", so a policy that is scoped to mappings
        # gets a denial instead of "not found". The list tells which it is.
        listed = attempt(list_triggers, aws)
        if isinstance(listed, Failure) or any(trigger.uuid == uuid for trigger in listed):
            raise
        raise Missing(f"Trigger {uuid} no longer exists.") from denial


def set_enabled(aws: Aws, uuid: str, enabled: bool) -> None:
    lambda_client(aws).update_event_source_mapping(UUID=uuid, Enabled=enabled)


def set_max_concurrency(aws: Aws, uuid: str, maximum: int | None) -> None:
    lambda_client(aws).update_event_source_mapping(
        UUID=uuid, ScalingConfig={} if maximum is None else {"MaximumConcurrency": maximum}
    )


def _trigger(aws: Aws, mapping: Mapping[str, Any]) -> Trigger:
    aws.learn_account(mapping["FunctionArn"])
    function, qualifier = split_function_arn(mapping["FunctionArn"])
    record_age = mapping.get("MaximumRecordAgeInSeconds", -1)
    modified = mapping.get("LastModified")
    pollers = mapping.get("ProvisionedPollerConfig") or {}
    return Trigger(
        uuid=mapping["UUID"],
        function=function,
        qualifier=qualifier,
        source_arn=mapping.get("EventSourceArn"),
        state=mapping["State"],
        max_concurrency=mapping.get("ScalingConfig", {}).get("MaximumConcurrency"),
        provisioned_pollers=bool(pollers),
        max_record_age_seconds=record_age if record_age > 0 else None,
        batch_size=mapping.get("BatchSize"),
        reports_batch_failures=bool(mapping.get("FunctionResponseTypes")),
        modified_at=modified.timestamp() if modified else None,
        topic=_topic(mapping),
        max_pollers=pollers.get("MaximumPollers", _DEFAULT_MAX_POLLERS) if pollers else None,
        min_pollers=pollers.get("MinimumPollers"),
        batches_per_shard=mapping.get("ParallelizationFactor") or 1,
        batching_seconds=mapping.get("MaximumBatchingWindowInSeconds") or 0,
    )


def _topic(mapping: Mapping[str, Any]) -> str | None:
    if names := mapping.get("Topics") or mapping.get("Queues"):
        return ",".join(names)
    database = mapping.get("DocumentDBEventSourceConfig", {})
    collection = [database[key] for key in ("DatabaseName", "CollectionName") if key in database]
    return ".".join(collection) or None
