"""Clients that control every byte and frame."""

import http.client
import socket
from collections.abc import Iterable, Mapping
from typing import Any

import h2.connection
import h2.events

Answer = tuple[int, dict[str, str], bytes]


def connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=120)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def head(path: str, headers: Mapping[str, Any]) -> bytes:
    lines = [f"POST {path} HTTP/1.1".encode(), b"host: gateway"]
    for name, value in headers.items():
        lines.append(f"{name}: ".encode() + (value if isinstance(value, bytes) else str(value).encode()))
    return b"\r\n".join([*lines, b"", b""])


def chunked(chunks: Iterable[bytes]) -> bytes:
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])


def read_answer(connection: socket.socket) -> Answer:
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, dict(response.getheaders()), response.read()


def http1(port: int, pieces: Iterable[bytes]) -> Answer:
    with connect(port) as connection:
        try:
            for piece in pieces:
                connection.sendall(piece)
        except ConnectionError:
            pass  # Refused before the upload ended. The answer is still there to read.
        return read_answer(connection)


def http2(port: int, path: str, headers: Mapping[str, str], body: bytes, trailers: bool = False) -> Answer:
    session = h2.connection.H2Connection()
    session.initiate_connection()
    pseudo = {":method": "POST", ":path": path, ":scheme": "http", ":authority": "gateway"}
    session.send_headers(1, list({**pseudo, **headers}.items()))
    answer: dict[str, str] = {}
    received, ended = b"", False
    with connect(port) as connection:
        while True:
            while body and not answer and (room := min(session.local_flow_control_window(1), 16384)):
                session.send_data(1, body[:room])
                body = body[room:]
            if not body and not ended and not answer:
                ended = True
                if trailers:
                    session.send_headers(1, [("x-checksum", "1")], end_stream=True)
                else:
                    session.end_stream(1)
            connection.sendall(session.data_to_send())
            data = connection.recv(65536)
            assert data, "the connection was closed before the answer ended"
            for event in session.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived):
                    answer = {bytes(name).decode(): bytes(value).decode() for name, value in event.headers}
                elif isinstance(event, h2.events.DataReceived):
                    received += event.data
                elif isinstance(event, h2.events.StreamEnded):
                    return int(answer[":status"]), answer, received
