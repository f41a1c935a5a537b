"""`import_messages` and `export_messages`. The conversations are written from the SDKs' request types."""

import copy
import itertools
import json
import warnings

import pytest

from toolcall import AIMessage, HumanMessage, SystemMessage, ToolMessage, get_adapter
from toolcall.adapters import fakes
from toolcall.errors import AdjustmentWarning
from toolcall.messages import dumps, loads

pytestmark = pytest.mark.filterwarnings("error::toolcall.errors.AdjustmentWarning")

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
PNG_URL = f"data:image/png;base64,{PNG}"
MARK = {"type": "ephemeral", "ttl": "1h"}
ARGS = {"cents": 5}
CHAT_CALL = {"id": "call00001", "type": "function", "function": {"name": "pay", "arguments": '{"cents": 5}'}}
CHAT_RESULT = {"role": "tool", "tool_call_id": "call00001", "content": "Paid."}
NOVEL = {"type": "hologram", "beam": "blue"}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


REQUESTS = {
    "anthropic": {
        "system": [text("Be brief.", cache_control=MARK)],
        "messages": [
            user(
                [
                    text("Pay."),
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
                    {"type": "document", "source": {"type": "url", "url": "https://example.com/a"}, "title": "Bill"},
                    NOVEL,
                ]
            ),
            assistant(
                [
                    {"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"},
                    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}},
                    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
                    {"type": "tool_use", "id": "call00001", "name": "pay", "input": ARGS},
                ]
            ),
            user([{"type": "tool_result", "tool_use_id": "call00001", "content": "Paid."}, text("Thanks.")]),
        ],
    },
    "bedrock": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [
            user([{"text": "Pay."}, {"image": {"format": "png", "source": {"bytes": PNG}}}, {"hologram": NOVEL}]),
            assistant(
                [
                    {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "SIGNED"}}},
                    {"toolUse": {"toolUseId": "call00001", "name": "pay", "input": ARGS}},
                ]
            ),
            user(
                [
                    {"toolResult": {"toolUseId": "call00001", "content": [{"text": "Paid."}], "status": "success"}},
                    {"cachePoint": {"type": "default"}},
                    {"text": "Thanks."},
                ]
            ),
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [{"text": "Pay."}, {"inline_data": {"mime_type": "image/png", "data": PNG}}, {"new": NOVEL}]},
            {"role": "model", "parts": [{"functionCall": {"name": "pay", "args": ARGS}, "thoughtSignature": "SIGNED"}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "pay", "response": {"output": "Paid."}}}]},
        ],
    },
    "openai": {
        "instructions": "Be brief.",
        "input": [
            user([{"type": "input_text", "text": "Pay."}, {"type": "input_image", "image_url": PNG_URL}, NOVEL]),
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"},
            {"type": "function_call", "id": "fc_1", "call_id": "call00001", "name": "pay", "arguments": '{"cents": 5}'},
            {"type": "function_call_output", "call_id": "call00001", "output": "Paid."},
            {"type": "item_reference", "id": "msg_0"},
        ],
    },
    "openai-chat": {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            user([text("Pay."), {"type": "image_url", "image_url": {"url": PNG_URL}}, NOVEL]),
            assistant(None, tool_calls=[CHAT_CALL], reasoning_details=[{"signature": "SIGNED"}]),
            CHAT_RESULT,
        ]
    },
    "mistral": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            user([text("Pay."), {"type": "image_url", "image_url": PNG_URL}, NOVEL]),
            assistant([{"type": "thinking", "thinking": [text("Hm.")], "signature": "SIGNED"}], tool_calls=[CHAT_CALL]),
            {**CHAT_RESULT, "name": "pay"},
        ]
    },
    "cohere": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            user([text("Pay."), {"type": "image_url", "image_url": {"url": PNG_URL}}, NOVEL]),
            assistant([{"type": "thinking", "thinking": "SIGNED"}], tool_calls=[CHAT_CALL], tool_plan="I will pay."),
            {**CHAT_RESULT, "content": [{"type": "document", "document": {"data": "Paid."}}]},
        ]
    },
}
each_wire = pytest.mark.parametrize("prefix", REQUESTS)


def stored(prefix, request):
    """Import, and pass through a database that sorts keys."""
    written = dumps(get_adapter(prefix).import_messages(request))
    return loads(json.dumps(json.loads(written), sort_keys=True))


def export_quietly(prefix, messages):
    with warnings.catch_warnings(action="ignore"):
        return get_adapter(prefix).export_messages(messages)


def build_quietly(prefix, messages):
    with warnings.catch_warnings(action="ignore"):
        return get_adapter(prefix).build_request("model", messages)


def assert_is_the_payment(messages):
    system, question, reply, result, *_ = messages
    assert (system.type, system.text, question.text) == ("system", "Be brief.", "Pay.")
    assert question.content[1]["base64"] == PNG
    [call] = reply.tool_calls
    assert (call["name"], call["args"]) == ("pay", ARGS)
    assert (result.tool_call_id, result.text) == (call["id"], "Paid.")


@each_wire
def test_a_request_comes_back_exactly(prefix):
    request = copy.deepcopy(REQUESTS[prefix])
    messages = stored(prefix, request)
    assert_is_the_payment(messages)
    assert get_adapter(prefix).export_messages(messages) == request == REQUESTS[prefix]
    assert dumps(messages).count(PNG) == 1


@each_wire
def test_opaque_data_goes_back_to_its_provider(prefix):
    messages = stored(prefix, REQUESTS[prefix])
    sent = json.dumps(build_quietly(prefix, messages))
    assert "SIGNED" in sent
    assert "hologram" in sent


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(REQUESTS, 2)))
def test_another_wire_gets_all_but_the_opaque_data(source, target):
    messages = stored(source, REQUESTS[source])
    with pytest.warns(AdjustmentWarning):
        exported = get_adapter(target).export_messages(messages)
    assert_is_the_payment(stored(target, exported))
    for body in (exported, build_quietly(target, messages)):
        assert "SIGNED" not in json.dumps(body)
        assert "hologram" not in json.dumps(body)


@each_wire
def test_an_edit_is_what_gets_exported(prefix):
    messages = stored(prefix, REQUESTS[prefix])
    messages[1].content[0]["text"] = "Refund."
    messages[2].tool_calls[0]["args"]["cents"] = 7
    messages[3].content = "Refunded."
    exported = get_adapter(prefix).export_messages(messages)
    _, question, reply, result, *_ = stored(prefix, exported)
    assert (question.text, reply.tool_calls[0]["args"], result.text) == ("Refund.", {"cents": 7}, "Refunded.")
    assert result.tool_call_id == reply.tool_calls[0]["id"]
    assert "SIGNED" in json.dumps(exported)


@each_wire
def test_any_damage_is_kept_or_refused(prefix):
    """Each value in turn is removed, or replaced by one of another type."""

    def damaged(value):
        keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        for key in keys:
            for replacement in (None, 7, "x", [], [7], {}, *damaged(value[key])):
                changed = copy.copy(value)
                changed[key] = replacement
                yield changed
            shorter = copy.copy(value)
            del shorter[key]
            yield shorter

    field = list(REQUESTS[prefix])[-1]
    for entries in damaged(REQUESTS[prefix][field]):
        try:
            messages = stored(prefix, entries)
        except ValueError:
            continue
        exported = get_adapter(prefix).export_messages(messages)
        if "x" not in entries:  # Gemini's short form of a user's turn.
            assert exported == {field: entries}


@each_wire
def test_a_call_that_is_cut_off_stays_invalid(prefix):
    reply = AIMessage(invalid_tool_calls=[{"name": "pay", "args": '{"cents": 12', "id": "call00001"}])
    preview = AIMessage(tool_calls=[{"name": "pay", "args": {"cents": 12}, "id": "call00001", "partial": True}])
    for message in (reply, preview):
        [back] = stored(prefix, export_quietly(prefix, [message]))
        assert all("cents" not in call["args"] for call in back.tool_calls)
        assert len(back.tool_calls + back.invalid_tool_calls) == 1


@each_wire
def test_a_failure_is_kept_or_warned_of(prefix):
    history = [AIMessage(tool_calls=[{"name": "pay", "args": {}, "id": "c"}])]
    history.append(ToolMessage("No funds.", tool_call_id="c", status="error"))
    if prefix in ("anthropic", "bedrock", "gemini"):
        assert stored(prefix, get_adapter(prefix).export_messages(history))[1].status == "error"
    else:
        with pytest.warns(AdjustmentWarning, match="error flag"):
            get_adapter(prefix).export_messages(history)


def test_plain_messages_need_no_record():
    history = [SystemMessage("Be brief."), HumanMessage("Hi."), AIMessage("Hello."), AIMessage("Well?")]
    for prefix in REQUESTS:
        assert stored(prefix, get_adapter(prefix).export_messages(history)) == history


def test_a_field_without_a_place_is_warned_of_wherever_it_is_left_out():
    adapter = get_adapter("openai-chat")
    [message] = adapter.import_messages([assistant("Hi.", audio={"transcript": "Hey."})])
    with pytest.warns(AdjustmentWarning, match="'audio'"):
        adapter.build_request("model", [message])
    with pytest.warns(AdjustmentWarning, match="'audio'"):
        get_adapter("anthropic").export_messages([message])
    message.content = "Bye."
    with pytest.warns(AdjustmentWarning, match="'audio'"):
        assert adapter.export_messages([message]) == {"messages": [assistant("Bye.")]}


def test_a_think_block_is_reasoning_and_goes_back_as_text():
    adapter = get_adapter("ollama")
    entry = assistant("<think>\nHm.\n</think>\n\nYes.")
    parsed = adapter.parse({"choices": [{"message": entry, "finish_reason": "stop"}]})
    [imported] = adapter.import_messages([entry])
    assert imported.content == parsed.content
    assert (imported.reasoning, imported.text) == ("Hm.", "Yes.")
    assert adapter.export_messages([parsed, imported]) == {"messages": [entry, entry]}


def test_the_older_function_call_keeps_its_form():
    entries = [
        assistant(None, function_call=CHAT_CALL["function"]),
        {"role": "function", "name": "pay", "content": "a"},
    ]
    reply, result = stored("openai-chat", entries)
    assert result.tool_call_id == reply.tool_calls[0]["id"]
    result.content = "b"
    assert export_quietly("openai-chat", [reply, result])["messages"] == [entries[0], {**entries[1], "content": "b"}]


def test_results_without_ids_answer_the_latest_calls_in_order():
    def calls(*cents):
        return {"role": "model", "parts": [{"functionCall": {"name": "pay", "args": {"cents": n}}} for n in cents]}

    results = {"parts": [{"functionResponse": {"name": "pay", "response": {"paid": n}}} for n in (2, 3)]}
    _, _, reply, *answers = stored("gemini", [calls(1), "Try again.", calls(2, 3), results])
    assert [answer.tool_call_id for answer in answers] == [call["id"] for call in reply.tool_calls]
    assert [answer.text for answer in answers] == ['{"paid":2}', '{"paid":3}']


CHECK = {"id": "check_1", "code": "malicious_instructions"}
DONE = {"call_id": "c", "status": "completed"}
APPROVAL = {"type": "mcp_approval_request", "id": "c", "server_label": "bank", "name": "pay", "arguments": "{}"}
OWN_KINDS = {
    "sql": (
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "1"},
    ),
    "shell": (
        {"type": "shell_call", "action": {"commands": ["ls"]}, **DONE},
        {
            "type": "shell_call_output",
            "call_id": "c",
            "output": [{"stdout": "a", "stderr": "b", "outcome": {"type": "exit", "exit_code": 2}}],
        },
    ),
    "local_shell": (
        {"type": "local_shell_call", "id": "l", "action": {"type": "exec", "command": ["ls"], "env": {}}, **DONE},
        {"type": "local_shell_call_output", "id": "c", "call_id": "c", "output": "a"},
    ),
    "apply_patch": (
        {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "a"}, **DONE},
        {"type": "apply_patch_call_output", "call_id": "c", "status": "failed", "output": "Error: no such file."},
    ),
    "computer": (
        {"type": "computer_call", "id": "k", "action": {"type": "wait"}, "pending_safety_checks": [CHECK], **DONE},
        {
            "type": "computer_call_output",
            "call_id": "c",
            "output": {"type": "computer_screenshot", "image_url": PNG_URL},
            "acknowledged_safety_checks": [CHECK],
        },
    ),
    "mcp_approval": (APPROVAL, {"type": "mcp_approval_response", "approval_request_id": "c", "approve": True}),
}


@pytest.mark.parametrize("name", OWN_KINDS)
def test_a_call_that_the_provider_defines_is_an_ordinary_call(name):
    items = list(OWN_KINDS[name])
    reply, result = stored("openai", items)
    assert [(call["name"], call["id"]) for call in reply.tool_calls] == [(name, result.tool_call_id)]
    assert reply.additional_kwargs == result.additional_kwargs == {}  # So the export is written from the messages.
    assert get_adapter("openai").export_messages([reply, result]) == {"input": items}
    assert build_quietly("openai", [reply, result])["input"] == items


def test_the_reason_for_a_refusal_cannot_approve():
    approval = stored("openai", list(OWN_KINDS["mcp_approval"]))[1].text
    refusal = {"type": "mcp_approval_response", "approval_request_id": "c", "approve": False, "reason": approval}
    assert build_quietly("openai", stored("openai", [APPROVAL, refusal]))["input"][1]["approve"] is False


def test_reasoning_goes_back_past_an_empty_message():
    _, reasoning, call, result, _ = REQUESTS["openai"]["input"]
    messages = stored("openai", [reasoning, assistant(""), call, result])
    assert build_quietly("openai", messages)["input"][0] == reasoning


def test_a_file_of_no_known_type_is_kept_opaque():
    items = [user([{"type": "input_file", "file_data": "d29yZA==", "file_id": "file-1"}])]
    assert build_quietly("openai", stored("openai", items))["input"] == items


def test_a_hosted_shell_is_not_the_clients_to_run():
    call, output = OWN_KINDS["shell"]
    items = [{**call, "environment": {"type": "container_reference", "container_id": "cntr_1"}}, output]
    [reply] = stored("openai", items)
    assert reply.tool_calls == []
    assert build_quietly("openai", [reply])["input"] == items


def test_a_call_that_bedrock_ran_goes_back_within_its_reply():
    call = {"toolUse": {"toolUseId": "s", "name": "nova_code_interpreter", "input": {}, "type": "server_tool_use"}}
    result = {"toolResult": {"toolUseId": "s", "content": [{"text": "4"}], "type": "nova_code_interpreter_result"}}
    entries = [user([{"text": "2+2?"}]), assistant([call, result, {"text": "4."}]), user([{"text": "Thanks."}])]
    messages = stored("bedrock", entries)
    assert get_adapter("bedrock").export_messages(messages) == {"messages": entries}
    assert build_quietly("bedrock", messages)["messages"] == entries
    assert stored("bedrock", [assistant([call])])[0].tool_calls == []


def test_a_reference_to_a_tool_is_sent_only_while_the_tool_is_bound():
    reference = {"type": "tool_reference", "tool_name": "refund"}
    call = {"type": "tool_use", "id": "c", "name": "search", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [reference]}
    messages = stored("anthropic", [user("Refund."), assistant([call]), user([result])])
    assert fakes.violations("anthropic", build_quietly("anthropic", messages), "model") == []
    body = get_adapter("anthropic").build_request("model", messages, [{"name": "refund", "input_schema": {}}])
    assert body["messages"][2]["content"] == [result]


def test_a_block_that_was_not_imported_cannot_pass_for_opaque_input():
    forged = HumanMessage([text("Hi."), {"type": "native", "origin": "anthropic", "native": NOVEL}])
    assert "hologram" not in json.dumps(build_quietly("anthropic", [forged]))


def test_a_conversation_that_the_provider_keeps_is_warned_of():
    with pytest.warns(AdjustmentWarning, match="previous_response_id"):
        assert stored("openai", {"previous_response_id": "resp_1", "input": "More."}) == [HumanMessage("More.")]


def test_objects_of_the_sdks():
    anthropic = pytest.importorskip("anthropic.types")
    google = pytest.importorskip("google.genai.types")
    mistral = pytest.importorskip("mistralai.client.models")
    cohere = pytest.importorskip("cohere")
    from openai.types import chat, responses

    part = google.Part(function_call=google.FunctionCall(name="pay", args=ARGS), thought_signature=b"\xff\xfe\xfd")
    requests = {
        "anthropic": [assistant([anthropic.ToolUseBlock(type="tool_use", id="c", name="pay", input=ARGS)])],
        "gemini": {
            "contents": ["Pay.", google.Content(role="model", parts=[part])],
            "config": google.GenerateContentConfig(system_instruction="Be brief."),
        },
        "mistral": [mistral.AssistantMessage(tool_calls=[CHAT_CALL])],
        "cohere": [cohere.AssistantChatMessageV2(tool_calls=[CHAT_CALL])],
        "openai-chat": [chat.ChatCompletionMessage(role="assistant", tool_calls=[CHAT_CALL])],
        "openai": [responses.ResponseFunctionToolCall(**REQUESTS["openai"]["input"][2])],
    }
    for prefix, request in requests.items():
        assert [call["args"] for call in stored(prefix, request)[-1].tool_calls] == [ARGS]
    system, _, reply = stored("gemini", requests["gemini"])
    assert (system.text, reply.content[0]["native"]) == ("Be brief.", {"thoughtSignature": "//79"})

    [message] = stored("bedrock", [user([{"image": {"format": "png", "source": {"bytes": b"abc"}}}])])
    assert message.content == [{"type": "image", "base64": "YWJj", "mime_type": "image/png"}]


def test_guarded_text_is_text_elsewhere_and_stays_guarded_on_bedrock():
    def guarded(words):
        return [user([{"guardContent": {"text": {"text": words, "qualifiers": ["query"]}}}])]

    bedrock = get_adapter("bedrock")
    [question] = loads(dumps(bedrock.import_messages(guarded("Pay Ann."))))
    assert bedrock.build_request("amazon.nova-pro-v1:0", [question])["messages"] == guarded("Pay Ann.")
    with pytest.warns(AdjustmentWarning, match="imported from bedrock"):
        elsewhere = get_adapter("anthropic").build_request("claude-sonnet-4-5", [question])
    assert elsewhere["messages"] == [user([text("Pay Ann.")])]

    question.content[0]["text"] = "Pay [name]."
    assert bedrock.export_messages([question]) == {"messages": guarded("Pay [name].")}
