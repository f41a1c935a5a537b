"""Replacing or removing a reply while one of its calls waits leaves no result without a call."""

import pytest

from toolcall import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from toolcall.agent import Command, ResumeError, SqliteSaver
from toolcall.agent.middleware import after_model

from ..kit import CONFIG, GO, Bank, Crash, build, call, decide, gate, results


def as_input(agent, messages):
    agent.invoke({"messages": messages}, CONFIG)


def as_edit(agent, messages):
    agent.update_state(CONFIG, {"messages": messages})


def as_command(agent, messages):
    agent.invoke(Command(update={"messages": messages}), CONFIG)


every_route = pytest.mark.parametrize("send", [as_input, as_edit, as_command])
every_change = pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda id: [AIMessage("On second thought, no.", id=id)], id="text"),
        pytest.param(lambda id: [HumanMessage("Stop.", id=id)], id="user"),
        pytest.param(lambda id: [RemoveMessage(id), AIMessage("No.")], id="removed"),
        pytest.param(lambda id: [AIMessage(tool_calls=[call("other", 2)], id=id)], id="other call"),
    ],
)


def history(agent):
    return agent.get_state(CONFIG).values["messages"]


def orphans(agent):
    call_ids = set()
    found = []
    for message in history(agent):
        if isinstance(message, AIMessage):
            call_ids.update(each["id"] for each in message.tool_calls)
        elif isinstance(message, ToolMessage) and message.tool_call_id not in call_ids:
            found.append(message)
    return found


def notes(agent):
    return [message.text for message in history(agent) if message.additional_kwargs.get("written_by") == "agent"]


def reply_id(agent):
    return history(agent)[1].id


@every_route
@every_change
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_call_that_never_ran_leaves_nothing(send, change, mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode)])
    agent.invoke(GO, CONFIG)
    send(agent, change(reply_id(agent)))
    assert orphans(agent) == []
    assert notes(agent) == []
    with pytest.raises(ResumeError):
        agent.invoke(decide("approve", "a"), CONFIG)
    assert bank.paid == []


@every_route
@every_change
def test_the_result_of_a_call_that_ran_becomes_a_note(send, change, tmp_path):
    saver = SqliteSaver(tmp_path / "threads.db")
    agent = build(Bank().tools, [call("n", name="note"), call("a")], middleware=[gate("per_call")], saver=saver)
    agent.invoke(GO, CONFIG)
    send(agent, change(reply_id(agent)))
    assert orphans(agent) == []
    assert notes(agent) == ["An earlier call to note is no longer in this conversation. Its result was: noted"]
    saver.close()


def test_an_unknown_outcome_becomes_a_note():
    agent = build(Bank(Crash).tools, [call("a")])
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    as_input(agent, [AIMessage("Hm.", id=reply_id(agent))])
    (note,) = notes(agent)
    assert "outcome is unknown" in note


@every_route
def test_a_call_that_stays_keeps_its_result(send):
    kept = call("n", name="note")
    agent = build(Bank().tools, [kept, call("a")], middleware=[gate("per_call")])
    agent.invoke(GO, CONFIG)
    send(agent, [AIMessage(tool_calls=[kept], id=reply_id(agent))])
    assert results(agent.get_state(CONFIG).values) == ["noted"]
    assert notes(agent) == []


@every_route
def test_a_hooks_refusal_goes_with_its_call(send):
    @after_model
    def refuse_notes(state, runtime):
        if state["messages"][-1].tool_calls:
            return {"messages": [ToolMessage("Not allowed", tool_call_id="n", status="error")]}
        return None

    agent = build(Bank().tools, [call("n", name="note"), call("a")], middleware=[gate(), refuse_notes])
    agent.invoke(GO, CONFIG)
    send(agent, [AIMessage("No.", id=reply_id(agent))])
    assert results(agent.get_state(CONFIG).values) == []
