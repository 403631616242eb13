"""The guard in an async FastAPI route. GUARD_TABLE names the table from table.yaml."""

import asyncio
import os
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from mangum import Mangum

from throttlectl.guard import Admission, Decision, Limiter, Shedder, connect

client = connect(float(os.environ.get("GUARD_TIMEOUT_SECONDS", "0.5")))
limiter = Limiter(os.environ["GUARD_TABLE"], client=client)
shedder = Shedder(os.environ["GUARD_TABLE"], client=client)
app = FastAPI()


def refuse(refusal: Admission | Decision) -> Response:
    """FastAPI would send a plain dict as the body of a 200, so it must become a Response."""
    reply = refusal.response()
    return Response(reply["body"], reply["statusCode"], reply["headers"])


async def identity(request: Request) -> dict[str, str]:
    """A REST API authorizer's context, from the event that the Mangum adapter passes along."""
    who = request.scope.get("aws.event", {}).get("requestContext", {}).get("authorizer")
    if not who:
        raise HTTPException(401)
    return dict(who)


@app.post("/reports")
async def create_report(who: Annotated[dict[str, str], Depends(identity)]) -> Response:
    admission = await shedder.admit_async(who["userId"], "normal")
    if not admission.allowed:
        return refuse(admission)
    decision = await limiter.consume_async(
        who["tenantId"], "reports:create", limit=60, window_seconds=3600
    )
    if not decision.allowed:
        return refuse(decision)
    async with shedder.measure(), asyncio.timeout(3):
        report = await call_dependency()
    return JSONResponse(report, headers=decision.headers)


async def call_dependency() -> dict[str, str]:
    """Put your own work here."""
    return {"done": "reports:create"}


# Mangum sends any type that is not listed here in base64, which a REST API passes on as it is.
TEXT_TYPES = ["text/", "application/json", "application/problem+json"]
handler = Mangum(app, lifespan="off", text_mime_types=TEXT_TYPES)
