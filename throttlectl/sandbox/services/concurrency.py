"""Lambda's account pool, reservations and provisioned concurrency, with AWS's own refusals."""

from uuid import uuid4

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend
from throttlectl.sandbox.services.functions import (
    LATEST,
    Lambda,
    SimulatedFunction,
    conflict,
    invalid,
    listing,
    target,
    timestamp,
)

_UNRESERVED_FLOOR = 100


@mend("lambda", "GetAccountSettings")
def get_account_settings(call: Call, region: Region) -> Json:
    account = region.state(Lambda)
    count = len(account.functions)
    return {
        "AccountLimit": {
            "ConcurrentExecutions": account.limit,
            "UnreservedConcurrentExecutions": account.unreserved,
            "TotalCodeSize": 75 * 2**30,
            "CodeSizeUnzipped": 250 * 2**20,
            "CodeSizeZipped": 50 * 2**20,
        },
        "AccountUsage": {"FunctionCount": count, "TotalCodeSize": 1024 * count},
    }


@mend("lambda", "GetFunctionConcurrency")
def get_concurrency(call: Call, region: Region) -> Json:
    reserved = _whole_function(call, region).reserved
    return {} if reserved is None else {"ReservedConcurrentExecutions": reserved}


@mend("lambda", "PutFunctionConcurrency")
def put_concurrency(call: Call, region: Region) -> Json:
    account, function = region.state(Lambda), _whole_function(call, region)
    wanted = call.params["ReservedConcurrentExecutions"]
    if wanted < 0:
        raise AwsError("ValidationException", "Member must have value greater than or equal to 0")
    provisioned = function.total_provisioned
    if wanted < provisioned and (wanted or account.refuses_zero_under_provisioned):
        # The odd spacing is AWS's.
        raise invalid(
            f" ReservedConcurrentExecutions  {wanted} should not be lower than function's "
            f"total provisioned concurrency [{provisioned}]."
        )
    _check_floor(account, wanted - function.allocated, "ReservedConcurrentExecutions")
    function.reserved = wanted
    function.versions[LATEST]["RevisionId"] = str(uuid4())
    return {"ReservedConcurrentExecutions": wanted}


@mend("lambda", "DeleteFunctionConcurrency")
def delete_concurrency(call: Call, region: Region) -> Json:
    _whole_function(call, region).reserved = None
    return {}


@mend("lambda", "PutProvisionedConcurrencyConfig")
def put_provisioned(call: Call, region: Region) -> Json:
    function, qualifier = target(call, region)
    version = function.version_of(qualifier)
    if qualifier is None or version == LATEST:
        raise invalid(
            "Provisioned Concurrency Configs cannot be applied to unpublished function versions."
        )
    if any(
        function.version_of(other) == version for other in function.provisioned.keys() - {qualifier}
    ):
        raise conflict(
            "Alias can't be used for Provisioned Concurrency configuration on an already "
            "Provisioned version"
        )
    wanted = call.params["ProvisionedConcurrentExecutions"]
    held = function.provisioned.get(qualifier, {}).get(
        "RequestedProvisionedConcurrentExecutions", 0
    )
    if function.reserved is None:
        _check_floor(region.state(Lambda), wanted - held, "ConcurrentExecutions")
    elif function.total_provisioned + wanted - held > function.reserved:
        raise invalid(
            "Requested Provisioned Concurrency should not be greater than the "
            "reservedConcurrentExecution for function"
        )
    config = {
        "RequestedProvisionedConcurrentExecutions": wanted,
        "LastModified": timestamp(region.now()),
    }
    function.provisioned[qualifier] = config | _allocation(wanted, "READY")
    return config | _allocation(held, "IN_PROGRESS")


@mend("lambda", "GetProvisionedConcurrencyConfig")
def get_provisioned(call: Call, region: Region) -> Json:
    function, qualifier = target(call, region)
    if qualifier is None or qualifier not in function.provisioned:
        message = "No Provisioned Concurrency Config found for this function"
        raise AwsError("ProvisionedConcurrencyConfigNotFoundException", message, 404)
    return function.provisioned[qualifier]


@mend("lambda", "ListProvisionedConcurrencyConfigs")
def list_provisioned(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    configs = [
        config | {"FunctionArn": function.qualified_arn(qualifier)}
        for qualifier, config in function.provisioned.items()
    ]
    return listing(call, "ProvisionedConcurrencyConfigs", configs)


@mend("lambda", "DeleteProvisionedConcurrencyConfig")
def delete_provisioned(call: Call, region: Region) -> Json:
    function, qualifier = target(call, region)
    function.provisioned.pop(qualifier or LATEST, None)
    return {}


def _allocation(count: int, status: str) -> Json:
    return {
        "AllocatedProvisionedConcurrentExecutions": count,
        "AvailableProvisionedConcurrentExecutions": count,
        "Status": status,
    }


def _whole_function(call: Call, region: Region) -> SimulatedFunction:
    function, qualifier = target(call, region)
    if qualifier:
        raise invalid(
            "This operation is permitted on Lambda functions only. Aliases and versions do not "
            "support this operation. Please specify either a function name or an unqualified "
            "function ARN."
        )
    return function


def _check_floor(account: Lambda, increase: int, member: str) -> None:
    floor = min(_UNRESERVED_FLOOR, account.limit)
    if increase > 0 and account.unreserved - increase < floor:
        raise invalid(
            f"Specified {member} for function decreases account's UnreservedConcurrentExecution "
            f"below its minimum value of [{floor}]."
        )
