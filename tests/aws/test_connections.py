import os
import select
import socket
import ssl
import threading
from contextlib import suppress
from functools import cache
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from botocore.config import Config
from botocore.exceptions import SSLError
from botocore.httpsession import DEFAULT_CA_BUNDLE
from botocore.session import Session

from throttlectl.aws import connections
from throttlectl.aws.connections import warm
from throttlectl.sandbox.server import Sandbox
from throttlectl.sandbox.tls import issue


class Clients:
    """Plain botocore clients on our connections, so that tests see botocore's own errors."""

    def __init__(self, endpoint=None):
        session = Session()
        self.ca_bundle = connections.prepare(session)
        config = Config(retries={"total_max_attempts": 1})
        self.client = cache(
            lambda service: session.create_client(service, endpoint_url=endpoint, config=config)
        )

    def call(self):
        return self.client("lambda").list_functions()["Functions"]


@pytest.fixture
def secure(monkeypatch, tmp_path):
    monkeypatch.setattr(connections, "CONNECT_SECONDS", 60)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Sandbox(tls=True) as sandbox:
        for name, value in sandbox.environment(tmp_path, {}).items():
            monkeypatch.setenv(name, value)
        yield sandbox


@pytest.fixture
def proxy(secure, monkeypatch):
    """A proxy that tunnels to the sandbox alone. Yields the requests that it was sent."""
    requests = []

    class Tunnel(StreamRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline().decode().split()[:2])
            while self.rfile.readline().strip():
                pass
            with socket.create_connection(("127.0.0.1", urlsplit(secure.endpoint).port)) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.connection, self.connection: far}
                with suppress(ConnectionError):
                    while True:
                        ready = select.select(list(other), [], [])[0][0]
                        if not (data := ready.recv(65536)):
                            return
                        other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_address[1]}")
        monkeypatch.delenv("no_proxy")
        monkeypatch.delenv("NO_PROXY")
        yield requests
        server.shutdown()


def test_the_bundle_is_loaded_once_for_all_clients(secure, monkeypatch):
    loads, load = [], ssl.SSLContext.load_verify_locations

    def noting_load(context, bundle, *others):
        loads.append(bundle)
        load(context, bundle, *others)

    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", noting_load)
    for _ in range(3):
        assert Clients().call() == []
    assert (secure.connections_accepted, loads.count(str(secure.ca_bundle))) == (3, 1)


@pytest.mark.parametrize("source", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "config"])
def test_a_call_uses_the_warm_connection(secure, monkeypatch, tmp_path, source):
    monkeypatch.delenv("AWS_CA_BUNDLE")
    if source == "config":
        (tmp_path / "config").write_text(f"[default]\nca_bundle = {secure.ca_bundle}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    else:
        monkeypatch.setenv(source, str(secure.ca_bundle))
    aws = Clients()
    warm(aws, "lambda", connections=2).result()
    assert (secure.connections_accepted, secure.calls) == (2, [])
    assert aws.call() == aws.call() == []
    assert secure.connections_accepted == 2


def test_a_warm_connection_serves_only_its_own_endpoint(secure):
    warm(Clients(), "lambda").result()
    assert Clients(secure.add_endpoint()).call() == []
    assert secure.connections_accepted == 2


def test_a_warm_connection_that_the_server_closed_is_replaced(secure):
    aws = Clients()
    warm(aws, "lambda").result()
    for connection in list(secure._listeners[0].connections):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
    assert aws.call() == []
    assert secure.connections_accepted == 2


@pytest.mark.parametrize("warmed", [False, True])
def test_an_untrusted_certificate_is_refused_though_another_session_trusts_it(
    secure, monkeypatch, warmed
):
    warm(Clients(), "lambda").result()
    monkeypatch.setenv("AWS_CA_BUNDLE", DEFAULT_CA_BUNDLE)
    aws = Clients()
    if warmed:
        warm(aws, "lambda").result()
    with pytest.raises(SSLError, match="CERTIFICATE_VERIFY_FAILED"):
        aws.call()
    assert secure.calls == []


@pytest.mark.parametrize("warmed", [False, True])
def test_a_wrong_host_name_is_refused(secure, warmed):
    aws = Clients(secure.endpoint.replace("127.0.0.1", "localhost"))
    if warmed:
        warm(aws, "lambda").result()
    with pytest.raises(SSLError, match="'localhost' doesn't match"):
        aws.call()
    assert secure.calls == []


def test_a_missing_bundle_is_reported_by_the_call_and_not_by_warm(secure, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "missing.pem"))
    aws = Clients()
    assert warm(aws, "lambda").result() is None
    assert warm(aws, "no-such-service").result() is None
    with pytest.raises(SSLError, match="No such file"):
        aws.call()


def test_nothing_goes_round_a_proxy(secure, proxy):
    aws = Clients()
    warm(aws, "lambda").result()
    assert secure.connections_accepted == 0
    assert aws.call() == []
    assert proxy == [["CONNECT", urlsplit(secure.endpoint).netloc]]


def test_a_certificate_is_checked_through_a_proxy(secure, proxy, monkeypatch, tmp_path):
    _, other_authority = issue(tmp_path)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(other_authority))
    with pytest.raises(SSLError, match="CERTIFICATE_VERIFY_FAILED"):
        Clients().call()
    assert len(proxy) == 1
