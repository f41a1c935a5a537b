"""OpenAI's calls that are not a function's. The replies come from the fake provider, or are written from SDK types."""

import json
import warnings

import pytest
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolUnionParam
from openai.types.responses import ResponseInputItemParam, ResponseOutputItem
from pydantic import TypeAdapter

from tests.adapters.wires import WIRES, adapter, build, reply_from
from toolcall import AIMessage, ToolMessage, tool
from toolcall.adapters import fakes
from toolcall.agent import Command, InMemorySaver, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware, LLMToolSelectorMiddleware
from toolcall.errors import ProviderError
from toolcall.messages import dumps, loads, safe_cuts
from toolcall.testing import CutStream, FakeProvider, HttpError, recording

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

RESPONSES = "openai-responses"
CHAT = "openai-chat:gpt-5"
IMAGE = {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}
CHECK = {"id": "sc_1", "code": "malicious_instructions", "message": "Careful."}
CLICK = {"type": "click", "button": "left", "x": 1, "y": 2}
REQUEST = {"server_label": "bank", "name": "transfer", "arguments": {"cents": 5}}
BANK = {"type": "mcp", "server_label": "bank", "server_url": "https://bank.example/mcp"}
GRAMMAR = {"syntax": "regex", "definition": "select .*"}
THREAD = {"configurable": {"thread_id": "1"}}


@tool
def sql(query: str) -> str:
    """Run a query."""
    return "1"


@tool
def shell(commands: list[str], timeout_ms: int | None = None) -> str:
    """Run commands."""
    return "a.txt"


@tool
def local_shell(command: list[str]) -> str:
    """Run a command."""
    return "a.txt"


@tool
def apply_patch(type: str, path: str, diff: str = "") -> str:
    """Change a file."""
    return "Patched."


@tool
def computer(actions: list[dict]) -> dict:
    """Use the computer."""
    return IMAGE


@tool
def computer_use_preview(action: dict) -> dict:
    """Use the computer."""
    return IMAGE


@tool
def lookup(customer: int) -> str:
    """Find a customer."""
    return "Found."


@tool
def mcp_approval(**request) -> dict:
    """Approve a call."""
    return {"approve": request}


def namespace(*members):
    return {"type": "namespace", "name": "crm", "description": "Customers.", "tools": list(members)}


SQL = {"type": "custom", "name": "sql"}
QUERY = {"query": 'select "é"\n\\ from a_long_table'}
PATCH = {"type": "update_file", "path": "a.txt", "diff": '@@\n-old "line"\n+new line\n'}
# A tool, its declaration, a call's arguments, and the type of that call's item.
KINDS = {
    "custom": (sql, SQL, QUERY, "custom_tool_call"),
    "shell": (shell, {"type": "shell"}, {"commands": ['echo "a b c d"', "ls"], "timeout_ms": 5}, "shell_call"),
    "local": (local_shell, {"type": "local_shell"}, {"command": ["ls"]}, "local_shell_call"),
    "patch": (apply_patch, {"type": "apply_patch"}, PATCH, "apply_patch_call"),
    "computer": (computer, {"type": "computer"}, {"actions": [CLICK]}, "computer_call"),
    "preview": (computer_use_preview, {"type": "computer_use_preview"}, {"action": CLICK}, "computer_call"),
    "member": (lookup, namespace({"type": "function", "name": "lookup"}), {"customer": 7}, "function_call"),
    "custom member": (sql, namespace(SQL), QUERY, "custom_tool_call"),
    "mcp": (mcp_approval, BANK, REQUEST, "mcp_approval_request"),
}
each_kind = pytest.mark.parametrize("kind", KINDS)
both_ways = pytest.mark.parametrize("stream", [False, True])


def tools_of(kind):
    return list(KINDS[kind][:2])


def scripted(kind, args=None, reasoning=False, **fields):
    paired, _, usual_args, _ = KINDS[kind]
    content = [{"type": "reasoning", "reasoning": "Hm."}] if reasoning else ""
    return AIMessage(content, tool_calls=[{"name": paired.name, "args": args or usual_args}], **fields)


def asked(kind, args=None, **fields):
    return reply_from(RESPONSES, scripted(kind, args, **fields), tools=tools_of(kind))


def answer(reply, content, **fields):
    (call,) = reply.tool_calls + reply.invalid_tool_calls
    return ToolMessage(content, tool_call_id=call["id"], **fields)


def sent(*messages, tools=()):
    """The items after a first user message, in a request that the fake provider accepts."""
    return build(RESPONSES, ["Go", *messages], tools)[0]["input"][1:]


def types(items):
    return [item.get("type", item.get("role")) for item in items]


def parse(*output, tools=(), stream=False, status="completed"):
    response = {"id": "resp_1", "status": status, "output": list(output)}
    speaker, model = adapter(RESPONSES)
    if not stream:
        return speaker.parse(response, tools, model=model)
    events = []
    for index, item in enumerate(output):
        begun = {key: value for key, value in item.items() if key != "environment"}
        events.append({"type": "response.output_item.added", "output_index": index, "item": begun})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return speaker.parse_stream([*events, {"type": f"response.{status}", "response": response}], tools, model=model)


def faults(reply):
    assert reply.tool_calls == []
    return [call["kind"] for call in reply.invalid_tool_calls]


# Every kind.


@each_kind
@both_ways
@pytest.mark.parametrize("reasoning", [False, True])
def test_a_call_is_ordinary_and_goes_back_in_its_own_items(kind, stream, reasoning):
    paired, _, args, item_type = KINDS[kind]
    reply = reply_from(RESPONSES, scripted(kind, reasoning=reasoning), stream=stream, tools=tools_of(kind))
    (call,) = reply.tool_calls
    assert (call["name"], call["args"], reply.finish_reason) == (paired.name, args, "tool_calls")

    items = sent(*loads(dumps([reply, paired.invoke(call)])), tools=tools_of(kind))
    result_type = "mcp_approval_response" if kind == "mcp" else f"{item_type}_output"
    assert types(items) == ["reasoning"] * reasoning + [item_type, result_type]
    assert parse(items[-2], tools=tools_of(kind)).tool_calls == [call]
    for item in items:
        TypeAdapter(ResponseInputItemParam).validate_python(item)


@each_kind
def test_the_fake_writes_what_the_sdk_reads(kind):
    request, _ = build(RESPONSES, tools=tools_of(kind))
    (item,) = fakes.render(RESPONSES, scripted(kind), request=request)["output"]
    assert TypeAdapter(ResponseOutputItem).validate_python(item).type == KINDS[kind][3]


@each_kind
@both_ways
def test_a_call_at_the_token_limit_is_cut_off_and_the_conversation_goes_on(kind, stream):
    message = scripted(kind, reasoning=True, finish_reason="length")
    reply = reply_from(RESPONSES, message, stream=stream, tools=tools_of(kind))
    assert faults(reply) == ["cut_off"]
    assert "cut off" in json.dumps(sent(reply, tools=tools_of(kind)))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "member"])
def test_no_call_runs_without_its_finished_item(kind):
    speaker, _ = adapter(RESPONSES)
    request, _ = build(RESPONSES, tools=tools_of(kind))
    events = fakes.render(RESPONSES, scripted(kind), stream=True, request=request)
    end = {"type": "response.completed", "response": {"output": []}}
    for count in range(3, len(events) - 1):
        reply = speaker.parse_stream([*events[:count], end], tools_of(kind))
        assert faults(reply) == ["cut_off"]
        assert "unparsed_arguments" not in sent(reply)[0].get("input", "")


@each_kind
def test_a_call_whose_id_changes_in_the_stream_is_one_call(kind):
    request, _ = build(RESPONSES, tools=tools_of(kind))
    events = fakes.render(RESPONSES, scripted(kind), stream=True, request=request)
    key = "id" if kind == "mcp" else "call_id"
    events[-2]["item"] = {**events[-2]["item"], key: "call_other"}
    assert len(adapter(RESPONSES)[0].parse_stream(events, tools_of(kind)).tool_calls) == 1


@pytest.mark.parametrize(
    ("target", "kind"), [(CHAT, "custom"), *(("openai", kind) for kind in ("custom", "shell", "patch"))]
)
def test_a_stream_has_growing_previews_whose_text_adds_up(target, kind):
    previews = []
    text = ""
    total = None
    with FakeProvider([scripted(kind)]) as fake:
        for chunk in fake.model(target).bind_tools(tools_of(kind)).stream("Go"):
            total = chunk if total is None else total + chunk
            text += "".join(piece["args"] or "" for piece in chunk.tool_call_chunks)
            previews += [json.dumps(call["args"]) for call in total.tool_calls if call.get("partial")]
    assert len(set(previews)) > 3
    assert json.loads(text) == total.tool_calls[0]["args"] == KINDS[kind][2]


@each_kind
@pytest.mark.parametrize("wire", [wire for wire in WIRES if wire != RESPONSES])
def test_a_conversation_moves_to_any_provider_as_functions(kind, wire):
    paired, _, _, item_type = KINDS[kind]
    reply = asked(kind, reasoning=True)
    body, _ = build(wire, ["Go", reply, paired.invoke(reply.tool_calls[0])], tools_of(kind))
    assert f'"name": "{paired.name}"' in json.dumps(body)
    assert item_type not in json.dumps(body)


@each_kind
def test_another_providers_call_comes_in_as_a_function(kind):
    reply = reply_from("anthropic", scripted(kind), tools=[KINDS[kind][0]])
    items = sent(reply, answer(reply, "ok"), tools=tools_of(kind))
    assert types(items) == ["function_call", "function_call_output"]


@each_kind
def test_a_repeated_turn_repeats_no_id(kind):
    reply = asked(kind, reasoning=True)
    turn = [reply, answer(reply, "ok")]
    assert types(sent(*turn, *turn)).count("reasoning") == 1


@each_kind
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_an_agent_asks_first_and_its_run_replays(kind, decision, tmp_path):
    paired, _, args, _ = KINDS[kind]

    def run(model):
        gate = HumanInTheLoopMiddleware({paired.name: True})
        agent = create_agent(model, tools_of(kind), middleware=[gate], checkpointer=InMemorySaver())
        (question,) = agent.invoke({"messages": "Go"}, THREAD)["__interrupt__"]
        assert question.value["action_requests"][0]["args"] == args
        *_, result, last = agent.invoke(Command(resume={"decisions": [{"type": decision}]}), THREAD)["messages"]
        return result.status, last.text

    expected = ("success" if decision == "approve" else "error", "Done.")
    with FakeProvider([scripted(kind, reasoning=True), "Done."]) as fake, recording(tmp_path / "run.json", "record"):
        model = fake.model("openai")
        assert run(model) == expected
    with recording(tmp_path / "run.json"):
        assert run(model) == expected


@pytest.mark.parametrize(
    "item",
    [
        {"type": "shell_call", "action": None},
        {"type": "local_shell_call", "action": {"type": "exec"}},
        {"type": "apply_patch_call", "operation": {"path": "a"}},
        {"type": "computer_call", "actions": []},
        {"type": "custom_tool_call", "name": "sql"},
        {"type": "mcp_approval_request", "server_label": "bank", "name": "transfer", "arguments": '{"cents": 5'},
    ],
)
def test_an_item_that_lacks_its_work_is_malformed(item):
    reply = parse({"id": "x_1", "call_id": "call_1", **item})
    assert faults(reply) == ["malformed"]
    assert types(sent(reply)) == ["function_call", "function_call_output"]


# Declarations.


@pytest.mark.parametrize(
    ("kind", "choice"),
    [
        ("custom", SQL),
        ("shell", {"type": "shell"}),
        ("patch", {"type": "apply_patch"}),
        ("computer", {"type": "computer"}),
        ("local", "required"),
        ("member", "required"),
    ],
)
def test_a_paired_tool_can_be_forced(kind, choice):
    body, _ = build(RESPONSES, tools=tools_of(kind), tool_choice=KINDS[kind][0].name)
    assert body["tool_choice"] == choice
    assert types(body["tools"]) == [KINDS[kind][1]["type"]]


def test_a_namespaces_function_gets_the_schema_of_its_tool():
    (member,) = build(RESPONSES, tools=tools_of("member"))[0]["tools"][0]["tools"]
    assert member == build(RESPONSES, tools=[lookup])[0]["tools"][0]


def test_a_namespace_of_tools_says_what_to_write():
    with pytest.raises(ValueError, match="Bind the tools themselves beside it"):
        build(RESPONSES, tools=[namespace(lookup)])


def test_either_spelling_of_a_grammar_reaches_both_wires():
    flat = {**SQL, "format": {"type": "grammar", **GRAMMAR}}
    nested = {"type": "custom", "custom": {"name": "sql", "format": {"type": "grammar", "grammar": GRAMMAR}}}
    TypeAdapter(ChatCompletionToolUnionParam).validate_python(nested)
    for declaration in (flat, nested):
        assert build(RESPONSES, tools=[sql, declaration])[0]["tools"] == [flat]
        assert build(CHAT, tools=[sql, declaration])[0]["tools"] == [nested]
        assert types(build("groq:openai/gpt-oss-120b", tools=[sql, declaration])[0]["tools"]) == ["function"]


def test_a_selector_leaves_out_a_declaration_with_its_tool():
    tools = [*tools_of("shell"), *tools_of("custom"), *tools_of("mcp")]
    with FakeProvider(['{"tools": ["sql"]}', "Done."]) as fake:
        create_agent(fake.model("openai"), tools, middleware=[LLMToolSelectorMiddleware()]).invoke({"messages": "Go"})
    assert fake.requests[1].body["tools"] == [SQL, BANK]


# Custom tools on Chat Completions.


@both_ways
@pytest.mark.parametrize("query", [QUERY["query"], "", '{"query": "a"}'])
def test_a_custom_call_on_chat_completions(stream, query):
    reply = reply_from(CHAT, scripted("custom", {"query": query}), stream=stream, tools=[sql, SQL])
    (call,) = reply.tool_calls
    assert call["args"] == {"query": query}
    body, _ = build(CHAT, ["Go", reply, sql.invoke(call)], [sql, SQL], tool_choice="sql")
    TypeAdapter(ChatCompletionMessageParam).validate_python(body["messages"][1])
    custom = {"name": "sql", "input": query}
    assert body["messages"][1]["tool_calls"] == [{"id": call["id"], "type": "custom", "custom": custom}]
    assert body["tool_choice"] == {"type": "custom", "custom": {"name": "sql"}}
    assert types(sent(reply, sql.invoke(call))) == ["function_call", "function_call_output"]


@both_ways
def test_a_custom_call_at_the_limit_is_cut_off_on_chat_completions(stream):
    reply = reply_from(CHAT, scripted("custom", finish_reason="length"), stream=stream, tools=[sql, SQL])
    assert faults(reply) == ["cut_off"]
    build(CHAT, ["Go", reply], [sql, SQL])


def test_free_text_needs_a_finish_reason():
    request, _ = build(CHAT, tools=[SQL])
    *events, _ = fakes.render("openai-chat", scripted("custom"), stream=True, request=request)
    reply = adapter(CHAT)[0].parse_stream([*events, "[DONE]"], [SQL])
    assert faults(reply) == ["cut_off"]
    assert types(build(CHAT, ["Go", reply])[0]["messages"][1]["tool_calls"]) == ["function"]


# Shells and patches.

LS = {"type": "shell_call", "id": "sh_1", "call_id": "call_1", "action": {"commands": ["ls"]}, "status": "completed"}
EXITED = {"stdout": "a", "stderr": "b", "outcome": {"type": "exit", "exit_code": 2}}
LS_OUTPUT = {"type": "shell_call_output", "id": "sho_1", "call_id": "call_1", "output": [EXITED]}
CONTAINER = {"type": "container_reference", "container_id": "cntr_1"}


def printed(stdout="", stderr="", code=0):
    return [{"stdout": stdout, "stderr": stderr, "outcome": {"type": "exit", "exit_code": code}}]


@pytest.mark.parametrize(
    ("content", "status", "output"),
    [
        ("a.txt", "success", printed("a.txt")),
        ('[{"stdout": "a"}]', "success", printed('[{"stdout": "a"}]')),
        ("No.", "error", printed(stderr="Error: No.", code=1)),
        (json.dumps([EXITED, EXITED]), "success", [EXITED, EXITED]),
    ],
)
def test_a_shells_result(content, status, output):
    reply = parse({**LS, "action": {"commands": ["ls"], "max_output_length": 9}})
    _, result = sent(reply, answer(reply, content, status=status))
    assert result == {"type": "shell_call_output", "call_id": "call_1", "output": output, "max_output_length": 9}


def test_a_limit_that_the_tool_does_not_take_is_left_out():
    assert asked("shell", {"commands": ["ls"], "max_output_length": 9}).tool_calls[0]["args"] == {"commands": ["ls"]}


def test_a_command_does_not_run_in_another_folder_than_it_names():
    assert faults(asked("local", {"command": ["rm", "a"], "working_directory": "build"})) == ["not_allowed"]


def test_a_shell_call_may_be_in_progress_only_in_a_completed_response():
    waiting = {**LS, "status": "in_progress"}
    assert len(parse(waiting).tool_calls) == 1
    assert faults(parse(waiting, SAID, status="incomplete")) == ["cut_off"]


@both_ways
@pytest.mark.parametrize(
    ("output", "declaration"),
    [
        ([{**LS, "environment": CONTAINER}], {"type": "shell"}),
        ([LS, LS_OUTPUT], {"type": "shell"}),
        ([LS], {"type": "shell", "environment": {"type": "container_auto"}}),
    ],
)
def test_a_command_that_the_provider_runs_never_runs_here(output, declaration, stream):
    lookup_call = {"type": "function_call", "call_id": "call_2", "name": "lookup", "arguments": '{"customer": 1}'}
    reply = parse(*output, lookup_call, tools=[shell, lookup, declaration], stream=stream)
    assert [call["name"] for call in reply.tool_calls + reply.invalid_tool_calls] == ["lookup"]
    assert [block["native"] for block in reply.content if block["type"] == "native"] == output


@pytest.mark.parametrize(("status", "word"), [("success", "completed"), ("error", "failed")])
def test_a_patchs_result_says_whether_it_applied(status, word):
    reply = asked("patch")
    assert sent(reply, answer(reply, "So.", status=status))[1]["status"] == word


def test_changed_arguments_are_what_goes_back():
    reply = asked("shell")
    reply.tool_calls[0]["args"] = {"commands": ["pwd"]}
    assert sent(reply, answer(reply, "/"))[0]["action"] == {"commands": ["pwd"]}


# Computers.

WARNED = {"actions": [CLICK], "pending_safety_checks": [CHECK]}


def warned_reply():
    return reply_from(RESPONSES, scripted("computer", WARNED, reasoning=True), tools=[{"type": "computer"}])


def test_text_beside_a_screenshot_follows_it():
    reply = asked("computer")
    _, result, rest = sent(reply, answer(reply, [{"type": "text", "text": "Clicked."}, IMAGE]))
    assert result["output"] == {"type": "computer_screenshot", "image_url": "data:image/png;base64,iVBORw0KGgo="}
    assert rest["content"].endswith("not from the user]\n\nClicked.")


def test_a_failure_has_a_blank_image_and_says_so():
    reply = asked("computer")
    *_, rest = sent(reply, answer(reply, "No display.", status="error"))
    assert "No screenshot was taken" in rest["content"]
    assert "Error: No display." in rest["content"]


def test_a_tool_that_would_not_see_a_safety_check_does_not_run():
    reply = asked("computer", WARNED, reasoning=True)
    assert faults(reply) == ["not_allowed"]
    assert types(sent(reply)) == ["function_call", "function_call_output"]


def test_a_safety_check_is_acknowledged_by_the_artifact():
    reply = warned_reply()
    assert reply.tool_calls[0]["args"] == WARNED
    result = answer(reply, [IMAGE], artifact={"acknowledged_safety_checks": [CHECK, {"id": "sc_other"}]})
    assert sent(reply, result)[-1]["acknowledged_safety_checks"] == [CHECK]


@pytest.mark.parametrize("artifact", [None, True, {"acknowledged_safety_checks": [{"id": "sc_other"}]}])
def test_a_screenshot_acknowledges_nothing(artifact):
    reply = warned_reply()
    speaker, model = adapter(RESPONSES)
    with warnings.catch_warnings(record=True, action="always") as caught:
        body = speaker.build_request(model, ["Go", reply, answer(reply, [IMAGE], artifact=artifact)])
    assert "acknowledged_safety_checks" not in body["input"][-1]
    assert "safety checks" in str(caught[0].message)
    assert fakes.violations(RESPONSES, body) == ["the safety check 'sc_1' is not acknowledged"]


def test_a_failure_acknowledges_nothing():
    reply = warned_reply()
    result = answer(reply, "Declined.", status="error", artifact={"acknowledged_safety_checks": [CHECK]})
    assert types(sent(reply, result)) == ["function_call", "function_call_output"]


# Unknown kinds.

SAID = {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}


@both_ways
@pytest.mark.parametrize(
    "item",
    [
        {"type": "teleport_call", "call_id": "call_1", "to": "Mars"},
        {"type": "video_read_call", "call_id": "call_1", "execution": "client"},
        {"type": "payment_approval_request", "cents": 5},
    ],
)
def test_an_unknown_item_that_waits_for_the_client_is_an_invalid_call(item, stream):
    reply = parse(THOUGHT, {"id": "x_1", **item}, SAID, stream=stream)
    assert faults(reply) == ["not_allowed"]
    assert (reply.invalid_tool_calls[0]["name"], reply.finish_reason) == (item["type"], "tool_calls")
    assert types(sent(reply)) == ["function_call", "message", "function_call_output"]


@both_ways
@pytest.mark.parametrize(
    "output",
    [
        [{"type": "teleport_call", "id": "x_1"}],
        [{"type": "teleport_call", "call_id": "call_1"}, {"type": "teleport_call_output", "call_id": "call_1"}],
        [{"type": "tool_search_call", "call_id": "call_1", "execution": "server"}],
        [{"type": "clock_call", "call_id": "call_1"}],
    ],
)
def test_an_item_that_the_provider_answers_is_no_call(output, stream):
    reply = parse(*output, SAID, stream=stream)
    assert (faults(reply), reply.finish_reason) == ([], "stop")
    assert sent(reply)[:-1] == output


# Programs.

PROGRAM = {"type": "program", "id": "p_1", "call_id": "call_p", "code": "...", "fingerprint": "f"}
PROGRAM_OUTPUT = {"type": "program_output", "id": "o_1", "call_id": "call_p", "result": "1", "status": "completed"}
CALLER = {"type": "program", "caller_id": "call_p"}


@pytest.mark.parametrize(
    "item",
    [
        {"type": "function_call", "name": "lookup", "arguments": "{}"},
        {"type": "custom_tool_call", "name": "sql", "input": "a"},
        {"type": "apply_patch_call", "operation": PATCH},
        LS,
    ],
)
def test_a_programs_call_and_its_result_have_the_caller(item):
    reply = parse(PROGRAM, {**item, "call_id": "call_1", "caller": CALLER})
    assert [item.get("caller") for item in sent(reply, answer(reply, "ok"))] == [None, CALLER, CALLER]


def long_program():
    first = parse(PROGRAM, {**LS, "caller": CALLER})
    second = parse({**LS, "call_id": "call_2", "caller": CALLER})
    return [first, answer(first, "ok"), second, answer(second, "ok"), parse(PROGRAM_OUTPUT, SAID)]


def test_a_history_is_not_cut_inside_a_program():
    assert safe_cuts(long_program()) == [0, 5]


def test_nothing_refers_to_a_program_that_was_cut_off_by_hand():
    items = sent(*long_program()[2:])
    assert types(items) == ["shell_call", "shell_call_output", "message"]
    assert "call_p" not in json.dumps(items)


@both_ways
@pytest.mark.parametrize("odd", [["x"], {"x": 1}])
def test_an_id_that_is_not_text_does_not_stop_the_next_request(odd, stream):
    reply = parse(THOUGHT, {**LS, "id": odd}, {**SAID, "id": odd}, stream=stream)
    items = sent(reply, answer(reply, "ok"))
    assert types(items)[-3:] == ["shell_call", "message", "shell_call_output"]
    assert odd not in [item.get("id") for item in items]


def test_nothing_refers_to_a_program_that_is_left_out():
    first = parse({**THOUGHT, "encrypted_content": None}, PROGRAM, {**LS, "caller": CALLER})
    items = sent(first, answer(first, "ok"), parse(PROGRAM_OUTPUT, SAID))
    assert types(items) == ["shell_call", "shell_call_output", "message"]
    assert "call_p" not in json.dumps(items)


@both_ways
@pytest.mark.parametrize(
    ("output", "status", "paused"),
    [
        ([PROGRAM_OUTPUT], "completed", True),
        ([SAID, PROGRAM, PROGRAM_OUTPUT], "completed", True),
        ([PROGRAM, PROGRAM_OUTPUT, SAID], "completed", False),
        ([PROGRAM], "incomplete", False),
    ],
)
def test_a_reply_that_ends_in_a_program_is_paused(output, status, paused, stream):
    reply = parse(*output, status=status, stream=stream)
    assert reply.response_metadata.get("paused", False) is paused


def test_a_paused_reply_is_sent_back_as_it_is():
    output = [THOUGHT, PROGRAM, PROGRAM_OUTPUT]
    assert sent(parse(*output)) == output


# MCP approvals.

APPROVAL = json.dumps({"approve": REQUEST})


def mcp_run(script, middleware=(), tools=(mcp_approval, BANK), decision=None):
    with FakeProvider([scripted("mcp"), *script]) as fake:
        agent = create_agent(fake.model("openai"), tools, middleware=middleware, checkpointer=InMemorySaver())
        agent.invoke({"messages": "Go"}, THREAD)
        if decision:
            agent.invoke(Command(resume={"decisions": [decision]}), THREAD)
    return fake.requests[-1].body["input"][-1]


def test_a_tool_approves_for_any_of_several_servers():
    assert mcp_run(["Done."], tools=[mcp_approval, BANK, {**BANK, "server_label": "mail"}])["approve"] is True


def test_without_a_tool_nothing_is_approved():
    assert mcp_run(["Done."], tools=[BANK])["approve"] is False


@pytest.mark.parametrize(
    "decision",
    [
        {"type": "reject", "message": "No."},
        {"type": "respond", "message": "true"},
        {"type": "edit", "edited_action": {"name": "mcp_approval", "args": {**REQUEST, "arguments": {"cents": 1}}}},
    ],
)
def test_only_an_approval_of_the_very_request_lets_it_run(decision):
    gate = HumanInTheLoopMiddleware({"mcp_approval": True}, edit_notice=None)
    response = mcp_run(["Done."], [gate], decision=decision)
    assert response["approve"] is False
    assert response["reason"]


def test_an_approval_stands_beside_its_outcome_and_is_withdrawn_without_it():
    reply = asked("mcp")
    outcome = {"type": "mcp_call", "id": "mcp_1", "approval_request_id": reply.tool_calls[0]["id"]}
    approved = [reply, answer(reply, APPROVAL)]
    assert sent(*approved, parse(outcome, SAID), "Thanks.")[1]["approve"] is True
    assert sent(*approved, AIMessage("Done."), "Thanks.")[1]["approve"] is False


def test_an_approval_is_not_sent_again_after_a_failure_that_may_have_used_it():
    assert mcp_run([HttpError(429, retry_after=0), "Done."])["approve"] is True
    reply = asked("mcp")
    for fault in (HttpError(500, retry_after=0), CutStream(drop=True)):
        with FakeProvider([fault]) as fake, pytest.raises(ProviderError) as caught:
            fake.model("openai:gpt-5").invoke(["Go", reply, answer(reply, APPROVAL)])
        assert not caught.value.retryable
        assert len(fake.requests) == 1


def test_another_provider_is_not_offered_the_approval_tool():
    tools = [lookup, mcp_approval, BANK]
    body, notes = build("anthropic", tools=tools)
    assert [function["name"] for function in body["tools"]] == ["lookup"]
    assert notes["provider_tool"] is True
    assert faults(reply_from("anthropic", scripted("mcp"), tools=tools)) == ["not_allowed"]
