"""The contract that every saver keeps, sync and async."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import tool
from toolcall.agent import Command, ResumeError, ThreadBusyError, interrupt

from ...kit import CONFIG, GO, Bank, Crash, asked, build, call, decide, gate, results


def test_a_thread_is_continued_read_edited_and_deleted(saver, use, invoke):
    agent = build(Bank().tools, [call("a")], saver=saver)
    invoke(agent, GO)
    assert [m.text for m in invoke(agent, {"messages": "More"})["messages"]] == [
        "Go",
        "",
        "paid 1",
        "Done",
        "More",
        "Done",
    ]
    history = list(use("get_state_history", agent, CONFIG))
    assert [len(state.values["messages"]) for state in history] == [6, 5, 4, 3, 2, 1]
    assert [state.next for state in history[:5]] == [(), ("model",), (), ("model",), ("tools",)]
    assert use("get_state", agent, history[3].config) == history[3]
    with pytest.raises(ValueError, match="moved on"):
        invoke(agent, None, history[4].config)
    use("update_state", agent, CONFIG, {"messages": "Added"})
    assert use("get_state", agent, CONFIG).values["messages"][-1].text == "Added"
    assert saver.list_threads() == ["t"]
    use("delete_thread", agent, CONFIG)
    assert saver.list_threads() == []
    assert agent.get_state(CONFIG).values == {}
    assert len(invoke(agent, GO)["messages"]) == 4


def test_breakpoints(saver, invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, interrupt_before=["tools"], interrupt_after=["tools"])
    for input, following, paid in [(GO, ("tools",), []), (None, ("model",), [1]), (None, (), [1]), (None, (), [1])]:
        invoke(agent, input)
        assert agent.get_state(CONFIG).next == following
        assert bank.paid == paid


def test_a_decision_is_used_once(saver, invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a", 1)], [call("b", 2)], saver=saver, middleware=[gate()])
    first = asked(invoke(agent, GO))
    assert agent.get_state(CONFIG).interrupts == (first,)
    assert asked(invoke(agent, decide("approve", "a"))).tool_call_ids == ["b"]
    for stale in (decide("approve", "a"), Command(resume={first.id: {"decisions": [{"type": "approve"}]}})):
        with pytest.raises(ResumeError, match=r"not (pending|waiting)"):
            invoke(agent, stale)
    invoke(agent, decide("approve", "b"))
    with pytest.raises(ResumeError, match="Nothing is pending"):
        invoke(agent, decide("approve", "b"))
    assert bank.paid == [1, 2]


@pytest.mark.parametrize("fault", [OSError, Crash])
def test_a_result_beside_a_failure_is_kept(saver, invoke, fault):
    bank = Bank(fault)
    agent = build(bank.tools, [call("n", name="note"), call("a")], saver=saver)
    with pytest.raises(fault):
        invoke(agent, GO, CONFIG | {"max_concurrency": 1})
    assert results(agent.get_state(CONFIG).values) == ["noted"]
    state = invoke(agent, None)
    if fault is Crash:
        assert asked(state).value == {
            "type": "tool_in_doubt",
            "tool_call_id": "a",
            "name": "pay",
            "args": {"amount": 1},
        }
        state = invoke(agent, decide("approve", "a"))
    assert results(state) == ["noted", "paid 1"]
    assert bank.paid == ["note 1", 1, 1]
    assert len(set(bank.keys)) == 1


def test_one_run_at_a_time(saver, use, invoke):
    inside = threading.Event()
    leave = threading.Event()

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        inside.set()
        return str(leave.wait(60))

    agent = build([pay], [call("a")], saver=saver)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(invoke, agent, GO)
        try:
            assert inside.wait(60)
            for method, *args in [("invoke", None, CONFIG), ("update_state", CONFIG, GO), ("delete_thread", CONFIG)]:
                with pytest.raises(ThreadBusyError):
                    use(method, agent, *args)
            assert agent.get_state(CONFIG).next == ("tools",)
            assert invoke(build([], saver=saver), GO, {"configurable": {"thread_id": "other"}})["messages"]
        finally:
            leave.set()
    assert results(first.result()) == ["True"]


def test_any_text_is_a_thread_id_or_a_message(saver, invoke):
    texts = ["", "a\0b", "a", "A", "../../x", "'; DROP TABLE toolcall_events; --", "%s?", "\ud800", "é" * 9000]
    agent = build([], saver=saver)
    for text in texts:
        invoke(agent, {"messages": f"<{text}>"}, {"configurable": {"thread_id": text}})
    assert saver.list_threads() == sorted(texts)
    for text in texts:
        stored = agent.get_state({"configurable": {"thread_id": text}}).values["messages"]
        assert [message.text for message in stored] == [f"<{text}>", "Done"]


def test_parallel_pauses_are_answered_in_any_order(saver, invoke):
    bank = Bank()

    @tool
    def ask(amount: int) -> str:
        """Ask."""
        return interrupt(amount)

    agent = build([bank.pay, ask], [call("x", 1, "ask"), call("a", 5), call("y", 2, "ask")], saver=saver)
    ids = {pending.value: pending.id for pending in invoke(agent, GO)["__interrupt__"]}
    with pytest.raises(ResumeError, match="say which"):
        invoke(agent, Command(resume="yes"))
    assert asked(invoke(agent, Command(resume={ids[2]: "second"}))).id == ids[1]
    assert results(invoke(agent, Command(resume="first"))) == ["first", "paid 5", "second"]
    assert bank.paid == [5]
