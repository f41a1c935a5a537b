"""Sending, waiting and cancelling through a real Temporal server."""

import asyncio
import json
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr

from toolcall import AIMessage, tool
from toolcall.agent import (
    AgentState,
    Command,
    InMemorySaver,
    ResumeError,
    ThreadBusyError,
    ToolRuntime,
    ToolStrategy,
    create_agent,
)
from toolcall.agent.middleware import PIIMiddleware
from toolcall.agent.temporal import AgentClient, RunFailedError, Ticket, create_worker, workflow
from toolcall.testing import ScriptedModel

from ..driving import texts
from ..kit import CONFIG, GO, Bank, answer, approve, asked, build, call, call_to, gate, results
from .support import SlowTool


def gated(bank, *replies, **settings):
    return build(bank.tools, *replies, middleware=[gate()], strict_approval=True, **settings)


async def test_a_question_and_its_answer_give_what_invoke_gives(cluster, saver):
    bank = Bank()
    agent = gated(bank, [call("a", 5)], saver=saver)
    async with cluster.serving(agent) as client:
        paused = await client.ainvoke(GO, CONFIG)
        assert asked(paused) == agent.get_state(CONFIG).interrupts[0]
        assert bank.paid == []

        done = await client.ainvoke(approve(paused), CONFIG)
        assert done == agent.invoke(None, CONFIG)
        assert results(done) == ["paid 5"]

        with pytest.raises(ResumeError, match="Nothing is pending"):
            await client.ainvoke(approve(paused), CONFIG)
    assert bank.paid == [5]


async def test_the_sync_methods(cluster):
    def use(client):
        paused = client.result(client.send(GO, CONFIG))
        client.cancel(CONFIG)
        return paused, client.invoke(None, CONFIG)

    async with cluster.serving(gated(Bank(), [call("a")])) as client:
        paused, cancelled = await asyncio.to_thread(use, client)
    assert "__interrupt__" in paused
    assert cancelled["__cancelled__"]


async def test_inputs_wait_for_a_worker_and_keep_their_order(cluster):
    agent = build([])
    client = cluster.client(agent)
    tickets = [await client.asend({"messages": str(number)}, CONFIG) for number in range(15)]
    async with cluster.worker(agent):
        # More clients wait than Temporal lets a workflow have updates.
        states = await asyncio.gather(*map(client.aresult, tickets))
    for number, state in enumerate(states):
        assert texts(state)[::2] == [str(earlier) for earlier in range(number + 1)]


async def test_a_result_is_the_state_as_its_run_left_it(cluster):
    agent = gated(Bank(), [call("a")])
    async with cluster.serving(agent) as client:
        ticket = await client.asend(GO, CONFIG)
        paused = await client.aresult(ticket)
        await client.ainvoke(approve(paused), CONFIG)
        elsewhere = cluster.client(agent)
        assert await elsewhere.aresult(Ticket(*json.loads(json.dumps(ticket)))) == paused


async def test_a_request_that_is_sent_again_is_taken_once(cluster):
    bank = Bank()
    request = {**CONFIG, "request_id": "r1"}
    async with cluster.serving(build(bank.tools, [call("a")])) as client:
        first, second = await asyncio.gather(client.ainvoke(GO, request), client.ainvoke(GO, request))
        await client.ainvoke({"messages": "Later"}, CONFIG)
        assert first == second == await client.ainvoke(GO, request)
        with pytest.raises(RunFailedError, match="for another input") as raised:
            await client.ainvoke({"messages": "Other"}, request)
    assert raised.value.error_type == "ValueError"
    assert bank.paid == [1]


async def test_typed_state_context_and_answers_arrive_as_they_were(cluster):
    class Order(BaseModel):
        placed: date

    class State(AgentState):
        order: Order

    @dataclass
    class Context:
        limit: Decimal
        order: Order
        token: str = ""

    seen = []

    @tool
    def look(runtime: ToolRuntime) -> str:
        """Look."""
        seen.append((runtime.state["order"], runtime.context, runtime.config["configurable"]["tenant"]))
        return "seen"

    async def add_token(name, config, sent):
        return Context(sent.limit, sent.order, f"token of {config['configurable']['tenant']}")

    order = Order(placed=date(2030, 1, 2))
    replies = [call_to("look")], [call_to("Order", "b", placed="2031-01-01")]
    agent = build([look], *replies, state_schema=State, context_schema=Context, response_format=ToolStrategy(Order))
    config = {"configurable": {"thread_id": "t", "tenant": "acme"}, "metadata": {"user": "ada"}}
    async with cluster.serving(agent, context=add_token) as client:
        state = await client.ainvoke({**GO, "order": order}, config, context=Context(Decimal("1.10"), order))
        assert b"token of" not in await cluster.history_bytes(client)
    assert seen == [(order, Context(Decimal("1.10"), order, "token of acme"), "acme")]
    assert state["structured_response"] == Order(placed=date(2031, 1, 1))
    assert agent.checkpointer.search_threads()[0].metadata == {"user": "ada"}


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "é/" * 2000, ""])
async def test_any_text_is_a_thread_id_or_a_message(cluster, text):
    messages = [f"<{text}>", f"<{text}>"]
    async with cluster.serving(build([])) as client:
        config = {"configurable": {"thread_id": text}, "request_id": f"r{text}"}
        assert texts(await client.ainvoke({"messages": messages}, config)) == [*messages, "Done"]


async def test_only_inputs_enter_the_history(cluster):
    @tool
    def pay(amount: int, memo: str) -> str:
        """Pay."""
        return "THE RESULT"

    calling = AIMessage("THE REPLY", tool_calls=[call_to("pay", amount=1, memo="THE ARGUMENT")])
    agent = create_agent(
        ScriptedModel([calling, "THE ANSWER"]), [pay], middleware=[gate()], checkpointer=InMemorySaver()
    )
    async with cluster.serving(agent, question_timeout=timedelta(days=1)) as client:
        paused = await client.ainvoke({"messages": "THE MESSAGE", "undeclared": "THE EXTRA"}, CONFIG)
        await client.ainvoke(approve(paused), CONFIG)
        history = await cluster.history_bytes(client)
    assert b"THE MESSAGE" in history
    for private in (b"THE RESULT", b"THE REPLY", b"THE ARGUMENT", b"THE ANSWER", b"THE EXTRA"):
        assert private not in history


async def test_a_refused_input_does_not_block_the_next(cluster):
    async with cluster.serving(build([], middleware=[PIIMiddleware("email", strategy="block")])) as client:
        refused = await client.asend({"messages": "ada@example.com"}, CONFIG)
        assert texts(await client.ainvoke(GO, CONFIG)) == ["Go", "Done"]
        with pytest.raises(RunFailedError, match="PIIDetectionError"):
            await client.aresult(refused)


async def test_giving_up_the_wait_stops_nothing(cluster):
    slow = SlowTool()
    async with cluster.serving(build([slow.tool], [call_to("slow")])) as client:
        ticket = await client.asend(GO, CONFIG)
        await slow.started.wait()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.aresult(ticket), 0.3)
        slow.release.set()
        assert results(await client.aresult(ticket)) == ["worked"]


async def test_an_idle_workflow_ends_and_its_outcomes_can_still_be_read(cluster, monkeypatch):
    monkeypatch.setattr(workflow, "IDLE_SECONDS", 0.01)
    agent = build([])
    async with cluster.serving(agent) as client:
        done = await client.asend(GO, CONFIG)
        refused = await client.asend({"messages": "Other"}, {**CONFIG, "request_id": done.request_id})
        await cluster.workflow(client).result()
    with pytest.raises(RunFailedError, match="for another input"):
        await client.aresult(refused)

    async with cluster.worker(agent):
        await client.ainvoke({"messages": "Later"}, CONFIG)
        # The workflow that knew these has gone, so the log answers.
        assert texts(await client.aresult(done)) == ["Go", "Done"]
        with pytest.raises(RunFailedError, match="does not have this input"):
            await client.aresult(refused)


async def test_the_result_of_a_deleted_thread_is_an_error(cluster):
    agent = build([])
    request = {**CONFIG, "request_id": "r"}
    async with cluster.serving(agent) as client:
        ticket = await client.asend(GO, request)
        await client.aresult(ticket)
        agent.delete_thread(CONFIG)
        await client.ainvoke({"messages": "Another user's"}, request)
        with pytest.raises(RunFailedError, match="deleted"):
            await client.aresult(ticket)


async def test_the_history_of_a_long_thread_stays_bounded(cluster, monkeypatch):
    monkeypatch.setattr(workflow, "MAX_HISTORY_EVENTS", 40)
    monkeypatch.setattr(workflow, "KEPT_OUTCOMES", 3)
    lengths = []
    async with cluster.serving(build([])) as client:
        for first in range(0, 20, 2):
            tickets = [await client.asend({"messages": str(first + offset)}, CONFIG) for offset in (0, 1)]
            *_, state = await asyncio.gather(*map(client.aresult, tickets))
            lengths.append((await cluster.workflow(client).describe()).history_length)
    assert texts(state)[::2] == [str(number) for number in range(20)]
    assert max(lengths) < 80


# Following


async def test_a_run_is_followed_while_it_goes(cluster):
    slow = SlowTool()
    agent = build([slow.tool], [call_to("slow")])
    async with cluster.serving(agent) as client:
        ticket = await client.asend(GO, CONFIG)
        events = []
        async for _, item in client.afollow(ticket, stream_mode="tools"):
            events.append(item["event"])
            slow.release.set()
        first, *rest = await asyncio.to_thread(lambda: list(client.follow(ticket)))
        assert [item async for item in client.afollow(ticket, after=first[0])] == rest
    assert events == ["tool-started", "tool-finished"]
    assert [list(update) for _, update in (first, *rest)] == [["model"], ["tools"], ["model"]]


async def test_following_ends_with_an_error_that_the_log_cannot_show(cluster):
    model = ScriptedModel([AIMessage(tool_calls=[call("a")]), KeyError("user")])
    async with cluster.serving(create_agent(model, Bank().tools, checkpointer=InMemorySaver())) as client:
        steps = []
        with pytest.raises(RunFailedError, match="KeyError"):
            async for _, update in client.afollow(await client.asend(GO, CONFIG)):
                steps += update
        assert steps == ["model", "tools"]

        refused = await client.asend(Command(resume={"0" * 32: True}), CONFIG)
        with pytest.raises(ResumeError):
            await anext(client.afollow(refused))


# Cancelling


async def test_cancelling_keeps_a_started_tool_and_drops_what_is_queued(cluster):
    slow = SlowTool()
    bank = Bank()
    agent = build([slow.tool, bank.pay], [call_to("slow")], [call("b")])
    queued_request = {**CONFIG, "request_id": "queued"}
    async with cluster.serving(agent) as client:
        running = await client.asend(GO, CONFIG)
        await slow.started.wait()
        queued = await client.asend({"messages": "And pay"}, queued_request)
        await client.acancel(CONFIG)
        slow.release.set()

        assert results(await client.aresult(running)) == ["worked"]
        assert (await client.aresult(running))["__cancelled__"]
        assert (await client.aresult(queued))["__cancelled__"]
        assert (await client.ainvoke({"messages": "And pay"}, queued_request))["__cancelled__"]
        assert bank.paid == []

        await client.ainvoke({"messages": "Now pay"}, CONFIG)
    assert bank.paid == [1]


async def test_cancelling_needs_no_worker(cluster):
    bank = Bank()
    agent = gated(bank, [call("a")], [call("b")])
    client = cluster.client(agent)
    await client.acancel(CONFIG)  # There is no workflow or thread yet.
    approval = await client.asend(approve(agent.invoke(GO, CONFIG)), CONFIG)
    message = await client.asend(GO, CONFIG)
    await client.acancel(CONFIG)
    assert agent.get_state(CONFIG).interrupts == ()

    async with cluster.worker(agent):
        with pytest.raises(ResumeError):
            await client.aresult(approval)
        assert (await client.aresult(message))["__cancelled__"]
    assert bank.paid == []


async def test_a_late_cancellation_of_an_earlier_request_does_nothing(cluster):
    first = {**CONFIG, "request_id": "first"}
    async with cluster.serving(gated(Bank(), [call("a")], [call("b")])) as client:
        await client.ainvoke(GO, first)
        paused = await client.ainvoke(GO, CONFIG)
        await client.acancel(first)
        assert results(await client.ainvoke(approve(paused), CONFIG))[-1] == "paid 1"


async def test_a_late_cancellation_leaves_the_next_message_in_the_queue(cluster):
    agent = build([])
    first = {**CONFIG, "request_id": "first"}
    agent.invoke(GO, first)
    client = cluster.client(agent)
    ticket = await client.asend(GO, CONFIG)
    await client.acancel(first)
    async with cluster.worker(agent):
        assert "__cancelled__" not in await client.aresult(ticket)


async def test_a_cancelled_request_that_never_reached_the_log_stays_cancelled(cluster):
    bank = Bank()
    agent = build(bank.tools, [call("a")])
    request = {**CONFIG, "request_id": "r"}
    client = cluster.client(agent)
    ticket = await client.asend(GO, request, context={})
    await client.acancel(CONFIG)
    async with cluster.serving(agent, context=lambda name, config, sent: sent["user"]):
        with pytest.raises(RunFailedError, match="KeyError"):
            await client.aresult(ticket)
        assert (await client.ainvoke(GO, request, context={"user": "ada"}))["__cancelled__"]
    assert bank.paid == []


async def test_a_queued_update_is_cancelled_too(cluster):
    agent = gated(Bank(), [call("a")])
    agent.invoke(GO, CONFIG)
    client = cluster.client(agent)
    ticket = await client.asend(Command(update={"messages": "An update"}), CONFIG)
    await client.acancel(CONFIG)
    async with cluster.worker(agent):
        with pytest.raises(ResumeError, match="cancelled"):
            await client.aresult(ticket)
    assert "An update" not in texts(agent.get_state(CONFIG).values)


# Which queue an input joins


async def test_a_thread_has_one_queue_whichever_agent_is_named(cluster):
    saver = InMemorySaver()
    agents = {name: create_agent(ScriptedModel([name]), checkpointer=saver) for name in ("sales", "support")}
    sales, support = (AgentClient(cluster.temporal, *each, task_queue=cluster.name) for each in agents.items())
    await sales.asend(GO, CONFIG)
    await support.acancel(CONFIG)
    ticket = await support.asend(GO, CONFIG)
    async with create_worker(cluster.temporal, agents, task_queue=cluster.name):
        assert texts(await support.aresult(ticket)) == ["Go", "Go", "support"]


async def test_another_task_queue_has_threads_of_its_own(cluster):
    staging = build([])
    async with cluster.serving(production := build([])) as client:
        await client.ainvoke(GO, CONFIG)
        queue = f"{cluster.name}-staging"
        async with create_worker(cluster.temporal, {cluster.name: staging}, task_queue=queue):
            await AgentClient(cluster.temporal, cluster.name, staging, task_queue=queue).ainvoke(GO, CONFIG)
    assert texts(production.get_state(CONFIG).values) == texts(staging.get_state(CONFIG).values) == ["Go", "Done"]


async def test_a_backlog_is_refused_before_temporal_would_drop_it(cluster):
    agent = build([])
    client = cluster.client(agent)
    tickets = []
    with pytest.raises(ThreadBusyError, match="queued"):
        for _ in range(20):
            tickets.append(await client.asend({"messages": "x" * 1_000_000}, CONFIG))
    async with cluster.worker(agent):
        assert len((await client.aresult(tickets[-1]))["messages"]) == 2 * len(tickets)
        assert texts(await client.ainvoke(GO, CONFIG))[-2:] == ["Go", "Done"]


# What is refused before it is sent


@pytest.mark.parametrize(
    ("input", "options", "error", "advice"),
    [
        ("Hello", {}, TypeError, "takes a dict"),
        (Command(resume={"type": "approve"}), {}, ResumeError, "name its question"),
        (Command(goto="model"), {}, ValueError, "goto"),
        ({"messages": "x" * (1 << 20)}, {}, ValueError, "send its URL"),
        ({"messages": '"' * (1 << 19)}, {}, ValueError, "send its URL"),
        (GO, {"context": object()}, TypeError, "create_worker"),
        (GO, {"context": {"key": SecretStr("s")}}, TypeError, "create_worker"),
        (GO, {"config": {}}, ValueError, "thread_id"),
    ],
    ids=range(8),
)
async def test_a_bad_input_is_refused_at_once(input, options, error, advice):
    client = AgentClient(None, "agent", build([]), task_queue="queue")
    with pytest.raises(error, match=advice):
        await client.asend(input, **{"config": CONFIG, **options})


async def test_the_largest_input_goes_through(cluster):
    text = '"' * ((1 << 18) - 300)
    async with cluster.serving(build([])) as client:
        assert texts(await client.ainvoke({"messages": text}, CONFIG))[0] == text


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="keep threads"):
        AgentClient(None, "agent", create_agent(ScriptedModel()), task_queue="queue")
    with pytest.raises(ValueError, match="keep threads"):
        create_worker(None, {"agent": create_agent(ScriptedModel())}, task_queue="queue")
    with pytest.raises(ValueError, match="timedelta"):
        AgentClient(None, "agent", build([]), task_queue="queue", heartbeat_timeout=30)
    with pytest.raises(TypeError, match="timedelta"):
        create_worker(None, {"agent": build([])}, task_queue="queue", question_timeout=60)
    with pytest.raises(ValueError, match="share one checkpointer"):
        create_worker(None, {"one": build([]), "other": build([])}, task_queue="queue")
    with pytest.raises(TypeError, match="dict by name"):
        create_worker(None, [build([])], task_queue="queue")


async def test_a_wrong_answer_can_be_corrected(cluster):
    bank = Bank()
    async with cluster.serving(gated(bank, [call("a")])) as client:
        paused = await client.ainvoke(GO, CONFIG)
        with pytest.raises(ResumeError, match="one of"):
            await client.ainvoke(answer(paused, {"type": "maybe"}), CONFIG)
        await client.ainvoke(answer(paused, {"type": "edit", "edited_action": {"args": {"amount": 7}}}), CONFIG)
    assert bank.paid == [7]
