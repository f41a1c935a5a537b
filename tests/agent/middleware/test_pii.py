import base64
import json
import re
from dataclasses import dataclass
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from toolcall import AIMessage, AIMessageChunk, BaseChatModel, HumanMessage, tool
from toolcall.agent import Command, InMemorySaver, SqliteSaver, create_agent
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)
from toolcall.messages import dumps
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel

from .support import THREAD, approve, calls, last, results

EMAIL = "amy@corp.example"
CARD = "4111111111111111"
TYPES = ["email", "credit_card", "ip", "mac_address", "url"]
EVERYWHERE = {"apply_to_output": True, "apply_to_tool_results": True}
MODES = ["messages", "updates", "values", "tools"]


def scrubbed(content, *middleware):
    agent = create_agent(ScriptedModel(["OK."]), middleware=middleware)
    return agent.invoke({"messages": [HumanMessage(content)]})["messages"][0].content


class Chunked(BaseChatModel):
    """Streams the chunks that it is given, and counts those that have been read."""

    def __init__(self, chunks):
        self.chunks = chunks
        self.sent = 0

    def _stream(self, messages, **options):
        for chunk in self.chunks if len(messages) == 1 else [AIMessageChunk("Done.")]:
            self.sent += 1
            yield chunk


def split(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def stored(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir() if path.is_file()).decode("latin-1")


@pytest.mark.parametrize(
    ("pii_type", "marked"),
    [
        ("email", "Write to «a.b+c@mail.corp.example», '«o'neil@x.ie»' or <«josé@münchen.de»>."),
        ("email", "请联系«amy@corp.example»谢谢 @amy a@b me@localhost"),
        ("credit_card", "«4111 1111 1111 1111», «4111-1111-1111-1111», «378282246310005», «3782 822463 10005»"),
        ("credit_card", "«4222222222222» and «6011 0000 0000 0000 001» and no«4111111111111111»."),
        ("credit_card", "order 12 «4111 1111 1111 1111» 12 25; «4111111111111111» «5555555555554444»"),
        ("credit_card", "4111111111111112, 0.4111111111111111, 411111111111111100000, 2024-01-15 2024-01-17"),
        ("ip", "«10.0.0.1», «192.168.1.255»:80, «8.8.8.8». Not 1.2.3.4.5 or 999.1.1.1"),
        ("ip", "ip:«2001:db8::1»: down, [«::1»]:80, «fe80::1»%eth0, «::ffff:10.0.0.1», «2001:db8:0:0:0:0:2:1»:443"),
        ("ip", "12:30:45 std::vector x[1::2] 00:1a:2b:3c:4d:5e"),
        ("mac_address", "«00:1A:2b:3c:4d:5e», mac:«00-1a-2b-3c-4d-5e», «001a.2b3c.4d5e» 12:30:45"),
        ("url", "(«https://a.example/x_(y)?z=1»), «www.a.example». «a.com/b» and Node.js/React, a.py"),
    ],
)
def test_detectors(pii_type, marked):
    expected = re.sub("«.*?»", f"[REDACTED_{pii_type.upper()}]", marked)
    assert scrubbed(re.sub("[«»]", "", marked), PIIMiddleware(pii_type)) == expected


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "@a.", "1", "1 ", "1.", ":", "a:", "www.", "<a_", "http://)", '"\\'])
def test_long_repetitive_text_is_handled(unit):
    assert scrubbed(f"{unit * 20_000} {EMAIL}", *map(PIIMiddleware, TYPES)).endswith(" [REDACTED_EMAIL]")


@pytest.mark.parametrize(
    ("pii_type", "strategy", "value", "expected"),
    [
        ("email", "mask", "amy@corp.com", r"amy@\*\*\*\*\.com"),
        ("email", "hash", EMAIL, "<email_hash:[0-9a-f]{8}>"),
        ("email", "tokenize", f"{EMAIL} b@c.de {EMAIL}", "<email_token:1> <email_token:2> <email_token:1>"),
        ("credit_card", "mask", CARD, r"(\*{4}-){3}1111"),
        ("ip", "mask", "10.0.0.7", r"\*\.\*\.\*\.7"),
        ("mac_address", "mask", "00:1a:2b:3c:4d:5e", r"(\*\*:){5}5e"),
        ("url", "mask", "http://a.example", r"\[MASKED_URL\]"),
    ],
)
def test_strategies(pii_type, strategy, value, expected):
    assert re.fullmatch(expected, scrubbed(value, PIIMiddleware(pii_type, strategy=strategy)))


def test_custom_detectors(run):
    def names(text):
        return [{"type": "name", "value": "Amy", "start": m.start(), "end": m.end()} for m in re.finditer("Amy", text)]

    stack = [PIIMiddleware("api key", detector=r"sk-\w+", strategy="mask"), PIIMiddleware("name", detector=names)]
    state = run(create_agent(ScriptedModel(["OK."]), middleware=stack), "Amy has sk-abcdef")
    assert state["messages"][0].text == "[REDACTED_NAME] has ****cdef"
    with pytest.raises(ValueError, match="start"):
        scrubbed("Amy", PIIMiddleware("name", detector=lambda text: ["Amy"]))


PIECES = [EMAIL, CARD, "4111 1111 1111 1111", "10.0.0.1", "2001:db8::1", "00:1a:2b:3c:4d:5e", "https://a.example/b?c="]
texts = st.lists(st.sampled_from([*PIECES, *' \n,.-:@/"\\é😀字', "word", "12", "x" * 400]), max_size=12).map("".join)
strategies = st.sampled_from(["redact", "mask", "hash", "tokenize"])


@settings(max_examples=100)
@given(texts, strategies, st.sampled_from([*TYPES, "custom"]))
def test_a_filter_leaves_its_own_output_alone(text, strategy, pii_type):
    def pii():
        return PIIMiddleware(pii_type, strategy=strategy, detector=r"\w{4,}" if pii_type == "custom" else None)

    once = scrubbed(text, pii())
    assert scrubbed(once, pii()) == once


@settings(max_examples=25)
@given(st.lists(texts, max_size=3), st.integers(1, 9), st.permutations(TYPES), st.sampled_from(["redact", "hash"]))
def test_a_stream_shows_no_value_however_it_is_split(parts, size, types, strategy):
    text = "Say " + " ".join([*parts, *PIECES[:6]])
    arguments = json.dumps({"note": text, "card": int(CARD), EMAIL: [1.5, None]}).replace("@", "\\u0040")
    chunks = [AIMessageChunk(reasoning=piece) for piece in split(text, size)]
    chunks += [AIMessageChunk(piece) for piece in split(text, size)]
    chunks += [AIMessageChunk(tool_call_chunks=[{"index": n, "id": f"c{n}", "name": "note"}]) for n in (0, 1)]
    chunks += [
        AIMessageChunk(tool_call_chunks=[{"index": n, "args": p}]) for p in split(arguments, size) for n in (0, 1)
    ]
    stack = [PIIMiddleware(pii_type, strategy=strategy, apply_to_output=True) for pii_type in types]
    agent = create_agent(Chunked(chunks), middleware=stack)
    items = [chunk for chunk, _ in agent.stream({"messages": "Hi"}, stream_mode="messages")]
    shown = sum(chunk for chunk in items if chunk.id == items[0].id and not chunk.chunk_position)
    first, second = (json.loads(call["args"]) for call in shown.tool_call_chunks)
    assert first == second
    assert first["note"] == shown.text == shown.reasoning
    assert CARD not in str(first["card"])
    assert EMAIL not in first
    assert shown.text.split(" ")[-6:] == scrubbed(" ".join(PIECES[:6]), *stack).split(" ")


@pytest.mark.parametrize("pii_type", [*TYPES, "custom"])
@pytest.mark.parametrize("filler", ["word ", "x", "字", "7"])
def test_hold_back_is_bounded(pii_type, filler):
    text = f"{filler * 1500}:{EMAIL} pin 1234 {filler * 900}"
    own = {"detector": r"(?<=pin )\d{4}", "max_length": 8} if pii_type == "custom" else {}
    pii = PIIMiddleware(pii_type, apply_to_output=True, **own)
    model = Chunked(map(AIMessageChunk, split(text, 5)))
    shown = ""
    for chunk, about in create_agent(model, middleware=[pii]).stream({"messages": "Hi"}, stream_mode="messages"):
        assert not about.get("void")
        assert model.sent * 5 - len(shown) < 400
        shown += chunk.text
    assert shown == scrubbed(text, pii)


def test_a_custom_detector_of_unknown_length_holds_the_text_to_its_end(run):
    pii = PIIMiddleware("key", detector=r"BEGIN[\s\S]*END", apply_to_output=True)
    items = run.stream(create_agent(ScriptedModel([f"A BEGIN {'x ' * 500} END B"]), middleware=[pii]))
    assert [chunk.text for chunk, _ in items if chunk.text] == ["A [REDACTED_KEY] B"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{ "to": "Hi\\namy\\u0040corp.example", "n": 1}', '{ "to": "Hi\\n[REDACTED_EMAIL]", "n": 1}'),
        (f'{{name}} said "hi\n{EMAIL}"', '{name} said "hi\n[REDACTED_EMAIL]"'),
    ],
)
def test_text_is_streamed_as_json_only_if_it_is_json(run, text, expected):
    model = Chunked(map(AIMessageChunk, text))
    pii = PIIMiddleware("email", apply_to_output=True)
    assert "".join(chunk.text for chunk, _ in run.stream(create_agent(model, middleware=[pii]))) == expected


def test_the_switches(run):
    @tool
    def look() -> str:
        """Look."""
        return EMAIL

    def seen(**switches):
        model = ScriptedModel([calls(("look", {}), text=EMAIL), "Done."])
        state = run(create_agent(model, [look], middleware=[PIIMiddleware("email", **switches)]), EMAIL)
        return [message.text == EMAIL for message in state["messages"][:3]]

    assert seen() == [False, True, True]
    assert seen(apply_to_input=False, apply_to_output=True) == [True, False, True]
    assert seen(apply_to_input=False, apply_to_tool_results=True) == [True, True, False]


def test_blocks_files_and_json():
    file = {
        "type": "file",
        "mime_type": "text/csv",
        "base64": base64.b64encode(f"\ufeffa,{EMAIL}\r\n".encode()).decode(),
    }
    image = {"type": "image", "url": f"https://a.example/{EMAIL}.png"}
    halves = ["to amy@co", "rp.example"]
    first, _, file, image, other = scrubbed([*halves, file, image, {"type": "x", "id": EMAIL}], PIIMiddleware("email"))
    assert first["text"].startswith("to [REDACTED_EMAIL]")
    assert "amy" not in str([first, image, other])
    assert base64.b64decode(file["base64"]) == b"a,[REDACTED_EMAIL]\r\n"
    text = json.dumps({"a": f"Hi\n{EMAIL}", "b": "josé@x.de", "c": -int(CARD)})
    expected = {"a": "Hi\n[REDACTED_EMAIL]", "b": "[REDACTED_EMAIL]", "c": "-[REDACTED_CREDIT_CARD]"}
    assert json.loads(scrubbed(text, PIIMiddleware("email"), PIIMiddleware("credit_card"))) == expected
    clean = '{"a": "\\u00e9\\/"}'
    assert scrubbed(clean, PIIMiddleware("email")) == clean


def test_nothing_removed_is_sent_streamed_or_stored(run, tmp_path):
    class Row(BaseModel):
        to: str

    @dataclass
    class Card:
        number: int

    @tool(response_format="content_and_artifact")
    def look(who: str, card: int | str) -> tuple:
        """Look."""
        return f"Found {EMAIL}", {EMAIL: [Row(to=EMAIL), Card(int(CARD)), (EMAIL.encode(),)], "b@c.de": 1}

    @tool
    def fail() -> str:
        """Fail."""
        raise OSError(f"No {EMAIL}")

    invalid = [{"name": "look", "args": '{"who": "amy\\u0040corp.example", "card": ' + CARD, "error": f"Bad {EMAIL}"}]
    made = [("look", {"who": EMAIL, "card": int(CARD)}), ("look", {"who": [EMAIL]}), ("fail", {})]
    reply = calls(*made, text=EMAIL, reasoning=CARD, invalid_tool_calls=invalid, response_metadata={"refusal": EMAIL})
    model = ScriptedModel([reply, "Done."])
    stack = [ToolRetryMiddleware(max_retries=0), *(PIIMiddleware(name, **EVERYWHERE) for name in TYPES)]
    agent = create_agent(model, [look, fail], middleware=stack, checkpointer=SqliteSaver(tmp_path / "db"))
    items = run.stream(agent, [HumanMessage(EMAIL, name=EMAIL), HumanMessage([CARD, "ok"])], MODES)
    for seen in (repr(items), dumps(model.requests[1].messages), stored(tmp_path)):
        assert "REDACTED_EMAIL" in seen
        assert "corp.example" not in seen
        assert CARD not in seen
    assert len(results(agent.get_state(THREAD).values)[0].artifact) == 2


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("place", ["reasoning", "text", "args"])
def test_changed_provider_data_is_not_sent_back(run, provider, place):
    @tool
    def look(who: str) -> str:
        """Look."""
        return "Found."

    said = {"reasoning": "Hm.", "text": "So.", "args": "me", place: f"It is {EMAIL}."}
    with FakeProvider([calls(("look", {"who": said.pop("args")}), **said), "Done."]) as fake:
        agent = create_agent(fake.model(provider), [look], middleware=[PIIMiddleware("email", **EVERYWHERE)])
        state = run(agent)
    assert last(state) == "Done."
    assert not fake.requests[1].violations
    assert EMAIL not in str(fake.requests[1].body) + dumps(state["messages"])


def test_opaque_data_is_kept_unless_it_holds_a_value():
    def content(query):
        search = {
            "type": "native",
            "origin": "anthropic",
            "native": {"type": "server_tool_use", "input": {"id": query}},
        }
        found = {"type": "native", "origin": "anthropic", "native": {"type": "web_search_tool_result"}}
        agent = create_agent(ScriptedModel([AIMessage([search, found, "So."])]), middleware=[pii])
        return [block["type"] for block in agent.invoke({"messages": "Hi"})["messages"][1].content]

    pii = PIIMiddleware("email", **EVERYWHERE)
    assert content("cats") == ["native", "native", "text"]
    assert content(EMAIL) == ["text"]


@pytest.mark.parametrize("place", ["input", "output", "result"])
def test_block(run, tmp_path, place):
    ran = []
    items = []

    @tool
    def look() -> str:
        """Look."""
        ran.append(1)
        return EMAIL

    model = ScriptedModel([calls(("look", {}), text=f"To {EMAIL} now" if place == "output" else "")])
    stack = [ModelRetryMiddleware(), ModelFallbackMiddleware(model), ToolRetryMiddleware(), ToolErrorMiddleware(print)]
    stack.append(PIIMiddleware("email", strategy="block", **EVERYWHERE))
    agent = create_agent(model, [look], middleware=stack, checkpointer=SqliteSaver(tmp_path / "db"))
    with pytest.raises(PIIDetectionError) as caught:
        run.stream(agent, EMAIL if place == "input" else "Hi", MODES, into=items)
    assert caught.value.pii_type == "email"
    assert caught.value.matches[0]["value"] == EMAIL
    assert "amy" not in f"{caught.value} {caught.value!r} {items} {stored(tmp_path)}"
    assert len(ran) == (place == "result")


@pytest.mark.parametrize("fails", [False, True])
def test_tokenize_gives_only_the_tool_the_real_values(run, tmp_path, fails):
    got = []
    items = []

    @tool
    def refund(to: Annotated[str, Field(pattern="@")], card: int, note: list[str]) -> str:
        """Refund."""
        got.append((to, card, note))
        text = f"Sent to {to.upper()}, {'x' + to!r}, 4111-1111-1111-1111 and other@corp.test"
        if fails:
            raise OSError(text)
        return text

    def agent(*script):
        stack = [PIIMiddleware(name, strategy="tokenize") for name in ("email", "credit_card")]
        stack += [HumanInTheLoopMiddleware({"refund": True}), ToolErrorMiddleware(lambda error, _: str(error))]
        return create_agent(
            ScriptedModel(script), [refund], middleware=stack, checkpointer=SqliteSaver(tmp_path / "db")
        )

    args = {"to": "<email_token:1>", "card": "<credit_card_token:1>", "note": ["cc <email_token:1>, <ip_token:9>"]}
    first = agent(calls(("refund", args)))
    run.stream(first, f"Refund {CARD} to {EMAIL}", MODES, into=items)
    (pause,) = first.get_state(THREAD).interrupts
    assert pause.value["action_requests"][0]["args"] == args
    assert not got
    second = agent(f"Done, {EMAIL}.")
    run.stream(second, approve(), MODES, into=items)
    assert got == [(EMAIL, int(CARD), [f"cc {EMAIL}, <ip_token:9>"])]
    state = second.get_state(THREAD).values
    assert last(state) == "Done, <email_token:1>."
    assert "other@corp.test" in results(state)[0].text
    seen = repr([items, list(second.get_state_history(THREAD))]).lower()
    assert "amy@" not in seen
    assert "4111" not in re.sub("[0-9a-f]{24,}", "", seen)
    text = stored(tmp_path)
    assert CARD in text
    assert text.count(CARD) == text.count(f'"value":"{CARD}"')
    assert f'"{EMAIL}' in text
    assert text.count(f'"value":"{EMAIL}"') == text.count(f'"{EMAIL}')
    assert f" {EMAIL}" not in text


@pytest.mark.parametrize("order", [1, -1])
def test_a_value_inside_another_is_restored_in_either_order(run, order):
    url = f"https://a.example/?to={EMAIL}&key=hunter2"
    got = []

    @tool
    def fetch(address: str) -> str:
        """Fetch."""
        got.append(address)
        return address

    class Echo(BaseChatModel):
        def _generate(self, messages, **options):
            return AIMessage("Done.") if got else calls(("fetch", {"address": messages[0].text}))

    stack = [PIIMiddleware(name, strategy="tokenize") for name in ("email", "url")][::order]
    seen = dumps(run(create_agent(Echo(), [fetch], middleware=stack), url)["messages"])
    assert got == [url]
    assert not re.search("amy|hunter2|a.example", seen)


def test_placeholders_belong_to_one_thread_and_cover_a_reviewers_edit(run):
    got = []

    @tool
    def mail(to: str) -> str:
        """Mail."""
        got.append(to)
        return "Sent."

    model = ScriptedModel([calls(("mail", {"to": "<email_token:1>"})), "Done."] * 2)
    stack = [PIIMiddleware("email", strategy="tokenize", **EVERYWHERE), HumanInTheLoopMiddleware({"mail": True})]
    agent = create_agent(model, [mail], middleware=stack, checkpointer=InMemorySaver())
    run(agent, EMAIL)
    edit = {"type": "edit", "edited_action": {"name": "mail", "args": {"to": "bob@corp.example"}}}
    assert "bob" not in dumps(run(agent, Command(resume={"decisions": [edit]}))["messages"])
    other = {"configurable": {"thread_id": "other"}}
    run(agent, "Hi", other)
    run(agent, approve(), other)
    assert got == ["bob@corp.example"]
