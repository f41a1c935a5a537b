"""`fork` copies a conversation, and nothing that could repeat an effect or give away what it leaves out."""

import asyncio
import operator
from collections import deque
from contextlib import suppress
from typing import Annotated

import pytest

from toolcall import AIMessage, RemoveMessage, ToolMessage, tool
from toolcall.agent import AgentState, Command, InMemorySaver, ToolRuntime, create_agent
from toolcall.agent.agent import runner_of
from toolcall.agent.errors import ResumeError
from toolcall.agent.middleware import (
    AgentMiddleware,
    ModelCallLimitMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
)
from toolcall.agent.threads.savers.base import read_events
from toolcall.agent.threads.snapshots import cache
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO, Bank, Crash, Plan, approve, asked, build, call, call_to, decide, gate, opened, results
from ..raw_tables import all_stored_text


def texts(state):
    return [message.text for message in state["messages"]]


@pytest.mark.parametrize("index", range(5))
def test_a_fork_before_any_message_runs_no_call_again(saver, use, index):
    bank = Bank()
    agent = build(bank.tools, [call("a"), call("b", 2)], saver=saver)
    messages = agent.invoke(GO, CONFIG)["messages"]
    source = read_events(saver, "t")

    fork = use("fork", agent, CONFIG, "f", messages[index].id)
    copied = agent.get_state(fork).values["messages"]
    assert copied[:index] == messages[:index]
    assert messages[index].id not in [message.id for message in copied]

    agent.invoke(None, fork)
    made_new_calls = index == 1
    assert len(bank.keys) == len(set(bank.keys)) == (4 if made_new_calls else 2)
    assert read_events(saver, "t") == source


def test_a_pending_approval_stays_with_the_source():
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate()])
    paused = agent.invoke(GO, CONFIG)

    whole = agent.fork(CONFIG, "whole")
    assert agent.get_state(whole).interrupts == ()
    assert "may have run" in results(agent.invoke(None, whole))[0]

    early = agent.fork(CONFIG, "early", paused["messages"][1].id)
    assert asked(agent.invoke(None, early)).id != asked(paused).id
    for decision in (approve(paused), decide("approve", "a")):
        with pytest.raises(ResumeError):
            agent.invoke(decision, early)
    assert bank.paid == []


def test_removing_a_copied_result_does_not_reopen_its_call():
    bank = Bank()
    agent = build(bank.tools, [call("a")])
    messages = agent.invoke(GO, CONFIG)["messages"]
    fork = agent.fork(CONFIG, "f", messages[-1].id)
    agent.update_state(fork, {"messages": [RemoveMessage(messages[2].id)]})
    agent.invoke(None, fork)
    assert bank.paid == [1]


def test_a_refused_fork_writes_nothing(saver):
    agent = build([], saver=saver)
    state = agent.invoke(GO, CONFIG)
    with pytest.raises(ValueError, match="exists already"):
        agent.fork(CONFIG, "t")
    with pytest.raises(ValueError, match="no message"):
        agent.fork(CONFIG, "f", "missing")
    with pytest.raises(ValueError, match="no conversation"):
        agent.fork({"configurable": {"thread_id": "missing"}}, "f")
    with pytest.raises(TypeError, match="id of the new thread"):
        agent.fork(CONFIG, CONFIG)
    assert saver.list_threads() == ["t"]
    assert agent.get_state(CONFIG).values == state


class Heard(AgentState):
    last: str
    heard: Annotated[list[str], lambda heard, text: [*heard, text]]


class Listener(AgentMiddleware):
    state_schema = Heard

    def filter_message(self, message, runtime):
        runtime.notes(self)[message.id] = message.text

    def before_agent(self, state, runtime):
        text = state["messages"][-1].text
        return {"last": text, "heard": text}


def test_a_fork_holds_no_text_of_what_it_leaves_out(saver):
    summary = SummarizationMiddleware(
        ScriptedModel(),
        trigger=("messages", 4),
        keep=("messages", 1),
        summarizer=lambda old: str(texts({"messages": old})),
    )
    middleware = [PIIMiddleware("email", strategy="tokenize"), Listener(), summary]
    agent = create_agent(Plan(), middleware=middleware, checkpointer=saver)
    first = agent.invoke({"messages": "I am ada@example.com"}, CONFIG)
    secret = agent.invoke({"messages": "Secret: eve@example.com"}, CONFIG)["messages"][2]
    assert "Secret" in texts(agent.invoke(GO, CONFIG))[0]

    fork = agent.fork(CONFIG, "f", secret.id)
    stored = "".join(read_events(saver, "f"))
    assert "Secret" not in stored
    assert "eve@" not in stored
    assert "ada@example.com" in stored
    assert agent.get_state(fork).values == first


def test_input_that_closed_a_pause_leaves_no_note():
    saver = InMemorySaver()
    agent = build(Bank().tools, [call("a")], saver=saver, middleware=[gate(), Listener()])
    agent.invoke(GO, CONFIG)
    secret = agent.invoke({"messages": "Secret"}, CONFIG)["messages"][-2]
    agent.fork(CONFIG, "f", secret.id)
    assert "Secret" not in "".join(read_events(saver, "f"))


def test_a_fork_may_cut_one_input():
    agent = build([])
    messages = agent.invoke({"messages": ["One", "Two"]}, CONFIG)["messages"]
    assert texts(agent.invoke(None, agent.fork(CONFIG, "f", messages[1].id))) == ["One", "Done"]


def test_a_fork_knows_the_requests_that_it_keeps(monkeypatch):
    monkeypatch.setattr(cache, "INTERVAL", 2)
    agent = build([])
    states = [agent.invoke(GO, CONFIG | {"request_id": number}) for number in range(3)]
    fork = agent.fork(CONFIG, "f", states[2]["messages"][-2].id)
    for number in (1, 0):
        assert agent.invoke(GO, fork | {"request_id": number}) == states[number]
    assert texts(agent.invoke({"messages": "Edited"}, fork | {"request_id": 3}))[-2] == "Edited"


@pytest.mark.parametrize("index", range(4))
def test_a_request_whose_run_is_not_copied_whole_cannot_be_delivered_to_the_fork(index):
    bank = Bank()
    agent = build(bank.tools, [call("a")])
    messages = agent.invoke(GO, CONFIG | {"request_id": "r"})["messages"]
    fork = agent.fork(CONFIG, "f", messages[index].id)
    for config in (fork, agent.fork(fork, "g")):
        with pytest.raises(ValueError, match="was not copied whole"):
            agent.invoke(GO, config | {"request_id": "r"})
    assert bank.paid == [1]


def hear_or_forget(heard, text):
    return [] if text is None else [*heard, text]


class Forgetful(AgentState):
    heard: Annotated[list[str], hear_or_forget]


class Echo(AgentMiddleware):
    def filter_message(self, message, runtime):
        runtime.notes(self)[message.type] = message.text


def test_removing_forking_and_deleting_leaves_the_text_in_no_row(database, monkeypatch):
    monkeypatch.setattr(cache, "INTERVAL", 2)
    with opened(database) as saver:
        middleware = [PIIMiddleware("email", strategy="tokenize"), Echo()]
        agent = build([], saver=saver, middleware=middleware, state_schema=Forgetful)
        agent.invoke({"messages": "I am ada@example.com"}, CONFIG)
        state = agent.invoke({"messages": "Secret: eve@example.com", "heard": "Secret"}, CONFIG | {"request_id": "r"})
        agent.update_state(CONFIG, {"messages": [RemoveMessage(state["messages"][2].id)], "heard": None})
        source = agent.invoke({"messages": "Go", "heard": "one"}, CONFIG)
        assert "Secret" in all_stored_text(database)

        fork = agent.fork(CONFIG, "f")
        agent.delete_thread(CONFIG)
        assert agent.get_state(fork).values == source
        agent.invoke({"messages": "Go", "heard": "two"}, fork)
        assert agent.get_state(fork).values["heard"] == ["one", "two"]
        assert agent.get_state(agent.fork(fork, "g")).values["heard"] == ["one", "two"]
        with pytest.raises(ValueError, match="was not copied whole"):
            agent.invoke(GO, fork | {"request_id": "r"})

    stored = all_stored_text(database)
    assert "Secret" not in stored
    assert "eve@" not in stored
    assert "ada@example.com" in stored


def test_a_reducers_value_that_cannot_be_stored_is_copied_as_its_updates():
    class Recent(AgentState):
        recent: Annotated[deque, lambda recent, text: deque([*recent, text], maxlen=2)]

    agent = build([], state_schema=Recent)
    for text in "abc":
        agent.invoke({"messages": "Go", "recent": text}, CONFIG)
    assert agent.get_state(agent.fork(CONFIG, "f")).values["recent"] == deque("bc")


class Ledger(AgentState):
    booked: Annotated[list[str], operator.add]


@tool
def book(item: str, runtime: ToolRuntime) -> Command:
    """Book."""
    result = ToolMessage(f"Booked {item[::-1]}", tool_call_id=runtime.tool_call_id)
    return Command(update={"booked": [item[::-1]], "messages": [result]})


@pytest.mark.parametrize("is_unfinished", [False, True])
@pytest.mark.parametrize("kept_count", range(3))
def test_a_cut_between_results_keeps_the_updates_of_those_before_it(kept_count, is_unfinished):
    saver = InMemorySaver()
    calls = [call_to("book", item, item=item) for item in ("taxi", "hotel", "flight")]
    bank = Bank(Crash() if is_unfinished else None)
    agent = build([book, bank.pay], [*calls, call("p")], saver=saver, middleware=[Listener()], state_schema=Ledger)
    with suppress(Crash):
        agent.invoke(GO, CONFIG | {"max_concurrency": 1})
    state = agent.get_state(CONFIG).values

    fork = agent.fork(CONFIG, "f", state["messages"][2 + kept_count].id)
    assert agent.get_state(fork).values["booked"] == state["booked"][:kept_count]
    stored = "".join(read_events(saver, "f"))
    assert [item for item in state["booked"] if item in stored] == state["booked"][:kept_count]


@pytest.mark.parametrize("index", [2, 3, 4])
@pytest.mark.parametrize("scope", ["run_limit", "thread_limit"])
def test_the_calls_that_a_fork_keeps_count_against_its_limits(scope, index):
    bank = Bank()
    replies = [AIMessage(tool_calls=[call("a"), call("b", 2)]), "Paid", AIMessage(tool_calls=[call("c", 3)]), "Again"]
    limit = ToolCallLimitMiddleware(**{scope: 2})
    agent = create_agent(ScriptedModel(replies), bank.tools, middleware=[limit], checkpointer=InMemorySaver())
    messages = agent.invoke(GO, CONFIG)["messages"]
    regenerated = agent.invoke(None, agent.fork(CONFIG, "f", messages[index].id))
    assert "limit reached" in results(regenerated)[-1]
    assert sorted(bank.paid) == [1, 2]


@pytest.mark.parametrize("index", [3, 5, 6])
def test_a_run_limit_counts_only_what_the_fork_keeps_of_its_last_turn(index):
    agent = build(Bank().tools, [call("a")], middleware=[ModelCallLimitMiddleware(run_limit=2)])
    agent.invoke(GO, CONFIG)
    messages = agent.invoke({"messages": ["One", "Two"]}, CONFIG)["messages"]
    assert texts(agent.invoke(None, agent.fork(CONFIG, "f", messages[index].id)))[index:] == ["Done"]


def test_a_cancelled_turn_stays_cancelled_in_a_fork():
    bank = Bank()
    saver = InMemorySaver()
    agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()])
    request = {"request_id": "r"}
    agent.invoke(GO, CONFIG | request)
    agent.cancel(CONFIG)
    cancelled = agent.invoke(None, CONFIG)
    whole = agent.fork(CONFIG, "whole")
    next_question = agent.invoke({"messages": "Next"}, CONFIG)["messages"][-2]
    edited = agent.fork(CONFIG, "edited", next_question.id)

    for fork in (whole, edited, agent.fork(whole, "again")):
        assert agent.invoke(None, fork) == agent.invoke(GO, fork | request) == cancelled
        assert saver.search_threads(prefix=fork["configurable"]["thread_id"])[0].status == "cancelled"
        assert texts(agent.invoke(GO, fork))[-1] == "Done"
    later = agent.fork(CONFIG, "later")
    assert agent.invoke(GO, later | request) == agent.invoke(GO, CONFIG | request)
    assert agent.invoke(None, later) == agent.invoke(None, CONFIG)
    assert bank.paid == []


def test_a_cancelled_turn_without_a_request_can_be_copied_or_regenerated():
    agent = build(Bank().tools, [call("a")], middleware=[gate()])
    reply = agent.invoke(GO, CONFIG)["messages"][1]
    agent.cancel(CONFIG)
    assert agent.invoke(None, agent.fork(CONFIG, "whole"))["__cancelled__"]
    assert asked(agent.invoke(None, agent.fork(CONFIG, "early", reply.id)))


@pytest.mark.parametrize("text", ["count", "Done", "paid 1"])
def test_erasing_a_message_changes_no_note(text):
    bank = Bank()
    middleware = [ToolCallLimitMiddleware(thread_limit=1), Echo()]
    replies = [AIMessage(tool_calls=[call("a")]), "Done", AIMessage(tool_calls=[call("b")]), "Done"]
    agent = create_agent(ScriptedModel(replies), bank.tools, middleware=middleware, checkpointer=InMemorySaver())
    question = agent.invoke({"messages": text}, CONFIG)["messages"][0]
    agent.update_state(CONFIG, {"messages": [RemoveMessage(question.id)]})
    fork = agent.fork(CONFIG, "f")

    threads = runner_of(agent).threads
    assert threads.read("f").notes["thread"] == threads.read("t").notes["thread"]
    assert "limit reached" in results(agent.invoke(GO, fork))[-1]
    assert bank.paid == [1]


def test_a_fork_can_leave_metadata_behind(saver):
    agent = build([], saver=saver)
    agent.invoke(GO, CONFIG | {"metadata": {"user": "u1", "preview": "Secret"}})
    with pytest.raises(TypeError, match="list of keys"):
        agent.fork(CONFIG, "f", drop_metadata="preview")
    agent.fork(CONFIG, "f", drop_metadata=["preview", "absent"])
    asyncio.run(agent.afork(CONFIG, "g", drop_metadata=["preview"]))
    agent.delete_thread(CONFIG)
    assert [thread.metadata for thread in saver.search_threads()] == [{"user": "u1"}] * 2
    assert saver.search_threads(metadata={"preview": "Secret"}) == []


def test_an_overwritten_note_that_is_only_digits_is_erased_too():
    class NotesQuestion(AgentMiddleware):
        def filter_message(self, message, runtime):
            if message.type == "human":
                runtime.notes(self)["question"] = message.text

    saver = InMemorySaver()
    agent = build([], saver=saver, middleware=[NotesQuestion()])
    secret = agent.invoke({"messages": "4111111111111111"}, CONFIG)["messages"][0]
    agent.invoke(GO, CONFIG)
    agent.update_state(CONFIG, {"messages": [RemoveMessage(secret.id)]})
    agent.fork(CONFIG, "clean")
    assert secret.text in str(read_events(saver, "t"))
    assert secret.text not in str(read_events(saver, "clean"))
