"""A REST stage's export, which alone shows the integrations that it has deployed."""

from throttlectl.sandbox.call import Call, Json
from throttlectl.sandbox.region import Region, mend
from throttlectl.sandbox.services.apigateway_stages import RestApis, get_stage


@mend("apigateway", "GetExport")
def get_export(call: Call, region: Region) -> Json:
    deployment = get_stage(call, region)["deploymentId"]
    resources = region.state(RestApis)[call.params["restApiId"]].deployments[deployment]
    paths = {}
    for path, methods in resources.items():
        if methods:
            paths[path] = {_verb(verb): _operation(method) for verb, method in methods.items()}
    return {"body": {"swagger": "2.0", "paths": paths}}


def _verb(verb: str) -> str:
    return "x-amazon-apigateway-any-method" if verb == "ANY" else verb.lower()


def _operation(method: Json) -> Json:
    integration = method["methodIntegration"]
    return {"x-amazon-apigateway-integration": integration | {"type": integration["type"].lower()}}
