"""One worker's process. Its arguments are Temporal's address and the database's URL."""

import asyncio
import signal
import sys
from contextlib import closing, suppress
from datetime import timedelta

from temporalio.client import Client

from toolcall.agent import PostgresSaver
from toolcall.agent.temporal import create_worker

from .agents import TASK_QUEUE, create_agents, is_left_to_expire
from .ledger import open_ledger


def question_timeout(question):
    return timedelta(seconds=1) if is_left_to_expire(question) else None


async def connect(address):
    """A worker may start while the server is down. The run kills one that never gets through."""
    while True:
        with suppress(RuntimeError):
            return await Client.connect(address)
        await asyncio.sleep(0.2)


async def serve(address, url):
    told_to_stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, told_to_stop.set)
    with closing(PostgresSaver(url, max_connections=4, timeout=30)) as saver:
        async with open_ledger(url) as ledger:
            worker = create_worker(
                await connect(address),
                create_agents(saver, ledger),
                task_queue=TASK_QUEUE,
                question_timeout=question_timeout,
                max_concurrent_activities=20,
                # By default, a workflow waits ten seconds for the dead worker that last ran it.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            )
            async with worker:
                while not worker.is_running:
                    await asyncio.sleep(0.02)
                await ledger.report_ready()
                await told_to_stop.wait()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
