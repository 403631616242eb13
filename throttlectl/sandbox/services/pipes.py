"""EventBridge Pipes, with their transitions. They move no messages."""

from dataclasses import dataclass

from throttlectl.sandbox.call import AwsError, Call, Json
from throttlectl.sandbox.region import Region, mend, page, unsupported
from throttlectl.sandbox.services.functions import Lambda

_LISTED = ("Name", "Arn", "DesiredState", "CurrentState", "Source", "Target", "Enrichment")


@dataclass
class Pipe:
    config: Json
    settles_at: float = 0.0

    def described(self, now: float) -> Json:
        state = self.config["DesiredState"]
        if now < self.settles_at:
            state = "STARTING" if state == "RUNNING" else "STOPPING"
        return self.config | {"CurrentState": state}


class Pipes(dict[str, Pipe]):
    """A region's pipes, by name."""


mend("pipes", "*")(unsupported)


@mend("pipes", "CreatePipe")
def create(call: Call, region: Region) -> Json:
    name = call.params["Name"]
    defaults = {"Arn": region.arn("pipes", f"pipe/{name}"), "DesiredState": "RUNNING"}
    region.state(Pipes)[name] = Pipe(defaults | call.params)
    return describe(call, region)


@mend("pipes", "DescribePipe")
def describe(call: Call, region: Region) -> Json:
    return _find(call, region).described(region.now())


@mend("pipes", "ListPipes")
def list_pipes(call: Call, region: Region) -> Json:
    size = min(100, call.params.get("Limit", 100))
    pipes = list(region.state(Pipes).values())
    found, token = page(pipes, call.params.get("NextToken"), size, "NextToken")
    summaries = []
    for pipe in found:
        described = pipe.described(region.now())
        summaries.append({name: described[name] for name in _LISTED if name in described})
    return {"Pipes": summaries, **token}


@mend("pipes", "StartPipe", "StopPipe")
def start_or_stop(call: Call, region: Region) -> Json:
    pipe = _find(call, region)
    if region.now() < pipe.settles_at:
        raise AwsError("ConflictException", "The pipe is being updated.", 409)
    pipe.config["DesiredState"] = "RUNNING" if call.operation == "StartPipe" else "STOPPED"
    pipe.settles_at = region.now() + region.state(Lambda).transition_seconds
    return pipe.described(region.now())


@mend("pipes", "DeletePipe")
def delete(call: Call, region: Region) -> Json:
    described = describe(call, region)
    del region.state(Pipes)[call.params["Name"]]
    return described


def _find(call: Call, region: Region) -> Pipe:
    if pipe := region.state(Pipes).get(call.params["Name"]):
        return pipe
    raise AwsError("NotFoundException", f"Pipe {call.params['Name']} does not exist.", 404)
