"""An MCP server with one tool: over HTTP (streamable, or SSE at /sse) when given a port, and otherwise over stdio."""

import json
import os
import queue
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOL = {"name": "lookup", "description": "Looks up a service's port.", "inputSchema": {"type": "object"}}
EVENTS = queue.Queue()


def answer(message):
    results = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "directory", "version": "1"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": f"port {os.environ.get('LISTED_PORT')}"}]},
    }
    if message["method"] in results:
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]})
    error = {"code": -32601, "message": "Method not found"}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}) if "id" in message else ""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path == "/sse":
            self.send_error(405)
            return
        body = answer(json.loads(self.rfile.read(int(self.headers["content-length"])))).encode()
        if self.path == "/messages" and body:
            EVENTS.put(b"event: message\ndata: " + body + b"\n\n")
            body = b""
        self.send_response(403 if self.headers["x-team"] != "blue" else 200 if body else 202)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.path != "/sse":
            self.send_error(405)
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(b"event: endpoint\ndata: /messages\n\n")
        while True:
            self.wfile.write(EVENTS.get())


if __name__ == "__main__":
    if sys.argv[1:]:
        ThreadingHTTPServer(("", int(sys.argv[1])), Handler).serve_forever()
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            print(reply, flush=True)
