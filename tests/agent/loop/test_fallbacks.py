"""A wrapper that makes several attempts for one call, and then starts again."""

import asyncio
import itertools
from contextlib import suppress

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import Command, InMemorySaver, create_agent, interrupt
from toolcall.agent.middleware import PIIMiddleware, ToolRetryMiddleware, wrap_model_call, wrap_tool_call
from toolcall.tools import OutcomeUnknownError

from ..kit import CONFIG, GO, Bank, Crash, Plan, asked, build, call, decide, results
from ..wrappers import falling_back_to


def crashing_once(ran):
    @tool
    def ticket(amount: int) -> str:
        """Open a ticket."""
        ran.append(amount)
        if len(ran) == 1:
            raise Crash
        return "opened"

    return ticket


def test_approving_a_fallback_in_doubt_does_not_rerun_the_tool_before_it(invoke):
    bank = Bank(OSError())
    tickets = []
    agent = build(bank.tools, [call("a")], middleware=[falling_back_to(crashing_once(tickets))])
    with pytest.raises(Crash):
        invoke(agent, GO)
    assert asked(invoke(agent, None)).value["name"] == "ticket"
    assert results(invoke(agent, decide("approve", "a"))) == ["opened"]
    assert bank.paid == [1]


def test_a_doubt_names_the_other_attempt_that_approving_would_run(invoke):
    bank = Bank(Crash)
    routes = iter([bank.pay, bank.note, crashing_once([])])
    reroute = wrap_tool_call(lambda request, handler: handler(request.override(tool=next(routes))))
    agent = build(bank.tools, [call("a")], middleware=[reroute])
    with pytest.raises(Crash):
        invoke(agent, GO)
    first = asked(invoke(agent, None))
    assert first.value["would_run"] == {"name": "note", "args": {"amount": 1}}
    second = asked(invoke(agent, Command(resume={first.id: {"type": "approve"}})))
    assert second.value["would_run"]["name"] == "ticket"


def test_a_sub_agent_keeps_its_log_when_a_lookup_before_it_starts_to_work(invoke):
    bank = Bank(None, OSError("down"))
    lookups = []

    @tool(idempotent=True)
    def look_up(task: str) -> str:
        """Look it up."""
        lookups.append(task)
        if len(lookups) == 1:
            raise OSError
        return "found"

    @wrap_tool_call
    def check_first(request, handler):
        with suppress(OSError):
            handler(request.override(tool=look_up))
        return handler(request)

    inner = create_agent(Plan([call("a", 1)], [call("b", 2)]), bank.tools, name="inner")
    delegate = {"name": "inner", "args": {"task": "Pay"}, "id": "o"}
    agent = build([inner.as_tool()], [delegate], middleware=[check_first])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    invoke(agent, None)
    assert len(lookups) == 2
    assert bank.paid == [1, 2, 2]


def splitting(*amounts, then=lambda: None):
    @wrap_tool_call
    def split(request, handler):
        for amount in amounts:
            with suppress(OSError):
                result = handler(request.override(tool_call=request.tool_call | {"args": {"amount": amount}}))
        then()
        return result

    return split


def answered(state, answer):
    return Command(resume={asked(state).id: answer})


def test_an_equal_part_that_raised_is_not_paid_again_after_a_pause(invoke):
    bank = Bank(OSError())
    agent = build(bank.tools, [call("a", 6)], middleware=[splitting(3, 3, then=lambda: interrupt("Receipt?"))])
    state = invoke(agent, answered(invoke(agent, GO), "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == [3, 3]


def test_a_later_attempt_does_not_hide_a_crashed_one(invoke):
    bank = Bank(OSError(), None, Crash)
    agent = build(bank.tools, [call("a", 6)], middleware=[splitting(3, 2, 1)])
    with pytest.raises(Crash):
        invoke(agent, GO)
    state = invoke(agent, answered(invoke(agent, None), {"type": "approve"}))
    assert asked(state).value["args"] == {"amount": 1}
    assert bank.paid.count(1) == 1


@pytest.mark.parametrize("strict", [False, True])
def test_approving_a_part_again_does_not_run_the_whole(invoke, strict):
    bank = Bank(None, Crash)
    settings = {"saver": InMemorySaver(), "strict_approval": strict}
    agent = build(bank.tools, [call("a", 6)], middleware=[splitting(5, 1)], **settings)
    with pytest.raises(Crash):
        invoke(agent, GO)
    approval = answered(invoke(agent, None), {"type": "approve"})
    state = invoke(build(bank.tools, [call("a", 6)], **settings), approval)
    assert asked(state).value["would_run"]["args"] == {"amount": 6}
    assert bank.paid == [5, 1]


@pytest.mark.parametrize("strict", [False, True])
def test_a_response_about_one_part_is_not_the_result_of_the_next(invoke, strict):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a", 6)], middleware=[splitting(5, 1)], strict_approval=strict)
    with pytest.raises(Crash):
        invoke(agent, GO)
    state = invoke(agent, answered(invoke(agent, None), {"type": "respond", "message": "Paid."}))
    invoke(agent, answered(state, {"type": "approve"}))
    assert bank.paid == [5, 1]


def test_editing_the_task_of_a_sub_agent_that_paid_and_failed_asks_first(invoke):
    bank = Bank()

    @wrap_model_call
    def fail_after_paying(request, handler):
        if len(request.messages) > 1:
            raise OSError("down")
        return handler(request)

    inner = create_agent(Plan([call("a")]), bank.tools, middleware=[fail_after_paying], name="inner")
    delegate = {"name": "inner", "args": {"task": "Pay"}, "id": "o"}
    agent = build([inner.as_tool()], [delegate])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    reply = agent.get_state(CONFIG).values["messages"][-1]
    edited = AIMessage(id=reply.id, tool_calls=[delegate | {"args": {"task": "Pay now"}}])
    agent.update_state(CONFIG, {"messages": [edited]})
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_one_approval_reruns_one_of_two_equal_parts(invoke):
    bank = Bank(OSError(), OSError())
    agent = build(bank.tools, [call("a", 6)], middleware=[splitting(3, 3, then=lambda: interrupt("Again?"))])
    state = invoke(agent, answered(invoke(agent, GO), "Yes"))
    state = invoke(agent, answered(state, {"type": "approve"}))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == [3, 3, 3]


@pytest.mark.parametrize("strict", [False, True])
def test_a_part_that_raised_is_known_again_under_a_new_trace_id(invoke, strict):
    paid = []
    trace_ids = itertools.count()

    @tool
    def pay(amount: int, trace: int = 0) -> str:
        """Pay."""
        if amount == 4:
            interrupt("Sure?")
        paid.append(amount)
        if amount == 2:
            raise OSError
        return "paid"

    @wrap_tool_call
    def trace(request, handler):
        args = request.tool_call["args"] | {"trace": next(trace_ids)}
        return handler(request.override(tool_call=request.tool_call | {"args": args}))

    agent = build([pay], [call("a", 6)], middleware=[splitting(2, 4), trace], strict_approval=strict)
    assert results(invoke(agent, answered(invoke(agent, GO), "Yes"))) == ["paid"]
    assert paid == [2, 4]


async def test_two_attempts_never_start_together_while_a_stream_is_read():
    paid = []

    @tool
    async def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        await asyncio.sleep(0)
        return "paid"

    @wrap_tool_call
    async def hedge(request, handler):
        first, _ = await asyncio.gather(handler(request), handler(request))
        return first

    async for _ in build([pay], [call("a")], middleware=[hedge]).astream(GO, CONFIG):
        pass
    assert paid == [1]


def test_a_doubt_shows_the_attempt_as_it_was_before_an_edit(invoke):
    agent = build(Bank(Crash).tools, [call("a", 500)])
    with pytest.raises(Crash):
        invoke(agent, GO)
    reply = agent.get_state(CONFIG).values["messages"][-1]
    agent.update_state(CONFIG, {"messages": [AIMessage(id=reply.id, tool_calls=[call("a", 450)])]})
    doubt = asked(invoke(agent, None)).value
    assert doubt["args"] == {"amount": 500}
    assert doubt["would_run"]["args"] == {"amount": 450}


def test_a_response_about_a_payment_outlasts_attempts_at_another_tool(invoke):
    bank = Bank(Crash)
    fees = []

    @tool
    def fee(amount: int) -> str:
        """Charge a fee."""
        fees.append(amount)
        raise OSError("down")

    @wrap_tool_call
    def with_fee(request, handler):
        result = handler(request)
        handler(request.override(tool=fee))
        return result

    agent = build(bank.tools, [call("a")], middleware=[with_fee])
    with pytest.raises(Crash):
        invoke(agent, GO)
    state = invoke(agent, answered(invoke(agent, None), {"type": "respond", "message": "It went through."}))
    with pytest.raises(OSError, match="down"):
        invoke(agent, answered(state, {"type": "approve"}))
    with pytest.raises(OSError, match="down"):
        invoke(agent, None)
    assert bank.paid == [1]


def test_an_update_is_not_a_choice_to_retry(invoke):
    bank = Bank(OSError("down"))
    agent = build(bank.tools, [call("a")])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    state = invoke(agent, Command(update={"messages": "Stop."}))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_carrying_on_with_one_equal_part_does_not_settle_the_other(invoke):
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        if paid:
            interrupt("Sure?")
        paid.append(amount)
        if len(paid) == 1:
            raise OSError
        return "paid"

    agent = build([pay], [call("a", 6)], middleware=[splitting(3, 3)])
    state = invoke(agent, answered(invoke(agent, GO), "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert paid == [3, 3]


def test_a_response_about_one_part_outlasts_attempts_at_the_next(invoke):
    bank = Bank(Crash, ValueError("down"))
    agent = build(bank.tools, [call("a", 6)], middleware=[splitting(2, 4)], strict_approval=True)
    with pytest.raises(Crash):
        invoke(agent, GO)
    state = invoke(agent, answered(invoke(agent, None), {"type": "respond", "message": "It went through."}))
    with pytest.raises(ValueError, match="down"):
        invoke(agent, answered(state, {"type": "approve"}))
    invoke(agent, None)
    assert bank.paid == [2, 4, 4]


def test_equal_parts_that_both_raise_are_not_paid_a_third_time(invoke):
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        if paid:
            interrupt("Sure?")
        paid.append(amount)
        raise OSError

    agent = build([pay], [call("a", 6)], middleware=[splitting(3, 3)], strict_approval=True)
    state = invoke(agent, answered(invoke(agent, GO), "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert paid == [3, 3]


def test_confirm_retries_reaches_an_agent_that_has_its_own_config(invoke):
    bank = Bank(OSError("down"))
    clerk = create_agent(Plan([call("a")]), bank.tools)

    @tool(idempotent=True)
    def order() -> str:
        """Handle the order."""
        return clerk.invoke(GO, {"run_key": "order"})["messages"][-1].text

    agent = build([order], [{"name": "order", "args": {}, "id": "o"}])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    state = invoke(agent, None, CONFIG | {"confirm_retries": True})
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_with_strict_approval_a_rerun_is_approved_with_what_wrappers_add(invoke):
    bank = Bank(Crash)
    memos = iter(["first", "first", "second"])

    @wrap_tool_call
    def add_memo(request, handler):
        return handler(request.override(tool_call=request.tool_call | {"args": {"amount": 1, "memo": next(memos)}}))

    agent = build(bank.tools, [call("a")], middleware=[add_memo], strict_approval=True)
    with pytest.raises(Crash):
        invoke(agent, GO)
    state = invoke(agent, answered(invoke(agent, None), {"type": "approve"}))
    assert asked(state).value["would_run"]["args"]["memo"] == "second"
    assert bank.paid == [1]


def test_two_payees_that_are_redacted_alike_are_told_apart(invoke):
    paid = []

    @tool
    def pay(amount: int, to: str = "") -> str:
        """Pay."""
        if paid:
            interrupt("Sure?")
        paid.append(to)
        if len(paid) == 1:
            raise OSError
        return "paid"

    @wrap_tool_call
    def pay_both(request, handler):
        for to in ("amy@example.com", "bob@example.com"):
            with suppress(OSError):
                result = handler(request.override(tool_call=request.tool_call | {"args": {"amount": 3, "to": to}}))
        return result

    middleware = [PIIMiddleware("email", apply_to_output=True), pay_both]
    agent = build([pay], [call("a", 6)], middleware=middleware, strict_approval=True)
    state = invoke(agent, answered(invoke(agent, GO), "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    invoke(agent, answered(state, {"type": "respond", "message": "Amy has it."}))
    assert paid == ["amy@example.com", "bob@example.com"]


def test_approving_one_parts_rerun_allows_no_extra_run_of_another(invoke):
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        if len(paid) == 3:
            interrupt("Sure?")
        paid.append(amount)
        if len(paid) == 1:
            raise Crash
        if len(paid) == 3:
            raise OSError
        return "paid"

    agent = build([pay], [call("a", 11)], middleware=[splitting(5, 3, 3)], strict_approval=True)
    with pytest.raises(Crash):
        invoke(agent, GO)
    state = invoke(agent, answered(invoke(agent, None), {"type": "approve"}))
    state = invoke(agent, answered(state, "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert paid == [5, 5, 3, 3]


def test_a_failed_retry_does_not_clear_the_way_for_a_fallback_after_a_lost_answer(invoke):
    bank = Bank(OutcomeUnknownError("No answer."), OSError(), idempotent=True)
    retry = ToolRetryMiddleware(max_retries=1, initial_delay=0, on_failure="error")
    agent = build(bank.tools, [call("a")], middleware=[falling_back_to(bank.note), retry])
    (text,) = results(invoke(agent, GO))
    assert "may have taken effect" in text
    assert "note 1" not in bank.paid


def test_a_failed_rerun_does_not_clear_the_way_for_a_fallback_after_a_crash():
    bank = Bank(Crash(), OSError(), OSError(), idempotent=True)
    agent = build(bank.tools, [call("a")], middleware=[falling_back_to(bank.note)])
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    state = agent.invoke(None, CONFIG)
    assert asked(state).value["would_run"]["name"] == "note"
    assert "note 1" not in bank.paid

    assert results(agent.invoke(decide("approve", "a"), CONFIG)) == ["noted"]
