import time

import pytest

from tests.driver import Cli
from throttlectl.sandbox.profiles import write_profiles


class SignedInCli(Cli):
    """A user with the sample profiles, and with no keys in the environment."""

    def __init__(self, sandbox, home):
        super().__init__(sandbox, home)
        self.variables = write_profiles(home, time.time())
        self.role_cache = home / ".aws/cli/cache"

    @property
    def environment(self):
        keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        return {k: v for k, v in super().environment.items() if k not in keys} | self.variables

    def add_profile(self, name, **settings):
        lines = [f"[profile {name}]", *(f"{key} = {value}" for key, value in settings.items())]
        with open(self.variables["AWS_CONFIG_FILE"], "a") as config:
            config.write("\n" + "\n".join(lines) + "\n")


@pytest.fixture
def user(cli, sandbox):
    sandbox.build.function("worker", 20)
    return SignedInCli(sandbox, cli.home)


@pytest.fixture
def reserved(sandbox):
    client = sandbox.client("lambda")
    return lambda: client.get_function_concurrency(FunctionName="worker").get(
        "ReservedConcurrentExecutions"
    )
