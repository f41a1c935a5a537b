"""`agent.cancel`: nothing further starts, what has started is kept, and the thread takes new input."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from toolcall import AIMessage, ProviderError, tool
from toolcall.agent import (
    InMemorySaver,
    ResumeError,
    RunCancelledError,
    ThreadBusyError,
    ToolStrategy,
    create_agent,
    interrupt,
)
from toolcall.agent.middleware import (
    AgentMiddleware,
    ModelRetryMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
    after_agent,
    after_model,
    before_model,
    wrap_tool_call,
)
from toolcall.agent.threads.log import ThreadLog
from toolcall.testing import ScriptedModel

from ..driving import PATIENCE, both_streams, every_way, run, streamed, texts
from ..kit import (
    CONFIG,
    GO,
    Bank,
    Crash,
    Plan,
    approve,
    build,
    call,
    call_to,
    delegate,
    gate,
    opened,
    results,
    subagent,
)

NOT_RUN = "This call was not run: the run was cancelled."


class Stopper:
    """A tool that cancels its own thread, as another process would while it runs, and then returns or raises."""

    def __init__(self, fault=None, **settings):
        self.agent = None
        self.answers = []

        @tool(**settings)
        def stop() -> str:
            """Work."""
            self.answers.append(self.agent.cancel(CONFIG))
            if fault:
                raise fault
            return "worked"

        self.tool = stop

    def build(self, tools, *replies, **settings):
        self.agent = build([self.tool, *tools], *replies, **settings)
        return self.agent


@every_way
def test_a_started_tool_is_kept_and_the_next_step_never_comes(saver, way):
    bank = Bank()
    stopper = Stopper()
    agent = stopper.build(bank.tools, [call_to("stop")], [call("b")], saver=saver)

    state = run(agent, way, GO, CONFIG)
    assert state["__cancelled__"] is True
    assert texts(state) == ["Go", "", "worked"]
    assert stopper.answers == [True]
    assert agent.get_state(CONFIG).next == ()

    assert agent.invoke(None, CONFIG) == state
    assert bank.paid == []

    after = run(agent, way, "Now pay.", CONFIG)
    assert "__cancelled__" not in after
    assert bank.paid == [1]


def test_a_later_call_of_the_same_reply_does_not_start(invoke):
    bank = Bank()
    agent = Stopper(sequential=True).build(bank.tools, [call_to("stop"), call("b"), call("c")])
    assert results(invoke(agent, GO)) == ["worked", NOT_RUN, NOT_RUN]
    assert bank.paid == []


def test_it_comes_from_another_process_and_does_not_wait(database):
    started = threading.Event()
    release = threading.Event()

    @tool
    def slow() -> str:
        """Work."""
        started.set()
        assert release.wait(3 * PATIENCE)
        return "worked"

    program = (
        "import sys; from tests.agent.kit import CONFIG, build, opened;"
        "print(build([], saver=opened(sys.argv[1])).cancel(CONFIG))"
    )
    bank = Bank()
    with opened(database) as saver, ThreadPoolExecutor() as pool:
        agent = build([slow, bank.pay], [call_to("slow")], [call("b")], saver=saver)
        running = pool.submit(agent.invoke, GO, CONFIG)
        try:
            assert started.wait(PATIENCE)
            assert subprocess.check_output([sys.executable, "-c", program, database], text=True) == "True\n"
            with pytest.raises(ThreadBusyError):
                agent.invoke(GO, CONFIG)
        finally:
            release.set()
        assert results(running.result()) == ["worked"]
    assert bank.paid == []


def test_a_paused_thread_ends_at_once_and_a_late_approval_is_refused(saver, use):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()], strict_approval=True)
    paused = agent.invoke(GO, CONFIG)

    assert use("cancel", agent, agent.get_state(CONFIG).config) is True
    snapshot = agent.get_state(CONFIG)
    assert snapshot.next == ()
    assert snapshot.interrupts == ()
    assert results(snapshot.values) == [NOT_RUN]
    assert next(agent.get_state_history(CONFIG)) == snapshot
    with pytest.raises(ResumeError):
        agent.invoke(approve(paused), CONFIG)
    assert bank.paid == []
    assert use("cancel", agent, CONFIG) is False


def test_a_question_from_a_hook_lapses_too():
    @before_model
    def ask(state, runtime):
        interrupt("Go on?")

    agent = build([], middleware=[ask])
    first = agent.invoke(GO, CONFIG)["__interrupt__"][0]
    agent.cancel(CONFIG)
    assert agent.get_state(CONFIG).interrupts == ()
    assert agent.invoke(GO, CONFIG)["__interrupt__"][0].id != first.id


def test_a_breakpoint_cannot_be_passed_afterwards():
    bank = Bank()
    agent = build(bank.tools, [call("a")], interrupt_before=["tools"])
    agent.invoke(GO, CONFIG)
    assert agent.cancel(CONFIG)
    assert results(agent.invoke(None, CONFIG)) == [NOT_RUN]
    assert bank.paid == []


def test_with_nothing_to_stop_it_leaves_no_mark_on_the_next_run(saver, use):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver)
    assert use("cancel", agent, CONFIG) is False
    assert saver.list_threads() == []
    state = agent.invoke(GO, CONFIG)
    assert use("cancel", agent, CONFIG) is False
    assert agent.invoke(None, CONFIG) == state
    assert bank.paid == [1]


def test_a_request_that_the_run_outlives_does_not_stop_the_next_turn(saver):
    class CancelsDuringFirstReply(Plan):
        def _generate(self, messages, **options):
            if len(messages) == 1:
                assert agent.cancel(CONFIG)
            return AIMessage("Hello")

    agent = create_agent(CancelsDuringFirstReply(), checkpointer=saver)
    assert "__cancelled__" not in agent.invoke(GO, CONFIG)
    assert texts(agent.invoke(GO, CONFIG)) == ["Go", "Hello", "Go", "Hello"]


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("carrying_on", ["invoke", "cancel"])
def test_the_request_outlives_a_worker_that_dies(saver, idempotent, carrying_on):
    stopper = Stopper(Crash(), idempotent=idempotent)
    agent = stopper.build([], [call_to("stop")], saver=saver)
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    assert agent.get_state(CONFIG).next == ("tools",)

    if carrying_on == "invoke":
        assert agent.invoke(None, CONFIG)["__cancelled__"]
    else:
        assert agent.cancel(CONFIG)
    (result,) = results(agent.get_state(CONFIG).values)
    assert "did not finish" in result
    assert len(stopper.answers) == 1


def test_a_run_that_fails_meanwhile_raises_and_is_still_cancelled(invoke):
    agent = Stopper(OSError("down")).build([], [call_to("stop")])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    assert agent.get_state(CONFIG).next == ()


def test_a_wrapper_does_not_retry(invoke):
    stopper = Stopper(OSError("down"))
    retry = ToolRetryMiddleware(retry_on=(OSError,), initial_delay=0)
    state = invoke(stopper.build([], [call_to("stop")], middleware=[retry]), GO)
    assert len(stopper.answers) == 1
    assert "did not finish" in results(state)[0]


@pytest.mark.parametrize("parts_done", [1, 2])
def test_a_call_that_a_wrapper_splits_is_not_taken_for_finished(parts_done):
    bank = Bank()

    @wrap_tool_call
    def split(request, handler):
        for amount in (10, 20, 30):
            result = handler(request.override(tool_call={**request.tool_call, "args": {"amount": amount}}))
            if len(bank.paid) == parts_done:
                agent.cancel(CONFIG)
        return result

    agent = build(bank.tools, [call("a", 60)], middleware=[split])
    (result,) = results(agent.invoke(GO, CONFIG))
    assert bank.paid == [10, 20][:parts_done]
    assert result.startswith(f"paid {bank.paid[-1]}")
    assert "only a part" in result


def test_a_request_after_the_runs_last_look_still_ends_its_pause(saver, invoke, monkeypatch):
    agent = build(Bank().tools, [call("a")], saver=saver, middleware=[gate()])
    close = ThreadLog.close

    def cancel_and_close(log):
        monkeypatch.setattr(ThreadLog, "close", close)
        with ThreadPoolExecutor() as elsewhere:
            assert elsewhere.submit(agent.cancel, CONFIG).result()
        close(log)

    monkeypatch.setattr(ThreadLog, "close", cancel_and_close)
    state = invoke(agent, GO)
    assert "__interrupt__" not in state
    assert results(state) == [NOT_RUN]
    assert agent.get_state(CONFIG).interrupts == ()


@both_streams
def test_closing_the_stream_as_well_still_ends_the_turn(saver, way):
    agent = build(Bank().tools, [call("a")], saver=saver)
    streamed(agent, way, "updates", GO, CONFIG, each=lambda _: agent.cancel(CONFIG))
    snapshot = agent.get_state(CONFIG)
    assert snapshot.next == ()
    assert results(snapshot.values) == [NOT_RUN]


@both_streams
def test_a_stream_hears_of_each_closed_call_and_then_of_the_end(way):
    agent = Stopper(sequential=True).build(Bank().tools, [call_to("stop"), call("b")])
    *_, closed, last = streamed(agent, way, "updates", GO, CONFIG)
    assert texts(closed["tools"]) == [NOT_RUN]
    assert last == {"__cancelled__": True}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_subagent_stops_too_and_the_model_is_told_what_it_ran(invoke, strict, depth):
    bank = Bank()
    stopper = Stopper()
    inner = subagent([stopper.tool, bank.pay], [call("p", 5)], [call_to("stop", "s")], [call("q", 6)])
    if depth == 2:
        inner = subagent([inner.as_tool(name="innermost")], [delegate("innermost", "m")])
    stopper.agent = build([inner.as_tool()], [delegate()], strict_approval=strict)

    state = invoke(stopper.agent, GO)
    assert state["__cancelled__"]
    assert bank.paid == [5]
    assert ("ran: pay, stop" if depth == 1 else "ran: innermost") in results(state)[0]


def test_an_agent_that_a_tool_runs_later_starts_no_tool(invoke):
    bank = Bank()
    stopper = Stopper()
    first = subagent([stopper.tool], [call_to("stop", "s")], name="first")
    second = subagent([bank.pay], [call("p")], name="second")

    @tool
    async def both() -> str:
        """Delegate."""
        await first.ainvoke(GO)
        await second.ainvoke(GO)
        return "done"

    stopper.agent = build([both], [call_to("both")])
    assert invoke(stopper.agent, GO)["__cancelled__"]
    assert bank.paid == []


def test_a_turn_that_is_cut_short_has_no_answer():
    class Answer(BaseModel):
        total: int

    replies = [call_to("stop"), call("b"), call_to("Answer", "c", total=1)]
    agent = Stopper(sequential=True).build(Bank().tools, replies, response_format=ToolStrategy(Answer))
    assert "structured_response" not in agent.invoke(GO, CONFIG)


def test_a_request_id_keeps_a_late_cancellation_from_the_next_turn():
    bank = Bank()
    agent = build(bank.tools, [call("a")], [call("b")], middleware=[gate()])
    first = {**CONFIG, "request_id": "first"}
    agent.invoke(GO, first)
    assert agent.cancel(first)
    assert agent.invoke(GO, first)["__cancelled__"]

    agent.invoke(GO, {**CONFIG, "request_id": "second"})
    assert agent.cancel(first) is False
    assert agent.get_state(CONFIG).interrupts
    assert agent.invoke(GO, first)["__cancelled__"]
    assert agent.cancel({**CONFIG, "request_id": "one of its own"})


def test_a_thread_that_is_deleted_and_made_again_is_not_cancelled(saver):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()])
    agent.invoke(GO, CONFIG)
    agent.cancel(CONFIG)
    agent.delete_thread(CONFIG)
    agent.invoke(approve(agent.invoke(GO, CONFIG)), CONFIG)
    assert bank.paid == [1]


def test_filters_see_the_results_with_the_context():
    class Sign(AgentMiddleware):
        def filter_message(self, message, runtime):
            if message.type == "tool":
                message.content += runtime.context["mark"]
            return message

    agent = build(Bank().tools, [call("a")], middleware=[gate(), Sign()])
    agent.invoke(GO, CONFIG, context={"mark": "?"})
    agent.cancel(CONFIG, context={"mark": "!"})
    assert results(agent.get_state(CONFIG).values) == [f"{NOT_RUN}!"]


def test_a_cancelled_state_can_be_sent_as_input():
    state = Stopper().build([], [call_to("stop")]).invoke(GO, CONFIG)
    assert texts(create_agent(ScriptedModel(["Hello"])).invoke(state))[-1] == "Hello"


def test_a_long_thread_stays_cancelled_when_it_is_read_from_a_snapshot():
    saver = InMemorySaver()
    replies = [[call(f"c{number}")] for number in range(40)]
    agent = build(Bank().tools, *replies, saver=saver, middleware=[gate()])
    for _ in replies:
        agent.invoke(GO, CONFIG)
        agent.cancel(CONFIG)
        fresh = build([], saver=saver)
        assert fresh.invoke(None, CONFIG)["__cancelled__"]
        assert fresh.get_state(CONFIG) == next(fresh.get_state_history(CONFIG))


def test_it_needs_a_thread():
    with pytest.raises(RuntimeError, match="checkpointer"):
        create_agent(ScriptedModel()).cancel(CONFIG)
    with pytest.raises(ValueError, match="thread_id"):
        build([]).cancel({})


def test_a_request_that_comes_while_a_start_is_being_stored_stops_that_tool(saver, invoke, monkeypatch):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver)
    write = ThreadLog.write

    def cancel_and_write(log):
        if log.state.progress.attempts:
            monkeypatch.setattr(ThreadLog, "write", write)
            with ThreadPoolExecutor() as elsewhere:
                assert elsewhere.submit(agent.cancel, CONFIG).result()
        write(log)

    monkeypatch.setattr(ThreadLog, "write", cancel_and_write)
    assert results(invoke(agent, GO)) == [NOT_RUN]
    assert bank.paid == []


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("needs_tool", [False, True])
def test_a_tool_that_runs_an_agent_is_not_cut_in_half(invoke, strict, needs_tool):
    bank = Bank()
    clerk = subagent(bank.tools, [call("p")]) if needs_tool else subagent([])
    books = []

    @tool
    def transfer() -> str:
        """Transfer."""
        books.append("debit")
        agent.cancel(CONFIG)
        try:
            clerk.invoke(GO)
        except RunCancelledError:
            books.append("refund")
            raise
        books.append("credit")
        return "transferred"

    hides_errors = ToolErrorMiddleware(lambda error, request: "Failed. Try again.")
    agent = build([transfer], [call_to("transfer")], middleware=[hides_errors], strict_approval=strict)
    state = invoke(agent, GO)
    assert state["__cancelled__"]
    assert bank.paid == []
    assert books == ["debit", "refund" if needs_tool else "credit"]
    assert ("may have taken effect" if needs_tool else "transferred") in results(state)[0]


@pytest.mark.parametrize("strict", [False, True])
def test_an_agent_that_a_hook_runs_starts_no_tool(invoke, strict):
    bank = Bank()
    clerk = subagent(bank.tools, [call("p")])

    @before_model
    def delegate_first(state, runtime):
        agent.cancel(CONFIG)
        clerk.invoke(GO)

    agent = build([], middleware=[delegate_first], strict_approval=strict)
    assert invoke(agent, GO)["__cancelled__"]
    assert bank.paid == []


@pytest.mark.parametrize("pays_first", [False, True])
def test_a_wrapper_whose_agent_is_stopped_does_not_hide_what_the_tool_did(invoke, pays_first):
    bank = Bank()
    judge = subagent([bank.note], [call("n", name="note")])

    @wrap_tool_call
    def judged(request, handler):
        if pays_first:
            handler(request)
        agent.cancel(CONFIG)
        judge.invoke(GO)

    agent = build([bank.pay], [call("a")], middleware=[judged])
    (result,) = results(invoke(agent, GO))
    assert result.startswith("paid 1" if pays_first else NOT_RUN)


class CancelsAsItReplies(Plan):
    agent = None
    fault = None
    count = 0

    def _generate(self, messages, **options):
        type(self).count += 1
        self.agent.cancel(CONFIG)
        if self.fault:
            raise self.fault
        return AIMessage("A secret")


@pytest.mark.parametrize("hook", [after_model, after_agent])
def test_a_guard_still_sees_the_reply(hook, monkeypatch):
    guard = hook(lambda state, runtime: {"messages": [AIMessage("Withheld", id=state["messages"][-1].id)]})
    agent = create_agent(CancelsAsItReplies(), middleware=[guard], checkpointer=InMemorySaver())
    monkeypatch.setattr(CancelsAsItReplies, "agent", agent)
    assert texts(agent.invoke(GO, CONFIG)) == ["Go", "Withheld"]


@pytest.mark.parametrize("hook", [after_model, after_agent])
def test_a_reply_is_not_returned_if_its_guard_could_not_finish(hook, monkeypatch):
    judge = subagent(Bank().tools, [call("n", name="note")])
    guard = hook(lambda state, runtime: judge.invoke(GO) and None)
    agent = create_agent(CancelsAsItReplies(), middleware=[guard], checkpointer=InMemorySaver())
    monkeypatch.setattr(CancelsAsItReplies, "agent", agent)
    with pytest.raises(RunCancelledError):
        agent.invoke(GO, CONFIG)
    assert agent.get_state(CONFIG).next == ()


def test_a_model_call_is_not_retried(invoke, monkeypatch):
    retry = ModelRetryMiddleware(retry_on=(ProviderError,), initial_delay=0)
    agent = create_agent(CancelsAsItReplies(), middleware=[retry], checkpointer=InMemorySaver())
    monkeypatch.setattr(CancelsAsItReplies, "agent", agent)
    monkeypatch.setattr(CancelsAsItReplies, "fault", ProviderError("Busy", kind="rate_limit"))
    monkeypatch.setattr(CancelsAsItReplies, "count", 0)
    assert invoke(agent, GO)["__cancelled__"]
    assert CancelsAsItReplies.count == 1


def test_the_model_is_told_where_the_work_was_cancelled():
    saver = InMemorySaver()
    Stopper().build([], [call_to("stop")], saver=saver).invoke(GO, CONFIG)
    model = ScriptedModel(["One", "Two"])
    agent = create_agent(model, checkpointer=saver)
    agent.invoke({"messages": "Hello?"}, CONFIG)
    state = agent.invoke({"messages": "Again."}, CONFIG)

    assert texts(state) == ["Go", "", "worked", "Hello?", "One", "Again.", "Two"]
    sent = [message.text for message in model.requests[-1].messages]
    assert "cancelled" in sent.pop(3)
    assert sent == texts(state)[:-1]


def test_a_request_during_an_update_is_not_missed():
    class CancelsOnEdit(AgentMiddleware):
        def filter_message(self, message, runtime):
            if message.text == "Edit":
                assert agent.cancel(CONFIG)
            return message

    agent = build(Bank().tools, [call("a")], middleware=[gate(), CancelsOnEdit()])
    agent.invoke(GO, CONFIG)
    agent.update_state(CONFIG, {"messages": "Edit"})
    assert agent.get_state(CONFIG).interrupts == ()
