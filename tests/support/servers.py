"""Web servers and a company proxy on loopback, which remember what they were asked."""

import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.commands import program


class Asked(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class Server(ThreadingHTTPServer):
    """Serves while it is entered. `tls` is an SSLContext."""

    request_queue_size = 1024

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self._faults = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self._faults:
            raise self._faults[0]

    def handle_error(self, *_):
        """To a client, a mock's own fault is a lost connection, which it may well get over."""
        self._faults.append(sys.exception())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # tests kill clients at any moment
            super().handle()

    def body(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionResetError
        return body

    def reply(self, status, headers, body, send=None):
        """With `send`, the connection drops after so many bytes."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:send])
        self.close_connection |= send is not None

    def log_message(self, *_):
        pass


class Web(Server):
    """Answers every request with `text`. As a proxy it takes every CONNECT to the port `tunnel_to`."""

    def __init__(self, text="hello", *, tls=None, tunnel_to=None):
        super().__init__(_WebHandler, tls)
        self.text, self.tunnel_to, self.asked = text, tunnel_to, []


class _WebHandler(Handler):
    def do_GET(self):
        self._remember()
        # Like a careless proxy, it goes on reading requests whatever `Connection` says.
        self.close_connection = self.server.tunnel_to is None
        # A close that is not announced races with the client's next request on that connection.
        self.reply(200, {"Connection": "close"} if self.close_connection else {}, self.server.text.encode())

    do_POST = do_GET

    def do_CONNECT(self):
        self._remember()
        self.close_connection = True
        if not self.server.tunnel_to:
            return self.send_error(407)
        with socket.create_connection(("127.0.0.1", self.server.tunnel_to)) as host:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {host: self.connection, self.connection: host}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        return None

    def _remember(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        self.server.asked.append(Asked(self.command, self.path, dict(self.headers), body))


def certificate(folder):
    """A server's TLS context for 127.0.0.1 and api.example, and the file that a client must trust."""
    key, public = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:api.example"]
    argv = [program("openssl"), *request.split(), *names, "-keyout", key, "-out", public]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, key)
    return context, public
