"""Loopback ports for the servers that we start."""

import atexit
import socket
import sys


def reserved_port() -> int:
    """A port that the kernel gives to nobody else while this process lives, also between restarts.

    A socket that is bound but does not listen holds it. Connections are refused until a server binds the
    port with SO_REUSEADDR, as all of ours do. Only Linux allows that, so elsewhere the port is merely free.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = int(holder.getsockname()[1])
    if sys.platform == "linux":
        atexit.register(holder.close)
    else:
        holder.close()
    return port


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
