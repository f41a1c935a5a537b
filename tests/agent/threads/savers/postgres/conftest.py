from contextlib import closing

import pytest

from ...databases import sql
from .servers import Cluster, Proxy, pgbouncer, private_folder
from .support import end_sessions


@pytest.fixture(scope="package")
def cluster():
    pytest.importorskip("psycopg")
    with private_folder() as folder:
        cluster = Cluster(folder)
        cluster.start()
        yield cluster
        cluster.stop()


@pytest.fixture
def direct_url(cluster):
    """The cluster's database, emptied."""
    end_sessions(cluster.url())
    sql(cluster.url(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return cluster.url()


@pytest.fixture(params=["direct", "session", "transaction"])
def url(request, cluster, direct_url):
    """The database, reached directly and through PgBouncer in each mode."""
    if request.param == "direct":
        yield direct_url
        return
    with pgbouncer(cluster, request.param) as port:
        yield cluster.url(port)


@pytest.fixture
def proxy(cluster):
    with closing(Proxy(cluster.port)) as proxy:
        yield proxy
