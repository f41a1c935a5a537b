"""Changing a thread that has unfinished calls."""

import pytest

from toolcall import AIMessage, RemoveMessage, ToolMessage, tool
from toolcall.agent import AgentState, Command, ResumeError, ToolRuntime, create_agent, interrupt
from toolcall.agent.middleware import after_model
from toolcall.testing import FakeProvider

from ..kit import CONFIG, GO, Bank, Crash, asked, build, call, decide, gate, results


def test_a_new_message_closes_the_open_calls(invoke):
    bank = Bank(Crash)
    calls = [call("n", name="note"), call("asks", 50), call("crashes"), call("waits", 2, "note")]
    big = gate("per_call", when=lambda request: request.tool_call["args"]["amount"] > 10)
    agent = build(bank.tools, calls, middleware=[big])
    with pytest.raises(Crash):
        invoke(agent, GO, CONFIG | {"max_concurrency": 1})
    state = invoke(agent, {"messages": "Never mind"})
    assert [message.type for message in state["messages"]] == ["human", "ai", *["tool"] * 4, "human", "ai"]
    for text, expected in zip(results(state), ["noted", "not run", "outcome is unknown", "not run"], strict=True):
        assert expected in text
    with pytest.raises(ResumeError):
        invoke(agent, decide("approve", "asks"))
    assert bank.paid == ["note 1", 1]


def test_an_edit_that_ends_a_paused_reply_keeps_what_its_tools_returned():
    class State(AgentState):
        receipt: int

    @tool
    def note(amount: int, runtime: ToolRuntime):
        """Note."""
        return Command(update={"receipt": 7, "messages": [ToolMessage("noted", tool_call_id=runtime.tool_call_id)]})

    calls = [call("n", name="note"), call("a")]
    agent = build([Bank().pay, note], calls, middleware=[gate("per_call")], state_schema=State)
    agent.invoke(GO, CONFIG)
    agent.update_state(CONFIG, {"messages": [ToolMessage("No", tool_call_id="a"), AIMessage("Stopped")]})
    state = agent.invoke(None, CONFIG)
    assert results(state) == ["noted", "No"]
    assert state["receipt"] == 7


@pytest.mark.parametrize("route", [("anthropic", "mistral", "gemini"), ("openai", "cohere", "bedrock")], ids="-".join)
def test_a_thread_moves_between_providers(route):
    bank = Bank()
    saver = build([]).checkpointer
    replies = [AIMessage(tool_calls=[call(f"call_{n}", n)]) for n in (1, 2)]
    with FakeProvider([*replies, "Done"]) as fake:
        first, second, third = (
            create_agent(fake.model(name), bank.tools, middleware=[gate()], checkpointer=saver) for name in route
        )
        (call_id,) = asked(first.invoke(GO, CONFIG)).tool_call_ids
        second.invoke(decide("approve", call_id), CONFIG)
        state = third.invoke({"messages": "Leave the second"}, CONFIG)
    assert state["messages"][-1].text == "Done"
    assert bank.paid == [1]
    assert len(fake.requests) == 3


def asking(name, done, fails=False):
    @tool(name)
    def ask(amount: int) -> str:
        """Ask first."""
        interrupt(f"{name} {amount}?")
        if fails:
            raise OSError
        done.append(amount)
        return "done"

    return ask


def test_an_answer_does_not_fit_a_call_that_has_been_edited_since(invoke):
    done = []
    agent = build([asking("pay", done)], [call("a")])
    state = invoke(agent, GO)
    before = agent.get_state(CONFIG).config
    agent.update_state(CONFIG, {"messages": [AIMessage(id=state["messages"][1].id, tool_calls=[call("a", 900)])]})
    with pytest.raises(ValueError, match="moved on"):
        invoke(agent, None, before)
    assert asked(invoke(agent, None)).value == "pay 900?"
    with pytest.raises(ResumeError, match="not pending"):
        invoke(agent, Command(resume={asked(state).id: True}))
    with pytest.raises(ValueError, match="goto"):
        invoke(agent, Command(goto="__end__"))
    assert done == []


def test_a_hooks_edit_in_place_outlasts_a_pause(invoke):
    bank = Bank()

    @after_model
    def cap(state, runtime):
        for made in state["messages"][-1].tool_calls:
            made["args"]["amount"] = 100

    agent = build(bank.tools, [call("a", 99000)], middleware=[cap], interrupt_before=["tools"])
    invoke(agent, GO)
    assert results(invoke(agent, None)) == ["paid 100"]
    assert bank.paid == [100]


def test_removing_its_result_does_not_run_a_call_again(invoke):
    bank = Bank()

    @after_model
    def forget(state, runtime):
        if state["messages"][-1].text == "Done" and len(bank.paid) == 1 and not forgotten:
            forgotten.extend(RemoveMessage(message.id) for message in state["messages"][-2:])
            return {"messages": forgotten}
        return None

    forgotten = []
    agent = build(bank.tools, [call("a")], middleware=[forget])
    assert invoke(agent, GO)["messages"][-1].text == "Done"
    assert len(forgotten) == 2
    assert bank.paid == [1]
