"""A fixture holds no secret, and a replay neither passes nor goes live when it should not."""

import asyncio
import json

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage, tool
from toolcall.testing import PROVIDERS, FakeProvider, FixtureError, FixtureMismatchError, recording
from toolcall.testing.scrubbing import Scrubber

SECRET = "Zx81kq09LmNpQr7sTuVw"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fixture.json"


@pytest.fixture
def fake():
    with FakeProvider(lambda request: "ok") as fake:
        yield fake


@pytest.mark.parametrize(
    "text",
    [
        "Set-Cookie: sid=@; Path=/",
        "{'cookie': 'a=1; sid=@'}",
        "Authorization: Basic @==",
        "authorization: bearer @",
        "Send bearer @.",
        '{"x-api-key": "@"}',
        json.dumps(json.dumps({"Authorization": "Basic @"})),
        "https://v.example/?u=https%3A%2F%2Fb.example%2Fa%3FX-Amz-Signature%3D@",
    ],
)
def test_credentials_quoted_in_text(text):
    clean = Scrubber(()).value(text.replace("@", SECRET))
    assert "<scrubbed>" in clean and SECRET[-8:] not in clean
    assert Scrubber(()).value(clean) == clean


def test_the_words_of_payments_and_baking_are_kept():
    text = '{"authorization": "iauth_1JVXl82eZvKYlo2C"} Cookie: chocolate. The bearer responsibilities. api_key: none'
    assert Scrubber(()).value(text) == text


@pytest.mark.parametrize(("tail", "more"), [("", {"cents": 999}), ("&cents=999", {})])
def test_nothing_can_be_added_after_a_scrubbed_value(fake, path, tail, more):
    def history(**args):
        return ["Go", AIMessage(tool_calls=[{"name": "pay", "args": args, "id": "c"}]), ToolMessage(tool_call_id="c")]

    url = "https://b.example/a.pdf?sig=abc"
    with recording(path, "record"):
        fake.model("openai").invoke(history(doc=url))
    with pytest.raises(FixtureMismatchError), recording(path):
        fake.model("openai").invoke(history(doc=url + tail, **more))


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_scrubbed_number_is_not_written_and_its_call_replays(path, provider, stream):
    @tool
    def pay(account: int, memo: str, cents: int) -> str:
        """Pay."""
        return f"Paid {account}."

    def run(model):
        ask = (lambda messages: sum(model.stream(messages))) if stream else model.invoke
        reply = ask(question := [HumanMessage("Pay 98765432109.")])
        assert ask([*question, reply, pay.invoke(reply.tool_calls[0])]).text == "Done."
        return reply.tool_calls[0]["args"]

    args = {"account": 98765432109, "memo": "To 98765432109", "cents": 5}
    with FakeProvider([AIMessage(tool_calls=[{"name": "pay", "args": args}]), "Done."]) as fake:
        model = fake.model(provider).bind_tools([pay])
        with recording(path, "record", scrub="98765432109"):
            assert run(model) == args
        assert "98765" not in path.read_text("utf-8")
        with recording(path, scrub="98765432109"):
            assert run(model) == {"account": 0, "memo": "To <scrubbed>", "cents": 5}


def test_a_stream_read_after_its_replay_does_not_go_live(fake, path):
    async def first(chunks):
        return await anext(chunks)

    model = fake.model()
    with recording(path, "record"):
        pass
    with recording(path):
        sync, not_sync = model.stream("Hi"), model.astream("Hi")
    for read in (lambda: next(sync), lambda: asyncio.run(first(not_sync))):
        with pytest.raises(RuntimeError, match="inside the block"):
            read()
    assert fake.requests == []
    assert sum(model.stream("Hi")).text == "ok"


@pytest.mark.parametrize("reply", [{}, {"events": ['{"choices": []}']}, {"body": {}, "events": []}])
def test_a_reply_broken_by_an_edit_is_blamed_on_the_file(path, reply):
    exchange = {"provider": "openai", "wire": "openai-responses", "model": "m", "request": {}, "status": 200, **reply}
    path.write_text(json.dumps({"format": "toolcall-fixture", "version": 1, "exchanges": [exchange]}))
    with pytest.raises(FixtureError, match=r"fixture\.json is damaged at exchanges\.0"), recording(path):
        pass
