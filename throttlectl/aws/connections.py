"""Cheaper TLS connections: the CA bundle is loaded once, and handshakes can be made early.

A session opts in with one line, before it makes a client:

    self.ca_bundle = connections.prepare(self._session)

botocore still chooses each request's proxy and bundle, and urllib3 still checks the certificate
and the host name of every connection.
"""

import os
import ssl
import threading
from collections import defaultdict, deque
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, Protocol
from urllib.parse import urlsplit

from botocore.awsrequest import AWSHTTPSConnection, AWSHTTPSConnectionPool
from botocore.httpsession import create_urllib3_context, get_cert_path
from botocore.session import Session
from botocore.utils import get_environ_proxies

from throttlectl.common.parallel import spawn

CONNECT_SECONDS = 3

# Connections that `warm` has opened or is opening, by host, port and the bundle that checked them.
_spares: defaultdict[tuple[str, int, str | None], deque[Future["_Connection"]]] = defaultdict(deque)
_loading = threading.Lock()


class Clients(Protocol):
    """What `warm` needs of `Aws`, which imports this module."""

    ca_bundle: str

    def client(self, service: str) -> Any: ...


def prepare(session: Session) -> str:
    """Make botocore use our connections in this process. Returns the session's CA bundle."""
    AWSHTTPSConnectionPool.ConnectionCls = _Connection
    chosen = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
    bundle = os.path.expanduser(chosen or str(get_cert_path(True)))
    # OpenSSL parses the bundle on another core while the first client is built. The thread is no
    # daemon, because OpenSSL can crash if the interpreter exits while it is working.
    threading.Thread(target=_shared_context, args=(bundle,), daemon=False).start()
    return bundle


def warm(aws: Clients, service: str, connections: int = 1) -> Future[None]:
    """In the background, create a service's client and shake hands with its endpoint.

    No request is sent. Nothing is raised, since a real call meets the same fault and explains it.
    """
    return spawn(_warm, aws, service, connections)


def _warm(aws: Clients, service: str, connections: int) -> None:
    with suppress(Exception):
        url = aws.client(service).meta.endpoint_url
        address = urlsplit(url)
        # Behind a proxy, a direct connection would be both useless and against the user's wish.
        if address.scheme != "https" or "https" in get_environ_proxies(url):
            return
        host, port = address.hostname, address.port or 443
        opening = [spawn(_open_spare, host, port, aws.ca_bundle) for _ in range(connections)]
        _spares[host, port, aws.ca_bundle].extend(opening)
        wait(opening)


def _open_spare(host: str, port: int, bundle: str) -> "_Connection":
    spare = _Connection(
        host, port, timeout=CONNECT_SECONDS, cert_reqs="CERT_REQUIRED", ca_certs=bundle
    )
    try:
        spare.shake_hands()
    except Exception:
        spare.close()
        raise
    return spare


class _Connection(AWSHTTPSConnection):
    """An HTTPS connection that takes over a spare's socket, or shares the loaded CA bundle."""

    def connect(self) -> None:
        if self.cert_reqs != "CERT_REQUIRED" or self.cert_file:
            super().connect()  # urllib3 would write these settings into the shared context.
        elif self.proxy or not self._take_over_spare():
            self.shake_hands()

    def shake_hands(self) -> None:
        if self.ca_certs and (shared := _shared_context(self.ca_certs)):
            self.ssl_context = shared
        super().connect()

    def _take_over_spare(self) -> bool:
        while True:
            try:
                opening = _spares[self.host, self.port, self.ca_certs].popleft()
            except IndexError:
                return False
            if opening.done() and opening.exception():
                continue
            # A handshake that is under way ends sooner than a new one would, so wait for it. If it
            # fails, this connection fails with the same error.
            spare = opening.result()
            if isinstance(spare.sock, ssl.SSLSocket) and _is_open(spare.sock):
                break
            spare.close()
        spare.sock.settimeout(self.timeout)
        for option in self.socket_options or ():
            spare.sock.setsockopt(*option)
        self.sock, self.is_verified = spare.sock, spare.is_verified
        return True


def _is_open(connection: ssl.SSLSocket) -> bool:
    """urllib3's own test mistakes the session tickets after a handshake for a closed socket."""
    connection.setblocking(False)
    try:
        connection.recv(1)
    except OSError as error:
        return isinstance(error, ssl.SSLWantReadError)
    return False


def _shared_context(bundle: str) -> ssl.SSLContext | None:
    """The TLS context that trusts this bundle.

    None if the bundle cannot be read. urllib3 then tries the file itself, and reports the fault.
    """
    with _loading, suppress(OSError):
        return _load(bundle)
    return None


@cache
def _load(bundle: str) -> ssl.SSLContext:
    context: Any = create_urllib3_context()
    context.load_verify_locations(bundle)
    # urllib3 asks for this same bundle again on every connection, and parsing it is slow.
    context.load_verify_locations = lambda *_: None
    return context  # type: ignore[no-any-return]
