"""Lambda's functions, versions, aliases and tags.

The sandbox holds all of Lambda's state: moto gets most of what matters here wrong, is too slow
for a fleet, and would start containers.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar
from uuid import uuid4

from throttlectl.sandbox import iam
from throttlectl.sandbox.call import ACCOUNT, AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page, unsupported

T = TypeVar("T")
LATEST = "$LATEST"

_FUNCTION_NAME = re.compile(
    r"(?:(?:arn:aws[a-z-]*:lambda:(?P<region>[a-z0-9-]+):)?(?P<account>\d{12}):function:)?"
    r"(?P<name>[\w.-]+)(?::(?P<qualifier>[\w$.-]+))?",
    re.ASCII,
)
_NOT_CONFIGURATION = {"Code", "FunctionName", "Publish", "RevisionId", "Tags"}
_DEFAULTS = {
    "Architectures": ["x86_64"],
    "CodeSha256": "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
    "CodeSize": 1024,
    "Description": "",
    "MemorySize": 128,
    "PackageType": "Zip",
    "Timeout": 3,
    "Version": LATEST,
}


@dataclass
class SimulatedFunction:
    name: str
    arn: str
    versions: dict[str, Json]
    """The configuration of $LATEST and of each published version."""
    tags: dict[str, str]
    reserved: int | None = None
    aliases: dict[str, Json] = field(default_factory=dict)
    # The rest is by qualifier.
    provisioned: dict[str, Json] = field(default_factory=dict)
    invoke_configs: dict[str, Json] = field(default_factory=dict)
    statements: dict[str, list[Json]] = field(default_factory=dict)

    @property
    def total_provisioned(self) -> int:
        configs = self.provisioned.values()
        return sum(config["RequestedProvisionedConcurrentExecutions"] for config in configs)

    @property
    def allocated(self) -> int:
        """What the function takes out of the account's unreserved pool."""
        return self.total_provisioned if self.reserved is None else self.reserved

    def qualified_arn(self, qualifier: str | None) -> str:
        return f"{self.arn}:{qualifier}" if qualifier else self.arn

    def version_of(self, qualifier: str | None) -> str:
        alias = self.aliases.get(qualifier or "")
        return str(alias["FunctionVersion"]) if alias else qualifier or LATEST


@dataclass
class Lambda:
    """All that Lambda holds for the account in one region, apart from triggers."""

    limit: int = 1000
    transition_seconds: float = 0.0
    refuses_zero_under_provisioned: bool = True
    functions: dict[str, SimulatedFunction] = field(default_factory=dict)

    @property
    def unreserved(self) -> int:
        return self.limit - sum(
            function.allocated
            for function in self.functions.values()
            if function.reserved or function.provisioned
        )

    def find(self, reference: str, region: Region) -> tuple[SimulatedFunction, str | None]:
        """The function and qualifier behind a name, partial ARN or ARN."""
        name, qualifier = split_name(reference, region)
        function = self.functions.get(name)
        if function is None or function.version_of(qualifier) not in function.versions:
            missing = region.arn("lambda", f"function:{name}:{qualifier or LATEST}")
            raise not_found(f"Function not found: {missing}")
        return function, qualifier


def not_found(message: str) -> AwsError:
    return AwsError("ResourceNotFoundException", message, 404)


def invalid(message: str) -> AwsError:
    return AwsError("InvalidParameterValueException", message)


def conflict(message: str) -> AwsError:
    return AwsError("ResourceConflictException", message, 409)


def split_name(reference: str, region: Region) -> tuple[str, str | None]:
    match = _FUNCTION_NAME.fullmatch(reference)
    if not match:
        message = f"Value '{reference}' at 'functionName' failed to satisfy constraint"
        raise AwsError("ValidationException", f"1 validation error detected: {message}")
    if match["region"] not in (None, region.name):
        raise not_found(
            f"Functions from '{match['region']}' are not reachable in this region ('{region.name}')"
        )
    if match["account"] not in (None, ACCOUNT):
        raise AwsError("AccessDeniedException", f"No resource-based policy on {reference}", 403)
    return match["name"], match["qualifier"]


def target(call: Call, region: Region) -> tuple[SimulatedFunction, str | None]:
    """The function and qualifier that a call names."""
    reference = call.params.get("FunctionName") or call.params["Resource"]
    if qualifier := call.params.get("Qualifier"):
        reference = f"{reference.removesuffix(f':{qualifier}')}:{qualifier}"
    return region.state(Lambda).find(reference, region)


def listing(call: Call, member: str, items: list[T], most: int = 50) -> Json:
    size = min(most, call.params.get("MaxItems", most))
    found, marker = page(items, call.params.get("Marker"), size, "NextMarker")
    return {member: found, **marker}


def timestamp(at: float) -> str:
    moment = datetime.fromtimestamp(at, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "+0000")


mend("lambda", "*")(unsupported)


@mend("lambda", "CreateFunction")
def create_function(call: Call, region: Region) -> Json:
    functions = region.state(Lambda).functions
    name, _ = split_name(call.params["FunctionName"], region)
    if name in functions:
        raise conflict(f"Function already exist: {name}")
    arn = region.arn("lambda", f"function:{name}")
    config = {"FunctionName": name, "FunctionArn": arn, **_DEFAULTS}
    functions[name] = SimulatedFunction(
        name, arn, {LATEST: config}, dict(call.params.get("Tags", {}))
    )
    updated = update_function_configuration(call, region)
    return publish_version(call, region) if call.params.get("Publish") else updated


@mend("lambda", "UpdateFunctionConfiguration")
def update_function_configuration(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    config = function.versions[LATEST]
    config |= {key: value for key, value in call.params.items() if key not in _NOT_CONFIGURATION}
    config |= {"LastModified": timestamp(region.now()), "RevisionId": str(uuid4())}
    if not config.get("DeadLetterConfig", {}).get("TargetArn"):
        config.pop("DeadLetterConfig", None)
    if vpc := call.params.get("VpcConfig"):
        config["VpcConfig"] = {**vpc, "VpcId": "vpc-0a1b" if vpc.get("SubnetIds") else ""}
    if layers := call.params.get("Layers"):
        config["Layers"] = [{"Arn": layer} for layer in layers]
    return get_function_configuration(call, region)


@mend("lambda", "DeleteFunction")
def delete_function(call: Call, region: Region) -> Json:
    function, qualifier = target(call, region)
    if qualifier is None:
        del region.state(Lambda).functions[function.name]
    elif qualifier.isdecimal():
        del function.versions[qualifier]
        function.provisioned.pop(qualifier, None)
    else:
        raise invalid("Only a published version can be deleted without deleting the function.")
    return {}


@mend("lambda", "GetFunctionConfiguration")
def get_function_configuration(call: Call, region: Region) -> Json:
    function, qualifier = target(call, region)
    return function.versions[function.version_of(qualifier)] | {
        "FunctionArn": function.qualified_arn(qualifier),
        "State": "Active",
        "LastUpdateStatus": "Successful",
    }


@mend("lambda", "GetFunction")
def get_function(call: Call, region: Region) -> Json:
    function, qualifier = target(call, region)
    location = f"https://code.sandbox.invalid/{function.name}?X-Amz-Signature=presigned"
    reply: Json = {
        "Configuration": get_function_configuration(call, region),
        "Code": {"RepositoryType": "S3", "Location": location},
    }
    if qualifier:
        return reply
    if function.reserved is not None:
        reply["Concurrency"] = {"ReservedConcurrentExecutions": function.reserved}
    if not iam.allows(call.policy, "lambda:ListTags", function.arn):
        denial = iam.denial(call, "lambda:ListTags", function.arn)
        reply["TagsError"] = {"ErrorCode": denial.code, "Message": denial.message}
    elif function.tags:
        reply["Tags"] = function.tags
    return reply


@mend("lambda", "ListFunctions")
def list_functions(call: Call, region: Region) -> Json:
    if "MasterRegion" in call.params:
        return {"Functions": []}
    reply = listing(call, "Functions", list(region.state(Lambda).functions.values()))
    if call.params.get("FunctionVersion") == "ALL":
        configs = [config for function in reply["Functions"] for config in _versions(function)]
    else:
        configs = [function.versions[LATEST] for function in reply["Functions"]]
    return reply | {"Functions": configs}


@mend("lambda", "PublishVersion")
def publish_version(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    version = str(1 + max((int(each) for each in function.versions if each != LATEST), default=0))
    identity = {"Version": version, "FunctionArn": function.qualified_arn(version)}
    function.versions[version] = function.versions[LATEST] | identity
    return function.versions[version]


@mend("lambda", "ListVersionsByFunction")
def list_versions(call: Call, region: Region) -> Json:
    return listing(call, "Versions", _versions(target(call, region)[0]))


def _versions(function: SimulatedFunction) -> list[Json]:
    return [
        config | {"FunctionArn": function.qualified_arn(version)}
        for version, config in function.versions.items()
    ]


@mend("lambda", "CreateAlias", "UpdateAlias")
def put_alias(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    name = call.params["Name"]
    if call.operation == "UpdateAlias":
        alias = get_alias(call, region)
    elif name in function.aliases:
        raise conflict(f"Alias already exists: {function.qualified_arn(name)}")
    else:
        alias = {"AliasArn": function.qualified_arn(name), "Description": ""}
    alias = alias | {key: value for key, value in call.params.items() if key != "FunctionName"}
    if alias["FunctionVersion"] not in function.versions:
        raise not_found(f"Function not found: {function.qualified_arn(alias['FunctionVersion'])}")
    function.aliases[name] = alias
    return alias


@mend("lambda", "GetAlias")
def get_alias(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    if call.params["Name"] not in function.aliases:
        raise not_found(f"Cannot find alias arn: {function.qualified_arn(call.params['Name'])}")
    return function.aliases[call.params["Name"]]


@mend("lambda", "DeleteAlias")
def delete_alias(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    held = (function.aliases, function.provisioned, function.invoke_configs, function.statements)
    for by_qualifier in held:
        by_qualifier.pop(call.params["Name"], None)
    return {}


@mend("lambda", "ListAliases")
def list_aliases(call: Call, region: Region) -> Json:
    aliases = target(call, region)[0].aliases.values()
    version = call.params.get("FunctionVersion")
    chosen = [alias for alias in aliases if version in (None, alias["FunctionVersion"])]
    return listing(call, "Aliases", chosen)


@mend("lambda", "ListTags", "TagResource", "UntagResource")
def tags(call: Call, region: Region) -> Json:
    function, _ = target(call, region)
    function.tags.update(call.params.get("Tags", {}))
    for key in call.params.get("TagKeys", []):
        function.tags.pop(key, None)
    return {"Tags": function.tags}
