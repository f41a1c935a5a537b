"""A payment that outlives its worker, and a question that expires. It needs no key.

python examples/temporal/run.py [POSTGRES_URL]
"""

import asyncio
import os
import sys
import tempfile
import uuid
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from invoices import NAME, TASK_QUEUE, create_payables, open_saver
from processes import running, temporal_server, treat_signals_as_ctrl_c
from temporalio.client import Client

from toolcall.agent import Command, ThreadStoreError
from toolcall.agent.temporal import AgentClient

WORKER = Path(__file__).with_name("worker.py")
SECONDS_FOR_THE_STORY = 90


def new_thread():
    return {"configurable": {"thread_id": f"example-{uuid.uuid4().hex}"}}


async def print_steps(steps):
    """Print what a follower yields, and return its last cursor."""
    last_cursor = None
    async for cursor, update in steps:
        last_cursor = cursor
        for step, change in update.items():
            if step == "__interrupt__":
                is_in_doubt = any(question.value.get("type") == "tool_in_doubt" for question in change)
                print("  waiting for a person to check the ledger" if is_in_doubt else "  waiting for approval")
            elif step in ("model", "tools"):
                for message in change["messages"]:
                    print(f"  {step}: {describe(message)}")
    return last_cursor


def describe(message):
    return message.text or ", ".join(f"{call['name']} {call['args']}" for call in message.tool_calls)


async def approve_after_a_crash(client, workers, ledger):
    print("\nPay Northwind 120")
    config = new_thread()
    ticket = await client.asend({"messages": "Pay Northwind 120"}, config)
    await print_steps(client.afollow(ticket))
    state = await client.aresult(ticket)
    (question,) = state["__interrupt__"]
    assert ledger.read_text() == ""

    asker = workers.pop(state["messages"][-1].response_metadata["worker"])
    asker.kill()
    asker.wait()
    print(f"Killed worker {asker.pid}, which asked.")

    print("The approval arrives twice, as from a double click.")
    approval = Command(resume={question.id: {"type": "approve"}})
    click = {**config, "request_id": "click-1"}
    tickets = [await client.asend(approval, click) for _ in range(2)]
    await print_steps(client.afollow(tickets[0]))
    for ticket in tickets:
        state = await client.aresult(ticket)
        assert state["messages"][-1].text == "The invoice is paid."

    (survivor,) = workers
    assert ledger.read_text() == f"Northwind 120 {survivor}\n"


async def let_a_question_expire(client, agent, ledger):
    print("\nPay Contoso 75")
    config = new_thread()
    paid_before = ledger.read_text()
    ticket = await client.asend({"messages": "Pay Contoso 75"}, config)
    cursor = await print_steps(client.afollow(ticket))

    print("Nobody answers.")
    # No client sends the rejection, so it has no ticket. The thread's log shows it.
    while (await agent.aget_state(config)).interrupts:
        await asyncio.sleep(0.2)
    await print_steps(agent.afollow(config, after=cursor))

    state = await agent.aget_state(config)
    assert state.values["messages"][-1].text == "I did not pay it."
    assert ledger.read_text() == paid_before


async def tell_the_story(address, agent, workers, ledger):
    async with asyncio.timeout(SECONDS_FOR_THE_STORY):
        temporal = await Client.connect(address)
        client = AgentClient(temporal, NAME, agent, task_queue=TASK_QUEUE, heartbeat_timeout=timedelta(seconds=5))
        await approve_after_a_crash(client, workers, ledger)
        await let_a_question_expire(client, agent, ledger)


def main(postgres_url=None):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ledger = folder / "ledger.txt"
        ledger.touch()
        database = postgres_url or str(folder / "threads.db")
        saver = stack.enter_context(open_saver(database))
        saver.search_threads(limit=1)  # A wrong URL fails here. Workers would wait for the database to come back.

        address, server = stack.enter_context(temporal_server())
        print(f"Started Temporal as process {server.pid}, on {address}.")
        environment = {**os.environ, "TEMPORAL_ADDRESS": address, "DATABASE": database, "LEDGER": str(ledger)}
        workers = {}
        for _ in range(2):
            worker = stack.enter_context(running([sys.executable, WORKER], env=environment))
            workers[worker.pid] = worker
            print(f"Started a worker as process {worker.pid}.")

        asyncio.run(tell_the_story(address, create_payables(saver, ledger), workers, ledger))

    (survivor,) = workers.values()
    assert survivor.returncode == 0, "The worker did not shut down cleanly on SIGTERM."
    print("\nNorthwind was paid once, and Contoso was not paid.")


if __name__ == "__main__":
    arguments = sys.argv[1:]
    if len(arguments) > 1 or not all("://" in argument for argument in arguments):
        sys.exit(__doc__)
    treat_signals_as_ctrl_c()
    try:
        main(*arguments)
    except ThreadStoreError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped.")
