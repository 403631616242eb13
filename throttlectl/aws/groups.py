"""Functions by tag or by CloudFormation stack."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from throttlectl.aws.lambda_client import split_function_arn
from throttlectl.aws.operations import declare
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient
    from mypy_boto3_resourcegroupstaggingapi import ResourceGroupsTaggingAPIClient

declare("resourcegroupstaggingapi", "GetResources", actions=("tag:GetResources",))
declare(
    "cloudformation",
    "ListStackResources",
    on=("arn:{partition}:cloudformation:{region}:{account}:stack/*",),
)


def functions_tagged(aws: Aws, tags: Mapping[str, Sequence[str]]) -> list[str]:
    """Functions that have every key, with any of its values."""
    client = cast("ResourceGroupsTaggingAPIClient", aws.client("resourcegroupstaggingapi"))
    pages = client.get_paginator("get_resources").paginate(
        ResourceTypeFilters=["lambda:function"],
        TagFilters=[{"Key": key, "Values": values} for key, values in tags.items()],
        PaginationConfig={"PageSize": 100},
    )
    return [
        split_function_arn(resource["ResourceARN"])[0]
        for page in pages
        for resource in page["ResourceTagMappingList"]
    ]


def functions_in_stack(aws: Aws, stack: str) -> Iterator[str]:
    """The names of the stack's functions, including those of its nested stacks."""
    client = cast("CloudFormationClient", aws.client("cloudformation"))
    for page in client.get_paginator("list_stack_resources").paginate(StackName=stack):
        for resource in page["StackResourceSummaries"]:
            physical = resource.get("PhysicalResourceId")
            if not physical or resource["ResourceStatus"] == "DELETE_COMPLETE":
                continue
            if resource["ResourceType"] == "AWS::Lambda::Function":
                yield physical
            elif resource["ResourceType"] == "AWS::CloudFormation::Stack":
                yield from functions_in_stack(aws, physical)
