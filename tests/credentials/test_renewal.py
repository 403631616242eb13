"""Credentials that expire while a command runs."""

import json
import time

import pytest

from throttlectl.aws import credentials
from throttlectl.aws.errors import Unreachable
from throttlectl.aws.session import Aws, Target
from throttlectl.sandbox.services.sign_in import SignIns, timestamp


def expire_at(sandbox, operation, seconds=3601):
    def before_call(call):
        if call.operation == operation and sandbox.count(operation) == 1:
            sandbox.advance(seconds)

    sandbox.faults.before_call = before_call


@pytest.mark.parametrize("profile", ["role", "mfa", "sso", "chain", "web"])
def test_a_kill_outlives_its_credentials(user, reserved, profile):
    expire_at(user.sandbox, "PutFunctionConcurrency")
    user(f"kill worker --yes --profile {profile}", answers=["111111", "222222"])
    writes = [c.error for c in user.sandbox.calls if c.operation == "PutFunctionConcurrency"]
    assert (writes, reserved()) == (["ExpiredTokenException", None], 0)


def test_a_renewal_that_fails_says_why(user, reserved):
    expire_at(user.sandbox, "PutFunctionConcurrency", 9 * 3600)
    result = user("kill worker --yes --profile sso-legacy", exits=None)
    assert (result.code != 0, reserved()) == (True, 20)
    assert "SSO session" in result.text


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(credentials, "_RENEW_AHEAD_SECONDS", 7200)
    monkeypatch.setattr(credentials, "_SECONDS_BETWEEN_TRIES", 0)


def test_they_are_renewed_before_aws_refuses_them(user, always_due):
    with user.sandbox.region() as region:
        region.state(SignIns).lifetime = 600
    user("concurrency show worker --profile role")
    assert user.sandbox.count("AssumeRole") > 1
    assert not [call for call in user.sandbox.calls if "Expired" in (call.error or "")]


def test_credentials_that_still_work_outlast_a_failed_renewal(user, reserved, always_due):
    with user.sandbox.region() as region:
        region.state(SignIns).lifetime = 600
    denial = user.sandbox.faults.inject(
        "deny", "AssumeRole", when=lambda _: user.sandbox.count("AssumeRole") > 1
    )
    user("kill worker --yes --profile role")
    assert (denial.hits > 0, reserved()) == (True, 0)


def test_renewed_credentials_of_another_account_are_not_used(user, reserved):
    def give(key, account):
        document = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "dummy"}
        document |= {"AccountId": account, "Expiration": timestamp(time.time() + 3600)}
        (user.home / ".aws/process-output.json").write_text(json.dumps(document))

    def switch_accounts(call):
        if call.operation == "PutFunctionConcurrency":
            give("theirs", "210987654321")

    give("ours", user.sandbox.account)
    user.sandbox.faults.before_call = switch_accounts
    user.sandbox.faults.inject("expired", "PutFunctionConcurrency", times=1)
    result = user("kill worker --yes --profile process", exits=None)
    assert "210987654321" in result.text
    assert ({call.access_key for call in user.sandbox.calls}, reserved()) == ({"ours"}, 20)


def test_signing_in_is_tried_again_once_the_network_is_back(user, monkeypatch):
    monkeypatch.setattr(credentials, "_SECONDS_BETWEEN_TRIES", 0)
    for name, value in user.variables.items():
        monkeypatch.setenv(name, value)
    aws = Aws(Target("role"))
    user.sandbox.faults.inject("lost_reply", "AssumeRole")
    with pytest.raises(Unreachable, match="signing in"):
        aws.client("lambda")
    user.sandbox.faults.clear()
    assert aws.identify().result().account == user.sandbox.account
