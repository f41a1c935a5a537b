"""One run, from an empty schema to the evidence."""

import asyncio
from contextlib import closing
from datetime import timedelta

from toolcall.agent import PostgresSaver
from toolcall.agent.temporal import AgentClient

from ..server import TemporalServer
from .agents import TASK_QUEUE, create_agents
from .audit import Evidence
from .ledger import open_ledger
from .monkey import Monkey, Workers
from .plans import draw_plans
from .reviewer import Reviewer

_HEARTBEAT_TIMEOUT = timedelta(seconds=3)


def run_chaos(folder, url, thread_count, seed, seconds):
    """Return the evidence. A thread that takes longer than `seconds` is given up, and the logs are left in `folder`."""
    plans = draw_plans(thread_count, seed)
    # The processes are ended outside the event loop, so that this happens however the loop ends.
    with (
        TemporalServer(folder, durable=True) as server,
        Workers(server.address, url, folder / "workers.log") as workers,
        closing(PostgresSaver(url, max_connections=4, timeout=30)) as saver,
    ):
        return asyncio.run(_run(server, workers, saver, url, plans, seed, seconds))


async def _run(server, workers, saver, url, plans, seed, seconds):
    async with open_ledger(url) as ledger:
        await ledger.create()
        workers.fill_up()
        temporal = await server.connect()
        agents = create_agents(saver, ledger)
        clients = {
            name: AgentClient(temporal, name, agent, task_queue=TASK_QUEUE, heartbeat_timeout=_HEARTBEAT_TIMEOUT)
            for name, agent in agents.items()
        }
        reviewers = {
            plan.thread_id: Reviewer(plan, clients[plan.interrupt_mode], agents[plan.interrupt_mode], ledger, seed)
            for plan in plans
        }
        monkey = Monkey(server, workers, ledger, reviewers.values(), seed)

        async with asyncio.TaskGroup() as tasks:
            damaging = tasks.create_task(monkey.work(plans))
            await asyncio.gather(*(reviewer.work(seconds) for reviewer in reviewers.values()))
            damaging.cancel()
        workers.note_exit_codes()

        records = {thread_id: reviewer.record for thread_id, reviewer in reviewers.items()}
        return Evidence(plans, records, await ledger.entries(), await ledger.attempts(), workers.damage)
