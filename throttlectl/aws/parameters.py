"""Parameter Store, where the team's changes are shared.

Closed changes have a root of their own, so that they never slow the listing of the open ones.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.operations import declare
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_ssm import SSMClient

OPEN_ROOT = "/throttlectl"
CLOSED_ROOT = "/throttlectl-closed"
MOST_VALUE_BYTES = 4096
_PAGE = 10

_OURS = tuple(
    f"arn:{{partition}}:ssm:{{region}}:{{account}}:parameter{root}{below}"
    for root in (OPEN_ROOT, CLOSED_ROOT)
    for below in ("", "/*")
)
declare("ssm", "GetParameters", "GetParametersByPath", on=_OURS)
for _name in ("PutParameter", "DeleteParameter", "DeleteParameters"):
    declare(
        "ssm",
        _name,
        on=_OURS,
        writes=True,
        rates=(Rate(_name, 3, 3),),
        retry_codes=("TooManyUpdates",),
    )


@dataclass(frozen=True)
class Parameter:
    value: str
    written_at: float


def list_parameters(aws: Aws, path: str) -> dict[str, Parameter]:
    paginator = _client(aws).get_paginator("get_parameters_by_path")
    pages = paginator.paginate(Path=path, Recursive=True, PaginationConfig={"PageSize": _PAGE})
    return {
        item["Name"]: Parameter(item["Value"], item["LastModifiedDate"].timestamp())
        for page in pages
        for item in page["Parameters"]
    }


def get_parameters(aws: Aws, names: Sequence[str]) -> dict[str, Parameter]:
    """Those of `names` that exist."""
    return {
        item["Name"]: Parameter(item["Value"], item["LastModifiedDate"].timestamp())
        for start in range(0, len(names), _PAGE)
        for item in _client(aws).get_parameters(Names=names[start : start + _PAGE])["Parameters"]
    }


def put_parameter(aws: Aws, name: str, value: str, description: str) -> None:
    _client(aws).put_parameter(
        Name=name,
        Value=value,
        Description=description,
        Type="String",
        Tier="Standard",
        Overwrite=True,
    )


def delete_parameters(aws: Aws, names: Sequence[str]) -> None:
    """Several at a call if the role may, and otherwise one by one."""
    if len(names) > 3:
        with suppress(Denied):
            for start in range(0, len(names), _PAGE):
                _client(aws).delete_parameters(Names=names[start : start + _PAGE])
            return
    for name in names:
        with suppress(Missing):
            _client(aws).delete_parameter(Name=name)


def _client(aws: Aws) -> "SSMClient":
    return cast("SSMClient", aws.client("ssm"))
