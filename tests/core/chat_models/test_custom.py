"""Custom models, batches, and making a model from its string."""

import asyncio
import copy
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from datetime import date

import pytest

from toolcall import (
    AIMessage,
    AIMessageChunk,
    BaseChatModel,
    ChatAnthropic,
    ChatCohere,
    ChatMistralAI,
    ChatOpenAI,
    ToolMessage,
    init_chat_model,
)
from toolcall.testing import FakeProvider, ScriptedModel

CALLS = [{"name": "pay", "args": {"cents": cents}, "id": id} for id, cents in (("a", "7"), ("b", "lots"))]


def pay(cents: int, day: date | None = None):
    """Pay."""


def chunks():
    yield AIMessageChunk("Pay", name="clerk")
    yield AIMessageChunk("ing.", tool_calls=CALLS, additional_kwargs={"mine": 1})


class Sync(BaseChatModel):
    def __init__(self):
        self.seen = []

    def _generate(self, messages, **options):
        self.seen = [*self.seen, options]
        return AIMessage("Paying.", tool_calls=CALLS, name="clerk", additional_kwargs={"mine": 1})


class Async(BaseChatModel):
    async def _generate(self, messages, **options):
        await asyncio.sleep(0)
        return Sync()._generate(messages)


class AsyncTwin(BaseChatModel):
    _agenerate = Async._generate


class Streams(BaseChatModel):
    def _stream(self, messages, **options):
        return chunks()


class StreamsAsync(BaseChatModel):
    async def _astream(self, messages, **options):
        for chunk in chunks():
            await asyncio.sleep(0)
            yield chunk


class SumsItsStream(Streams):
    def _generate(self, messages, **options):
        return sum(self._stream(messages))


@dataclass(frozen=True, slots=True)
class Wraps(BaseChatModel):
    inner: BaseChatModel = field(default_factory=Streams)

    def _generate(self, messages, **options):
        return self.inner.invoke(messages, **options)

    def _stream(self, messages, **options):
        return self.inner.stream(messages, **options)


async def collect(stream):
    return [chunk async for chunk in stream]


def every_way(model, input="Go."):
    yield model.invoke(input)
    yield sum(model.stream(input))
    yield asyncio.run(model.ainvoke(input))
    yield sum(asyncio.run(collect(model.astream(input))))
    yield from model.batch([input, input]) + asyncio.run(model.abatch([input, input]))


@pytest.mark.parametrize("kind", [Sync, Async, AsyncTwin, Streams, StreamsAsync, SumsItsStream, Wraps])
def test_one_method_gives_a_custom_model_everything(kind):
    first, *others = every_way(kind().bind_tools([pay]))
    assert all(other == first for other in others)
    assert first.content == "Paying."
    assert first.name == "clerk"
    assert first.additional_kwargs == {"mine": 1}
    assert first.tool_calls == [{"name": "pay", "args": {"cents": 7}, "id": "a", "type": "tool_call"}]
    assert [(call["id"], call["kind"]) for call in first.invalid_tool_calls] == [("b", "schema")]


def test_binding_makes_a_new_model_that_shares_the_original_state():
    model = Sync()
    bound = model.bind_tools([pay], tool_choice="pay").bind(temperature=0)
    bound.invoke("Go.", seed=1)
    bound.bind_tools([]).invoke("Go.")
    model.invoke("Go.")
    assert [tool.name for tool in model.seen[0].pop("tools")] == ["pay"]
    assert model.seen == [{"tool_choice": "pay", "temperature": 0, "seed": 1}, {"tools": [], "temperature": 0}, {}]


class Fixed(BaseChatModel):
    def __init__(self, reply):
        self.reply = reply

    def _generate(self, messages, **options):
        return self.reply


def test_a_reused_id_is_replaced_in_the_same_way_each_time():
    reply = AIMessage([{"type": "tool_call", "id": "a"}], reasoning="Hm.", tool_calls=CALLS[:1])
    first, *others = every_way(Fixed(reply), ["Go.", reply, ToolMessage("Paid.", tool_call_id="a")])
    assert all(other == first for other in others)
    assert first.content[1]["id"] == first.tool_calls[0]["id"]
    assert first.tool_calls[0]["id"] != "a"
    assert reply.content[1]["id"] == reply.tool_calls[0]["id"] == "a"


@pytest.mark.parametrize("content", ["", [{"type": "image", "file_id": "f1"}]])
def test_a_reply_with_nothing_to_stream_still_sums_to_the_whole(content):
    assert all(reply.content == content for reply in every_way(Fixed(AIMessage(content))))


@pytest.mark.parametrize("unfinished", [sum, lambda parts: sum(parts).to_message()])
def test_a_custom_model_cannot_make_a_cut_call_runnable(unfinished):
    parts = [AIMessageChunk(tool_call_chunks=[{"name": "pay", "args": '{"to": "A', "index": 0}]), AIMessageChunk()]
    reply = Fixed(unfinished(parts)).invoke("Go.")
    assert reply.tool_calls == []
    assert len(reply.invalid_tool_calls) == 1


async def test_leaving_a_custom_stream_closes_it():
    closed = []

    class Endless(BaseChatModel):
        def _stream(self, messages, **options):
            try:
                while True:
                    yield AIMessageChunk("a")
            finally:
                closed.append(True)

    for _ in Endless().stream("Go."):
        break
    stream = Endless().astream("Go.")
    await anext(stream)
    await stream.aclose()
    assert closed == [True, True]


class Meeting(BaseChatModel):
    """Answers only once two calls are running, and notes the most that ever were."""

    def __init__(self):
        self.barrier = threading.Barrier(2, timeout=20)
        self.running = []
        self.counts = []

    def _generate(self, messages, **options):
        self.running.append(None)
        self.counts.append(len(self.running))
        self.barrier.wait()
        self.running.pop()
        return AIMessage(str(6 // int(messages[0].text)))


@pytest.mark.parametrize("name", ["batch", "abatch"])
def test_a_batch_is_concurrent_bounded_and_ordered(name):
    model = Meeting()

    def run(inputs, **options):
        result = getattr(model, name)(inputs, {"max_concurrency": 2}, **options)
        return asyncio.run(result) if name == "abatch" else result

    six, failed, three, two = run(iter("1023"), return_exceptions=True)
    assert six.text == "6"
    assert type(failed) is ZeroDivisionError
    assert three.text == "3"
    assert two.text == "2"
    assert max(model.counts) == 2
    assert run([]) == []
    with pytest.raises(ZeroDivisionError):
        run(["1", "0"])


@pytest.mark.parametrize(
    ("make", "provider", "name"),
    [
        (lambda: init_chat_model("ollama:qwen3:8b"), "ollama", "qwen3:8b"),
        (lambda: init_chat_model("gpt-4.1"), "openai", "gpt-4.1"),
        (lambda: init_chat_model("ft:gpt-4.1:org:x"), "openai", "ft:gpt-4.1:org:x"),
        (lambda: init_chat_model("claude-sonnet-4-5"), "anthropic", "claude-sonnet-4-5"),
        (lambda: init_chat_model("google_genai:g"), "gemini", "g"),
        (lambda: init_chat_model("a.b-v1:0", model_provider="bedrock_converse"), "bedrock", "a.b-v1:0"),
        (lambda: ChatOpenAI(model="m", temperature=None), "openai", "m"),
        (lambda: ChatOpenAI(model="m", use_responses_api=False), "openai-chat", "m"),
        (lambda: ChatAnthropic(model="m"), "anthropic", "m"),
        (lambda: ChatMistralAI(model="m"), "mistral", "m"),
        (lambda: ChatCohere(model="m"), "cohere", "m"),
    ],
)
def test_a_model_is_made_without_a_key(make, provider, name):
    model = copy.deepcopy(make().bind_tools([pay]))
    assert model.provider == provider
    assert model.model_name == name


def test_a_call_overrides_the_models_settings():
    with FakeProvider(["One.", "Two."]) as fake:
        model = fake.model("openai-chat", temperature=1, extra_body={"user": "u"})
        model.invoke("Go.", temperature=0)
        model.invoke("Go.")
    assert [(request.body["temperature"], request.body["user"]) for request in fake.requests] == [(0, "u"), (1, "u")]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: init_chat_model("antropic:m"), "Did you mean 'anthropic'"),
        (lambda: init_chat_model("llama3"), "provider:name"),
        (lambda: init_chat_model("openai:"), "openai:MODEL"),
        (lambda: init_chat_model(None), "is a string"),
        (lambda: init_chat_model("openai:m", temprature=0), "Unknown setting 'temprature'"),
        (lambda: init_chat_model("openai:m", max_retries=-1), "max_retries"),
        (lambda: init_chat_model("openai:m", timeout=0), "timeout"),
        (lambda: init_chat_model("openai:m", base_url="localhost:8080"), "http://"),
        (lambda: init_chat_model("openai:m", api_key=lambda: "k"), "client="),
        (lambda: init_chat_model("openai:m", extra_headers={"X-A": "a\r\nX-B: b"}), "'X-A' must be one line"),
        (lambda: ScriptedModel([]).batch("Go."), "list of inputs"),
        (lambda: ScriptedModel([]).batch(["a"], [{}, {}]), "one for each"),
        (lambda: ScriptedModel([]).batch(["a"], {"max_concurrency": 0}), "at least 1"),
        (lambda: BaseChatModel().invoke("Go."), "must define _generate"),
        (lambda: Fixed("Hi").invoke("Go."), "must return an AIMessage"),
    ],
)
def test_mistakes_say_what_to_do(attempt, words):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=words):
        attempt()


def test_no_sdk_is_imported_before_the_first_call():
    code = """
import sys, toolcall
for prefix in ("openai", "anthropic", "mistral", "cohere", "gemini", "vertex", "bedrock", "groq"):
    toolcall.init_chat_model(prefix + ":m").bind_tools([lambda a: a])
    toolcall.get_adapter(prefix).build_request("m", "Hi")
print(*sys.modules.keys() & {"openai", "anthropic", "mistralai", "cohere", "google.genai", "botocore", "httpx2"})
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
