"""HTTP on bare sockets, to be a cheap client: the service has the same cores."""

import json
import re
import socket

from harness.kb import ADMIN_KEY


def request(method: str, path: str, body: object, key: str = ADMIN_KEY, headers: str = "") -> bytes:
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nhost: kb\r\nauthorization: Bearer {key}\r\n{headers}"
    return f"{head}content-length: {len(content)}\r\n\r\n".encode() + content


def status_and_length(head: bytes) -> tuple[int, int]:
    length = re.search(rb"content-length: (\d+)", head)
    assert length, head
    return int(head[9:12]), int(length[1])


class Connection(socket.socket):
    def __init__(self, port: int) -> None:
        super().__init__()
        self.connect(("127.0.0.1", port))
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, request: bytes) -> tuple[int, bytes]:
        self.sendall(request)
        received = self._more()
        while b"\r\n\r\n" not in received:
            received += self._more()
        head, _, body = received.partition(b"\r\n\r\n")
        status, length = status_and_length(head)
        while len(body) < length:
            body += self._more()
        return status, body

    def _more(self) -> bytes:
        if not (data := self.recv(1 << 16)):
            raise ConnectionError("the service closed the connection")
        return data
