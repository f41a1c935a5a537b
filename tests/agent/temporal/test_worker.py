"""What is retried, what becomes a question, and how a worker stops."""

import asyncio
from datetime import timedelta

import pytest
from temporalio import activity

from toolcall import AIMessage, ProviderError
from toolcall.agent import Command, InMemorySaver, ThreadStoreError, create_agent
from toolcall.agent.middleware import ModelCallLimitMiddleware, PIIMiddleware, ToolRetryMiddleware, before_model
from toolcall.agent.temporal import AgentClient, RunFailedError, workflow
from toolcall.agent.threads.savers.base import hold_thread
from toolcall.testing import ScriptedModel

from ..driving import texts
from ..kit import CONFIG, GO, Bank, Crash, answer, asked, build, call, call_to, delegate, gate, results, subagent
from .support import LIMIT, SlowTool, until

PAYS = AIMessage(tool_calls=[call("a")])


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(workflow.RETRIES, "initial_interval", timedelta(milliseconds=10))


def scripted(*replies, tools=(), **settings):
    return create_agent(ScriptedModel(list(replies)), tools, checkpointer=InMemorySaver(), **settings)


def busy():
    return ProviderError("Try later", kind="rate_limit")


async def test_a_passing_fault_is_retried_and_no_tool_runs_again(cluster):
    bank = Bank()
    async with cluster.serving(scripted(PAYS, busy(), busy(), "Paid.", tools=bank.tools)) as client:
        assert texts(await client.ainvoke(GO, CONFIG)) == ["Go", "", "paid 1", "Paid."]
    assert bank.paid == [1]


async def test_a_run_is_given_up_at_the_limit_and_can_be_carried_on(cluster):
    agent = scripted(busy(), busy(), "Hello.")
    async with cluster.serving(agent, max_attempts=2) as client:
        with pytest.raises(RunFailedError, match="ProviderError: .*Try later"):
            await client.ainvoke(GO, CONFIG)
        assert len(agent.model.requests) == 2
        assert texts(await client.ainvoke(None, CONFIG)) == ["Go", "Hello."]


@pytest.mark.parametrize(
    "error",
    [
        ProviderError("No such key", kind="authentication"),
        ProviderError("Too long", kind="context_overflow"),
        KeyError("user"),
    ],
    ids=repr,
)
async def test_an_error_that_cannot_pass_is_not_retried(cluster, error):
    agent = scripted(error, "Hello.")
    async with cluster.serving(agent) as client:
        with pytest.raises(RunFailedError) as raised:
            await client.ainvoke(GO, CONFIG)
    assert raised.value.error_type == type(error).__name__
    assert len(agent.model.requests) == 1


async def test_a_limit_is_not_retried(cluster):
    agent = build(Bank().tools, [call("a")], middleware=[ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")])
    async with cluster.serving(agent, max_attempts=1000) as client:
        with pytest.raises(RunFailedError, match="ModelCallLimitExceededError"):
            await client.ainvoke(GO, CONFIG)


async def test_a_damaged_thread_is_not_retried(cluster):
    agent = build([])
    with hold_thread(agent.checkpointer, "t") as append:
        append(0, ["{}"])
    async with cluster.serving(agent) as client:
        with pytest.raises(RunFailedError, match="DamagedDataError"):
            await client.ainvoke(GO, CONFIG)


async def test_waiting_for_a_database_uses_up_no_attempts(cluster):
    @before_model
    def down_at_first(state, runtime):
        if activity.info().attempt < 4:
            raise ThreadStoreError("The database is down.")

    async with cluster.serving(scripted(busy(), "Hello.", middleware=[down_at_first]), max_attempts=2) as client:
        assert texts(await client.ainvoke(GO, CONFIG)) == ["Go", "Hello."]


@pytest.mark.parametrize("fault", [Crash, asyncio.CancelledError])
async def test_a_run_that_never_ends_in_an_ordinary_error_is_given_up_too(cluster, fault):
    attempts = []

    @before_model
    async def dies(state, runtime):
        attempts.append(activity.info().attempt)
        raise fault

    agent = build([], middleware=[dies])
    async with cluster.worker(agent, max_attempts=2), asyncio.timeout(LIMIT):
        with pytest.raises(RunFailedError):
            await cluster.client(agent, heartbeat_timeout=timedelta(seconds=2)).ainvoke(GO, CONFIG)
    assert attempts == [1, 2]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("in_subagent", [False, True])
@pytest.mark.parametrize(
    "fault", [ConnectionError("reset"), ValueError("odd reply"), ThreadStoreError("down")], ids=repr
)
async def test_a_call_that_raised_becomes_a_question(cluster, fault, in_subagent, strict):
    bank = Bank(fault)
    if in_subagent:
        agent = build([subagent(bank.tools, [call("a")]).as_tool()], [delegate()], strict_approval=strict)
    else:
        agent = build(bank.tools, [call("a")], strict_approval=strict)
    async with cluster.serving(agent, max_attempts=1) as client:
        paused = await client.ainvoke(GO, CONFIG)
        assert asked(paused).value["type"] == "tool_in_doubt"
        assert await client.ainvoke(None, CONFIG) == paused
        done = await client.ainvoke(answer(paused, {"type": "respond", "message": "It went through."}), CONFIG)
    assert texts(done)[-1] == "Done"
    assert bank.paid == [1]


async def test_the_engine_gives_a_retrying_wrapper_no_further_tries(cluster):
    bank = Bank(*[ConnectionError()] * 9)
    retry = ToolRetryMiddleware(max_retries=1, retry_on=(ConnectionError,), initial_delay=0, on_failure="error")
    async with cluster.serving(build(bank.tools, [call("a")], middleware=[retry], strict_approval=True)) as client:
        assert asked(await client.ainvoke(GO, CONFIG)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1, 1]


async def test_an_idempotent_call_is_retried_with_its_key(cluster):
    bank = Bank(ConnectionError(), ConnectionError(), idempotent=True)
    async with cluster.serving(build(bank.tools, [call("a")], strict_approval=True)) as client:
        assert results(await client.ainvoke(GO, CONFIG)) == ["paid 1"]
    assert bank.keys == bank.keys[:1] * 3


async def test_an_idempotent_call_that_cannot_succeed_is_not(cluster):
    bank = Bank(ValueError("No such account"), idempotent=True)
    async with cluster.serving(build(bank.tools, [call("a")])) as client:
        with pytest.raises(RunFailedError, match="No such account"):
            await client.ainvoke(GO, CONFIG)
    assert bank.paid == [1]


async def test_the_text_of_an_error_is_filtered_before_temporal_stores_it(cluster):
    fault = ConnectionError("No route to ada@example.com")
    fault.__cause__ = OSError("bo@example.com")
    agent = scripted(fault, fault, middleware=[PIIMiddleware("email", apply_to_tool_results=True)])
    async with cluster.serving(agent, max_attempts=2) as client:
        with pytest.raises(RunFailedError, match="No route to"):
            await client.ainvoke(GO, CONFIG)
        history = await cluster.history_bytes(client)
    assert history.count(b"No route to") > 1
    assert b"@example.com" not in history


async def test_an_agent_that_the_worker_lacks_is_named(cluster):
    agent = build([])
    async with cluster.worker(agent):
        with pytest.raises(RunFailedError, match=f"no agent 'typo'. It has: {cluster.name}"):
            await AgentClient(cluster.temporal, "typo", agent, task_queue=cluster.name).ainvoke(GO, CONFIG)


async def test_a_stopping_worker_lets_its_tool_finish_and_another_carries_on(cluster):
    slow = SlowTool()
    slow.tool.sequential = True
    bank = Bank()
    agent = build([slow.tool, bank.pay], [call_to("slow"), call("b")], strict_approval=True)
    client = cluster.client(agent)
    worker = cluster.worker(agent)
    running = asyncio.create_task(worker.run())
    ticket = await client.asend(GO, CONFIG)
    await slow.started.wait()

    stopping = asyncio.create_task(worker.shutdown())
    _, unfinished = await asyncio.wait([stopping], timeout=1)
    assert unfinished
    slow.release.set()
    await asyncio.gather(stopping, running)
    assert results(agent.get_state(CONFIG).values) == ["worked"]
    assert bank.paid == []

    async with cluster.worker(agent, max_attempts=1):
        assert results(await client.aresult(ticket)) == ["worked", "paid 1"]
    assert slow.count == 1


async def test_a_slow_tool_is_not_taken_for_a_dead_worker(cluster):
    slow = SlowTool()
    agent = build([slow.tool], [call_to("slow")])
    client = cluster.client(agent, heartbeat_timeout=timedelta(seconds=4))
    async with cluster.worker(agent):
        ticket = await client.asend(GO, CONFIG)
        await slow.started.wait()
        await asyncio.sleep(6)
        slow.release.set()
        assert results(await client.aresult(ticket)) == ["worked"]
    assert slow.count == 1


async def test_a_run_that_finished_out_of_touch_with_temporal_is_not_called_a_failure(cluster, monkeypatch):
    monkeypatch.setattr(activity, "heartbeat", lambda *details: None)
    slow = SlowTool()
    agent = build([slow.tool], [call_to("slow")])
    client = cluster.client(agent, heartbeat_timeout=timedelta(seconds=1))
    async with cluster.worker(agent, max_attempts=1), asyncio.timeout(LIMIT):
        ticket = await client.asend(GO, CONFIG)
        await slow.started.wait()
        while (await cluster.workflow(client).describe()).raw_description.pending_activities[0].attempt < 3:
            await asyncio.sleep(0.05)
        slow.release.set()
        assert texts(await client.aresult(ticket)) == ["Go", "", "worked", "Done"]
    assert slow.count == 1


async def test_a_call_that_died_is_not_hidden_by_a_question_beside_it(cluster):
    bank = Bank(Crash())
    agent = build(bank.tools, [call("a"), call("b")], middleware=[gate("per_call")])
    async with cluster.serving(agent, max_attempts=1) as client:
        first, _ = (await client.ainvoke(GO, CONFIG))["__interrupt__"]
        with pytest.raises(RunFailedError, match="lost its worker"):
            await client.ainvoke(Command(resume={first.id: {"type": "approve"}}), CONFIG)
    assert bank.paid == [1]


async def test_another_input_under_a_used_id_is_not_taken_for_a_run_that_finished(cluster):
    def dies(name, config, sent):
        raise Crash

    agent = build([])
    request = {**CONFIG, "request_id": "r"}
    agent.invoke(GO, request)
    async with cluster.serving(agent, max_attempts=1, context=dies) as client:
        assert texts(await client.ainvoke(GO, request)) == ["Go", "Done"]
        with pytest.raises(RunFailedError):
            await client.ainvoke({"messages": "Other"}, request)


async def test_a_terminated_workflow_stops_its_run_after_the_tool(cluster):
    slow = SlowTool()
    bank = Bank()
    agent = build([slow.tool, bank.pay], [call_to("slow")], [call("b")])
    client = cluster.client(agent, heartbeat_timeout=timedelta(seconds=2))
    async with cluster.worker(agent):
        ticket = await client.asend(GO, CONFIG)
        await slow.started.wait()
        await cluster.workflow(client).terminate()
        await until(slow.activity_is_cancelled)
        slow.release.set()
        await until(lambda: results(agent.get_state(CONFIG).values))
        with pytest.raises(RunFailedError, match="unfinished"):
            await client.aresult(ticket)
    assert results(agent.get_state(CONFIG).values) == ["worked"]
    assert bank.paid == []
