"""IAM policies built from the operations that the adapters declare."""

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from botocore.exceptions import UnknownRegionError
from botocore.session import Session

import throttlectl.aws
from throttlectl.aws.models import shared_loader
from throttlectl.aws.operations import OPERATIONS
from throttlectl.aws.session import region_in_force


def build_policy(
    *,
    read_only: bool,
    partition: str,
    region: str | None,
    account: str | None,
    tables: Sequence[str],
) -> dict[str, Any]:
    # An adapter declares its operations when it is imported.
    for module in pkgutil.iter_modules(throttlectl.aws.__path__, "throttlectl.aws."):
        importlib.import_module(module.name)
    scope = {"partition": partition, "region": region or "*", "account": account or "*"}
    resources_by_action: dict[str, set[str]] = defaultdict(set)
    for operation in OPERATIONS.values():
        if read_only and operation.writes:
            continue
        arns = {
            pattern.format(table=table, **scope)
            for pattern in operation.resources
            for table in tables
        }
        for action in operation.actions:
            resources_by_action[action] |= arns
    # Actions on the same resources share a statement, which keeps the policy short.
    actions_by_resources: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for action, resources in sorted(resources_by_action.items()):
        actions_by_resources[tuple(sorted(resources))].append(action)
    statements = [
        {"Effect": "Allow", "Action": actions, "Resource": list(resources)}
        for resources, actions in actions_by_resources.items()
    ]
    return {"Version": "2012-10-17", "Statement": statements}


def partition_in_force(profile: str | None, region: str | None) -> str:
    """The partition of the region in force. IAM refuses another partition's ARNs."""
    session = Session(profile=profile)
    # botocore's own loader would fail if the profile does not exist, and this one does not.
    session.register_component("data_loader", shared_loader())
    region = region_in_force(session, region)
    try:
        return session.get_partition_for_region(region) if region else "aws"
    except UnknownRegionError:
        return "aws"
