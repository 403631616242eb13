"""The role cache that is shared with the AWS CLI."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from throttlectl.sandbox.profiles import write_sso_tokens

SHOW = "concurrency show worker --profile"


@pytest.fixture(scope="module")
def aws_cli():
    """Version 2, as `make .bench/awscli` installs it. Version 1 keeps no SSO credentials."""
    installed = Path(__file__).parents[2] / ".bench/awscli/bin"
    program = shutil.which("aws", path=installed) or shutil.which("aws")
    if not program or b"aws-cli/2" not in subprocess.check_output([program, "--version"]):
        pytest.skip("needs version 2 of the AWS CLI")
    return program


def test_an_entry_has_the_aws_clis_name_and_is_private(user):
    user(f"{SHOW} role")
    (entry,) = user.role_cache.iterdir()
    key = hashlib.sha1(b'{"RoleArn": "arn:aws:iam::123456789012:role/oncall"}').hexdigest()
    assert entry.name == f"{key}.json"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, entry.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("first", ["aws", "throttlectl"])
@pytest.mark.parametrize(
    ("profile", "operation"), [("mfa", "AssumeRole"), ("sso", "GetRoleCredentials")]
)
def test_signing_in_with_one_serves_the_other(user, aws_cli, first, profile, operation):
    def aws():
        command = [aws_cli, "sts", "get-caller-identity", "--profile", profile]
        environment = {k: v for k, v in user.environment.items() if k != "PYTHONPATH"}
        how = {"input": b"111111\n", "start_new_session": True, "capture_output": True}
        assert b"assumed-role" in subprocess.run(command, env=environment, **how).stdout

    def throttlectl():
        user(f"{SHOW} {profile}", answers=["222222"])

    for run in (aws, throttlectl) if first == "aws" else (throttlectl, aws):
        run()
    assert user.sandbox.count(operation) == 1


def with_field(name, value):
    def spoil(text):
        entry = json.loads(text)
        entry["Credentials"][name] = value
        return json.dumps(entry).encode()

    return spoil


@pytest.mark.parametrize("profile", ["role", "sso"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: b"",
        lambda text: text[:50],
        lambda text: b"\xff\x00\xfe",
        lambda text: b"[]",
        lambda text: b'{"Credentials": null}',
        with_field("Expiration", "soon"),
        with_field("Expiration", "2999-01-01T00:00:00"),
        with_field("SessionToken", None),
    ],
)
def test_a_corrupt_entry_is_replaced(user, reserved, profile, spoil):
    user(f"{SHOW} {profile}")
    (entry,) = user.role_cache.iterdir()
    entry.write_bytes(spoil(entry.read_bytes()))
    user(f"kill worker --yes --profile {profile}")
    assert reserved() == 0
    assert json.loads(entry.read_text())["Credentials"]["SessionToken"]


def test_an_entry_whose_time_ends_in_utc_is_used(user):
    user(f"{SHOW} role")
    (entry,) = user.role_cache.iterdir()
    entry.write_bytes(with_field("Expiration", "2999-01-01T00:00:00UTC")(entry.read_bytes()))
    user(f"{SHOW} role")
    assert user.sandbox.count("AssumeRole") == 1


def test_a_cache_that_cannot_be_made_does_not_stop_a_kill(user, reserved):
    (user.home / ".aws/cli").write_text("a file where the folder should be")
    result = user("kill worker --yes --profile mfa", answers=["123456"])
    assert (reserved(), result.err.count("Enter MFA code")) == (0, 1)


def test_a_full_disk_does_not_stop_signing_in_or_leave_a_secret_behind(user, reserved, monkeypatch):
    def full(*_):
        raise OSError(28, os.strerror(28))

    write_sso_tokens(user.home, time.time() - 60)
    monkeypatch.setattr(os, "replace", full)
    user("kill worker --yes --profile chain")
    assert (reserved(), list(user.home.rglob("*.tmp"))) == (0, [])
