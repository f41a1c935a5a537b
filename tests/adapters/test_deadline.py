"""`deadline` ends a whole call, whatever the host does to keep it going."""

import asyncio
import itertools
import struct
import threading
import time
import zlib

import pytest

from tests.adapters.test_transports import (  # noqa: F401
    TEXT,
    ask,
    every_provider,
    every_way,
    failure,
    http,
    model_at,
    no_certificates,
    pauses,
    raw_server,
)
from toolcall import init_chat_model
from toolcall.testing import FakeProvider, HttpError, Stall

BRIEF = 0.15
AMPLE = 60


def dripping(head, piece):
    """An answer that never ends, and is never silent for long."""
    yield head
    for data in itertools.repeat(piece):
        time.sleep(0.01)
        yield data


def keeping_alive(provider):
    if provider != "bedrock":
        head, _ = http(200, b"", "text/event-stream", length=10**6)
        return dripping(head, b": keep-alive\n\n")
    head, _ = http(200, b"", "application/vnd.amazon.eventstream", length=10**6)
    lengths_of_a_long_frame = struct.pack(">II", 65536, 0)
    checksum = struct.pack(">I", zlib.crc32(lengths_of_a_long_frame))
    return dripping(head + lengths_of_a_long_frame + checksum, b" ")


async def warmed(server, provider, way, **settings):
    """Return a model whose client is made, so that the deadline is spent on the host and not on an import."""
    model = model_at(server.url, provider, deadline=AMPLE, **settings)
    server.answer = http(401)
    await failure(model, way)
    model.deadline = BRIEF
    server.count = 0
    return model


def assert_missed(error):
    assert (error.kind, error.retryable) == ("connection", False)
    assert "deadline of 0.15 s" in str(error)


@every_provider
@every_way
async def test_keep_alives_do_not_extend_it(provider, way):
    with raw_server() as server:
        model = await warmed(server, provider, way)
        server.answer = keeping_alive(provider)
        server.hung_up.clear()
        assert_missed(await failure(model, way))
        assert await asyncio.to_thread(server.hung_up.wait, 10)
        assert server.count == 1


@every_way
@pytest.mark.parametrize("transport", ["sdk", "http"])
@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\nX-Slow: ", http(500, length=10**6)[0]], ids=["head", "error"])
async def test_a_slow_head_or_error_does_not_extend_it(way, transport, head):
    with raw_server() as server:
        model = await warmed(server, "openai", way, transport=transport)
        server.answer = itertools.islice(dripping(head, b"x"), 100)
        error = await failure(model, way)
        assert "deadline" in str(error) or error.status == 500
        assert server.count == 1


@every_way
async def test_silence_does_not_extend_it(way):
    with FakeProvider([Stall()]) as fake:
        assert_missed(await failure(fake.model("openai", deadline=BRIEF, timeout=None), way))


@every_provider
@every_way
async def test_a_call_in_time_is_retried_and_answered(provider, way, pauses):  # noqa: F811
    with FakeProvider([HttpError(500), TEXT]) as fake:
        assert (await ask(fake.model(provider, deadline=AMPLE), way)).text == TEXT


@every_way
async def test_a_retry_that_would_come_too_late_is_not_waited_for(way, pauses):  # noqa: F811
    with raw_server() as server:
        server.answer = http(429, b"{}", "application/json", "Retry-After: 50")
        error = await failure(model_at(server.url, "openai", deadline=40), way)
    assert (error.kind, server.count, pauses) == ("rate_limit", 1, [])


def test_nothing_is_sent_after_the_caller_has_gone(monkeypatch):
    caller_has_gone = threading.Event()
    with raw_server() as server:
        model = model_at(server.url, "openai", deadline=BRIEF)
        connect = model._transport.connect
        monkeypatch.setattr(model._transport, "connect", lambda sync: caller_has_gone.wait(10) and connect(sync))
        before = set(threading.enumerate())
        assert_missed(asyncio.run(failure(model, "invoke")))
        readers = set(threading.enumerate()) - before
        caller_has_gone.set()
        for reader in readers:
            reader.join(10)
        assert readers and server.count == 0


@pytest.mark.parametrize("deadline", [0, -1, "5", float("nan")])
def test_a_bad_deadline_is_refused(deadline):
    with pytest.raises(ValueError, match="deadline must be a positive number"):
        init_chat_model("openai:m", deadline=deadline)
