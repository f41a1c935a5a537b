"""Questions that nobody answers in time."""

import asyncio
import time
from dataclasses import make_dataclass
from datetime import timedelta
from types import SimpleNamespace

import pytest

from toolcall import tool
from toolcall.agent import InMemorySaver, ResumeError, interrupt
from toolcall.agent.temporal import AgentClient, create_worker, workflow

from ..kit import CONFIG, GO, Bank, answer, approve, asked, build, call, call_to, delegate, gate, results, subagent
from .support import LIMIT, until

SOON = timedelta(milliseconds=50)
HOUR = timedelta(hours=1)


@pytest.fixture
def two_hours_pass(monkeypatch):
    """Puts the senders' clock forward."""
    clock = SimpleNamespace(time=lambda: time.time() + 2 * HOUR.total_seconds())
    return lambda: monkeypatch.setattr("toolcall.agent.temporal.client.time", clock)


def gated(bank, *replies, review=None):
    return build(bank.tools, *replies, middleware=[review or gate()], strict_approval=True)


async def until_it_ends(agent):
    await until(lambda: not agent.get_state(CONFIG).next)
    return agent.get_state(CONFIG).values


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_calls_are_rejected_and_the_model_is_told(cluster, mode):
    bank = Bank()
    agent = gated(bank, [call("a"), call("b")], review=gate(mode))
    async with cluster.serving(agent, question_timeout=SOON) as client:
        question = (await client.ainvoke(GO, CONFIG))["__interrupt__"][0]
        state = await until_it_ends(agent)
        with pytest.raises(ResumeError):
            await client.ainvoke(answer({"__interrupt__": [question]}, {"type": "approve"}), CONFIG)
    assert ["Nobody answered in time" in result for result in results(state)] == [True, True]
    assert state["messages"][-1].text == "Done"
    assert bank.paid == []


async def test_a_subagents_question_expires_too(cluster):
    bank = Bank()
    agent = build([subagent(bank.tools, [call("a")]).as_tool()], [delegate()], middleware=[gate()])
    async with cluster.serving(agent, question_timeout=SOON) as client:
        await client.ainvoke(GO, CONFIG)
        assert results(await until_it_ends(agent)) == ["Done"]
    assert bank.paid == []


async def test_a_call_in_doubt_is_not_run_again(cluster):
    bank = Bank(ConnectionError())
    agent = build(bank.tools, [call("a")], strict_approval=True)
    async with cluster.serving(agent, question_timeout=SOON) as client:
        await client.ainvoke(GO, CONFIG)
        (result,) = results(await until_it_ends(agent))
    assert "may have taken effect" in result
    assert bank.paid == [1]


@pytest.mark.parametrize("kind", ["plain", "approve only"])
async def test_a_question_that_cannot_be_rejected_cancels_its_turn(cluster, kind):
    bank = Bank()

    @tool
    def confirm() -> str:
        """Ask."""
        if interrupt("Pay?"):
            bank.paid.append("confirmed")
        return "asked"

    only_approve = gate(allowed_decisions=["approve"])
    agent = build(
        [confirm, bank.pay], [call_to("confirm") if kind == "plain" else call("a")], middleware=[only_approve]
    )
    async with cluster.serving(agent, question_timeout=SOON) as client:
        await client.ainvoke(GO, CONFIG)
        await until_it_ends(agent)
    assert agent.checkpointer.search_threads()[0].status == "cancelled"
    assert bank.paid == []


async def test_an_expiry_that_cannot_run_still_shuts_out_a_late_approval(cluster):
    contexts = iter(["first"])

    def context(name, config, sent):
        return {"first": "a user"}[next(contexts, "gone")]

    agent = gated(Bank(), [call("a")])
    async with cluster.serving(agent, question_timeout=SOON, context=context) as client:
        await client.ainvoke(GO, CONFIG)
        await until_it_ends(agent)
    assert agent.checkpointer.search_threads()[0].status == "cancelled"


async def test_an_answer_in_time_is_taken_however_long_it_waits_for_a_worker(cluster):
    bank = Bank()
    agent = gated(bank, [call("a")])
    async with cluster.serving(agent, question_timeout=timedelta(seconds=8), max_cached_workflows=0) as client:
        paused = await client.ainvoke(GO, CONFIG)
    ticket = await client.asend(approve(paused), CONFIG)
    async with asyncio.timeout(LIMIT):
        async for event in cluster.workflow(client).fetch_history_events(wait_new_event=True):
            if event.HasField("timer_fired_event_attributes"):
                break

    async with cluster.serving(agent):
        await client.aresult(ticket)
    assert bank.paid == [1]


async def test_a_late_answer_is_refused_although_the_timer_has_not_fired(cluster, two_hours_pass):
    bank = Bank()
    async with cluster.serving(gated(bank, [call("a")]), question_timeout=HOUR) as client:
        paused = await client.ainvoke(GO, CONFIG)
        two_hours_pass()
        with pytest.raises(ResumeError):
            await client.ainvoke(approve(paused), CONFIG)
    assert bank.paid == []


async def test_a_waiting_thread_holds_no_worker_and_keeps_its_deadline(cluster, monkeypatch, two_hours_pass):
    monkeypatch.setattr(workflow, "MAX_HISTORY_EVENTS", 20)
    limits = iter([HOUR])
    agent = gated(Bank(), [call("a")])

    def timeout(question):
        return next(limits, timedelta(days=1))

    async with cluster.serving(agent, question_timeout=timeout, max_concurrent_activities=1) as client:
        paused = await client.ainvoke(GO, CONFIG)
        first_run = await cluster.workflow(client).describe()
        assert not first_run.raw_description.pending_activities
        assert asked(await client.ainvoke(GO, {"configurable": {"thread_id": "other"}}))

        # Neither a refused answer nor a new workflow puts the deadline off.
        for _ in range(3):
            with pytest.raises(ResumeError):
                await client.ainvoke(answer(paused, "maybe"), CONFIG)
        assert (await cluster.workflow(client).describe()).run_id != first_run.run_id
        two_hours_pass()
        assert "Nobody answered" in results(await client.ainvoke(None, CONFIG))[0]


async def test_a_question_without_a_limit_outlasts_its_workflow(cluster, monkeypatch):
    monkeypatch.setattr(workflow, "IDLE_SECONDS", 0.01)
    bank = Bank()
    async with cluster.serving(gated(bank, [call("a")]), question_timeout=lambda question: None) as client:
        paused = await client.ainvoke(GO, CONFIG)
        await cluster.workflow(client).result()
        await client.ainvoke(approve(paused), CONFIG)
    assert bank.paid == [1]


async def test_the_expiry_of_a_deleted_thread_does_not_bring_it_back(cluster, monkeypatch):
    monkeypatch.setattr(workflow, "IDLE_SECONDS", 0.01)
    agent = gated(Bank(), [call("a")])
    async with cluster.serving(agent, question_timeout=timedelta(seconds=2)) as client:
        await client.ainvoke(GO, CONFIG)
        agent.delete_thread(CONFIG)
        await cluster.workflow(client).result()
    assert agent.checkpointer.list_threads() == []


@pytest.mark.parametrize("timeout", [lambda question: 60, lambda question: question.value["nothing"]])
async def test_a_question_whose_limit_is_not_known_expires_at_once(cluster, timeout):
    async with cluster.serving(gated(Bank(), [call("a")]), question_timeout=timeout) as client:
        paused = await client.ainvoke(GO, CONFIG)
        with pytest.raises(ResumeError):
            await client.ainvoke(approve(paused), CONFIG)


@pytest.mark.parametrize("change", ["context", "name"])
async def test_a_deploy_does_not_let_a_late_approval_through(cluster, change, two_hours_pass):
    def deployed(context_class):
        return build(bank.tools, [call("a")], saver=saver, middleware=[gate()], context_schema=context_class)

    bank = Bank()
    saver = InMemorySaver()
    before = make_dataclass("Context", [("user", str)])
    after = make_dataclass("Context", [("user", str), ("region", str)])
    async with cluster.serving(deployed(before), question_timeout=HOUR, max_cached_workflows=0) as client:
        paused = await client.ainvoke(GO, CONFIG, context=before("ada"))
    two_hours_pass()

    name = cluster.name if change == "context" else "renamed"
    client = AgentClient(cluster.temporal, name, deployed(after), task_queue=cluster.name)
    agents = {name: deployed(after)}
    async with create_worker(cluster.temporal, agents, task_queue=cluster.name):
        ticket = await client.asend(approve(paused), CONFIG, context=after("ada", "EU"))
        with pytest.raises(ResumeError if change == "context" else TimeoutError):
            await asyncio.wait_for(client.aresult(ticket), LIMIT if change == "context" else 2)
    assert bank.paid == []
