"""A fixture holds no secret, and what stands in a secret's place lets no other change through."""

import json
import re

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage, tool
from toolcall.testing import PROVIDERS, FakeProvider, FixtureMismatchError, HttpError, recording
from toolcall.testing.scrubbing import Scrubber

from .support import KEY, pay, seen_in, whole_and_streamed

pytestmark = pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")

SECRET = "Zx81kq09LmNpQr7sTuVw"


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
    assert "<scrubbed>" in clean
    assert SECRET[-8:] not in clean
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
@whole_and_streamed
def test_a_scrubbed_number_is_not_written_and_its_call_replays(path, provider, stream):
    @tool
    def pay(account: int, memo: str, cents: int) -> str:
        """Pay."""
        return f"Paid {account}."

    def ask(model, messages):
        if stream:
            return sum(model.stream(messages))
        return model.invoke(messages)

    def run(model):
        question = HumanMessage("Pay 98765432109.")
        reply = ask(model, [question])
        answer = ask(model, [question, reply, pay.invoke(reply.tool_calls[0])])
        assert answer.text == "Done."
        return reply.tool_calls[0]["args"]

    args = {"account": 98765432109, "memo": "To 98765432109", "cents": 5}
    with FakeProvider([AIMessage(tool_calls=[{"name": "pay", "args": args}]), "Done."]) as fake:
        model = fake.model(provider).bind_tools([pay])
        with recording(path, "record", scrub="98765432109"):
            assert run(model) == args
        assert "98765" not in path.read_text("utf-8")
        with recording(path, scrub="98765432109"):
            assert run(model) == {"account": 0, "memo": "To <scrubbed>", "cents": 5}


def test_credentials_are_not_written_even_when_echoed(record_and_replay, path):
    headers = {"Cookie": "theme=dark; sid=c00k1e-value", "X-Gateway-Auth": "Basic Z2F0ZXdheQ=="}
    server_tool = {"type": "mcp", "server_label": "a", "server_url": "http://127.0.0.1", "authorization": "mcp-t0ken"}
    echo = HttpError(401, f"Bad key {KEY}, cookie c00k1e-value, auth Z2F0ZXdheQ==")

    def run(model):
        return seen_in(model.bind_tools([server_tool]).stream("Hi"))

    _, replayed = record_and_replay([echo], run, "openai", extra_headers=headers)
    assert replayed[0]["message"] == "Bad key <scrubbed>, cookie <scrubbed>, auth <scrubbed> (HTTP 401)"
    assert not re.search(f"{KEY}|c00k1e|Z2F0ZXdheQ|mcp-t0ken", path.read_text("utf-8"))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_secrets_split_over_events_are_not_written(record_and_replay, path, provider):
    url = "https://files.example/a.pdf?X-Amz-Expires=60&X-Amz-Signature=" + "Q" * 40
    said = f"Use {KEY} or {url}, PIN WWWW/WWWW."
    reply = AIMessage(said, tool_calls=[{"name": "pay", "args": {"payee": said, "cents": n}} for n in (1, 2)])

    def run(model):
        model = model.bind_tools([pay])
        streamed = sum(model.stream(f"Read {url}"))
        results = [pay.invoke(call) for call in streamed.tool_calls]
        model.invoke([HumanMessage("Go"), streamed, *results])
        return streamed

    recorded, replayed = record_and_replay([reply, "Done."], run, provider, scrub=["WWWW/WWWW"])
    clean = f"Use <scrubbed> or {url.rstrip('Q')}<scrubbed>, PIN <scrubbed>."
    assert recorded.text == said
    assert replayed.text == clean
    assert replayed.tool_calls[1]["args"]["payee"] == clean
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
