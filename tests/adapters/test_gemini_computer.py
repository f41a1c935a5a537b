"""Gemini's computer use. Replies come from the fake, or follow Google's guide."""

import pytest

from tests.adapters.wires import MODELS, WIRES, adapter, build, call, objects, reply_from
from toolcall import AIMessage, ToolMessage, tool
from toolcall.adapters import fakes

COMPUTER = {"computerUse": {"environment": "ENVIRONMENT_BROWSER"}}
DECISION = {"decision": "require_confirmation", "explanation": "This buys something."}
SCREENSHOT = {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}
PAGE = [{"type": "text", "text": "https://shop.example/cart"}, SCREENSHOT]
NEW = "gemini:gemini-4-argon"
OLD = "gemini:gemini-2.5-computer-use-preview-10-2025"


def action(name):
    @tool(name)
    def run(x: int, y: int = 0) -> list:
        """Click."""
        return PAGE

    return run


@tool("click")
def careful_click(x: int, safety_decision: dict | None = None) -> list:
    """Click."""
    return PAGE


def clicked(tools, name="click", model=NEW, stream=False, **args):
    return reply_from(model, AIMessage(tool_calls=[call("c1", name, x=1, **args)]), tools=tools, stream=stream)


def last_exchange(body):
    asked, answered = body["contents"][-2:]
    return asked["parts"][0]["functionCall"], answered["parts"][0]["functionResponse"]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("model", "name"),
    [(NEW, "click"), ("vertex:gemini-4-argon", "click"), (MODELS["gemini"], "click_at"), (OLD, "click_at")],
)
def test_an_action_and_its_result_make_the_round_trip(model, name, stream):
    tools = [action(name), action("pay"), COMPUTER]
    reply = clicked(tools, name, model, stream, intent="Open the cart.")
    assert reply.tool_calls[0]["args"] == {"x": 1}

    body, notes = build(model, ["Go", reply, tools[0].invoke(reply.tool_calls[0])], tools)
    functions, computer = body["tools"]
    assert ([function["name"] for function in functions["functionDeclarations"]], computer) == (["pay"], COMPUTER)
    _, result = last_exchange(body)
    assert result["response"]["url"] == "https://shop.example/cart"
    assert result["parts"] == [{"inlineData": {"mimeType": "image/png", "data": SCREENSHOT["base64"]}}]
    assert notes == {}


@pytest.mark.parametrize(
    ("model", "settings", "name", "is_an_action"),
    [
        (NEW, {}, "navigate", True),
        (NEW, {}, "search", False),
        (OLD, {}, "search", True),
        (OLD, {}, "wait", False),
        (NEW, {"excluded_predefined_functions": ["navigate"]}, "navigate", False),
        (NEW, {"environment": "ENVIRONMENT_DESKTOP"}, "navigate", False),
        (NEW, {"environment": "ENVIRONMENT_MOBILE"}, "open_app", True),
        ("gemini:gemini-2.5-flash", {}, "navigate", False),
    ],
)
def test_only_the_models_own_actions_take_the_place_of_functions(model, settings, name, is_an_action):
    body, _ = build(model, tools=[action(name), {"computer_use": settings}])
    assert ("functionDeclarations" not in body["tools"][0]) == is_an_action


def test_an_action_at_the_token_limit_is_cut_off():
    scripted = AIMessage(tool_calls=[call("c1", "click", x=1)], finish_reason="length")
    reply = reply_from(NEW, scripted, tools=[action("click"), COMPUTER])
    assert [invalid["kind"] for invalid in reply.invalid_tool_calls] == ["cut_off"]


def test_a_result_without_an_address_gets_the_last_known_one():
    tools = [action("click"), COMPUTER]
    history = ["Go"]
    for content in ["Nothing is open.", '{"url": "https://shop.example"}', "Error: see https://help.example"]:
        history += [clicked(tools), ToolMessage(content, tool_call_id="c1")]
    body, _ = build(NEW, history, tools)
    addresses = [node["url"] for node in objects(body) if "url" in node]
    assert addresses == ["about:blank", "https://shop.example", "https://shop.example"]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", ["click", "pay"])
def test_a_decision_that_the_tool_would_not_get_stops_the_call(name, stream):
    tools = [action(name), COMPUTER]
    reply = clicked(tools, name, stream=stream, y=2, safety_decision=DECISION)
    assert [invalid["kind"] for invalid in reply.invalid_tool_calls] == ["not_allowed"]
    asked, answered = last_exchange(build(NEW, ["Go", reply], tools)[0])
    assert asked["args"] == {"x": 1, "y": 2}
    assert "safety_acknowledgement" not in answered["response"]


@pytest.mark.parametrize("model", [NEW, OLD])
def test_the_artifact_acknowledges_a_decision(model):
    tools = [careful_click, COMPUTER]
    reply = clicked(tools, model=model, safety_decision=DECISION)
    result = ToolMessage(PAGE, tool_call_id="c1", artifact={"safety_acknowledgement": True})
    asked, answered = last_exchange(build(model, ["Go", reply, result], tools)[0])
    assert asked["args"]["safety_decision"] == DECISION
    assert answered["response"]["safety_acknowledgement"] == "true"


@pytest.mark.parametrize("artifact", [None, {}, {"safety_acknowledgement": False}, {"safety_acknowledgement": "false"}])
def test_a_plain_success_acknowledges_nothing_and_leaves_the_decision_to_the_provider(artifact):
    tools = [careful_click, COMPUTER]
    result = ToolMessage('{"safety_acknowledgement": "true"}', tool_call_id="c1", artifact=artifact)
    speaker, model = adapter(NEW)
    with pytest.warns(UserWarning, match="does not acknowledge"):
        body = speaker.build_request(model, ["Go", clicked(tools, safety_decision=DECISION), result], tools)
    (violation,) = fakes.violations("gemini", body, model)
    assert "must be acknowledged" in violation


def test_a_failure_acknowledges_nothing_and_leaves_the_message_alone():
    tools = [careful_click, COMPUTER]
    reply = clicked(tools, safety_decision=DECISION)
    result = ToolMessage("Declined.", tool_call_id="c1", status="error", artifact={"safety_acknowledgement": True})
    body, _ = build(NEW, ["Go", reply, result], tools)
    assert "safety_" not in str(body["contents"])
    assert reply.tool_calls[0]["args"]["safety_decision"] == DECISION


def test_without_computer_use_a_decision_is_an_ordinary_argument():
    reply = clicked([careful_click], safety_decision=DECISION)
    body, notes = build(NEW, ["Go", reply, ToolMessage("No.", tool_call_id="c1", status="error")], [careful_click])
    asked, answered = last_exchange(body)
    assert (asked["args"]["safety_decision"], answered["response"], notes) == (DECISION, {"error": "No."}, {})


@pytest.mark.parametrize("wire", [wire for wire in WIRES if wire != "gemini"])
def test_the_conversation_moves_to_another_provider_as_functions(wire):
    tools = [careful_click, COMPUTER]
    history = ["Go", clicked(tools, safety_decision=DECISION), ToolMessage("ok", tool_call_id="c1")]
    body, notes = build(wire, history, tools)
    assert not any(notes.values())
    assert any(node.get("name") == "click" for node in objects(body.get("tools") or body["toolConfig"]))


@pytest.mark.parametrize(("field", "invalid_names"), [("robotCall", ["robotCall"]), ("toolCall", [])])
def test_an_unknown_kind_of_call_is_invalid_but_the_servers_own_is_not(field, invalid_names):
    candidate = {"content": {"parts": [{field: {"id": "c1", "args": {}}}]}, "finishReason": "STOP"}
    reply = adapter(NEW)[0].parse({"candidates": [candidate]})
    assert [invalid["name"] for invalid in reply.invalid_tool_calls] == invalid_names
    build(NEW, ["Go", reply, "Go on."])
