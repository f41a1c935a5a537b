"""`transport="http"` sends what the SDK sends, and no transport sets itself up on the event loop."""

import asyncio
import json
import subprocess
import sys
import threading

import httpx
import httpx2
import pytest

from tests.adapters.test_transports import (  # noqa: F401
    TEXT,
    ask,
    every_provider,
    failure,
    http,
    model_at,
    no_certificates,
    raw_server,
)
from toolcall import init_chat_model
from toolcall.adapters.transports.openai import OpenAITransport
from toolcall.chat_models.provider import ProviderChatModel
from toolcall.testing import FakeProvider, recording
from toolcall.wire import Provider, get_provider
from toolcall.wire.registry import providers

KEYED = [name for name in providers() if name != "bedrock"]
SDKS = {"openai", "anthropic", "mistralai", "cohere", "google", "boto3"}
# These describe the client, or differ in form alone.
ABOUT_THE_CLIENT = ("user-agent", "accept", "content-length", "x-stainless", "x-fern", "x-goog-api-c", "x-server-time")


@pytest.fixture
def sent(monkeypatch):
    """The URL, headers and body of each sync request."""
    requests = []

    def watch(cls):
        original = cls.handle_request

        def handle_request(self, request):
            headers = {name: value for name, value in request.headers.items() if not name.startswith(ABOUT_THE_CLIENT)}
            url = request.url.copy_with(fragment=None)  # A fragment is never sent.
            requests.append((str(url), headers, json.loads(request.content)))
            return original(self, request)

        monkeypatch.setattr(cls, "handle_request", handle_request)

    watch(httpx.HTTPTransport)
    watch(httpx2.HTTPTransport)
    return requests


@pytest.mark.parametrize("provider", KEYED)
@pytest.mark.parametrize("way", ["invoke", "stream"])
@pytest.mark.parametrize("is_own_host", [False, True])
async def test_the_request_is_the_sdks(provider, way, is_own_host, sent, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: books")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ledger\nanthropic-beta: one")
    with raw_server() as server:
        server.answer = http(401)
        variable = get_provider(provider).base_url_env
        if is_own_host and variable:
            monkeypatch.setenv(variable, server.url)
        for transport in ("sdk", "http"):
            model = init_chat_model(f"{provider}:m", transport=transport, base_url=server.url, api_key="test")
            await failure(model.bind(extra_headers={"X-Trace": "7"}), way)
    by_sdk, by_http = sent
    assert by_http == by_sdk


def test_no_sdk_is_imported():
    program = f"""
import asyncio, sys
from toolcall.testing import FakeProvider
with FakeProvider(lambda request: "Hello.") as fake:
    for provider in {KEYED}:
        model = fake.model(provider, transport="http")
        assert model.invoke("Hi").text == asyncio.run(model.ainvoke("Hi")).text == "Hello."
print(*sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True, timeout=120)
    assert not SDKS & set(result.stdout.split())


def test_a_recording_replays_with_the_other_transport(tmp_path):
    path = tmp_path / "fixture.json"
    with FakeProvider([TEXT]) as fake:
        for transport in ("sdk", "http"):
            with recording(path, mode="once"):
                assert fake.model("anthropic", transport=transport, deadline=60).invoke("Hi").text == TEXT
    assert len(fake.requests) == 1


async def test_a_redirect_is_not_followed():
    with raw_server() as server:
        server.answer = http(307, b"", "text/plain", f"Location: {server.url}/other")
        model = model_at(server.url, "gemini", transport="http", client_options={"follow_redirects": True})
        assert "Redirects are not followed" in str(await failure(model, "invoke"))
    assert server.count == 1


@pytest.mark.parametrize(
    ("model", "settings", "advice"),
    [
        ("bedrock:m", {"transport": "http"}, "'bedrock' needs its SDK"),
        ("vertex:m", {"transport": "http"}, "Pass api_key="),
        ("openai:m", {"transport": "http", "client": object()}, "Leave out client="),
        ("openai:m", {"transport": "grpc"}, '"sdk" or "http"'),
    ],
)
def test_what_needs_an_sdk_is_refused(model, settings, advice):
    with pytest.raises(ValueError, match=advice):
        init_chat_model(model, **settings)


def test_a_providers_own_transport_is_never_replaced():
    class Signing(OpenAITransport):
        pass

    with pytest.raises(ValueError, match="needs its SDK"):
        ProviderChatModel(Provider("acme", get_provider("openai").adapter, Signing), "m", transport="http")


@every_provider
async def test_overlapping_first_calls_make_one_client_off_the_loop(provider, monkeypatch):
    threads = []
    with FakeProvider(lambda request: TEXT) as fake:
        model = fake.model(provider)
        connect = model._transport.connect

        def watched(blocking):
            threads.append(threading.current_thread())
            return connect(blocking)

        monkeypatch.setattr(model._transport, "connect", watched)
        calls = [asyncio.ensure_future(model.ainvoke("Hi")) for _ in range(4)]
        await asyncio.sleep(0)
        calls.pop(0).cancel()
        assert [reply.text for reply in await asyncio.gather(*calls)] == [TEXT] * 3
        await model.aclose()
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()
