"""Signing in: roles, MFA, web identity, SSO, `aws login` and a container's credentials."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from throttlectl.sandbox import iam
from throttlectl.sandbox.call import ACCOUNT, CONTAINER, AwsError, Call, Json, RoleSession
from throttlectl.sandbox.faults import expired
from throttlectl.sandbox.region import Region, mend

MFA_ROLE = "oncall-mfa"
"""The one role that demands MFA. Any other role of the account trusts every caller."""
WRONG_MFA_CODE = "000000"
WEB_IDENTITY_TOKEN = "sandbox-web-identity"
REFRESH_TOKEN = "sandbox-refresh"
CONTAINER_TOKEN = "sandbox-container"
SECRET = "not-a-secret"

_HOUR = 3600
_LOGIN_SECONDS = 900


@dataclass
class SignIns:
    used_mfa_codes: set[tuple[str, str]] = field(default_factory=set)
    lifetime: int | None = None
    """Seconds that new credentials last, whatever was asked for."""


def check_session(call: Call, now: float) -> None:
    """Refuse temporary credentials that have expired, or that came without their token."""
    session = RoleSession.of(call.access_key)
    if session and call.token != session.token:
        code = "InvalidClientTokenId" if call.service == "sts" else "UnrecognizedClientException"
        raise AwsError(code, "The security token included in the request is invalid.", 403)
    if session and session.expires <= now:
        raise expired(call)


def sso_token(expires: float) -> str:
    return f"sandbox-sso-{int(expires)}"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def camel_case_keys(session: RoleSession) -> Json:
    """Credentials as SSO and `aws login` spell them."""
    return {
        "accessKeyId": session.access_key,
        "secretAccessKey": SECRET,
        "sessionToken": session.token,
    }


@mend("sts", "AssumeRole")
def assume_role(call: Call, region: Region) -> Json:
    role, params = _role(call), call.params
    if "SerialNumber" in params:
        used = region.state(SignIns).used_mfa_codes
        code = params["SerialNumber"], params.get("TokenCode", "")
        if code in used or code[1] == WRONG_MFA_CODE or not re.fullmatch(r"[0-9]{6}", code[1]):
            message = "MultiFactorAuthentication failed with invalid MFA one time pass code. "
            raise AwsError("AccessDenied", message, 403)
        used.add(code)
    elif role == MFA_ROLE:
        raise iam.denial(call, "sts:AssumeRole", params["RoleArn"])
    if RoleSession.of(call.access_key) and int(params.get("DurationSeconds", _HOUR)) > _HOUR:
        raise AwsError(
            "ValidationError",
            "The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by "
            "role chaining.",
        )
    return _assumed(role, call, region)


@mend("sts", "AssumeRoleWithWebIdentity")
def assume_role_with_web_identity(call: Call, region: Region) -> Json:
    if call.params["WebIdentityToken"].strip() != WEB_IDENTITY_TOKEN:
        raise AwsError("InvalidIdentityToken", "The web identity token could not be validated.")
    return _assumed(_role(call), call, region)


@mend("sso", "GetRoleCredentials")
def get_role_credentials(call: Call, region: Region) -> Json:
    token = re.fullmatch(r"sandbox-sso-([0-9]+)", call.token)
    if not token or int(token[1]) <= region.now():
        raise AwsError("UnauthorizedException", "Session token not found or invalid", 401)
    if call.params["accountId"] != ACCOUNT:
        raise AwsError("ForbiddenException", "No access", 403)
    role = f"AWSReservedSSO_{call.params['roleName']}_0123456789abcdef"
    session = _start(role, "oncall", _HOUR, region)
    return {"roleCredentials": camel_case_keys(session) | {"expiration": session.expires * 1000}}


@mend("sso-oidc", "CreateToken")
def create_token(call: Call, region: Region) -> Json:
    if call.params.get("refreshToken") != REFRESH_TOKEN:
        raise AwsError("InvalidGrantException", "Invalid refresh token provided")
    return {
        "accessToken": sso_token(region.now() + _HOUR),
        "tokenType": "Bearer",
        "expiresIn": _HOUR,
        "refreshToken": REFRESH_TOKEN,
    }


@mend("signin", "CreateOAuth2Token")
def create_oauth2_token(call: Call, region: Region) -> Json:
    if json.loads(call.params["tokenInput"]).get("refreshToken") != REFRESH_TOKEN:
        message = "The refresh token has expired."
        raise AwsError("AccessDeniedException", message, 401, error="TOKEN_EXPIRED")
    session = _start("console", "oncall", _LOGIN_SECONDS, region)
    return {
        "tokenOutput": {
            "accessToken": camel_case_keys(session),
            "tokenType": "aws_sigv4",
            "expiresIn": session.expires - int(region.now()),
            "refreshToken": REFRESH_TOKEN,
        }
    }


@mend(CONTAINER, "GetCredentials")
def get_container_credentials(call: Call, region: Region) -> Json:
    if call.token != CONTAINER_TOKEN:
        raise AwsError("AccessDenied", "The authorization token is not valid.", 401)
    credentials = _credentials(_start("task", "container", _HOUR, region))
    credentials["Token"] = credentials.pop("SessionToken")
    return credentials


def _role(call: Call) -> str:
    arn = call.params["RoleArn"]
    match = re.fullmatch(rf"arn:aws:iam::{ACCOUNT}:role/(?:.+/)?([\w+=,.@-]+)", arn)
    if not match:
        raise iam.denial(call, f"sts:{call.operation}", arn)
    return match[1]


def _start(role: str, name: str, seconds: int, region: Region) -> RoleSession:
    return RoleSession(role, name, int(region.now()) + (region.state(SignIns).lifetime or seconds))


def _assumed(role: str, call: Call, region: Region) -> Json:
    seconds = int(call.params.get("DurationSeconds", _HOUR))
    session = _start(role, call.params["RoleSessionName"], seconds, region)
    user = {"AssumedRoleId": f"AROASANDBOX:{session.name}", "Arn": session.arn}
    return {"Credentials": _credentials(session), "AssumedRoleUser": user}


def _credentials(session: RoleSession) -> Json:
    return {
        "AccessKeyId": session.access_key,
        "SecretAccessKey": SECRET,
        "SessionToken": session.token,
        "Expiration": timestamp(session.expires),
    }
