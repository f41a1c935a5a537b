"""Every fixture here is recorded by the test itself, from FakeProvider."""

import asyncio
import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import AIMessage, HumanMessage, ProviderError, ToolMessage, init_chat_model, tool
from toolcall.testing import (
    PROVIDERS,
    CutStream,
    FakeProvider,
    FixtureError,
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

pytestmark = pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")

KEY = "k3y-0123456789-abcdefghijklm"
PAY = AIMessage("On it 🙂", tool_calls=[{"name": "pay", "args": {"payee": "Zoë", "cents": 5}}])


@tool
def pay(payee: str, cents: int) -> str:
    """Pay someone."""
    return f"{cents} to {payee}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "fixture.json"


@pytest.fixture
def twice(path):
    """Record `run(model)`, then replay it with no key; give both results."""

    def twice(replies, run, provider="openai-chat", settings=(), **options):
        with FakeProvider(replies) as fake:
            with recording(path, "record", **options):
                recorded = run(fake.model(provider, **{"api_key": KEY, **dict(settings)}))
            sent = len(fake.requests)
            with recording(path, **options):
                replayed = run(fake.model(provider, **{**dict(settings), "api_key": None}))
            assert len(fake.requests) == sent
        return recorded, replayed

    return twice


@pytest.fixture
def model(path):
    """A model whose server has recorded one exchange into `path`, and has no more to say."""
    with FakeProvider(["Hello."]) as fake:
        model = fake.model("openai-chat").bind_tools([pay])
        with recording(path, "record"):
            model.invoke("Pay the rent on 2026-01-31.")
        yield model
        assert len(fake.requests) == 1


def seen(chunks):
    """What a caller sees of a stream, up to any error."""
    shown = []
    try:
        for chunk in chunks:
            shown.append((chunk.text, chunk.tool_call_chunks))
    except ProviderError as error:
        shown.append((error.kind, error.status, str(error)))
    return shown


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_wire_and_way_of_calling_replays(twice, provider):
    async def later(model, history):
        return await model.ainvoke(history), sum([chunk async for chunk in model.astream(history)])

    def run(model):
        model = model.bind_tools([pay])
        reply = sum(model.stream("Pay"))
        history = [HumanMessage("Pay"), reply, pay.invoke(reply.tool_calls[0])]
        return reply, model.invoke(history), *asyncio.run(later(model, history))

    recorded, replayed = twice([PAY, "one", "two", "three"], run, provider)
    assert replayed == recorded
    assert [reply.text for reply in replayed] == [PAY.text, "one", "two", "three"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_failures_replay_chunk_for_chunk(twice, provider):
    faults = [HttpError(401), CutStream(PAY), CutStream(PAY, drop=True), StreamError(PAY, status=429)]
    recorded, replayed = twice(faults, lambda m: [seen(m.stream("Hi")) for _ in faults], provider, {"max_retries": 0})
    assert replayed == recorded
    assert [shown[-1][0] for shown in replayed] == ["authentication", "incomplete_stream", "connection", "rate_limit"]


@pytest.fixture
def sleeps(monkeypatch):
    monkeypatch.setattr("time.sleep", (slept := []).append)
    return slept


def test_retries_replay_without_waiting(twice, sleeps):
    replies = twice([HttpError(429, retry_after=30), CutStream(drop=True), "ok"], lambda m: m.invoke("Hi").text)
    assert replies == ("ok", "ok")
    assert len(sleeps) == 2 and sleeps[0] == 30  # Both while recording.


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
            assert [reply.text for reply in model.batch(["Hi"] * 3, {"max_concurrency": 1})] == ["ok"] * 3


def test_a_paced_replay_waits_as_the_file_says(path, model, sleeps):
    document = json.loads(path.read_bytes())
    document["exchanges"][0]["waits_ms"] = [1500]
    path.write_text(json.dumps(document))
    for paced in (False, True):
        with recording(path, paced=paced):
            model.invoke("Pay the rent on 2026-01-31.")
    assert sleeps == [1.5]


def test_identical_requests_replay_in_order_and_others_in_any(path):
    with FakeProvider(lambda request: f"{request.body['messages'][0]['content']}/{len(fake.requests)}") as fake:
        model, questions = fake.model("openai-chat"), [str(number) for number in range(30)]
        with recording(path, "record"):
            recorded = [model.invoke(question).text for question in ["same", "same", *questions]]
        with recording(path), ThreadPoolExecutor(8) as pool:
            assert [reply.text for reply in pool.map(model.invoke, questions[::-1])] == recorded[:1:-1]
            assert [model.invoke("same").text for _ in "12"] == ["same/1", "same/2"]
            with pytest.raises(FixtureMismatchError, match="more often than the 2 time"):
                model.invoke("same")


def test_a_stream_reaches_the_caller_while_it_is_recorded_and_may_be_left_early(path):
    with FakeProvider([Stall("An answer that never ends.", after=2)]) as fake:
        model = fake.model("openai-chat")
        for mode in ("record", "replay"):
            with recording(path, mode):
                assert next(chunk.text for chunk in model.stream("Hi") if chunk.text) == "An answe"
        with recording(path), pytest.raises(FixtureMismatchError, match="left this reply early"):
            list(model.stream("Hi"))


async def test_a_call_that_was_cancelled_can_be_cancelled_again(path):
    with FakeProvider([Stall()]) as fake:
        for mode in ("record", "replay"):
            with recording(path, mode), pytest.raises(TimeoutError):
                await asyncio.wait_for(fake.model("openai-chat").ainvoke("Hi"), 0.05)


def test_a_mismatch_shows_what_changed_and_how_to_record(path, model):
    @tool("pay")
    def changed(payee: str, cents: float) -> str:
        """Pay someone."""

    with pytest.raises(FixtureMismatchError) as caught, recording(path):
        model.bind_tools([changed]).invoke("Pay the rent on 2026-02-28.")
    lines = str(caught.value).splitlines()
    assert str(path) in lines[0] and "--toolcall-record=record" in lines[-1]
    assert lines[1:-1] == [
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


async def test_nothing_swallows_a_mismatch(path, model):
    assert not issubclass(FixtureMismatchError, Exception) and not issubclass(LiveCallError, Exception)
    with pytest.raises(FixtureMismatchError), recording(path):
        model.batch(["a", "b"], return_exceptions=True)
    with pytest.raises(FixtureMismatchError), recording(path):
        await model.abatch(["a", "b"], return_exceptions=True)


def test_ignored_text_may_change_and_the_rest_may_not(path, model):
    with recording(path, ignore=r"\d{4}-\d\d-\d\d"):
        with pytest.raises(FixtureMismatchError):
            model.invoke("Pay the bill on 2027-05-05.")
        assert model.invoke([HumanMessage("Pay the rent on 2027-05-05.", id="new")]).text == "Hello."


def test_unused_exchanges_are_reported(path, model):
    with pytest.warns(UnusedExchangeWarning, match="1 unused") as caught, recording(path, "once"):
        pass
    assert caught[0].filename == __file__


def test_a_failed_recording_leaves_the_old_file(path, model):
    before = path.read_bytes()
    with FakeProvider(["New."]) as fake:
        with pytest.raises(KeyError), recording(path, "record"):
            raise KeyError(fake.model().invoke("Hi").text)
        with pytest.raises(FixtureError, match="not written.*No API key"), recording(path, "record"):
            fake.model(api_key=None).batch(["Hi"], return_exceptions=True)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_a_file_that_cannot_be_written_is_named_and_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(FixtureError, match="folder cannot be written"), recording(tmp_path / "folder", "record"):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["folder"]


def test_credentials_are_not_written_even_when_echoed(twice, path):
    headers = {"Cookie": "theme=dark; sid=c00k1e-value", "X-Gateway-Auth": "Basic Z2F0ZXdheQ=="}
    server_tool = {"type": "mcp", "server_label": "a", "server_url": "http://127.0.0.1", "authorization": "mcp-t0ken"}
    echo = HttpError(401, f"Bad key {KEY}, cookie c00k1e-value, auth Z2F0ZXdheQ==")
    _, replayed = twice(
        [echo], lambda m: seen(m.bind_tools([server_tool]).stream("Hi")), "openai", {"extra_headers": headers}
    )
    assert replayed[0][2] == "Bad key <scrubbed>, cookie <scrubbed>, auth <scrubbed> (HTTP 401)"
    assert not re.search(f"{KEY}|c00k1e|Z2F0ZXdheQ|mcp-t0ken", path.read_text("utf-8"))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_secrets_split_over_events_are_not_written(twice, path, provider):
    url = "https://files.example/a.pdf?X-Amz-Expires=60&X-Amz-Signature=" + "Q" * 40
    said = f"Use {KEY} or {url}, PIN WWWW/WWWW."
    reply = AIMessage(said, tool_calls=[{"name": "pay", "args": {"payee": said, "cents": n}} for n in (1, 2)])

    def run(model):
        first = sum(model.bind_tools([pay]).stream(f"Read {url}"))
        return first, model.bind_tools([pay]).invoke([HumanMessage("Go"), first, *map(pay.invoke, first.tool_calls)])

    recorded, replayed = twice([reply, "Done."], run, provider, scrub=["WWWW/WWWW"])
    clean = f"Use <scrubbed> or {url.rstrip('Q')}<scrubbed>, PIN <scrubbed>."
    assert (recorded[0].text, replayed[0].text, replayed[0].tool_calls[1]["args"]["payee"]) == (said, clean, clean)
    assert not re.search("QQQ|WWW|k3y|efghi", path.read_text("utf-8"))


def test_a_secret_in_a_prompt_may_be_anything_in_the_replay(path):
    with FakeProvider(["ok"]) as fake:
        with recording(path, "record", scrub=["hunter2", re.compile(r"\d{16}")]):
            fake.model().invoke("Log in with hunter2 and pay 4111111111111111.")
        assert not re.search("hunter2|41111", path.read_text("utf-8"))
        with recording(path):
            with pytest.raises(FixtureMismatchError):
                fake.model().invoke("Log in with x and do not stop and pay 0.")
            assert fake.model().invoke("Log in with x and pay 0.").text == "ok"


def test_a_pattern_given_as_text_to_scrub_is_refused(path):
    with pytest.raises(ValueError, match="re.compile"), recording(path, "record", scrub=[r"\d{16}"]):
        pass


RESAVED = {
    "crlf and bom": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "sorted keys": lambda text: json.dumps(json.loads(text), sort_keys=True, indent="\t").encode(),
    "whole floats": lambda text: text.replace('"temperature": 1.0', '"temperature": 1').encode(),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_fixture_replays_the_same(path, resave):
    args = {"z": "é", "a": [{"y": 1, "b": 2}, {"b": 3, "y": 4}]}

    def run():
        reply = fake.model("anthropic").invoke("Hi")
        (call,) = reply.tool_calls
        history = [HumanMessage("Hi"), reply, ToolMessage(str(call["args"]), tool_call_id=call["id"])]
        return str(call["args"]), fake.model("openai-chat", temperature=1.0).invoke(history).text

    with FakeProvider([AIMessage(tool_calls=[{"name": "f", "args": args}]), "Done."]) as fake:
        with recording(path, "record"):
            run()
        path.write_bytes(resave(path.read_text("utf-8")))
        with recording(path):
            assert run() == (str(args), "Done.")


DAMAGED = {
    "is not valid JSON": lambda text: text[:100],
    "merge conflict markers": lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n",
    "version 2.*Upgrade toolcall": lambda text: text.replace('"version": 1', '"version": 2'),
    "not one of toolcall's": lambda text: "[]",
    "exchanges.0.status": lambda text: text.replace('"status": 200', '"status": "fine"'),
    "needs a status": lambda text: text.replace('"status": 200,', ""),
    'well-formed "exchanges"': lambda text: text.replace('"exchanges"', '"other"'),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_fixture_is_named_with_the_cause(path, model, cause):
    path.write_text(DAMAGED[cause](path.read_text("utf-8")), "utf-8")
    with pytest.raises(FixtureError, match=f"fixture.json .*{cause}"), recording(path, "once"):
        pass


def test_a_missing_fixture_or_a_wrong_mode_is_an_error(path):
    with pytest.raises(FixtureError, match="fixture.json does not exist. Record it"), recording(path):
        pass
    with pytest.raises(ValueError, match="mode is"), recording(path, "all"):
        pass


def test_a_replay_imports_no_sdk_and_opens_no_socket(path):
    with FakeProvider(PROVIDERS) as fake, recording(path, "record", note="From FakeProvider."):
        models, url = [f"{provider}:m" for provider in PROVIDERS], fake.url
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
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).split() == list(PROVIDERS)
    assert load(path).note == "From FakeProvider."


def test_forbidding_live_calls_leaves_replays_and_fakes(path, model):
    with FakeProvider(["Fake."]) as fake, forbid_live_calls():
        with pytest.raises(LiveCallError, match="openai:gpt-4.1"):
            init_chat_model("openai:gpt-4.1", base_url=fake.url, api_key=KEY).invoke("Hi")
        assert fake.requests == []
        assert fake.model().invoke("Hi").text == "Fake."
        with recording(path):
            assert model.invoke("Pay the rent on 2026-01-31.").text == "Hello."
