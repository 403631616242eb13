"""Lambda's event source mappings, with their transitions."""

import math
from dataclasses import dataclass
from uuid import uuid4

from throttlectl.sandbox import iam
from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend
from throttlectl.sandbox.services.functions import (
    Lambda,
    conflict,
    invalid,
    listing,
    not_found,
    split_name,
    target,
)

_IDENTITY = ("EventSourceArn", "FunctionArn", "Topics", "Queues")


@dataclass
class SimulatedTrigger:
    config: Json
    enabled: bool
    transition: str = "Creating"
    settles_at: float = 0.0

    @property
    def function_name(self) -> str:
        return str(self.config["FunctionArn"].split(":")[6])

    @property
    def max_concurrency(self) -> float:
        return float(self.config.get("ScalingConfig", {}).get("MaximumConcurrency", math.inf))

    def described(self, now: float) -> Json:
        settled = "Enabled" if self.enabled else "Disabled"
        return self.config | {"State": self.transition if now < self.settles_at else settled}


class Triggers(dict[str, SimulatedTrigger]):
    """A region's triggers, by UUID. A trigger outlives its function, as on AWS."""


@mend("lambda", "CreateEventSourceMapping")
def create(call: Call, region: Region) -> Json:
    triggers = region.state(Triggers)
    uuid = str(uuid4())
    source = call.params.get("EventSourceArn", "")
    config: Json = {
        "UUID": uuid,
        "EventSourceMappingArn": region.arn("lambda", f"event-source-mapping:{uuid}"),
        "FunctionResponseTypes": [],
        "MaximumBatchingWindowInSeconds": 0,
    }
    if ":sqs:" in source:
        config |= {"BatchSize": 10, "StateTransitionReason": "USER_INITIATED"}
    else:
        config |= {
            "BatchSize": 100,
            "LastProcessingResult": "OK",
            "StateTransitionReason": "User action",
        }
    if ":kinesis:" in source or ":dynamodb:" in source:
        config |= {
            "MaximumRecordAgeInSeconds": -1,
            "MaximumRetryAttempts": -1,
            "ParallelizationFactor": 1,
            "StartingPosition": "LATEST",
        }
    config = _changed(config, call, region)
    for other in triggers.values():
        if all(other.config.get(key) == config.get(key) for key in _IDENTITY):
            raise conflict(f"The event source mapping already exists: {other.config['UUID']}")
    triggers[uuid] = SimulatedTrigger(config, call.params.get("Enabled", True))
    return config | {"State": "Creating"}


@mend("lambda", "UpdateEventSourceMapping")
def update(call: Call, region: Region) -> Json:
    trigger = _settled(call, region, "update")
    trigger.config = _changed(trigger.config, call, region)
    enabled = call.params.get("Enabled", trigger.enabled)
    switching = "Enabling" if enabled else "Disabling"
    trigger.transition = "Updating" if enabled == trigger.enabled else switching
    trigger.enabled = enabled
    trigger.settles_at = region.now() + region.state(Lambda).transition_seconds
    return trigger.config | {"State": trigger.transition}


@mend("lambda", "DeleteEventSourceMapping")
def delete(call: Call, region: Region) -> Json:
    trigger = _settled(call, region, "delete")
    del region.state(Triggers)[call.params["UUID"]]
    return trigger.config | {"State": "Deleting"}


@mend("lambda", "GetEventSourceMapping")
def get(call: Call, region: Region) -> Json:
    return _find(call, region).described(region.now())


@mend("lambda", "ListEventSourceMappings")
def list_mappings(call: Call, region: Region) -> Json:
    triggers = list(region.state(Triggers).values())
    if reference := call.params.get("FunctionName"):
        # As on AWS, the match is exact: a bare name misses the mappings on aliases and versions.
        name = ":".join(filter(None, split_name(reference, region)))
        arn = region.arn("lambda", f"function:{name}")
        triggers = [each for each in triggers if each.config["FunctionArn"] == arn]
    if source := call.params.get("EventSourceArn"):
        triggers = [each for each in triggers if each.config.get("EventSourceArn") == source]
    member = "EventSourceMappings"
    reply = listing(call, member, triggers, most=100)
    return reply | {member: [trigger.described(region.now()) for trigger in reply[member]]}


def _find(call: Call, region: Region) -> SimulatedTrigger:
    if trigger := region.state(Triggers).get(call.params["UUID"]):
        return trigger
    # Lambda cannot name a mapping that does not exist, so it authorises the call against "*".
    action = f"lambda:{call.operation}"
    if not iam.allows(call.policy, action, "*"):
        raise iam.denial(call, action, "*")
    raise not_found("The resource you requested does not exist.")


def _settled(call: Call, region: Region, verb: str) -> SimulatedTrigger:
    trigger = _find(call, region)
    if region.now() < trigger.settles_at:
        message = f"Cannot {verb} the event source mapping because it is in use."
        raise AwsError("ResourceInUseException", message)
    return trigger


def _changed(config: Json, call: Call, region: Region) -> Json:
    config = config | call.params | {"LastModified": region.now()}
    for request_only in ("Enabled", "FunctionName", "Tags"):
        config.pop(request_only, None)
    if "FunctionName" in call.params:
        function, qualifier = target(call, region)
        config["FunctionArn"] = function.qualified_arn(qualifier)
    for removable in ("ScalingConfig", "ProvisionedPollerConfig"):
        if not config.get(removable):
            config.pop(removable, None)
    if scaling := config.get("ScalingConfig"):
        if ":sqs:" not in config.get("EventSourceArn", ""):
            raise invalid("Unsupported ScalingConfig parameter for given event source type.")
        if "ProvisionedPollerConfig" in config:
            raise invalid("MaximumConcurrency cannot be used with ProvisionedPollerConfig.")
        if not 2 <= scaling["MaximumConcurrency"] <= 1000:
            raise AwsError("ValidationException", "MaximumConcurrency must be from 2 to 1000")
    return config
