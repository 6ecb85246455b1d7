"""A TCP relay on loopback that can fall silent without closing anything."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, port):
        self._target, self._server = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self._sockets, self._silenced = [], set()
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """The connections that are open now. New ones work."""
        self._silenced = set(self._sockets)

    def close(self):
        for connection in (self._server, *self._sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self._server.accept()[0], socket.create_connection(self._target)
                self._sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if source not in self._silenced:
                    sink.sendall(data)
