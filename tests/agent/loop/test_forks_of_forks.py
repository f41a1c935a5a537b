"""A cut of a copy gives what the same cut of the original gives."""

import operator
import random
from pathlib import Path
from typing import Annotated

import pytest

from toolcall import AIMessage, BaseChatModel, HumanMessage, RemoveMessage, ToolMessage, tool
from toolcall.agent import AgentState, Command, InMemorySaver, ToolRuntime, create_agent
from toolcall.agent.agent import runner_of
from toolcall.agent.middleware import AgentMiddleware, ModelCallLimitMiddleware, ToolCallLimitMiddleware
from toolcall.agent.threads.savers.base import hold_thread, read_events
from toolcall.agent.threads.status import status_of
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, Bank, approve, call, call_to, gate, results


class Account(AgentState):
    frozen: bool
    last: str
    ledger: Annotated[list[str], operator.add]


class Clerk(AgentMiddleware):
    state_schema = Account

    def filter_message(self, message, runtime):
        runtime.notes(self)["last"] = message.text
        runtime.notes(self, "run")[message.type] = message.text

    def before_model(self, state, runtime):
        return {"last": state["messages"][-1].text}

    def after_agent(self, state, runtime):
        return {"structured_response": {"length": len(state["messages"])}}


@tool
def book(item: str, runtime: ToolRuntime) -> Command:
    """Book."""
    return Command(update={"ledger": [item], "messages": [ToolMessage(item, tool_call_id=runtime.tool_call_id)]})


class Whimsical(BaseChatModel):
    def __init__(self, chance):
        self.chance = chance

    def _generate(self, messages, **options):
        calls = [call_to("book", f"c{self.chance.random()}", item=f"item {self.chance.random()}") for _ in range(2)]
        payment = call(f"c{self.chance.random()}")
        return AIMessage("Well.", tool_calls=self.chance.choice([[], [], calls, [calls[0], payment]]))


def random_history(seed):
    """Returns an agent whose thread has had messages, answers, cancellations and edits, some with request ids."""
    chance = random.Random(seed)
    limits = [ToolCallLimitMiddleware(thread_limit=99), ModelCallLimitMiddleware(run_limit=99)]
    agent = create_agent(
        Whimsical(chance), [book, Bank().pay], middleware=[Clerk(), *limits, gate()], checkpointer=InMemorySaver()
    )
    state = {}
    for number in range(6):
        config = CONFIG | chance.choice([{}, {"request_id": number}]) | {"max_concurrency": 1}
        action = chance.choice(["approve", "cancel", "edit", "say"]) if "__interrupt__" in state else "say"
        if action == "approve":
            state = agent.invoke(approve(state), config)
        elif action == "cancel":
            agent.cancel(CONFIG)
            state = {}
        elif action == "edit":
            agent.update_state(CONFIG, {"frozen": chance.random() < 0.5, "ledger": [f"edit {number}"]})
        else:
            messages = [f"Say {number}.{part}" for part in range(chance.choice([1, 1, 2]))]
            state = agent.invoke({"messages": messages, "frozen": chance.random() < 0.5}, config)
    return agent


def forked(agent, source, before=None):
    """Returns the config and the state of a new fork."""
    threads = runner_of(agent).threads
    thread_id = f"fork {len(threads.saver.list_threads())}"
    return agent.fork(source, thread_id, before), threads.read(thread_id)


def facts(state):
    """Returns all that a further run depends on. The result that closes an open call has a random id."""
    return {
        "values": state.values | {"messages": [(each.type, each.text) for each in state.values["messages"]]},
        "notes": state.notes,
        "requests": {key: digest and (digest, turn) for key, (digest, turn) in state.requests.items()},
        "status": status_of(state),
        "is_cancelled": state.is_cancelled,
    }


def counts(state):
    return {
        (scope, owner): notes["count"]
        for scope, owners in state.notes.items()
        for owner, notes in owners.items()
        if "count" in notes
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_of_a_copy_is_the_same_cut_of_the_original(seed):
    agent = random_history(seed)
    source = runner_of(agent).threads.read("t")
    ids = [message.id for message in source.current_values()["messages"]]
    copy, whole = forked(agent, CONFIG)
    assert whole.notes["thread"] == source.notes["thread"]
    assert whole.values | {"messages": []} == source.current_values() | {"messages": []}

    end = random.Random(seed).randrange(len(ids))
    shorter_copy, _ = forked(agent, copy, ids[end])
    for index, before in enumerate(ids):
        expected = facts(forked(agent, CONFIG, before)[1])
        assert facts(forked(agent, shorter_copy if index < end else copy, before)[1]) == expected


@pytest.mark.parametrize("seed", range(6))
def test_a_copy_that_erases_a_message_keeps_the_counts_and_keys_at_each_cut(seed):
    agent = random_history(seed)
    agent.cancel(CONFIG)
    agent.invoke({"messages": [HumanMessage("Secret", id="secret")], "ledger": ["kept"]}, CONFIG)
    agent.cancel(CONFIG)
    agent.invoke({"messages": "Next"}, CONFIG)
    agent.update_state(CONFIG, {"messages": [RemoveMessage("secret")]})
    copy, _ = forked(agent, CONFIG)
    assert "Secret" not in "".join(read_events(runner_of(agent).threads.saver, copy["configurable"]["thread_id"]))

    for message in agent.get_state(CONFIG).values["messages"]:
        _, expected = forked(agent, CONFIG, message.id)
        _, actual = forked(agent, copy, message.id)
        assert counts(actual) == counts(expected)
        assert actual.values.keys() >= expected.values.keys() - {"structured_response"}
        assert status_of(actual) == status_of(expected)


@pytest.mark.parametrize("is_copied_again", [False, True])
def test_a_flat_copy_keeps_its_keys_and_counts_at_a_cut(is_copied_again):
    """`flat_copy.jsonl` is a fork as 2f30b21 stored it, of a thread that had paid once and was then thanked."""
    saver = InMemorySaver()
    with hold_thread(saver, "t") as append:
        append(0, Path(__file__).with_name("flat_copy.jsonl").read_text(encoding="utf-8").splitlines())
    bank = Bank()
    model = ScriptedModel([AIMessage(tool_calls=[call("b")]), "Done"])
    limit = ToolCallLimitMiddleware(thread_limit=1)
    agent = create_agent(model, bank.tools, middleware=[limit], checkpointer=saver, state_schema=Account)
    source = agent.fork(CONFIG, "copy") if is_copied_again else CONFIG
    assert agent.get_state(source).values == agent.get_state(CONFIG).values

    first, *_, last = agent.get_state(source).values["messages"]
    agent.update_state(source, {"messages": [HumanMessage("[redacted]", id=first.id)]})
    regenerated = agent.invoke(None, agent.fork(source, "f", last.id))
    assert regenerated["messages"][0].text == "[redacted]"
    assert (regenerated["frozen"], regenerated["ledger"]) == (True, ["invoice 1"])
    assert "limit reached" in results(regenerated)[-1]
    assert bank.paid == []
