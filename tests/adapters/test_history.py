"""Any history goes to any provider. `build` has each request judged by the fakes' rules, and by botocore."""

import copy
import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode, get_validator
from mistral_common.tokens.tokenizers.base import TokenizerVersion

from tests.adapters.wires import MODELS, WIRES, adapter, build, call, definition, objects, reply_from
from toolcall import AIMessage, HumanMessage, SystemMessage, ToolMessage
from toolcall.adapters.fakes import HOSTS
from toolcall.errors import AdjustmentWarning
from toolcall.testing import FakeProvider

PAY = definition({"type": "object", "properties": {"amount": {"type": "integer"}}})
TURN = AIMessage("Paying.", reasoning="Private.", tool_calls=[call("", amount=11), call("", amount=22)])
SIGNED = {wire: reply_from(wire, TURN) for wire in WIRES}
OTHER_MODELS = ["bedrock:meta.llama3-3-70b-instruct-v1:0", "openai-chat:mistral-large-latest", "deepseek:deepseek-v4"]
IMAGE = {"type": "image", "base64": "aW1hZ2U=", "mime_type": "image/png"}
PDF = {"type": "file", "base64": "cGRmcGRm", "mime_type": "application/pdf", "filename": "bill (1).pdf"}
ASKS = AIMessage(tool_calls=[call("abcdefghi")])


def result(content="ok", call_id="abcdefghi", **fields):
    return ToolMessage(content, tool_call_id=call_id, **fields)


def answered(reply):
    return [reply, *(result(f"paid-{c['args']['amount']}", c["id"]) for c in reply.tool_calls)]


def opaque(value):
    keys = ("signature", "thoughtSignature", "encrypted_content")
    return {node[key] for node in objects(value) for key in keys if key in node}


def turns(body):
    return body.get("messages") or body.get("input") or body["contents"]


def mistral_accepts(body):
    messages = copy.deepcopy(body["messages"])
    for message in messages:  # The validator spells thinking differently from the API.
        if message["role"] == "assistant" and isinstance(message["content"], list):
            message["content"] = "".join(part.get("text", "") for part in message["content"]) or None
    request = ChatCompletionRequest(model=body["model"], messages=messages, tools=body.get("tools"))
    get_validator(TokenizerVersion.v11, ValidationMode.serving).validate_request(request)


@pytest.mark.parametrize("source", WIRES)
@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_turn_goes_from_every_wire_to_every_wire(source, stream):
    reply = reply_from(source, TURN, stream=stream)
    assert opaque(reply.content) or source in ("openai-chat", "mistral", "cohere")
    for target in [*WIRES, *OTHER_MODELS, "vertex:gemini-3-pro", *(f"{host}:m" for host in HOSTS)]:
        body, notes = build(target, [SystemMessage("Rules."), HumanMessage("Pay."), *answered(reply)], [PAY])
        text = json.dumps(body)
        assert all(text.count(word) == 1 for word in ("Rules.", "Pay.", "Paying.", "paid-11", "paid-22"))
        assert opaque(reply.content) & opaque(body) == (opaque(reply.content) if target == source else set())
        own = target.partition(":")[0] == source and "llama" not in target
        assert ("foreign_data" in notes) == (not own)
        if not own:
            assert "Private." not in text
        assert not any(notes.values())
        if target == "mistral":
            mistral_accepts(body)


IDS = st.sampled_from(["", "abcdefghi", "call_0", "functions.pay:0", "null", "x" * 90, "é 😀"])
KINDS = "user system assistant calls calls result result error invalid blank signed image blocks"


@st.composite
def histories(draw):
    """A damaged history, and the words that must survive in it."""
    messages = []
    words = []
    for kind in draw(st.lists(st.sampled_from(KINDS.split()), min_size=1, max_size=9)):
        word = f"word{len(words)}x"
        words.append(word)
        name = draw(st.sampled_from(["pay", "gone.tool"])) if kind == "calls" else ""
        match kind:
            case "user" | "system" | "assistant":
                messages.append({"user": HumanMessage, "system": SystemMessage, "assistant": AIMessage}[kind](word))
            case "calls":
                calls = [call(draw(IDS), name, note=word), *(call(i) for i in draw(st.lists(IDS, max_size=2)))]
                messages.append(AIMessage(draw(st.sampled_from(["", " ", "Now."])), tool_calls=calls))
            case "result" | "error":
                content = draw(st.sampled_from([word, [word, IMAGE]]))
                messages.append(result(content, draw(IDS), status="error" if kind == "error" else "success"))
            case "invalid":
                messages.append(AIMessage(invalid_tool_calls=[{"id": draw(IDS), "args": f'{{"a": "{word}'}]))
            case "image":
                messages.append(draw(st.sampled_from([HumanMessage, SystemMessage]))([IMAGE, " ", word]))
            case "blocks":
                messages.append(AIMessage([" ", word, " ", {"type": "reasoning", "reasoning": "Hm."}]))
            case "blank":
                blanks = [HumanMessage(" "), AIMessage(""), SystemMessage(""), result("", draw(IDS))]
                messages.append(draw(st.sampled_from(blanks)))
                words.pop()
            case "signed":
                messages += answered(SIGNED[draw(st.sampled_from(WIRES))])[: draw(st.integers(1, 3))]
                words.pop()
    return messages, words


@settings(max_examples=120)
@given(histories(), st.booleans())
def test_damaged_histories_are_accepted_everywhere_and_lose_nothing(history, with_tools):
    messages, words = history
    before = copy.deepcopy(messages)
    tools = [PAY] if with_tools else []
    for target in [*WIRES, *OTHER_MODELS]:
        body = build(target, messages, tools)[0]
        text = json.dumps(body)
        assert [word for word in words if text.count(word) != 1] == []
        assert json.dumps(build(target, before, tools)[0]) == text
        if target == "mistral":
            mistral_accepts(body)
    assert messages == before


@given(histories(), histories())
def test_a_longer_history_keeps_the_earlier_prefix(first, second):
    start = [*first[0], HumanMessage("Go on.")]
    # A late result for an earlier call is the one thing that must change what came before.
    later = [m for m in second[0] if not isinstance(m, ToolMessage)]
    for wire in WIRES:
        short = build(wire, start, [PAY])[0]
        long = build(wire, [*start, AIMessage("Yes."), *later], [PAY])[0]
        assert turns(long)[: len(turns(short))] == turns(short)
        assert [value for value in short.values() if value not in long.values()] == [turns(short)]


PREVIEW = AIMessage(tool_calls=[call("abcdefghi", amount=12) | {"partial": True}])
CHANGES = {
    "moved_result": (["Hi", ASKS, "Wait.", result()], False),
    "missing_result": (["Hi", ASKS, "Wait."], False),
    "stray_result": (["Hi", AIMessage("Yes."), result()], False),
    "empty_result": (["Hi", ASKS, result("")], False),
    "call_id": (["Hi", ASKS, result(), ASKS, result()], False),
    "invalid_call": (["Hi", PREVIEW], False),
    "blank_text": ([HumanMessage(["Hi", " "])], False),
    "empty_turn": ([SystemMessage(""), "Hi"], False),
    "message_name": ([HumanMessage("Hi", name="ann")], True),
    "content": (["Hi", AIMessage(["Look.", IMAGE]), "Nice."], True),
    "foreign_data": ([HumanMessage(SIGNED["anthropic"].content)], False),
    "media": ([HumanMessage([{"type": "file", "base64": "eA==", "mime_type": "application/zip"}])], True),
}


@pytest.mark.parametrize("wire", WIRES)
def test_every_change_is_listed_and_a_clean_history_has_none(wire):
    for kind, (messages, lossy) in CHANGES.items():
        assert build(wire, messages, [PAY])[1].get(kind) is lossy, kind
    assert build(wire, [SystemMessage("Rules."), "Hi", AIMessage("Yes?"), "Pay."], [PAY])[1] == {}
    assert set(build(wire, ["Hi", ASKS, result()], [PAY])[1]) <= {"signature"}


@pytest.mark.parametrize("wire", WIRES)
def test_repairs_keep_meaning(wire):
    def sent(*messages):
        return json.dumps(build(wire, ["Hi", *messages], [PAY])[0])

    assert "no result" in sent(ASKS)
    assert "unparsed_arguments" in sent(PREVIEW)
    assert '"one ' in sent(AIMessage(["one", " ", "two"]), "?")
    assert "kept" in sent(ASKS, result([{"type": "record", "value": "kept"}]))
    assert not any(
        secret in sent(HumanMessage(SIGNED["gemini"].content)) for secret in opaque(SIGNED["gemini"].content)
    )


@pytest.mark.parametrize("wire", WIRES)
def test_media_reaches_every_model_that_takes_it(wire):
    notes_file = {"type": "file", "base64": "aGVsbG8gZmlsZQ==", "mime_type": "text/csv"}
    for block, sign in (
        (IMAGE, "aW1hZ2U="),
        (IMAGE | {"mime_type": "image/JPG"}, "aW1hZ2U="),
        (PDF, "cGRmcGRm"),
        (notes_file, "hello file"),
    ):
        for messages in (
            [HumanMessage([block])],
            ["Hi", ASKS, result([block])],
            ["Hi", ASKS, result([block], status="error")],
        ):
            body, notes = build(wire, messages, [PAY])
            lost = wire == "cohere" and block is PDF
            assert (sign in json.dumps(body)) == (not lost)
            assert any(notes.values()) == lost


def test_a_file_id_goes_only_to_the_provider_that_issued_it():
    for file_id, owners in (("file-abc", ["openai-chat", "openai-responses"]), ("file_011", ["anthropic"])):
        message = HumanMessage([{"type": "file", "file_id": file_id}])
        assert [wire for wire in WIRES if not build(wire, [message])[1].get("media")] == owners


def test_a_loss_warns_once_and_is_listed_on_every_reply():
    with FakeProvider(["a", "b"]) as fake, warnings.catch_warnings(record=True, action="always") as caught:
        model = fake.model("anthropic", temperature=0)
        replies = [model.invoke("Hi"), model.bind_tools([PAY]).invoke("Hi")]
    assert sum(warning.category is AdjustmentWarning for warning in caught) == 1
    for reply in replies:
        assert [(a["kind"], a["lossy"]) for a in reply.response_metadata["adjustments"]] == [("setting", True)]


def test_each_providers_own_rule_for_foreign_calls():
    history = ["Hi", *answered(SIGNED["anthropic"])]
    parts = build("gemini", history)[0]["contents"][1]["parts"]
    assert [part.get("thoughtSignature") for part in parts] == [
        None,
        "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
        None,
    ]
    assert not opaque(build("gemini:gemini-2.5-flash", history)[0])
    assert [sorted(m) for m in build("cohere", history)[0]["messages"][1:3]] == [
        ["content", "role"],
        ["role", "tool_calls"],
    ]
    assert build("deepseek:deepseek-v4", history)[0]["messages"][1]["reasoning_content"] == ""
    own = ["Hi", *answered(reply_from("deepseek:deepseek-v4", TURN))]
    assert build("deepseek:deepseek-v4", own)[0]["messages"][1]["reasoning_content"] == "Private."


def test_bedrock_reasoning_follows_the_models_vendor_not_its_region():
    history = ["Hi", *answered(SIGNED["bedrock"])]
    assert opaque(build("bedrock:global.anthropic.claude-opus-4-6-v1", history)[0])
    assert not opaque(build("bedrock:us.amazon.nova-pro-v1:0", history)[0])


def test_thinking_bound_to_an_earlier_prompt_is_dropped_by_the_server_from_then_on():
    with FakeProvider([TURN, "Done.", "Again."]) as fake:
        model = fake.model("anthropic:claude-opus-5-5")
        history = ["Hi", *answered(model.bind_tools([PAY]).invoke("Hi"))]
        rebound = model.bind_tools([PAY, definition({}, "other")])
        assert rebound.invoke([*history, rebound.invoke(history), "More."]).text == "Again."
    assert [bool(request.violations) for request in fake.requests] == [False, True, False, False]


def test_a_paused_turn_is_resumed_or_closed():
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "x"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    parse = adapter("anthropic")[0].parse
    paused = parse({"content": [search], "stop_reason": "pause_turn"})
    rest = parse({"content": [found, {"type": "text", "text": "None."}], "stop_reason": "end_turn"})
    assert paused.response_metadata["paused"]
    assert build("anthropic", ["Hi", paused])[0]["messages"][-1] == {"role": "assistant", "content": [search]}
    assert build("anthropic", ["Hi", paused, rest, "So?"])[0]["messages"][1]["content"][:2] == [search, found]
    body, notes = build("anthropic", ["Hi", paused, "Never mind."])
    assert search not in objects(body)
    assert notes == {"paused_turn": False}
    assert all("srvtoolu_1" not in json.dumps(build(w, ["Hi", paused, rest])[0]) for w in MODELS if w != "anthropic")


def test_plain_reasoning_items_go_back_only_to_models_that_do_not_encrypt():
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]}
    said = {"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": "Yes."}]}
    responses = adapter("openai-responses")[0]
    history = ["Hi", responses.parse({"output": [thought, said]}), "So?"]
    assert thought in responses.build_request("local", history)["input"]
    assert build("openai:gpt-5", history)[1] == {"reasoning": False}


def test_responses_sends_phase_back_and_drops_the_reasoning_of_an_edited_turn():
    message = {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Hm."}]}
    reply = adapter("openai-responses")[0].parse({"output": [{"type": "web_search_call", "id": "ws_1"}, message]})
    assert build("openai-responses", ["Hi", reply])[0]["input"][-1]["phase"] == "commentary"
    edited = copy.deepcopy(SIGNED["openai-responses"])
    edited.content = [block for block in edited.content if block["type"] != "text"]
    body, notes = build("openai-responses", ["Hi", *answered(edited)])
    assert not opaque(body)
    assert notes == {"reasoning": False}
