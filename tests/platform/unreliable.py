"""A stand-in on 127.0.0.1 for a tracking server that dies in the middle of requests."""

import os
import re
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from unittest.mock import patch
from urllib.parse import urlsplit

FAILURES = ["before the work", "before the reply", "within the reply", "behind a gateway"]


@contextmanager
def unreliable(server, how):
    """Pass requests on to `server`, and fail the first of each kind. Yield address and kinds."""
    real, failed = urlsplit(server), set()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            kind = self.command, re.sub(r"(\?|(?<=/artifacts)/).*", "", self.path)
            fails = how if kind not in failed and self.path.startswith("/api") else None
            failed.add(kind)
            if fails == "before the work":
                return
            connection = HTTPConnection(real.hostname, real.port)
            connection.request(self.command, self.path, body, dict(self.headers))
            reply = connection.getresponse()
            content = reply.read()
            connection.close()
            if fails == "behind a gateway":
                self.send_error(502)
            elif fails != "before the reply":
                self.send_response(reply.status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(b"" if fails else content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay  # noqa: N815

        def log_message(self, *_):
            pass

    no_pauses = patch.dict(os.environ, MLFLOW_HTTP_REQUEST_BACKOFF_JITTER="0")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as relay, no_pauses:
        Thread(target=relay.serve_forever).start()
        try:
            yield server.replace(f":{real.port}", f":{relay.server_port}"), failed
        finally:
            relay.shutdown()
