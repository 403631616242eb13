"""A keep-alive HTTP or HTTPS server on loopback that can also drop a connection on purpose."""

import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from throttlectl.sandbox.call import Dropped
from throttlectl.sandbox.faults import Faults
from throttlectl.sandbox.wire import Reply, Request


class Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(
        self, answer: Callable[[Request], Reply], faults: Faults, tls: ssl.SSLContext | None
    ) -> None:
        super().__init__(("127.0.0.1", 0), _ConnectionHandler)
        self.answer = answer
        self.faults = faults
        self.tls = tls
        self.accepted = 0
        self.connections: set[socket.socket] = set()
        scheme = "https" if tls else "http"
        self.endpoint = f"{scheme}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                # Shut the plain socket, because TLS state belongs to the connection's own thread.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        self.accepted += 1
        if self.tls:
            # The handshake is left to the connection's own thread, so that none waits for another.
            connection = self.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        return connection, address

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients time out, get killed and refuse our certificate here as a matter of course.
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


class _ConnectionHandler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            if isinstance(self.connection, ssl.SSLSocket):
                # A real link spends one round trip on TCP's handshake and one on TLS 1.3's.
                # Both count from the client's hello, so that none of its own work hides in them.
                socket.socket.recv(self.connection, 1, socket.MSG_PEEK)
                time.sleep(2 * self.server.faults.latency)
                self.connection.do_handshake()
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        try:
            if len(body) < length:
                raise Dropped
            reply = self.server.answer(Request(self.command, self.path, headers, body))
        except Dropped:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            if name.lower() not in ("date", "server"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = _serve

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: the sandbox shares its terminal with the command that it runs."""
