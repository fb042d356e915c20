"""An HTTP/1.1 server that records what it is sent and answers as a test tells it to."""

import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes = b""

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is sent as it is when bytes, otherwise as JSON. `chunks` are streamed in its place.

    `raw` is written instead of any HTTP answer, and then the connection is closed.
    """

    body: Any = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] | None = None
    raw: bytes | None = None


class Upstream:
    """A context manager. Assign to `respond` to change the script.

    `requests` has those that arrived whole, and `started` all whose headers did. `early`, when set,
    is the answer to headers alone.
    """

    def __init__(self, respond: Callable[[Request], Reply] = lambda _: Reply({})) -> None:
        self._script = respond
        self.reset()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.upstream = self
        self.port: int = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def reset(self) -> None:
        """Forgets the requests and goes back to the first script."""
        self.respond = self._script
        self.early: Reply | None = None
        self.requests: list[Request] = []
        self.started: list[Request] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    upstream: Upstream
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        try:
            super().handle()
        except (ConnectionError, EOFError):
            self.close_connection = True  # Envoy gave the request up, which many tests intend.

    def do_POST(self) -> None:
        upstream = self.server.upstream
        request = Request(self.command, self.path, self.headers)
        upstream.started.append(request)
        if upstream.early:
            self._send(upstream.early)
            self._read_body()
            return
        request.body = self._read_body()
        upstream.requests.append(request)
        self._send(upstream.respond(request))

    do_GET = do_HEAD = do_PUT = do_DELETE = do_OPTIONS = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self._read(int(self.headers.get("content-length", 0)))
        chunks = []
        while line := self.rfile.readline():
            size = int(line, 16)
            chunks.append(self._read(size + 2)[:size])
            if size == 0:
                return b"".join(chunks)
        raise EOFError

    def _read(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _send(self, reply: Reply) -> None:
        if reply.raw is not None:
            self.wfile.write(reply.raw)
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {"content-type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        if reply.chunks is None:
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in reply.chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
