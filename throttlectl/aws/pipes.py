"""EventBridge Pipes that invoke a function.

A pipe polls a source as a trigger does, so it is described as a trigger. Its input templates and
HTTP headers are dropped region_and_account.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from throttlectl.aws.errors import AwsError, Denied
from throttlectl.aws.lambda_client import split_function_arn
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure

if TYPE_CHECKING:
    from mypy_boto3_pipes import EventBridgePipesClient

_PIPES = ("arn:{partition}:pipes:{region}:{account}:pipe/*",)
declare("pipes", "ListPipes")
declare("pipes", "DescribePipe", on=_PIPES)
declare("pipes", "StartPipe", "StopPipe", on=_PIPES, writes=True)

_AS_A_TRIGGERS_STATE = {
    "RUNNING": "Enabled",
    "STOPPED": "Disabled",
    "STARTING": "Enabling",
    "STOPPING": "Disabling",
    "CREATING": "Creating",
    "UPDATING": "Updating",
    "DELETING": "Deleting",
    "CREATE_FAILED": "Disabled",
    "CREATE_ROLLBACK_FAILED": "Disabled",
    "START_FAILED": "Disabled",
    "STOP_FAILED": "Enabled",
}


def list_pipes(aws: Aws) -> list[Trigger]:
    """Every pipe in the region. AWS's filter by target would miss an enrichment function."""
    pages = _client(aws).get_paginator("list_pipes").paginate(PaginationConfig={"PageSize": 100})
    found = []
    for page in pages:
        for pipe in page["Pipes"]:
            found += _triggers(aws, pipe)
    return [trigger for trigger in found if trigger.state != "Deleting"]


def is_off_limits(error: Failure) -> bool:
    """Whether this role or this endpoint will never list pipes, so that trying again is no use."""
    if isinstance(error, Denied):
        return True
    reply = error.response if isinstance(error, AwsError) else {}
    return reply.get("ResponseMetadata", {}).get("HTTPStatusCode") in (404, 405, 501)


def get_pipe(aws: Aws, name: str) -> list[Trigger]:
    """One trigger for each function that the pipe invokes: as enrichment, or as its target."""
    return _triggers(aws, _client(aws).describe_pipe(Name=name))


def set_running(aws: Aws, name: str, running: bool) -> None:
    if running:
        _client(aws).start_pipe(Name=name)
    else:
        _client(aws).stop_pipe(Name=name)


def _triggers(aws: Aws, pipe: Mapping[str, Any]) -> list[Trigger]:
    aws.learn_account(pipe["Arn"])
    region_and_account = pipe["Arn"].split(":")[3:5]
    qualifiers = dict(
        split_function_arn(arn)
        for arn in (pipe.get("Enrichment", ""), pipe.get("Target", ""))
        if arn.split(":")[2:5] == ["lambda", *region_and_account]
    )
    # After a failed update or deletion, a pipe is taken to do what it was last asked to.
    as_asked = "Disabled" if pipe.get("DesiredState") == "STOPPED" else "Enabled"
    # Beside any filter, the parameters hold one block, which is named after the kind of source.
    by_kind = pipe.get("SourceParameters", {})
    polling: Mapping[str, Any] = next((v for k, v in by_kind.items() if k != "FilterCriteria"), {})
    record_age = polling.get("MaximumRecordAgeInSeconds", -1)
    source, modified = pipe["Source"], pipe.get("LastModifiedTime")
    return [
        Trigger(
            uuid=pipe["Name"],
            function=function,
            qualifier=qualifier,
            source_arn=source if source.startswith("arn:") else None,
            state=_AS_A_TRIGGERS_STATE.get(pipe["CurrentState"], as_asked),
            max_concurrency=None,
            provisioned_pollers=False,
            max_record_age_seconds=record_age if record_age > 0 else None,
            batch_size=polling.get("BatchSize"),
            reports_batch_failures=False,
            modified_at=modified.timestamp() if modified else None,
            is_pipe=True,
        )
        for function, qualifier in qualifiers.items()
    ]


def _client(aws: Aws) -> "EventBridgePipesClient":
    return cast("EventBridgePipesClient", aws.client("pipes"))
