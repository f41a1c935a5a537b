"""One policy for retries, timeouts, failures and connections, on every wire, through the real SDKs."""

import asyncio
import gc
import json
import math
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate

import pytest

from toolcall import AIMessage, ProviderError, ToolMessage
from toolcall.adapters import fakes
from toolcall.testing import PROVIDERS, ContextOverflow, CutStream, FakeProvider, HttpError, Stall, StreamError
from toolcall.wire import transport

TEXT = "A reply that is long enough to come in several pieces, so that it can be cut."
REPLY = AIMessage(TEXT, tool_calls=[{"name": "pay", "args": {"cents": 1250}, "id": "call00001"}])
WHOLE = ("invoke", "ainvoke")
STREAMED = ("stream", "astream")
SSE_PROVIDERS = [name for name in PROVIDERS if name != "bedrock"]
every_provider = pytest.mark.parametrize("provider", PROVIDERS)
every_way = pytest.mark.parametrize("way", WHOLE + STREAMED)


def pay(cents: int):
    """Pay."""


async def ask(model, way, input="Go.", seen=None):
    seen = [] if seen is None else seen
    if way in WHOLE:
        return model.invoke(input) if way == "invoke" else await model.ainvoke(input)
    if way == "stream":
        seen.extend(model.stream(input))
    else:
        async for chunk in model.astream(input):
            seen.append(chunk)
    return sum(seen)


async def failure(model, way, seen=None):
    with pytest.raises(ProviderError) as caught:
        await ask(model, way, seen=seen)
    return caught.value


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path_factory):
    """Loading them is most of the cost of making a client."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path_factory.getbasetemp()))


@pytest.fixture
def pauses():
    """The waits between attempts, noted and not waited."""
    noted = []

    class Impatient(transport.Interceptor):
        async def pause(self, seconds, mode):
            noted.append(seconds)

    transport.interceptors.append(Impatient())
    yield noted
    transport.interceptors.pop()


@contextmanager
def raw_server():
    """Answers every request with `.answer`, a list of bytes, and sets `.hung_up` when a client closes its end."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while self.rfile.readline():
                    lines = dict(line.lower().split(b":", 1) for line in iter(self.rfile.readline, b"\r\n"))
                    self.rfile.read(int(lines.get(b"content-length", 0)))
                    server.count += 1
                    if not server.answer:
                        return
                    self.wfile.writelines(server.answer)
            server.hung_up.set()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        server.count = 0
        server.answer = []
        server.hung_up = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def http(status, body=b"", kind="application/json", *headers, length=None):
    head = [f"HTTP/1.1 {status} X", f"Content-Type: {kind}", f"Content-Length: {length or len(body)}", *headers]
    return ["\r\n".join([*head, "", ""]).encode(), body]


def model_at(url, provider, **settings):
    with FakeProvider() as fake:
        return fake.model(provider, base_url=url, **settings)


def wire_of(provider):
    return "openai-responses" if provider == "openai" else provider


def frames(provider, reply=TEXT):
    return fakes.frames(wire_of(provider), fakes.render(wire_of(provider), reply, stream=True))


def half_a_stream(provider):
    whole = frames(provider)
    body = b"".join(whole[: len(whole) // 2])
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {fakes.content_type(provider)}\r\nTransfer-Encoding: chunked\r\n\r\n"
    return [head.encode(), b"%x\r\n%b\r\n" % (len(body), body)]


@every_provider
@every_way
async def test_retries_and_retry_after(provider, way, pauses):
    script = [HttpError(500), HttpError(429, retry_after=7), REPLY, *[HttpError(503)] * 3, HttpError(429, "", 3600)]
    with FakeProvider(script) as fake:
        model = fake.model(provider).bind_tools([pay])
        reply = await ask(model, way)
        assert reply.text == TEXT
        assert reply.tool_calls[0]["args"] == {"cents": 1250}
        assert len(fake.requests) == 3
        spent = await failure(model, way)
        distant = await failure(model, way)
    assert spent.kind == "server"
    assert spent.status == 503
    assert spent.retryable is True
    assert distant.kind == "rate_limit"
    assert distant.retry_after == 3600
    assert len(fake.requests) == 7
    assert pauses == pytest.approx([0.5, 7, 0.5, 1], rel=0.25)
    assert pauses[1] == 7
    assert not type(spent.__cause__).__module__.startswith(("toolcall", "builtins"))


@every_provider
@every_way
async def test_refusals_are_not_retried(provider, way, pauses):
    kinds = {
        HttpError(400, "Bad \x1b[2J."): "bad_request",
        HttpError(401): "authentication",
        HttpError(403): "authentication",
        HttpError(404): "not_found",
        HttpError(429, "insufficient_quota"): "rate_limit",
        ContextOverflow(): "context_overflow",
    }
    with FakeProvider(list(kinds)) as fake:
        model = fake.model(provider)
        errors = [await failure(model, way) for _ in kinds]
    assert [(error.kind, error.retryable) for error in errors] == [(kind, False) for kind in kinds.values()]
    assert str(errors[0]) == r"Bad \x1b[2J. (HTTP 400)"
    assert pauses == []


@every_provider
@pytest.mark.parametrize("way", STREAMED)
async def test_a_stream_that_was_seen_is_never_retried(provider, way, pauses):
    faults = {
        CutStream(TEXT, after=99): "incomplete_stream",
        CutStream(TEXT, after=99, drop=True): "connection",
        StreamError(TEXT, after=99): "server",
        StreamError(TEXT, after=99, status=429): "rate_limit",
    }
    with FakeProvider(list(faults)) as fake:
        model = fake.model(provider)
        for fault, kind in faults.items():
            seen = []
            error = await failure(model, way, seen)
            assert error.kind == kind, fault
            assert sum(seen).text
            assert sum(seen).chunk_position is None
    assert len(fake.requests) == len(faults)
    assert pauses == []


@every_provider
@every_way
async def test_a_reply_that_broke_off_unseen_is_retried(provider, way, pauses):
    with FakeProvider([CutStream(after=0), CutStream(after=0, drop=True), StreamError(after=0), TEXT]) as fake:
        assert (await ask(fake.model(provider, max_retries=3), way)).text == TEXT


@every_provider
@every_way
async def test_silence_times_out(provider, way):
    with FakeProvider([Stall(after=1)]) as fake:
        error = await failure(fake.model(provider, timeout=0.05, max_retries=0, max_tokens=1000), way)
    assert error.kind == "connection"
    assert error.retryable is True


@every_provider
@every_way
async def test_answers_that_are_not_the_providers(provider, way):
    page = b"<html><h1>Gateway</h1></html>"
    answers = [
        (http(200, page, "text/html"), "server"),
        (http(200, page, "text/event-stream"), "server"),
        (http(502, page, "text/html"), "server"),
        (http(403, page, "text/html"), "authentication"),
        (http(500, b"\xff\xfe"), "server"),
        (http(500, b"null"), "server"),
        (http(400, b'{"error": "No."}'), "bad_request"),
        (http(400, b"No."), "bad_request"),
        (http(200), "server"),
        (http(204), "server"),
        (http(200, b"{}"), "server"),
        (http(200, b"[1]"), "server"),
        (http(200, b'{"error": {"message": "Overloaded."}}'), "server"),
        (http(200, b"not gzip", "application/json", "Content-Encoding: gzip"), None),
        ([b"SSH-2.0\r\n\r\n"], "connection"),
        ([], "connection"),
    ]
    with raw_server() as server:
        model = model_at(server.url, provider, max_retries=0)
        found = []
        for server.answer, kind in answers:
            error = await failure(model, way)
            found.append(kind and error.kind)
    assert found == [kind for _, kind in answers]
    assert server.count == len(answers)


@every_provider
@pytest.mark.parametrize("way", WHOLE)
async def test_nobody_listens(provider, way, pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = await failure(model_at(f"http://127.0.0.1:{closed.getsockname()[1]}", provider), way)
    assert error.kind == "connection"
    assert error.status is None
    assert len(pauses) == 2


@every_provider
@pytest.mark.parametrize("way", WHOLE)
async def test_redirects_are_not_followed(provider, way):
    with raw_server() as first, raw_server() as second:
        first.answer = http(307, b"", "text/plain", f"Location: {second.url}/v1")
        error = await failure(model_at(first.url, provider), way)
    assert error.status == 307
    assert first.count == 1
    assert second.count == 0
    assert "base_url" in str(error)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (lambda: "Retry-After-Ms: 1500", 1.5),
        (lambda: f"Retry-After: {formatdate(time.time() + 1000, usegmt=True)}", pytest.approx(1000, abs=100)),
        (lambda: "Retry-After: soon", None),
        (lambda: "Retry-After: -1", None),
    ],
)
async def test_spellings_of_retry_after(header, seconds):
    with raw_server() as server:
        server.answer = http(429, b"{}", "application/json", header())
        assert (await failure(model_at(server.url, "openai", max_retries=0), "invoke")).retry_after == seconds


@pytest.mark.parametrize("provider", SSE_PROVIDERS)
async def test_the_body_decides_how_it_is_read(provider):
    events = b"".join(frames(provider))
    whole = json.dumps(fakes.render(wire_of(provider), TEXT)).encode()
    with raw_server() as server:
        model = model_at(server.url, provider, max_retries=0)
        for server.answer in (
            http(200, events, "text/plain"),
            http(200, b"\n" * 100 + events, "text/event-stream"),
            http(200, b'new: field\n\nevent: new\ndata: {"type": "new"}\n\n' + events, "text/event-stream"),
            http(200, b"\xef\xbb\xbf" + whole),
            http(200, b"\n" * 100 + whole, "text/event-stream"),
        ):
            assert [(await ask(model, way)).text for way in ("invoke", "stream")] == [TEXT, TEXT]


@every_provider
@pytest.mark.parametrize("how", ["break", "async break", "cancel"])
async def test_leaving_a_stream_closes_its_connection(provider, how):
    with raw_server() as server:
        server.answer = half_a_stream(provider)
        model = model_at(server.url, provider, timeout=30)
        if how == "break":
            for _ in model.stream("Go."):
                break
        elif how == "async break":
            async for _ in model.astream("Go."):
                break
        else:
            seen = []
            task = asyncio.create_task(ask(model, "astream", seen=seen))
            while not seen and not task.done():
                await asyncio.sleep(0.005)
            await asyncio.sleep(0.05)  # Until it waits for the half that never comes.
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert await asyncio.to_thread(server.hung_up.wait, 10)


@every_provider
async def test_a_model_that_is_dropped_in_a_running_loop_hangs_up(provider, caplog):
    with raw_server() as server:
        server.answer = http(200, json.dumps(fakes.render(wire_of(provider), TEXT)).encode())
        await model_at(server.url, provider).ainvoke("Go.")
        await asyncio.sleep(0)
        gc.collect()
        assert await asyncio.to_thread(server.hung_up.wait, 10)
        gc.collect()  # A task that failed says so when it is collected.
    assert not [record for record in caplog.records if record.name == "asyncio"]


@every_provider
def test_one_model_serves_successive_event_loops_and_leaks_nothing(provider, recwarn, caplog):
    gc.collect()  # What earlier tests left, perhaps on the same port.
    recwarn.clear()
    kept = []

    async def leave_a_stream_open(model):
        kept.append(model.astream("Go."))
        await anext(kept[0])

    async def break_and_return(model):
        async for _ in model.astream("Go."):
            break

    with raw_server() as server:
        model = model_at(server.url, provider, max_retries=0)
        server.answer = http(200, json.dumps(fakes.render(wire_of(provider), TEXT)).encode())
        for _ in range(2):
            assert asyncio.run(model.ainvoke("Go.")).text == TEXT
            if provider == "bedrock":  # Its one sync client serves every loop.
                model.close()
            assert server.hung_up.wait(10)
            server.hung_up.clear()
        assert model.invoke("Go.").text == TEXT
        asyncio.run(model.aclose())
        assert server.hung_up.wait(10)
        server.hung_up.clear()
        server.answer = half_a_stream(provider)
        for main in (leave_a_stream_open, break_and_return):
            asyncio.run(main(model))
            assert server.hung_up.wait(10)
            server.hung_up.clear()
        server.answer = http(200, json.dumps(fakes.render(wire_of(provider), TEXT)).encode())
        assert model.invoke("Go.").text == TEXT
        del model, kept[:]
        gc.collect()
        assert server.hung_up.wait(10)
    assert [str(warning.message) for warning in recwarn if server.url.rpartition(":")[2] in str(warning.message)] == []
    assert [record.getMessage() for record in caplog.records if record.name == "asyncio"] == []


@every_provider
async def test_async_calls_do_not_block_the_loop(provider):
    loop = asyncio.get_running_loop()
    arrived = asyncio.Event()
    released = threading.Event()

    def answer(request):
        loop.call_soon_threadsafe(arrived.set)
        assert released.wait(10)
        return TEXT

    with FakeProvider(answer) as fake:
        batch = asyncio.create_task(fake.model(provider).abatch(["Go."] * 3))
        await arrived.wait()
        released.set()
        assert [reply.text for reply in await batch] == [TEXT] * 3


async def test_boto3_is_set_up_off_the_loop(monkeypatch):
    import boto3

    threads = []
    session = boto3.Session
    monkeypatch.setattr(boto3, "Session", lambda: threads.append(threading.current_thread()) or session())
    with FakeProvider([TEXT] * 2) as fake:
        await fake.model("bedrock").abatch(["Go."] * 2)
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


ODD_HISTORY = [
    "Half: \ud83d",
    AIMessage(tool_calls=[{"name": "pay", "args": {"cents": math.nan, "to": "\ud83d"}, "id": "call00001"}]),
    ToolMessage("Half: \udc00", tool_call_id="call00001"),
]


def assert_clean(body):
    text = json.dumps(body, ensure_ascii=False, allow_nan=False).encode().decode()
    assert text.count("\ufffd") == 3
    assert ":NaN" not in text


@every_provider
async def test_lone_surrogates_and_nan_do_not_spoil_a_request(provider):
    with FakeProvider([TEXT]) as fake:
        await fake.model(provider).bind_tools([pay]).ainvoke(ODD_HISTORY)
    assert_clean(fake.requests[0].body)


@every_provider
@pytest.mark.parametrize("way", ["invoke", "astream"])
async def test_the_limit_on_a_reply(provider, way, monkeypatch, pauses):
    monkeypatch.setattr("toolcall.wire.body_limits.MAX_REPLY_BYTES", 1000)
    with FakeProvider([TEXT * 20]) as fake:
        error = await failure(fake.model(provider), way)
    assert "larger than" in str(error)
    assert error.retryable is False
    assert pauses == []


async def test_an_endless_event_is_refused_before_it_ends():
    with raw_server() as server:
        server.answer = http(200, b"data: " + b"x" * (33 << 20), "text/event-stream", length=1 << 40)
        assert "32 MiB" in str(await failure(model_at(server.url, "openai", timeout=30), "stream"))
