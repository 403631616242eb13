"""A kill and a restore under each way of signing in."""

import time
from importlib.util import find_spec

import pytest

from throttlectl.sandbox.call import CONTAINER_PATH
from throttlectl.sandbox.profiles import write_sso_tokens
from throttlectl.sandbox.services import sign_in

ROLES = "arn:aws:sts::123456789012:assumed-role"
SSO_ROLE = f"{ROLES}/AWSReservedSSO_OnCall_0123456789abcdef/oncall"
HAS_LOGIN_EXTRA = find_spec("awscrt") is not None


def kill_and_restore(user, reserved, options="", **how):
    """Returns who the writes were signed as."""
    user(f"kill worker --yes {options}", **how)
    assert reserved() == 0
    user(f"restore worker --yes {options}", env=how.get("env"))
    assert reserved() == 20
    return {c.caller for c in user.sandbox.calls if c.operation == "PutFunctionConcurrency"}


@pytest.mark.parametrize(
    ("profile", "caller", "sign_in_calls"),
    [
        ("keys", "arn:aws:iam::123456789012:user/oncall", []),
        ("process", "arn:aws:iam::123456789012:user/process", []),
        ("sso", SSO_ROLE, ["GetRoleCredentials"]),
        ("sso-legacy", SSO_ROLE, ["GetRoleCredentials"]),
        ("role", f"{ROLES}/oncall/", ["AssumeRole"]),
        ("mfa", f"{ROLES}/oncall-mfa/", ["AssumeRole"]),
        ("chain", f"{ROLES}/production/", ["GetRoleCredentials", "AssumeRole"]),
        ("web", f"{ROLES}/pipeline/", ["AssumeRoleWithWebIdentity"]),
        pytest.param(
            "login",
            f"{ROLES}/console/",
            ["CreateOAuth2Token"],
            marks=pytest.mark.skipif(not HAS_LOGIN_EXTRA, reason="needs the login extra"),
        ),
    ],
)
def test_each_profile_signs_in_once_for_both(user, reserved, profile, caller, sign_in_calls):
    (writer,) = kill_and_restore(user, reserved, f"--profile {profile}", answers=["123456"])
    assert writer.startswith(caller)
    made = [
        call.operation
        for call in user.sandbox.calls
        if call.service in ("sts", "sso", "sso-oidc", "signin")
        and call.operation != "GetCallerIdentity"
    ]
    assert made == sign_in_calls


def test_a_web_identity_from_the_environment(user, reserved):
    env = {
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/ci",
        "AWS_ROLE_SESSION_NAME": "run-7",
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(user.home / ".aws/web-identity-token"),
    }
    assert kill_and_restore(user, reserved, env=env) == {f"{ROLES}/ci/run-7"}


@pytest.mark.parametrize(("options", "role"), [("", "task"), ("--profile hop", "hop")])
def test_a_containers_credentials(user, reserved, options, role):
    arn = "arn:aws:iam::123456789012:role/hop"
    user.add_profile("hop", role_arn=arn, credential_source="EcsContainer")
    env = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": user.sandbox.endpoint + CONTAINER_PATH,
        "AWS_CONTAINER_AUTHORIZATION_TOKEN": sign_in.CONTAINER_TOKEN,
    }
    (writer,) = kill_and_restore(user, reserved, options, env=env)
    assert writer.startswith(f"{ROLES}/{role}/")


@pytest.mark.parametrize(
    ("options", "writer"), [("", "user/from-environment"), ("--profile role", "role/oncall/")]
)
def test_keys_in_the_environment_outrank_only_the_profiles_variable(
    user, reserved, options, writer
):
    env = {
        "AWS_PROFILE": "role",
        "AWS_ACCESS_KEY_ID": "from-environment",
        "AWS_SECRET_ACCESS_KEY": "dummy",
    }
    assert writer in kill_and_restore(user, reserved, options, env=env).pop()


def test_an_expired_sso_token_is_refreshed_and_saved(user, reserved):
    write_sso_tokens(user.home, time.time() - 60)
    assert kill_and_restore(user, reserved, "--profile sso") == {SSO_ROLE}
    for entry in user.role_cache.iterdir():
        entry.unlink()
    user("concurrency show worker --profile sso")
    assert (user.sandbox.count("CreateToken"), user.sandbox.count("GetRoleCredentials")) == (1, 2)


@pytest.mark.parametrize("profile", ["sso", "sso-legacy", "chain"])
def test_an_sso_session_that_has_ended_names_the_way_back_in(user, reserved, profile):
    write_sso_tokens(user.home, time.time() - 60, refresh_token="revoked")
    result = user(f"kill worker --yes --profile {profile}", exits=1)
    assert f"aws sso login --profile {profile}" in result.err
    assert reserved() == 20


@pytest.mark.skipif(HAS_LOGIN_EXTRA, reason="the login extra is installed")
def test_aws_login_names_its_extra(user):
    result = user("kill worker --yes --profile login", exits=1)
    assert "`login` extra" in result.err
    assert "pip install 'botocore[crt]'" in result.err


@pytest.mark.parametrize(
    ("options", "env"), [("--region eu-west-1", {}), ("", {"AWS_REGION": "eu-west-1"})]
)
def test_a_role_is_assumed_in_the_region_in_force(user, options, env):
    user(f"history --profile role {options}", env=env)
    assert [c.region for c in user.sandbox.calls if c.operation == "AssumeRole"] == ["eu-west-1"]


def test_a_role_that_is_refused_is_named(user):
    arn = "arn:aws:iam::210987654321:role/theirs"
    user.add_profile("theirs", role_arn=arn, source_profile="keys")
    result = user("kill worker --yes --profile theirs", exits=1)
    assert f"not authorized to perform: sts:AssumeRole on resource: {arn}" in result.err
    assert user.sandbox.count("AssumeRole") == 1


def test_plain_keys_load_no_sign_in_code(user, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with user.start("kill worker --yes --profile keys") as process:
        imports = process.communicate()[1]
    assert (process.returncode, "throttlectl.aws.credentials" in imports) == (0, True)
    assert "throttlectl.aws.providers" not in imports
