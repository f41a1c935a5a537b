"""One worker. Start as many as you need, each with the same TEMPORAL_ADDRESS, DATABASE and LEDGER."""

import asyncio
import os
import signal
from datetime import timedelta

from invoices import NAME, TASK_QUEUE, create_payables, open_saver
from temporalio.client import Client

from toolcall.agent.temporal import create_worker


def time_to_answer(question):
    """Contoso's offers last two seconds, so that you can watch one expire."""
    if question.value.get("type") == "tool_in_doubt":
        return None  # The money may have gone. That waits until a person has looked.
    payees = [action["args"]["payee"] for action in question.value["action_requests"]]
    return timedelta(seconds=2) if "Contoso" in payees else timedelta(days=3)


async def serve(agent):
    stop = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)

    worker = create_worker(
        await Client.connect(os.environ["TEMPORAL_ADDRESS"]),
        {NAME: agent},
        task_queue=TASK_QUEUE,
        question_timeout=time_to_answer,
        # Temporal first offers a thread to the worker that had it last, and by default waits 10 seconds for a dead one.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    )
    async with asyncio.TaskGroup() as tasks:  # If the worker fails, so does the process.
        tasks.create_task(worker.run())
        await stop.wait()
        await worker.shutdown()  # Tools that have started finish, and their runs go to other workers.


if __name__ == "__main__":
    with open_saver(os.environ["DATABASE"]) as saver:
        asyncio.run(serve(create_payables(saver, os.environ["LEDGER"])))
