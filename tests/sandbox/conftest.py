import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append((self.path, dict(self.headers)))
        content_type, body = self.server.pages.get(self.path.partition("?")[0], (None, b""))
        self.send_response(200 if content_type else 404)
        self.send_header("content-type", content_type or "text/plain")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    """A web server on the host's loopback, with its `pages`, `visits` and `address`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.pages, server.visits = {"/": ("text/plain", b"hello")}, []
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
