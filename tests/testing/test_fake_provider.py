"""FakeProvider over plain HTTP, and through its own `model`."""

import asyncio
import contextlib
import http.client
import json
import resource
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import openai
import pytest

from toolcall.adapters.fakes import frames, render
from toolcall.messages import AIMessage
from toolcall.testing import PROVIDERS, CutStream, FakeProvider, HttpError, Stall
from toolcall.wire.names import alias

from .support import HI, REPLY, every_wire, whole_and_streamed

END_MARKERS = (
    b"[DONE]",
    b'"finish_reason":"',
    b"response.completed",
    b"message_stop",
    b"message-end",
    b"finishReason",
    b"messageStop",
)


def small_request(wire, stream=False):
    """Return the path and body of a request that the wire accepts."""
    chat_body = {"model": "m", "messages": HI, "max_tokens": 9, "stream": stream}
    match wire:
        case "gemini":
            method = "streamGenerateContent?alt=sse" if stream else "generateContent"
            return f"/v1/models/m:{method}", {"contents": [{"parts": [{"text": "Hi"}]}]}
        case "bedrock":
            method = "converse-stream" if stream else "converse"
            return f"/model/m/{method}", {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
        case "openai-responses":
            return "/responses", {"model": "m", "input": "Hi", "stream": stream}
        case "anthropic":
            return "/v1/messages", chat_body
        case "cohere":
            return "/v2/chat", chat_body
        case "mistral":
            return "/v1/chat/completions", chat_body | {"model": "mistral-m"}
        case "openai-chat":
            return "/v1/chat/completions", chat_body


def connect(fake):
    return http.client.HTTPConnection(urlsplit(fake.url).netloc, timeout=30)


def post(fake, path, body):
    """Return the response, with its body read into `.data`."""
    if not isinstance(body, bytes):
        body = json.dumps(body)
    with contextlib.closing(connect(fake)) as connection:
        connection.request("POST", path, body, {"Connection": "close"})
        response = connection.getresponse()
        response.data = response.read()
    return response


def chat(fake, text="Hi", **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": text}], **fields}
    return json.loads(post(fake, "/chat/completions", body).data)


def message_in(reply):
    return reply["choices"][0]["message"]


@every_wire
@pytest.mark.parametrize("after", [None, 0, 2, 10_000])
def test_a_cut_stream_stops_short_of_the_end(wire, after):
    path, body = small_request(wire, stream=True)
    with FakeProvider([REPLY, CutStream(REPLY, after), CutStream(REPLY, after, drop=True)]) as fake:
        full = post(fake, path, body).data
        cut = post(fake, path, body).data
        with pytest.raises(http.client.IncompleteRead) as dropped:
            post(fake, path, body)
    assert dropped.value.partial == cut
    assert full.startswith(cut)
    assert bool(cut) == (after != 0)
    assert any(marker in full for marker in END_MARKERS)
    assert not any(marker in cut for marker in END_MARKERS)


def test_a_cut_whole_reply_is_half_of_its_json():
    with FakeProvider([CutStream(), CutStream(drop=True)]) as fake:
        with pytest.raises(json.JSONDecodeError):
            chat(fake)
        with pytest.raises(http.client.IncompleteRead):
            chat(fake)


@every_wire
def test_retry_after(wire):
    with FakeProvider([HttpError(429, retry_after=7)]) as fake:
        response = post(fake, *small_request(wire))
    assert response.status == 429
    assert response.headers["retry-after"] == "7"


@pytest.mark.parametrize(("wire", "status"), [("mistral", 422), ("cohere", 422), ("anthropic", 400)])
def test_an_unknown_field_gets_the_providers_status(wire, status):
    path, body = small_request(wire)
    with FakeProvider() as fake:
        response = post(fake, path, body | {"store": False})
    assert response.status == status
    assert b"'store'" in response.data


def test_a_stall_lasts_until_the_client_gives_up():
    with FakeProvider([Stall(), Stall("Late", seconds=0.01)]) as fake:
        client = openai.OpenAI(base_url=fake.url, api_key="test", max_retries=0)
        with client, pytest.raises(openai.APITimeoutError):
            client.responses.create(model="m", input="Hi", timeout=0.3)
        assert message_in(chat(fake))["content"] == "Late"


def test_a_stalled_stream_resumes_or_ends_with_the_server():
    path, body = small_request("anthropic", stream=True)
    events = frames("anthropic", render("anthropic", REPLY, stream=True, request=body))
    with FakeProvider([Stall(REPLY, after=3, seconds=0.01), Stall(REPLY, after=3)]) as fake:
        assert post(fake, path, body).data == b"".join(events)
        connection = connect(fake)
        connection.request("POST", path, json.dumps(body))
        response = connection.getresponse()
        assert [response.read(len(event)) for event in events[:3]] == events[:3]
    with contextlib.closing(connection), pytest.raises(http.client.IncompleteRead):
        response.read()


def test_a_connection_is_kept_alive_until_the_server_closes():
    with FakeProvider(["One", HttpError(), "Two"]) as fake:
        connection = connect(fake)
        sockets = set()
        for stream, status in [(True, 200), (False, 500), (False, 200)]:
            path, body = small_request("cohere", stream)
            connection.request("POST", path, iter([json.dumps(body).encode()]))  # An iterator is sent in chunks.
            sockets.add(connection.sock)
            response = connection.getresponse()
            assert response.status == status
            assert response.read()
    with contextlib.closing(connection):
        assert [sock.recv(1) for sock in sockets] == [b""]


async def test_a_thousand_connections_at_once():
    file_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= file_limit < 2500:
        pytest.skip("needs 2,500 file descriptors")
    everyone = threading.Barrier(1000, timeout=120)

    def echo(request):
        everyone.wait()
        return request.body["input"]

    async def ask(number):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(fake.url).port)
        body = json.dumps({"model": "m", "input": str(number)})
        writer.write(f"POST /responses HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        with contextlib.closing(writer):
            response = await reader.read()
        _headers, _, data = response.partition(b"\r\n\r\n")
        message = json.loads(data)["output"][0]
        return int(message["content"][0]["text"])

    with FakeProvider(echo) as fake:
        assert await asyncio.gather(*map(ask, range(1000))) == list(range(1000))


@pytest.mark.parametrize(
    ("path", "wire", "model", "host"),
    [
        ("/v1/chat/completions", "openai-chat", "m", ""),
        ("/v1/responses", "openai-responses", "m", ""),
        ("/groq/chat/completions", "openai-chat", "m", "groq"),
        ("/openai/v1/responses", "openai-responses", "m", "azure"),
        ("/openai/deployments/mine/chat/completions?api-version=1", "openai-chat", "mine", "azure"),
        ("/v1/messages?beta=true", "anthropic", "m", ""),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/c@1:rawPredict", "anthropic", "c@1", "vertex"),
        ("/v1beta1/publishers/google/models/g:generateContent", "gemini", "g", "vertex"),
        ("/model/arn%3Aaws%3Aprofile%2Fnova-v1%3A0/converse", "bedrock", "arn:aws:profile/nova-v1:0", ""),
    ],
)
def test_the_path_picks_the_wire(path, wire, model, host):
    _, body = small_request(wire)
    with FakeProvider(["Hello"]) as fake:
        assert post(fake, path, body).status == 200
    (request,) = fake.requests
    assert request.wire == wire
    assert request.path == path
    assert request.model == model
    assert request.host == host


def test_bad_requests_use_up_no_reply():
    with FakeProvider(["Hello"]) as fake:
        assert post(fake, "/v1/embeddings", {}).status == 404
        for body in (b"{", b"[]", b"\xff", b""):
            assert post(fake, "/v2/chat", body).status == 400
        assert message_in(chat(fake))["content"] == "Hello"


def test_a_call_goes_under_its_alias_only_if_that_is_on_offer():
    name = "github.list-issues"
    with FakeProvider(lambda request: AIMessage(tool_calls=[{"name": name}])) as fake:
        for offered, answered in [(alias(name), alias(name)), ("other", name)]:
            reply = chat(fake, tools=[{"type": "function", "function": {"name": offered}}])
            assert message_in(reply)["tool_calls"][0]["function"]["name"] == answered


def test_made_up_ids_differ_by_position_and_history_and_repeat_across_runs():
    def ids(text):
        with FakeProvider([AIMessage(tool_calls=[{"name": "f"}] * 2)]) as fake:
            return [call["id"] for call in message_in(chat(fake, text))["tool_calls"]]

    assert len({*ids("One"), *ids("Two")}) == 4
    assert ids("One") == ids("One")


@every_wire
@whole_and_streamed
def test_an_invalid_call_keeps_its_raw_text(wire, stream):
    reply = render(wire, AIMessage(invalid_tool_calls=[{"name": "f", "args": "{a: 1"}]), stream=stream)
    assert "{a: 1" in json.dumps(reply)
    assert ("MALFORMED_FUNCTION_CALL" in json.dumps(reply)) == (wire == "gemini")


def test_a_wrong_entry_is_refused_at_once():
    with pytest.raises(TypeError, match="AIMessage, a string or a fault"):
        FakeProvider([{"content": "Hello"}])


def test_a_model_needs_a_running_server():
    with pytest.raises(RuntimeError, match="not running"):
        FakeProvider().model()


def test_what_a_reply_function_raises_is_sent_and_raised_again():
    with pytest.raises(KeyError, match="nothing"), FakeProvider(lambda request: request.body["nothing"]) as fake:
        assert "KeyError" in chat(fake)["error"]["message"]


def test_no_vendor_sdk_is_needed():
    code = """
import sys
sys.modules.update(dict.fromkeys(["openai", "anthropic", "mistralai", "cohere", "google", "boto3", "botocore"]))
from urllib.request import urlopen
from toolcall.testing import FakeProvider
with FakeProvider(["Hello"]) as fake:
    body = b'{"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}'
    sys.stdout.buffer.write(urlopen(fake.url + "/model/m/converse-stream", body).read())
"""
    output = subprocess.check_output([sys.executable, "-c", code])
    assert b'"Hello"' in output


@pytest.mark.parametrize(
    ("provider", "wire", "host"),
    [
        ("openai", "openai-responses", ""),
        *[(provider, provider, "") for provider in PROVIDERS if provider != "openai"],
        ("vertex", "gemini", "vertex"),
        ("groq", "openai-chat", "groq"),
        ("anthropic:claude-opus-5-5", "anthropic", ""),
    ],
)
def test_model_reaches_the_server(provider, wire, host):
    with FakeProvider(["Hello"]) as fake:
        assert fake.model(provider).invoke("Hi").text == "Hello"
    (request,) = fake.requests
    assert request.wire == wire
    assert request.host == host


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("finish", ["stop", "length", "content_filter", "other"])
def test_a_model_reads_back_what_was_scripted(provider, finish):
    usage = REPLY.usage_metadata | {"input_token_details": {"cache_read": 20}, "output_token_details": {"reasoning": 5}}
    scripted = AIMessage(REPLY.text, reasoning=REPLY.reasoning, finish_reason=finish, usage_metadata=usage)
    with FakeProvider(lambda request: scripted) as fake:
        model = fake.model(provider)
        first, *rest = model.stream("Hi")
        replies = [model.invoke("Hi"), sum(rest, first)]
    for reply in replies:
        assert reply.text == REPLY.text
        assert reply.reasoning == REPLY.reasoning
        assert reply.finish_reason == finish
        assert reply.usage_metadata["input_tokens"] == 30
        assert reply.usage_metadata["output_tokens"] == 12
        assert reply.usage_metadata["input_token_details"]["cache_read"] == 20
