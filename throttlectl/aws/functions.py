"""Lambda functions and their concurrency. Environment variables and code URLs are dropped here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from throttlectl.aws.errors import Missing
from throttlectl.aws.lambda_client import (
    FUNCTIONS,
    GET_FUNCTION_RATE,
    SHARED_RATE,
    lambda_client,
    split_function_arn,
)
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws

declare("lambda", "GetAccountSettings", "ListFunctions", rates=SHARED_RATE)
declare("lambda", "GetFunction", on=FUNCTIONS, rates=GET_FUNCTION_RATE)
declare(
    "lambda",
    "GetFunctionConcurrency",
    "GetProvisionedConcurrencyConfig",
    "ListProvisionedConcurrencyConfigs",
    on=FUNCTIONS,
    rates=SHARED_RATE,
)
declare(
    "lambda",
    "PutFunctionConcurrency",
    "DeleteFunctionConcurrency",
    "PutProvisionedConcurrencyConfig",
    "DeleteProvisionedConcurrencyConfig",
    on=FUNCTIONS,
    writes=True,
    rates=SHARED_RATE,
    retry_codes=("ResourceConflictException",),
)

_USUAL_UNRESERVED_FLOOR = 100
_MOST_EDGE_SECONDS = 30


@dataclass(frozen=True)
class Function:
    name: str
    arn: str
    timeout_seconds: int | None
    dead_letter_arn: str | None
    in_vpc: bool
    managed_instances: bool
    durable: bool
    fits_edge: bool
    """The function uses nothing that Lambda@Edge forbids, so it could be running at the edge."""
    memory_mb: int | None = None
    modified_at: float | None = None
    """When its code or configuration last changed. A reservation does not count."""


@dataclass(frozen=True)
class Provisioning:
    """The provisioned concurrency of one alias or version."""

    requested: int
    allocated: int | None
    status: str | None
    """READY, IN_PROGRESS or FAILED."""
    reason: str | None

    @property
    def has_failed(self) -> bool:
        return self.status == "FAILED"


@dataclass(frozen=True)
class Pool:
    """The account's concurrency as configured, not as used."""

    limit: int
    unreserved: int
    function_count: int
    known_floor: int | None = None

    @property
    def reserved(self) -> int:
        return self.limit - self.unreserved

    @property
    def floor(self) -> int:
        """What AWS keeps unreserved. Only a refusal reports it; some small accounts have less."""
        return self.known_floor or min(_USUAL_UNRESERVED_FLOOR, self.limit)

    @property
    def reservable(self) -> int:
        return max(0, self.unreserved - self.floor)


def get_pool(aws: Aws) -> Pool:
    reply = lambda_client(aws).get_account_settings()
    limits = reply["AccountLimit"]
    return Pool(
        limits["ConcurrentExecutions"],
        limits["UnreservedConcurrentExecutions"],
        reply["AccountUsage"].get("FunctionCount", 0),
    )


def list_functions(aws: Aws) -> Iterator[Function]:
    for page in lambda_client(aws).get_paginator("list_functions").paginate():
        for configuration in page["Functions"]:
            yield _function(aws, configuration)


def get_function(aws: Aws, name: str) -> tuple[Function, int | None]:
    """The function and its reservation, from the one call that allows 100 a second."""
    reply: Mapping[str, Any] = lambda_client(aws).get_function(FunctionName=name)
    reserved = reply.get("Concurrency", {}).get("ReservedConcurrentExecutions")
    return _function(aws, reply["Configuration"]), reserved


def get_reservation(aws: Aws, name: str) -> int | None:
    reply = lambda_client(aws).get_function_concurrency(FunctionName=name)
    return reply.get("ReservedConcurrentExecutions")


def set_reservation(aws: Aws, name: str, reserved: int | None) -> None:
    client = lambda_client(aws)
    if reserved is None:
        client.delete_function_concurrency(FunctionName=name)
    else:
        client.put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=reserved)


def list_provisioning(aws: Aws, name: str) -> dict[str, Provisioning]:
    """The function's provisioned concurrency, by alias or version."""
    paginator = lambda_client(aws).get_paginator("list_provisioned_concurrency_configs")
    return {
        item["FunctionArn"].rpartition(":")[2]: Provisioning(
            item["RequestedProvisionedConcurrentExecutions"],
            item.get("AllocatedProvisionedConcurrentExecutions"),
            item.get("Status"),
            item.get("StatusReason"),
        )
        for page in paginator.paginate(FunctionName=name, PaginationConfig={"PageSize": 50})
        for item in page["ProvisionedConcurrencyConfigs"]
    }


def get_provisioned(aws: Aws, name: str, qualifier: str) -> int | None:
    client = lambda_client(aws)
    try:
        reply = client.get_provisioned_concurrency_config(FunctionName=name, Qualifier=qualifier)
    except Missing as error:
        if error.code == "ProvisionedConcurrencyConfigNotFoundException":
            return None
        raise
    return reply["RequestedProvisionedConcurrentExecutions"]


def set_provisioned(aws: Aws, name: str, qualifier: str, amount: int | None) -> None:
    client = lambda_client(aws)
    if amount is None:
        client.delete_provisioned_concurrency_config(FunctionName=name, Qualifier=qualifier)
    else:
        client.put_provisioned_concurrency_config(
            FunctionName=name, Qualifier=qualifier, ProvisionedConcurrentExecutions=amount
        )


def _epoch(stamp: str | None) -> float | None:
    try:
        return datetime.fromisoformat(stamp or "").timestamp()
    except ValueError:
        return None


def _function(aws: Aws, configuration: Mapping[str, Any]) -> Function:
    arn = configuration["FunctionArn"]
    aws.learn_account(arn)
    in_vpc = bool(configuration.get("VpcConfig", {}).get("SubnetIds"))
    dead_letter_arn = configuration.get("DeadLetterConfig", {}).get("TargetArn") or None
    has_variables = configuration.get("Environment", {}).get("Variables")
    edge_forbids = in_vpc or dead_letter_arn or has_variables or configuration.get("Layers")
    has_edge_runtime = configuration.get("Runtime", "").startswith(("nodejs", "python"))
    has_edge_timeout = configuration.get("Timeout", 0) <= _MOST_EDGE_SECONDS
    return Function(
        name=split_function_arn(arn)[0],
        arn=arn,
        timeout_seconds=configuration.get("Timeout"),
        dead_letter_arn=dead_letter_arn,
        in_vpc=in_vpc,
        managed_instances=bool(configuration.get("CapacityProviderConfig")),
        durable=bool(configuration.get("DurableConfig")),
        fits_edge=has_edge_runtime and has_edge_timeout and not edge_forbids,
        memory_mb=configuration.get("MemorySize"),
        modified_at=_epoch(configuration.get("LastModified")),
    )
