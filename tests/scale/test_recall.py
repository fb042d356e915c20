"""Recall against exact search, for a collection that is 1% of 100,000 passages and for the other 99%."""

import pytest

from harness import Reply, Upstream
from harness.kb import Kb
from harness.postgres import Postgres
from harness.synthetic import Clusters, recall

COLLECTIONS = {"acme/small": range(1000), "acme/huge": range(1000, 100_000)}


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("store", ["embedded", "postgres"])
def test_recall(store, tmp_path):
    clusters = Clusters(dimensions=384, count=200)
    with (
        Upstream(lambda request: Reply(clusters.embed(request.json["input"]))) as server,
        Postgres(shared_buffers="512MB", max_wal_size="1GB") as postgres,
        Kb(
            tmp_path,
            "--embeddings-url",
            server.url,
            database=postgres.new_database() if store == "postgres" else None,
        ) as kb,
    ):
        kb("model", "add", "clusters")
        kb("scope", "add", "acme")
        for path, numbers in COLLECTIONS.items():
            clusters.fill(kb, kb.collection(path=path, model="clusters"), numbers, tmp_path)
        kb.settle(1800)
        recalls = {
            (path, "all" if tenth is None else "a tenth"): recall(kb, path, clusters, numbers, 100, tenth)
            for path, numbers in COLLECTIONS.items()
            for tenth in (None, 3)
        }
    print(store, recalls)
    assert min(recalls.values()) >= 0.97
