"""A download server on loopback."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.removeprefix("/")
        server.requests.append((name, self.headers["Range"]))
        if server.budget_bytes == 0:
            return self.send_error(503)
        if name not in server.files:
            return self.send_error(404)
        content = server.files[name]
        content = content.read_bytes() if isinstance(content, Path) else content
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        if start >= len(content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        sent = content[start:][: server.cut_after_bytes][: server.budget_bytes]
        if server.budget_bytes:
            server.budget_bytes -= len(sent)
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    ranges = True
    cut_after_bytes = None  # each answer breaks off here
    budget_bytes = None  # the server goes down once it has sent this much


@contextmanager
def serve(files):
    """Serve {path: bytes or Path}. The server has `url`, `files` and a list of `requests`."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.files = {name.removeprefix("/"): content for name, content in files.items()}
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            with mock.patch.dict(os.environ, TWODOT_MIRROR=server.url, no_proxy="127.0.0.1"):
                yield server
        finally:
            server.shutdown()
