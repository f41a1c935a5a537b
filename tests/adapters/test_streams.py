"""A stream sums to the whole reply however it is split, and what is cut off never runs."""

import json
from functools import reduce
from operator import add

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from tests.adapters.wires import MODELS, WIRES, adapter, call, reply_from
from toolcall import AIMessage, HumanMessage
from toolcall.adapters import fakes
from toolcall.errors import ProviderError
from toolcall.messages.chunks import last_chunk
from toolcall.testing import FakeProvider
from toolcall.wire.sse import EventSplitter

TEXT = st.text(st.sampled_from('a 1"\\{}\n\r\u2028é漢😀'), max_size=20)
VALUES = st.recursive(
    TEXT | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
CALLS = st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=3).map(
    lambda all_args: [{"name": "pay", "args": args} for args in all_args]
)
REPLIES = st.builds(AIMessage, TEXT, reasoning=TEXT, tool_calls=CALLS)
HI = [HumanMessage("Hi")]
RICH = AIMessage("Voilà 😀", reasoning="Hmm, 漢.", tool_calls=[call("", to="Zoë", amount=1250), call("", amount=None)])


def splitter_for(wire):
    if wire != "bedrock":
        return EventSplitter().feed
    from botocore.eventstream import EventStreamBuffer

    buffer = EventStreamBuffer()
    return lambda data: buffer.add_data(data) or [{m.headers[":event-type"]: json.loads(m.payload)} for m in buffer]


def chunks_of(wire, pieces):
    """The chunks that a stream of these bytes gives, as the model's `stream` makes them."""
    speaker, model = adapter(wire)
    decoder = speaker.start(speaker.prepare(model, speaker.profile, HI, {}, True), ())
    feed = splitter_for(wire)
    for piece in pieces:
        decoder.read_events(feed(piece))
        yield from decoder.reply.take()
    message = decoder.message()
    yield from (*decoder.reply.take(), last_chunk(message))


def stream_of(wire, message):
    return b"".join(fakes.frames(wire, fakes.render(wire, message, stream=True, model=adapter(wire)[1])))


@pytest.mark.parametrize("wire", WIRES)
@settings(max_examples=20)
@given(message=REPLIES, sizes=st.just([1]) | st.lists(st.integers(1, 400), min_size=1, max_size=8))
def test_any_split_sums_to_the_whole_reply(wire, message, sizes):
    speaker, model = adapter(wire)
    data = stream_of(wire, message)
    pieces = []
    while data:
        size = sizes[len(pieces) % len(sizes)]
        pieces.append(data[:size])
        data = data[size:]
    chunks = list(chunks_of(wire, pieces))
    decoder = speaker.start(speaker.prepare(model, speaker.profile, HI, {}, False), ())
    decoder.read_whole(fakes.render(wire, message, model=model))
    whole = decoder.message()
    assert reduce(add, chunks) == whole
    assert "".join(chunk.text for chunk in chunks) == whole.text == message.text
    assert "".join(chunk.reasoning for chunk in chunks) == whole.reasoning == message.reasoning
    assert [c["args"] for c in whole.tool_calls] == [c["args"] for c in message.tool_calls]


@pytest.mark.parametrize("wire", WIRES)
def test_the_sum_equals_the_whole_reply_through_the_sdk(wire):
    with FakeProvider(lambda request: RICH) as fake:
        model = fake.model(MODELS[wire])
        assert reduce(add, model.stream("Hi")) == model.invoke("Hi")


@pytest.mark.parametrize("wire", WIRES)
@settings(max_examples=20)
@given(message=REPLIES, share=st.floats(0, 1))
def test_nothing_from_a_stream_that_ends_early_is_runnable(wire, message, share):
    events = fakes.before_end(wire, fakes.render(wire, message, stream=True))
    data = b"".join(fakes.frames(wire, events, done=False))
    total = 0
    with pytest.raises(ProviderError) as caught:
        for chunk in chunks_of(wire, [data[: int(len(data) * share)]]):
            total += chunk
            assert all(preview["partial"] for preview in total.tool_calls)
    assert caught.value.kind == "incomplete_stream"


@pytest.mark.parametrize("wire", [wire for wire in WIRES if wire != "gemini"])  # It has no argument text to cut.
@pytest.mark.parametrize("stream", [False, True])
@settings(max_examples=20)
@given(args=st.dictionaries(TEXT, VALUES, max_size=3), share=st.floats(0, 1))
def test_a_call_cut_off_by_a_limit_is_never_runnable(wire, stream, args, share):
    text = json.dumps(args)
    cut = {"id": "b", "name": "pay", "args": text[: int((len(text) - 1) * share)]}
    message = AIMessage(tool_calls=[call("a", amount=5)], invalid_tool_calls=[cut], finish_reason="length")
    got = reply_from(wire, message, stream=stream)
    assert [c["args"] for c in got.tool_calls] == [{"amount": 5}]
    assert [c["kind"] for c in got.invalid_tool_calls] == ["cut_off"]
    assert got.finish_reason == "length"


@pytest.mark.parametrize("wire", ["anthropic", "gemini", "bedrock"])
def test_an_object_that_the_server_closed_at_the_limit_is_not_runnable(wire):
    got = reply_from(wire, AIMessage(tool_calls=[call("a", amount=12)], finish_reason="length"))
    assert got.tool_calls == []
    assert got.invalid_tool_calls[0]["kind"] == "cut_off"


def typed_client(wire, url):
    """A function that gives the SDK's own reply, or its own events."""
    model = adapter(wire)[1]
    messages = [{"role": "user", "content": "Hi"}]
    if wire.startswith("openai"):
        import openai

        client = openai.OpenAI(base_url=url, api_key="test")
        if wire == "openai-chat":
            return lambda stream: client.chat.completions.create(model=model, messages=messages, stream=stream)
        return lambda stream: client.responses.create(model=model, input="Hi", stream=stream)
    if wire == "anthropic":
        import anthropic

        create = anthropic.Anthropic(base_url=url, api_key="test").messages.create
        return lambda stream: create(model=model, messages=messages, max_tokens=99, stream=stream)
    if wire == "mistral":
        from mistralai.client import Mistral

        sdk = Mistral(server_url=url, api_key="test")
        return lambda stream: (sdk.chat.stream if stream else sdk.chat.complete)(model=model, messages=messages)
    if wire == "cohere":
        import cohere

        sdk = cohere.ClientV2(base_url=url, api_key="test")
        return lambda stream: (sdk.chat_stream if stream else sdk.chat)(model=model, messages=messages)
    if wire == "gemini":
        from google import genai

        sdk = genai.Client(api_key="test", http_options={"base_url": url})
        names = {False: "generate_content", True: "generate_content_stream"}
        return lambda stream: getattr(sdk.models, names[stream])(model=model, contents="Hi")
    import boto3

    sdk = boto3.Session().client("bedrock-runtime", endpoint_url=url)
    request = {"modelId": model, "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    return lambda stream: sdk.converse_stream(**request)["stream"] if stream else sdk.converse(**request)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:cohere")
@pytest.mark.parametrize("wire", WIRES)
def test_adapters_read_the_sdks_own_objects(wire):
    speaker, model = adapter(wire)
    with FakeProvider(lambda request: RICH) as fake:
        ask = typed_client(wire, fake.url)
        for got in (speaker.parse(ask(False)), speaker.parse_stream(ask(True))):
            assert got.text == RICH.text
            assert got.reasoning == RICH.reasoning
            assert got.finish_reason == "tool_calls"
            assert [c["args"] for c in got.tool_calls] == [c["args"] for c in RICH.tool_calls]
            assert fakes.violations(wire, speaker.build_request(model, ["Hi", got]), model) == []


def test_gemini_objects_dumped_by_their_user():
    from google.genai.types import GenerateContentResponse

    typed = TypeAdapter(GenerateContentResponse).validate_python(fakes.render("gemini", RICH))
    gemini = adapter("gemini")[0]
    got = gemini.parse(typed.model_dump(by_alias=True))
    assert got.text == RICH.text
    assert len(got.tool_calls) == 2
    with pytest.raises(ProviderError, match="by_alias"):
        gemini.parse(typed.model_dump())
