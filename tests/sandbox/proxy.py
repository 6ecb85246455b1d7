"""A forward proxy, like the one through which many clusters reach AWS. It forwards only to loopback."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

LOOPBACK = "127.0.0.1"


class Proxy(ThreadingHTTPServer):
    """A context manager. It tunnels CONNECT, and passes on plain HTTP."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.asked: list[str] = []  # the host:port of each request, refused or not
        self.refused_ports: set[int] = set()
        self.stopping = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def env(self, no_proxy: str = "") -> dict[str, str]:
        return proxy_env(self.url, no_proxy)


def proxy_env(url: str, no_proxy: str = "") -> dict[str, str]:
    """In both spellings, since either may be set already."""
    lower = {"http_proxy": url, "https_proxy": url, "no_proxy": no_proxy}
    return lower | {name.upper(): value for name, value in lower.items()}


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def do_CONNECT(self) -> None:
        if upstream := self._connect(f"//{self.path}"):
            self.send_response(200)
            self.end_headers()
            self._carry(upstream)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if upstream := self._connect(self.path):
            target = urlsplit(self.path)._replace(scheme="", netloc="").geturl() or "/"
            kept = [f"{k}: {v}" for k, v in self.headers.items() if "connection" not in k.lower()]
            head = [f"{self.command} {target} HTTP/1.1", *kept, "Connection: close", "", ""]
            upstream.sendall("\r\n".join(head).encode("latin-1") + body)
            self._carry(upstream)

    do_GET = do_POST

    def _connect(self, url: str) -> socket.socket | None:
        target = urlsplit(url)
        self.server.asked.append(target.netloc)
        if target.hostname != LOOPBACK or not target.port or target.port in self.server.refused_ports:
            self.send_error(403)
            return None
        try:
            return socket.create_connection((LOOPBACK, target.port))
        except OSError:
            self.send_error(502)
            return None

    def _carry(self, upstream: socket.socket) -> None:
        other = {upstream: self.connection, self.connection: upstream}
        with upstream, suppress(OSError):
            while not self.server.stopping.is_set():
                for source in select.select(list(other), [], [], 0.2)[0]:
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)

    def log_message(self, format: str, *args: object) -> None:
        """Says nothing: `asked` is the record."""
