"""A follower gets what the run's own stream gave, whenever it reads and wherever it carries on from."""

from typing import Annotated

import pytest

from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import AgentState, Command, PrivateStateAttr, ToolRuntime, create_agent, interrupt
from toolcall.agent.middleware import (
    ExtendedModelResponse,
    ToolRetryMiddleware,
    after_model,
    before_agent,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO, Bank, Crash, asked, build, call, call_to, delegate, gate, subagent
from .support import MODES, followed, follower_of, names, request, streamed, without_cursors

APPROVE = {"type": "approve"}


class State(AgentState):
    count: int
    secret: Annotated[str, PrivateStateAttr]


@before_agent(state_schema=State)
def prepare(state, runtime):
    return {"count": 1, "secret": "hunter2"}


@before_model
def repeat_history(state, runtime):
    return {"messages": state["messages"]}


@after_model
def edit_in_place(state, runtime):
    state["messages"][-1].content = "Edited"


@after_model
def ask_in_hook(state, runtime):
    interrupt("Go on?")


@wrap_model_call
def count_replies(request, handler):
    return ExtendedModelResponse(handler(request), Command(update={"count": 2, "secret": "hunter2"}))


@wrap_tool_call
def add_secret(request, handler):
    return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 1, "memo": "hunter2"}}))


@tool
def remember(runtime: ToolRuntime) -> Command:
    """Write the state."""
    result = ToolMessage("Kept", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [result], "count": 3, "secret": "hunter2"})


@tool
def ask() -> str:
    """Ask."""
    return interrupt("Sure?")


TOOLS = [*Bank().tools, remember, ask]
PAYS = [call("a")]
BESIDE_A_NOTE = [call("a"), call("b", name="note"), call("c", 2)]
EDIT = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 9}}}
INNER = subagent(TOOLS, PAYS, middleware=[gate()]).as_tool()

# The replies, the agent's settings, and the answer to every question.
RUNS = {
    "no tools": ([], {}, None),
    "several calls": ([BESIDE_A_NOTE, [call("d")]], {}, None),
    "invalid calls": ([[call("a", "much"), call_to("unknown", "b")]], {}, None),
    "hooks": ([PAYS], {"middleware": [prepare, repeat_history, edit_in_place]}, None),
    "commands": ([[call_to("remember")]], {"middleware": [prepare, count_replies]}, None),
    "approval": ([PAYS, [call("b")]], {"middleware": [gate()]}, APPROVE),
    "a batch": ([BESIDE_A_NOTE], {"middleware": [gate()]}, {"decisions": [APPROVE, {"type": "reject"}]}),
    "a question for each call": ([BESIDE_A_NOTE], {"middleware": [gate("per_call")]}, APPROVE),
    "an edit": ([PAYS], {"middleware": [gate()]}, EDIT),
    "a tool asks": ([[call_to("ask"), call("b")]], {}, "Yes"),
    "a hook asks": ([PAYS], {"middleware": [ask_in_hook]}, "Yes"),
    "a sub-agent asks": ([[delegate()]], {}, APPROVE),
    "a breakpoint before": ([PAYS], {"interrupt_before": ["tools"]}, None),
    "a breakpoint after": ([PAYS], {"interrupt_after": ["tools"]}, None),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_follower_gets_what_the_stream_gave(saver, name):
    replies, settings, answer = RUNS[name]
    agent = build([*TOOLS, INNER], *replies, saver=saver, **settings)
    streams = []
    input = GO
    while not streams or agent.get_state(CONFIG).next:
        config = request(len(streams))
        streams.append(streamed(agent, input, config))
        assert without_cursors(followed(agent, config)) == streams[-1]
        questions = agent.get_state(CONFIG).interrupts
        input = Command(resume={questions[0].id: answer}) if questions else None

    whole = followed(agent)
    assert without_cursors(whole) == [item for stream in streams for item in stream]
    assert "hunter2" not in repr(whole)
    assert [value for number in range(len(streams)) for value in followed(agent, request(number))] == whole
    for seen, (cursor, *_) in enumerate(whole, 1):
        assert followed(agent, after=cursor) == whole[seen:]


@pytest.mark.parametrize("name", RUNS)
def test_polling_during_the_run_gives_the_same_items_and_cursors(name):
    replies, settings, _ = RUNS[name]
    agent = build([*TOOLS, INNER], *replies, **settings)
    follower = follower_of(agent)
    live = []
    for _ in agent.stream(GO, CONFIG, stream_mode=MODES):
        live += follower.poll()
    live += follower.poll()
    assert follower.has_ended
    assert live == followed(agent)


def test_a_structured_answer(saver):
    model = ScriptedModel([AIMessage(tool_calls=[call_to("Total", total=3)])])
    schema = {"title": "Total", "type": "object", "properties": {"total": {"type": "integer"}}}
    agent = create_agent(model, response_format=schema, checkpointer=saver)
    stream = streamed(agent, GO)
    assert stream[0][1]["model"]["structured_response"] == {"total": 3}
    assert without_cursors(followed(agent)) == stream


def test_a_run_that_is_cancelled(saver):
    @tool
    def stop() -> str:
        """Cancel."""
        return str(agent.cancel(CONFIG))

    agent = build([stop, *TOOLS], [call_to("stop"), call("b")], saver=saver)
    stream = streamed(agent, GO)
    assert stream[-1] == ("updates", {"__cancelled__": True})
    # The stream announces an attempt before it looks for a cancellation. The log has only those that are made.
    assert stream.pop(4)[1]["event"] == "tool-started"
    assert without_cursors(followed(agent)) == stream


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_a_pause_that_is_given_up(is_cancelled):
    bank = Bank(sequential=True)
    agent = build(bank.tools, [call("a"), call("b")], middleware=[gate("per_call")])
    agent.invoke(GO, request("r"))
    paused = followed(agent)
    if is_cancelled:
        agent.cancel(CONFIG)
    else:
        agent.invoke(GO, CONFIG)
    rest = followed(agent, after=paused[-1][0])
    assert names(paused) == ["model", "__interrupt__"]
    assert names(rest) == ["tool-finished", "tools"] * 2 + ["__cancelled__"] * is_cancelled
    assert followed(agent, request("r")) == paused + rest


def test_an_error_is_shown_by_its_class_alone():
    bank = Bank(ConnectionError("hunter2"), idempotent=True)
    agent = build(bank.tools, PAYS, middleware=[ToolRetryMiddleware(initial_delay=0)])
    stream = streamed(agent, GO)
    values = followed(agent)
    assert names(values) == names(stream)
    assert values[2][2] == {"event": "tool-error", "tool_call_id": "a", "message": "ConnectionError"}


@pytest.mark.parametrize("written", [1, "much"])
def test_a_wrappers_arguments_are_never_shown(written):
    agent = build(TOOLS, [call("a", written)], middleware=[add_secret])
    assert "hunter2" in repr(streamed(agent, GO))
    values = followed(agent)
    assert values[1][2]["input"] == {"amount": written}
    assert "hunter2" not in repr(values)


@pytest.mark.parametrize(("is_nested", "amount"), [(False, 1), (True, "[hidden]")])
def test_nor_are_they_shown_in_a_question_about_a_call_in_doubt(is_nested, amount):
    tools = Bank(Crash()).tools
    if is_nested:
        agent = build([subagent(tools, PAYS, middleware=[add_secret]).as_tool()], [delegate()])
    else:
        agent = build(tools, PAYS, middleware=[add_secret])
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    question = asked(agent.invoke(None, CONFIG))
    assert "hunter2" in repr(question)

    shown = asked(followed(agent)[-1][2])
    assert shown.id == question.id
    assert shown.value == question.value | {"args": {"amount": amount, "memo": "[hidden]"}}


def test_keys_that_the_followers_agent_does_not_declare_are_not_shown(saver):
    build(TOOLS, [call_to("remember")], saver=saver, middleware=[prepare, count_replies]).invoke(GO, CONFIG)
    assert "hunter2" not in repr(followed(build([], saver=saver)))


def test_one_mode_has_no_label_and_the_same_cursors(use, capsys):
    agent = build(TOOLS, PAYS, debug=True)
    agent.invoke(GO, CONFIG)
    capsys.readouterr()
    updates = [(cursor, item) for cursor, mode, item in followed(agent) if mode == "updates"]
    assert list(use("follow", agent, CONFIG)) == updates
    assert capsys.readouterr().out == ""
