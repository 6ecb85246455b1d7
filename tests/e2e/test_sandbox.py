"""The sandbox itself, on which every other test here leans."""

import os
import threading
import time

from werkzeug.serving import BaseWSGIServer


def test_ec2_restarts_on_its_port_even_if_closing_is_slow(cluster, monkeypatch):
    def close_slowly(server):
        if threading.current_thread() is not threading.main_thread():
            descriptor = server.socket.detach()
            time.sleep(0.2)
            os.close(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(BaseWSGIServer, "server_close", close_slowly)
        cluster.ec2.stop()
        cluster.ec2.start()
    assert cluster.account.ec2.describe_instances()["Reservations"] == []
