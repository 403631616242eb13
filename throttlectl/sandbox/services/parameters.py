"""SSM Parameter Store's standard tier. moto lacks its limits and takes over a second to load."""

import re

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page, unsupported

_MAX_VALUE_BYTES = 4096
_MAX_AT_ONCE = 10
_NAME = re.compile(r"[\w.-]+|(/[\w.-]+){1,15}", re.ASCII)


class Parameters(dict[str, Json]):
    """A region's parameters, by name."""


mend("ssm", "*")(unsupported)


@mend("ssm", "PutParameter")
def put_parameter(call: Call, region: Region) -> Json:
    parameters, name, value = region.state(Parameters), call.params["Name"], call.params["Value"]
    old = parameters.get(name, {})
    if not _NAME.fullmatch(name):
        raise _invalid("Parameter name: each sub-path can be a mix of letters, numbers and .-_")
    if not 0 < len(value.encode()) <= _MAX_VALUE_BYTES:
        raise _invalid(
            "Standard tier parameters support a parameter value of 1 to 4096 characters."
        )
    if re.search(r"\{\{.*\}\}", value, re.DOTALL):
        raise _invalid(
            'Parameter value can\'t nest another parameter. Do not use "{{}}" in the value.'
        )
    if old and not call.params.get("Overwrite"):
        raise AwsError("ParameterAlreadyExists", "The parameter already exists.")
    if not old and "Type" not in call.params:
        raise _invalid("A parameter type is required when you create a parameter.")
    if call.params.get("Overwrite") and call.params.get("Tags"):
        raise _invalid("Invalid request: tags and overwrite can't be used together.")
    parameters[name] = {
        "Name": name,
        "Type": call.params.get("Type") or old["Type"],
        "Value": value,
        "Version": old.get("Version", 0) + 1,
        "LastModifiedDate": region.now(),
        "ARN": region.arn("ssm", f"parameter/{name.removeprefix('/')}"),
        "DataType": "text",
    }
    return {"Version": parameters[name]["Version"], "Tier": "Standard"}


@mend("ssm", "GetParameter")
def get_parameter(call: Call, region: Region) -> Json:
    if parameter := region.state(Parameters).get(call.params["Name"]):
        return {"Parameter": parameter}
    raise AwsError("ParameterNotFound", f"Parameter {call.params['Name']} not found.")


@mend("ssm", "GetParameters")
def get_parameters(call: Call, region: Region) -> Json:
    parameters, names = region.state(Parameters), dict.fromkeys(call.params["Names"])
    _check_count(len(names))
    return {
        "Parameters": [parameters[name] for name in names if name in parameters],
        "InvalidParameters": [name for name in names if name not in parameters],
    }


@mend("ssm", "GetParametersByPath")
def get_parameters_by_path(call: Call, region: Region) -> Json:
    prefix = call.params["Path"].rstrip("/") + "/"
    size = call.params.get("MaxResults", _MAX_AT_ONCE)
    _check_count(size)
    # The token is a name, so that deleting between pages skips nothing.
    after = call.params.get("NextToken", "")
    below = [
        parameter
        for name, parameter in sorted(region.state(Parameters).items())
        if name.startswith(prefix)
        and name > after
        and (call.params.get("Recursive") or "/" not in name.removeprefix(prefix))
    ]
    token = {"NextToken": below[size - 1]["Name"]} if len(below) > size else {}
    return {"Parameters": below[:size], **token}


@mend("ssm", "DescribeParameters")
def describe_parameters(call: Call, region: Region) -> Json:
    if call.params.keys() & {"Filters", "ParameterFilters"}:
        return unsupported(call, region)
    described = []
    for parameter in region.state(Parameters).values():
        described.append({key: value for key, value in parameter.items() if key != "Value"})
    size = call.params.get("MaxResults", _MAX_AT_ONCE)
    found, token = page(described, call.params.get("NextToken"), size, "NextToken")
    return {"Parameters": found, **token}


@mend("ssm", "DeleteParameter")
def delete_parameter(call: Call, region: Region) -> Json:
    get_parameter(call, region)
    del region.state(Parameters)[call.params["Name"]]
    return {}


@mend("ssm", "DeleteParameters")
def delete_parameters(call: Call, region: Region) -> Json:
    found = get_parameters(call, region)
    deleted = [region.state(Parameters).pop(each["Name"])["Name"] for each in found["Parameters"]]
    return {"DeletedParameters": deleted, "InvalidParameters": found["InvalidParameters"]}


def _check_count(count: int) -> None:
    if count > _MAX_AT_ONCE:
        raise _invalid(f"Member must be less than or equal to {_MAX_AT_ONCE}")


def _invalid(message: str) -> AwsError:
    return AwsError("ValidationException", message)
