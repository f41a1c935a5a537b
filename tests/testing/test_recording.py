"""What is recorded replays, and what was not recorded is a mismatch."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import AIMessage, HumanMessage, init_chat_model, tool
from toolcall.testing import (
    PROVIDERS,
    CutStream,
    FakeProvider,
    FixtureMismatchError,
    HttpError,
    LiveCallError,
    Stall,
    StreamError,
    UnusedExchangeWarning,
    forbid_live_calls,
    recording,
)
from toolcall.testing.fixture import load

from .support import KEY, RENT, pay, seen_in

pytestmark = pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")

PAY = AIMessage("On it 🙂", tool_calls=[{"name": "pay", "args": {"payee": "Zoë", "cents": 5}}])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_wire_and_way_of_calling_replays(record_and_replay, provider):
    async def call_async(model, history):
        whole = await model.ainvoke(history)
        chunks = [chunk async for chunk in model.astream(history)]
        return [whole, sum(chunks)]

    def run(model):
        model = model.bind_tools([pay])
        streamed = sum(model.stream("Pay"))
        history = [HumanMessage("Pay"), streamed, pay.invoke(streamed.tool_calls[0])]
        whole = model.invoke(history)
        return [streamed, whole, *asyncio.run(call_async(model, history))]

    recorded, replayed = record_and_replay([PAY, "one", "two", "three"], run, provider)
    assert replayed == recorded
    assert [reply.text for reply in replayed] == [PAY.text, "one", "two", "three"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_failures_replay_chunk_for_chunk(record_and_replay, provider):
    faults = [HttpError(401), CutStream(PAY), CutStream(PAY, drop=True), StreamError(PAY, status=429)]

    def run(model):
        return [seen_in(model.stream("Hi")) for _ in faults]

    recorded, replayed = record_and_replay(faults, run, provider, max_retries=0)
    assert replayed == recorded
    kinds = [seen[-1]["kind"] for seen in replayed]
    assert kinds == ["authentication", "incomplete_stream", "connection", "rate_limit"]


@pytest.fixture
def sleeps(monkeypatch):
    """The seconds of each `time.sleep`, which no longer waits."""
    sleeps = []
    monkeypatch.setattr("time.sleep", sleeps.append)
    return sleeps


def test_retries_replay_without_waiting(record_and_replay, sleeps):
    script = [HttpError(429, retry_after=30), CutStream(drop=True), "ok"]
    recorded, replayed = record_and_replay(script, lambda model: model.invoke("Hi").text)
    assert recorded == "ok"
    assert replayed == "ok"
    assert len(sleeps) == 2  # Both while recording.
    assert sleeps[0] == 30


def test_identical_concurrent_callers_each_get_their_own_retries(path, sleeps):
    together = threading.Barrier(3)

    def answer(request):
        first_round = len(fake.requests) <= 3
        together.wait(10)
        return HttpError(500) if first_round else "ok"

    with FakeProvider(answer) as fake:
        model = fake.model("openai-chat", max_retries=1)
        with recording(path, "record"):
            model.batch(["Hi"] * 3)
        with recording(path):
            replies = model.batch(["Hi"] * 3, {"max_concurrency": 1})
    assert [reply.text for reply in replies] == ["ok"] * 3


def test_a_paced_replay_waits_as_the_file_says(path, recorded_model, sleeps):
    document = json.loads(path.read_bytes())
    document["exchanges"][0]["waits_ms"] = [1500]
    path.write_text(json.dumps(document))
    for paced in (False, True):
        with recording(path, paced=paced):
            recorded_model.invoke(RENT)
    assert sleeps == [1.5]


def test_identical_requests_replay_in_order_and_others_in_any(path):
    def numbered_echo(request):
        question = request.body["messages"][0]["content"]
        return f"{question}/{len(fake.requests)}"

    questions = [str(number) for number in range(30)]
    with FakeProvider(numbered_echo) as fake:
        model = fake.model("openai-chat")
        with recording(path, "record"):
            model.invoke("same")
            model.invoke("same")
            answers = [model.invoke(question).text for question in questions]
        with recording(path), ThreadPoolExecutor(8) as pool:
            replies = pool.map(model.invoke, reversed(questions))
            assert [reply.text for reply in replies] == list(reversed(answers))
            assert model.invoke("same").text == "same/1"
            assert model.invoke("same").text == "same/2"
            with pytest.raises(FixtureMismatchError, match="more often than the 2 time"):
                model.invoke("same")


def test_a_stream_reaches_the_caller_while_it_is_recorded_and_may_be_left_early(path):
    with FakeProvider([Stall("An answer that never ends.", after=2)]) as fake:
        model = fake.model("openai-chat")
        for mode in ("record", "replay"):
            with recording(path, mode):
                first_text = next(chunk.text for chunk in model.stream("Hi") if chunk.text)
            assert first_text == "An answe"
        with recording(path), pytest.raises(FixtureMismatchError, match="left this reply early"):
            list(model.stream("Hi"))


async def test_a_call_that_was_cancelled_can_be_cancelled_again(path):
    with FakeProvider([Stall()]) as fake:
        for mode in ("record", "replay"):
            with recording(path, mode), pytest.raises(TimeoutError):
                await asyncio.wait_for(fake.model("openai-chat").ainvoke("Hi"), 0.05)


def test_a_mismatch_shows_what_changed_and_how_to_record(path, recorded_model):
    @tool("pay")
    def changed(payee: str, cents: float) -> str:
        """Pay someone."""

    with pytest.raises(FixtureMismatchError) as caught, recording(path):
        recorded_model.bind_tools([changed]).invoke("Pay the rent on 2026-02-28.")
    heading, *diff, advice = str(caught.value).splitlines()
    assert str(path) in heading
    assert "--toolcall-record=record" in advice
    assert diff == [
        "  request.messages[0].content",
        '    - "Pay the rent on 2026-01-31."',
        '    + "Pay the rent on 2026-02-28."',
        "  request.tools[0].function.parameters.properties.cents.type",
        '    - "integer"',
        '    + "number"',
    ]


def test_another_model_is_a_mismatch_where_the_body_does_not_name_it(path):
    with FakeProvider(["Hello."]) as fake:
        with recording(path, "record"):
            fake.model("gemini:gemini-3-pro").invoke("Hi")
        with pytest.raises(FixtureMismatchError, match='- "gemini-3-pro"'), recording(path):
            fake.model("gemini:gemini-3-flash").invoke("Hi")


async def test_nothing_swallows_a_mismatch(path, recorded_model):
    assert not issubclass(FixtureMismatchError, Exception)
    assert not issubclass(LiveCallError, Exception)
    with pytest.raises(FixtureMismatchError), recording(path):
        recorded_model.batch(["a", "b"], return_exceptions=True)
    with pytest.raises(FixtureMismatchError), recording(path):
        await recorded_model.abatch(["a", "b"], return_exceptions=True)


def test_ignored_text_may_change_and_the_rest_may_not(path, recorded_model):
    with recording(path, ignore=r"\d{4}-\d\d-\d\d"):
        with pytest.raises(FixtureMismatchError):
            recorded_model.invoke("Pay the bill on 2027-05-05.")
        assert recorded_model.invoke([HumanMessage("Pay the rent on 2027-05-05.", id="new")]).text == "Hello."


def test_unused_exchanges_are_reported(path, recorded_model):
    with pytest.warns(UnusedExchangeWarning, match="1 unused") as caught, recording(path, "once"):
        pass
    assert caught[0].filename == __file__


def test_a_wrong_mode_is_an_error(path):
    with pytest.raises(ValueError, match="mode is"), recording(path, "all"):
        pass


def test_a_replay_imports_no_sdk_and_opens_no_socket(path):
    models = [f"{provider}:m" for provider in PROVIDERS]
    with FakeProvider(PROVIDERS) as fake, recording(path, "record", note="From FakeProvider."):
        url = fake.url
        for name in models:
            fake.model(name).invoke("Hi")
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["openai", "anthropic", "mistralai", "cohere", "google", "boto3", "botocore"]))
sys.addaudithook(lambda event, args: event.startswith("socket.") and sys.exit(event))
from toolcall import init_chat_model
from toolcall.testing import recording
with recording(sys.argv[1]):
    print(*(init_chat_model(name, base_url={url!r}).invoke("Hi").text for name in {models}))
"""
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.split() == list(PROVIDERS)
    assert load(path).note == "From FakeProvider."


def test_forbidding_live_calls_leaves_replays_and_fakes(path, recorded_model):
    with FakeProvider(["Fake."]) as fake, forbid_live_calls():
        with pytest.raises(LiveCallError, match="openai:gpt-4.1"):
            init_chat_model("openai:gpt-4.1", base_url=fake.url, api_key=KEY).invoke("Hi")
        assert fake.requests == []
        assert fake.model().invoke("Hi").text == "Fake."
        with recording(path):
            assert recorded_model.invoke(RENT).text == "Hello."


def test_a_stream_read_after_its_replay_does_not_go_live(path):
    async def first(chunks):
        return await anext(chunks)

    with recording(path, "record"):
        pass
    with FakeProvider(["ok"]) as fake:
        model = fake.model()
        with recording(path):
            sync_stream = model.stream("Hi")
            async_stream = model.astream("Hi")
        with pytest.raises(RuntimeError, match="inside the block"):
            next(sync_stream)
        with pytest.raises(RuntimeError, match="inside the block"):
            asyncio.run(first(async_stream))
        assert fake.requests == []
        assert sum(model.stream("Hi")).text == "ok"
