import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import hgateway_sdk as hg
from hgateway_sdk._client.transport import Registrar
from tests.sdk.questions.support import API_KEY, RecordingGateway


@pytest.fixture(autouse=True)
def fresh_agent(monkeypatch):
    monkeypatch.setattr(Registrar, "default", None)
    monkeypatch.setattr(Registrar, "recent", ())


@pytest.fixture
def gateway(monkeypatch):
    monkeypatch.setenv("HGATEWAY_AGENT_API_KEY", API_KEY)
    recording = RecordingGateway()
    hg.init(recording)
    return recording


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers, self.body, self.client_address))
        self.server.behave(self)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def reply(self, status, body, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    """An HTTP server on loopback. Set `behave` to change how it treats a request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.seen = []
        server.closing = threading.Event()
        server.behave = lambda http: http.reply(201, {"hitl_instance_id": "request-1"})
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
