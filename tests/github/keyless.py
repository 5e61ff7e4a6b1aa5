"""The runner's identity service and Anthropic's token exchange, in front of the loopback model server."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

RUNNER_TOKEN, IDENTITY, ACCESS_TOKEN = (f"loopback-{kind}-token" for kind in ("runner", "identity", "access"))


@contextmanager
def federated(project, model):
    """Leaves the job no key, only the variables that `id-token: write` and the workflow give it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"model_url": model.url}))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    project.inputs |= {"model": "anthropic/claude-sonnet-4-6", "base_url": url}
    project.secrets = {
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/identity?api-version=2.0",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": RUNNER_TOKEN,
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_FEDERATION_RULE_ID": "fdrl_1",
        "ANTHROPIC_ORGANIZATION_ID": "org-1",
    }
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer_if(self._bears(RUNNER_TOKEN), {"value": IDENTITY})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/oauth/token":
            token = {"access_token": ACCESS_TOKEN, "token_type": "Bearer", "expires_in": 3600}
            self._answer_if(json.loads(body)["assertion"] == IDENTITY, token)
        elif self._bears(ACCESS_TOKEN):
            reply = requests.post(self.model_url + self.path, body, headers=dict(self.headers))
            self._send(reply.status_code, reply.content, reply.headers["Content-Type"])
        else:
            self._send(401, b"{}")

    def _bears(self, token):
        return self.headers.get("Authorization", "").lower() == f"bearer {token}"

    def _answer_if(self, allowed, reply):
        if allowed:
            self._send(200, json.dumps(reply).encode())
        else:
            self._send(401, b"{}")

    def _send(self, status, content, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
