import pytest

from harness import Upstream, scripted
from harness.gateway import Servers
from processor import Processor


@pytest.fixture(scope="session")
def servers():
    with (
        scripted.Retrieval() as kb,
        Upstream(scripted.embed) as embeddings,
        Upstream(scripted.model) as model,
    ):
        yield Servers(kb, embeddings, model)


@pytest.fixture(scope="session")
def processor():
    with Processor() as processor:
        yield processor
