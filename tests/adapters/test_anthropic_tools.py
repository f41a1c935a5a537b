"""The tools that Anthropic defines and the client runs. Replies come from the fake, or follow the SDK's types."""

import pytest

from tests.adapters.wires import WIRES, adapter, build, call, objects, reply_from
from toolcall import AIMessage, ToolMessage, init_chat_model, tool
from toolcall.adapters import fakes
from toolcall.messages import dumps, loads
from toolcall.testing import FakeProvider
from toolcall.tools.actions import actions_of

COMPUTER = {"type": "computer_toolset_20260801"}
BROWSER = {"type": "browser_toolset_20260801"}
OLD_COMPUTER = {"type": "computer_20251124", "name": "computer", "display_width_px": 800, "display_height_px": 600}
KINDS = [
    ({"type": "bash_20250124", "name": "bash"}, "bash"),
    ({"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"}, "str_replace_based_edit_tool"),
    ({"type": "memory_20250818", "name": "memory"}, "memory"),
    (OLD_COMPUTER, "computer"),
    (COMPUTER, "type"),
    (BROWSER, "find"),
]
each_kind = pytest.mark.parametrize(("declaration", "name"), KINDS, ids=[kind["type"] for kind, _ in KINDS])
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def runner(name):
    @tool(name)
    def run(text: str) -> str:
        """Do it."""
        return f"did {text}"

    return run


def asks_for(name, **fields):
    return AIMessage(tool_calls=[call("toolu_1", name, text="a line that comes in several pieces")], **fields)


def parse(*content, tools=(), stop="tool_use"):
    return adapter("anthropic")[0].parse({"content": list(content), "stop_reason": stop}, tools)


def use(name, toolset_name, number=1, **args):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": args, "toolset_name": toolset_name}


@each_kind
@whole_and_streamed
def test_a_call_and_its_result_make_the_round_trip(declaration, name, stream):
    tools = [runner(name), declaration]
    reply = loads(dumps(reply_from("anthropic", asks_for(name), stream=stream, tools=tools)))
    assert reply.tool_calls == asks_for(name).tool_calls

    body, notes = build("anthropic", ["Go", reply, tools[0].invoke(reply.tool_calls[0])], tools)
    assert (body["tools"], notes) == ([declaration], {})
    toolset_name = {"type": "computer", "find": "browser"}.get(name)
    assert [message["content"][0].get("toolset_name") for message in body["messages"][1:]] == [toolset_name] * 2


@each_kind
def test_a_stream_shows_previews(declaration, name):
    with FakeProvider([asks_for(name)]) as fake:
        first, *chunks = fake.model("anthropic").bind_tools([runner(name), declaration]).stream("Go")
    preview = sum(chunks[:3], first).tool_calls[0]
    assert (preview["name"], preview["partial"]) == (name, True)
    assert sum(chunks, first).tool_calls == asks_for(name).tool_calls


@each_kind
def test_a_call_at_the_token_limit_is_cut_off(declaration, name):
    reply = reply_from("anthropic", asks_for(name, finish_reason="length"), tools=[runner(name), declaration])
    assert [invalid["kind"] for invalid in reply.invalid_tool_calls] == ["cut_off"]
    build("anthropic", ["Go", reply], [runner(name), declaration])  # The rules accept its error result.


@each_kind
@pytest.mark.parametrize("wire", [wire for wire in WIRES if wire != "anthropic"])
def test_the_conversation_moves_to_another_provider_as_functions(declaration, name, wire):
    tools = [runner(name), declaration]
    reply = reply_from("anthropic", asks_for(name), tools=tools)
    body, notes = build(wire, ["Go", reply, ToolMessage("ok", tool_call_id="toolu_1")], tools)
    assert not any(notes.values())
    assert declaration["type"] not in str(body)
    assert "toolset_name" not in str(body)
    assert any(node.get("name") == name for node in objects(body.get("tools") or body["toolConfig"]))


@pytest.mark.parametrize(("declaration", "name", "choice"), [(*KINDS[0], "tool"), (COMPUTER, "type", "any")])
def test_a_paired_tool_can_be_forced(declaration, name, choice):
    body, _ = build("anthropic", tools=[runner(name), declaration], tool_choice=name)
    assert body["tool_choice"]["type"] == choice


def test_the_actions_are_those_of_the_sdk():
    from anthropic.types.browser_member_name import BROWSER_MEMBER_NAME_VALUES
    from anthropic.types.computer_member_name import COMPUTER_MEMBER_NAME_VALUES

    all_on = {**BROWSER, "configs": {name: {"enabled": True} for name in BROWSER_MEMBER_NAME_VALUES}}
    assert sorted(actions_of(COMPUTER)) == sorted(COMPUTER_MEMBER_NAME_VALUES)
    assert sorted(actions_of(all_on)) == sorted(BROWSER_MEMBER_NAME_VALUES)
    assert "javascript_exec" not in actions_of(BROWSER)


def test_a_function_keeps_the_name_of_an_action_that_is_off():
    tools = [runner("zoom"), {**COMPUTER, "configs": {"zoom": {"enabled": False}}}]
    body, _ = build("anthropic", tools=tools)
    assert body["tools"][0]["name"] == "zoom"
    reply = parse(use("zoom", "computer", text="a"), tools=tools)
    assert [invalid["kind"] for invalid in reply.invalid_tool_calls] == ["not_allowed"]


@pytest.mark.parametrize("block", [use("type", "phone", text="a"), use("levitate", "computer")])
def test_an_unknown_toolset_or_action_is_an_invalid_call(block):
    reply = parse(block, tools=[runner("type"), COMPUTER])
    assert (reply.tool_calls, len(reply.invalid_tool_calls)) == ([], 1)


def test_calls_of_a_toolset_that_is_no_longer_bound_go_back_as_function_calls():
    reply = parse(use("type", "computer", text="a"))
    body, _ = build("anthropic", ["Go", reply, ToolMessage("ok", tool_call_id="toolu_1")], [runner("type")])
    assert "toolset_name" not in str(body)


@pytest.mark.parametrize(("name", "kind"), [("list_tabs", "browser_state"), ("get_page_text", "text")])
def test_only_an_action_on_tabs_answers_with_the_browsers_state(name, kind):
    @tool(name)
    def action() -> dict:
        """Do it."""
        return {"type": "browser_state", "tabs": []}

    reply = parse(use(name, "browser"), tools=[action, BROWSER])
    body, _ = build("anthropic", ["Go", reply, action.invoke(reply.tool_calls[0])], [action, BROWSER])
    assert [block["type"] for block in body["messages"][2]["content"][0]["content"]] == [kind]


def test_the_actions_after_an_invalid_one_are_invalid():
    blocks = [use("type", "computer", 1, text="a"), use("type", "computer", 2), use("type", "computer", 3, text="c")]
    reply = parse(*blocks, tools=[runner("type"), COMPUTER])
    assert [valid["id"] for valid in reply.tool_calls] == ["toolu_1"]
    assert [invalid["kind"] for invalid in reply.invalid_tool_calls] == ["schema", "not_allowed"]


def test_betas_join_those_of_the_caller():
    with FakeProvider(["Hi"]) as fake:
        model = fake.model("anthropic", extra_headers={"Anthropic-Beta": "mine, computer-use-2025-11-24"})
        model.bind_tools([OLD_COMPUTER, {"type": "bash_20241022", "name": "bash"}]).invoke("Go")
    assert fake.requests[0].headers["anthropic-beta"] == "mine,computer-use-2025-11-24,computer-use-2024-10-22"


def test_betas_join_those_of_the_callers_client():
    import anthropic

    headers = {"anthropic-beta": "mine"}
    with (
        FakeProvider(["Hi", "Hi"]) as fake,
        anthropic.Anthropic(api_key="test", base_url=fake.url, default_headers=headers) as client,
    ):
        model = init_chat_model("anthropic:claude-sonnet-4-6", client=client)
        model.bind_tools([OLD_COMPUTER]).invoke("Go")
        model.bind_tools([COMPUTER]).invoke("Go")
    assert [request.headers["anthropic-beta"] for request in fake.requests] == ["computer-use-2025-11-24,mine", "mine"]


NEW_KIND = {"type": "robot_tool_use", "id": "toolu_1", "name": "pay", "input": {"text": "a"}}


@whole_and_streamed
def test_a_block_of_an_unknown_kind_is_an_invalid_call(stream):
    tools = [runner("pay")]
    events = [
        {"type": "content_block_start", "index": 0, "content_block": {**NEW_KIND, "input": {}}},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "input_json_delta", "partial_json": '{"text":"a"}'},
        },
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ]
    reply = adapter("anthropic")[0].parse_stream(events, tools) if stream else parse(NEW_KIND, tools=tools)
    (invalid,) = reply.invalid_tool_calls
    assert (reply.finish_reason, invalid["name"], invalid["kind"]) == ("tool_calls", "robot_tool_use", "not_allowed")
    assert invalid["args"] == '{"name":"pay","input":{"text":"a"}}'
    body, _ = build("anthropic", ["Go", reply], tools)
    assert [block["type"] for block in body["messages"][1]["content"]] == ["tool_use"]


@pytest.mark.parametrize(
    ("content", "stop"),
    [
        ([NEW_KIND, {"type": "robot_tool_result", "tool_use_id": "toolu_1"}], "end_turn"),
        ([{**NEW_KIND, "id": "srvtoolu_1"}], "tool_use"),
        ([NEW_KIND], "pause_turn"),
    ],
    ids=["answered", "with a server's id", "paused"],
)
def test_an_unknown_block_that_the_server_runs_is_kept(content, stop):
    reply = parse(*content, stop=stop)
    assert ([block["native"] for block in reply.content], reply.invalid_tool_calls) == (content, [])


@pytest.mark.parametrize(
    ("change", "violation"),
    [
        ({"tools": [OLD_COMPUTER]}, "needs the header"),
        ({"tools": [{"type": "bash_20250124", "name": "shell"}]}, "the name of bash_20250124"),
        ({"tools": [COMPUTER, {"name": "computer", "input_schema": {"type": "object"}}]}, "beside a tool named"),
        ({"tools": [{**COMPUTER, "name": "screen"}]}, "the computer toolset"),
        (
            {
                "messages": [
                    {"role": "assistant", "content": [use("wait", "computer")]},
                    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1"}]},
                ]
            },
            "must have the toolset_name",
        ),
    ],
)
def test_the_fake_refuses_what_anthropic_does(change, violation):
    body, _ = build("anthropic")
    (found,) = fakes.violations("anthropic", body | change, headers={"host": "fake"})
    assert violation in found
