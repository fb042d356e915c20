"""An embeddings server that takes next to no time, in a process of its own."""

import multiprocessing
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from bench.search import corpus
from bench.search.corpus import encoded
from harness import Reply, Request, Upstream


def _serve(parent: Connection) -> None:
    # It stands for another machine, so it must not take the cores from the service.
    os.nice(19)
    vectors = [b'{"embedding": "%s"}' % encoded(it).encode() for it in corpus.questions(10_000).vectors]

    def embed(request: Request) -> Reply:
        server.reset()  # Or it would keep every request.
        chosen = (vectors[zlib.crc32(text.encode()) % len(vectors)] for text in request.json["input"])
        return Reply(b'{"data": [%s]}' % b",".join(chosen))

    with Upstream(embed) as server:
        parent.send(server.url)
        parent.recv()


@contextmanager
def running() -> Iterator[str]:
    """Gives its URL."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs,), daemon=True)
    child.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        child.kill()
        child.join()
