"""The client, against a server on 127.0.0.1 that dies in the middle of its replies."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from sensemble.core.errors import Outage
from sensemble.platform.storage.mlflow_client import open_client

REPLY = b'{"experiment": {"experiment_id": "7", "name": "walks"}}'


@pytest.fixture
def client_of():
    cuts = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(REPLY)))
            self.end_headers()
            self.wfile.write(REPLY[: cuts.pop()] if cuts else REPLY)

    def make(cut_replies):
        cuts.extend([0] * cut_replies)
        uri = f"http://127.0.0.1:{server.server_port}"
        return open_client(uri, uri, is_server=True)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        yield make
        server.shutdown()


def test_a_reply_that_is_cut_off_is_asked_for_again(client_of):
    assert client_of(cut_replies=1).get_experiment("7").name == "walks"


def test_a_server_that_never_finishes_a_reply_is_an_outage(client_of):
    with pytest.raises(Outage, match="Could not use"):
        client_of(cut_replies=100).get_experiment("7")
