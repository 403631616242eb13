"""The guard in a Powertools for AWS Lambda route. GUARD_TABLE names the table from table.yaml."""

import json
import os
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayRestResolver, Response

from throttlectl.guard import Admission, Decision, Limiter, Shedder, connect

client = connect(float(os.environ.get("GUARD_TIMEOUT_SECONDS", "0.5")))
limiter = Limiter(os.environ["GUARD_TABLE"], client=client)
shedder = Shedder(os.environ["GUARD_TABLE"], client=client)
app = APIGatewayRestResolver()


def refuse(refusal: Admission | Decision) -> Response[str]:
    """Powertools would send a plain dict as the body of a 200, so it must become a Response."""
    reply = refusal.response()
    return Response(reply["statusCode"], headers=reply["headers"], body=reply["body"])


@app.post("/reports")
def create_report() -> Response[str]:
    who = app.current_event["requestContext"]["authorizer"]
    admission = shedder.admit(who["userId"], "normal")
    if not admission.allowed:
        return refuse(admission)
    decision = limiter.consume(who["tenantId"], "reports:create", limit=60, window_seconds=3600)
    if not decision.allowed:
        return refuse(decision)
    with shedder.measure():
        report = call_dependency()
    return Response(200, "application/json", json.dumps(report), headers=decision.headers)


def call_dependency() -> dict[str, str]:
    """Put your own work here."""
    return {"done": "reports:create"}


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    return app.resolve(event, context)
