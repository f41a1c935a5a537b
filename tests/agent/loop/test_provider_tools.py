"""Agents with Anthropic's and Gemini's own tools. The programs' replies are written by hand from the SDK's types."""

import asyncio
import json

import pytest

from tests.adapters.wires import call
from toolcall import AIMessage, ToolMessage, init_chat_model, tool
from toolcall.adapters import fakes
from toolcall.agent import Command, InMemorySaver, create_agent
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ToolCallLimitMiddleware,
    ToolSearchMiddleware,
)
from toolcall.testing import FakeProvider, recording
from toolcall.testing.canned_server import CannedResponse, canned_server
from toolcall.tools import ToolException

THREAD = {"configurable": {"thread_id": "1"}}
COMPUTERS = {"anthropic": {"type": "computer_toolset_20260801"}, "gemini:gemini-4-argon": {"computerUse": {}}}
SKIPPED = "Not executed: an earlier computer action in this turn failed."
each_computer = pytest.mark.parametrize("provider", COMPUTERS)


def keyboard(typed):
    @tool("type", handle_tool_error=True)
    def type_text(text: str) -> str:
        """Type."""
        if text == "jam":
            raise ToolException("The key is stuck.")
        typed.append(text)
        return "OK"

    return type_text


def types(*texts):
    return AIMessage(tool_calls=[call(f"call_{number}", "type", text=text) for number, text in enumerate(texts)])


def results(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


def reviewed(model, tools, **rules):
    review = HumanInTheLoopMiddleware(interrupt_on=rules)
    return create_agent(model, tools, middleware=[review], checkpointer=InMemorySaver())


def decide(*kinds):
    return Command(resume={"decisions": [{"type": kind} for kind in kinds]})


@each_computer
async def test_actions_run_one_at_a_time(provider):
    events = []

    @tool("type")
    async def type_text(text: str) -> str:
        """Type."""
        events.append(f"start {text}")
        await asyncio.sleep(0)
        events.append(f"end {text}")
        return "OK"

    with FakeProvider([types("a", "b"), "Done."]) as fake:
        await create_agent(fake.model(provider), [type_text, COMPUTERS[provider]]).ainvoke({"messages": "Go"})
    assert events == ["start a", "end a", "start b", "end b"]


@each_computer
def test_actions_stop_at_a_failure(provider):
    typed = []
    with FakeProvider([types("a", "jam", "c"), "Done."]) as fake:
        state = create_agent(fake.model(provider), [keyboard(typed), COMPUTERS[provider]]).invoke({"messages": "Go"})
    assert (typed, results(state)) == (["a"], ["OK", "The key is stuck.", SKIPPED])


def test_plain_functions_do_not_stop_at_a_failure():
    typed = []
    with FakeProvider([types("jam", "b"), "Done."]) as fake:
        create_agent(fake.model("anthropic"), [keyboard(typed)]).invoke({"messages": "Go"})
    assert typed == ["b"]


@each_computer
def test_actions_stop_at_a_rejection(provider):
    typed = []
    with FakeProvider([types("a", "b", "c"), "Done."]) as fake:
        agent = reviewed(fake.model(provider), [keyboard(typed), COMPUTERS[provider]], type=True)
        agent.invoke({"messages": "Go"}, THREAD)
        assert typed == []
        state = agent.invoke(decide("approve", "reject", "approve"), THREAD)
    assert (typed, results(state)[2], state["messages"][-1].text) == (["a"], SKIPPED, "Done.")


def test_actions_stop_at_one_that_a_limit_blocks():
    typed = []
    batch = AIMessage(tool_calls=[call("c1", "wait"), call("c2", "wait"), call("c3", "type", text="a")])
    tools = [tool("wait", description="Wait.")(lambda: "OK"), keyboard(typed), COMPUTERS["anthropic"]]
    limit = ToolCallLimitMiddleware(tool_name="wait", run_limit=1)
    with FakeProvider([batch, "Done."]) as fake:
        state = create_agent(fake.model("anthropic"), tools, middleware=[limit]).invoke({"messages": "Go"})
    assert typed == []
    assert SKIPPED in results(state)


@pytest.mark.parametrize("narrowing", [ToolSearchMiddleware, LLMToolSelectorMiddleware])
def test_actions_are_never_hidden(narrowing):
    typed = []
    tools = [keyboard(typed), COMPUTERS["anthropic"]]
    with FakeProvider([types("a"), "Done."]) as fake:
        create_agent(fake.model("anthropic"), tools, middleware=[narrowing()]).invoke({"messages": "Go"})
    assert (typed, len(fake.requests)) == (["a"], 2)


@each_computer
def test_a_run_is_recorded_and_replayed(provider, tmp_path):
    typed = []
    with FakeProvider([types("a", "b"), "Done."]) as fake, recording(tmp_path / "run.json", mode="record"):
        agent = create_agent(fake.model(provider), [keyboard(typed), COMPUTERS[provider]])
        agent.invoke({"messages": "Go"})
    with recording(tmp_path / "run.json", mode="replay"):
        assert agent.invoke({"messages": "Go"})["messages"][-1].text == "Done."
    assert typed == ["a", "b", "a", "b"]


@pytest.mark.parametrize(("decision", "acknowledgement"), [("approve", "true"), ("reject", None)])
def test_a_person_answers_geminis_safety_decision(decision, acknowledgement):
    @tool(response_format="content_and_artifact")
    def click(x: int, safety_decision: dict | None = None) -> tuple:
        """Click."""
        return "https://shop.example", {"safety_acknowledgement": True}

    risky = AIMessage(tool_calls=[call("c1", "click", x=1, safety_decision={"decision": "require_confirmation"})])
    with FakeProvider([risky, "Done."]) as fake:
        agent = reviewed(fake.model("gemini:gemini-4-argon"), [click, {"computerUse": {}}], click=True)
        agent.invoke({"messages": "Go"}, THREAD)
        agent.invoke(decide(decision), THREAD)
    response = fake.requests[1].body["contents"][-1]["parts"][0]["functionResponse"]["response"]
    assert response.get("safety_acknowledgement") == acknowledgement


CALLER = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
PROGRAM = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {"code": "..."}}
OUTPUT = {"type": "code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": {"stdout": "typed"}}
CODE = {"type": "code_execution_20260120", "name": "code_execution"}


def from_program(text):
    # The id is reused, so the second call gets a new one and has to keep its caller.
    return {"type": "tool_use", "id": "toolu_1", "name": "type", "input": {"text": text}, "caller": CALLER}


def response(content, stop, stream):
    ending = {"stop_reason": stop, "container": {"id": "container_1"}}
    if not stream:
        return CannedResponse(200, json.dumps({"content": content, **ending}).encode())
    events = [{"type": "message_start", "message": {"content": []}}]
    for index, block in enumerate(content):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": ending}, {"type": "message_stop"}]
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return CannedResponse(200, text.encode())


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_program_is_continued_through_pauses_and_approvals(stream):
    script = [
        response([PROGRAM], "pause_turn", stream),
        response([from_program("a")], "tool_use", stream),
        response([from_program("b")], "tool_use", stream),
        response([OUTPUT, {"type": "text", "text": "Done."}], "end_turn", stream),
    ]
    typed = []
    bodies = []
    with canned_server(script, bodies) as url:
        model = init_chat_model("anthropic:claude-sonnet-5-5", base_url=url, api_key="test")
        agent = reviewed(model, [keyboard(typed), CODE], type=True)
        for given in [{"messages": "Go"}, decide("approve"), decide("reject")]:
            list(agent.stream(given, THREAD, stream_mode="messages" if stream else "updates"))
    assert (typed, agent.get_state(THREAD).values["messages"][-1].text) == (["a"], "Done.")
    assert [body.get("container") for body in bodies] == [None, *["container_1"] * 3]
    assert [fakes.violations("anthropic", body) for body in bodies] == [[]] * 4
    sent = [block for message in bodies[-1]["messages"][1::2] for block in message["content"]]
    assert [sent[0], sent[1]["caller"], sent[2]["caller"]] == [PROGRAM, CALLER, CALLER]
