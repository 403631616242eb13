"""What AWS would authorise each call as, and a small evaluator of policies."""

import re
from typing import Any

from throttlectl.sandbox.call import AwsError, Call, Json, arn

_ACTION_PREFIXES = {"resourcegroupstaggingapi": "tag"}
_DENIAL_CODES = {
    "cloudformation": ("AccessDenied", 403),
    "cloudwatch": ("AccessDenied", 403),
    "iam": ("AccessDenied", 403),
    "sns": ("AuthorizationError", 403),
    "sqs": ("AccessDenied", 403),
    "sts": ("AccessDenied", 403),
    "apigateway": ("AccessDeniedException", 403),
    "apigatewayv2": ("AccessDeniedException", 403),
    "lambda": ("AccessDeniedException", 403),
}
# The parameters that name a call's resources, and the resource part of the ARN for each.
_RESOURCE_PARAMS = {
    "cloudformation": {"StackName": "stack/{}/id"},
    "cloudwatch": {"AlarmName": "alarm:{}", "AlarmNames": "alarm:{}", "ResourceARN": "{}"},
    "dynamodb": {"TableName": "table/{}", "RequestItems": "table/{}", "ResourceArn": "{}"},
    "kinesis": {"StreamARN": "{}", "StreamName": "stream/{}"},
    "lambda": {"UUID": "event-source-mapping:{}", "Resource": "{}"},
    "logs": {
        "logGroupName": "log-group:{}:log-stream:",
        "logGroupNames": "log-group:{}:log-stream:",
        "logGroupIdentifier": "log-group:{}:log-stream:",
    },
    "sns": {"TopicArn": "{}", "Name": "{}"},
    "sqs": {"QueueName": "{}"},
    "ssm": {"Name": "parameter/{}", "Names": "parameter/{}", "Path": "parameter/{}"},
}
# The policy is that of whoever has signed in, and has no say in signing in.
_NOT_UNDER_THE_POLICY = {
    "AssumeRole",
    "AssumeRoleWithWebIdentity",
    "CreateOAuth2Token",
    "CreateToken",
    "GetCallerIdentity",
    "GetCredentials",
    "GetRoleCredentials",
}
_WITHOUT_RESOURCE = {
    "CreateEventSourceMapping",
    "DescribeAlarmsForMetric",
    "ListEventSourceMappings",
}


def check(call: Call) -> None:
    """Raise the denial that the call's policy leads to, if any."""
    if call.policy is None or call.operation in _NOT_UNDER_THE_POLICY:
        return
    for action, resource in permissions(call):
        if not allows(call.policy, action, resource):
            raise denial(call, action, resource)


def permissions(call: Call) -> list[tuple[str, str]]:
    """Every (action, resource) that the call needs."""
    if call.service in ("apigateway", "apigatewayv2"):
        path = call.path.removeprefix("/v2")
        return [(f"apigateway:{call.method}", f"arn:aws:apigateway:{call.region}::{path}")]
    prefix = _ACTION_PREFIXES.get(call.service, call.service)
    actions = [call.operation]
    if call.operation == "PutMetricAlarm" and call.params.get("Tags"):
        actions.append("TagResource")
    if call.operation == "PutParameter" and call.params.get("Tags"):
        actions.append("AddTagsToResource")
    if call.operation == "TransactWriteItems":
        return [
            (f"dynamodb:{kind}Item", _table(call, step))
            for item in call.params["TransactItems"]
            for kind, step in item.items()
        ]
    return [(f"{prefix}:{action}", resource) for action in actions for resource in _resources(call)]


def allows(policy: Json | None, action: str, resource: str) -> bool:
    """Evaluate Effect, Action and Resource. Conditions are taken to hold."""
    if policy is None:
        return True
    effects = set()
    for statement in _listed(policy["Statement"]):
        actions, resources = _listed(statement["Action"]), _listed(statement["Resource"])
        covers_action = any(_matches(pattern.lower(), action.lower()) for pattern in actions)
        if covers_action and any(_matches(pattern, resource) for pattern in resources):
            effects.add(statement["Effect"])
    # It takes an Allow, and any Deny outweighs it.
    return effects == {"Allow"}


def denial(call: Call, action: str, resource: str) -> AwsError:
    code, status = _DENIAL_CODES.get(call.service, ("AccessDeniedException", 400))
    message = (
        f"User: {call.caller} is not authorized to perform: {action} on resource: {resource} "
        f"because no identity-based policy allows the {action} action"
    )
    return AwsError(code, message, status)


def _resources(call: Call) -> list[str]:
    params = call.params
    if call.operation in _WITHOUT_RESOURCE:
        return ["*"]
    if call.service == "lambda" and "FunctionName" in params and "UUID" not in params:
        name = params["FunctionName"]
        if not name.startswith("arn:"):
            name = arn("lambda", call.region, f"function:{name.rpartition(':function:')[2]}")
        return [f"{name}:{params['Qualifier']}" if "Qualifier" in params else name]
    if "QueueUrl" in params:
        return [arn("sqs", call.region, params["QueueUrl"].rpartition("/")[2])]
    for param, template in _RESOURCE_PARAMS.get(call.service, {}).items():
        if value := params.get(param):
            names = [value] if isinstance(value, str) else value
            return [_named(call, template, name) for name in names]
    if call.operation == "DescribeAlarms":
        return [arn("cloudwatch", call.region, "alarm:*")]
    return ["*"]


def _named(call: Call, template: str, name: str) -> str:
    if name.startswith("arn:"):
        return name
    if call.service == "ssm":
        name = name.removeprefix("/")
    return arn(call.service, call.region, template.format(name))


def _table(call: Call, step: Json) -> str:
    return _named(call, "table/{}", step["TableName"])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _matches(pattern: str, text: str) -> bool:
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, text, re.DOTALL) is not None
