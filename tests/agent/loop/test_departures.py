"""Under `strict_approval`, a tool that starts again comes back to its agents that have acted, or a person is asked."""

from contextlib import suppress
from uuid import uuid4

import pytest

from toolcall import tool
from toolcall.agent import ThreadMismatchError, create_agent, interrupt
from toolcall.agent.middleware import ToolRetryMiddleware

from ..kit import GO, Bank, Plan, answer, approve, asked, build, call, delegate, gate, results, subagent


def hosting(work, **settings):
    @tool(**settings)
    def inner(task: str) -> str:
        """Do the work."""
        work()
        return "worked"

    return inner


def strict(work, **settings):
    return build([hosting(work, **settings)], [delegate()], strict_approval=True)


def switching(bank, catches=()):
    """Return work that gives one job to a second agent once the first has begun it. Nothing says that it is one job."""
    first = subagent([bank.pay], [call("a", 1)], name="first")
    second = subagent([bank.note], [call("a", name="note")], name="second")

    def work():
        if not bank.paid:
            first.invoke({"messages": "Pay"}, {"run_key": "first"})
            interrupt("Go on?")
        with suppress(*catches):
            second.invoke({"messages": "Settle it"}, {"run_key": "second"})

    return work


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("catches", [(), (Exception,)])
@pytest.mark.parametrize(
    ("decision", "result", "paid"),
    [("approve", "worked", [1, "note 1"]), ("respond", "By hand.", [1]), ("reject", "may have taken effect", [1])],
)
def test_another_agent_starts_only_on_a_persons_word(invoke, idempotent, catches, decision, result, paid):
    bank = Bank()
    agent = strict(switching(bank, catches), idempotent=idempotent)
    state = invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert asked(state).value["skipped_agents"] == ["first"]
    assert bank.paid == [1]

    state = invoke(agent, answer(state, {"type": decision, "message": "By hand."}))
    assert result in results(state)[0]
    assert bank.paid == paid


def test_carrying_on_is_not_that_word(invoke):
    bank = Bank()
    agent = strict(switching(bank))
    invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert asked(invoke(agent, None)).value["skipped_agents"] == ["first"]
    assert bank.paid == [1]


def test_a_step_that_is_skipped_once_done_is_asked_about_once(invoke):
    bank = Bank()
    agents = [subagent(bank.tools, [call("a", number)], name=f"n{number}", middleware=[gate()]) for number in (1, 2, 3)]

    def work():
        for number, each in enumerate(agents, 1):
            if each is not agents[0] or not bank.paid:
                each.invoke(GO, {"run_key": number})

    agent = strict(work)
    doubts = []
    state = invoke(agent, GO)
    while state.get("__interrupt__"):
        doubts += asked(state).value.get("skipped_agents", [])
        state = invoke(agent, approve(state))
    assert doubts == ["n1"]
    assert bank.paid == [1, 2, 3]


def test_a_batch_whose_queue_has_moved_on_goes_on_once_that_is_approved(invoke):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a")], middleware=[gate()])
    queue = ["A", "B", "C"]

    def work():
        while queue:
            clerk.invoke({"messages": queue[0]}, {"run_key": queue[0]})
            queue.pop(0)

    agent = strict(work)
    state = invoke(agent, GO)
    while "__interrupt__" in state:
        state = invoke(agent, approve(state))
    assert results(state)[0].startswith("worked")
    assert bank.paid == [1, 1, 1]


def test_a_key_that_is_new_each_time_is_asked_about(invoke):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a")])

    def work():
        clerk.invoke(GO, {"run_key": str(uuid4())})
        interrupt("Send a receipt?")

    agent = strict(work)
    assert asked(invoke(agent, answer(invoke(agent, GO), "yes"))).value["skipped_agents"] == ["inner"]
    assert bank.paid == [1]


def test_with_nobody_to_ask_it_raises(invoke):
    bank = Bank(OSError())
    retry = ToolRetryMiddleware(initial_delay=0, on_failure="error")
    agent = create_agent(Plan([delegate()]), [hosting(switching(bank))], middleware=[retry], strict_approval=True)
    with pytest.raises(ThreadMismatchError, match="without coming back"):
        invoke(agent, GO)
    assert bank.paid == [1]


def test_leave_to_skip_an_agent_does_not_cover_what_it_does_later(invoke):
    bank = Bank()
    backup = subagent(bank.tools, [call("a", 1)], name="backup", middleware=[gate()])
    looks = subagent([], name="looks")
    primary = subagent(bank.tools, [call("a", 2)], name="primary")
    routes = iter([[backup], [looks], [looks, backup], [looks, primary]])

    def work():
        for agent in next(routes):
            agent.invoke(GO, {"run_key": agent.name})
        interrupt("Send a receipt?")

    agent = strict(work)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert asked(state).value["skipped_agents"] == ["backup"]
    state = invoke(agent, answer(invoke(agent, approve(state)), "yes"))
    assert asked(state).value["skipped_agents"] == ["backup"]
    assert bank.paid == [1]
