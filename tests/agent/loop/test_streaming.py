"""The stream modes, void chunks, and leaving early."""

import asyncio
import functools
import operator
import threading

import pytest

from toolcall import AIMessage, AIMessageChunk, ProviderError, tool
from toolcall.agent import StructuredOutputValidationError, ToolRuntime, create_agent, get_stream_writer
from toolcall.agent.middleware import AgentMiddleware, before_model, wrap_model_call
from toolcall.testing import PROVIDERS, CutStream, FakeProvider, ScriptedModel, recording

from ..driving import PATIENCE, add, both_streams, calls, streamed

through = wrap_model_call(name="through")(lambda request, handler: handler(request))


def standing(items):
    """What a reader is left with once it has dropped the void chunks, and how often it was told to."""
    chunks = {}
    voids = 0
    for message, metadata in items:
        if metadata.get("void"):
            voids += 1
            del chunks[message.id]
        else:
            chunks.setdefault(message.id, []).append(message)
    return [functools.reduce(operator.add, parts) for parts in chunks.values()], voids


@both_streams
def test_each_mode(way):
    @tool
    def report(runtime: ToolRuntime) -> str:
        """Report progress."""
        runtime.stream_writer("one")
        get_stream_writer()("two")
        return "done"

    def items(mode):
        idle = before_model(name="idle")(lambda state, runtime: None)
        model = ScriptedModel([calls("report"), "All finished"])
        return streamed(create_agent(model, [report], middleware=[idle, through], name="bot"), way, mode)

    updates = items("updates")
    assert [next(iter(item)) for item in updates] == [
        "idle.before_model",
        "model",
        "tools",
        "idle.before_model",
        "model",
    ]
    assert updates[0] == {"idle.before_model": None}
    assert updates[2]["tools"]["messages"][0].text == "done"
    assert [len(state["messages"]) for state in items("values")] == [1, 2, 3, 4]
    assert items(["custom"]) == [("custom", "one"), ("custom", "two")]
    started, finished = items("tools")
    assert started["event"] == "tool-started"
    assert started["tool_name"] == "report"
    assert started["input"] == {}
    assert finished["event"] == "tool-finished"
    assert finished["output"].text == "done"
    messages = items("messages")
    assert [m.text for m, _ in messages[-5:]] == ["done", "All ", "fini", "shed", ""]
    assert [metadata["langgraph_node"] for _, metadata in messages[-6:-3]] == ["model", "tools", "model"]
    assert messages[-1][0].chunk_position == "last"
    assert messages[-2][0].name == "bot"
    with pytest.raises(ValueError, match="Unknown stream_mode 'debug'"):
        items("debug")


@both_streams
def test_items_arrive_while_a_tool_is_still_running(way):
    heard = threading.Event()

    @tool
    def slow(runtime: ToolRuntime) -> bool:
        """Wait until the reader has heard."""
        runtime.stream_writer("working")
        return heard.wait(PATIENCE)

    agent = create_agent(ScriptedModel([calls("slow"), "ok"]), [slow])

    def listen(item):
        mode, _ = item
        if mode == "custom":
            heard.set()

    items = streamed(agent, way, ["custom", "values"], each=listen)
    assert items[-1][1]["messages"][2].text == "true"


@both_streams
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_half_streamed_reply_is_declared_void(way, provider):
    log = []

    @wrap_model_call
    def retry(request, handler):
        try:
            return handler(request)
        except ProviderError:
            request.runtime.stream_writer("retrying")
            return handler(request)

    with FakeProvider([CutStream("The first answer " * 5, after=99), calls("add", text="So", a=1, b=2), "3"]) as fake:
        agent = create_agent(fake.model(provider), [add], middleware=[retry])
        items = streamed(agent, way, ["messages", "custom", "values"], each=log.append)
    kept, voids = standing(item for mode, item in items if mode == "messages")
    stored = items[-1][1]["messages"][1:]
    assert [(m.id, m.text) for m in kept] == [(m.id, m.text) for m in stored]
    assert voids == 1
    assert stored[0].tool_calls != []
    assert kept[0].tool_calls == stored[0].tool_calls
    retried_at = log.index(("custom", "retrying"))
    _, (_, metadata) = log[retried_at - 1]
    assert metadata["void"]


@both_streams
@pytest.mark.parametrize(
    ("choose", "text", "voids"),
    [
        (lambda ask: AIMessage("Own"), "Own", 0),
        (lambda ask: [ask(), ask()][0], "First", 2),
        (lambda ask: [ask(), ask()][1], "Second", 1),
        (lambda ask: AIMessage("Edited", id=ask().result[0].id), "Edited", 1),
    ],
)
def test_the_reader_ends_with_what_is_stored(way, choose, text, voids):
    wrapper = wrap_model_call(lambda request, handler: choose(lambda: handler(request)))
    agent = create_agent(ScriptedModel(["First", "Second"]), middleware=[wrapper])
    items = streamed(agent, way, ["messages", "values"])
    (kept,), told = standing(item for mode, item in items if mode == "messages")
    assert kept.text == text
    assert kept.id == items[-1][1]["messages"][-1].id
    assert told == voids


@both_streams
def test_a_stored_reply_stands_though_the_run_then_fails(way):
    items = []
    agent = create_agent(ScriptedModel(["Prose"]), response_format=int, max_invalid_replies=1)
    with pytest.raises(StructuredOutputValidationError):
        streamed(agent, way, "messages", each=items.append)
    assert [message.text for message in standing(items)[0]] == ["Prose"]


@both_streams
@pytest.mark.parametrize(("by_chunk", "expected"), [(False, ["BE QUIET", ""]), (True, ["BE Q", "UIET", ""])])
def test_filters_see_a_reply_before_the_reader(way, by_chunk, expected):
    class Shout(AgentMiddleware):
        def filter_message(self, message, runtime):
            return AIMessage(message.text.upper()) if message.type == "ai" else None

    class ShoutLate(Shout):
        def filter_stream(self, chunk, held, runtime):
            earlier = held.get("text")
            held["text"] = chunk.text
            return [AIMessageChunk(earlier.upper())] if earlier else []

    shout = ShoutLate() if by_chunk else Shout()
    agent = create_agent(ScriptedModel(["be quiet"]), middleware=[shout])
    shown = [message.text for message, _ in streamed(agent, way, "messages")]
    assert shown == expected


@both_streams
@pytest.mark.parametrize("mode", ["messages", "updates", "tools"])
def test_closing_a_stream_stops_the_run(way, mode):
    paid = []
    before = set(threading.enumerate())
    pay = tool("pay", description="Pay.")(lambda: paid.append(1))
    model = ScriptedModel([calls("pay", "pay", text="I will pay now"), "Paid"])
    agent = create_agent(model, [pay], middleware=[through])
    streamed(agent, way, mode, each=lambda item: True)
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE)
        assert not thread.is_alive()
    assert paid == []
    assert len(model.requests) == 1


@both_streams
@pytest.mark.parametrize("read_inside", [0, 1], ids=["not begun", "begun"])
def test_a_stream_that_outlives_its_recording_sends_nothing(way, read_inside, tmp_path):
    async def step(stream):
        return next(stream) if way == "stream" else await anext(stream)

    async def read(agent):
        with recording(tmp_path / "fixture.json", "record"):
            stream = getattr(agent, way)({"messages": "Hi"}, stream_mode="values")
            for _ in range(read_inside):
                await step(stream)
        with pytest.raises(RuntimeError, match="inside the block"):
            for _ in range(3):
                await step(stream)

    with FakeProvider(["Hello"]) as fake:
        asyncio.run(read(create_agent(fake.model())))
        assert fake.requests == []
