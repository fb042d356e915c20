import pytest

from harness.gateway import Servers
from processor import Processor


@pytest.fixture(scope="session")
def servers():
    with Servers.running() as servers:
        yield servers


@pytest.fixture(scope="session")
def processor():
    with Processor() as processor:
        yield processor
