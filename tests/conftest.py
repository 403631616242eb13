import os
import signal
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from tests.driver import Cli
from throttlectl.aws import calls, pacing
from throttlectl.aws import session as session_module
from throttlectl.aws.session import Aws, Target
from throttlectl.changes import live
from throttlectl.sandbox.incident import populate
from throttlectl.sandbox.server import Sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A script that starts the tests in the background leaves SIGINT ignored, and every command that a
# test starts would inherit that. With a handler here, those commands get the default again.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def _server():
    with Sandbox() as server:
        yield server


@pytest.fixture(autouse=True)
def _no_real_aws(_server, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "THROTTLECTL_"))]:
        monkeypatch.delenv(name)
    for name, value in _server.environment(tmp_path / "home", {}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def sandbox(_server):
    """An empty account."""
    _server.reset()
    return _server


@pytest.fixture
def incident(sandbox):
    """The sample account in mid-incident."""
    populate(sandbox)
    return sandbox


@pytest.fixture
def impatient(sandbox, monkeypatch):
    """Skips pauses that only matter against AWS. With rate limits on, they are real again."""
    wait_turn, backoff = pacing.Pacer.wait_turn, calls.backoff
    monkeypatch.setattr(
        pacing.Pacer, "wait_turn", lambda *args: sandbox.faults.rate_limits and wait_turn(*args)
    )
    monkeypatch.setattr(calls, "backoff", lambda n: backoff(n) if sandbox.faults.rate_limits else 0)
    monkeypatch.setattr(live, "LOOK_AGAIN_PAUSES", (0.001, 0.01))


@pytest.fixture
def cli(sandbox, impatient, tmp_path, monkeypatch):
    """Runs commands in this process, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return Cli(sandbox, tmp_path / "home")


@pytest.fixture
def warm_cli(cli, monkeypatch):
    """For tests that run hundreds of commands as one user: half their time goes on new clients."""
    session = Aws(Target())._session
    create_client = cache(
        lambda *args, **kwargs: type(session).create_client(session, *args, **kwargs)
    )
    monkeypatch.setattr(session, "create_client", create_client)
    monkeypatch.setattr(session_module, "Session", lambda profile: session)
    return cli


@pytest.fixture
def teammate(cli, tmp_path):
    """Another engineer, on a machine with an empty home folder."""
    return Cli(cli.sandbox, tmp_path / "teammate", user="teammate")


@pytest.fixture
def aws(sandbox, impatient):
    return Aws(Target())
