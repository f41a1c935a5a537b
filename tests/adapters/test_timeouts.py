"""How long each transport waits, and what is sent again."""

import json

import httpx
import httpx2
import pytest
import urllib3

from tests.adapters.test_transports import (  # noqa: F401
    TEXT,
    WHOLE,
    ask,
    every_provider,
    failure,
    http,
    model_at,
    no_certificates,
    pauses,
    raw_server,
)
from toolcall.testing import FakeProvider, HttpError, Stall, recording

pytestmark = pytest.mark.usefixtures("pauses")


@pytest.fixture
def limits(monkeypatch):
    """The (connect, read) timeouts that each request reaches its HTTP library with."""
    seen = []

    def watch(cls, name, read):
        original = getattr(cls, name)

        def method(self, *args, **fields):
            seen.append(read(self, *args, **fields))
            return original(self, *args, **fields)

        monkeypatch.setattr(cls, name, method)

    def of_httpx(transport, request):
        return request.extensions["timeout"]["connect"], request.extensions["timeout"]["read"]

    def of_urllib3(pool, *args, timeout=None, **fields):
        timeout = timeout or pool.timeout
        return timeout.connect_timeout, timeout.read_timeout

    for library in (httpx, httpx2):
        watch(library.HTTPTransport, "handle_request", of_httpx)
        watch(library.AsyncHTTPTransport, "handle_async_request", of_httpx)
    watch(urllib3.HTTPConnectionPool, "urlopen", of_urllib3)
    return seen


@every_provider
@pytest.mark.parametrize(
    ("way", "settings", "expected"),
    [
        ("invoke", {"max_tokens": 1000}, (5, 600)),
        ("invoke", {"max_tokens": 64_000}, (5, 1800)),
        ("ainvoke", {"max_tokens": 64_000}, (5, 1800)),
        ("stream", {"max_tokens": 64_000}, (5, 600)),
        ("invoke", {"max_tokens": 64_000, "timeout": 600}, (5, 600)),
        ("invoke", {"timeout": 4}, (4, 4)),
    ],
)
async def test_timeouts(provider, way, settings, expected, limits):
    with FakeProvider([TEXT]) as fake:
        await ask(fake.model(provider, **settings), way)
    assert limits == [pytest.approx(expected)]


def test_a_reply_with_no_limit_may_take_an_hour(limits):
    with FakeProvider([TEXT]) as fake:
        fake.model("openai").invoke("Go.")
    assert limits == [pytest.approx((5, 3600))]


@pytest.mark.parametrize(
    ("provider", "library", "options"),
    [
        ("openai", httpx2, lambda client: {"http_client": client}),
        ("anthropic", httpx2, lambda client: {"http_client": client}),
        ("mistral", httpx2, lambda client: {"client": client}),
        ("cohere", httpx, lambda client: {"httpx_client": client}),
        ("gemini", httpx2, lambda client: {"http_options": {"httpx_client": client}}),
    ],
)
def test_a_users_client_keeps_its_connect_timeout(provider, library, options, limits):
    with FakeProvider([TEXT]) as fake, library.Client(timeout=library.Timeout(9, connect=40)) as client:
        fake.model(provider, client_options=options(client), timeout=100).invoke("Go.")
    assert limits == [(40, 100)]


@every_provider
@pytest.mark.parametrize("way", WHOLE)
async def test_a_long_reply_that_timed_out_is_not_asked_for_again(provider, way, limits):
    with FakeProvider(lambda request: Stall(after=0)) as fake:
        error = await failure(fake.model(provider, timeout=0.2, max_tokens=32_000), way)
    assert len(limits) == 1
    assert error.retryable is False
    assert "Stream it" in str(error)


@pytest.mark.parametrize(("way", "max_tokens"), [("invoke", 1000), ("stream", 32_000)])
async def test_silence_that_length_does_not_explain_is_retried(way, max_tokens, limits):
    with FakeProvider(lambda request: Stall(after=0)) as fake:
        await failure(fake.model("anthropic", timeout=0.05, max_tokens=max_tokens), way)
    assert len(limits) == 3


@every_provider
@pytest.mark.parametrize(("way", "attempts"), [("invoke", 1), ("stream", 3)])
async def test_a_connection_dropped_after_a_long_wait(provider, way, attempts, monkeypatch):
    monkeypatch.setattr("toolcall.wire.timeouts.LONG_WAIT", 0)
    with raw_server() as server:
        await failure(model_at(server.url, provider), way)
    assert server.count == attempts


@every_provider
@pytest.mark.parametrize(
    ("status", "way", "long_wait", "attempts"),
    [
        (504, "invoke", 0, 1),
        (524, "ainvoke", 0, 1),
        (504, "invoke", 300, 3),
        (504, "stream", 0, 3),
        (503, "invoke", 0, 3),
    ],
)
async def test_a_gateway_that_gives_up(provider, status, way, long_wait, attempts, monkeypatch):
    monkeypatch.setattr("toolcall.wire.timeouts.LONG_WAIT", long_wait)
    with raw_server() as server:
        server.answer = http(status, b"<html>Timed out</html>", "text/html")
        error = await failure(model_at(server.url, provider), way)
    assert server.count == attempts
    assert error.status == status


async def test_a_gateway_that_gave_up_is_not_asked_again_in_a_replay(tmp_path, monkeypatch):
    monkeypatch.setattr("toolcall.wire.timeouts.LONG_WAIT", 0)
    with FakeProvider([HttpError(504, "Timed out")]) as fake, recording(tmp_path / "slow.json", "record"):
        model = fake.model("anthropic")
        recorded = await failure(model, "invoke")
    with recording(tmp_path / "slow.json", "replay"):
        replayed = await failure(model, "invoke")
    assert str(replayed) == str(recorded)
    assert replayed.status == 504
    assert not replayed.retryable


@every_provider
@pytest.mark.parametrize(
    ("status", "header", "attempts"), [(500, "false", 1), (429, "false", 1), (200, "false", 1), (400, "true", 3)]
)
async def test_the_provider_says_whether_to_retry(provider, status, header, attempts):
    body = json.dumps({"error": {"message": "No."}}).encode()
    with raw_server() as server:
        server.answer = http(status, body, "application/json", f"X-Should-Retry: {header}")
        await failure(model_at(server.url, provider), "invoke")
    assert server.count == attempts
