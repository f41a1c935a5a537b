"""FakeProvider as each vendor's own SDK sees it, on the SDK's typed path."""

import asyncio
import contextlib
import http.client
import json
import resource
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import anthropic
import boto3
import botocore.config
import botocore.exceptions
import cohere
import cohere.core
import openai
import pytest
from google import genai
from mistralai.client import Mistral
from mistralai.client.errors import MistralError

from toolcall.adapters.fakes import WIRES, frames, render
from toolcall.messages import AIMessage
from toolcall.testing import PROVIDERS, ContextOverflow, CutStream, FakeProvider, HttpError, Stall, StreamError
from toolcall.wire.names import alias

HI = [{"role": "user", "content": "Hi"}]
ARGS = {"city": "Zürich \u2028 🌦", "days": [1, 2, 3]}
REPLY = AIMessage(
    "Let me look that up for you.",
    reasoning="The user wants the weather.",
    tool_calls=[{"name": "weather", "args": ARGS}, {"name": "now", "id": "abcdefghi"}],
    usage_metadata={"input_tokens": 30, "output_tokens": 12, "total_tokens": 42},
)
every_wire = pytest.mark.parametrize("wire", WIRES)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])

# Each reader gives reasoning, text, calls as (id, name, arguments), the finish reason, and input and output tokens.


def chat_calls(calls):
    return [(call.id, call.function.name, json.loads(call.function.arguments)) for call in calls or ()]


def read_chat(url, stream, messages=HI):
    with openai.OpenAI(base_url=url, api_key="test", max_retries=0) as client:
        if stream:
            options = {"include_usage": True}
            with client.chat.completions.stream(model="m", messages=messages, stream_options=options) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(model="m", messages=messages)
            type(reply).model_validate(reply.to_dict())
    message, usage = reply.choices[0].message, (reply.usage.prompt_tokens, reply.usage.completion_tokens)
    return (
        message.reasoning_content,
        message.content,
        chat_calls(message.tool_calls),
        reply.choices[0].finish_reason,
        usage,
    )


def read_responses(url, stream, messages=HI):
    with openai.OpenAI(base_url=url, api_key="test", max_retries=0) as client:
        if stream:
            with client.responses.stream(model="m", input=messages) as events:
                deltas = [event.delta for event in events if event.type.endswith(".delta")]
                reply = events.get_final_response()
            assert "".join(deltas).startswith(reply.output[0].summary[0].text + reply.output_text + '{"city"')
        else:
            reply = client.responses.create(model="m", input=messages)
            type(reply).model_validate(reply.to_dict())
    calls = [(item.call_id, item.name, json.loads(item.arguments)) for item in reply.output[2:]]
    usage = reply.usage.input_tokens, reply.usage.output_tokens
    return reply.output[0].summary[0].text, reply.output_text, calls, reply.status, usage


def read_anthropic(url, stream, messages=HI):
    with anthropic.Anthropic(base_url=url, api_key="test", max_retries=0) as client:
        if stream:
            with client.messages.stream(model="m", messages=messages, max_tokens=99) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(model="m", messages=messages, max_tokens=99)
            type(reply).model_validate(reply.to_dict())
    thinking, text, *calls = reply.content
    assert thinking.signature
    usage = reply.usage.input_tokens, reply.usage.output_tokens
    return thinking.thinking, text.text, [(c.id, c.name, c.input) for c in calls], reply.stop_reason, usage


def read_mistral(url, stream, messages=HI):
    with Mistral(server_url=url, api_key="test") as client:
        if stream:
            replies = [event.data for event in client.chat.stream(model="m", messages=messages)]
        else:
            replies = [client.chat.complete(model="m", messages=messages)]
    reasoning, text, calls = "", "", {}
    for message in (reply.choices[0].delta if stream else reply.choices[0].message for reply in replies):
        for part in message.content if isinstance(message.content, list) else [message.content or ""]:
            reasoning += "".join(thought.text for thought in getattr(part, "thinking", ()))
            text += part if isinstance(part, str) else getattr(part, "text", "")
        for call in message.tool_calls or ():
            if calls.setdefault(call.index, call) is not call:
                calls[call.index].function.arguments += call.function.arguments
    usage = replies[-1].usage.prompt_tokens, replies[-1].usage.completion_tokens
    return reasoning, text, chat_calls(calls.values()), replies[-1].choices[0].finish_reason, usage


def read_cohere(url, stream, messages=HI):
    with cohere.ClientV2(base_url=url, api_key="test") as client:
        asked = {"model": "m", "messages": messages, "request_options": {"max_retries": 0}}
        if stream:
            events = list(client.chat_stream(**asked))
            end, calls = events[-1].delta, []
            parts = [event.delta.message.content for event in events if event.type == "content-delta"]
            for event in events:
                if event.type == "tool-call-start":
                    calls.append(event.delta.message.tool_calls.dict())
                elif event.type == "tool-call-delta":
                    calls[event.index]["function"]["arguments"] += event.delta.message.tool_calls.function.arguments
            calls = [cohere.ToolCallV2(**call) for call in calls]
        else:
            end = client.chat(**asked)
            parts, calls = end.message.content, end.message.tool_calls
    if getattr(end, "error", None):  # The SDK does not raise.
        raise RuntimeError(end.error)
    said = ("".join(getattr(part, kind, None) or "" for part in parts) for kind in ("thinking", "text"))
    return *said, chat_calls(calls), end.finish_reason, (end.usage.tokens.input_tokens, end.usage.tokens.output_tokens)


def read_gemini(url, stream, messages=HI):
    contents = [{"role": message["role"], "parts": [{"text": message["content"]}]} for message in messages]
    with genai.Client(api_key="test", http_options={"base_url": url}) as client:
        if stream:
            replies = list(client.models.generate_content_stream(model="m", contents=contents))
        else:
            replies = [client.models.generate_content(model="m", contents=contents)]
    parts = [part for reply in replies for part in reply.candidates[0].content.parts]
    said = ("".join(part.text or "" for part in parts if bool(part.thought) == thought) for thought in (True, False))
    calls = [(call.id, call.name, call.args) for reply in replies for call in reply.function_calls or ()]
    usage = replies[-1].usage_metadata.prompt_token_count, replies[-1].usage_metadata.candidates_token_count
    return *said, calls, replies[-1].candidates[0].finish_reason, usage


def read_bedrock(url, stream, messages=HI):
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
    config = botocore.config.Config(retries={"total_max_attempts": 1})
    messages = [{"role": message["role"], "content": [{"text": message["content"]}]} for message in messages]
    with contextlib.closing(boto3.client("bedrock-runtime", endpoint_url=url, config=config, **keys)) as client:
        if not stream:
            end = client.converse(modelId="m", messages=messages)
            thought, text, *blocks = end["output"]["message"]["content"]
            reasoning, text = thought["reasoningContent"]["reasoningText"]["text"], text["text"]
            calls = [block["toolUse"] for block in blocks]
        else:
            events = list(client.converse_stream(modelId="m", messages=messages)["stream"])
            end, reasoning, text, calls = events[-2]["messageStop"] | events[-1]["metadata"], "", "", []
            for event in events:
                match event:
                    case {"contentBlockDelta": {"delta": {"reasoningContent": {"text": piece}}}}:
                        reasoning += piece
                    case {"contentBlockDelta": {"delta": {"text": piece}}}:
                        text += piece
                    case {"contentBlockStart": {"start": {"toolUse": call}}}:
                        calls.append(call | {"input": ""})
                    case {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}:
                        calls[-1]["input"] += piece
            calls = [call | {"input": json.loads(call["input"])} for call in calls]
    usage = end["usage"]["inputTokens"], end["usage"]["outputTokens"]
    return reasoning, text, [(c["toolUseId"], c["name"], c["input"]) for c in calls], end["stopReason"], usage


# The reader, the SDK's error class, the finish reason with calls, and the words for an overlong prompt.
SDKS = {
    "openai-chat": (read_chat, openai.APIStatusError, "tool_calls", "exceeds the context window"),
    "openai-responses": (read_responses, openai.APIStatusError, "completed", "exceeds the context window"),
    "anthropic": (read_anthropic, anthropic.APIStatusError, "tool_use", "prompt is too long"),
    "mistral": (read_mistral, MistralError, "tool_calls", "3051"),
    "cohere": (read_cohere, cohere.core.ApiError, "TOOL_CALL", "too many tokens"),
    "gemini": (read_gemini, genai.errors.APIError, "STOP", "input token count"),
    "bedrock": (read_bedrock, botocore.exceptions.ClientError, "tool_use", "ValidationException.*Input is too long"),
}


def status_of(error):
    if isinstance(error, botocore.exceptions.ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"]
    return getattr(error, "status_code", None) or error.code


def target(wire, stream):
    """The path and body of a small request."""
    if wire == "gemini":
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1/models/m:{method}", {"contents": [{"parts": [{"text": "Hi"}]}]}
    if wire == "bedrock":
        return f"/model/m/converse{'-stream' * stream}", {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    if wire == "openai-responses":
        return "/responses", {"model": "m", "input": "Hi", "stream": stream}
    path = {"anthropic": "/v1/messages", "cohere": "/v2/chat"}.get(wire, "/v1/chat/completions")
    return path, {"model": "mistral-m" if wire == "mistral" else "m", "messages": HI, "max_tokens": 9, "stream": stream}


def connect(fake):
    return http.client.HTTPConnection(urlsplit(fake.url).netloc, timeout=30)


def post(fake, path, body):
    connection = connect(fake)
    connection.request("POST", path, body if isinstance(body, bytes) else json.dumps(body), {"Connection": "close"})
    with contextlib.closing(connection):
        response = connection.getresponse()
        return response, response.read()


def chat(fake, text="Hi", **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": text}], **fields}
    return json.loads(post(fake, "/chat/completions", body)[1])


@every_wire
def test_the_sdk_reads_the_same_reply_whole_and_streamed(wire):
    read, _, finish, _ = SDKS[wire]
    with FakeProvider([REPLY, REPLY]) as fake:
        whole, streamed = read(fake.url, False), read(fake.url, True)
    made_up = whole[2][0][0]
    calls = [(made_up, "weather", ARGS), ("abcdefghi", "now", {})]
    assert whole == streamed == (REPLY.reasoning, REPLY.text, calls, finish, (30, 12))
    assert len(made_up) >= 8
    assert [(r.wire, r.model, r.stream) for r in fake.requests] == [(wire, "m", False), (wire, "m", True)]


@every_wire
@whole_and_streamed
def test_the_sdk_raises_for_errors_and_refusals(wire, stream):
    read, error, _, overflow = SDKS[wire]
    script = [HttpError(429, "Slow down"), HttpError(), HttpError(401, "Bad key"), ContextOverflow()]
    with FakeProvider(script) as fake:
        with pytest.raises(error, match="must be one of|last message") as refused:
            read(fake.url, stream, [*HI, {"role": "system" if wire == "mistral" else "robot", "content": "Hi"}])
        assert status_of(refused.value) == 400
        expected = [(429, "Slow down"), (500, "Internal Server"), (401, "Bad key"), (400, overflow), (400, "run out")]
        for status, words in expected:
            with pytest.raises(error, match=words) as raised:
                read(fake.url, stream)
            assert status_of(raised.value) == status
            if wire.startswith("openai"):
                assert (raised.value.code == "context_length_exceeded") == (words == overflow)
    assert [bool(request.violations) for request in fake.requests] == [True] + [False] * 5


@every_wire
@whole_and_streamed
def test_the_sdk_meets_an_error_inside_a_stream(wire, stream):
    with FakeProvider([StreamError(REPLY, message="It broke")]) as fake, pytest.raises(Exception) as raised:
        SDKS[wire][0](fake.url, stream)
    assert "It broke" in f"{raised.value} {getattr(raised.value, 'body', '')}"


@every_wire
@pytest.mark.parametrize("after", [None, 0, 2, 10_000])
def test_a_cut_stream_stops_short_of_the_end(wire, after):
    with FakeProvider([REPLY, CutStream(REPLY, after), CutStream(REPLY, after, drop=True)]) as fake:
        full, cut = (post(fake, *target(wire, True))[1] for _ in range(2))
        with pytest.raises(http.client.IncompleteRead) as dropped:
            post(fake, *target(wire, True))
    assert dropped.value.partial == cut
    assert full.startswith(cut)
    assert bool(cut) == (after != 0)
    marks = b'[DONE] "finish_reason":" response.completed message_stop message-end finishReason messageStop'.split()
    assert any(mark in full for mark in marks)
    assert not any(mark in cut for mark in marks)


def test_a_cut_whole_reply_is_half_of_its_json():
    with FakeProvider([CutStream(), CutStream(drop=True)]) as fake:
        with pytest.raises(json.JSONDecodeError):
            chat(fake)
        with pytest.raises(http.client.IncompleteRead):
            chat(fake)


@every_wire
def test_retry_after(wire):
    with FakeProvider([HttpError(429, retry_after=7)]) as fake:
        response, _ = post(fake, *target(wire, False))
    assert (response.status, response.headers["retry-after"]) == (429, "7")


@pytest.mark.parametrize(("wire", "status"), [("mistral", 422), ("cohere", 422), ("anthropic", 400)])
def test_an_unknown_field_gets_the_providers_status(wire, status):
    path, body = target(wire, False)
    with FakeProvider() as fake:
        response, data = post(fake, path, body | {"store": False})
    assert response.status == status
    assert b"'store'" in data


def test_a_stall_lasts_until_the_client_gives_up():
    with FakeProvider([Stall(), Stall("Late", seconds=0.01)]) as fake:
        client = openai.OpenAI(base_url=fake.url, api_key="test", max_retries=0)
        with client, pytest.raises(openai.APITimeoutError):
            client.responses.create(model="m", input="Hi", timeout=0.3)
        assert chat(fake)["choices"][0]["message"]["content"] == "Late"


def test_a_stalled_stream_resumes_or_ends_with_the_server():
    path, body = target("anthropic", True)
    events = frames("anthropic", render("anthropic", REPLY, stream=True, request=body))
    with FakeProvider([Stall(REPLY, after=3, seconds=0.01), Stall(REPLY, after=3)]) as fake:
        assert post(fake, path, body)[1] == b"".join(events)
        connection = connect(fake)
        connection.request("POST", path, json.dumps(body))
        response = connection.getresponse()
        assert [response.read(len(event)) for event in events[:3]] == events[:3]
    with contextlib.closing(connection), pytest.raises(http.client.IncompleteRead):
        response.read()


def test_a_connection_is_kept_alive_until_the_server_closes():
    with FakeProvider(["One", HttpError(), "Two"]) as fake:
        connection, sockets = connect(fake), set()
        for stream, status in [(True, 200), (False, 500), (False, 200)]:
            path, body = target("cohere", stream)
            connection.request("POST", path, iter([json.dumps(body).encode()]))  # An iterator is sent in chunks.
            sockets.add(connection.sock)
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (status, True)
    with contextlib.closing(connection):
        assert [sock.recv(1) for sock in sockets] == [b""]


async def test_a_thousand_connections_at_once():
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2500:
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
            return int(json.loads((await reader.read()).partition(b"\r\n\r\n")[2])["output"][0]["content"][0]["text"])

    with FakeProvider(echo) as fake:
        assert await asyncio.gather(*map(ask, range(1000))) == list(range(1000))


@pytest.mark.parametrize(
    ("path", "wire", "expected"),
    [
        ("/v1/chat/completions", "openai-chat", ("m", "")),
        ("/v1/responses", "openai-responses", ("m", "")),
        ("/groq/chat/completions", "openai-chat", ("m", "groq")),
        ("/openai/v1/responses", "openai-responses", ("m", "azure")),
        ("/openai/deployments/mine/chat/completions?api-version=1", "openai-chat", ("mine", "azure")),
        ("/v1/messages?beta=true", "anthropic", ("m", "")),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/c@1:rawPredict", "anthropic", ("c@1", "vertex")),
        ("/v1beta1/publishers/google/models/g:generateContent", "gemini", ("g", "vertex")),
        ("/model/arn%3Aaws%3Aprofile%2Fnova-v1%3A0/converse", "bedrock", ("arn:aws:profile/nova-v1:0", "")),
    ],
)
def test_the_path_picks_the_wire(path, wire, expected):
    with FakeProvider(["Hello"]) as fake:
        assert post(fake, path, target(wire, False)[1])[0].status == 200
    assert [(r.wire, r.path, (r.model, r.host)) for r in fake.requests] == [(wire, path, expected)]


def test_bad_requests_use_up_no_reply():
    with FakeProvider(["Hello"]) as fake:
        assert post(fake, "/v1/embeddings", {})[0].status == 404
        assert [post(fake, "/v2/chat", body)[0].status for body in (b"{", b"[]", b"\xff", b"")] == [400] * 4
        assert chat(fake)["choices"][0]["message"]["content"] == "Hello"


def test_a_call_goes_under_its_alias_only_if_that_is_on_offer():
    name = "github.list-issues"
    with FakeProvider(lambda request: AIMessage(tool_calls=[{"name": name}])) as fake:
        for offered, answered in [(alias(name), alias(name)), ("other", name)]:
            reply = chat(fake, tools=[{"type": "function", "function": {"name": offered}}])
            assert reply["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == answered


def test_made_up_ids_differ_by_position_and_history_and_repeat_across_runs():
    def ids(text):
        with FakeProvider([AIMessage(tool_calls=[{"name": "f"}] * 2)]) as fake:
            return [call["id"] for call in chat(fake, text)["choices"][0]["message"]["tool_calls"]]

    assert len({*ids("One"), *ids("Two")}) == 4
    assert ids("One") == ids("One")


@every_wire
@whole_and_streamed
def test_an_invalid_call_keeps_its_raw_text(wire, stream):
    reply = render(wire, AIMessage(invalid_tool_calls=[{"name": "f", "args": "{a: 1"}]), stream=stream)
    assert "{a: 1" in json.dumps(reply)
    assert ("MALFORMED_FUNCTION_CALL" in json.dumps(reply)) == (wire == "gemini")


def test_mistakes_in_a_script_are_reported():
    with pytest.raises(TypeError, match="AIMessage, a string or a fault"):
        FakeProvider([{"content": "Hello"}])
    with pytest.raises(RuntimeError, match="not running"):
        FakeProvider().model()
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
    assert b'"Hello"' in subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


@pytest.mark.parametrize("provider", [*PROVIDERS, "vertex", "groq", "anthropic:claude-opus-5-5"])
def test_model_reaches_the_server(provider):
    with FakeProvider(["Hello"]) as fake:
        assert fake.model(provider).invoke("Hi").text == "Hello"
    prefix = provider.partition(":")[0]
    wire = {"openai": "openai-responses", "vertex": "gemini", "groq": "openai-chat"}.get(prefix, prefix)
    assert [(r.wire, r.host) for r in fake.requests] == [(wire, prefix if prefix in ("vertex", "groq") else "")]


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
        assert (reply.text, reply.reasoning, reply.finish_reason) == (REPLY.text, REPLY.reasoning, finish)
        counts = reply.usage_metadata
        assert (counts["input_tokens"], counts["output_tokens"]) == (30, 12)
        assert counts["input_token_details"]["cache_read"] == 20
