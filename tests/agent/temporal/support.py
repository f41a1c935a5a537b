"""Workers and clients in the test's own process."""

import asyncio
import contextvars
import uuid
from contextlib import asynccontextmanager

from temporalio import activity

from toolcall import tool
from toolcall.agent.temporal import AgentClient, create_worker

from ..driving import PATIENCE
from ..kit import CONFIG

# A test that hangs fails by itself, since its worker cannot be stopped once pytest has interrupted the loop.
LIMIT = 3 * PATIENCE


class Cluster:
    """A connection, and a name for the agent and its task queue that no other test has."""

    def __init__(self, temporal):
        self.temporal = temporal
        self.name = uuid.uuid4().hex

    def client(self, agent, **settings):
        return AgentClient(self.temporal, self.name, agent, task_queue=self.name, **settings)

    def worker(self, agent, **settings):
        return create_worker(self.temporal, {self.name: agent}, task_queue=self.name, **settings)

    @asynccontextmanager
    async def serving(self, agent, **settings):
        """Runs a worker, and provides a client."""
        async with self.worker(agent, **settings), asyncio.timeout(LIMIT):
            yield self.client(agent)

    def workflow(self, client):
        return self.temporal.get_workflow_handle(client.workflow_id(CONFIG))

    async def history_bytes(self, client):
        history = await self.workflow(client).fetch_history()
        return b"".join(event.SerializeToString() for event in history.events)


class SlowTool:
    """A tool named `slow` that runs until it is released."""

    def __init__(self):
        self.started = asyncio.Event()
        self.release = asyncio.Event()
        self.count = 0

        @tool
        async def slow() -> str:
            """Work."""
            self.count += 1
            self._context = contextvars.copy_context()
            self.started.set()
            # A worker's shutdown waits for this, so a test that has failed must not leave it running for good.
            await asyncio.wait_for(self.release.wait(), PATIENCE)
            return "worked"

        self.tool = slow

    def activity_is_cancelled(self):
        return self._context.run(activity.is_cancelled)


async def until(condition):
    async with asyncio.timeout(LIMIT):
        while not condition():
            await asyncio.sleep(0.02)
