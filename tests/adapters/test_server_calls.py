"""Tools that Anthropic and Gemini run themselves, beside ours. The replies are written by hand from the SDKs' types."""

import pytest

from tests.adapters.wires import adapter, build, definition, objects
from toolcall import AIMessage, ToolMessage, convert_to_messages
from toolcall.messages import safe_cuts

PAY = definition({"type": "object", "properties": {"amount": {"type": "integer"}}})
PROGRAM = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {"code": "..."}}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_2", "name": "web_search", "input": {"query": "rates"}}
OUTPUT = {"type": "code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": {"stdout": "paid"}}
CALLER = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}


def claude(*content, stop="tool_use", **fields):
    body = {"id": "msg_1", "content": list(content), "stop_reason": stop, **fields}
    return adapter("anthropic")[0].parse(body, [PAY])


def use(number, **fields):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": "pay", "input": {"amount": number}, **fields}


def result(number):
    return ToolMessage("paid", tool_call_id=f"toolu_{number}")


def waiting_program():
    return ["Go", claude(PROGRAM, use(1, caller=CALLER), container={"id": "container_1"}), result(1)]


def block_types(body):
    return [node["type"] for node in objects(body["messages"]) if "type" in node]


def test_a_programs_call_goes_back_with_its_caller_and_container():
    body, _ = build("anthropic", waiting_program(), [PAY])
    assert body["container"] == "container_1"
    assert body["messages"][1]["content"] == [PROGRAM, use(1, caller=CALLER)]


def test_a_program_stays_open_over_several_calls():
    body, _ = build("anthropic", [*waiting_program(), claude(use(2, caller=CALLER)), result(2)], [PAY])
    assert body["container"] == "container_1"
    assert body["messages"][1]["content"][0] == PROGRAM


def test_a_finished_program_stays_whole_and_needs_no_container():
    finished = claude(OUTPUT, stop="end_turn", container={"id": "container_1"})
    body, _ = build("anthropic", [*waiting_program(), finished, "Thanks."], [PAY])
    assert "container" not in body
    assert body["messages"][1]["content"] == [PROGRAM, use(1, caller=CALLER)]


@pytest.mark.parametrize(
    "sequel",
    [["Never mind."], [AIMessage("Paid."), "Thanks."], [claude(use(2)), result(2)]],
    ids=["the user speaks", "another model answers", "the model goes on without it"],
)
def test_an_abandoned_program_becomes_text_and_its_calls_stay(sequel):
    body, notes = build("anthropic", [*waiting_program(), *sequel], [PAY])
    unfinished = {"type": "text", "text": "[A call to code_execution was not finished.]"}
    assert body["messages"][1]["content"] == [unfinished, use(1)]
    assert "container" not in body
    assert "paused_turn" in notes


def long_program():
    return [*waiting_program(), claude(use(2, caller=CALLER)), result(2), claude(OUTPUT, stop="end_turn"), "Thanks."]


def test_a_history_is_not_cut_inside_a_program():
    assert safe_cuts(convert_to_messages(long_program())) == [0, 1, 6, 7]


def test_nothing_refers_to_a_program_that_was_cut_off_by_hand():
    body, _ = build("anthropic", ["Summary.", *long_program()[3:]], [PAY])
    assert body["messages"][1]["content"] == [use(2)]
    assert body["messages"][3]["content"] == [{"type": "text", "text": "[The result of an earlier call is left out.]"}]


@pytest.mark.parametrize("odd", [["x"], {"x": 1}])
def test_an_id_that_is_not_text_does_not_stop_the_next_request(odd):
    content = [{**PROGRAM, "id": odd}, use(1), {**OUTPUT, "tool_use_id": odd}]
    body, _ = build("anthropic", ["Go", claude(*content, container=odd), result(1), "Thanks."], [PAY])
    assert block_types(body) == ["text", "text", "tool_use", "text", "tool_result", "text", "text"]


def test_repairing_a_program_leaves_the_callers_messages_alone():
    history = waiting_program()
    build("anthropic", [*history, "Never mind."], [PAY])
    assert history == waiting_program()


def test_a_search_beside_a_call_stays_open_for_the_results():
    body, _ = build("anthropic", ["Go", claude(SEARCH, use(1)), result(1)], [PAY])
    assert "server_tool_use" in block_types(body)


def test_a_search_beside_a_call_is_closed_when_the_user_speaks():
    body, _ = build("anthropic", ["Go", claude(SEARCH, use(1)), result(1), "Never mind."], [PAY])
    assert "server_tool_use" not in block_types(body)


def test_every_open_call_of_a_paused_turn_is_closed_when_the_user_speaks():
    body, _ = build("anthropic", ["Go", claude(SEARCH, PROGRAM, stop="pause_turn"), "Never mind."], [PAY])
    assert "server_tool_use" not in block_types(body)


@pytest.mark.parametrize(
    ("model", "tools", "expected"),
    [
        ("gemini:gemini-4-argon", [PAY, {"googleSearch": {}}], True),
        ("gemini:gemini-4-argon", [PAY, {"file_search": {}}], True),
        ("gemini:gemini-4-argon", [PAY], None),
        ("gemini:gemini-4-argon", [{"googleSearch": {}}], None),
        ("gemini:gemini-2.5-flash", [PAY, {"googleSearch": {}}], None),
        ("vertex:gemini-4-argon", [PAY, {"googleSearch": {}}], None),
    ],
)
def test_only_the_gemini_api_is_told_of_built_in_tools_beside_functions(model, tools, expected):
    body, _ = build(model, tools=tools)
    assert body.get("toolConfig", {}).get("includeServerSideToolInvocations") is expected


def test_every_built_in_tool_of_geminis_sdk_is_sent():
    from google.genai.types import Tool

    for name, field in Tool.model_fields.items():
        if name != "function_declarations":
            for spelling in (name, field.alias):
                body, _ = build("vertex:gemini-4-argon", tools=[{spelling: {}}])
                assert body["tools"] == [{spelling: {}}]


def test_auto_is_sent_as_validated_beside_built_in_tools():
    body, _ = build("gemini:gemini-4-argon", tools=[PAY, {"googleSearch": {}}], tool_choice="auto")
    assert body["toolConfig"]["functionCallingConfig"] == {"mode": "VALIDATED"}


def test_a_program_gets_only_text():
    image = {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}
    receipt = ToolMessage([{"type": "text", "text": "paid"}, image], tool_call_id="toolu_1")
    body, notes = build("anthropic", [*waiting_program()[:2], receipt], [PAY])
    assert "image" not in block_types(body)
    assert (body["container"], notes) == ("container_1", {"media": True})
