"""A REST stage's export, which alone shows the integrations that it has deployed."""

from throttlectl.sandbox.call import Call, Json
from throttlectl.sandbox.region import Region, mend
from throttlectl.sandbox.services.apigateway_stages import RestApis, get_stage, paged


@mend("apigateway", "GetExport")
def get_export(call: Call, region: Region) -> Json:
    deployment = get_stage(call, region)["deploymentId"]
    api = region.state(RestApis)[call.params["restApiId"]]
    paths = {}
    for path, methods in api.deployments[deployment].items():
        if methods:
            paths[path] = {_verb(verb): _operation(method) for verb, method in methods.items()}
    schemes: Json = {name: {"type": "apiKey"} for name in api.authorizers}
    for name, authorizer in api.authorizers.items():
        extension = {"type": "token", "authorizerUri": authorizer["authorizerUri"]}
        schemes[name]["x-amazon-apigateway-authorizer"] = extension
    return {"body": {"swagger": "2.0", "paths": paths, "securityDefinitions": schemes}}


@mend("apigateway", "GetAuthorizers")
def get_authorizers(call: Call, region: Region) -> Json:
    return paged(list(region.state(RestApis)[call.params["restApiId"]].authorizers.values()), call)


def _verb(verb: str) -> str:
    return "x-amazon-apigateway-any-method" if verb == "ANY" else verb.lower()


def _operation(method: Json) -> Json:
    integration = method["methodIntegration"]
    extension = integration | {"type": integration["type"].lower()}
    operation: Json = {"x-amazon-apigateway-integration": extension}
    if authorizer := method.get("authorizerId"):
        operation["security"] = [{authorizer: []}]
    return operation
