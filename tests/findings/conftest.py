import pytest


@pytest.fixture
def build(sandbox):
    return sandbox.build
