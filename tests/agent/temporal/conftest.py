"""One Temporal server for the tests of this folder, and a task queue of its own for each."""

import pytest

from .server import TemporalServer, require_temporal
from .support import Cluster


@pytest.fixture(scope="package")
def temporal_server(tmp_path_factory):
    require_temporal()
    with TemporalServer(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
async def cluster(temporal_server):
    return Cluster(await temporal_server.connect())
