import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from throttlectl.sandbox.server import Sandbox


@pytest.fixture
def secure():
    with Sandbox(tls=True) as sandbox:
        yield sandbox


def connect(sandbox):
    return socket.create_connection(("127.0.0.1", urlsplit(sandbox.endpoint).port), timeout=60)


def shake_hands(sandbox, context):
    with context.wrap_socket(connect(sandbox), server_hostname="127.0.0.1") as connection:
        return connection.version()


def trusting(sandbox):
    context = ssl.create_default_context(cafile=sandbox.ca_bundle)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def test_kill_and_restore_over_tls(secure, tmp_path):
    secure.build.function("worker", reserved=20)
    secure.build.trigger("worker")
    client = secure.client("lambda")

    def state_after(command):
        program = Path(sys.executable).with_name("throttlectl")
        environment = secure.environment(tmp_path)
        subprocess.run([program, command, "worker", "--yes"], env=environment, check=True)
        reserved = client.get_function_concurrency(FunctionName="worker")
        (trigger,) = client.list_event_source_mappings()["EventSourceMappings"]
        return reserved["ReservedConcurrentExecutions"], trigger["State"]

    assert secure.endpoint.startswith("https://127.0.0.1:")
    assert state_after("kill") == (0, "Disabled")
    assert state_after("restore") == (20, "Enabled")


def test_the_bundle_is_of_ordinary_size_and_goes_with_the_sandbox(tmp_path):
    with Sandbox(tls=True) as sandbox:
        bundle = Path(sandbox.environment(tmp_path)["AWS_CA_BUNDLE"])
        assert bundle.read_text().count("BEGIN CERTIFICATE") > 100
    assert not bundle.parent.exists()


def test_a_connection_costs_two_round_trips(secure):
    context = trusting(secure)
    secure.faults.latency = 0.1
    started = time.monotonic()
    assert shake_hands(secure, context) == "TLSv1.3"
    assert time.monotonic() - started >= 0.2


def test_a_stalled_handshake_holds_up_no_other(secure):
    with connect(secure):
        assert shake_hands(secure, trusting(secure)) == "TLSv1.3"


def test_a_client_that_refuses_the_certificate_leaves_the_sandbox_serving(secure):
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(secure, ssl.create_default_context())
    assert secure.client("lambda").list_functions()["Functions"] == []
