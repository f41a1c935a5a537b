"""Keeps the suite on loopback, away from real keys, and its property tests repeatable."""

import ipaddress
import os
import sys
import uuid
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["pytester"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

DUMMY_AWS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
}
PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "MISTRAL_", "CO_", "GOOGLE_", "GEMINI_", "AZURE_", "AWS_", "OTEL_")
network = {"open": False}

# These would make langchain-core send traces. It reads them only once, so they go before any test is imported.
for variable in list(os.environ):
    if variable.startswith(("LANGCHAIN_", "LANGSMITH_")):
        del os.environ[variable]


class OffLoopback(BaseException):
    """Not an Exception, so that no SDK turns it into a retry."""


def refuse_unless_loopback(host):
    if isinstance(host, bytes):
        host = host.decode()
    if network["open"] or host in (None, "", "localhost"):
        return
    try:
        if ipaddress.ip_address(host).is_loopback:
            return
    except ValueError:
        pass
    raise OffLoopback(f"Tests may reach loopback only, not {host}")


def audit(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        refuse_unless_loopback(args[0])
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        refuse_unless_loopback(args[1][0])


sys.addaudithook(audit)


@pytest.fixture(autouse=True)
def offline(request, monkeypatch):
    if request.node.get_closest_marker("live"):
        monkeypatch.setitem(network, "open", True)
        return
    for name in list(os.environ):
        if name.startswith(PROVIDER_PREFIXES) or name.upper().endswith(("_API_KEY", "_BASE_URL", "_PROXY")):
            monkeypatch.delenv(name)
    for name, value in DUMMY_AWS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def postgres_url():
    """The test server, with a schema of this test's own."""
    url = os.environ.get("TOOLCALL_TEST_POSTGRES_URL")
    if not url:
        pytest.skip("No PostgreSQL: set TOOLCALL_TEST_POSTGRES_URL, as `. .ci/postgres` does.")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    separator = "&" if "?" in url else "?"
    options = quote(f"-csearch_path={schema}")
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
    yield f"{url}{separator}application_name={schema}&options={options}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"DROP SCHEMA {schema} CASCADE")
