"""How a resumed run finds a tool that a model wrapper offered."""

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import Command, InMemorySaver, create_agent, interrupt
from toolcall.agent.middleware import AgentMiddleware
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO, build, call, results

YES = Command(resume="yes")


def asking_tool(name, result):
    @tool(name)
    def ask_first(amount: int) -> str:
        """Ask, and then act."""
        interrupt("Sure?")
        return result

    return ask_first


PAY = asking_tool("pay", "paid")
NOTE = asking_tool("note", "noted")


class Offering(AgentMiddleware):
    """Offers only these tools. `passes` has the length of the history at each pass through the wrapper."""

    def __init__(self, *offered):
        self.offered = list(offered)
        self.passes = []

    def wrap_model_call(self, request, handler):
        self.passes.append(len(request.messages))
        return handler(request.override(tools=self.offered))


class Restoring(AgentMiddleware):
    def __init__(self, name="restoring", **known):
        self.name = name
        self.known = known
        self.asked_for = []

    def restore_tool(self, name, state, runtime):
        self.asked_for.append(name)
        return self.known.get(name)


def resume(invoke, *middleware, own_tools=()):
    """Pause inside `pay`, and return the results after the answer."""
    agent = build(own_tools, [call("a")], middleware=middleware)
    invoke(agent, GO)
    return results(invoke(agent, YES))


def test_a_resume_does_not_run_the_model_wrappers_again(invoke):
    offering = Offering(PAY)
    assert resume(invoke, offering, Restoring(pay=PAY)) == ["paid"]
    assert offering.passes == [1, 3]


@pytest.mark.parametrize("restorers", [[], [Restoring()]], ids=["no hook", "a hook that does not know it"])
def test_otherwise_the_wrappers_run_again_on_the_history_before_the_reply(invoke, restorers):
    offering = Offering(PAY)
    assert resume(invoke, offering, *restorers) == ["paid"]
    assert offering.passes == [1, 1, 3]


def test_running_the_wrappers_again_calls_no_model(invoke):
    model = ScriptedModel([AIMessage(tool_calls=[call("a")]), "Done"])
    agent = create_agent(model, middleware=[Offering(PAY)], checkpointer=InMemorySaver())
    invoke(agent, GO)
    invoke(agent, YES)
    assert len(model.requests) == 2


def test_a_tool_that_replaced_the_agents_own_is_restored(invoke):
    own = asking_tool("pay", "paid by the agent's own")
    offering = Offering(PAY)
    assert resume(invoke, offering, Restoring(pay=PAY), own_tools=[own]) == ["paid"]
    assert offering.passes == [1, 3]


def test_the_hook_is_not_asked_for_the_agents_own_tool(invoke):
    restoring = Restoring()
    assert resume(invoke, Offering(PAY, NOTE), restoring, own_tools=[PAY]) == ["paid"]
    assert restoring.asked_for == []


def test_the_hook_is_asked_only_after_a_resume_and_only_for_what_was_called(invoke):
    restoring = Restoring(pay=PAY)
    resume(invoke, Offering(PAY, NOTE), restoring)
    assert restoring.asked_for == ["pay"]


def test_the_hook_cannot_supply_a_tool_that_was_not_offered(invoke):
    agent = build([], [call("a")], middleware=[Offering(NOTE), Restoring(pay=PAY)], interrupt_before=["tools"])
    invoke(agent, GO)
    (text,) = results(invoke(agent, None))
    assert text.startswith("Error")


def test_the_first_hook_that_knows_the_tool_wins(invoke):
    first = Restoring("first")
    second = Restoring("second", pay=asking_tool("pay", "second"))
    third = Restoring("third", pay=asking_tool("pay", "third"))
    assert resume(invoke, Offering(PAY), first, second, third) == ["second"]


def test_a_restored_tool_is_kept_when_the_wrappers_run_again_for_another(invoke):
    middleware = [Offering(PAY, NOTE), Restoring(pay=asking_tool("pay", "restored"))]
    agent = build([], [call("a"), call("b", name="note")], middleware=middleware)
    questions = invoke(agent, GO)["__interrupt__"]
    answers = {question.id: "yes" for question in questions}
    assert results(invoke(agent, Command(resume=answers))) == ["restored", "noted"]


def test_the_hook_gets_the_state_and_the_resuming_runs_context():
    class PerTenant(AgentMiddleware):
        async def restore_tool(self, name, state, runtime):
            return asking_tool(name, f"{state['messages'][0].text} for {runtime.context}")

    agent = build([], [call("a")], middleware=[Offering(PAY), PerTenant()])
    agent.invoke(GO, CONFIG)
    assert results(agent.invoke(YES, CONFIG, context="acme")) == ["Go for acme"]


def test_a_tool_of_another_name_is_refused(invoke):
    with pytest.raises(TypeError, match="restoring.restore_tool must return None or the tool named 'pay'"):
        resume(invoke, Offering(PAY), Restoring(pay=NOTE))
