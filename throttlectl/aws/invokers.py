"""Who may invoke a function, under which qualifier, and where failed events go."""

import json
from dataclasses import dataclass, field
from typing import Any

from throttlectl.aws.errors import Missing
from throttlectl.aws.lambda_client import (
    FUNCTIONS,
    GET_POLICY_RATE,
    SHARED_RATE,
    lambda_client,
    split_function_arn,
)
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws

declare("lambda", "GetPolicy", on=FUNCTIONS, rates=GET_POLICY_RATE)
declare(
    "lambda",
    "ListAliases",
    "ListFunctionEventInvokeConfigs",
    "ListVersionsByFunction",
    on=FUNCTIONS,
    rates=SHARED_RATE,
)

LATEST = "$LATEST"
FUNCTION_URL = "function-url"
"""Stands for a service, where a policy lets callers in by the function's own URL."""
SHORTEST_EVENT_AGE = 60
LONGEST_EVENT_AGE = 6 * 3600


@dataclass(frozen=True)
class AsyncSettings:
    """How Lambda treats one qualifier's asynchronous events. The defaults are AWS's."""

    destination: str | None = None
    """Where an event goes when Lambda gives up on it."""
    max_age_seconds: int = LONGEST_EVENT_AGE


@dataclass(frozen=True)
class Invoker:
    service: str
    """Such as "s3" or "apigateway"."""
    qualifier: str
    source_arn: str | None = field(default=None, compare=False)
    """The bucket, topic or rule that it acts for, if the policy names just one."""


def list_aliases(aws: Aws, name: str) -> dict[str, list[str]]:
    """The versions that each alias sends traffic to."""
    pages = lambda_client(aws).get_paginator("list_aliases").paginate(FunctionName=name)
    return {
        alias["Name"]: [
            alias["FunctionVersion"],
            *alias.get("RoutingConfig", {}).get("AdditionalVersionWeights", {}),
        ]
        for page in pages
        for alias in page["Aliases"]
    }


def list_versions(aws: Aws, name: str) -> list[str]:
    """Published versions, newest first."""
    paginator = lambda_client(aws).get_paginator("list_versions_by_function")
    pages = paginator.paginate(FunctionName=name)
    versions = [version["Version"] for page in pages for version in page["Versions"]]
    return sorted(filter(str.isdigit, versions), key=int, reverse=True)


def list_invokers(aws: Aws, name: str, qualifier: str) -> list[Invoker]:
    """Services named in the resource policy. Callers that use an IAM role are not there."""
    target = name if qualifier == LATEST else f"{name}:{qualifier}"
    try:
        policy = json.loads(lambda_client(aws).get_policy(FunctionName=target)["Policy"])
    except Missing:
        return []
    invokers = []
    for statement in _as_list(policy.get("Statement")):
        if statement.get("Effect") == "Allow":
            arns = _source_arns(statement)
            source_arn = arns[0] if len(arns) == 1 else None
            invokers += [Invoker(each, qualifier, source_arn) for each in _services(statement)]
    return invokers


def list_async_settings(aws: Aws, name: str) -> dict[str, AsyncSettings]:
    """The settings of each qualifier that has any. An alias does not inherit the function's."""
    paginator = lambda_client(aws).get_paginator("list_function_event_invoke_configs")
    found = {}
    for page in paginator.paginate(FunctionName=name, PaginationConfig={"PageSize": 50}):
        for config in page["FunctionEventInvokeConfigs"]:
            on_failure = config.get("DestinationConfig", {}).get("OnFailure", {})
            found[split_function_arn(config["FunctionArn"])[1] or LATEST] = AsyncSettings(
                on_failure.get("Destination") or None,
                config.get("MaximumEventAgeInSeconds") or LONGEST_EVENT_AGE,
            )
    return found


def _services(statement: dict[str, Any]) -> list[str]:
    principal = statement.get("Principal")
    named = _as_list(principal.get("Service")) if isinstance(principal, dict) else []
    if named:
        return [service.partition(".amazonaws.")[0] for service in named]
    if "lambda:InvokeFunctionUrl" in _as_list(statement.get("Action")):
        return [FUNCTION_URL]
    # With no service as its principal, a statement may still name one in a source ARN.
    return [arn.split(":")[2] for arn in _source_arns(statement)]


def _source_arns(statement: dict[str, Any]) -> list[str]:
    source_arns = []
    for condition in statement.get("Condition", {}).values():
        for key, value in condition.items():
            if key.lower() == "aws:sourcearn":
                source_arns += _as_list(value)
    return [arn for arn in source_arns if arn.count(":") >= 5]


def _as_list(value: Any) -> list[Any]:
    """A policy may give one value where it could give a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
