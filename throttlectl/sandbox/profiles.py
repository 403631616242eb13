"""A home folder with an AWS profile for each way of signing in, as after `aws sso login`."""

import hashlib
import json
import shlex
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from throttlectl.sandbox.call import ACCOUNT, DEFAULT_REGION, Json, RoleSession
from throttlectl.sandbox.services import sign_in

_START_URL = "https://sandbox.invalid/start"
_SSO_SESSION = "sandbox"
_IAM = f"arn:aws:iam::{ACCOUNT}"
_LOGIN_SESSION = f"{_IAM}:user/oncall"
_SSO_SECONDS = 8 * 3600

_CONFIG = f"""\
[profile keys]
aws_access_key_id = oncall
aws_secret_access_key = {sign_in.SECRET}

[sso-session {_SSO_SESSION}]
sso_start_url = {_START_URL}
sso_region = {DEFAULT_REGION}

[profile sso]
sso_session = {_SSO_SESSION}
sso_account_id = {ACCOUNT}
sso_role_name = OnCall

[profile sso-legacy]
sso_start_url = {_START_URL}
sso_region = {DEFAULT_REGION}
sso_account_id = {ACCOUNT}
sso_role_name = OnCall

[profile role]
role_arn = {_IAM}:role/oncall
source_profile = keys

[profile mfa]
role_arn = {_IAM}:role/{sign_in.MFA_ROLE}
source_profile = keys
mfa_serial = {_IAM}:mfa/oncall

[profile chain]
role_arn = {_IAM}:role/production
source_profile = sso

[profile web]
role_arn = {_IAM}:role/pipeline
web_identity_token_file = {{web_token}}

[profile process]
credential_process = cat {{process_output}}

[profile login]
login_session = {_LOGIN_SESSION}
"""


def write_profiles(home: Path, now: float) -> dict[str, str]:
    """Write the profiles, and return the environment variables that lead to them.

    HOME is among the variables because the credential caches have no variable of their own, and the
    sandbox's credentials must stay out of the user's caches.
    """
    folder = home / ".aws"
    folder.mkdir(parents=True, exist_ok=True)
    web_token, process_output = folder / "web-identity-token", folder / "process-output.json"
    web_token.write_text(sign_in.WEB_IDENTITY_TOKEN)
    keys = {"Version": 1, "AccessKeyId": "process", "SecretAccessKey": sign_in.SECRET}
    _write(process_output, keys)
    config = _CONFIG.format(web_token=web_token, process_output=shlex.quote(str(process_output)))
    (folder / "config").write_text(config, encoding="utf-8")
    write_sso_tokens(home, now + _SSO_SECONDS)
    _write_login_token(home, now)
    return {"HOME": str(home), "AWS_CONFIG_FILE": str(folder / "config")}


def write_sso_tokens(
    home: Path, expires: float, refresh_token: str = sign_in.REFRESH_TOKEN
) -> None:
    legacy = {
        "startUrl": _START_URL,
        "region": DEFAULT_REGION,
        "accessToken": sign_in.sso_token(expires),
        "expiresAt": sign_in.timestamp(expires),
    }
    refreshable = legacy | {
        "clientId": "sandbox",
        "clientSecret": sign_in.SECRET,
        "registrationExpiresAt": sign_in.timestamp(expires + 90 * 86400),
        "refreshToken": refresh_token,
    }
    for name, token in ((_START_URL, legacy), (_SSO_SESSION, refreshable)):
        key = hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()
        _write(home / ".aws/sso/cache" / f"{key}.json", token)


def _write_login_token(home: Path, now: float) -> None:
    """The token's credentials have just expired, so that the first command refreshes them."""
    session = RoleSession("console", "oncall", int(now))
    private_key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    details = {"accountId": ACCOUNT, "expiresAt": sign_in.timestamp(session.expires)}
    token = {
        "accessToken": sign_in.camel_case_keys(session) | details,
        "clientId": "arn:aws:signin:::devtools/same-device",
        "refreshToken": sign_in.REFRESH_TOKEN,
        "dpopKey": private_key.decode(),
    }
    key = hashlib.sha256(_LOGIN_SESSION.encode()).hexdigest()
    _write(home / ".aws/login/cache" / f"{key}.json", token)


def _write(path: Path, document: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), encoding="utf-8")
