"""An input under a `request_id` is taken once."""

from contextlib import suppress

import pytest

from toolcall import HumanMessage, tool
from toolcall.agent import InMemorySaver, ToolRuntime
from toolcall.agent.threads.log import ThreadLog
from toolcall.agent.threads.snapshots import cache, taking

from ..kit import CONFIG, GO, Bank, Crash, approve, asked, build, call, call_to, delegate, gate, results, subagent


def under(request_id):
    return CONFIG | {"request_id": request_id}


def test_a_message_and_an_answer_are_each_taken_once(saver, invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()], strict_approval=True)
    paused = invoke(agent, GO, under("message"))
    assert invoke(agent, GO, under("message")) == paused

    done = invoke(agent, approve(paused), under("answer"))
    assert invoke(agent, approve(paused), under("answer")) == done
    assert invoke(agent, GO, under("message")) == done

    later = invoke(agent, GO, under("later"))
    assert invoke(agent, approve(paused), under("answer")) == done
    assert invoke(agent, GO, under("message")) == done
    assert agent.get_state(CONFIG).values == later
    assert bank.paid == [1]


@pytest.mark.parametrize("fatal_write", range(6))
def test_a_redelivery_carries_on_after_a_crash_at_any_write(monkeypatch, fatal_write):
    bank = Bank()
    agent = build(bank.tools, [call("a")])
    write = ThreadLog.write
    writes = []

    def dying_write(log):
        writes.append(log)
        if len(writes) > fatal_write:
            raise Crash
        write(log)

    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(ThreadLog, "write", dying_write)
        agent.invoke(GO, under("r"))
    state = agent.invoke(GO, under("r"))
    assert [message.text for message in state["messages"]].count("Go") == 1
    assert bank.paid == [1]


def test_a_redelivery_is_no_choice_to_retry(invoke):
    bank = Bank(OSError())
    agent = build(bank.tools, [call("a")])
    with pytest.raises(OSError):
        invoke(agent, GO, under("r"))
    assert asked(invoke(agent, GO, under("r"))).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_a_choice_to_retry_is_taken_once():
    bank = Bank(OSError(), OSError())
    agent = build(bank.tools, [call("a")])
    for input, request_id in [(GO, "message"), (None, "retry")]:
        with pytest.raises(OSError):
            agent.invoke(input, under(request_id))
    assert asked(agent.invoke(None, under("retry"))).value["type"] == "tool_in_doubt"
    assert bank.paid == [1, 1]


@pytest.mark.parametrize("breakpoint", [{"interrupt_before": ["tools"]}, {"interrupt_after": ["model"]}])
def test_a_redelivery_does_not_pass_a_breakpoint(breakpoint):
    bank = Bank()
    agent = build(bank.tools, [call("a")], **breakpoint)
    assert agent.invoke(GO, under("r")) == agent.invoke(GO, under("r"))
    assert bank.paid == []
    with pytest.raises(ValueError, match="for another input"):
        agent.invoke(None, under("r"))
    agent.invoke(None, under("go on"))
    assert bank.paid == [1]


def test_going_on_from_a_breakpoint_is_taken_once():
    bank = Bank()
    agent = build(bank.tools, [call("a")], [call("b", 999)], interrupt_before=["tools"])
    agent.invoke(GO, under("r"))
    config = agent.get_state(CONFIG).config | {"request_id": "go on"}
    agent.invoke(None, config)
    agent.invoke(None, config)
    assert bank.paid == [1]


def test_only_the_same_input_may_use_an_id_again():
    agent = build([])
    state = agent.invoke({"messages": iter(["Go"])}, under(7))
    assert agent.invoke({"messages": [HumanMessage("Go")]}, under(7)) == state
    with pytest.raises(ValueError, match="for another input"):
        agent.invoke({"messages": "Stop"}, under(7))


def test_a_redelivery_may_name_the_checkpoint_that_it_first_found():
    agent = build([])
    agent.invoke(GO, CONFIG)
    config = agent.get_state(CONFIG).config | {"request_id": "r"}
    assert agent.invoke(GO, config) == agent.invoke(GO, config)


@pytest.mark.parametrize("request_id", ["", True, {}])
def test_an_unusable_id_is_refused(request_id):
    with pytest.raises(ValueError, match="request_id must be"):
        build([]).invoke(GO, under(request_id))


def test_an_id_without_a_checkpointer_is_warned_of():
    with pytest.warns(UserWarning, match="checkpointer"):
        subagent([]).invoke(GO, {"request_id": "r"})


def test_the_id_does_not_reach_a_subagent():
    @tool
    def look(runtime: ToolRuntime) -> str:
        """Look."""
        seen.append("request_id" in runtime.config)
        return "seen"

    seen = []
    inner = subagent([look], [call_to("look")])
    state = build([inner.as_tool(description="Help.")], [delegate()]).invoke(GO, under("r"))
    assert results(state) == ["Done"]
    assert seen == [False]


def test_snapshots_remember_requests(monkeypatch):
    monkeypatch.setattr(cache, "INTERVAL", 2)
    monkeypatch.setattr(taking, "MAX_RECENT_IDS", 5)
    saver = InMemorySaver()
    states = [build([], saver=saver).invoke(GO, under(number)) for number in range(12)]
    assert [build([], saver=saver).invoke(GO, under(number)) for number in range(12)] == states
