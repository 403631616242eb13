"""Finding functions by stack or by tag, which moto cannot do for functions it does not hold."""

from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page
from throttlectl.sandbox.services.functions import Lambda


@dataclass
class Stack:
    id: str
    resources: list[Json]


class Stacks(dict[str, Stack]):
    """The builder's stacks, by name."""

    def add(self, name: str, resources: list[tuple[str, str]], region: Region) -> Stack:
        """Record a stack of (resource type, physical id) pairs."""
        summaries = [
            {
                "LogicalResourceId": f"Resource{index}",
                "PhysicalResourceId": physical_id,
                "ResourceType": kind,
                "ResourceStatus": "CREATE_COMPLETE",
                "LastUpdatedTimestamp": datetime.fromtimestamp(region.now(), UTC).isoformat(),
            }
            for index, (kind, physical_id) in enumerate(resources)
        ]
        self[name] = Stack(region.arn("cloudformation", f"stack/{name}/{uuid4()}"), summaries)
        return self[name]

    def find(self, name_or_id: str) -> Stack:
        for name, stack in self.items():
            if name_or_id in (name, stack.id):
                return stack
        raise AwsError("ValidationError", f"Stack with id {name_or_id} does not exist")


@mend("cloudformation", "ListStackResources")
def list_stack_resources(call: Call, region: Region) -> Json:
    resources = region.state(Stacks).find(call.params["StackName"]).resources
    found, token = page(resources, call.params.get("NextToken"), 100, "NextToken")
    return {"StackResourceSummaries": found, **token}


@mend("resourcegroupstaggingapi", "GetResources")
def get_resources(call: Call, region: Region) -> Json:
    params = call.params
    types = set(params.get("ResourceTypeFilters", []))
    function_types = {"lambda", "lambda:function"}
    resources = []
    if not types or types & function_types:
        tag_filters = params.get("TagFilters", [])
        for function in region.state(Lambda).functions.values():
            if function.tags and all(_tagged(function.tags, each) for each in tag_filters):
                tags = [{"Key": key, "Value": value} for key, value in function.tags.items()]
                resources.append({"ResourceARN": function.arn, "Tags": tags})
    if not types or types - function_types:
        filters = {
            key: params[key] for key in params.keys() & {"ResourceTypeFilters", "TagFilters"}
        }
        others = region.moto(call.service, call.operation, ResourcesPerPage=100, **filters)
        resources += others["ResourceTagMappingList"]
    size = params.get("ResourcesPerPage", 100)
    found, token = page(resources, params.get("PaginationToken"), size, "PaginationToken")
    return {"ResourceTagMappingList": found, "PaginationToken": "", **token}


def _tagged(tags: dict[str, str], wanted: Json) -> bool:
    key, values = wanted["Key"], wanted.get("Values")
    return key in tags and (not values or tags[key] in values)
