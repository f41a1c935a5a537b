"""Questions that nobody answers in time."""

import asyncio
from datetime import timedelta

import pytest

from toolcall import tool
from toolcall.agent import ResumeError, interrupt
from toolcall.agent.temporal import RunFailedError, workflow

from ..kit import CONFIG, GO, Bank, answer, approve, asked, build, call, call_to, delegate, gate, results, subagent
from .support import until

SOON = timedelta(milliseconds=50)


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


@pytest.mark.parametrize("is_late", [False, True])
async def test_an_answer_counts_from_when_it_was_sent(cluster, is_late):
    bank = Bank()
    agent = gated(bank, [call("a")])
    async with cluster.serving(agent, question_timeout=timedelta(seconds=4), max_cached_workflows=0) as client:
        paused = await client.ainvoke(GO, CONFIG)

    # No worker is running when the time runs out.
    await asyncio.sleep(4 if is_late else 0)
    ticket = await client.asend(approve(paused), CONFIG)
    await asyncio.sleep(0 if is_late else 4)

    async with cluster.worker(agent):
        (outcome,) = await asyncio.gather(client.aresult(ticket), return_exceptions=True)
    assert isinstance(outcome, ResumeError) is is_late
    assert bank.paid == ([] if is_late else [1])


async def test_a_waiting_thread_holds_no_worker_and_keeps_its_deadline(cluster, monkeypatch):
    monkeypatch.setattr(workflow, "MAX_HISTORY_EVENTS", 20)
    limits = iter([timedelta(seconds=5)])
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
        await until_it_ends(agent)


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


async def test_a_timeout_function_that_fails_is_reported(cluster):
    async with cluster.serving(gated(Bank(), [call("a")]), question_timeout=lambda question: 60) as client:
        with pytest.raises(RunFailedError, match="worker's log"):
            await client.ainvoke(GO, CONFIG)
