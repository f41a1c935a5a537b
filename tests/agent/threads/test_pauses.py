"""Pauses, crashes, timeouts and cancellations within one process."""

import asyncio
import itertools
import threading

import pytest

from toolcall import AIMessage, RemoveMessage, ToolMessage, tool
from toolcall.agent import AgentState, Command, ResumeError, ToolRuntime, create_agent, interrupt
from toolcall.agent.middleware import after_model, before_model, wrap_model_call, wrap_tool_call
from toolcall.testing import FakeProvider

from .kit import CONFIG, GO, Bank, Crash, Plan, asked, build, call, decide, gate, results
from .test_approval import stubborn


@wrap_tool_call
def confirm(request, handler):
    result = handler(request)
    interrupt("Keep it?")
    return result


@wrap_tool_call
async def swallow(request, handler):
    try:
        return await handler(request)
    except Exception:
        return ToolMessage("swallowed", tool_call_id=request.tool_call["id"])


def crashed(run, agent):
    with pytest.raises(Crash):
        run(agent, GO)


def test_every_kind_of_hook_can_pause_and_no_wrapper_catches_it(run):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        return f"{interrupt('one')} {interrupt('two')}"

    middleware = [
        before_model(name="before")(lambda *_: interrupt("before") and None),
        wrap_model_call(name="model")(lambda request, handler: interrupt("model") and handler(request)),
        after_model(name="after")(lambda *_: interrupt("after") and None),
    ]
    agent = build([pay], [call("a")], middleware=[*middleware, stubborn, swallow])
    state = run(agent, GO)
    for question in ["before", "model", "after", "one", "two", "before", "model", "after"]:
        assert asked(state).value == question
        assert asked(run(agent, None)) == asked(state)
        state = run(agent, Command(resume=question.upper()))
    assert results(state) == ["ONE TWO"]


def test_a_pause_leaves_a_task_group(run):
    async def ask():
        return interrupt("Sure?")

    @tool
    async def pay(amount: int) -> str:
        """Pay."""
        async with asyncio.TaskGroup() as group:
            task = group.create_task(ask())
        return task.result()

    agent = build([pay], [call("a")])
    assert asked(run(agent, GO)).value == "Sure?"
    assert results(run(agent, Command(resume="Yes"))) == ["Yes"]


def test_pausing_and_resuming_need_a_checkpointer(run):
    agent = create_agent(Plan([call("a")]), Bank().tools, middleware=[gate()])
    for input in (GO, decide("approve", "a")):
        with pytest.raises(RuntimeError, match="checkpointer"):
            run(agent, input)
    with pytest.raises(ValueError, match="thread_id"):
        run(build([]), GO, {})


def test_a_wrapper_that_pauses_after_the_tool_gets_the_logged_result(run):
    bank, stamps = Bank(), itertools.count()

    @wrap_tool_call
    def stamp(request, handler):
        return handler(
            request.override(tool_call=request.tool_call | {"args": {"amount": 1, "memo": f"{next(stamps)}"}})
        )

    agent = build(bank.tools, [call("a")], middleware=[confirm, stamp])
    run(agent, GO)
    assert (results(run(agent, Command(resume=True))), bank.paid) == (["paid 1"], [1])


@pytest.mark.parametrize("second", [call("a", 2), call("a", 2, "note")], ids=["other arguments", "other tool"])
def test_a_failed_attempt_is_not_silently_run_again_once_its_fallback_has_taken_effect(run, second):
    bank = Bank(OSError)

    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool_call=second))

    agent = build(bank.tools, [call("a")], middleware=[confirm, fall_back])
    run(agent, GO)
    assert asked(run(agent, Command(resume=True))).value["type"] == "tool_in_doubt"
    assert (results(run(agent, decide("respond", "a", message="Once"))), len(bank.paid)) == (["Once"], 2)


@pytest.mark.parametrize(
    ("decision", "text", "paid"),
    [("approve", "paid 1", [1, 1]), ("respond", "It went through", [1]), ("reject", "outcome is unknown", [1])],
)
def test_a_call_in_doubt_waits_for_a_decision(run, decision, text, paid):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a")], middleware=[stubborn])
    crashed(run, agent)
    assert (asked(run(agent, None)).value["type"], bank.paid) == ("tool_in_doubt", [1])
    assert text in results(run(agent, decide(decision, "a", message="It went through")))[0]
    assert bank.paid == paid


def test_a_call_in_doubt_that_is_now_refused_does_not_read_as_never_run(run):
    crashed(run, agent := build(Bank(Crash).tools, [call("a")]))
    (text,) = results(run(build([], [call("a")], saver=agent.checkpointer), None))
    assert "outcome is unknown" in text


def test_an_earlier_answer_does_not_settle_a_later_doubt(run):
    bank = Bank(Crash, Crash)
    agent = build(bank.tools, [call("a")], middleware=[gate()])
    run(agent, GO)
    for answer in ({"decisions": [{"type": "approve", "tool_call_id": "a"}]}, None):
        answer = answer or {asked(run(agent, None)).id: {"type": "approve"}}
        with pytest.raises(Crash):
            run(agent, Command(resume=answer))
        assert asked(run(agent, None)).value["type"] == "tool_in_doubt"
        with pytest.raises(ResumeError):
            run(agent, Command(resume=answer))
    assert bank.paid == [1, 1]


def test_an_idempotent_call_runs_again_with_its_key(run):
    bank = Bank(Crash, idempotent=True)
    agent = build(bank.tools, [call("a")], [call("b")])
    crashed(run, agent)
    assert results(run(agent, None)) == ["paid 1", "paid 1"]
    run(agent, GO, {"configurable": {"thread_id": "other"}})
    assert bank.keys[0] == bank.keys[1]
    assert len(set(bank.keys)) == 4


@pytest.mark.parametrize(("idempotent", "attempts"), [(False, 1), (True, 3)])
def test_a_timeout_is_retried_only_if_that_is_safe(run, idempotent, attempts):
    started = []

    @tool(timeout=0.01, idempotent=idempotent)
    async def pay(amount: int) -> str:
        """Pay."""
        started.append(amount)
        await asyncio.Event().wait()

    (text,) = results(run(build([pay], [call("a")], middleware=[stubborn]), GO))
    assert len(started) == attempts
    assert "outcome is unknown" in text


def test_a_result_that_cannot_be_stored_does_not_repeat_its_tool(run):
    paid = []

    @tool(response_format="content_and_artifact")
    def pay(amount: int):
        """Pay."""
        return "paid", paid.append(amount) or threading.Lock()

    agent = build([pay], [call("a")], middleware=[stubborn])
    with pytest.raises(TypeError, match="artifact"):
        run(agent, GO)
    assert (run(agent, None)["messages"][-1].text, paid) == ("Done", [1])


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_stopping_an_async_run_in_a_tool_leaves_the_call_in_doubt(saver, how):
    inside, bank = asyncio.Event(), Bank()

    @tool
    async def hang(amount: int, runtime: ToolRuntime) -> str:
        """Hang."""
        inside.set()
        runtime.stream_writer("inside")
        await asyncio.Event().wait()

    bank.pay.sequential = True
    agent = build([bank.pay, hang], [call("a"), call("h", name="hang")], saver=saver, middleware=[stubborn])
    if how == "cancel":
        task = asyncio.create_task(agent.ainvoke(GO, CONFIG))
        await inside.wait()
        task.cancel()
        await asyncio.wait([task])
    else:
        await anext(stream := agent.astream(GO, CONFIG, stream_mode="custom"))
        await stream.aclose()
    state = await agent.ainvoke(None, CONFIG)
    assert (asked(state).tool_call_ids, results(state), bank.paid) == (["h"], ["paid 1"], [1])


def test_closing_a_sync_stream_in_a_tool_keeps_its_result(saver):
    closing, paid = threading.Event(), []

    @tool
    def pay(amount: int, runtime: ToolRuntime) -> str:
        """Pay."""
        runtime.stream_writer("inside")
        paid.append(closing.wait(60))
        return "paid"

    agent = build([pay], [call("a")], saver=saver)
    next(stream := agent.stream(GO, CONFIG, stream_mode="custom"))
    threading.Timer(0.02, closing.set).start()
    stream.close()
    assert (results(agent.invoke(None, CONFIG)), paid) == (["paid"], [True])


def test_a_new_message_closes_the_open_calls(run):
    bank = Bank(Crash)
    calls = [call("n", name="note"), call("asks", 50), call("crashes"), call("waits", 2, "note")]
    big = gate("per_call", when=lambda request: request.tool_call["args"]["amount"] > 10)
    agent = build(bank.tools, calls, middleware=[big])
    with pytest.raises(Crash):
        run(agent, GO, CONFIG | {"max_concurrency": 1})
    state = run(agent, {"messages": "Never mind"})
    assert [message.type for message in state["messages"]] == ["human", "ai", *["tool"] * 4, "human", "ai"]
    for text, expected in zip(results(state), ["noted", "not run", "outcome is unknown", "not run"], strict=True):
        assert expected in text
    with pytest.raises(ResumeError):
        run(agent, decide("approve", "asks"))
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
    assert (results(state), state["receipt"]) == (["noted", "No"], 7)


@pytest.mark.parametrize("route", [("anthropic", "mistral", "gemini"), ("openai", "cohere", "bedrock")], ids="-".join)
def test_a_thread_moves_between_providers(route):
    bank, saver = Bank(), build([]).checkpointer
    replies = [AIMessage(tool_calls=[call(f"call_{n}", n)]) for n in (1, 2)]
    with FakeProvider([*replies, "Done"]) as fake:
        first, second, third = (
            create_agent(fake.model(name), bank.tools, middleware=[gate()], checkpointer=saver) for name in route
        )
        (call_id,) = asked(first.invoke(GO, CONFIG)).tool_call_ids
        second.invoke(decide("approve", call_id), CONFIG)
        state = third.invoke({"messages": "Leave the second"}, CONFIG)
    assert (state["messages"][-1].text, bank.paid, len(fake.requests)) == ("Done", [1], 3)


def test_an_answer_that_cannot_be_stored_leaves_its_update_out_too(run):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        return interrupt("Sure?")

    agent = build([pay], [call("a")])
    before = run(agent, GO)["messages"]
    with pytest.raises(TypeError, match="no JSON form"):
        run(agent, Command(update={"messages": "More"}, resume=object()))
    assert agent.get_state(CONFIG).values["messages"] == before


def test_a_wrapper_that_asks_before_a_retry_never_retries_before_the_answer(run):
    bank = Bank(OSError)

    @wrap_tool_call
    def escalate(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request) if interrupt("Try again?") else ToolMessage("Gave up", tool_call_id="a")

    agent = build(bank.tools, [call("a")], middleware=[escalate])
    run(agent, GO)
    assert (asked(run(agent, Command(resume=False))).value["type"], bank.paid) == ("tool_in_doubt", [1])
    assert (results(run(agent, decide("approve", "a"))), bank.paid) == (["paid 1"], [1, 1])


@pytest.mark.parametrize(("idempotent", "paid"), [(False, [1]), (True, [1, 1])])
def test_confirm_retries_asks_before_a_call_that_raised_runs_again(run, idempotent, paid):
    bank = Bank(OSError, idempotent=idempotent)
    agent = build(bank.tools, [call("a")])
    with pytest.raises(OSError):
        run(agent, GO)
    assert ("__interrupt__" in run(agent, None, CONFIG | {"confirm_retries": True})) != idempotent
    assert bank.paid == paid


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


def test_a_fallback_tool_does_not_get_the_answer_that_was_meant_for_the_first(run):
    done = []

    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool=asking("loan", done)))

    agent = build([asking("pay", done, fails=True)], [call("a")], middleware=[fall_back])
    run(agent, GO)
    assert (asked(run(agent, Command(resume=True))).value, done) == ("loan 1?", [])
    assert (results(run(agent, Command(resume=True))), done) == (["done"], [1])


def test_an_answer_does_not_fit_a_call_that_has_been_edited_since(run):
    done = []
    agent = build([asking("pay", done)], [call("a")])
    state, before = run(agent, GO), agent.get_state(CONFIG).config
    agent.update_state(CONFIG, {"messages": [AIMessage(id=state["messages"][1].id, tool_calls=[call("a", 900)])]})
    with pytest.raises(ValueError, match="moved on"):
        run(agent, None, before)
    assert asked(run(agent, None)).value == "pay 900?"
    with pytest.raises(ResumeError, match="not pending"):
        run(agent, Command(resume={asked(state).id: True}))
    with pytest.raises(ValueError, match="goto"):
        run(agent, Command(goto="__end__"))
    assert done == []


def test_a_hooks_edit_in_place_outlasts_a_pause(run):
    bank = Bank()

    @after_model
    def cap(state, runtime):
        for made in state["messages"][-1].tool_calls:
            made["args"]["amount"] = 100

    agent = build(bank.tools, [call("a", 99000)], middleware=[cap], interrupt_before=["tools"])
    run(agent, GO)
    assert (results(run(agent, None)), bank.paid) == (["paid 100"], [100])


def test_removing_its_result_does_not_run_a_call_again(run):
    bank = Bank()

    @after_model
    def forget(state, runtime):
        if state["messages"][-1].text == "Done" and len(bank.paid) == 1 and not forgotten:
            forgotten.extend(RemoveMessage(message.id) for message in state["messages"][-2:])
            return {"messages": forgotten}
        return None

    forgotten = []
    assert run(build(bank.tools, [call("a")], middleware=[forget]), GO)["messages"][-1].text == "Done"
    assert (len(forgotten), bank.paid) == (2, [1])


def test_a_thread_is_free_when_its_stream_tells_of_a_pause(saver):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()])
    for config in ({"configurable": {"thread_id": number}} for number in range(10)):
        for update in agent.stream(GO, config):
            if "__interrupt__" in update:
                agent.invoke(decide("approve", "a"), config)
    assert len(bank.paid) == 10
