import socket
import sys

import pytest

from engine.ports import listens, reserved_port


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can hold a port for another socket")
def test_a_reserved_port_is_held_before_and_after_its_server():
    port = reserved_port()
    for _ in range(2):
        assert not listens(port)
        with socket.socket() as stranger, pytest.raises(OSError, match="in use"):
            stranger.bind(("127.0.0.1", port))
        with socket.create_server(("127.0.0.1", port)):
            assert listens(port)
