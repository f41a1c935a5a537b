"""A huge error or a dense reply is refused before it can fill the memory."""

import gzip
import itertools

import openai
import pytest

from tests.adapters.test_transports import (  # noqa: F401
    every_provider,
    every_way,
    failure,
    http,
    model_at,
    no_certificates,
    raw_server,
)
from toolcall import ProviderError, init_chat_model, wire
from toolcall.wire.http import _BodyReader

MIB = 2**20
DENSE = b"{}," * (MIB // 3)


def endless(status, start, piece):
    head, _ = http(status, length=2**40)
    return itertools.chain([head, start], itertools.repeat(piece))


@every_provider
@every_way
async def test_only_the_start_of_an_error_is_read(provider, way):
    with raw_server() as server:
        server.answer = endless(429, b'{"message": "Slow down', b" a" * 4096)
        error = await failure(model_at(server.url, provider, max_retries=0), way)
    assert (error.kind, error.status) == ("rate_limit", 429)
    assert "Slow down" in str(error)


@every_way
async def test_also_without_an_sdk_and_with_the_users_client(way):
    with raw_server() as server, openai.OpenAI(base_url=server.url, api_key="test") as client:
        own = init_chat_model("openai:m", client=client, max_retries=0)
        for model in (own, model_at(server.url, "openai", transport="http", max_retries=0)):
            server.answer = endless(429, b"", b" a" * 4096)
            assert (await failure(model, way)).status == 429


async def test_the_users_own_calls_still_read_a_whole_error():
    with raw_server() as server, openai.OpenAI(base_url=server.url, api_key="test", max_retries=0) as client:
        server.answer = http(400, b"a" * 2 * MIB)
        await failure(init_chat_model("openai:m", client=client), "invoke")
        with pytest.raises(openai.BadRequestError) as caught:
            client.post("/responses", cast_to=object)
    assert len(caught.value.response.content) == 2 * MIB


async def test_a_compressed_error_is_limited_by_what_it_unpacks_to():
    with raw_server() as server:
        server.answer = http(400, gzip.compress(b"a" * 8 * MIB), "text/plain", "Content-Encoding: gzip")
        error = await failure(model_at(server.url, "openai"), "invoke")
    assert len(error.__cause__.response.content) == MIB


@every_provider
@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
async def test_a_dense_reply_is_refused(provider, way):
    with raw_server() as server:
        server.answer = endless(200, b'{"output": [', DENSE)
        error = await failure(model_at(server.url, provider), way)
    assert "too many JSON values" in str(error)
    assert server.count == 1


async def test_the_events_of_a_stream_are_counted_together():
    with raw_server() as server:
        server.answer = endless(200, b"", b'data: {"type": "new", "items": [%b{}]}\n\n' % DENSE[:3000])
        error = await failure(model_at(server.url, "anthropic"), "stream")
    assert "too many JSON values" in str(error)


def test_only_the_start_of_an_error_inside_a_200_is_looked_at():
    error = wire.failure({"error": {"code": "x" * MIB + " rate_limit", "message": "a " * MIB}})
    assert error.kind == "server"


@pytest.mark.parametrize("line_end", [b"\n", b"\r"])
def test_a_long_stream_of_ordinary_events_is_not_taken_for_a_dense_one(monkeypatch, line_end):
    monkeypatch.setattr("toolcall.wire.body_limits.MAX_PARSED_BYTES", 2**20)
    event = b'data: {"id":"c","model":"m","choices":[{"index":0,"delta":{"tool_calls":[{"function":{}}]}}]}\n\n'
    reader = _BodyReader(200, {}, None)
    body = event.replace(b"\n", line_end) * 20_000
    reads = [body[start : start + 130] for start in range(0, len(body), 130)]
    batches = [item for data in reads for item in reader.feed(data) if isinstance(item, list)]
    assert sum(map(len, batches)) == 20_000


@pytest.mark.parametrize("read_size", [7, 65536])
def test_small_events_and_small_reads_do_not_make_up_for_dense_events(monkeypatch, read_size):
    monkeypatch.setattr("toolcall.wire.body_limits.MAX_PARSED_BYTES", 2**20)
    body = (b'data: {"items": [%b{}]}\n\n' % DENSE[:300] + b"data: {}\n\n" * 30) * 2000
    reader = _BodyReader(200, {}, None)
    with pytest.raises(ProviderError, match="too many JSON values"):
        for start in range(0, len(body), read_size):
            list(reader.feed(body[start : start + read_size]))
