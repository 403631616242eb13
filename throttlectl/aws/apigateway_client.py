"""The API Gateway clients, and the rate limit and IAM scheme that their adapters share."""

from typing import TYPE_CHECKING, cast

from throttlectl.aws.operations import declare
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_apigateway import APIGatewayClient
    from mypy_boto3_apigatewayv2 import ApiGatewayV2Client

# Every call, v1 and v2, draws on one bucket. A sweep leaves others 2 a second and half the burst.
SHARED_RATE = Rate("API Gateway", 10, 40, sweep=Rate("API Gateway sweep", 8, 20))
PAGE_SIZE = 500


def declare_gateway(
    verb: str,
    *names: str,
    on: tuple[str, ...],
    service: str = "apigateway",
    own_rate: Rate | None = None,
    retry_conflicts: bool = True,
) -> None:
    """Declare operations by their HTTP verb and paths. Any verb but GET writes."""
    writes = verb != "GET"
    declare(
        service,
        *names,
        on=_paths(*on),
        actions=(f"apigateway:{verb}",),
        writes=writes,
        rates=(own_rate, SHARED_RATE) if own_rate else (SHARED_RATE,),
        retry_codes=("ConflictException",) if writes and retry_conflicts else (),
    )


def _paths(*patterns: str) -> tuple[str, ...]:
    """IAM resources. API Gateway authorises by HTTP verb and path, with no account in the ARN."""
    return tuple(f"arn:{{partition}}:apigateway:{{region}}::{pattern}" for pattern in patterns)


def rest_client(aws: Aws) -> "APIGatewayClient":
    return cast("APIGatewayClient", aws.client("apigateway"))


def v2_client(aws: Aws) -> "ApiGatewayV2Client":
    return cast("ApiGatewayV2Client", aws.client("apigatewayv2"))
